package backfill

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// maxUnsent is how many events may pile up before a request gets no further job. It keeps
	// the record small through an outage of the events topic.
	maxUnsent = 12
	// A timeline keeps its first and its last steps. The sequence numbers show what is left out.
	firstSteps, lastSteps = 8, 24
)

// Outbox holds a request's events. They are committed with the change that they report.
type Outbox struct {
	// Events holds those not yet published, or else the latest.
	Events []Event `json:"events,omitempty"`
	// Sent is the sequence number up to which all are published.
	Sent     int    `json:"sent,omitzero"`
	Timeline []Step `json:"timeline,omitempty"`
	Extra    Extra  `json:",embed"`
}

// Event is a stored event. Its data is kept as the JSON that it was made with.
type Event struct {
	ID      string          `json:"id"`
	Type    events.Type     `json:"type"`
	Time    time.Time       `json:"time"`
	Request json.RawMessage `json:"request,omitzero"`
	Control json.RawMessage `json:"control,omitzero"`
	Batch   json.RawMessage `json:"batch,omitzero"`
	Extra   Extra           `json:",embed"`
}

// Step is one event in short.
type Step struct {
	Sequence int           `json:"sequence"`
	Time     time.Time     `json:"time"`
	State    events.State  `json:"state"`
	Reason   events.Reason `json:"reason,omitzero"`
	Done     int           `json:"done,omitzero"`
	Extra    Extra         `json:",embed"`
}

// Public returns the event as it is published. Its record's checksum covers the JSON.
func (e Event) Public() events.Event {
	public := events.Event{ID: e.ID, Type: e.Type, Time: e.Time}
	switch {
	case e.Request != nil:
		_ = json.Unmarshal(e.Request, &public.Request)
	case e.Batch != nil:
		_ = json.Unmarshal(e.Batch, &public.Batch)
	default:
		_ = json.Unmarshal(e.Control, &public.Control)
	}
	return public
}

func publicEvents(stored []Event) (public []events.Event) {
	for _, e := range stored {
		public = append(public, e.Public())
	}
	return public
}

// record returns the stored form of a new event, and notes that its sender has it to publish.
func (d *decision) record(e events.Event, from Sender) Event {
	stored := Event{ID: e.ID, Type: e.Type, Time: e.Time}
	data, err := e.Data()
	d.abort(err)
	switch {
	case e.Request != nil:
		stored.Request = data
	case e.Batch != nil:
		stored.Batch = data
	default:
		stored.Control = data
	}
	d.result.Events = append(d.result.Events, e)
	from.Size += len(data)
	d.result.Unsent = append(d.result.Unsent, from)
	return stored
}

// Latest returns the newest step. Before the first event, it is zero.
func (o *Outbox) Latest() Step {
	if len(o.Timeline) == 0 {
		return Step{}
	}
	return o.Timeline[len(o.Timeline)-1]
}

// latestData returns the data of the newest event. There must be one.
func (o *Outbox) latestData() events.Request { return *o.Events[len(o.Events)-1].Public().Request }

// Unsent returns the events that are still to be published, in order.
func (o *Outbox) Unsent() []Event { return lastOf(o.Events, o.Latest().Sequence-o.Sent) }

func (o *Outbox) full() bool { return len(o.Unsent()) >= maxUnsent }

// State returns the state that consumers know, or are about to.
func (r *Request) State() events.State {
	if r.Phase != Ended && !r.Announced() {
		return events.StateQueued
	}
	return r.Outbox.Latest().State
}

// ChangedAt returns the time of the request's latest event, or else when it was accepted.
func (r *Request) ChangedAt() time.Time { return times.Later(r.AcceptedAt, r.Outbox.Latest().Time) }

// Announced reports whether an unfinished request has had its first event.
func (r *Request) Announced() bool {
	latest := r.Outbox.Latest()
	return latest.Sequence > 0 && !latest.State.Final()
}

// announce gives a request its first event, if it has had none.
func (d *decision) announce(r *Request, reason events.Reason) {
	if !r.Announced() {
		d.emitQueued(r, reason)
	}
}

func (d *decision) emitQueued(r *Request, reason events.Reason) {
	d.emit(r, events.StateQueued, reason, reasonMessages[reason])
}

// emit records an event, if the state or the progress has changed.
func (d *decision) emit(r *Request, state events.State, reason events.Reason, message string) {
	if state != events.StateQueued && state != events.StateRejected {
		d.announce(r, "")
	}
	o, data := &r.Outbox, r.describe(state)
	previous := o.Latest()
	if r.Announced() && previous.State == state && previous.Done == data.Progress.Done {
		return
	}
	data.Sequence, data.PreviousState = previous.Sequence+1, previous.State
	data.Reason, data.Message = reason, message
	e := events.Event{ID: Hash(r.Token, strconv.Itoa(data.Sequence)), Type: state.Type(), Time: d.Now, Request: &data}
	o.Events = append(o.Unsent(), d.record(e, Sender{Key: r.Key(), Size: r.Size()}))
	o.Timeline = append(o.Timeline, Step{
		Sequence: data.Sequence, Time: d.Now, State: state, Reason: reason, Done: data.Progress.Done,
	})
	if extra := len(o.Timeline) - firstSteps - lastSteps; extra > 0 {
		o.Timeline = slices.Delete(o.Timeline, firstSteps, firstSteps+extra)
	}
}

// describe returns the data of an event. The stream is named as in the message.
func (r *Request) describe(state events.State) events.Request {
	data := events.Request{
		ID: r.ID, State: state, Final: state.Final(), Digest: r.Digest,
		Stream: r.Ref.Stream, Table: r.TableName(), Object: r.Target.Object,
		Progress: events.Progress(r.Work.Progress), Job: events.Job(r.Job), Errors: publicErrors(r.Errors),
		DuplicateOf: r.DuplicateOf, Batch: r.Batch, Labels: r.Labels,
		Priority: r.Priority.public(), RetryOf: r.RetryOf, RequestedBy: r.Asker.RequestedBy, Note: r.Asker.Note,
		Verification: r.verification,
	}
	if state.Final() && r.cancelled() && state != events.StateRejected {
		data.CancelledBy, data.CancelNote = r.Canceller.RequestedBy, r.Canceller.Note
	}
	if f := r.Fanout; f != nil {
		data.Tables, data.Progress = f.Tables[:min(len(f.Tables), maxNamedTables)], events.Progress(f.Progress)
	}
	if r.Repeated {
		data.Warnings = append(data.Warnings, events.WarningRepeated)
	}
	if r.Target.Stream.AppendOnly {
		data.Warnings = append(data.Warnings, events.WarningAppendOnly)
	}
	data.Warnings = append(data.Warnings, r.Work.Warnings...)
	return data
}
