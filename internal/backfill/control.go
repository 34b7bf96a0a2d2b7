package backfill

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Receipt is the outbox of events that no stored request has. One that answers a message also tells a redelivery of
// that message from a new one.
type Receipt struct {
	Events []Event `json:"events,omitempty"`
	Sent   bool    `json:"sent,omitzero"`
	// Origin identifies the message that the events answer, if there is one.
	Origin    string    `json:"origin,omitzero"`
	KeepUntil time.Time `json:"keepUntil,omitzero"`
	Extra     Extra     `json:",embed"`
}

// ReceiptKey returns the key of the receipt of a control message.
func ReceiptKey(messageID string) string { return Hash("receipt", messageID) }

// Unsent returns the events that are still to be published, in order.
func (r *Receipt) Unsent() []Event {
	if r.Sent {
		return nil
	}
	return r.Events
}

// keepEvents puts events into a receipt, after any that it has yet to publish.
func (d *decision) keepEvents(key, origin string, all ...events.Event) {
	receipt := d.Receipt(key)
	if receipt == nil {
		d.abort(ErrUnreadable)
		return
	}
	receipt.Events, receipt.Sent = receipt.Unsent(), false
	receipt.Origin, receipt.KeepUntil = origin, d.Now.Add(d.Retention)
	for _, e := range all {
		receipt.Events = append(receipt.Events, d.record(e, Sender{Key: key, Receipt: true}))
	}
}

// control stores a pause, a resume, or the refusal of a message that is no backfill request. Only
// after that commit is anything stopped or started.
func (d *decision) control(task Deliver) {
	c, key := task.Command, ReceiptKey(task.Command.MessageID)
	if refusal := controlRefusal(c); refusal != nil {
		if receipt := d.Receipt(key); receipt == nil || receipt.Origin != c.origin() {
			d.keepEvents(key, c.origin(), rejectedEvent(c, refusal))
		}
		return
	}
	receipt, pauses := d.Receipt(key), d.Pauses()
	if receipt == nil || pauses == nil {
		d.abort(ErrUnreadable)
		return
	}
	apply, next := d.pause, Task(Drain{})
	if c.Action == events.ActionResume {
		apply, next = d.resume, FindWaiting{}
	}
	if receipt.Origin != c.origin() {
		at, ok := d.locate(task)
		if !ok {
			return
		}
		answer, refusal := apply(pauses, c, at)
		if refusal != nil {
			answer = []events.Event{rejectedEvent(c, refusal)}
		}
		d.keepEvents(key, c.origin(), answer...)
	}
	d.result.Again = next
}

// controlRefusal returns why a message that is no backfill request changes nothing, or nil.
func controlRefusal(c Command) *Refusal {
	if !c.Control && (c.Action == events.ActionPause || c.Action == events.ActionResume) {
		return refusef(events.ReasonNotAllowed,
			"action: pause and resume count only on the control topic. Publish this message there.")
	}
	return c.Refusal
}

func rejectedEvent(c Command, refusal *Refusal) events.Event {
	id := cmp.Or(c.ID, c.MessageID)
	if c.Refusal == nil {
		id = pauseID(c.ID, c.scope())
	}
	return events.Event{
		ID: Hash("rejected", c.origin()), Type: events.TypeControlRejected, Time: c.PublishedAt,
		Control: &events.Control{
			ID: id, Action: c.Action, Scope: events.Scope(c.scope()), Reason: refusal.Reason, Message: refusal.Message,
			RequestedBy: c.Asker.RequestedBy, Note: c.Asker.Note,
		},
	}
}

// located is the scope of a pause or a resume, as far as Datastream could confirm it.
type located struct {
	scope Scope
	// refusal is set if the scope does not exist, and unconfirmed if that is unknown.
	refusal     *Refusal
	unconfirmed bool
}

// locate returns the message's scope, or asks Datastream about it and reports false.
func (d *decision) locate(task Deliver) (at located, ok bool) {
	c := task.Command
	call := Locate{Ref: c.Ref, next: task}
	switch {
	case task.located != nil:
		return *task.located, true
	case c.Source != "":
		var known bool
		call.Sources, known = d.sourceNames(c.Source)
		if len(call.Sources) == 0 {
			return located{scope: c.scope(), unconfirmed: !known}, true
		}
	case c.Ref.Stream == "":
		return located{}, true
	}
	d.result.Call = call
	return located{}, false
}

// maxLocations bounds the places in which a source's bare ID is sought.
const maxLocations = 8

// sourceNames returns the full names to ask Datastream about, to confirm a source. A bare ID is
// sought beside the sources that have had jobs. If it is one of them, there is no need to ask.
func (d *decision) sourceNames(source string) (names []string, known bool) {
	sources, _ := d.Sources(false)
	for _, s := range sources {
		for _, name := range s.Names {
			if datastream.SameResource(name, source) {
				return nil, true
			}
			names = append(names, path.Join(path.Dir(name), source))
		}
	}
	if strings.Contains(source, "/") {
		return []string{source}, false
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > maxLocations {
		return nil, false
	}
	return names, false
}

// locate reads the answer to a Locate call. What could not be confirmed stays as it was written.
func (c Command) locate(answer Answer, callErr *datastream.CallError) located {
	at, found := located{scope: c.scope(), unconfirmed: callErr != nil}, answer.Target
	at.scope.Stream = cmp.Or(found.Stream.Name, at.scope.Stream)
	switch {
	case callErr == nil && found.Object != "":
		at.scope.Table, at.scope.Object = found.Table, found.Object
	case callErr == nil:
	case c.Source != "" && callErr.Kind == datastream.NotFound:
		at.refusal = noSuchSource(c.Source)
	case c.Source == "" && found.Stream.Name == "":
		at.refusal = StreamRefusal(c.Ref, callErr)
	case c.Source == "":
		at.refusal = TableRefusal(c.Ref, callErr)
	}
	return at
}
