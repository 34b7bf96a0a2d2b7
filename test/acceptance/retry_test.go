package acceptance

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
)

func retry(id, of string) events.Message { return events.Message{ID: id, RetryOf: of} }

// failPart fails one part of askInParts, counted from 1.
func failPart(n int) func(emulator.Job) error {
	return func(job emulator.Job) error {
		if strings.Contains(job.Filter+" ", fmt.Sprintf("id >= %d ", 10*(n-1))) {
			return errors.New("the source cannot read a value")
		}
		return nil
	}
}

// wantEachPartReadOnce checks the completed jobs of a request and its retries.
func (w *world) wantEachPartReadOnce(parts int) {
	w.Helper()
	filters, completed := map[string]bool{}, 0
	for _, job := range w.jobs() {
		if job.State == pb.BackfillJob_COMPLETED {
			filters[job.Filter], completed = true, completed+1
		}
	}
	equal(w, "completed jobs, and their filters", fmt.Sprint(completed, len(filters)), fmt.Sprint(parts, parts))
}

func TestARetrySentTwiceRunsWhatWasLeftUndoneOnce(t *testing.T) {
	atScale(t)
	w := start(t, setup{env: "MAX_ATTEMPTS=1"})
	w.datastream.FailJobs(failPart(57))
	w.send(askInParts("a", 500))
	w.settle()
	w.wantLatest("failed(JOB_FAILED)", "a")
	equal(w, "its progress", w.latest("a").Progress, events.Progress{Done: 56, Total: 500})

	w.datastream.FailJobs(nil)
	before := len(w.jobs())
	w.send(retry("again", "a"), retry("again", "a"))
	w.settle()
	w.send(retry("again", "a"))
	w.during(3 * time.Minute)
	w.wantLatest("completed", "again")
	equal(w, "its progress", w.latest("again").Progress, events.Progress{Done: 444, Total: 444})
	equal(w, "its jobs", len(w.jobs())-before, 444)
	w.wantEachPartReadOnce(500)
	w.wantLatest("failed(JOB_FAILED)", "a")
}

func TestARetryOfARetryGoesOnWhereThatOneEnded(t *testing.T) {
	w := start(t, setup{env: "MAX_ATTEMPTS=1"})
	w.datastream.FailJobs(failPart(2))
	w.send(askInParts("a", 6))
	w.settle()
	w.datastream.FailJobs(failPart(5))
	w.send(retry("b", "a"))
	w.settle()
	w.datastream.FailJobs(nil)
	w.send(cancel("c"))
	w.ack(w.publishAt(epoch, "/", encode(retry("c", "b")))) // It ends before it has a filter of its own.
	w.send(retry("d", "c"))
	w.settle()
	equal(w, "the outcomes", fmt.Sprint(w.latest("b").Progress, w.story("c"), w.latest("d").Progress),
		"{3 5}queued cancelled{2 2}")
	w.wantEachPartReadOnce(6)
}

func TestARetryInheritsLabelsAndPriorityButNoBatchOrExpiry(t *testing.T) {
	w := start(t, setup{env: "COOLDOWN=1h"})
	m := withPriority(events.PriorityLow, ask("a"))
	m.Labels, m.Batch, m.ExpiresAt, m.Note = map[string]string{"team": "payments"}, "b", w.Now().Add(time.Minute), "first"
	w.pause(events.Message{})
	w.send(m)
	w.settle()
	w.resume(events.Message{})
	w.send(retry("again", "a"))
	w.settle()
	w.send(withPriority(events.PriorityHigh, retry("once more", "a")))
	r := w.latest("again")
	equal(w, "the retry", fmt.Sprintln(word(r), r.RetryOf, r.Table, r.Labels, r.Priority, r.Batch+r.Note),
		"completed a public.orders map[team:payments] low \n")
	w.wantLatest("pending", "once more")
	equal(w, "a priority of its own", w.latest("once more").Priority, events.PriorityHigh)
	w.settle()
}

