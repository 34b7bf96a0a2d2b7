package acceptance

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
)

func inBatch(batch string, messages ...events.Message) []events.Message {
	for i := range messages {
		messages[i].Batch = batch
	}
	return messages
}

func TestACancelEndsAWaitingRequestAndStopsARunningOne(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("running"), ask("waiting"), ask("kept"), cancel("waiting"))
	w.wantStory("waiting", "queued(TABLE_BUSY) cancelled")
	w.wantCalls(emulator.StopBackfillJob, 0)
	w.send(cancel("running"), cancel("running"))
	w.wantStory("running", "queued pending cancelled")
	w.settle()
	w.send(cancel("kept"))
	w.wantLatest("completed", "kept")
	w.wantEachReadOnce()
	w.wantCalls(emulator.StopBackfillJob, 1)
}

func TestACancelHalfwayStartsNoFurtherPart(t *testing.T) {
	w := start(t, setup{})
	w.send(askInParts("a", 5))
	w.during(2 * time.Minute)
	w.send(cancel("a"))
	w.wantRunning(0)
	w.during(5 * time.Minute)
	w.wantLatest("cancelled", "a")
	equal(w, "the progress", w.latest("a").Progress, events.Progress{Done: 2, Total: 5})
	w.wantJobs(3)
}

func TestACancelMayOvertakeItsRequest(t *testing.T) {
	w := start(t, setup{})
	overtaken := w.publish("/", encode(ask("a")))
	w.send(cancel("a"))
	w.during(5 * time.Minute)
	w.ack(overtaken)
	w.wantLatest("cancelled", "a")
	w.wantJobs(0)
}

func TestABatchCancelEndsWhatWasPublishedBeforeIt(t *testing.T) {
	w := start(t, setup{})
	batch := inBatch("b", askMany(252)...)
	w.send(batch[:250]...)
	w.send(inBatch("other", ask("other"))...)
	overtaken := w.publish("/", encode(batch[250]))
	cancelling := w.publish("/", encode(events.Message{Action: events.ActionCancel, Batch: "b"}))
	w.ack(cancelling)
	w.wantJobs(2) // The one that it stopped, and the other batch's.
	w.ack(overtaken)
	w.send(batch[251])
	w.ack(cancelling)
	w.settle()
	w.wantOutcomes(map[string]int{"cancelled": 251, "completed": 2})
	equal(w, "reads", fmt.Sprint(w.reads()), "map[other:1 r251:1]")
}

func TestAMergedJobGoesOnUntilItsLastMemberIsCancelled(t *testing.T) {
	w := start(t, setup{})
	w.queue(ask("a"), ask("b"))
	w.send(cancel("a"))
	w.wantLatest("cancelled", "a")
	w.settle()
	w.wantLatest("completed", "b")
	w.wantJobs(1)

	w.queue(ask("c"), ask("d"))
	w.send(cancel("c"), cancel("d"))
	w.wantLatest("cancelled", "c", "d")
	w.wantRunning(0)
}

func TestCancelledIsPublishedOnlyOnceTheJobHasEnded(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Hold(true)
	w.send(ask("a"))
	lift := w.datastream.Inject(emulator.Fault{Method: emulator.StopBackfillJob, Code: codes.Unavailable})
	w.send(cancel("a"))
	w.during(5 * time.Minute)
	w.wantLatest("pending", "a")
	lift()
	w.settle()
	w.wantLatest("cancelled", "a")
	w.wantRunning(0)
}

func TestACancelWhileTheStartHangsLeavesNoJobRunning(t *testing.T) {
	for name, fault := range map[string]emulator.Fault{
		"it lands late":      {},
		"it has landed":      {AfterEffect: true},
		"it is lost":         {Code: codes.Unavailable},
		"the answer is lost": {AfterEffect: true, Code: codes.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			w.datastream.Hold(true)
			fault.Method = emulator.StartBackfillJob
			release := w.hang(fault, func() { w.send(ask("a")) })
			w.send(cancel("a"))
			w.after(10 * time.Second)
			release()
			w.during(5 * time.Minute)
			w.wantLatest("cancelled", "a")
			w.wantRunning(0)
			w.wantCalls(emulator.StartBackfillJob, 1)
		})
	}
}

