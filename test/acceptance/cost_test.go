package acceptance

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store/records"
)

// busiestMinute returns the most Datastream calls in any minute since a time.
func (w *world) busiestMinute(since time.Time) (most int) {
	calls := slices.DeleteFunc(w.datastream.Calls(), func(c emulator.Call) bool { return c.At.Before(since) })
	first := 0
	for last, call := range calls {
		for call.At.Sub(calls[first].At) >= time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

// overlappingTicks has three schedulers tick once a minute each, a third of a minute apart.
func (w *world) overlappingTicks(minutes int) {
	var schedulers []func()
	for i := range 3 {
		next := w.Now().Add(time.Duration(i) * 20 * time.Second)
		schedulers = append(schedulers, func() {
			for range minutes {
				w.after(next.Sub(w.Now()))
				next = next.Add(time.Minute)
			}
		})
	}
	w.together(schedulers...)
}

func TestWatchingKeepsToTheBudgetHoweverTicksOverlap(t *testing.T) {
	atScale(t)
	for name, strangers := range map[string]int{"160 running jobs": 0, "80 running and 80 behind strangers": 80} {
		t.Run(name, func(t *testing.T) {
			s, messages := wide("shop", "prod", 160)
			w := start(t, setup{env: "MAX_RUNNING=160 WATCH=50s API_QUOTA=2400", streams: []emulator.Stream{s}})
			w.datastream.Hold(true)
			for _, m := range messages[:strangers] {
				w.must(w.table(m.Table).Start("id = 1"))
			}
			w.send(messages...)
			w.wantRunning(160)
			began := w.Now()
			w.overlappingTicks(2)
			atMost(w, "calls in the busiest minute", w.busiestMinute(began), 600)

			looked := map[string]bool{}
			for _, call := range w.datastream.Calls() {
				if call.Method == emulator.GetStreamObject && w.Now().Sub(call.At) < 90*time.Second {
					looked[call.Resource] = true
				}
			}
			equal(w, "tables looked at lately", len(looked), 160)
			w.leftUnfinished = true
		})
	}
}

func TestSpentQuotaIsBackedOffFrom(t *testing.T) {
	w := start(t, setup{env: "WATCH=50s"})
	w.send(ask("running"))
	lift := w.datastream.Inject(emulator.Fault{Code: codes.ResourceExhausted})
	before := w.datastream.Count(emulator.AnyMethod)
	w.overlappingTicks(10)
	atMost(w, "calls in ten minutes", w.datastream.Count(emulator.AnyMethod)-before, 10)
	lift()
	w.settle()
	w.wantJobs(1)
}

func TestABurstForOneTableCostsAFewLookUps(t *testing.T) {
	w := start(t, setup{})
	w.sendAtOnce(askMany(100)...)
	// Each instance looks up the stream and the table, and may read both; then one reads both and starts.
	atMost(w, "calls for 100 requests", w.datastream.Count(emulator.AnyMethod), 2*(2+2)+3)
	w.settle()
	w.wantEachReadOnce()
}

func TestAnIdleTickIsNearlyFree(t *testing.T) {
	w := start(t, setup{env: "WATCH=50s"})
	w.queue(askInParts("a", 2), ask("b"))
	w.settle()
	w.during(2 * time.Minute)
	w.pass(time.Minute)
	calls, began := w.datastream.Count(emulator.AnyMethod), w.Now()
	spent := w.store.measure(w.tick)
	t.Logf("an idle tick: %+v", spent)
	atMost(w, "queries", spent.Queries, len(backfill.Lanes()))
	w.wantCalls(emulator.AnyMethod, calls)
	equal(w, "its length", w.Now().Sub(began).Round(time.Second), 0)
}

// multiply stores n copies of a waiting request, which is far quicker than delivering them.
func (w *world) multiply(id string, n int) {
	begin := func() *records.Tx {
		return records.Begin(w.Context(), w.store, new(records.Cache), slog.New(slog.DiscardHandler))
	}
	original := begin().Request(backfill.RequestKey(id))
	for i := range n {
		tx, name := begin(), fmt.Sprint(id, " copy ", i)
		r := tx.Request(backfill.RequestKey(name))
		*r = *original
		r.ID, r.Token, r.Work.Rows = name, name, name
		w.must(tx.Commit())
	}
}

func TestTheCostOfATickOrARequestDoesNotGrowWithTheBacklog(t *testing.T) {
	atScale(t)
	w := start(t, setup{})
	w.leftUnfinished = true
	// Each is on a column of its own, so that every job has one member. At any other priority, every
	// fifth job would also look for lower work.
	send := func(id string) {
		w.send(events.Message{ID: id, Stream: shop, Table: orders, Where: id + " = 1", Priority: events.PriorityLow})
	}
	for _, id := range []string{"a", "b", "c", "d", "e", "f"} {
		send(id)
	}
	measure := func(id string) map[string]cost {
		w.after(time.Minute)
		return map[string]cost{
			"accepting a request":                    w.store.measure(func() { send(id) }),
			"a tick that sees the job become active": w.store.measure(func() { w.after(pendingFor) }),
			"a tick that starts the next job":        w.store.measure(func() { w.after(time.Minute) }),
		}
	}
	w.multiply("f", 1000)
	small := measure("g")
	w.multiply("g", 9000)
	for what, large := range measure("h") {
		t.Logf("%s: %+v with 1,000 waiting, %+v with 10,000", what, small[what], large)
		w.check(large.calls() <= small[what].calls() && large.Read <= small[what].Read &&
			large.Written <= small[what].Written, "%s costs more", what)
	}
	w.wantJobs(5)
}

func TestManyLargeRequestsOnOneTableArePublishedAndExpireInCommitsThatFit(t *testing.T) {
	atScale(t)
	w := start(t, setup{env: "MAX_FILTER_BYTES=131072 MAX_WAIT=30m"})
	w.pause(events.Message{})
	w.topic.down.Store(true)
	for i := range 100 {
		w.send(askFor(fmt.Sprint("r", i), strings.Repeat("x", 110<<10)))
	}
	w.topic.down.Store(false)
	w.during(3 * time.Minute)
	w.after(time.Hour)
	w.during(3 * time.Minute)
	w.wantOutcomes(map[string]int{"expired": 100})
	equal(w, "errors", len(w.logged("error")), 0)
}
