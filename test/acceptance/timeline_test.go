package acceptance

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/backfiller/backfiller/internal/store/status"
)

func TestALongTimelineKeepsItsBeginningAndItsEnd(t *testing.T) {
	const first, last = 8, 24
	w := start(t, setup{})
	w.send(askInParts("a", 50))
	w.settle()
	var published []status.Step
	for _, e := range w.topic.history("a") {
		published = append(published, status.Step{
			Sequence: e.Request.Sequence, Time: e.Time, State: e.Request.State, Done: e.Request.Progress.Done,
		})
	}
	detail, _, err := status.Reader{Store: w.store, Now: w.Now,
		Log: slog.New(slog.DiscardHandler)}.Detail(w.Context(), "a")
	w.must(err)
	equal(w, "the events left out", detail.TimelineOmitted, len(published)-first-last)
	equal(w, "the timeline", fmt.Sprint(detail.Timeline),
		fmt.Sprint(append(published[:first], published[len(published)-last:]...)))
}
