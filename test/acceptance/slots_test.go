package acceptance

import (
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// These tests are about a job that runs although some answer suggests that it does not.

func (w *world) wantSlotKeptUntilTheJobEnds() {
	w.Helper()
	w.send(askAt("behind its slot", "shop", customers))
	w.pause(events.Message{ID: "p", Stream: shop, Table: orders})
	w.during(5 * time.Minute)
	w.wantControls("p", "paused")
	w.datastream.Hold(false)
	w.resume(events.Message{ID: "p"})
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 2})
	w.wantEachReadOnce()
	equal(w, "the most jobs at once", w.datastream.Peak("prod"), 1)
}

func TestAThrottledCopyOfAStartThatLandedKeepsTheSlot(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1", streams: describedShop()})
	w.datastream.Hold(true)
	w.datastream.Inject(emulator.Fault{
		Method: emulator.StartBackfillJob, Code: codes.ResourceExhausted, AfterEffect: true, Times: 1,
	})
	w.send(ask("a"))
	w.wantSlotKeptUntilTheJobEnds()
}

func TestARefusedCopyOfAStartKeepsTheSlotThoughTheStreamHasPaused(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1", streams: describedShop()})
	w.datastream.Hold(true)
	refused := emulator.Fault{Method: emulator.StartBackfillJob, Code: codes.FailedPrecondition, AfterEffect: true}
	release := w.hang(refused, func() { w.send(ask("a")) })
	w.datastream.SetStreamState("shop", pb.Stream_PAUSED)
	release()
	w.datastream.SetStreamState("shop", pb.Stream_RUNNING)
	w.wantSlotKeptUntilTheJobEnds()
}

func TestATableThatIsNotFoundOnceKeepsItsJobsSlot(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1", streams: describedShop()})
	w.datastream.Hold(true)
	w.send(ask("a"))
	w.datastream.Inject(emulator.Fault{Method: emulator.GetStreamObject, Code: codes.NotFound, Times: 1})
	w.after(pendingFor)
	w.wantSlotKeptUntilTheJobEnds()
}

func TestAJobThatCannotBeStoppedIsReadLessAndLess(t *testing.T) {
	unknowns := emulator.Unknowns{NoEcho: true, StartTime: emulator.StartTimeAtActiveCleared}
	w := start(t, setup{env: "WATCH=50s", unknowns: unknowns})
	w.datastream.Hold(true)
	w.send(ask("a"), cancel("a"))
	w.during(20 * time.Minute)
	before := w.datastream.Count(emulator.AnyMethod)
	w.during(10 * time.Minute)
	atMost(w, "calls in ten ticks", w.datastream.Count(emulator.AnyMethod)-before, 10)
	w.datastream.Hold(false)
	w.settle()
}
