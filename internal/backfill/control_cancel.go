package backfill

import (
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/times"
)

// cancelByID stores a cancel with its request, or by itself for a request that is still on its way.
func (d *decision) cancelByID(c Command) {
	r := d.Request(RequestKey(c.ID))
	switch {
	case r == nil:
		d.abort(ErrUnreadable)
	case !r.RememberedAt(d.Now):
		*r = Request{CancelledAt: r.CancelledAt, Canceller: r.Canceller, KeepUntil: d.Now.Add(d.Retention)}
		r.noteCancel(c.PublishedAt, c.Asker)
	case r.Phase != Ended || r.State() == events.StateRejected: // A corrected message may follow.
		r.noteCancel(c.PublishedAt, c.Asker)
		d.applyCancels(r)
	}
}

// noteCancel keeps the latest cancel.
func (r *Request) noteCancel(at time.Time, by Asker) {
	if at.After(r.CancelledAt) {
		r.CancelledAt, r.Canceller = at, by
	}
}

// cancelled reports whether a cancel was published no earlier than the request. The order in which
// the two were delivered does not count.
func (r *Request) cancelled() bool {
	return !r.CancelledAt.IsZero() && !r.CancelledAt.Before(r.PublishedAt)
}

// applyCancels ends a request that has been cancelled, by its ID or with its batch. A request that
// has a job to itself ends only after that job, which must be stopped. A message with tables ends only
// after its requests, so its cancel becomes its batch's.
func (d *decision) applyCancels(r *Request) {
	if r.Phase == Ended {
		return
	}
	b := d.batchOf(r)
	if b != nil && !b.CancelledAt.Before(r.PublishedAt) {
		r.noteCancel(b.CancelledAt, b.Canceller)
	}
	if !r.cancelled() {
		return
	}
	if r.Phase == Expanding || r.Phase == Collecting {
		if b != nil && r.CancelledAt.After(b.CancelledAt) {
			d.noteBatchCancel(b, r.CancelledAt, r.Canceller)
			d.follow(LaneControl, ReconcileBatch{BatchKey(b.Name)})
		}
		return
	}
	if r.Phase == Verifying {
		d.unchecked(r, destination.Cancelled())
		return
	}
	if r.Phase == Running {
		t := d.Table(KeyOf(r.Target))
		switch {
		case t == nil || !t.runs(r): // The request's next check of its table will see the cancel.
			return
		case len(t.Job.Members) == 1:
			t.Job.Abandoned = true
			d.follow(LaneWatch, ReconcileTable{KeyOf(t.Target)})
			return
		}
		t.Job.Members = without(t.Job.Members, r)
	}
	d.finish(r, events.StateCancelled)
}

// cancelBatch stores the cancel of a batch.
func (d *decision) cancelBatch(c Command) {
	b := d.Batch(BatchKey(c.Batch))
	if b == nil {
		d.abort(ErrUnreadable)
		return
	}
	b.Name = c.Batch
	d.noteBatchCancel(b, c.PublishedAt, c.Asker)
	d.result.Again = ReconcileBatch{BatchKey(c.Batch)}
}

// noteBatchCancel begins a sweep of a batch, unless a later cancel already covers this one.
//
// The cancel is stored and then lists the batch. A request is stored, and reads the cancel when it
// checks its table, and before each of its jobs. So one of the two sees the other.
func (x Rules) noteBatchCancel(b *Batch, at time.Time, by Asker) {
	if at.After(b.CancelledAt) {
		b.CancelledAt, b.Canceller, b.CancelAfter = at, by, ""
		b.CancelDue, b.KeepUntil = x.soon(), times.Later(b.KeepUntil, x.Now.Add(x.Retention))
	}
}

// sweepCancel applies a batch's cancel to the next page of its requests.
func (d *decision) sweepCancel(b *Batch) {
	members, next := d.BatchMembers(b.Name, b.CancelAfter, MaxMembers)
	for _, r := range members {
		d.applyCancels(r)
	}
	b.CancelAfter, b.CancelDue = next, d.soon()
	if next == "" {
		b.CancelDue = time.Time{}
	}
}
