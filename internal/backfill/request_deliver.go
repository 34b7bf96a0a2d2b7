package backfill

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	maxRejected = 8
	// maxLife keeps every time that is derived from expiresAt within what can be stored.
	maxLife = 10 * 365 * 24 * time.Hour
	// maxSkew is how far ahead of our clock a publish time is believed.
	maxSkew = time.Minute
)

var errOutboxFull = errors.New("too many events of this ID are unpublished; check the events topic")

// Deliver stores a message other than a tick. It is the one task that must not be lost: if it
// fails, the delivery must come again.
type Deliver struct {
	Command Command
	// located is set once the scope of a pause or a resume has been looked up.
	located *located
}

// Subject implements Task.
func (t Deliver) Subject() string { return t.Command.MessageID }

func (t Deliver) decide(d *decision) {
	switch c := t.Command; {
	case c.IsRequest():
		d.accept(c)
	case c.Refusal != nil || c.Action != events.ActionCancel:
		d.control(t)
	case c.Batch != "":
		d.cancelBatch(c)
	default:
		d.cancelByID(c)
	}
}

// accept judges a backfill message against the record of its ID.
func (d *decision) accept(c Command) {
	r := d.Request(RequestKey(c.ID))
	switch {
	case r == nil:
		d.abort(ErrUnreadable)
	case !r.RememberedAt(d.Now):
		d.admit(r, c)
	case slices.Contains(r.Rejected, c.MessageID): // A redelivery must not be judged anew, as a correction is.
		d.answerDuplicate(r, c)
	case r.State() == events.StateRejected:
		d.admit(r, c)
	case d.sameRows(r, c):
		d.answerDuplicate(r, c)
	default:
		d.answerConflict(r, c)
	}
}

// admit makes r the message's request, and takes it as far as it can go without a call.
func (d *decision) admit(r *Request, c Command) {
	if r.Outbox.full() {
		d.abort(errOutboxFull)
		return
	}
	d.replace(r, d.newRequest(c))
	wrongSize := d.joinBatch(r) // A refused message counts towards its batch too.
	refusal := cmp.Or(d.Refusal(c), wrongSize)
	task := ReconcileRequests{Keys: []string{r.Key()}}
	if refusal == nil && c.RetryOf != "" {
		refusal = d.admitRetry(r, c)
	} else if refusal == nil {
		r.Work, r.Selection = plannedWork(c)
		task.Memory = math.MaxInt64 // The delivery has already set aside the memory for its own message.
	}
	if refusal != nil {
		d.reject(r, refusal)
		return
	}
	d.enter(r, Resolving)
	d.reconcileRequest(r, task)
	d.storeSelection(r)
}

// replace puts a new request into a record that holds none, or a rejected one.
func (d *decision) replace(r *Request, with Request) {
	d.dropChunks(r)
	with.CancelledAt, with.Canceller = r.CancelledAt, r.Canceller // A cancel may have overtaken the message.
	if r.RememberedAt(d.Now) {                                    // It was rejected, and its sequence of events goes on.
		d.leaveBatch(r, &with)
		with.Token, with.Outbox, with.Rejected = r.Token, r.Outbox, r.Rejected
	}
	*r = with
}

// Refusal returns why a backfill message is rejected without asking Datastream, or nil.
func (s Settings) Refusal(c Command) *Refusal {
	if c.Refusal == nil && c.Full && !s.AllowFull {
		return fullNotAllowed()
	}
	return c.Refusal
}

func (x Rules) newRequest(c Command) Request {
	r := Request{
		ID: c.ID, Message: c.MessageID, Token: Hash(c.ID, c.MessageID, x.Now.Format(time.RFC3339Nano)),
		Digest: c.Digest(), Literals: c.Plan.Literals, Batch: c.Batch, Labels: c.Labels, Force: c.Force, Ref: c.Ref,
		PublishedAt: c.PublishedAt, AcceptedAt: x.Now, ObservedAt: x.observedAt(c), ExpiresAt: x.Now.Add(x.MaxWait),
		Priority: priorityOf(c.Priority, Normal), Asker: c.Asker, RetryOf: c.RetryOf, InBatch: Membership{Size: c.BatchSize},
		LookingUp: LookingUp{FailuresAfter: x.Now},
	}
	r.Verify = *cmp.Or(c.Verify, &x.Verify)
	if len(c.Tables) > 0 {
		r.Fanout = &Fanout{Tables: c.Tables, RowsDigest: c.rowsDigest()}
		if c.Refusal != nil { // They may be what is too large.
			r.Fanout.Tables = c.Tables[:min(len(c.Tables), maxNamedTables)]
		}
	}
	if !c.ExpiresAt.IsZero() {
		r.ExpiresAt = times.Earlier(c.ExpiresAt, x.Now.Add(maxLife))
	}
	return r
}

func (x Rules) observedAt(c Command) time.Time {
	published := times.Earlier(c.PublishedAt, x.Now.Add(maxSkew))
	switch {
	case !c.ObservedAt.IsZero():
		return times.Earlier(c.ObservedAt, times.Later(x.Now, published))
	case c.Anonymous:
		return published.Add(-x.DedupeWindow)
	default:
		return published
	}
}

// answerDuplicate publishes the request's latest event again, after any before it that are unsent.
// A request whose first event is still to come needs no answer, and any event that it holds is the
// rejection of an earlier message.
func (d *decision) answerDuplicate(r *Request, c Command) {
	if r.Phase == Ended || r.Announced() {
		d.result.Answer = publicEvents(r.Outbox.Events)
	}
	if r.Phase == Ended {
		return
	}
	// Keep the earliest publish time, because cancels are compared with it.
	if c.PublishedAt.Before(r.PublishedAt) && c.Digest() == r.Digest {
		r.PublishedAt = c.PublishedAt
	}
	// The first delivery may have died halfway.
	d.result.Again = ReconcileRequests{Keys: []string{r.Key()}}
}

// answerConflict answers a message that reuses r's ID. Every delivery of it gives the same event.
func (d *decision) answerConflict(r *Request, c Command) {
	refused, cause := d.newRequest(c), ""
	if c.Refusal != nil {
		cause = " It is also invalid: " + c.Refusal.Message
	}
	d.result.Answer = []events.Event{refused.conflict(Hash(r.Token, "conflict", c.origin()), cause)}
}

// conflict returns the event for a request that is never stored, because its ID is taken.
func (r *Request) conflict(eventID, otherFault string) events.Event {
	data := r.describe("")
	data.Progress, data.Message = events.Progress{},
		"This ID belongs to a request for another table or other rows, which is untouched. Send this one with a new ID."+
			otherFault
	return events.Event{ID: eventID, Type: events.TypeConflict, Time: r.PublishedAt, Request: &data}
}
