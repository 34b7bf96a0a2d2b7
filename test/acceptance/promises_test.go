package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func TestPromise1NoMistakeBecomesAFullReload(t *testing.T) {
	w := start(t, setup{env: "ALLOW_FULL=true"})
	mistakes := []string{
		`"batch": "no filter"`, `"where": null`, `"where": ""`, `"where": " \n"`, `"where": "WHERE"`, `"where": "-- id = 1"`,
		`"where": "1=1"`, `"where": "TRUE"`, `"where": "id = 1 OR 1=1"`, `"where": "id IS NULL OR id IS NOT NULL"`,
		`"filter": "id = 1"`, `"where": "id = 1", "where": ""`, `"where": "", "sqlWhereClause": "id = 1"`,
		`"keys": {}`, `"keys": {"columns": ["id"], "values": []}`, `"range": {}`, `"range": {"column": "id"}`,
		`"full": false`, `"full": "true"`, `"full": false, "full": true`, `"full": true, "where": "id = 1"`,
		`"full": true, "where": ""`,
	}
	for _, mistake := range mistakes {
		w.ack(w.publish("/", fmt.Appendf(nil, `{"id": %q, "stream": %q, "table": %q, %s}`, mistake, shop, orders, mistake)))
		equal(w, mistake, w.latest(mistake).State, events.StateRejected)
	}
	w.during(5 * time.Minute)
	w.wantCalls(emulator.StartBackfillJob, 0)
}

func TestPromise1AFullReloadNeedsTheOperatorsLeave(t *testing.T) {
	w := start(t, setup{})
	full := func(id string) events.Message { return events.Message{ID: id, Stream: shop, Table: orders, Full: true} }
	w.send(full("never allowed"))
	w.wantStory("never allowed", "rejected(NOT_ALLOWED)")

	w.restart("ALLOW_FULL=true")
	w.send(ask("busy"), full("no longer allowed"))
	w.restart("ALLOW_FULL=false")
	w.settle()
	w.wantJobs(1)
}

func TestPromise2AJobNamesExactlyItsMembersRows(t *testing.T) {
	w := start(t, setup{})
	expiring := ask("expired")
	expiring.ExpiresAt = w.Now().Add(5 * time.Second)
	w.send(ask("first"), ask("a"), ask("cancelled"), expiring, ask("b"),
		askAt("elsewhere", "shop", customers), cancel("cancelled"))
	w.settle()
	var got []string
	for _, job := range w.jobs() {
		got = append(got, fmt.Sprint(job.Table, rowsOf(job)))
	}
	equal(w, "the jobs", fmt.Sprint(got), "[public.orders[first] public.customers[elsewhere] public.orders[a b]]")
}

func TestPromise3AMessageThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	w := start(t, setup{})
	for _, m := range []events.Message{
		ask("a"), {ID: "bad"}, cancel("a"), {Action: events.ActionCancel, Batch: "b"}, {Action: events.ActionPause},
		{Action: events.ActionResume},
	} {
		w.store.breaking(1, false, func() {
			equal(w, string(encode(m)), w.deliver(w.publish("/control", encode(m))), http.StatusServiceUnavailable)
		})
	}
	w.wantJobs(0)
	equal(w, "events", len(w.topic.firsts), 0)
}

// The store fails from each call on in turn, which is also what a crash there leaves behind. With
// a cap of one, a leaked slot would hold up the next round.
func TestPromise3NothingIsLostWhereverTheStoreFails(t *testing.T) {
	for _, lands := range []bool{false, true} {
		t.Run(fmt.Sprint("the last commit lands: ", lands), func(t *testing.T) {
			w := start(t, setup{env: "MAX_RUNNING=1"})
			for n, broke := 1, true; broke; n++ {
				id, acknowledged := fmt.Sprint("broken at ", n), false
				d := w.publish("/", encode(ask(id)))
				broke = n <= w.store.breaking(n, lands, func() {
					acknowledged = w.deliver(d)/100 == 2
					w.after(time.Minute)
				}).calls()
				if !acknowledged {
					w.ack(d)
				}
				w.after(time.Minute)
				w.settle()
				w.wantLatest("completed", id)
				w.wantJobs(n)
			}
			t.Logf("points of failure: %d", len(w.jobs())-1)
		})
	}
}

func TestPromise3TheQueueSurvivesARestart(t *testing.T) {
	w := start(t, setup{store: onDisk(t)})
	w.send(askInParts("long", 3), ask("short"))
	w.after(time.Minute)
	w.restart("")
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 2})
	w.wantJobs(4)
}

func TestPromise4ConcurrentCopiesStartOneJob(t *testing.T) {
	w := start(t, setup{})
	w.sendAtOnce(slices.Repeat([]events.Message{ask("a")}, 200)...)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 1})
	w.wantCalls(emulator.StartBackfillJob, 1)
}

func TestPromise4ConcurrentRedeliveriesStartOneJobOnDisk(t *testing.T) {
	w := start(t, setup{store: onDisk(t)})
	d := w.publish("/", encode(askFor("", "a")))
	var delivering sync.WaitGroup
	for range 20 {
		delivering.Go(func() { w.ack(d) })
	}
	delivering.Wait()
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 1})
	w.wantCalls(emulator.StartBackfillJob, 1)
}

