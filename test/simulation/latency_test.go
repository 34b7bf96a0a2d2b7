package simulation

import (
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
)

// These benchmarks give each call the time that we estimate it takes on Google Cloud.

// measure runs a case, and reports its figures by their units.
func measure(b *testing.B, instances int, run func(w *world) map[string]float64) {
	for b.Loop() {
		w := emptyWorld(realisticServices(), instances, 55*time.Second)
		figures := run(w)
		w.shutDown()
		if w.broken != nil {
			b.Fatal(w.broken)
		}
		for unit, figure := range figures {
			b.ReportMetric(figure, unit)
		}
		b.ReportMetric(0, "ns/op")
	}
}

// askEach sends n requests, spread evenly over a time and over some tables.
func (w *world) askEach(tables []*table, n int, over time.Duration) {
	for i := range n {
		w.after(over/time.Duration(n)*time.Duration(i), func() { w.askForOneRow(tables[i%len(tables)]) })
	}
}

// during runs for a time, and returns what that used, how many jobs it started, and how many
// requests it completed.
func (w *world) during(d time.Duration) (used usage, jobs, completed float64) {
	began := w.now
	w.used = usage{}
	w.runFor(d)
	for _, t := range w.tables {
		for _, j := range t.jobs {
			if j.startedAt.After(began) {
				jobs++
			}
		}
	}
	for _, r := range w.requests {
		if r.final.State == events.StateCompleted && r.endedAt.After(began) {
			completed++
		}
	}
	return w.used, jobs, completed
}

// timeOneRequest returns how long a request takes from its publishing to its completed event.
func (w *world) timeOneRequest(b *testing.B, t *table) float64 {
	began := w.now
	w.askForOneRow(t)
	r := w.requests[len(w.requests)-1]
	for !r.final.Final && w.broken == nil && w.now.Sub(began) < time.Hour {
		w.runFor(time.Second)
	}
	if r.final.State != events.StateCompleted {
		b.Fatalf("the request is %q: %v", r.final.State, w.broken)
	}
	return r.endedAt.Sub(began).Seconds()
}

// worstOfTheMinute times a request on each of some tables, each 5 s later in the scheduler's minute.
func (w *world) worstOfTheMinute(b *testing.B, tables []*table) (worst float64) {
	for i, t := range tables {
		w.runFor(w.now.Truncate(time.Minute).Add(time.Minute + time.Duration(i)*5*time.Second).Sub(w.now))
		worst = max(worst, w.timeOneRequest(b, t))
	}
	return worst
}

func BenchmarkBesideAPausedStream(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		waiting, healthy := w.addSource("paused", 10_000), w.addSource("healthy", 12)
		w.streams[0].paused = true
		w.askEach(waiting, len(waiting), 90*time.Minute) // The quota has room for their look-ups in that time.
		w.runFor(90 * time.Minute)
		began := w.now
		w.used = usage{}
		worst := w.worstOfTheMinute(b, healthy)
		// A waiting request checks on its table after 1, 2, 4, 8 and 16 hours, so the first hours cost most.
		w.runFor(began.Add(time.Hour).Sub(w.now))
		first := w.used.reads
		w.runFor(23 * time.Hour)
		return map[string]float64{
			"worst-s": worst, "reads/min-first-hour": float64(first) / 60,
			"reads/min-all-day": float64(w.used.reads) / (24 * 60),
		}
	})
}

func BenchmarkEventsTopicHangs(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		w.askEach(w.addSource("shop", 600), 600, time.Minute)
		w.runFor(10 * time.Minute)
		_, healthy, _ := w.during(10 * time.Minute)
		w.pubSub.hangs = true
		_, hanging, _ := w.during(20 * time.Minute)
		return map[string]float64{"%-of-healthy-starts": 100 * hanging / (2 * healthy)}
	})
}

func BenchmarkEventsTopicIsDown(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		w.topicDown = true
		w.askEach(w.addSource("shop", 100), 100, time.Minute)
		w.runFor(20 * time.Minute)
		used, _, _ := w.during(10 * time.Minute)
		return map[string]float64{"writes/tick": float64(used.writes) / 10, "reads/tick": float64(used.reads) / 10}
	})
}

// twentySources returns their tables, each source's in turn.
func (w *world) twentySources(tablesEach int) []*table {
	all := make([]*table, 20*tablesEach)
	for i := range 20 {
		for j, t := range w.addSource(string(rune('a'+i)), tablesEach) {
			all[20*j+i] = t
		}
	}
	return all
}

// The second hour is measured. In the first, the tables are looked up.
func BenchmarkSeventyTwoThousandAnHour(b *testing.B) {
	measure(b, 10, func(w *world) map[string]float64 {
		w.askEach(w.twentySources(100), 2*72_000, 2*time.Hour)
		first, _, _ := w.during(time.Hour)
		used, jobs, completed := w.during(time.Hour)
		return map[string]float64{
			"completed/h": completed, "jobs/h": jobs, "calls/min": float64(used.calls) / 60,
			"%-look-ups": 100 * float64(used.lookUps) / float64(used.calls), "refused": float64(first.refused + used.refused),
		}
	})
}

func BenchmarkBurstOnUnknownTables(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		burst, other := w.addSource("burst", 2000), w.addSource("other", 12)
		w.askEach(burst, len(burst), 10*time.Second)
		w.runFor(10 * time.Second)
		worst := max(w.timeOneRequest(b, other[0]), w.worstOfTheMinute(b, other[1:]))
		return map[string]float64{"worst-s": worst, "refused": float64(w.used.refused)}
	})
}

func BenchmarkJobsAnHourUnderACapOfFour(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		w.askEach(w.addSource("shop", 1200), 1200, 10*time.Minute)
		w.runFor(15 * time.Minute)
		_, jobs, _ := w.during(time.Hour)
		return map[string]float64{"jobs/h": jobs}
	})
}

func BenchmarkOneWriteASecond(b *testing.B) {
	measure(b, 10, func(w *world) map[string]float64 {
		w.writeEvery = time.Second
		w.askEach(w.twentySources(100), 2*3600, 2*time.Hour)
		w.runFor(time.Hour)
		_, jobs, completed := w.during(time.Hour)
		return map[string]float64{"jobs/h": jobs, "completed/h": completed}
	})
}

func BenchmarkFourJobsForADay(b *testing.B) {
	measure(b, 2, func(w *world) map[string]float64 {
		w.quirks.active = func() time.Duration { return 24 * time.Hour }
		w.askEach(w.addSource("shop", 4), 4, time.Second)
		used, _, _ := w.during(24 * time.Hour)
		return map[string]float64{"calls": float64(used.calls), "writes": float64(used.writes), "reads": float64(used.reads)}
	})
}
