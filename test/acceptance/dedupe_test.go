package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func TestTheSameIDGetsItsLatestEventAgain(t *testing.T) {
	w := start(t, setup{})
	m := ask("a")
	w.send(m)
	w.settle()
	w.restart("")
	m.Force, m.Where = true, "  where "+m.Where
	spent := w.store.measure(func() { w.send(m) })
	equal(w, "records written", spent.Written, 0)
	equal(w, "copies", w.topic.copies[w.latestEvent("a").ID], 2)
	w.during(time.Hour)
	w.wantJobs(1)
}

func TestTheSameIDForOtherRowsIsAConflict(t *testing.T) {
	w := start(t, setup{})
	otherRows := w.publish("/", encode(askFor("a", "b")))
	w.send(ask("a"), askAt("a", "shop", customers))
	w.ack(otherRows)
	w.ack(otherRows)
	w.settle()
	w.wantStory("a", "queued pending completed")
	w.wantJobs(1)
	equal(w, "distinct conflicts", len(w.topic.conflicts), 2)
	for _, e := range w.topic.conflicts {
		r := e.Request
		w.check(r.ID == "a" && r.Sequence == 0 && !r.Final && r.Digest != w.latest("a").Digest, "a conflict is %+v", r)
	}
}

func TestAnAnswerThatCannotBePublishedRefusesTheDelivery(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"))
	w.settle()
	w.topic.down.Store(true)
	equal(w, "a duplicate", w.deliver(w.publish("/", encode(ask("a")))), http.StatusServiceUnavailable)
	equal(w, "a conflict", w.deliver(w.publish("/", encode(askFor("a", "b")))), http.StatusServiceUnavailable)
}

func TestATypoDoesNotUseUpAnID(t *testing.T) {
	w := start(t, setup{})
	typo := w.publish("/", encode(askAt("a", "shop", "public.order")))
	w.ack(typo)
	w.ack(typo)
	w.send(ask("a"))
	w.ack(typo)
	w.settle()
	w.wantStory("a", "rejected(TABLE_NOT_FOUND) queued pending completed")
}

func TestANewIDSharesAJobThatBeganAfterItsFault(t *testing.T) {
	w := start(t, setup{})
	seen := w.Now()
	asking := func(id, where string) events.Message {
		return events.Message{ID: id, Stream: shop, Table: orders, Where: where, ObservedAt: seen}
	}
	w.send(asking("first", "id IN (1, 5) AND paid = TRUE"), asking("while it runs", "paid=true and id in (5,1)"))
	w.settle()
	w.send(asking("afterwards", "(paid = TRUE) AND id IN (5, 1)"))
	for _, id := range []string{"while it runs", "afterwards"} {
		w.wantLatest("completed", id)
		equal(w, "duplicateOf", w.latest(id).DuplicateOf, "first")
		equal(w, "the job", w.latest(id).Job, w.latest("first").Job)
		equal(w, "the digest", w.latest(id).Digest, w.latest("first").Digest)
	}
	w.wantJobs(1)
}

func TestASharedFailureIsReportedToAll(t *testing.T) {
	w := start(t, setup{})
	w.datastream.FailJobs(sick)
	w.queue(askFor("a", "row"), askFor("b", "row"))
	w.settle()
	w.wantOutcomes(map[string]int{"failed(JOB_FAILED)": 2})
	w.wantJobs(w.cfg.MaxAttempts)

	w.datastream.FailJobs(nil)
	w.send(askFor("after the fix", "row"))
	w.wantLatest("pending", "after the fix")
	w.settle()
}

func TestCancellingARequestDoesNotEndThoseThatShareItsRows(t *testing.T) {
	w := start(t, setup{})
	w.queue(askFor("a", "row"), askFor("b", "row"))
	w.send(cancel("a"))
	w.settle()
	w.wantLatest("cancelled", "a")
	w.wantLatest("completed", "b")
	equal(w, "reads", w.reads()["row"], 1)
}

