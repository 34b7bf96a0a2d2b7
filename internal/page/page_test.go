package page_test

import (
	"context"
	"errors"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
)

var markup = regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>|<[^>]*>`)

// wantText checks a page's status, and that its text has each phrase. White space is ignored.
func wantText(t *testing.T, h http.Handler, target string, code int, phrases ...string) {
	t.Helper()
	answer := get(h, target)
	text := strings.Fields(html.UnescapeString(markup.ReplaceAllString(answer.Body.String(), " ")))
	if answer.Code != code {
		t.Errorf("%s: got %d: %s", target, answer.Code, text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(text, ""), strings.ReplaceAll(phrase, " ", "")) {
			t.Errorf("%s lacks %q: %s", target, phrase, text)
		}
	}
}

func TestTheOverviewShowsWhatRunsWaitsAndEnded(t *testing.T) {
	wantText(t, statusOf(busyStore(t)), "/", http.StatusOK,
		"Paused: billing Database failover until 10:00 26m ago by on-call · no job of Backfiller's runs there",
		"Jobs running 3 Unfinished requests 5 Completed, last day 267 Failures, last day 3",
		"Running now active outage-0303/public.orders public.orders · shop 9 of 12 parts Sent by on-call: "+
			"Replication slot lost at 02:10 for 4m 12s",
		"ticket-4821 high priority",
		"billing-db 0 of 2 in use shop-db 2 of 2 in use stock-db 1 of 4 in use",
		"public.refunds · shop The source has no free slot", "public.invoices · billing Held by a pause",
		"outage-0303 37 of 40 ended 36 completed 1 rejected 2 active 1 queued",
		"02:00 33 1 0 03:00 27 1 0 04:00 12 0 2",
	)
}

func TestARequestThatWaitsBetweenPartsIsShownWaiting(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		b.request(target("shop", "a"), time.Minute, events.Request{ID: "stepped", State: events.StateActive})
		b.run(b.request(target("shop", "a"), time.Second, events.Request{ID: "urgent", State: events.StateActive}), 1)
	})
	wantText(t, statusOf(s), "/", http.StatusOK, "Waiting All 1 Another job has the table: "+
		"1 active stepped a · shop Another job has the table 1m ago Latest failures")
}

func TestAVerificationsResultStandsBesideItsRequest(t *testing.T) {
	h := statusOf(busyStore(t))
	wantText(t, h, "/", http.StatusOK, "public.customers confirmed", "public.products partial")
	wantText(t, h, "/?view=history&state=completed", http.StatusOK,
		"public.products partial public.products · shop 1,187 of 1,204 rows refreshed")
	wantText(t, h, "/?view=request&id=outage-0303/public.products", http.StatusOK, "Result partial Some rows are older",
		"Rows 1,204 under the filter Refreshed 1,187 written since the job began Missing keys 0 Bytes billed 20 MiB")
}

func TestWhatIsNotVerifiedYetOrCouldNotBeShowsNoCounts(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		b.request(target("shop", "a"), time.Hour, events.Request{ID: "held", State: events.StateQueued})
		r := b.request(target("shop", "b"), time.Minute, events.Request{
			ID: "looking", State: events.StateActive, Reason: events.ReasonVerifying,
		})
		r.Phase, r.Checks = backfill.Verifying, &backfill.Checks{Next: now, Last: now}
		b.request(target("shop", "c"), time.Minute,
			events.Request{ID: "dear", State: events.StateCompleted, Verification: &events.Verification{
				Result: events.VerificationUnchecked, Reason: events.ReasonOverMaxBytes, Message: "Raise the cap.",
			}})
	})
	wantText(t, statusOf(s), "/", http.StatusOK, "queued held",
		"active looking b · shop Checking that its rows reached BigQuery")
	wantText(t, statusOf(s), "/?view=request&id=dear", http.StatusOK,
		"unchecked The query would cost too much OVER_MAX_BYTES Raise the cap. Bytes billed 0 B")
}

func TestAFinishedBatchCountsItsResults(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		b.request(target("shop", "a"), time.Minute, events.Request{ID: "a", State: events.StateCompleted, Batch: "night"})
		*b.Batch(backfill.BatchKey("night")) = backfill.Batch{Name: "night",
			KeepUntil: now.Add(time.Hour), Round: backfill.Round{
				Size: 3, Finished: true, Verified: map[events.VerificationResult]int{
					events.VerificationEmpty: 1, events.VerificationConfirmed: 2,
				},
			}}
	})
	for _, view := range []string{"/", "/?view=history&batch=night"} {
		wantText(t, statusOf(s), view, http.StatusOK, "Verified: 2 confirmed 1 empty")
	}
}

func TestARequestHasItsTimelineAndWhoAsked(t *testing.T) {
	wantText(t, statusOf(busyStore(t)), "/?view=request&id=+nightly-0303/movements", http.StatusOK,
		"failed The job failed JOB_FAILED", "backfiller retry nightly-0303/movements",
		"Requested by nightly-validation Note Row counts differ",
		"Datastream said BACKFILL_FAILED disk full while reading email = '[value]'",
		"49 events not kept active · 52 of 80 done", "failed · The job failed · 56 of 80 done 3 Mar 03:32:07",
	)
}

func TestEveryViewWarnsOnceTicksHaveStopped(t *testing.T) {
	s := memstore.New()
	wantText(t, statusOf(s), "/", http.StatusOK, "No tick has arrived yet")
	build(t, s, func(b builder) { b.Heartbeat().At = now.Add(-6 * time.Minute) })
	for _, target := range []string{"/", "/?view=history"} {
		wantText(t, statusOf(s), target, http.StatusOK, "Ticks have stopped The last one came 6m ago")
	}
	build(t, s, func(b builder) { b.Heartbeat().At = now.Add(-2 * time.Minute) })
	if strings.Contains(get(statusOf(s), "/").Body.String(), `id="ticks"`) {
		t.Error("it warns of a tick that is only late")
	}
}

type uncountable struct{ store.Store }

func (uncountable) Count(context.Context, store.Range) (int, error) {
	return 0, errors.New("inner detail")
}

func TestAViewThatCannotBeShownSaysWhy(t *testing.T) {
	h := statusOf(memstore.New())
	wantText(t, h, "/?view=request&id=nothing", http.StatusNotFound, "No request has this ID")
	wantText(t, h, "/?view=other", http.StatusNotFound, "There is no such view")
	wantText(t, h, "/?view=history&since=soon", http.StatusBadRequest, `"soon" is neither a time`, "Search")
	wantText(t, h, "/?view=history&batch=100%", http.StatusBadRequest, "Percent-encode")
	wantText(t, statusOf(uncountable{memstore.New()}), "/", http.StatusServiceUnavailable, "The store could not be read")
}

func TestNoViewShowsAFilterValue(t *testing.T) {
	s := busyStore(t)
	build(t, s, func(b builder) {
		quoting := []events.Error{{Reason: "TIMEOUT", Message: "email = '" + secret + "'"}}
		r := b.request(target("shop", "a"), 0, events.Request{ID: "of release 2", State: events.StateFailed, Errors: quoting})
		r.Errors[0].Redacted = false
	})
	h := statusOf(s)
	for _, target := range []string{
		"/", "/?view=history&state=failed,active", "/?view=request&id=of+release+2",
		"/?view=request&id=outage-0303/public.orders",
	} {
		if answer := get(h, target); answer.Code != http.StatusOK || strings.Contains(answer.Body.String(), secret) {
			t.Errorf("%s: got %d, %s", target, answer.Code, answer.Body)
		}
	}
	wantText(t, h, "/?view=request&id=of+release+2", http.StatusOK, "TIMEOUT", "backfiller status 'of release 2'")
}
