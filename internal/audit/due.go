package audit

import (
	"context"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// droppedEvery spaces the comparisons of a table whose events are dropped all the time.
	droppedEvery = 12 * time.Hour
	// firstRetry is how soon a comparison is repeated that has ended for a cause that may pass. It doubles each time.
	firstRetry = time.Hour
)

// Next returns when a table's next comparison is due, and why. The time is zero if only a signal can make one.
func Next(t *ledger.Table, rule *policy.Rule, hours policy.Hours) (due time.Time, trigger events.Trigger) {
	s := t.Schedule
	isCompared := t.Covered().Kind == ledger.Compared
	switch {
	case !isCompared:
	case s.WholeAt.IsZero():
		due, trigger = t.Covered().Since, events.TriggerNew
	default:
		due, trigger = after(s.WholeAt, rule.Every, hours), events.TriggerSchedule
	}
	if at, pending := signalDue(t); pending && trigger != events.TriggerNew && (due.IsZero() || at.Before(due)) {
		due, trigger = at, t.Signal.Trigger
	}
	if r := rule.Recent; trigger == events.TriggerSchedule && r != nil && r.Every > 0 {
		if at := after(times.Later(s.WholeAt, s.RecentAt), r.Every, hours); at.Before(due) {
			due, trigger = at, events.TriggerRecent
		}
	}
	if !due.IsZero() {
		due = times.Later(due, s.RetryAt)
	}
	return due, trigger
}

// after brings a deadline forward to the opening of the last hours before it. Otherwise each comparison would begin
// a little later than the last, until one missed its night.
func after(last time.Time, every time.Duration, hours policy.Hours) time.Time {
	deadline := last.Add(every)
	if opening := hours.LastOpening(deadline); opening.After(last) {
		return opening.UTC()
	}
	return deadline
}

func signalDue(t *ledger.Table) (due time.Time, pending bool) {
	if t.Signal == nil || !t.Signal.At.After(t.Schedule.WholeAt) {
		return due, false
	}
	if t.Signal.Trigger == events.TriggerDropped && t.Schedule.Trigger == events.TriggerDropped {
		return times.Later(t.Signal.At, t.Schedule.WholeAt.Add(droppedEvery)), true
	}
	return t.Signal.At, true
}

// raise makes a table due for something that happened at a time, unless a comparison has covered that.
func raise(t *ledger.Table, s ledger.Signal) {
	_, pending := signalDue(t)
	switch {
	case !s.At.After(t.Schedule.WholeAt), !s.At.After(t.Coverage[0].Since) && s.Trigger != events.TriggerManual:
		return
	case t.Signal != nil && !s.At.After(t.Signal.At) && (s.HealthyAt.IsZero() || !t.Signal.HealthyAt.IsZero()):
		return
	case pending:
		s.At = times.Later(s.At, t.Signal.At)
		if !t.Signal.HealthyAt.IsZero() {
			s.HealthyAt = t.Signal.HealthyAt
		}
		if s.Trigger == events.TriggerDropped { // It alone may be put off.
			s.Trigger = t.Signal.Trigger
		}
	}
	// Whatever kept the last comparisons from a verdict has probably been mended.
	if s.Trigger == events.TriggerManual || s.Trigger == events.TriggerRecovery {
		t.Schedule.Failures, t.Schedule.RetryAt = 0, time.Time{}
	}
	t.Signal = &s
}

// passing has the reasons that may be gone the next time, with nothing changed in the policy or the table.
var passing = []events.ComparisonReason{
	events.ComparisonStreamNotRunning, events.ComparisonBackfillRunning, events.ComparisonCopyBehind,
	events.ComparisonLagUnknown, events.ComparisonRowsUndecided, events.ComparisonPermissionDenied,
	events.ComparisonReadFailed, events.ComparisonRepairNotSent, events.ComparisonInterrupted,
	events.ComparisonSourceMismatch, events.ComparisonNoCopy,
}

// reschedule notes that a comparison has ended.
func reschedule(t *ledger.Table, c events.Comparison) {
	s := &t.Schedule
	isRepairCutShort := c.Unconfirmed > 0 || c.Reason == events.ComparisonRepairNotSent
	if (c.Result == events.VerdictUnknown || isRepairCutShort) && slices.Contains(passing, c.Reason) {
		s.RetryAt = c.FinishedAt.Add(min(firstRetry<<min(s.Failures, 10), t.Covered().Every))
		s.Failures++
		return
	}
	s.Failures, s.RetryAt = 0, time.Time{}
	if c.Trigger == events.TriggerRecent {
		s.RecentAt = c.StartedAt
	} else {
		s.WholeAt, s.Trigger = c.StartedAt, c.Trigger
	}
}

// job is a table that has a comparison due or begun.
type job struct {
	ledger.Name
	stream  *stream
	rule    *policy.Rule
	target  datastream.Target
	trigger events.Trigger
	turn    time.Time
}

func (t *task) jobOf(table *ledger.Table) (j job, due bool) {
	j = job{Name: table.Name, stream: t.streams[table.Stream]}
	if kind := table.Covered().Kind; j.stream == nil || kind != ledger.Compared && kind != ledger.Watched {
		return j, false
	}
	j.rule = j.stream.RuleFor(table.Table)
	j.target, due = j.stream.targets[table.Table]
	switch {
	case !due || j.rule == nil || j.rule.Skip != "": // A task with another policy has covered it.
		return j, false
	case table.Work != nil && j.stream.whyNotCompared == "":
		j.turn, j.trigger = table.Work.Turn, table.Work.Trigger
		return j, true
	}
	j.turn, j.trigger = Next(table, j.rule, j.stream.Hours)
	return j, !j.turn.IsZero() && !j.turn.After(t.cutOff)
}

// isReady reports whether a table's work neither waits nor is another task's.
func (t *task) isReady(shared *ledger.Shared, table *ledger.Table, j job) bool {
	w, now := table.Work, t.now()
	return j.stream.Hours.Contain(now) &&
		(w == nil || !now.Before(w.WakeAt) && (w.Task == t.id || !shared.IsAlive(w.Task, now)))
}

// whyHeld says why a table's source may not be read now, if it may not.
func (t *task) whyHeld(ctx context.Context, j job) string {
	switch {
	case !j.stream.Hours.Contain(t.now()):
		return "It goes on in the hours " + j.stream.Hours.String() + "."
	case t.isPaused(ctx, j.target):
		return "A pause has held its comparison."
	}
	return ""
}

func (t *task) isPaused(ctx context.Context, target datastream.Target) bool {
	_, held := t.pauses.Holding(ctx, target)
	return held
}
