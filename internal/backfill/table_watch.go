package backfill

import (
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// A job is read again after a tenth of its age, so that seeing its end late adds little to its
	// time, and a long job costs few calls. Asking for a stop counts as a new beginning.
	pollShareOfAge = 10
	maxPollEvery   = 2 * time.Minute

	stalledAfter = time.Hour
	warnEvery    = 10 * time.Minute
)

// nextPoll returns when to read a table's job again. Together, the jobs use four fifths of the API
// budget, which leaves some for the tables that are Blocked.
func (x Rules) nextPoll(t *Table) time.Time {
	every := max(x.Poll, time.Duration(x.Watched)*time.Minute*5/time.Duration(4*x.APIBudget))
	age := x.Now.Sub(times.Later(t.Job.DecidedAt, t.Job.StopAskedAt))
	return x.Now.Add(max(every, min(age/pollShareOfAge, maxPollEvery)))
}

// watch reads a table's job if that is due, or at once if the job has newly been asked to stop.
func (d *decision) watch(t *Table) {
	wasStopping := t.Phase == Stopping
	d.setJobPhase(t, t.Due)
	purpose := ForWatching
	if t.Phase == Stopping && d.reached(t.Job.NextStop) {
		purpose = ForUrgent
	}
	newlyStopping := t.Phase == Stopping && !wasStopping
	if !newlyStopping && !d.reached(t.Due) || d.OverQuota {
		return
	}
	// Each read comes a little after its time. That must not add up from one to the next.
	t.Due = d.nextPoll(t).Add(-min(max(d.Now.Sub(t.Due), 0), d.Poll/8))
	if t.Job.Merged {
		// A commit that writes many members can outlast a poll. If the next poll then changed the
		// table, and so on, none would ever succeed.
		t.Due = times.Later(t.Due, d.claimEnd())
	}
	d.read(t, purpose, false, nil)
}

// setJobPhase puts a table that has a job into the phase that fits the job.
func (d *decision) setJobPhase(t *Table, due time.Time) {
	switch pauses := d.Pauses(); {
	case t.Job.Abandoned || pauses != nil && pauses.stops(t.Target):
		if t.Phase != Stopping {
			t.Job.StopAskedAt = d.Now
		}
		d.move(t, Stopping, due)
	case t.Job.taken():
		d.move(t, Watching, due)
	default:
		d.move(t, Starting, due)
	}
}

// observeJob acts on a read of a table that has a job.
func (d *decision) observeJob(t *Table, o Observation) {
	job := t.Job
	if d.reached(job.DecidedAt.Add(stalledAfter)) && d.reached(job.WarnedAt.Add(warnEvery)) {
		job.WarnedAt, d.result.Stalled = d.Now, new(*t)
	}
	if o.Err != nil {
		d.jobUnread(t, o.Err)
		return
	}
	t.see(o.Job)
	job.MissingSince = time.Time{}
	t.Failures, t.ReadDenial, t.Due = 0, Denial{}, times.Earlier(t.Due, d.nextPoll(t))
	switch job.Judge(o) {
	case NeverStarted:
		d.neverStarted(t)
	case Lost:
		d.jobLost(t)
	case Ours:
		if o.Job.State.Running() && o.At.After(t.StopUntil) {
			t.StopUntil = time.Time{} // A stop of ours, if there was one, did not land.
		}
		d.followJob(t, o.Job)
		if t.Job != nil {
			d.setJobPhase(t, t.Due)
			d.decideStop(t, o)
		}
	}
}

// jobUnread acts on a failed read. If access stays denied, the requests fail. But the table keeps
// its slot until it can be read again, because the job may well be running.
func (d *decision) jobUnread(t *Table, callErr *datastream.CallError) {
	if job := t.Job; callErr.Kind == datastream.NotFound { // Like any read, it is believed only after a lease.
		if job.MissingSince.IsZero() {
			job.MissingSince = d.Now
		}
		t.Due = job.MissingSince.Add(d.Lease)
		if d.reached(t.Due) {
			d.jobGone(t)
		}
		return
	}
	if d.denialLasts(&t.ReadDenial, callErr) {
		if len(t.Job.Members) == 0 {
			d.failQueue(t, events.ReasonPermissionDenied, detailsOf(callErr))
		}
		d.settleMembers(t, func(r *Request) { d.fail(r, events.ReasonPermissionDenied, detailsOf(callErr)) })
		t.Job.Members = nil
	}
	t.Due = times.Later(d.afterFailure(t, callErr), d.nextPoll(t))
}

// followJob acts on a snapshot of our own job.
func (d *decision) followJob(t *Table, s datastream.JobSnapshot) {
	t.see(s)
	if !s.State.Running() {
		d.jobEnded(t, s)
		return
	}
	job := t.Job
	job.pin(s)
	if !job.advances(s.State) {
		return
	}
	job.Reported = s.State
	for _, r := range d.members(t) {
		r.Job, r.Errors, r.Setbacks = JobTimes{StartedAt: job.StartedAt}, nil, 0
		if s.State == datastream.JobActive {
			d.emit(r, events.StateActive, "", "")
		} else if r.State() != events.StateActive { // A request stays active between its parts.
			d.emit(r, events.StatePending, "", "")
		}
	}
}

// members returns the requests of a table's job. It leaves out one whose record was deleted by
// hand, and whose ID has been used again.
func (d *decision) members(t *Table) []*Request {
	return slices.DeleteFunc(d.Requests(t.Job.Members), func(r *Request) bool {
		return r.Phase != Running || !r.TriedAt.Equal(t.Job.DecidedAt)
	})
}
