package backfill

import (
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// startWasAnswered acts on the outcome of a start call.
type startWasAnswered struct {
	tableRef
	Observation
}

func (task startWasAnswered) decide(d *decision) {
	switch t, callErr := d.current(task.tableRef), task.Err; {
	case t == nil:
	case callErr == nil:
		d.startSucceeded(t, task.Observation)
	case callErr.Kind == datastream.Unavailable: // Only reading the table can tell whether the call landed.
		d.read(t, ForUrgent, false, nil)
	case callErr.Kind == datastream.TooLate:
		d.endJob(t, d.requeue)
		d.backOff(t, callErr)
	default: // A refusal alone does not tell either: it may answer a copy of the call.
		d.read(t, ForUrgent, callErr.Kind != datastream.Throttled, callErr)
	}
}

// startSucceeded takes the job from the call's answer, which shows it as a read would.
func (d *decision) startSucceeded(t *Table, answer Observation) {
	job, s := t.Job, answer.Job
	job.Answered, t.Failures, t.StartDenial = true, 0, Denial{}
	if s.State == datastream.JobPending || s.State == datastream.JobActive && job.follows(s) {
		job.Echo = filter.Fingerprint(s.Filter)
		if s.EndedAt.IsZero() { // Otherwise the times are left over from the job before.
			job.ConfirmedStart = s.StartedAt
		}
	}
	if job.Judge(answer) != Ours && s.State != datastream.JobUnsupported {
		s = datastream.JobSnapshot{State: datastream.JobPending}
	}
	d.followJob(t, s)
	if t.Job == nil {
		return
	}
	d.setJobPhase(t, d.nextPoll(t))
	d.postpone(LaneControl, AskForTick{})
	if t.Phase == Stopping { // Whoever asked for the stop found no job to stop yet.
		d.read(t, ForUrgent, false, nil)
	}
}

// startRefused acts on a refused start call. Which code means what is undocumented, so the read that
// followed the call decides, and the filter is blamed only if nothing else explains the refusal.
func (d *decision) startRefused(t *Table, read tableWasRead) {
	job, refusal, o := t.Job, read.refusal, read.Observation
	t.see(o.Job)
	job.Refused = true
	details, jobErrors := detailsOf(refusal, d.filtersOf(t)...), d.jobErrors(t, o.Job)
	if refusal.Kind != datastream.Denied {
		t.StartDenial = Denial{}
	}
	switch {
	case job.taken() || job.Judge(o) == Ours: // Something between us and Datastream repeated the call.
		d.observeJob(t, o)
	case o.Err.HasKind(datastream.NotFound):
		d.jobGone(t)
	case o.Err != nil, job.mayOwn(o.Job): // The job may be running. Later reads settle that.
	case d.denialLasts(&t.StartDenial, refusal):
		d.endJob(t, func(r *Request) { d.fail(r, events.ReasonPermissionDenied, details) })
	case refusal.Kind == datastream.Denied || refusal.Kind == datastream.Throttled:
		d.endJob(t, func(r *Request) {
			r.Errors = details
			d.requeue(r)
		})
		d.backOff(t, refusal)
	case !o.streamRuns():
		d.noteStream(t, o)
		d.endJob(t, d.requeue)
	case o.Job.State == datastream.JobUnsupported:
		d.endJob(t, func(r *Request) { d.conclude(r, events.StateUnsupported, jobErrors) })
	case o.Job.State.Running() || job.follows(o.Job):
		d.endJob(t, d.requeue)
		d.block(t, events.ReasonTableBusy, d.nextRecheck(t))
	default:
		d.blame(t, failure{reason: events.ReasonStartRefused, errors: details, certain: refusal.Kind == datastream.Invalid})
	}
}

// neverStarted settles an intent whose call never landed. That uses no attempt. But if it keeps
// happening the filter may be the cause, so the members are bisected, and a lone one steps aside.
func (d *decision) neverStarted(t *Table) {
	t.WaitingSince = d.Now // It has had its slot for a whole lease.
	switch {
	case t.Job.Refused: // Datastream had the call, but the read after it failed.
		d.endJob(t, d.requeue)
	case !slices.ContainsFunc(d.members(t), func(r *Request) bool { return r.Setbacks > 0 }):
		d.endJob(t, func(r *Request) {
			r.Setbacks++
			d.requeue(r)
		})
	case t.Job.Merged:
		d.suspectMembers(t, failure{})
	default:
		t.Bisection = nil
		d.endJob(t, func(r *Request) {
			r.Work.Alone = true
			d.setBack(r)
		})
	}
}
