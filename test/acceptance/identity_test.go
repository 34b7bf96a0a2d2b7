package acceptance

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// These tests are about telling which job, and which table, a read shows.

func TestAJobWhoseFilterIsNotEchoedKeepsItsSlotAndHoldsUpDrained(t *testing.T) {
	for name, mode := range map[string]emulator.StartTime{
		"start time at pending": emulator.StartTimeAtPending,
		"start time left over":  emulator.StartTimeAtActiveLeftOver,
		"start time cleared":    emulator.StartTimeAtActiveCleared,
	} {
		for _, answer := range []codes.Code{codes.OK, codes.Unavailable, codes.FailedPrecondition, codes.PermissionDenied} {
			t.Run(fmt.Sprint(name, ", answered ", answer), func(t *testing.T) {
				w := start(t, setup{
					env: "MAX_RUNNING=1", streams: describedShop(), unknowns: emulator.Unknowns{NoEcho: true, StartTime: mode},
				})
				w.must(w.table(orders).Start("id = 1")) // It leaves its times behind.
				w.pass(time.Minute)
				w.datastream.Hold(true)
				w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: answer, AfterEffect: true, Times: 1})
				w.send(ask("a"), askAt("behind its slot", "shop", customers))
				w.pause(events.Message{ID: "p", Stream: shop, Table: orders})
				w.during(5 * time.Minute)
				w.must(w.table(orders).Activate())
				w.during(15 * time.Minute)
				w.wantJobs(1)
				w.wantControls("p", "paused")

				w.datastream.Hold(false)
				w.during(5 * time.Minute)
				w.wantControls("p", "paused drained")
				w.resume(events.Message{ID: "p"})
				w.settle()
				equal(w, "the most jobs at once", w.datastream.Peak("prod"), 1)
				if mode == emulator.StartTimeAtPending { // The start's answer identifies the job.
					w.wantOutcomes(map[string]int{"completed": 2})
				}
			})
		}
	}
}

func TestRequestsFollowAStreamThatIsMadeAgain(t *testing.T) {
	for name, before := range map[string]func(*world){
		"an idle table":           func(*world) {},
		"a running job":           func(w *world) { w.send(ask("running"), ask("waiting")) },
		"behind a stranger's job": func(w *world) { w.must(w.table(orders).Start("id = 1")); w.send(ask("waiting")) },
		"behind a pause":          func(w *world) { w.pause(events.Message{}); w.send(ask("waiting")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{streams: describedShop()})
			w.send(ask("warms one instance"), ask("warms the other"))
			w.settle()
			before(w)

			old, again := w.table(orders).Name(), describedShop()[0]
			again.IDSeed = "again"
			w.datastream.DeleteStream("shop")
			w.must(w.datastream.AddStream(again))
			w.check(w.table(orders).Name() != old, "the table has kept its object")

			w.send(ask("new"), ask("newer"))
			w.resume(events.Message{})
			w.settle()
			for id := range w.topic.requests {
				w.wantLatest("completed", id)
				equal(w, "the reads of "+id, w.reads()[id], 1)
			}
			equal(w, "the object", w.latest("new").Object, w.table(orders).Name())
		})
	}
}

func TestABusyRefusalThatBlamesTheFilterIsNotBelievedOnAStaleRead(t *testing.T) {
	for _, env := range []string{"MAX_ATTEMPTS=3", "MAX_ATTEMPTS=1"} {
		t.Run(env, func(t *testing.T) {
			w := start(t, setup{env: env, unknowns: emulator.Unknowns{BusyCode: codes.InvalidArgument}})
			release := w.hang(emulator.Fault{Method: emulator.StartBackfillJob}, func() { w.send(ask("a")) })
			w.must(w.table(orders).Start("id = 1"))
			w.datastream.Inject(emulator.Fault{Method: emulator.GetStreamObject, Stale: true, Times: 1})
			release()
			w.settle()
			w.wantLatest("completed", "a")
			w.wantJobs(1)
		})
	}
}

// Something on the way doubles the start call. One copy lands, and the answer is the other's refusal.
func TestARefusalIsNotBelievedIfTheReadAfterItFails(t *testing.T) {
	for _, refusal := range []codes.Code{codes.FailedPrecondition, codes.InvalidArgument, codes.PermissionDenied} {
		for _, failing := range []emulator.Method{emulator.GetStream, emulator.GetStreamObject} {
			t.Run(fmt.Sprint(refusal, ", then ", failing), func(t *testing.T) {
				w := start(t, setup{env: "MAX_RUNNING=1", streams: describedShop()})
				doubled := emulator.Fault{Method: emulator.StartBackfillJob, Code: refusal, AfterEffect: true}
				release := w.hang(doubled, func() { w.send(ask("a")) })
				w.send(askAt("behind its slot", "shop", customers))
				w.datastream.Inject(emulator.Fault{Method: failing, Code: codes.Unavailable, Times: 1})
				release()
				w.settle()
				w.wantOutcomes(map[string]int{"completed": 2})
				w.wantJobs(2)
				equal(w, "the most jobs at once", w.datastream.Peak("prod"), 1)
			})
		}
	}
}

// The stranger's job is within the tolerance for Datastream's clock, and a stale read hides it
// until our start has been decided.
func TestAForeignJobWithOurFilterFromJustBeforeTheFaultIsNoSuccess(t *testing.T) {
	for name, code := range map[string]codes.Code{"our start is refused": codes.OK,
		"our start is lost": codes.Unavailable} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			w.must(w.table(orders).Start(ask("a").Where))
			w.pass(1500 * time.Millisecond)
			w.datastream.Inject(emulator.Fault{Method: emulator.GetStreamObject, Stale: true, Times: 1})
			w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: code, Times: 1})
			seen := w.Now()
			w.send(ask("a"))
			w.wantCalls(emulator.StartBackfillJob, 1)
			w.settle()
			w.wantLatest("completed", "a")
			w.wantJobs(1)
			w.check(w.latest("a").Job.StartedAt.After(seen), "the job that counted began before the fault was seen")
		})
	}
}
