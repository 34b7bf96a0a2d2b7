package acceptance

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// describedShop is the default stream, but with columns that can be discovered.
func describedShop() []emulator.Stream {
	return []emulator.Stream{{ID: "shop", Profile: "prod", Tables: described(orders, customers)}}
}

// Each subtest denies one call of a story that takes a table through all its phases.
func TestOneDenialFailsNothingWhicheverCallItStrikes(t *testing.T) {
	const mostCalls = 30
	for allowed := range mostCalls + 1 {
		t.Run(fmt.Sprint("call ", allowed+1), func(t *testing.T) {
			w := start(t, setup{env: "MAX_ATTEMPTS=1", streams: describedShop()})
			if allowed > 0 {
				w.datastream.Inject(emulator.Fault{Times: allowed}) // It does no harm, and hides the next.
			}
			w.datastream.Inject(emulator.Fault{Code: codes.PermissionDenied, Times: 1})

			w.must(w.table(orders).Start("id = 1"))
			w.send(askMany(3)...)
			w.after(time.Minute)
			w.after(5 * time.Second)
			w.send(ask("late"))
			w.pause(events.Message{Stop: true})
			w.after(time.Minute)
			w.resume(events.Message{})
			w.settle()
			w.wantOutcomes(map[string]int{"completed": 4})

			if allowed == mostCalls {
				atMost(w, "the calls of the story", w.datastream.Count(emulator.AnyMethod), mostCalls)
				for _, m := range []emulator.Method{emulator.GetStream, emulator.LookupStreamObject, emulator.GetStreamObject,
					emulator.StartBackfillJob, emulator.StopBackfillJob} {
					w.check(w.datastream.Count(m) > 0, "the story never calls %s", m)
				}
			}
		})
	}
}

func TestOneDeniedReadFailsNoneOfALongQueue(t *testing.T) {
	w := start(t, setup{})
	w.must(w.table(orders).Start("id = 1"))
	w.send(askMany(200)...)
	w.datastream.Inject(emulator.Fault{Method: emulator.GetStreamObject, Code: codes.PermissionDenied, Times: 1})
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 200})
}

func TestADenialFailsARequestOnlyOnceItHasLasted(t *testing.T) {
	for _, m := range []emulator.Method{emulator.GetStream, emulator.LookupStreamObject, emulator.GetStreamObject,
		emulator.StartBackfillJob} {
		for lasts, want := range map[time.Duration]string{8 * time.Minute: "completed",
			time.Hour: "failed(PERMISSION_DENIED)"} {
			t.Run(fmt.Sprint(m, " for ", lasts), func(t *testing.T) {
				w := start(t, setup{streams: describedShop()})
				lift := w.datastream.Inject(emulator.Fault{Method: m, Code: codes.PermissionDenied})
				w.send(ask("a"))
				w.during(lasts)
				lift()
				w.settle()
				w.wantLatest(want, "a")
			})
		}
	}
}

func TestDenialsThatAreFarApartDoNotAddUp(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Hold(true)
	w.send(ask("a"))
	for range 5 {
		w.datastream.Inject(emulator.Fault{Method: emulator.GetStreamObject, Code: codes.PermissionDenied, Times: 1})
		w.during(10 * time.Minute)
	}
	w.datastream.Hold(false)
	w.settle()
	w.wantLatest("completed", "a")
}

func TestARunningJobThatCannotBeReadKeepsItsSlot(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1", streams: describedShop()})
	w.datastream.Hold(true)
	w.send(ask("unreadable"), askAt("behind its slot", "shop", customers))
	lift := w.datastream.Inject(emulator.Fault{Resource: w.table(orders).Name(), Code: codes.PermissionDenied})
	w.during(time.Hour)
	w.wantLatest("failed(PERMISSION_DENIED)", "unreadable")
	w.wantJobs(1)

	lift()
	w.during(30 * time.Minute)
	w.wantJobs(1)
	w.datastream.Hold(false)
	w.settle()
	w.wantLatest("completed", "behind its slot")
	equal(w, "the most jobs at once", w.datastream.Peak("prod"), 1)
}

// Once its requests have failed, nothing calls the stream, so no success ends the run of denials.
func TestADenialLongAgoDoesNotMakeTheNextOneLast(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	w.pause(events.Message{})
	w.send(ask("long ago"))
	lift := w.datastream.Inject(emulator.Fault{Method: emulator.GetStream, Code: codes.PermissionDenied})
	w.resume(events.Message{})
	w.settle()
	w.wantLatest("failed(PERMISSION_DENIED)", "long ago")
	lift()

	w.pass(day)
	w.pause(events.Message{})
	w.send(ask("today"))
	w.datastream.Inject(emulator.Fault{Method: emulator.GetStream, Code: codes.PermissionDenied, Times: 1})
	w.resume(events.Message{})
	w.settle()
	w.wantLatest("completed", "today")
}
