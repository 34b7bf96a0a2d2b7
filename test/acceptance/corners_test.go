package acceptance

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// These tests each need two or three unlucky things at once.

// tickUntil ticks every two seconds, and returns how long it took for something to hold.
func (w *world) tickUntil(done func() bool) time.Duration {
	began := w.Now()
	for !done() && w.Now().Sub(began) < time.Hour {
		w.after(2 * time.Second)
	}
	return w.Now().Sub(began).Round(time.Second)
}

func (w *world) idle() bool { return len(w.datastream.Running()) == 0 }

func TestAStartThatNeverLandsDoesNotKeepTheSlot(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1"})
	lift := w.datastream.Inject(emulator.Fault{
		Method: emulator.StartBackfillJob, Resource: w.table(orders).Name(), Code: codes.Internal,
	})
	w.send(ask("bad"), askAt("good", "shop", customers))
	w.during(5 * time.Minute)
	w.wantLatest("completed", "good")
	w.during(time.Hour)
	atMost(w, "starts in an hour", w.datastream.Count(emulator.StartBackfillJob), 20)
	lift()
	w.settle()
	w.wantLatest("completed", "bad")
}

func TestAFilterWhoseStartNeverLandsHoldsUpNoOther(t *testing.T) {
	w := start(t, setup{})
	w.datastream.RefuseStarts(func(job emulator.Job) error {
		if poison("r0")(job) != nil {
			return status.Error(codes.Internal, "internal error")
		}
		return nil
	})
	w.queue(askMany(5)...)
	w.during(10 * time.Minute)
	w.wantLatest("completed", "r1", "r2", "r3", "r4")
	w.datastream.RefuseStarts(nil)
	w.settle()
}

func TestALostStopOfOursDoesNotClaimAnOperatorsLaterOne(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Hold(true)
	w.send(ask("a"))
	w.datastream.Inject(emulator.Fault{Method: emulator.StopBackfillJob, Code: codes.Unavailable, Times: 1})
	w.pause(events.Message{Stop: true})
	w.resume(events.Message{})
	w.during(3 * time.Minute)
	w.must(w.table(orders).Stop())
	w.during(2 * time.Minute)
	w.wantStory("a", "queued pending stopped")
}

func TestAThrottledStopIsSoonTriedAgain(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Hold(true)
	w.send(ask("a"))
	w.datastream.Inject(emulator.Fault{Method: emulator.StopBackfillJob, Code: codes.ResourceExhausted, Times: 1})
	w.send(cancel("a"))
	atMost(w, "time to stop", w.tickUntil(w.idle), 4*time.Second)
}

func TestOurJobIsKnownThoughDatastreamsClockLags(t *testing.T) {
	w := start(t, setup{})
	w.ack(w.publishAt(w.Now().Add(time.Second), "/", encode(ask("a"))))
	w.after(5 * time.Second)
	w.after(15 * time.Second)
	w.wantStory("a", "queued pending active completed")
	w.wantJobs(1)
}

func TestHalvingGivesAFailingPartNoMoreAttempts(t *testing.T) {
	w := start(t, setup{})
	m := events.Message{ID: "a", Stream: shop, Table: orders, Keys: keys("ref")}
	for i := range 1000 {
		m.Keys.Values = append(m.Keys.Values, []events.Value{events.Text(fmt.Sprintf("%s%04d", secret, i))})
	}
	w.datastream.FailJobs(poison("0999"))
	w.send(m)
	w.settle()
	failed := 0
	for _, job := range w.jobs() {
		if job.State == pb.BackfillJob_FAILED {
			failed++
		}
	}
	equal(w, "failed jobs", failed, w.cfg.MaxAttempts)
}

func TestACopyOfAnOlderCancelEndsNothing(t *testing.T) {
	w := start(t, setup{})
	early := w.publish("/", encode(cancel("a")))
	w.ack(early)
	w.pass(time.Minute)
	w.send(ask("a"))
	w.ack(early)
	w.settle()
	w.wantLatest("completed", "a")
}

func TestABurstForAMisspeltTableListsItsStreamOnceAnInstance(t *testing.T) {
	w := start(t, setup{})
	for i := range 20 {
		w.send(askAt(fmt.Sprint("r", i), "shop", "public.ordrs"))
	}
	w.wantCalls(emulator.ListStreamObjects, len(w.instances))
}

