package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/times"
)

// clockTolerance is how far Datastream's times may lag Pub/Sub's before our own job looks older
// than the request for it. A success is given no such benefit of the doubt.
const clockTolerance = 2 * time.Second

// Job is our intent to start a job, and then what we know of it. Datastream gives a job no ID,
// so ours is known by its filter and its times.
type Job struct {
	// Members holds the keys of the requests whose next pieces the job reads.
	Members []string `json:"members,omitempty"`
	// Merged stays true if all members but one are cancelled: the filter is still not its alone.
	Merged bool `json:"merged,omitzero"`
	Bytes  int  `json:"bytes,omitzero"`
	// Fingerprint is of the filter as sent, and Echo of the filter in the start call's answer.
	Fingerprint string `json:"fingerprint,omitzero"`
	Echo        string `json:"echo,omitzero"`

	DecidedAt time.Time `json:"decidedAt"`
	// NotAfter is when the start call can no longer land, and reads show it if it did.
	NotAfter time.Time `json:"notAfter"`
	// Baseline marks the newest job seen before the call.
	Baseline JobTimes `json:"baseline,omitzero"`
	// NeededAfter is the latest time at which a member's fault was seen.
	NeededAfter time.Time `json:"neededAfter"`

	// Answered is true if the start call returned success.
	Answered bool `json:"answered,omitzero"`
	// ConfirmedStart is the start time in that answer, if it was plainly the new job's.
	ConfirmedStart time.Time `json:"vouched,omitzero"`
	// Refused is true if the start call was refused. A copy of the call may have started the job all the same.
	Refused bool `json:"refused,omitzero"`
	// Reported is the furthest state that the members have been told of: none, pending or active.
	Reported datastream.JobState `json:"reported,omitzero"`
	// StartedAt identifies the job, once it is known.
	StartedAt time.Time `json:"startedAt,omitzero"`

	// Abandoned is true once the only member is cancelled.
	Abandoned bool `json:"abandoned,omitzero"`
	// StopAskedAt is when the table last went into Stopping.
	StopAskedAt time.Time `json:"stopAskedAt,omitzero"`
	// Stops counts the stops decided. The next may follow at NextStop.
	Stops      int       `json:"stops,omitzero"`
	NextStop   time.Time `json:"nextStop,omitzero"`
	StopLanded bool      `json:"stopLanded,omitzero"`
	// MissingSince is set while reads find no such table.
	MissingSince time.Time `json:"missingSince,omitzero"`
	// WarnedAt is when the job was last reported as stalled.
	WarnedAt time.Time `json:"warnedAt,omitzero"`
	Extra    Extra     `json:",embed"`
}

// Finding is what an observation says about our job.
type Finding int

// The findings.
const (
	// Unclear may be a stale read. Nothing follows from it.
	Unclear Finding = iota
	// Ours shows our job.
	Ours
	// NeverStarted shows, after NotAfter, the table as it was before the call.
	NeverStarted
	// Lost shows that our job, if it ran, is gone without its end having been seen.
	Lost
)

// Judge tells our job from a foreign one, and both from a stale read.
//
// A job that someone starts by hand with the very filter of an intent, at that very time, is taken as ours. No read
// can tell them apart, and it does read the same rows.
func (j *Job) Judge(o Observation) Finding {
	s, settled := o.Job, o.At.After(j.NotAfter)
	if o.Err != nil {
		return Unclear
	}
	alike := j.resembles(s)
	switch {
	case j.owns(s, alike, settled):
		return Ours
	case j.replacedBy(s):
		return Lost
	case !settled, alike && s.State.Running(), j.mayOwn(s):
		return Unclear
	case j.taken() || s.State.Running() || j.follows(s):
		return Lost
	default:
		return NeverStarted
	}
}

// replacedBy reports whether a job certainly came after ours. Without a filter to go by, a later
// start time is no proof until ours was active: Datastream may set the time again at that point.
func (j *Job) replacedBy(s datastream.JobSnapshot) bool {
	return !j.StartedAt.IsZero() && s.StartedAt.After(j.StartedAt) &&
		(j.Reported == datastream.JobActive || s.Filter != "" || !s.State.Running())
}

