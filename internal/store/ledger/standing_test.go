package ledger

import (
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
)

const week = 7 * 24 * time.Hour

var began = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func TestOnlyAVerdictOnAsManyRowsEndsAnUnknown(t *testing.T) {
	table := &Table{Coverage: []Coverage{{Since: began, Kind: Compared, Every: week}}}
	recent := &events.ComparisonScope{}
	for i, step := range []struct {
		scope  *events.ComparisonScope
		result events.Verdict
		want   events.Standing
	}{
		{nil, events.VerdictMatch, events.StandingMatch},
		{recent, events.VerdictUnknown, events.StandingUnknown},
		{recent, events.VerdictMatch, events.StandingMatch},
		{nil, events.VerdictUnknown, events.StandingUnknown},
		{recent, events.VerdictUnknown, events.StandingUnknown},
		{recent, events.VerdictMatch, events.StandingUnknown},
		{nil, events.VerdictMatch, events.StandingMatch},
	} {
		c := events.Comparison{FinishedAt: began, Scope: step.scope, Result: step.result}
		if c.Result == events.VerdictUnknown {
			c.Reason = events.ComparisonLagUnknown
		}
		table.Record(c)
		if got := table.standing(began).Standing; got != step.want {
			t.Errorf("step %d: got %s, want %s", i, got, step.want)
		}
	}
}

func TestTheLossOfAWatchedTableIsShownForOnePeriod(t *testing.T) {
	table := &Table{Coverage: []Coverage{{Since: began, Kind: Watched, Every: week}}}
	table.Record(events.Comparison{FinishedAt: began, Result: events.VerdictUnknown, Reason: events.ComparisonNoSource})
	for age, want := range map[time.Duration]events.Standing{
		week: events.StandingUnknown, week + time.Second: events.StandingNotCovered,
	} {
		if got := table.standing(began.Add(age)).Standing; got != want {
			t.Errorf("after %s: got %s, want %s", age, got, want)
		}
	}
}