func TestPromise4AStartThatLandedIsNotRepeated(t *testing.T) {
	for _, code := range []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Internal} {
		t.Run(code.String(), func(t *testing.T) {
			w := start(t, setup{unknowns: emulator.Unknowns{StaleReads: 2}})
			w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: code, AfterEffect: true, Times: 1})
			w.send(ask("a"))
			for range 10 {
				w.after(10 * time.Second)
			}
			w.wantLatest("completed", "a")
			w.wantCalls(emulator.StartBackfillJob, 1)
		})
	}
}

func TestPromise4AStartThatWasLostIsRepeatedOnlyAfterTheLease(t *testing.T) {
	w := start(t, setup{env: "MAX_ATTEMPTS=1"})
	w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: codes.Unavailable, Times: 1})
	w.send(ask("a"))
	for range 11 {
		w.after(5 * time.Second)
	}
	w.wantCalls(emulator.StartBackfillJob, 1)
	w.settle()
	w.wantLatest("completed", "a")
	w.wantCalls(emulator.StartBackfillJob, 2)
}

func TestPromise5YesterdaysCompletedJobIsNotOurs(t *testing.T) {
	w := start(t, setup{})
	w.send(askFor("yesterday", "a"))
	w.settle()
	w.pass(day)
	w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: codes.Unavailable, Times: 1})
	w.send(askFor("today", "a"))
	w.settle()
	w.wantLatest("completed", "today")
	equal(w, "reads", w.reads()["a"], 2)
	equal(w, "the job's start", w.latest("today").Job.StartedAt, w.table(orders).Job().AcceptedAt)
}

func TestPromise5AStaleReadIsNoOutcome(t *testing.T) {
	w := start(t, setup{env: "MAX_ATTEMPTS=1", unknowns: emulator.Unknowns{StaleReads: 3}})
	w.table(orders).SetJob(emulator.Job{
		Filter: ask("a").Where, State: pb.BackfillJob_COMPLETED, AcceptedAt: epoch.Add(-day),
	})
	w.datastream.FailJobs(sick)
	w.send(ask("a"))
	for range 10 {
		w.after(5 * time.Second)
	}
	w.wantLatest("failed(JOB_FAILED)", "a")
}

func TestPromise5AForeignCompletedJobIsNotOurs(t *testing.T) {
	for name, filter := range map[string]string{"another filter": "id = 1", "no filter": "",
		"our filter": ask("a").Where} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{env: "MAX_ATTEMPTS=2"})
			w.send(ask("a"))
			for attempt := 1; attempt <= 2; attempt++ {
				w.after(pendingFor)
				w.wantJobs(attempt)
				w.must(w.table(orders).Fail("lost the connection"))
				w.must(w.table(orders).Start(filter))
				w.after(time.Minute)
				w.after(time.Minute)
			}
			w.wantLatest("failed(OUTCOME_UNKNOWN)", "a")
		})
	}
}

func TestPromise5AJobThatBeganBeforeTheFaultDoesNotCount(t *testing.T) {
	w := start(t, setup{env: "COOLDOWN=0s"})
	w.send(askFor("first", "a"))
	w.after(pendingFor)
	seen := w.Now()
	w.send(askFor("second", "a"))
	w.settle()
	equal(w, "reads", w.reads()["a"], 2)
	w.check(w.latest("second").Job.StartedAt.After(seen), "the job began at %v, before %v",
		w.latest("second").Job.StartedAt, seen)
}

func TestPromise6EveryChangeIsPublishedAfterAnOutageOfTheTopic(t *testing.T) {
	w := start(t, setup{})
	w.topic.down.Store(true)
	w.send(ask("a"), events.Message{ID: "bad"}, askAt("cancelled", "shop", customers), cancel("cancelled"))
	w.after(pendingFor)
	w.pause(events.Message{ID: "incident"})
	w.during(time.Hour)
	w.resume(events.Message{ID: "incident"})
	equal(w, "events", len(w.topic.firsts), 0)

	w.topic.down.Store(false)
	w.after(time.Minute)
	w.wantStory("a", "queued pending active completed")
	w.wantStory("cancelled", "queued pending cancelled")
	equal(w, "the bad message", w.latest("bad").State, events.StateRejected)
	w.wantControls("incident", "paused drained resumed")
}

func TestPromise6AnEventThatIsPublishedAgainKeepsItsID(t *testing.T) {
	w := start(t, setup{})
	w.topic.deaf.Store(true)
	w.send(ask("a"))
	w.during(2 * time.Minute)
	w.topic.deaf.Store(false)
	w.after(time.Minute)
	w.wantStory("a", "queued pending completed")
	first := w.topic.history("a")[0].ID
	copies := w.topic.copies[first]
	w.check(copies > 1, "an event whose publish failed was not sent again")
	w.during(5 * time.Minute)
	equal(w, "copies once it is sent", w.topic.copies[first], copies)
}

func TestPromise6ALongRequestLosesNoEventInALongOutage(t *testing.T) {
	w := start(t, setup{})
	w.topic.down.Store(true)
	w.send(askInParts("a", 30))
	w.during(time.Hour)
	w.topic.down.Store(false)
	w.after(time.Minute)
	w.settle()
	w.wantLatest("completed", "a")
	w.wantJobs(30)
}