func TestAMessageWithoutAnIDMayBeAResend(t *testing.T) {
	w := start(t, setup{})
	w.send(askFor("", "a"))
	w.during(4 * time.Minute)
	w.send(askFor("", "a"))
	resent := fmt.Sprint("message-", w.messages.Load())
	w.wantLatest("completed", resent)
	equal(w, "duplicateOf", w.latest(resent).DuplicateOf, "message-1")
	w.wantJobs(1)

	w.during(2 * time.Minute)
	w.send(askFor("", "a"))
	w.settle()
	w.wantJobs(2)
}

func TestTheCoolDownDoublesUpToSixteenTimesAndIsForgottenAfterADay(t *testing.T) {
	w := start(t, setup{streams: []emulator.Stream{{ID: "shop", Tables: described(orders)}}})
	w.send(askFor("first", "a"))
	w.settle()
	repeat := func(id string, coolDown time.Duration) {
		ended := w.table(orders).Job().EndedAt
		w.send(askFor(id, "a"))
		w.settle()
		w.wantStory(id, "queued(COOLDOWN) pending completed")
		equal(w, "the wait of "+id, w.latest(id).Job.StartedAt.Sub(ended).Truncate(5*time.Minute), coolDown)
		equal(w, "the warnings", fmt.Sprint(w.latest(id).Warnings), "[REPEATED]")
	}
	for i, times := range []int{1, 2, 4, 8, 16, 16} {
		repeat(fmt.Sprint("repeat ", i), time.Duration(times)*15*time.Minute)
	}
	w.pass(day + time.Minute)
	w.send(askFor("next day", "a"))
	w.settle()
	equal(w, "warnings", len(w.latest("next day").Warnings), 0)
	repeat("next day's repeat", 15*time.Minute)
}

func TestForceSkipsTheCoolDownButNoPause(t *testing.T) {
	w := start(t, setup{})
	w.send(askFor("first", "a"))
	w.settle()
	forced := askFor("forced", "a")
	forced.Force = true
	w.pause(events.Message{})
	w.send(forced)
	w.after(time.Minute)
	w.wantJobs(1)
	w.resume(events.Message{})
	w.wantStory("forced", "queued(PAUSED) pending")
	w.settle()
}

func TestAFaultSeenInTheFutureCountsAsNow(t *testing.T) {
	w := start(t, setup{})
	m := ask("a")
	m.ObservedAt = epoch.Add(365 * day)
	w.send(m)
	w.after(time.Minute)
	w.wantLatest("completed", "a")
}

func TestADetectorsDayCostsFewJobsAndAllAreAnswered(t *testing.T) {
	atScale(t)
	w := start(t, setup{})
	var asked []time.Time
	for i := range 288 {
		asked = append(asked, w.Now())
		w.send(askFor(fmt.Sprint("r", i), "a"))
		w.during(5 * time.Minute)
	}
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 288})
	atMost(w, "jobs", len(w.jobs()), 12)
	var starts []time.Time
	for _, job := range w.jobs() {
		starts = append(starts, job.AcceptedAt)
	}
	for i, at := range asked {
		began := w.latest(fmt.Sprint("r", i)).Job.StartedAt
		w.check(began.After(at) && slices.ContainsFunc(starts, began.Equal),
			"r%d, of %v, was answered by a job of %v", i, at, began)
	}
}

func TestACopyOfACorrectedMessageIsNotAnsweredWithTheOldRejection(t *testing.T) {
	w := start(t, setup{})
	w.send(events.Message{ID: "a"})
	rejection := w.latestEvent("a").ID
	release := w.hang(emulator.Fault{Method: emulator.LookupStreamObject}, func() { w.send(ask("a")) })
	w.send(ask("a"))
	release()
	equal(w, "copies of the rejection", w.topic.copies[rejection], 1)
	w.settle()
	w.wantLatest("completed", "a")
}
