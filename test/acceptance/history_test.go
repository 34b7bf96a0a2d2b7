package acceptance

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// pages follows GET /requests to its end, and returns the IDs on each page.
func (w *world) pages(query string) (pages [][]string) {
	w.Helper()
	for token := ""; len(pages) == 0 || token != ""; {
		list, code := get[events.RequestList](w, "/requests?"+query+strings.TrimSuffix("&pageToken="+token, "&pageToken="))
		if code != 200 || len(pages) == 100 {
			w.Fatalf("page %d of %s was answered with %d", len(pages)+1, query, code)
		}
		var ids []string
		for _, r := range list.Requests {
			ids = append(ids, r.ID)
		}
		pages, token = append(pages, ids), list.NextPageToken
	}
	return pages
}

// listed returns the IDs on all the pages, sorted.
func (w *world) listed(query string) string {
	w.Helper()
	return strings.Join(slices.Sorted(slices.Values(slices.Concat(w.pages(query)...))), " ")
}

func TestRequestsAreFoundByStateTimeStreamTableBatchAndLabel(t *testing.T) {
	w := start(t, setup{env: "MAX_ATTEMPTS=1", streams: []emulator.Stream{
		{ID: "shop", Tables: emulator.Tables(orders, customers)}, {ID: "crm", Tables: emulator.Tables(orders)},
	}})
	w.datastream.FailJobs(poison("failed"))
	labelled := askAt("labelled", "shop", customers)
	labelled.Labels = map[string]string{"team": "payments"}
	w.send(inBatch("b", ask("failed"), labelled)...)
	w.send(askAt("elsewhere", "crm", orders), askAt("rejected", "shop", "public.nothing"), cancel("no such request"))
	w.settle()
	w.pass(time.Hour)
	since := url.QueryEscape(w.Now().Format(time.RFC3339))
	w.send(ask("running"), ask("waiting"))

	for query, want := range map[string]string{
		"":                                    "elsewhere failed labelled rejected running waiting",
		"state=failed":                        "failed",
		"state=failed&state=queued":           "failed waiting",
		"state=failed&state=queued&batch=b":   "failed",
		"since=" + since:                      "running waiting",
		"stream=crm":                          "elsewhere",
		"table=PUBLIC.orders&state=completed": "elsewhere",
		"table=public.orders&stream=" + shop:  "failed running waiting",
		"batch=b":                             "failed labelled",
		"batch=b&table=public.customers":      "labelled",
		"label=team%3Dpayments":               "labelled",
		"label=team%3Dsales":                  "",
	} {
		equal(w, "the requests with "+query, w.listed(query), want)
	}
	w.settle()
}

func TestPagesHoldEachRequestOnceWithTheLatestChangeFirst(t *testing.T) {
	w := start(t, setup{})
	w.pause(events.Message{})
	w.send(askMany(5)...)
	w.send(events.Message{ID: "bad"}, cancel("r3"), cancel("r0"))
	equal(w, "the pages", fmt.Sprint(w.pages("pageSize=2")), "[[r0 r3] [bad r4] [r2 r1]]")
	equal(w, "the pages of three states", fmt.Sprint(w.pages("pageSize=4&state=queued&state=rejected&state=cancelled")),
		"[[r0 r3 bad r4] [r2 r1]]")
	w.resume(events.Message{})
	w.settle()
}

func TestASearchThatFindsLittleGivesShortPagesAndMissesNothing(t *testing.T) {
	w := start(t, setup{})
	w.leftUnfinished = true
	w.pause(events.Message{})
	w.send(askAt("rare", "other", orders), ask("common"))
	w.multiply("common", 600)
	var pages [][]string
	spent := w.store.measure(func() { pages = w.pages("stream=other") })
	equal(w, "the pages", fmt.Sprint(pages), "[[] [] [rare]]")
	atMost(w, "reads", spent.Read, 650)
}

func TestWhoAskedAndWhyReachEventsLogsAndStatus(t *testing.T) {
	w := start(t, setup{})
	by := func(who string, m events.Message) events.Message {
		m.RequestedBy, m.Note = who, "note of "+who
		return m
	}
	w.pause(by("pauser", events.Message{ID: "p"}))
	pauses, _ := get[events.Pauses](w, "/pauses")
	w.send(by("asker", ask("a")), by("canceller", cancel("a")))
	w.resume(by("resumer", events.Message{ID: "p"}))

	status, _ := get[events.Request](w, "/requests/a")
	for _, r := range []events.Request{w.latest("a"), status} {
		equal(w, "the request", fmt.Sprintln(r.RequestedBy, r.Note, r.CancelledBy, r.CancelNote),
			"asker note of asker canceller note of canceller\n")
	}
	var controls, logged []string
	for _, e := range w.topic.controls["p"] {
		controls = append(controls, e.Control.RequestedBy+": "+e.Control.Note)
	}
	equal(w, "the control events", fmt.Sprint(controls),
		"[pauser: note of pauser pauser: note of pauser resumer: note of resumer]")
	equal(w, "the pause", pauses.Pauses[0].RequestedBy, "pauser")
	for _, line := range slices.Concat(w.logged("request"), w.logged("control")) {
		logged = append(logged, line.text("requestedBy")+line.text("cancelledBy"))
		equal(w, "the note in a line", line.text("note"), "note of "+line.text("requestedBy"))
	}
	equal(w, "the log", fmt.Sprint(logged), "[asker askercanceller pauser pauser resumer]")
}
