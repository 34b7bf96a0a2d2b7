package audit

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backfiller/backfiller/internal/audit/policy"
)

// calm has no outage, pause or recovery, and a budget that holds nothing up.
func calm(t *testing.T, tables, days int) (*world, func()) {
	time.Sleep(time.Until(start))
	w := newWorld(t, 1, tables, days)
	w.storeDown, w.topicDown, w.policy.MaxBytesPerDay = nil, nil, 1<<50
	for _, s := range w.streams {
		s.apiDown, s.sourceDown, s.paused, s.recoveries = nil, nil, nil, nil
	}
	return w, func() { (&task{world: w, random: rand.New(rand.NewPCG(w.random.Uint64(), 0))}).run(day) }
}

func TestARunWithNothingDueTakesUnder100Reads(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w, run := calm(t, 900, 2)
		for _, s := range w.streams {
			s.Hours = policy.Hours{}
			for _, rule := range s.Rules {
				rule.Every = 30 * day
			}
			s.RuleFor("public.huge").Skip = "Its scan takes hours"
		}
		for range 20 { // Each table is compared, before any fault is planted.
			run()
			time.Sleep(10 * time.Minute)
		}
		w.reads.Store(0)
		w.writes.Store(0)
		run()
		t.Logf("%d reads and %d writes", w.reads.Load(), w.writes.Load())
		if w.reads.Load() >= 100 {
			t.Fail()
		}
	})
}

// TestCost prints what a month costs with the module's defaults: one task, started every quarter of an hour. It is a
// benchmark, but only a test can have a simulated clock.
func TestCost(t *testing.T) {
	if !*cost {
		t.Skip("give -cost")
	}
	synctest.Test(t, func(t *testing.T) {
		const month, billedAtLeast = 30, time.Minute
		w, run := calm(t, *tables, *days)
		var running time.Duration
		for next := start; next.Before(w.end); next = next.Add(15 * time.Minute) {
			if next.Before(time.Now()) { // The task that this starts finds the readers taken.
				running += billedAtLeast
				continue
			}
			time.Sleep(time.Until(next))
			run()
			running += max(billedAtLeast, time.Since(next))
		}
		scale := month / float64(*days)
		reads, writes, hours := scale*float64(w.reads.Load()), scale*float64(w.writes.Load()), scale*running.Hours()
		// List prices in us-central1: for 100,000 reads and writes, and for an hour of a vCPU and of a GiB.
		t.Logf("a month of %d tables: %.0f reads, %.0f writes, $%.2f of Firestore; %.0f task hours, $%.2f of Cloud Run",
			*tables, reads, writes, (0.03*reads+0.09*writes)/1e5, hours, hours*(0.065+2*0.0072))
	})
}
