package page_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// billed counts reads as Firestore bills them.
type billed struct {
	store.Store
	reads atomic.Int64
}

func (b *billed) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	b.reads.Add(int64(len(keys)))
	return b.Store.Get(ctx, keys...)
}

func (b *billed) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	found, err := b.Store.List(ctx, q)
	b.reads.Add(int64(max(1, len(found))))
	return found, err
}

func (b *billed) Count(ctx context.Context, r store.Range) (int, error) {
	n, err := b.Store.Count(ctx, r)
	b.reads.Add(int64(max(1, (n+999)/1000)))
	return n, err
}

// crowdedStore returns 10,000 audited tables, one with 400 nights, and 100,000 requests, laid out to cost the most.
// Each that waits has a table and a source of its own, the chart covers each that has ended, and nearly all are in the
// batches shown.
func crowdedStore(t *testing.T) store.Store {
	const running, waiting, ended, total = 100, 900, 200, 100_000
	s, copied := memstore.New(), []store.Key{}
	build(t, s, func(b builder) {
		b.Heartbeat().At = now
		for i := range running + waiting + ended {
			on, age := target(fmt.Sprint("s", i), fmt.Sprint("public.t", i)), time.Duration(i)*time.Second
			data := events.Request{ID: fmt.Sprint("r", i), State: events.StateQueued, Batch: fmt.Sprint("b", i)}
			switch {
			case i < running:
				data.State, data.Batch, on.Stream = events.StateActive, fmt.Sprint("b", i%6),
					target(fmt.Sprint("s", i%12), "").Stream
				b.run(b.request(on, age, data), 10)
			case i < running+waiting:
				if i%5 > 0 {
					data.Labels, data.State = map[string]string{"most": "yes"},
						[]events.State{events.StateQueued, events.StatePending}[i%2]
				}
				b.wait(b.request(on, age, data))
			default:
				data.State, data.Batch = []events.State{events.StateCompleted, events.StateFailed, events.StateCancelled}[i%3],
					fmt.Sprint("b", i%6)
				b.request(on, time.Duration(1+i%23)*time.Hour, data)
				copied = append(copied, records.RequestKey(backfill.RequestKey(data.ID)))
			}
		}
	})
	// The rest are copies under other keys, which saves encoding them.
	originals, err := s.Get(t.Context(), copied...)
	must(t, err)
	for i, original := range originals {
		writes := make([]store.Write, (total-running-waiting)/ended-1)
		for j := range writes {
			writes[j].Record = original
			writes[j].Key.ID, writes[j].Version = fmt.Sprintf("copy-%03d-%03d", i, j), 0
		}
		_, err := s.Commit(t.Context(), writes...)
		must(t, err)
	}
	tables := make([]audited, 10_000)
	for i := range tables {
		tables[i] = audited{"shop", fmt.Sprint("public.t", i), ledger.Compared, "d"}
	}
	auditOf(t, s, 1, tables)
	auditOf(t, s, 400, []audited{{"shop", "public.old", ledger.Compared, "r"}})
	if n := records.View(t.Context(), s, noLog).CountHistory(records.AllHistory(), time.Time{}, time.Time{}); n != total {
		t.Fatalf("the store has %d requests", n)
	}
	return s
}

func TestAnIdleOverviewTakesUnder100Reads(t *testing.T) {
	s := &billed{Store: memstore.New()}
	code := get(statusOf(s), "/").Code
	t.Logf("%d reads", s.reads.Load())
	if code != http.StatusOK || s.reads.Load() >= 100 {
		t.Errorf("got %d", code)
	}
}

func TestNoViewOrListTakesOver500Reads(t *testing.T) {
	t.Parallel()
	s := &billed{Store: crowdedStore(t)}
	h := statusOf(s)
	costs := func(target, shows string) {
		s.reads.Store(0)
		answer := get(h, target)
		reads := s.reads.Load()
		t.Logf("%3d reads: %s", reads, target)
		if answer.Code != http.StatusOK || reads > 500 || !strings.Contains(answer.Body.String(), shows) {
			t.Errorf("%s: got %d after %d reads, and wanted %q in %.300s", target, answer.Code, reads, shows, answer.Body)
		}
	}
	costs("/", "12 of 100 jobs")
	costs("/?view=request&id=r500", "public.t500")
	costs("/?view=tables&pageSize=1000", "10,000")
	costs("/?view=table&table=old", "Older comparisons")
	costs("/comparisons?pageSize=1000", `"nextPageToken"`)
	for _, search := range []string{
		"", "state=queued", "state=queued,pending", "state=queued,pending&label=most%3Dyes", "waiting=any", "waiting=paused",
		"stream=nothing", "since=20h",
		"state=queued,pending,failed,stopped,expired,rejected,completed", "batch=b0", "batch=b1&stream=nothing",
		"table=" + url.QueryEscape("public.t1100"),
	} {
		costs("/requests?pageSize=1000&"+search, `"nextPageToken"`)
		costs("/?view=history&pageSize=1000&"+search, `rel="next"`)
	}
}

// Without the version, each of an hour's 360 refreshes would take what the first does.
func TestATabOnWhichNothingChangesTakesUnder3000ReadsAnHour(t *testing.T) {
	s, clock := &billed{Store: busyStore(t)}, now
	build(t, s, func(b builder) {
		b.Heartbeat().At = now.Add(time.Hour)
	})
	h := handler.Status(status.Reader{Store: s, Now: func() time.Time { return clock }, Log: noLog}, noLog)
	version := ""
	refresh := func() (changed bool) {
		answer, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("If-None-Match", version)
		h.ServeHTTP(answer, r)
		if found := regexp.MustCompile(`data-version="([^"]*)"`).FindStringSubmatch(answer.Body.String()); found != nil {
			version = html.UnescapeString(found[1])
		}
		return answer.Code != http.StatusNotModified
	}
	refresh()
	s.reads.Store(0)
	for range 360 {
		clock = clock.Add(10 * time.Second)
		refresh()
	}
	t.Logf("%d reads", s.reads.Load())
	if s.reads.Load() >= 3000 {
		t.Fail()
	}
	for what, change := range map[string]func(){
		"a request": func() {
			build(t, s, func(b builder) {
				b.request(target("shop", "a"), 0, events.Request{ID: "new", State: events.StateFailed})
			})
		},
		"a resume":     func() { build(t, s, func(b builder) { b.Pauses().All = nil }) },
		"a comparison": func() { auditOf(t, s, 1, []audited{{"shop", "a", ledger.Compared, "d"}}) },
		"no ticks":     func() { build(t, s, func(b builder) { b.Heartbeat().At = now }) },
	} {
		change()
		if !refresh() || refresh() {
			t.Errorf("%s did not bring one refresh", what)
		}
	}
}
