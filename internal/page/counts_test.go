package page_test

import (
	"fmt"
	"html"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomStore has batches whose names were used before, every state and result, pauses, and an audit.
func randomStore(t *testing.T, random *rand.Rand) store.Store {
	s := memstore.New()
	build(t, s, func(b builder) {
		b.Pauses().All = []backfill.Pause{{ID: "p", Scope: backfill.Scope{Stream: "billing"}}}
		for i := range random.IntN(400) {
			data := events.Request{
				ID: fmt.Sprint("r", i), State: pick(random, status.States()...), Batch: pick(random, "", "a", "b", "c d"),
			}
			if data.State == events.StateCompleted && random.IntN(2) == 0 {
				data.Verification = &events.Verification{Result: pick(random, status.Verifications()...)}
			}
			on := target(pick(random, "shop", "billing"), fmt.Sprint("public.t", random.IntN(30)))
			r := b.request(on, time.Duration(random.Int64N(int64(30*time.Hour))), data)
			if !data.State.Final() {
				pick(random, b.wait, func(r *backfill.Request) { b.run(r, 3) })(r)
			}
			if data.Batch == "" {
				continue
			}
			r.InBatch.Round = pick(random, -1, 1, 2, 2)
			batch := b.Batch(backfill.BatchKey(data.Batch))
			if batch.Name == "" {
				batch.Name = data.Batch
				batch.Round = backfill.Round{
					Number: 2, Size: 500, Finished: true, Conflicts: random.IntN(2), Verified: map[events.VerificationResult]int{},
				}
			}
			if r.InBatch.Round == 2 && data.Verification != nil {
				batch.Round.Verified[data.Verification.Result]++
			}
		}
	})
	var tables []audited
	for i := range random.IntN(120) {
		kind := pick(random, ledger.Compared, ledger.Compared, ledger.Uncovered, ledger.Skipped, ledger.Gone)
		tables = append(tables, audited{
			"shop", fmt.Sprint("t", i), kind, pick(random, "m", "r", "d", "u", "du", "..", "d.."),
		})
	}
	auditOf(t, s, 3, tables)
	return s
}

var (
	countLink = regexp.MustCompile(`<a [^>]*?href="([^"]*)" data-count>(.*?)</a>`)
	nextLink  = regexp.MustCompile(`rel="next" href="([^"]*)"`)
	digits    = regexp.MustCompile(`[0-9]+`)
)

// rowsBehind follows a link to its last page. The first page must have rows, if any has.
func rowsBehind(t *testing.T, h http.Handler, link string) (rows int) {
	for first := true; ; first = false {
		body := get(h, "/"+html.UnescapeString(link)).Body.String()
		rows += strings.Count(body, "<li data-key")
		next := nextLink.FindStringSubmatch(body)
		if next == nil {
			return rows
		} else if first && rows == 0 {
			t.Errorf("%s opens an empty page", link)
		}
		link = next[1]
	}
}

func TestEveryCountEqualsTheRowsBehindItsLinkAndWhatStatusSays(t *testing.T) {
	t.Parallel()
	links := 0
	for seed := range uint64(15) {
		s := randomStore(t, rand.New(rand.NewPCG(seed, 0)))
		h, reader := statusOf(s), status.Reader{Store: s, Now: func() time.Time { return now }, Log: noLog}
		for _, link := range countLink.FindAllStringSubmatch(get(h, "/").Body.String(), -1) {
			text := markup.ReplaceAllString(link[2], "")
			count, err := strconv.Atoi(digits.FindString(text))
			must(t, err)
			rows := rowsBehind(t, h, link[1])
			if rows < count || rows > count && !strings.HasSuffix(text, "or more") {
				t.Errorf("seed %d: %q leads to %d rows at %s", seed, text, rows, link[1])
			}
			links++
		}
		failures, err := reader.Count(t.Context(), records.Failed, now.Add(-status.RecentTime))
		must(t, err)
		overview, err := reader.Overview(t.Context(), 1000)
		must(t, err)
		wantText(t, h, "/", http.StatusOK,
			fmt.Sprint("Failures, last day ", failures, " Outcomes"),
			fmt.Sprint("Unfinished requests ", len(overview.Requests), " Completed"))
		for _, name := range []string{"a", "b"} {
			batch, _, err := reader.Batch(t.Context(), name)
			must(t, err)
			shown, err := reader.BatchProgress(t.Context(), name)
			must(t, err)
			if fmt.Sprint(shown.States) != fmt.Sprint(batch.States) {
				t.Errorf("seed %d: the page has %v of %s, and status %v", seed, shown.States, name, batch.States)
			}
		}
	}
	if links < 500 {
		t.Errorf("only %d links were followed", links)
	}
}
