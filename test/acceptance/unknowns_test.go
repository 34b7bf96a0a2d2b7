package acceptance

import (
	"fmt"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// eachSide runs a test on each side of what Datastream's documentation leaves open. The
// emulator counts stale reads instead of timing them, so a test that counts jobs must watch each
// start at once: the promises assume that reads catch up within the lease.
func eachSide(t *testing.T, test func(*world)) {
	refusing := func(c codes.Code) emulator.Unknowns {
		return emulator.Unknowns{BusyCode: c, NotRunningCode: c, NoPartialBackfillCode: c, BadFilterCode: c}
	}
	for name, unknowns := range map[string]emulator.Unknowns{
		"as assumed": {},
		"lenient": {
			AcceptAngleBrackets: true, AcceptPrefixNot: true, AcceptLowerCase: true, LookupIgnoresCase: true,
			Backslash: emulator.BackslashIsText,
		},
		"strict": {
			NoAlias: true, NoDoubledQuotes: true, Backslash: emulator.BackslashEscapes, MaxFilterBytes: 300,
		},
		"starts while paused":  {StartStates: []pb.Stream_State{pb.Stream_RUNNING, pb.Stream_PAUSED}},
		"column fails the job": {UnknownColumnFailsJob: true},
		"start time left over": {StartTime: emulator.StartTimeAtActiveLeftOver},
		"start time cleared":   {StartTime: emulator.StartTimeAtActiveCleared},
		"filter reformatted":   {ReformatEcho: true},
		"filter not echoed":    {NoEcho: true},
		"stale reads":          {StaleReads: 2},
		"names by number":      {Names: emulator.NamesByNumber},
		"INVALID_ARGUMENT":     refusing(codes.InvalidArgument),
		"FAILED_PRECONDITION":  refusing(codes.FailedPrecondition),
		"ABORTED":              refusing(codes.Aborted),
		"all the worst": {
			StartTime: emulator.StartTimeAtActiveLeftOver, ReformatEcho: true, StaleReads: 2, Names: emulator.NamesByNumber,
		},
	} {
		t.Run(name, func(t *testing.T) {
			test(start(t, setup{env: "COOLDOWN=0s WATCH=50s", unknowns: unknowns, streams: []emulator.Stream{
				{ID: "shop", Tables: []emulator.Table{{Schema: "public", Name: "orders", Columns: []string{"id", "ref"}}}},
				{ID: "old", Tables: emulator.Tables(orders), NoPartialBackfill: true},
			}}))
		})
	}
}

func TestOnEitherSideTheSameRowsAreReadOnceForEachRequest(t *testing.T) {
	eachSide(t, func(w *world) {
		ids := []string{"first", "second", "unanswered"}
		if w.unknowns.NoEcho { // Only the start's answer identifies the job, so an unanswered one runs again.
			ids = ids[:2]
		}
		for i, id := range ids {
			if id == "unanswered" {
				w.datastream.Inject(emulator.Fault{
					Method: emulator.StartBackfillJob, Code: codes.Unavailable, AfterEffect: true, Times: 1,
				})
			}
			w.send(askFor(id, "a"))
			w.tick()
			w.wantLatest("completed", id)
			equal(w, "reads", w.reads()["a"], i+1)
			equal(w, "the job's end", w.latest(id).Job.EndedAt, w.table(orders).Job().EndedAt)
		}
		w.wantCalls(emulator.StartBackfillJob, len(ids))
	})
}

func TestOnEitherSideABadFilterFailsAlone(t *testing.T) {
	eachSide(t, func(w *world) {
		w.send(events.Message{ID: "no column", Stream: shop, Table: orders, Where: "nothing = 1"},
			askAt("no feature", "old", orders), ask("good"))
		w.tick()
		w.settle()
		w.wantLatest("completed", "good")
		w.wantLatest("failed(START_REFUSED)", "no feature")
		equal(w, "the state", w.latest("no column").State, events.StateFailed)
		w.check(len(w.latest("no column").Errors) > 0, "Datastream's error is missing")
		w.check(w.datastream.Count(emulator.StartBackfillJob) <= 1+2*w.cfg.MaxAttempts, "more starts than attempts")
	})
}

func TestOnEitherSideAStartThatLosesARaceWaits(t *testing.T) {
	eachSide(t, func(w *world) {
		release := w.hang(emulator.Fault{Method: emulator.StartBackfillJob}, func() { w.send(ask("busy")) })
		w.must(w.table(orders).Start("id = 1"))
		release()
		w.settle()

		release = w.hang(emulator.Fault{Method: emulator.StartBackfillJob}, func() { w.send(ask("paused")) })
		w.datastream.SetStreamState("shop", pb.Stream_PAUSED)
		release()
		w.during(10 * time.Minute)
		w.datastream.SetStreamState("shop", pb.Stream_RUNNING)
		w.settle()
		w.wantOutcomes(map[string]int{"completed": 2})
		equal(w, "reads", fmt.Sprint(w.reads()), "map[busy:1 paused:1]")
	})
}

func TestOnEitherSideOurJobCanBeStopped(t *testing.T) {
	eachSide(t, func(w *world) {
		w.send(askFor("first", "a"))
		w.tick()
		w.send(askFor("cancelled", "a"), cancel("cancelled"))
		w.tick()
		w.wantLatest("cancelled", "cancelled")
		equal(w, "stopped by", w.table(orders).Job().StoppedBy, emulator.ByAPI)

		w.send(askFor("interrupted", "a"))
		w.pause(events.Message{Stop: true})
		w.tick()
		equal(w, "stopped by", w.table(orders).Job().StoppedBy, emulator.ByAPI)
		w.resume(events.Message{})
		w.tick()
		w.wantLatest("completed", "interrupted")
		equal(w, "reads", w.reads()["a"], 2)
	})
}