func TestWaitingTablesLeaveBudgetForRunningJobs(t *testing.T) {
	idle, waiting := wide("idle", "other", 60)
	w := start(t, setup{streams: []emulator.Stream{idle, {ID: "shop", Tables: emulator.Tables(orders)}}})
	w.leftUnfinished = true
	w.datastream.SetStreamState("idle", pb.Stream_PAUSED)
	w.send(append(waiting, askInParts("a", 4))...)
	atMost(w, "time for four jobs", w.tickUntil(func() bool { return w.latest("a").Final }), 4*18*time.Second)
}

func TestCopiesOfALongRequestDoNotHideTheQueue(t *testing.T) {
	w := start(t, setup{})
	long := askInParts("long", 6)
	long.ObservedAt = w.Now()
	w.send(long)
	for i := range 240 {
		w.send(sameRowsAs(long, fmt.Sprint("copy", i)))
	}
	w.send(ask("short"))
	w.tickUntil(func() bool { return w.latest("short").Final })
	w.check(!w.latest("long").Final, "the short request waited for all of the long one")
	w.settle()
	w.wantJobs(7)
}

func TestARequestThatSharesARunningJobDoesNotExpire(t *testing.T) {
	w := start(t, setup{})
	m := askFor("b", "a")
	m.ObservedAt, m.ExpiresAt = w.Now(), w.Now().Add(10*time.Second)
	w.send(ask("a"), m)
	w.after(12 * time.Second)
	w.settle()
	equal(w, "b's duplicateOf", w.latest("b").DuplicateOf, "a")
}

func TestASuspectsIDUsedAgainRunsOnItsOwnTable(t *testing.T) {
	w := start(t, setup{env: "RETENTION=1m"})
	w.datastream.FailJobs(poison("bad"))
	w.queue(ask("x"), ask("bad"))
	w.pause(events.Message{ID: "orders", Stream: shop, Table: orders})
	w.during(2 * time.Minute)
	w.send(cancel("x"))
	w.during(3 * time.Minute)
	w.pause(events.Message{ID: "customers", Stream: shop, Table: customers})
	w.send(askAt("x", "shop", customers))
	w.resume(events.Message{ID: "orders"})
	w.during(5 * time.Minute)
	w.wantLatest("queued(PAUSED)", "x")
	w.resume(events.Message{ID: "customers"})
	w.settle()
}

func TestAHangingLookUpDelaysNoOtherTablesDueRequest(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Inject(emulator.Fault{Method: emulator.GetStream, Code: codes.Unavailable, Times: 2})
	w.send(ask("slow"), askAt("other", "shop", customers))
	w.pass(time.Minute)
	defer w.settle()
	defer w.hang(emulator.Fault{Method: emulator.LookupStreamObject}, w.tick)()
	ctx, cancel := context.WithTimeout(w.Context(), 4*time.Second) // Less than a look-up's timeout.
	defer cancel()
	w.must(w.datastream.Wait(ctx, func() bool { return len(w.datastream.Running()) == 1 }))
}

func TestLabelsThatWouldOverfillARecordAreRefused(t *testing.T) {
	w := start(t, setup{})
	m := ask("a")
	m.Labels = map[string]string{}
	for i := range events.MaxLabels {
		m.Labels[fmt.Sprint(i)] = strings.Repeat("\x01", events.MaxLabelValueBytes)
	}
	w.send(m)
	w.wantStory("a", "rejected(LIMIT_EXCEEDED)")
}

func TestPausesOfEverythingAreBoundedToo(t *testing.T) {
	w := start(t, setup{})
	for i := range 111 {
		w.pause(events.Message{ID: fmt.Sprint(i)})
	}
	w.wantControls("109", "paused drained")
	w.wantControls("110", "rejected")
}

func TestAPauseCountsThoughTheOtherTopicUsedItsMessageID(t *testing.T) {
	w := start(t, setup{})
	pause := encode(events.Message{Action: events.ActionPause, ID: "p"})
	w.ack(w.publish("/", pause))
	w.messages.Add(-1)
	w.ack(w.publish("/control", pause))
	equal(w, "the pauses", w.pauses(), "p")
}
