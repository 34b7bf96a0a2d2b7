package doctor_test

import (
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/doctor"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

func TestTheAuditIsJudgedByWhatItHasStored(t *testing.T) {
	name := ledger.Name{Stream: "shop", Table: "public.orders"}
	examine := func(change func(*ledger.Tx, time.Time)) doctor.Report {
		f := setUp(t)
		f.HasAudit = true
		must(t, (&ledger.Ledger{Store: f.store}).Change(t.Context(), name.Shard(), func(tx *ledger.Tx) error {
			tx.Add(name).Cover(ledger.Coverage{Since: f.Now(), Kind: ledger.Compared, Every: time.Hour})
			change(tx, f.Now())
			return nil
		}))
		return f.examine()
	}
	wantFlaws(t, examine(func(*ledger.Tx, time.Time) {}), "audit problem: No audit has run.")
	wantFlaws(t, examine(func(tx *ledger.Tx, now time.Time) { tx.LastRun = now }))
	wantFlaws(t, examine(func(tx *ledger.Tx, now time.Time) {
		tx.LastRun, tx.Streams = now.AddDate(0, 0, -2), map[string]*ledger.Stream{"shop": {Problem: "It is denied."}}
		tx.Table(name).Record(events.Comparison{Result: events.VerdictDiffer, FinishedAt: now})
		tx.Table(name).Record(events.Comparison{
			Result: events.VerdictUnknown, Reason: events.ComparisonReadFailed, Message: "no route",
		})
	}), "audit problem*has not run since", "audit problem*It is denied.", "audit problem*READ_FAILED: no route",
		"audit warning*differ: 1")
}
