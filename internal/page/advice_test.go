package page_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/memstore"
)

func TestEachBadEndHasItsCauseAndANextStepThatWorks(t *testing.T) {
	const completed, failed, rejected = events.StateCompleted, events.StateFailed, events.StateRejected
	s := memstore.New()
	build(t, s, func(b builder) {
		put := func(id string, state events.State, retryOf string) {
			b.request(target("shop", "a"), 0, events.Request{ID: id, State: state, RetryOf: retryOf})
		}
		for _, id := range []string{"Ana's fix #2", "-x", "two\nlines", "mended", "mending", "stubborn", "old"} {
			put(id, failed, "")
		}
		b.Request(backfill.RequestKey("old")).KeepsFilter = false
		put("stopped", events.StateStopped, "")
		put("mended/1", failed, "mended")
		put("mended/2", completed, "mended/1")
		put("mending/1", events.StateActive, "mending")
		put("stubborn/1", failed, "stubborn")
		b.request(target("shop", "a"), 0, events.Request{ID: "typo", State: rejected, Reason: events.ReasonColumnNotFound})
		b.message("broken", completed, failed, rejected)
		b.message("refused", completed, rejected)
		b.message("healed", completed, failed)
		put("healed/again", completed, "healed/public.t1")
	})
	for id, want := range map[string]string{
		"Ana's fix #2": `Next step To run what is left: backfiller retry 'Ana'\''s fix #2'`,
		"-x":           "backfiller retry -- -x",
		"two\nlines":   `backfiller retry $'two\nlines'`,
		"stopped":      "Someone else stopped the job Next step To run what is left: backfiller retry stopped",
		"old":          "Submit it again with a new ID.",
		"mended":       "Nothing is left to do: its retry mended/2 has completed.",
		"mending":      "Wait for its retry mending/1, which is active.",
		"stubborn":     "Its retry stubborn/1 has ended as failed. To run what is left: backfiller retry stubborn",
		"typo":         "No such column COLUMN_NOT_FOUND Next step It never ran. Correct it",
		"broken":       "backfiller retry --batch broken",
		"refused":      "backfiller list --batch refused --state rejected",
		"healed":       "TABLES_INCOMPLETE Next step Nothing is left to do: each of its tables has completed since.",
	} {
		wantText(t, statusOf(s), "/?view=request&id="+url.QueryEscape(id), http.StatusOK, want)
	}
}

func TestARowSaysWhoSentRetriedAndCancelled(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		on := target("shop", "a")
		b.request(on, time.Hour, events.Request{
			ID: "a", State: events.StateCancelled, RequestedBy: "nightly", CancelledBy: "dba", CancelNote: "load",
		})
		b.request(on, 0, events.Request{ID: "b", State: events.StateCompleted, RetryOf: "a", RequestedBy: "on-call"})
	})
	wantText(t, statusOf(s), "/?view=history", http.StatusOK,
		"Sent by nightly Cancelled by dba: load Retried by on-call as b completed")
}

func TestAMessageWithAPartialTableIsNotPlainGreen(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		b.message("all", events.StateCompleted, events.StateCompleted)
		b.Batch(backfill.BatchKey("all")).Round.Verified = map[events.VerificationResult]int{
			events.VerificationConfirmed: 1, events.VerificationPartial: 1,
		}
	})
	wantText(t, statusOf(s), "/", http.StatusOK, "Latest completed All completed all 1 partial")
	wantText(t, statusOf(s), "/?view=history", http.StatusOK, "completed all 1 partial")
	wantText(t, statusOf(s), "/?view=request&id=all", http.StatusOK, "completed 1 partial")
	if strings.Contains(get(statusOf(s), "/?view=request&id=all").Body.String(), "Next step") {
		t.Error("a message that has completed has advice")
	}
}