func TestPromise7ALateStopCannotHitTheNextJob(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"), ask("next"))
	release := w.hang(emulator.Fault{Method: emulator.StopBackfillJob}, func() { w.send(cancel("a")) })
	w.after(20 * time.Second)
	w.wantJobs(1)
	release()
	w.settle()
	w.wantLatest("completed", "next")
}

func TestWhateverWaitsTooLongExpires(t *testing.T) {
	for name, hinder := range map[string]func(*world){
		"a pause":    func(w *world) { w.pause(events.Message{}) },
		"an outage":  func(w *world) { w.datastream.Inject(emulator.Fault{Code: codes.Unavailable}) },
		"a stranger": func(w *world) { w.datastream.Hold(true); w.must(w.table(orders).Start("id = 1")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			hinder(w)
			soon := ask("soon")
			soon.ExpiresAt = epoch.Add(time.Hour)
			w.send(soon, ask("by default"))
			w.after(59 * time.Minute)
			equal(w, "the state", w.latest("soon").State, events.StateQueued)
			w.after(2 * time.Minute)
			w.wantLatest("expired", "soon")
			w.after(7*day - 2*time.Hour)
			equal(w, "the state", w.latest("by default").State, events.StateQueued)
			w.after(time.Hour)
			w.wantLatest("expired", "by default")
			w.wantJobs(0)
		})
	}
}

func TestExpiryComesBetweenPartsAndStopsNoJob(t *testing.T) {
	w := start(t, setup{})
	long, short, late := askInParts("long", 3), askAt("short", "shop", customers), ask("late")
	long.ExpiresAt, short.ExpiresAt, late.ExpiresAt = epoch.Add(time.Second), epoch.Add(time.Second),
		epoch.Add(-time.Second)
	w.send(late, long, short)
	w.after(pendingFor)
	w.settle()
	w.wantLatest("completed", "short")
	w.wantLatest("expired", "long", "late")
	equal(w, "the progress", w.latest("long").Progress, events.Progress{Done: 1, Total: 3})
	w.wantJobs(2)
}

func TestOnlyAFinishedRequestHasATimeToLive(t *testing.T) {
	w := start(t, setup{})
	timeToLive := func() time.Duration {
		for _, kind := range []store.Kind{store.Tables, store.Shared, store.Chunks} {
			for _, r := range w.store.records(kind) {
				w.check(r.Expires.IsZero(), "%v may be deleted", r.Key)
			}
		}
		if expires := w.store.records(store.Requests)[0].Expires; !expires.IsZero() {
			return expires.Sub(w.Now()).Round(time.Hour)
		}
		return 0
	}
	w.pause(events.Message{})
	w.send(askInParts("a", 2))
	equal(w, "while it waits", timeToLive(), 0)
	w.resume(events.Message{})
	equal(w, "while it runs", timeToLive(), 0)
	w.topic.down.Store(true)
	w.during(5 * time.Minute)
	equal(w, "while its final event is unsent", timeToLive(), 0)
	w.topic.down.Store(false)
	w.settle()
	equal(w, "once it is finished", timeToLive(), 720*time.Hour)
	equal(w, "chunks left", len(w.store.records(store.Chunks)), 0)
}

func TestAnIDIsRememberedForTheRetentionAndThenFree(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"))
	w.settle()
	w.pass(30*day - time.Minute)
	w.send(ask("a"))
	w.wantJobs(1)
	w.pass(2 * time.Minute)
	w.send(ask("a"))
	w.settle()
	w.wantStory("a", "queued pending completed queued pending completed") // So the events have new IDs.
	_, code := get[events.Request](w, "/requests/a")
	equal(w, "Status", code, http.StatusOK)
}
