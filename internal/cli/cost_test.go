package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// billedStore counts reads as Firestore bills them.
type billedStore struct {
	store.Store
	reads atomic.Int64
}

func (s *billedStore) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	s.reads.Add(int64(len(keys)))
	return s.Store.Get(ctx, keys...)
}

func (s *billedStore) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	found, err := s.Store.List(ctx, q)
	s.reads.Add(int64(max(1, len(found))))
	return found, err
}

func (s *billedStore) Count(ctx context.Context, r store.Range) (int, error) {
	n, err := s.Store.Count(ctx, r)
	s.reads.Add(int64(max(1, (n+999)/1000)))
	return n, err
}

func (s *billedStore) client() *client.Client {
	return &client.Client{Store: status.Reader{Store: s, Now: time.Now, Log: slog.New(slog.DiscardHandler)}}
}

// put stores requests whose latest events have these data, the first of them the oldest.
func (s *billedStore) put(
	t *testing.T, n int, data func(i int) events.Request, adjust func(*records.Tx, int, *backfill.Request),
) {
	t.Helper()
	const perCommit = 100
	began := time.Now().Add(-time.Hour)
	for first := 0; first < n; first += perCommit {
		tx := records.Begin(t.Context(), s.Store, new(records.Cache), slog.New(slog.DiscardHandler))
		for i := first; i < min(n, first+perCommit); i++ {
			d := data(i)
			d.Final = d.State.Final()
			encoded, _ := json.Marshal(d)
			r := tx.Request(backfill.RequestKey(d.ID))
			*r = backfill.Request{ID: d.ID, Batch: d.Batch, Ref: datastream.Ref{Table: d.Table}, Phase: backfill.Ended,
				KeepUntil: began.AddDate(0, 0, 30), Outbox: backfill.Outbox{
					Events: []backfill.Event{{Request: encoded}}, Sent: 1,
					Timeline: []backfill.Step{{Sequence: 1, State: d.State, Time: began.Add(time.Duration(i) * time.Millisecond)}},
				}}
			adjust(tx, i, r)
		}
		if err := tx.Commit(); err != nil {
			t.Fatal(err)
		}
	}
}

func quietProgram(out io.Writer) *program {
	return &program{Console: &console.Console{Out: out, Err: out, Now: time.Now}, flags: new(pflag.FlagSet)}
}

func TestAListTakesAtMost500ReadsAndSaysIfThereMayBeMore(t *testing.T) {
	const stored = 100_000
	s, states := &billedStore{Store: memstore.New()}, status.States()[:7]
	s.put(t, stored, func(i int) events.Request {
		return events.Request{ID: fmt.Sprint("r", i), State: states[i%len(states)], Table: fmt.Sprint("t", i%3), Batch: "b"}
	}, func(_ *records.Tx, i int, r *backfill.Request) { r.Retries = []string{fmt.Sprint("r", i/2)} })
	for _, flags := range []search{
		{}, {states: []string{"failures"}}, {states: []string{"failed", "stopped", "completed", "cancelled", "expired"}},
		{table: "t1", states: []string{"failed"}}, {batch: "b"}, {stream: "none"},
	} {
		var said strings.Builder
		q, err := flags.query(time.Now())
		s.reads.Store(0)
		if err == nil {
			err = quietProgram(&said).list(t.Context(), s.client(), &flags, q, status.DefaultListSize)
		}
		if err != nil || s.reads.Load() > 500 || !strings.Contains(said.String(), "there may be more") {
			t.Errorf("list %s: %d reads, %v, %s", flags.arguments(), s.reads.Load(), err, &said)
		}
	}
	found, err := s.client().Find(t.Context(), status.Query{Table: "t0", States: []events.State{events.StateRejected},
		Since: time.Now().Add(-2 * time.Hour)}, client.MaxFound)
	if want := stored/21 + 1; err != nil || len(found.Requests) != want || found.NextPageToken != "" {
		t.Errorf("--all found %d of %d: %v", len(found.Requests), want, err)
	}
}

func TestAWaitFor10000TablesCountsThemAndReadsThemOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tables, waited = events.MaxTables, time.Minute
		s := &billedStore{Store: memstore.New()}
		s.put(t, tables, func(i int) events.Request {
			d := events.Request{
				ID: fmt.Sprint("outage/t", i), State: events.StateCompleted, Table: fmt.Sprint("t", i), Batch: "outage",
			}
			if i%400 == 0 {
				d.State = events.StateFailed
			}
			return d
		}, func(*records.Tx, int, *backfill.Request) {})
		putParent := func(state events.State, phase backfill.RequestPhase) {
			s.put(t, 1, func(int) events.Request {
				return events.Request{ID: "outage", State: state, Tables: []string{"*"}, Progress: events.Progress{Total: tables}}
			}, func(tx *records.Tx, _ int, r *backfill.Request) {
				r.Phase, tx.Batch(backfill.BatchKey("outage")).Round = phase, backfill.Round{Size: tables, Finished: state.Final()}
			})
		}
		putParent(events.StateActive, backfill.Collecting)
		var said strings.Builder
		done := make(chan error)
		go func() { done <- quietProgram(&said).waitForIDs(t.Context(), s.client(), []string{"outage"}) }()
		time.Sleep(waited)
		synctest.Wait()
		whileRunning := s.reads.Load()
		putParent(events.StateFailed, backfill.Ended)
		wantPrinted(t, fmt.Sprint(<-done), "25 of 10,000 requests did not complete", "backfiller retry outage")
		if failed := strings.Count(said.String(), ": failed  t"); failed != 25 || whileRunning > 50*35 ||
			s.reads.Load()-whileRunning > tables+150 {
			t.Errorf("%d failures shown, after %d reads in %s and %d at the end", failed, whileRunning, waited,
				s.reads.Load()-whileRunning)
		}
	})
}
