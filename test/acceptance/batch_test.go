package acceptance

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

func sized(batch string, size int, messages ...events.Message) []events.Message {
	for i := range messages {
		messages[i].Batch, messages[i].BatchSize = batch, size
	}
	return messages
}

// wantFinished checks the counts in each of a batch's events.
func (w *world) wantFinished(batch string, want ...string) {
	w.Helper()
	var got []string
	for _, e := range w.topic.batches[batch] {
		attributes := w.topic.firsts[e.ID].Attributes
		w.check(attributes["ce-final"] != "true" &&
			attributes["ce-batch"] == batch, "the attributes of a batch's event: %v", attributes)
		got = append(got, fmt.Sprint(e.Batch.Total, e.Batch.States))
	}
	equal(w, "the events of the batch "+batch, strings.Join(got, "; "), strings.Join(want, "; "))
}

func (w *world) wantBatch(batch, want string) {
	w.Helper()
	b, _ := get[events.Batch](w, "/batches/"+url.PathEscape(batch))
	equal(w, "the batch "+batch, fmt.Sprint(b.Total, b.Size, b.States, b.Final), want)
}

func TestABatchFinishesWhenAsManyHaveEndedAsItsSizeSays(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 4, ask("a"), ask("a"), ask("b"), askAt("c", "shop", "public.nothing"))...)
	w.send(cancel("b"))
	w.settle()
	w.wantFinished("b")
	w.wantBatch("b", "3 4 map[cancelled:1 completed:1 rejected:1] false")

	w.send(sized("b", 4, ask("d"))...)
	w.settle()
	w.send(sized("b", 4, ask("d"))...)
	w.during(3 * time.Minute)
	w.wantFinished("b", "4 map[cancelled:1 completed:2 rejected:1]")
	w.wantBatch("b", "4 4 map[cancelled:1 completed:2 rejected:1] true")
}

func TestABatchsNameIsUsedAgainWithAnotherSize(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("nightly", 1, ask("monday"))...)
	w.settle()
	w.send(sized("nightly", 2, ask("tuesday 1"))...)
	w.wantBatch("nightly", "1 2 map[pending:1] false")
	w.send(sized("nightly", 2, ask("tuesday 2"))...)
	w.settle()
	w.wantFinished("nightly", "1 map[completed:1]", "2 map[completed:2]")
}

func TestRequestsBeyondABatchsSizeCountTowardsItsNextEvent(t *testing.T) {
	w := start(t, setup{})
	w.queue(sized("b", 2, askMany(4)...)...)
	w.settle()
	w.during(time.Minute)
	w.wantFinished("b", "2 map[completed:2]", "2 map[completed:2]")
}

func TestASizeThatDisagreesIsRejectedAndNotCounted(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 2, ask("a"))...)
	w.send(sized("b", 3, ask("other"))...)
	w.settle()
	w.wantLatest("rejected(INVALID_REQUEST)", "other")
	w.wantBatch("b", "1 2 map[completed:1] false")
	w.wantFinished("b")
	w.send(sized("b", 2, ask("other"))...)
	w.settle()
	w.wantFinished("b", "2 map[completed:2]")
}

func TestACorrectedMessageTakesThePlaceOfItsRejectionInTheCount(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 2, askAt("a", "shop", "public.nothing"))...)
	w.during(time.Minute)
	w.send(sized("b", 2, ask("a"))...)
	w.settle()
	w.wantFinished("b")
	w.send(sized("b", 2, ask("b"))...)
	w.settle()
	w.wantFinished("b", "2 map[completed:2]")
}

func TestOnlyTheLastMessageNeedGiveTheSize(t *testing.T) {
	w := start(t, setup{})
	w.send(inBatch("b", ask("last week"))...)
	w.settle()
	w.after(7 * day)
	w.send(inBatch("b", ask("a"), ask("b"))...)
	w.settle()
	w.send(sized("b", 3, ask("c"))...)
	w.tick()
	w.wantFinished("b")
	w.settle()
	w.wantFinished("b", "3 map[completed:3]")
	w.wantBatch("b", "3 3 map[completed:3] true")
}

func TestABatchWhoseRequestsNeverAllComeFreesItsNameInTheEnd(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 5, ask("a"))...)
	w.settle()
	w.after(w.cfg.MaxWait + w.cfg.Retention + time.Hour)
	w.send(sized("b", 1, ask("b"))...)
	w.settle()
	w.wantFinished("b", "1 map[completed:1]")
}

func TestALargeBatchThatArrivesAtOnceFinishesOnceThoughTheTopicWasDown(t *testing.T) {
	atScale(t)
	w := start(t, setup{})
	w.sendAtOnce(sized("b", 300, askMany(300)...)...)
	w.topic.down.Store(true)
	w.during(10 * time.Minute)
	w.topic.down.Store(false)
	w.settle()
	w.during(time.Minute)
	w.wantFinished("b", "300 map[completed:300]")
}

func TestACorrectionAfterTheEventBringsAnotherAndLeavesTheNameFree(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 2, ask("a"), askAt("b", "shop", "public.nothing"))...)
	w.settle()
	w.send(sized("b", 2, ask("b"))...)
	w.wantBatch("b", "2 2 map[completed:1 pending:1] false")
	w.settle()
	w.send(sized("b", 1, ask("next night"))...)
	w.settle()
	w.wantFinished("b", "2 map[completed:1 rejected:1]", "2 map[completed:2]", "1 map[completed:1]")
}

func TestACancelFreesTheNameOfABatchWhoseRequestsNeverAllCame(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 2, ask("a"))...)
	w.send(events.Message{Action: events.ActionCancel, Batch: "b"})
	w.send(sized("b", 2, ask("b"), ask("c"))...)
	w.settle()
	w.wantFinished("b", "2 map[completed:2]")
	w.wantBatch("b", "2 2 map[completed:2] true")
}

func TestABatchThatGoesOnWithoutASizeOutlastsItsRequests(t *testing.T) {
	w := start(t, setup{})
	w.send(sized("b", 1, ask("a"))...)
	w.settle()
	w.after(35 * day)
	w.send(inBatch("b", ask("b"))...)
	w.settle()
	found, err := w.store.Get(w.Context(), records.ChoreKey(backfill.BatchKey("b")))
	w.must(err)
	w.check(found[0].Expires.After(w.Now().Add(w.cfg.Retention)), "the batch's record expires at %v", found[0].Expires)
}
