package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

const unknownState = pb.BackfillJob_State(99)

func TestEachStateOfOurJobIsReported(t *testing.T) {
	for state, want := range map[pb.BackfillJob_State]string{
		pb.BackfillJob_PENDING:           "queued pending",
		pb.BackfillJob_ACTIVE:            "queued pending active",
		pb.BackfillJob_COMPLETED:         "queued pending completed",
		pb.BackfillJob_FAILED:            "queued pending failed(JOB_FAILED)",
		pb.BackfillJob_STOPPED:           "queued pending stopped",
		pb.BackfillJob_UNSUPPORTED:       "queued pending unsupported",
		pb.BackfillJob_NOT_STARTED:       "queued pending failed(OUTCOME_UNKNOWN)",
		pb.BackfillJob_STATE_UNSPECIFIED: "queued pending failed(OUTCOME_UNKNOWN)",
		unknownState:                     "queued pending",
	} {
		t.Run(state.String(), func(t *testing.T) {
			w := start(t, setup{env: "MAX_ATTEMPTS=1"})
			w.datastream.Hold(true)
			w.send(ask("a"))
			w.table(orders).SetState(state)
			w.during(10 * time.Minute)
			w.wantStory("a", want)
			w.wantCalls(emulator.StartBackfillJob, 1)
			w.leftUnfinished = w.table(orders).Job().Running()
		})
	}
}

func TestOnlyARunningJobOfSomeoneElseHoldsTheTable(t *testing.T) {
	for number := range pb.BackfillJob_State_name {
		testEarlierJob(t, pb.BackfillJob_State(number))
	}
	testEarlierJob(t, unknownState)
}

func testEarlierJob(t *testing.T, state pb.BackfillJob_State) {
	t.Run(state.String(), func(t *testing.T) {
		w := start(t, setup{})
		w.datastream.Hold(true)
		w.table(orders).SetState(state)
		busy := w.table(orders).Job().Running()
		w.send(ask("a"))
		if busy {
			w.during(10 * time.Minute)
			w.wantStory("a", "queued(TABLE_BUSY)")
			w.wantCalls(emulator.StartBackfillJob, 0)
			w.must(w.table(orders).Complete())
		}
		w.datastream.Hold(false)
		w.settle()
		w.wantLatest("completed", "a")
		w.wantJobs(1)
	})
}

func TestAFailedJobIsRetriedWithABackOffThatDoubles(t *testing.T) {
	w := start(t, setup{})
	w.datastream.FailJobs(sick)
	w.send(ask("a"))
	for range 100 {
		w.after(2 * time.Second)
	}
	w.wantStory("a",
		"queued pending active queued(RETRYING) pending active queued(RETRYING) pending active failed(JOB_FAILED)")
	w.check(strings.Contains(fmt.Sprint(w.latest("a").Errors), "out of memory"),
		"Datastream's error is missing: %v", w.latest("a").Errors)
	jobs := w.jobs()
	for i := 1; i < len(jobs); i++ {
		gap := jobs[i].AcceptedAt.Sub(jobs[i-1].EndedAt)
		equal(w, "the back-off", gap.Truncate(10*time.Second), 30*time.Second<<(i-1))
	}
}

func TestARetryThatSucceedsReportsNoError(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"))
	w.must(w.table(orders).Fail("lost the connection"))
	w.settle()
	w.wantStory("a", "queued pending queued(RETRYING) pending completed")
	equal(w, "errors", len(w.latest("a").Errors), 0)
}

func TestARequestWaitsForItsStreamToRun(t *testing.T) {
	for _, state := range []pb.Stream_State{pb.Stream_PAUSED, pb.Stream_NOT_STARTED, pb.Stream_MAINTENANCE,
		pb.Stream_FAILED, pb.Stream_DRAINING} {
		t.Run(state.String(), func(t *testing.T) {
			w := start(t, setup{env: "MAX_ATTEMPTS=1"})
			w.datastream.SetStreamState("shop", state)
			w.send(ask("a"))
			w.during(time.Hour)
			w.wantStory("a", "queued(STREAM_NOT_RUNNING)")
			w.datastream.SetStreamState("shop", pb.Stream_RUNNING)
			w.settle()
			w.wantLatest("completed", "a")
			w.wantCalls(emulator.StartBackfillJob, 1)
		})
	}
}

func TestWhatCannotPassFailsWithItsReason(t *testing.T) {
	deny := func(m emulator.Method) func(*world) {
		return func(w *world) { w.datastream.Inject(emulator.Fault{Method: m, Code: codes.PermissionDenied}) }
	}
	for name, c := range map[string]struct {
		befall func(*world)
		want   string
	}{
		"no right to start": {deny(emulator.StartBackfillJob), "failed(PERMISSION_DENIED)"},
		"no right at all":   {deny(emulator.AnyMethod), "failed(PERMISSION_DENIED)"},
		"table dropped":     {func(w *world) { w.table(orders).Drop() }, "failed(TABLE_GONE)"},
		"stream deleted":    {func(w *world) { w.datastream.DeleteStream("shop") }, "failed(TABLE_GONE)"},
		"stream failed": {func(w *world) { w.datastream.SetStreamState("shop", pb.Stream_FAILED_PERMANENTLY) },
			"failed(STREAM_FAILED)"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			w.send(ask("running"), ask("waiting"))
			c.befall(w)
			w.settle()
			w.wantLatest(c.want, "waiting")
			w.check(w.latest("waiting").Message != "", "the event has no message")
		})
	}
}

func TestOutagesAndQuotaErrorsUseNoAttempt(t *testing.T) {
	for _, code := range []codes.Code{codes.Unavailable, codes.ResourceExhausted} {
		for _, method := range []emulator.Method{
			emulator.AnyMethod, emulator.GetStream, emulator.LookupStreamObject, emulator.GetStreamObject,
			emulator.StartBackfillJob,
		} {
			t.Run(fmt.Sprint(code, " ", method), func(t *testing.T) {
				w := start(t, setup{env: "MAX_ATTEMPTS=1"})
				w.send(askAt("running", "shop", customers))
				w.pass(time.Minute) // A stream that was just seen running is not read again.
				lift := w.datastream.Inject(emulator.Fault{Method: method, Code: code})
				w.send(ask("a"))
				w.during(time.Hour)
				equal(w, "the state", w.latest("a").State, events.StateQueued)
				lift()
				w.settle()
				w.wantOutcomes(map[string]int{"completed": 2})
				w.wantJobs(2)
			})
		}
	}
}

func TestATableThatIsUnknownAfterAnOutageIsRejectedThen(t *testing.T) {
	w := start(t, setup{})
	lift := w.datastream.Inject(emulator.Fault{Code: codes.Unavailable})
	w.send(askAt("a", "shop", "public.nothing"))
	lift()
	w.settle()
	w.wantLatest("rejected(TABLE_NOT_FOUND)", "a")
}

func TestAWatchingTickStartsEachJobAsTheLastEnds(t *testing.T) {
	w := start(t, setup{env: "WATCH=50s"})
	w.send(askInParts("a", 2))
	began := w.Now()
	w.tick()
	w.wantStory("a", "queued pending active active completed")
	atMost(w, "a tick's length for two jobs of 16s", w.Now().Sub(began).Round(time.Second),
		2*(pendingFor+activeFor+2*w.cfg.Poll))

	w.send(askInParts("b", 10))
	began = w.Now()
	w.tick()
	atMost(w, "a tick's length with work left", w.Now().Sub(began).Round(time.Second), w.cfg.Watch)
	w.settle()
}
