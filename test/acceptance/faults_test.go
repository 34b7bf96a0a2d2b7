package acceptance

import (
	"net/http"
	"reflect"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// damages are the ways in which a record becomes unreadable.
var damages = map[string]func(*store.Record){
	"damaged": func(r *store.Record) { r.Data = []byte(`{"edited": "by hand"}`) },
	"newer":   func(r *store.Record) { r.Format, r.Data = records.Format+1, append(r.Data, ' ') },
}

func eachDamage(t *testing.T, test func(*world, func(*store.Record))) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) { test(start(t, setup{}), damage) })
	}
}

// rewrite changes records behind the worker's back, and returns them as they then are.
func (w *world) rewrite(stored []store.Record, change func(*store.Record)) []store.Record {
	w.Helper()
	w.check(len(stored) > 0, "there is no record to change")
	var changed []store.Record
	for _, r := range stored {
		change(&r)
		versions, err := w.store.Commit(w.Context(), store.Write{Record: r})
		w.must(err)
		r.Version = versions[0]
		changed = append(changed, r)
	}
	return changed
}

func (w *world) remove(stored []store.Record) {
	for _, r := range stored {
		_, err := w.store.Commit(w.Context(), store.Write{Record: r, Delete: true})
		w.must(err)
	}
}

func (w *world) wantReportedAndUntouched(damaged []store.Record) {
	w.Helper()
	for _, r := range damaged {
		now, err := w.store.Get(w.Context(), r.Key)
		w.must(err)
		w.check(reflect.DeepEqual(now[0], r), "%v was overwritten or deleted", r.Key)
	}
	w.check(len(w.logged("unreadable")) > 0, "no unreadable record was reported")
}

func (w *world) record(key store.Key) []store.Record {
	found, err := w.store.Get(w.Context(), key)
	w.must(err)
	return found
}

// askInChunks is a request that is too large for its own record.
func askInChunks(id string) events.Message {
	m := askInParts(id, 400)
	m.ExpiresAt = epoch.Add(5 * time.Minute)
	return m
}

func TestPromise8AnUnreadableRecordHoldsUpNothingElse(t *testing.T) {
	for _, kind := range []store.Kind{store.Requests, store.Chunks, store.Rows, store.Tables, store.Chores} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			eachDamage(t, func(w *world, damage func(*store.Record)) {
				w.topic.down.Store(true) // So that the control events are still due.
				w.queue(askFor("running", "a"), askInChunks("waiting"))
				w.topic.down.Store(false)
				w.tick()
				damaged := w.rewrite(w.store.records(kind), damage)

				w.send(askFor("same table", "a"), askAt("other table", "shop", customers))
				w.wantLatest("pending", "other table")
				w.during(30 * time.Minute)
				w.wantLatest("completed", "other table")
				if kind != store.Tables {
					w.wantLatest("completed", "same table")
				}
				w.after(2 * time.Hour)
				w.wantReportedAndUntouched(damaged)
				w.leftUnfinished = kind == store.Requests || kind == store.Tables
			})
		})
	}
}

func TestPromise8AnUnreadableBudgetStopsNoWatching(t *testing.T) {
	eachDamage(t, func(w *world, damage func(*store.Record)) {
		w.send(askInParts("a", 3))
		w.after(time.Minute)
		damaged := w.rewrite(w.record(store.Key{Kind: store.Shared, ID: "budget"}), damage)
		w.settle()
		w.wantLatest("completed", "a")
		w.wantReportedAndUntouched(damaged)
	})
}

// The gate holds the caps and the pauses, which every table shares.
func TestWhileTheGateIsUnreadableRequestsAreStoredAndNothingStarts(t *testing.T) {
	eachDamage(t, func(w *world, damage func(*store.Record)) {
		w.send(ask("running"))
		damaged := w.rewrite(w.record(records.PausesKey()), damage)
		w.send(askAt("waiting", "shop", customers))
		equal(w, "the answer to a pause", w.deliver(w.publish("/control", []byte(`{"action": "pause"}`))),
			http.StatusServiceUnavailable)
		w.during(10 * time.Minute)
		w.wantJobs(1)
		w.wantReportedAndUntouched(damaged)
		w.remove(damaged)
		w.settle()
		w.wantOutcomes(map[string]int{"completed": 2})
	})
}

