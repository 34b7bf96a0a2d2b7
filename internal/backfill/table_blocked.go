package backfill

import (
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

// block takes a table out of the way, without a slot, until a time.
func (d *decision) block(t *Table, why events.Reason, until time.Time) {
	if t.Phase != Reviewing && t.Phase != Blocked {
		d.toReview(t)
	}
	d.move(t, Blocked, until)
	t.Why, d.result.Again = why, nil
}

// backOff blocks a table after a failure that uses none of its requests' attempts.
func (d *decision) backOff(t *Table, callErr *datastream.CallError) {
	d.block(t, events.ReasonRetrying, d.afterFailure(t, callErr))
}

// afterFailure counts a failure, and returns when to read the table again. A blip is soon over, but
// a spent quota, a denial or a sick source takes longer.
func (x Rules) afterFailure(t *Table, callErr *datastream.CallError) time.Time {
	t.Failures++
	if callErr.HasKind(datastream.Unavailable) {
		return x.backoff(x.Poll, t.Failures)
	}
	return x.backoff(x.RetryDelay, t.Failures)
}

// nextRecheck is after a quarter of the time for which the table has waited so far.
func (x Rules) nextRecheck(t *Table) time.Time {
	return x.Now.Add(max(x.Poll, min(x.Now.Sub(t.WaitingSince)/4, maxBackoff)))
}

// recheck reads a blocked table, unless there is no longer a reason to.
func (d *decision) recheck(t *Table) {
	switch {
	case d.paused(t.Target) || len(d.Queue(KeyOf(t.Target), 1)) == 0:
		d.toReview(t)
	case !d.OverQuota:
		t.Due = times.Later(d.claimEnd(), d.nextRecheck(t))
		d.read(t, ForRechecking, false, nil)
	}
}

func (d *decision) rechecked(t *Table, o Observation) {
	if d.canStart(t, o) {
		d.toReview(t)
	}
}

// canStart reports whether a read of a table without a job shows that one can start. If not, it
// takes the table, and perhaps its requests, to where they belong.
func (d *decision) canStart(t *Table, o Observation) bool {
	t.see(o.Job)
	if o.Err == nil {
		t.ReadDenial = Denial{}
	}
	switch {
	case o.Err.HasKind(datastream.NotFound):
		d.tableGone(t, nil)
	case d.denialLasts(&t.ReadDenial, o.Err):
		d.failQueue(t, events.ReasonPermissionDenied, detailsOf(o.Err))
		d.toReview(t)
	case o.Err != nil:
		d.backOff(t, o.Err)
	case o.Job.State.Running():
		d.block(t, events.ReasonTableBusy, d.nextRecheck(t))
	default:
		return true
	}
	return false
}

// tableGone has the members of a table's job, and the head of its queue, look the table up again.
func (d *decision) tableGone(t *Table, members []*Request) {
	requests := append(d.Queue(KeyOf(t.Target), max(1, MaxMembers-len(members))), members...)
	for _, r := range requests {
		d.resolveAgain(r)
	}
	for _, task := range GroupRequests(requests) {
		d.follow(LaneLookUp, task)
	}
	d.toReview(t)
}

// failQueue fails the head of a table's queue. The rest follows when the table is read again.
func (d *decision) failQueue(t *Table, reason events.Reason, errors []datastream.ErrorDetail) {
	for _, r := range d.Queue(KeyOf(t.Target), MaxMembers) {
		d.fail(r, reason, errors)
	}
}
