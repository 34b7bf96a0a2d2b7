package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
)

// These measure in simulated time, with the deployment's default settings, no faults, and two instances.

const jobLength = 16 * time.Second

// emptyWorld has no stream yet, and its first tick after a delay.
func emptyWorld(s services, instances int, firstTick time.Duration) *world {
	w := newWorld(1, nil)
	w.services, w.settings = s, config.Defaults()
	w.settings.SendsTicks = true
	w.quirks.pending = func() time.Duration { return time.Second }
	w.quirks.active = func() time.Duration { return jobLength - time.Second }
	for range instances {
		w.addInstance(0)
	}
	w.after(firstTick, w.tickEveryMinute)
	return w
}

// addSource adds a source with one stream, and returns its tables.
func (w *world) addSource(name string, tables int) []*table {
	names := make([]string, tables)
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	w.addStream(name, name, names...)
	return w.tables[len(w.tables)-tables:]
}

// calmWorld has tables on one source, and calls that take 2 to 18 ms.
func calmWorld(tables int, firstTick time.Duration) *world {
	w := emptyWorld(quickServices(), 2, firstTick)
	w.addSource("shop", tables)
	return w
}

func (w *world) askForOneRow(t *table) {
	rows, keys := t.freshKeys(1)
	w.ask(t, rows, events.Message{ID: fmt.Sprint("r", len(w.requests)), Keys: keys})
}

// finish runs until every request has completed, and returns how long that took.
func (w *world) finish(tb testing.TB) (took time.Duration) {
	tb.Helper()
	for w.broken == nil && w.unfinished() != nil && w.now.Sub(epoch) < 48*time.Hour {
		w.runFor(10 * time.Second)
	}
	w.shutDown()
	for _, r := range w.requests {
		if r.final.State != events.StateCompleted || w.broken != nil {
			tb.Fatalf("%s is %q: %v", r.ID, r.final.State, w.broken)
		}
		took = max(took, r.endedAt.Sub(epoch))
	}
	return took
}

// overTheMinute reports the mean and the worst of a time, as the first tick comes 0 to 55 s after the requests.
func overTheMinute(b *testing.B, limit time.Duration, run func(firstTick time.Duration) time.Duration) {
	for b.Loop() {
		var sum, worst time.Duration
		for i := range 12 {
			took := run(time.Duration(i) * 5 * time.Second)
			sum, worst = sum+took, max(worst, took)
		}
		b.ReportMetric(sum.Seconds()/12, "mean-s")
		b.ReportMetric(worst.Seconds(), "worst-s")
		b.ReportMetric(limit.Seconds(), "limit-s")
		b.ReportMetric(0, "ns/op")
	}
}

// The limit is that of one job for each request.
func BenchmarkThousandRepairsOnOneTable(b *testing.B) {
	overTheMinute(b, 1000*jobLength, func(firstTick time.Duration) time.Duration {
		w := calmWorld(1, firstTick)
		for i := range 1000 {
			w.after(time.Duration(i)*5*time.Millisecond, func() { w.askForOneRow(w.tables[0]) })
		}
		w.runFor(5 * time.Second)
		return w.finish(b)
	})
}

func BenchmarkSixtyTablesUnderACapOfFour(b *testing.B) {
	overTheMinute(b, 60*jobLength/4, func(firstTick time.Duration) time.Duration {
		w := calmWorld(60, firstTick)
		for _, t := range w.tables {
			w.askForOneRow(t)
		}
		return w.finish(b)
	})
}

func (u usage) report(b *testing.B) {
	b.ReportMetric(float64(u.reads), "reads")
	b.ReportMetric(float64(u.writes), "writes")
	b.ReportMetric(float64(u.queries), "queries")
	b.ReportMetric(float64(u.calls), "datastream-calls")
	b.ReportMetric(float64(u.events), "events")
	b.ReportMetric(u.busy.Seconds(), "busy-s")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkDay counts a day's operations. The requests are spread evenly over the day and over 20
// tables of one source, so that few share a job: that is the dearest way for them to come.
func BenchmarkDay(b *testing.B) {
	for _, requests := range []int{0, 100, 10_000} {
		b.Run(fmt.Sprint(requests, "-requests"), func(b *testing.B) {
			for b.Loop() {
				w := calmWorld(20, 0)
				for i := range requests {
					w.after(24*time.Hour/time.Duration(requests)*time.Duration(i), func() { w.askForOneRow(w.tables[i%20]) })
				}
				w.runFor(24*time.Hour - time.Second)
				w.finish(b)
				w.used.report(b)
			}
		})
	}
}

// BenchmarkOneRequest counts the operations of a request's delivery, and of the two ticks that see
// its job active and completed. The first delivery for a table also looks it up. The
// ticks' cost when they find the job unchanged is shown apart.
func BenchmarkOneRequest(b *testing.B) {
	for _, name := range []string{"first-delivery", "delivery", "tick-active", "tick-unchanged",
		"tick-completed", "tick-idle"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				stagesOfOneRequest()[name].report(b)
			}
		})
	}
}

// Each stage comes so long after the last that it must draw on the quota and note its tick anew.
func stagesOfOneRequest() map[string]usage {
	const apart = 35 * time.Second
	w, used := calmWorld(1, time.Hour), map[string]usage{}
	defer w.shutDown()
	w.instances = w.instances[:1]
	w.instances[0].engine.Settings.Watch = 0
	w.quirks.active = func() time.Duration { return 5 * apart / 2 }
	ask := func() { w.askForOneRow(w.tables[0]) }
	tick := func() { w.publish(events.Message{Action: events.ActionTick}, func() {}) }
	stage := func(name string, act func()) {
		w.used = usage{}
		act()
		w.runFor(apart)
		used[name] = w.used
	}
	for _, delivery := range []string{"first-delivery", "delivery"} {
		stage(delivery, ask)
		for _, name := range []string{"tick-active", "tick-unchanged", "tick-completed", "tick-idle"} {
			stage(name, tick)
		}
	}
	return used
}

// One message names every table of a stream, while instances crash and calls are lost.
func BenchmarkTenThousandTablesInOneMessage(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		w.quirks.pageSize, w.faults = 1000, faults{crash: 0.0001, lostCall: 0.001, lostReply: 0.001}
		w.settings.MaxRunning.Default = 40
		for _, in := range w.instances {
			in.boot()
		}
		tables := w.addSource("shop", events.MaxTables)
		g := w.askTables(tables, events.Message{ID: "all", Tables: []string{"*"}}, 1)
		for g.finished == nil && w.broken == nil && w.now.Sub(epoch) < 24*time.Hour {
			w.runFor(time.Minute)
		}
		if g.finished == nil {
			b.Fatalf("the batch has not finished: %v", w.broken)
		}
		return map[string]float64{
			"min": w.now.Sub(epoch).Minutes(), "completed": float64(g.finished.States[events.StateCompleted]),
			"refused": float64(w.used.refused),
		}
	})
}
