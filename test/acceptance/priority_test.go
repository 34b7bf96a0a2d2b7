package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func withPriority(p events.Priority, m events.Message) events.Message {
	m.Priority = p
	return m
}

// order returns the rows of each job so far, in the order in which the jobs were started.
func (w *world) order() string {
	var jobs []string
	for _, job := range w.jobs() {
		jobs = append(jobs, strings.Join(rowsOf(job), "+"))
	}
	return strings.Join(jobs, " ")
}

// long is a request of many jobs, each of which names the request's row.
func long(id, table string, p events.Priority) events.Message {
	m := withPriority(p, askInParts(id, 30))
	m.Table = table
	return m
}

func TestAnUrgentRequestPassesThoseOnItsTable(t *testing.T) {
	w := start(t, setup{})
	w.send(askInParts("a", 2), askInParts("b", 1), withPriority(events.PriorityLow, ask("low")), ask("c"))
	w.send(withPriority(events.PriorityHigh, ask("urgent")))
	w.settle()
	equal(w, "the jobs", w.order(), "a urgent b c low a")
	equal(w, "its priority", w.latest("urgent").Priority, events.PriorityHigh)
	equal(w, "a normal priority", w.latest("c").Priority, "")
}

func TestAnUrgentRequestPassesTheTablesOfItsSourceButNoCapOrPause(t *testing.T) {
	s, messages := wide("shop", "prod", 4)
	w := start(t, setup{env: "MAX_RUNNING=1", streams: []emulator.Stream{s}})
	w.pause(events.Message{Stream: shop, Table: "public.t2"})
	w.send(messages...)
	w.send(withPriority(events.PriorityHigh, on(2, "paused")), long("urgent", "public.t3", events.PriorityHigh))
	w.wantRunning(1)
	w.during(4 * time.Minute)
	equal(w, "the jobs", w.order(), "shop0 urgent urgent urgent urgent")
	w.send(cancel("urgent"))
	w.resume(events.Message{Stream: shop, Table: "public.t2"})
	w.settle()
}

func TestASteadyFlowOfUrgentWorkStarvesNothingAndWaitsForOneJobAtMost(t *testing.T) {
	s, _ := wide("shop", "prod", 3)
	w := start(t, setup{env: "MAX_RUNNING=1", streams: []emulator.Stream{s}})
	w.queue(long("high", "public.t0", events.PriorityHigh), long("normal", "public.t0", ""),
		long("low", "public.t0", events.PriorityLow),
		long("normal-elsewhere", "public.t1", ""), long("low-elsewhere", "public.t2", events.PriorityLow))
	for !w.latest("high").Final {
		w.after(time.Minute)
	}
	jobs := strings.Fields(w.order())
	for i := 1; i < len(jobs); i++ {
		w.check(jobs[i-1] == "high" ||
			jobs[i] == "high", "jobs %d and %d both went ahead of the urgent request: %s", i, i+1, jobs)
	}
	for _, id := range []string{"normal", "low", "normal-elsewhere", "low-elsewhere"} {
		w.check(w.reads()[id] >= 3, "%s had %d jobs, among %s", id, w.reads()[id], jobs)
		w.send(cancel(id))
	}
	w.settle()
}

func TestAnUrgentRequestOfManyPartsKeepsItsSlotWhenOtherJobsEndWithItsOwn(t *testing.T) {
	s, _ := wide("shop", "prod", 9)
	w := start(t, setup{streams: []emulator.Stream{s}})
	messages := []events.Message{long("high", "public.t0", events.PriorityHigh)}
	for i := 1; i < 9; i++ {
		messages = append(messages, long(fmt.Sprint("bulk", i), fmt.Sprint("public.t", i), ""))
	}
	w.queue(messages...)
	w.during(30 * time.Minute)
	w.wantLatest("completed", "high")
	w.leftUnfinished = true
}

func TestAnUrgentRequestDoesNotWaitForABisectionOfOthers(t *testing.T) {
	w := start(t, setup{})
	w.datastream.FailJobs(poison("r5"))
	w.queue(askMany(16)...)
	w.during(2 * time.Minute)
	w.send(withPriority(events.PriorityHigh, ask("urgent")))
	before := len(w.jobs())
	w.settle()
	equal(w, "the next job", strings.Fields(w.order())[before], "urgent")
	w.wantOutcomes(map[string]int{"completed": 16, "failed(JOB_FAILED)": 1})
}

func TestAnUrgentRequestHurriesTheOneWhoseJobsItShares(t *testing.T) {
	w := start(t, setup{})
	leader := withPriority(events.PriorityLow, askInParts("rows", 3))
	follower := withPriority(events.PriorityHigh, sameRowsAs(leader, "urgent"))
	follower.ObservedAt = w.Now()
	w.pass(time.Minute)
	w.send(leader, askInParts("bulk", 3), follower)
	w.settle()
	equal(w, "the jobs", w.order(), "rows rows rows bulk bulk bulk")
	equal(w, "whose job it shared", w.latest("urgent").DuplicateOf, "rows")
}

func TestASlotThatWasGivenForACancelledUrgentRequestGoesToTheNextInLine(t *testing.T) {
	s, messages := wide("shop", "prod", 3)
	w := start(t, setup{env: "MAX_RUNNING=1", streams: []emulator.Stream{s}})
	w.send(messages...)
	w.send(withPriority(events.PriorityHigh, on(2, "urgent")), cancel("urgent"))
	w.settle()
	equal(w, "the jobs", w.order(), "shop0 shop1 shop2")
}

func TestRequestsOfOnePriorityShareAJob(t *testing.T) {
	w := start(t, setup{})
	messages := askMany(4)
	for i := range messages {
		messages[i].Priority = []events.Priority{events.PriorityNormal, events.PriorityHigh}[i%2]
	}
	w.queue(messages...)
	w.settle()
	equal(w, "the jobs", w.order(), "r1+r3 r0+r2")
}