func TestDeletingADamagedTableRecordLetsItsRequestsFinish(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1"})
	w.send(ask("running"), ask("waiting"))
	damaged := w.rewrite(w.store.records(store.Tables), damages["damaged"])
	w.send(ask("arriving"), askAt("behind its slot", "shop", customers))
	w.during(10 * time.Minute)
	w.remove(damaged)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 4})
}

func TestDeletingTheRecordOfAWaitingTableStrandsNoRequest(t *testing.T) {
	w := start(t, setup{})
	w.pause(events.Message{})
	w.send(ask("a"))
	w.remove(w.store.records(store.Tables))
	w.resume(events.Message{})
	w.settle()
	w.wantLatest("completed", "a")
}

func TestDeletingTheRecordOfARunningTableLeaksNoSlot(t *testing.T) {
	w := start(t, setup{env: "MAX_RUNNING=1"})
	w.send(ask("a"))
	w.remove(w.store.records(store.Tables))
	w.send(cancel("a"), askAt("behind its slot", "shop", customers))
	w.settle()
	w.wantOutcomes(map[string]int{"cancelled": 1, "completed": 1})
}

func TestAMessageForAnUnreadableRequestComesAgain(t *testing.T) {
	eachDamage(t, func(w *world, damage func(*store.Record)) {
		w.send(ask("a"))
		w.settle()
		damaged := w.rewrite(w.store.records(store.Requests), damage)
		for _, m := range []events.Message{ask("a"), cancel("a")} {
			equal(w, "the answer", w.deliver(w.publish("/", encode(m))), http.StatusServiceUnavailable)
		}
		w.wantReportedAndUntouched(damaged)
		w.wantJobs(1)
	})
}

func TestPromise8ABadTableOrStreamDelaysNoOther(t *testing.T) {
	tables := emulator.Tables(orders, customers)
	w := start(t, setup{env: "MAX_RUNNING=1", streams: []emulator.Stream{
		{ID: "shop", Profile: "prod", Tables: tables},
		{ID: "paused", Profile: "prod", Tables: tables, State: pb.Stream_PAUSED},
		{ID: "unreachable", Profile: "prod", Tables: tables},
	}})
	liftStream := w.datastream.Inject(emulator.Fault{Resource: place + "/streams/unreachable", Code: codes.Unavailable})
	liftTable := w.datastream.Inject(emulator.Fault{Resource: w.table(customers).Name(), Code: codes.Internal})
	w.send(events.Message{ID: "bad"}, askAt("paused", "paused", orders), askAt("unreachable", "unreachable", orders),
		askAt("broken", "shop", customers))
	w.send(askInParts("good", 3))
	w.during(3 * time.Minute)
	w.wantLatest("completed", "good")
	liftStream()
	liftTable()
	w.datastream.SetStreamState("paused", pb.Stream_RUNNING)
	w.settle()
	w.wantLatest("completed", "paused", "unreachable", "broken")
}

func TestPromise8ACallThatHangsDelaysNoOtherTable(t *testing.T) {
	w := start(t, setup{})
	w.send(askAt("stuck", "shop", customers), askInParts("good", 2))
	lift := w.datastream.Inject(emulator.Fault{Resource: w.table(customers).Name(), Hang: true})
	ticked := make(chan struct{})
	go func() { defer close(ticked); w.after(time.Minute) }()
	w.must(w.datastream.Wait(w.Context(), func() bool { return len(w.jobs()) == 3 }))
	lift()
	<-ticked
	w.wantLatest("completed", "stuck") // So its call had not timed out.
	w.settle()
}