func TestTwoRetriesShareTheirJobsButNotWithARequestForAllTheRows(t *testing.T) {
	w := start(t, setup{env: "MAX_ATTEMPTS=1 COOLDOWN=0s"})
	w.datastream.FailJobs(failPart(3))
	w.send(askInParts("a", 4))
	w.settle()
	w.datastream.FailJobs(nil)
	before := len(w.jobs())
	w.queue(retry("b", "a"), retry("c", "a"), sameRowsAs(askInParts("a", 4), "whole"))
	w.settle()
	w.wantLatest("completed", "b", "c", "whole")
	equal(w, "whose jobs they shared", w.latest("c").DuplicateOf+w.latest("whole").DuplicateOf, "b")
	equal(w, "jobs", len(w.jobs())-before, 2+4)
}

func TestARequestThatEndedBeforeItKnewItsColumnsCanBeRetried(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	row := strings.Repeat("x", 10_000)
	lift := w.datastream.Inject(emulator.Fault{Method: discovery, Code: codes.Unavailable})
	w.send(askFor("a", row), cancel("a"))
	lift()
	w.send(retry("again", "a"))
	w.settle()
	w.wantLatest("completed", "again")
	equal(w, "reads of the row", w.reads()[row], 1)
}

func TestAFilterIsKeptUntilRetentionEndsUnlessItsRequestCompletes(t *testing.T) {
	w := start(t, setup{env: "RETENTION=2h"})
	w.send(askInParts("a", 3), cancel("a"), askInParts("b", 3))
	w.settle()
	w.after(time.Hour)
	equal(w, "chunks", len(w.store.records(store.Chunks)), 1)
	w.after(time.Hour)
	equal(w, "chunks after retention", len(w.store.records(store.Chunks)), 0)
	for _, r := range w.store.records(store.Requests) {
		w.check(!r.Expires.IsZero() && r.Expires.Before(w.Now()), "a request is not left to the TTL policy: %s", r.Data)
	}
	w.send(retry("late", "a"))
	w.wantLatest("rejected(CANNOT_RETRY)", "late")
}

func TestARetryIsRejectedWithItsCause(t *testing.T) {
	w := start(t, setup{env: "ALLOW_FULL=true"})
	w.send(ask("completed"), events.Message{ID: "rejected"})
	w.settle()
	w.pause(events.Message{})
	w.send(ask("waiting"), events.Message{ID: "full", Stream: shop, Table: orders, Full: true}, cancel("full"))
	w.send(askTables("tables", "public.*"), cancel("tables"))
	w.during(time.Minute)
	w.restart("")
	for of, cause := range map[string]string{
		"completed": "nothing is left undone", "rejected": "never ran", "waiting": "has not ended",
		"unknown": "past its retention",
		"tables":  "several tables", "full": "BACKFILLER_ALLOW_FULL",
	} {
		w.send(retry("retry of "+of, of))
		r := w.latest("retry of " + of)
		w.check(r.State == events.StateRejected && strings.Contains(r.Message, cause), "the retry of %s is %s: %s",
			of, r.State, r.Message)
	}
	w.send(cancel("waiting"))
}

func TestARequestThatEndedUnderRelease1IsListedButCannotBeRetried(t *testing.T) {
	w := start(t, fixtureSetup())
	w.restore(fixturePath(1))
	w.leftUnfinished = true
	w.datastream.Hold(true)
	w.during(2 * time.Minute)
	equal(w, "the stopped and the unsupported", w.listed("state=stopped&state=unsupported"), "stopped unsupported")
	for _, r := range w.store.records(store.Requests) {
		equal(w, "the format of "+r.Key.ID, r.Format, 2)
	}
	w.send(retry("again", "failed"))
	w.wantLatest("rejected(CANNOT_RETRY)", "again")
	w.check(strings.Contains(w.latest("again").Message, "release 1"), "the cause: %s", w.latest("again").Message)
}
