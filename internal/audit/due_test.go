package audit

import (
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

func TestOnlyWorkThatAPassingCauseCutShortIsTriedAgainSoon(t *testing.T) {
	const week = 7 * 24 * time.Hour
	now := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	const differ, unknown = events.VerdictDiffer, events.VerdictUnknown
	for _, c := range []struct {
		result events.Comparison
		want   time.Duration
	}{
		{events.Comparison{Result: unknown, Reason: events.ComparisonCopyBehind}, time.Hour},
		{events.Comparison{Result: differ, Reason: events.ComparisonCopyBehind, Unconfirmed: 5}, time.Hour},
		{events.Comparison{Result: differ, Reason: events.ComparisonRepairNotSent}, time.Hour},
		{events.Comparison{Result: differ, Reason: events.ComparisonRowsUndecided}, week},
		{events.Comparison{Result: unknown, Reason: events.ComparisonNoKey}, week},
	} {
		table := &ledger.Table{Coverage: []ledger.Coverage{{Since: now, Kind: ledger.Compared, Every: week}}}
		c.result.StartedAt, c.result.FinishedAt = now, now
		reschedule(table, c.result)
		if due, _ := Next(table, &policy.Rule{Every: week}, policy.Hours{}); due.Sub(now) != c.want {
			t.Errorf("after %s %s, it is due in %s, want %s", c.result.Result, c.result.Reason, due.Sub(now), c.want)
		}
	}
}