// mayOwn reports whether a job runs that could be ours although it does not show our filter, which
// reads may not echo. Only after a refusal does another filter rule that out.
func (j *Job) mayOwn(s datastream.JobSnapshot) bool {
	return s.State.Running() && (!j.Refused || j.taken() || s.Filter == "")
}

func (j *Job) owns(s datastream.JobSnapshot, alike, settled bool) bool {
	switch {
	case s.State == datastream.JobUnsupported: // It says something of the table, and may come with no filter.
		return j.follows(s) || settled && j.taken()
	case !alike, s.State == datastream.JobCompleted && !j.timely(s, settled):
		return false
	case !j.StartedAt.IsZero() && s.StartedAt.Equal(j.StartedAt):
		return true
	case j.Reported == datastream.JobActive || s.StartedAt.Before(j.StartedAt):
		return false
	case s.State == datastream.JobPending: // The start time may still be the job before's.
		return true
	case s.StartedAt.After(j.Baseline.StartedAt):
		// One that began before a fault was seen is an older job that the baseline missed,
		// unless reads have caught up with a call that is known to have landed.
		return !j.older(s) || settled && j.Answered
	case s.State == datastream.JobFailed || s.State == datastream.JobStopped: // It may have ended while pending.
		return s.EndedAt.After(times.Later(j.Baseline.EndedAt, j.NeededAfter)) || settled && j.taken()
	default:
		return false
	}
}

// older reports whether a job began before a member's fault was seen, by any clock.
func (j *Job) older(s datastream.JobSnapshot) bool {
	return s.StartedAt.Before(j.NeededAfter.Add(-clockTolerance))
}

// timely reports whether a job certainly began after its members' faults were seen: its start time
// says so, to the precision that it has, or it is known to be the one that our call began.
func (j *Job) timely(s datastream.JobSnapshot, settled bool) bool {
	return !s.StartedAt.Before(j.NeededAfter) || s.StartedAt.Equal(j.NeededAfter.Truncate(time.Second)) ||
		j.Answered && (settled || s.StartedAt.Equal(j.ConfirmedStart))
}

// resembles reports whether a job was started as ours was. One that shows no filter does, if it has
// the start time that our call was answered with.
func (j *Job) resembles(s datastream.JobSnapshot) bool {
	if !s.Manual || s.State == datastream.JobNone {
		return false
	}
	if s.Filter == "" && j.ConfirmedStart.After(j.Baseline.StartedAt) && s.StartedAt.Equal(j.ConfirmedStart) {
		return true
	}
	fingerprint := filter.Fingerprint(s.Filter)
	return fingerprint == j.Fingerprint || j.Echo != "" && fingerprint == j.Echo
}

// follows reports whether a job came after the baseline.
func (j *Job) follows(s datastream.JobSnapshot) bool {
	return s.StartedAt.After(j.Baseline.StartedAt) || s.EndedAt.After(j.Baseline.EndedAt)
}

// taken reports whether there is any sign that Datastream took the job.
func (j *Job) taken() bool { return j.Answered || j.Reported != datastream.JobNone }

// pin notes the start time of our job, unless it is one left over from the job before.
func (j *Job) pin(s datastream.JobSnapshot) {
	leftOver := s.State != datastream.JobActive && j.older(s)
	if s.StartedAt.After(j.Baseline.StartedAt) && !leftOver {
		j.StartedAt = s.StartedAt
	}
}

// advances reports whether a running job's state is news to its members.
func (j *Job) advances(state datastream.JobState) bool {
	return state == datastream.JobPending && j.Reported == datastream.JobNone ||
		state == datastream.JobActive && j.Reported != datastream.JobActive
}

// callDeadline returns the time by which a start or a stop must have been made and answered. The
// other half of the lease is for the call to land, and for reads to show it.
func (s Settings) callDeadline(decidedAt time.Time) time.Time { return decidedAt.Add(s.Lease / 2) }
