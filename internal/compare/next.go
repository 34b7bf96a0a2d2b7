package compare

import (
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
)

// This file is the comparison's core. With method.go, wait.go, judge.go and decisions.go it has every rule, and it
// neither reads nor waits.

const (
	// maxFailing is how long a step is repeated while it fails for a cause that may pass.
	maxFailing = 10 * time.Minute
	// A step that finds nothing new is repeated after a quarter of the time that it has taken so far.
	minPoll       = 50 * time.Millisecond
	maxPoll       = 30 * time.Second
	maxRepairPoll = 2 * time.Second
	// wholeSecondMargin is how long after a stamp in whole seconds a backfill surely gets a later one.
	wholeSecondMargin = 3 * time.Second
)

// Next returns the state that follows once the phase's step has been taken, and its tally put in.
func (s State) Next(o Observation) State {
	if o.Err != nil {
		return s.afterError(o)
	}
	s.FailingSince = time.Time{}
	s.Due = o.At
	if o.Position != nil {
		s.seeSlot(*o.Position)
	}
	switch s.Phase {
	case Opening:
		return s.whileStreaming(o, s.enter(Scanning))
	case Scanning:
		return s.afterScanning(o)
	case Summing:
		return s.afterSumming(o)
	case Marking:
		return s.afterMarking(o)
	case Waiting:
		return s.whileStreaming(o, s.afterWaiting(o))
	case Sampling:
		s.Wait.sampled(s.Seed, o.Began)
		return s.enter(Waiting)
	case Rereading:
		s.CopyReadAt = o.At
		return s.enter(Confirming)
	case Confirming:
		return s.whileStreaming(o, s.afterConfirming(o))
	case Judging:
		return s.afterJudging()
	case Planning:
		return s.afterPlanning(o)
	case Sending:
		s.Repair.Requests = o.Requests
		s.Repair.SentAt = o.At
		return s.enter(Repairing)
	case Repairing:
		return s.afterRepairing(o)
	}
	return s
}

func (s State) enter(phase Phase) State {
	s.Phase = phase
	return s
}

// Fail ends a comparison early. The rows that it has shown to be wrong stay so.
func (s State) Fail(cause events.Cause) State {
	if s.Phase != Done {
		s.Failure = &cause
	}
	return s.enter(Done)
}

func (s State) failf(reason events.ComparisonReason, format string, args ...any) State {
	return s.Fail(events.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// again repeats the step, after a while that grows with the time since it was first taken.
func (s State) again(since, now time.Time, longest time.Duration) State {
	s.Due = now.Add(min(max(now.Sub(since)/4, minPoll), longest))
	return s
}

func (s State) afterError(o Observation) State {
	if s.FailingSince.IsZero() && IsPassing(o.Err) {
		s.FailingSince = o.At
	}
	if !IsPassing(o.Err) || o.At.Sub(s.FailingSince) >= maxFailing {
		return s.Fail(CauseOf(o.Err))
	}
	return s.again(s.FailingSince.Add(-2*time.Second), o.At, maxPoll)
}

// whileStreaming returns next, unless the copy is not being kept up to date. Late rows cannot be
// told from wrong ones then, and a match may not last.
func (s State) whileStreaming(o Observation, next State) State {
	switch {
	case !o.Stream.Running:
		return s.failf(events.ComparisonStreamNotRunning,
			"the stream is not running, so late rows cannot be told from wrong ones. Compare again when it has caught up")
	case o.Stream.Reloading:
		return s.failf(events.ComparisonBackfillRunning,
			"a backfill of the whole table is running, or one that shows no filter. Compare again when it has ended")
	}
	return next
}

// seeSlot looks for proof that the server is the stream's source. A restored copy can have the slot,
// but nothing reads it there. A standby's slot may only be kept in step with its primary's.
func (s *State) seeSlot(p Position) {
	if p.Slot == nil {
		return
	}
	if s.SlotSeen == 0 {
		s.SlotSeen = p.Slot.Confirmed
	}
	if p.Slot.Active || p.Replica == nil && p.Slot.Confirmed > s.SlotSeen {
		s.SlotInUse = true
	}
}

func (s State) afterScanning(o Observation) State {
	if s.Method() == ByRows {
		return s.afterScan(o)
	}
	s.Scan = o.Scan
	if o.Sums.RangesLeft > 0 {
		return s
	}
	return s.enter(Summing)
}

func (s State) afterScan(o Observation) State {
	s.Scan = o.Scan
	s.CopyReadAt = o.At
	if s.Tally.Suspects == 0 {
		return s.enter(Confirming)
	}
	return s.enter(Marking)
}

func (s State) afterMarking(o Observation) State {
	switch {
	case s.Tally.Suspects > 0 || s.hasWaited():
		s.Wait = s.newWait(o)
		return s.enter(Waiting)
	case s.Sums.Sampled:
		return s.scanAgain(1)
	}
	return s.enter(Confirming)
}

func (s State) afterConfirming(o Observation) State {
	if !s.hasWaited() {
		s.ObservedAt = s.CopyReadAt
		return s.enter(Done)
	}
	if s.Rules.Settle != nil || o.Position.Replica == nil {
		return s.enter(Judging)
	}
	return s.awaitReplica(*o.Position.Replica, o)
}

func (s State) afterJudging() State {
	s.ObservedAt = s.CopyReadAt
	s.Round++
	switch {
	case s.Tally.Revived > 0:
		return s.failf(events.ComparisonSourceMismatch,
			"this is not the stream's source, or it lags: a backfill found rows there that this database lacks")
	case s.Sums.Sampled:
		return s.afterJudgingSample()
	case s.Tally.Suspects > 0:
		return s.enter(Marking)
	case !s.Rules.Repair || s.Repair.Planned:
		return s.enter(Done)
	}
	s.Repair.Withheld = s.whyNotRepair()
	if s.plan() == (plan{}) {
		s.Repair.Planned = true
		return s.enter(Done)
	}
	return s.enter(Planning)
}

func (s State) afterPlanning(o Observation) State {
	s.Repair.Planned = true
	if s.Tally.Addressed == 0 && s.Tally.Probed == 0 {
		return s.enter(Done)
	}
	// A row that a backfill finds shows that only by a later stamp, and MySQL's are in whole seconds.
	stamp := time.UnixMilli(s.Tally.NewestWatched)
	if s.Tally.Probed > 0 && stamp.Nanosecond() == 0 && o.At.Sub(stamp).Abs() < wholeSecondMargin {
		s.Due = stamp.Add(wholeSecondMargin)
	}
	return s.enter(Sending)
}

// afterRepairing has the rows compared again even if a request has failed: only that tells how they stand.
func (s State) afterRepairing(o Observation) State {
	if !o.Repair.Ended {
		return s.again(s.Repair.SentAt, o.At, maxRepairPoll)
	}
	s.Repair.Completed = o.Repair.Completed
	s.Round = 0
	return s.enter(Marking)
}
