package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

// decideStop stops a table's job if that is wanted. It needs a read that has just shown the job as
// ours. A state behind the one already seen is a stale read, or a foreign job with our filter.
func (d *decision) decideStop(t *Table, o Observation) {
	job := t.Job
	if t.Phase != Stopping || !d.reached(job.NextStop) || o.Job.State != job.Reported || d.reached(d.callDeadline(o.At)) {
		return
	}
	t.StopUntil = d.Now.Add(d.Lease)
	job.NextStop, job.Stops = t.StopUntil, job.Stops+1
	d.result.Call = StopJob{t.Target.Object, d.callDeadline(d.Now), stopWasAnswered{tableRef: t.ref(), until: t.StopUntil}}
}

// stopWasAnswered acts on the outcome of a stop call. That matters even if the job has ended since,
// because the table starts no other while the call may still land.
type stopWasAnswered struct {
	tableRef
	Observation
	// until tells this stop from a later one.
	until time.Time
}

func (task stopWasAnswered) decide(d *decision) {
	t := d.Table(task.key)
	if t == nil || task.Err.HasKind(datastream.Unavailable) || !t.StopUntil.Equal(task.until) {
		return
	}
	t.StopUntil = time.Time{}
	switch job := t.Job; {
	case t.Phase == Blocked:
		d.toReview(t)
	case job == nil:
	case task.Err != nil:
		job.NextStop = times.Earlier(job.NextStop, d.backoff(d.Poll, job.Stops))
	default:
		job.StopLanded = true
		d.observeJob(t, task.Observation)
	}
}

// stoppedByUs reports whether a stop of ours has hit the table's job, or may have.
func (t *Table) stoppedByUs() bool { return t.Job.StopLanded || t.StopUntil.After(t.Job.DecidedAt) }
