package page_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/firestore"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// onEachStore runs a test in memory, and on Google's emulator of Firestore.
func onEachStore(t *testing.T, test func(*testing.T, store.Store)) {
	t.Run("memory", func(t *testing.T) { test(t, memstore.New()) })
	t.Run("firestore", func(t *testing.T) {
		project := fmt.Sprintf("p%x", strings.ToLower(t.Name()))[:28]
		s, err := firestore.Open(t.Context(), project, "(default)", gcp.ClientOptions(testenv.Firestore(t))...)
		must(t, err)
		t.Cleanup(func() { must(t, s.Close()) })
		test(t, s)
	})
}

// pagesOf returns the IDs on each page of a search.
func pagesOf(t *testing.T, h http.Handler, search string) (pages [][]string) {
	t.Helper()
	for token, more := "", true; more; more = token != "" {
		answer, list := get(h, "/requests?"+search+"&pageToken="+url.QueryEscape(token)), events.RequestList{}
		must(t, json.Unmarshal(answer.Body.Bytes(), &list))
		if answer.Code != http.StatusOK || list.Requests == nil || len(pages) > 1000 {
			t.Fatalf("%s: got %d, %s", search, answer.Code, answer.Body)
		}
		var ids []string
		for _, r := range list.Requests {
			ids = append(ids, r.ID)
		}
		pages, token = append(pages, ids), list.NextPageToken
	}
	return pages
}

func TestListFindsRequestsInPages(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		fillBusy(t, s)
		for search, want := range map[string]string{
			"state=failed&state=rejected":               "[[outage-0303/public.tags] [nightly-0303/movements]]",
			"state=queued,ACTIVE&stream=stock":          "[[ticket-4821]]",
			"since=100s&table=&label=":                  "[[ticket-4821] [outage-0303/public.payments]]",
			"since=2026-03-03T10:40:00+01:00":           "[[ticket-4821]]",
			"since=2026-03-03+09:40":                    "[[ticket-4821]]",
			"since=3+Mar+09:40:00+UTC":                  "[[ticket-4821]]",
			"since=2026-03-03&state=expired":            "[[check-07-00]]",
			"since=12H&state=expired&utm_source=mail":   "[[check-07-00]]",
			"since=6H&state=expired":                    "[[]]",
			"table=DBO.levels+":                         "[[ticket-4821]]",
			"table=levels":                              "[[ticket-4821]]",
			"batch=nightly-0303&state=queued":           "[[nightly-0303/invoices]]",
			"batch=outage-0303&verification=partial":    "[[outage-0303/public.products]]",
			"waiting=any":                               "[[nightly-0303/invoices] [outage-0303/public.refunds]]",
			"waiting=SOURCE_BUSY":                       "[[outage-0303/public.refunds]]",
			"label=team=data&label=check%3Drow-count":   "[[nightly-0303/movements]]",
			"label=team=data&label=check%3Dother-count": "[[]]",
		} {
			if got := fmt.Sprint(pagesOf(t, statusOf(s), "pageSize=1&"+search)); got != want {
				t.Errorf("%s: got %s, want %s", search, got, want)
			}
		}
	})
}

func TestASearchReachesItsRowsAtOnceBehindHundredsOfNewerOnes(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		many := map[string]string{"a": "1", "b": "1", "c": "1", "d": "1", "ticket": "7"}
		build(t, s, func(b builder) {
			on := target("shop", "public.orders")
			b.request(on, 3*time.Hour, events.Request{ID: "refused", State: events.StateRejected, Batch: "big", Labels: many})
			b.request(on, 2*time.Hour, events.Request{
				ID: "tagged", State: events.StateFailed, Labels: map[string]string{"team": "x", "ticket": "7"},
			})
			b.request(target("shop", "public.rare"), 2*time.Hour, events.Request{
				ID: "rare", State: events.StateFailed, Labels: map[string]string{"team": "x"},
			})
		})
		for _, data := range []events.Request{
			{State: events.StateCompleted, Batch: "big", Labels: map[string]string{"team": "x"}}, {State: events.StateRejected},
		} {
			build(t, s, func(b builder) {
				for i := range 600 {
					data.ID = fmt.Sprint(data.State, i)
					b.request(target("shop", "public.orders"), time.Duration(i)*time.Second, data)
				}
			})
		}
		h := statusOf(s)
		for search, want := range map[string]string{
			"batch=big&state=rejected":             "[[refused]]",
			"table=public.orders&label=ticket%3D7": "[[tagged refused]]",
			"table=rare&label=team%3Dx":            "[[rare]]",
			"table=orders&state=failed":            "[[tagged]]",
			"batch=big&label=ticket%3D7":           "[[refused]]",
		} {
			if got := fmt.Sprint(pagesOf(t, h, search)); got != want {
				t.Errorf("%s: got %s, want %s", search, got, want)
			}
		}
		wantText(t, h, "/?view=history&stream=other", http.StatusOK,
			"Others may. Searched back to 3 Mar 09:39:08. Older requests")
		wantText(t, h, "/?view=history&table=rare", http.StatusOK, "Searched to the end.")
	})
}
