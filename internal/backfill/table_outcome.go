package backfill

import (
	"cmp"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// jobEnded acts on the end of a job that is known to be ours.
func (d *decision) jobEnded(t *Table, s datastream.JobSnapshot) {
	s.Errors = d.jobErrors(t, s)
	times := JobTimes{EndedAt: s.EndedAt}
	if s.StartedAt.After(t.Job.Baseline.StartedAt) {
		times.StartedAt = s.StartedAt
	}
	for _, r := range d.members(t) {
		r.Job = times
	}
	switch {
	case s.State == datastream.JobCompleted:
		t.clearMembers()
		d.endJob(t, func(r *Request) { d.credit(r, s.Errors) })
	case s.State == datastream.JobFailed:
		d.blame(t, failure{reason: events.ReasonJobFailed, errors: s.Errors})
	case s.State == datastream.JobUnsupported:
		d.endJob(t, func(r *Request) { d.conclude(r, events.StateUnsupported, s.Errors) })
	case t.stoppedByUs():
		d.endJob(t, func(r *Request) {
			d.emitQueued(r, events.ReasonPaused)
			d.requeue(r)
		})
	default:
		d.endJob(t, func(r *Request) { d.conclude(r, events.StateStopped, s.Errors) })
	}
}

// jobLost acts on a job that is gone without its end having been seen. If its start was refused,
// there most likely was no such job, so that uses no attempt.
func (d *decision) jobLost(t *Table) {
	if t.Job.Refused && !t.Job.taken() {
		d.endJob(t, d.requeue)
	} else {
		d.endJob(t, func(r *Request) { d.charge(r, events.ReasonOutcomeUnknown, nil) })
	}
}

// jobGone acts on a job whose table is no longer there.
func (d *decision) jobGone(t *Table) {
	var members []*Request
	d.settleMembers(t, func(r *Request) { members = append(members, r) })
	d.tableGone(t, members)
}

// endJob settles each member of a table's job, and sends the table to review. It then goes to the back of
// the slot queue, unless the job never ran.
func (d *decision) endJob(t *Table, settle func(*Request)) {
	d.settleMembers(t, settle)
	if t.Job.taken() {
		t.WaitingSince = d.Now
	}
	d.toReview(t)
}

func (d *decision) settleMembers(t *Table, settle func(*Request)) {
	for _, r := range d.members(t) {
		if r.cancelled() {
			d.finish(r, events.StateCancelled)
		} else {
			settle(r)
		}
	}
}

// credit gives a member the piece that its job has read.
func (d *decision) credit(r *Request, errors []datastream.ErrorDetail) {
	if r.ReadFrom.IsZero() {
		r.ReadFrom = r.Job.StartedAt
	}
	if r.Verify && r.FirstJobAt.IsZero() {
		r.FirstJobAt = cmp.Or(r.Job.StartedAt, r.TriedAt)
	}
	r.Errors = errors
	if r.Work.advance() {
		d.complete(r)
		return
	}
	d.emit(r, events.StateActive, "", "")
	d.requeue(r)
}

// requeue sends a member to the back of its table's queue, so that a long request starves no other.
func (d *decision) requeue(r *Request) { d.enter(r, Queued) }

func (d *decision) conclude(r *Request, state events.State, errors []datastream.ErrorDetail) {
	r.Errors = errors
	d.finish(r, state)
}

// charge uses up one of a request's attempts.
func (d *decision) charge(r *Request, reason events.Reason, errors []datastream.ErrorDetail) {
	r.Work.Attempts++
	if r.Work.Attempts >= d.MaxAttempts {
		d.fail(r, reason, errors)
		return
	}
	d.retry(r, d.backoff(d.RetryDelay, r.Work.Attempts), errors)
}

func (d *decision) retry(r *Request, at time.Time, errors []datastream.ErrorDetail) {
	r.Errors = errors
	d.emitQueued(r, events.ReasonRetrying)
	d.delay(r, at, events.ReasonRetrying)
}

// complete acts on a request whose rows have all been read.
func (d *decision) complete(r *Request) {
	if r.Verify {
		d.verify(r)
	} else {
		d.finish(r, events.StateCompleted)
	}
}
