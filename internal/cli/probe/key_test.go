package probe_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
)

// setUpKey prepares a probe of the order with the ID 3.
func setUpKey(t *testing.T, s emulator.Stream, unknowns emulator.Unknowns) (*fixture, *bigquery.Server) {
	t.Helper()
	t.Parallel()
	copied := source
	s.ID = "shop"
	if s.Destination == emulator.AppendOnly {
		copied = strings.Replace(source, " PRIMARY KEY", "", 1) + "; UPDATE orders SET id = rowid"
	}
	s, err := s.WithData(t.TempDir(), source, copied)
	must(t, err)
	f := &fixture{t: t, onSleep: func() {}}
	f.Emulator, err = emulator.Start(emulator.Config{
		Streams: []emulator.Stream{s}, Unknowns: unknowns, Now: f.Now, Pending: 100 * time.Millisecond,
		Active: 200 * time.Millisecond,
	})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	server, err := bigquery.Start(f.Emulator)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	f.options, f.config = gcp.ClientOptions(f.Addr()), probe.Config{
		Table:      datastream.Ref{Stream: f.StreamName("shop"), Table: "public.orders"},
		JobTimeout: 5 * time.Minute, Timeout: time.Hour, Poll: 5 * time.Second, Clock: f,
		Key: &probe.Key{
			Row: row("id", "3"), BigQuery: gcp.NewBigQuery(t.Context(), server.Addr()), Project: "acme", MaxBytes: 1 << 30,
		},
	}
	return f, server
}

func row(column, value string) events.Keys {
	return events.Keys{Columns: []string{column}, Values: [][]events.Value{{events.Text(value)}}}
}

func TestOneKeySettlesWhetherABackfillRefreshesItsRow(t *testing.T) {
	for name, c := range map[string]struct {
		stream   emulator.Stream
		unknowns emulator.Unknowns
		want     string
		queries  int
	}{
		"as assumed": {want: "refreshed, milliseconds", queries: 2},
		"append-only": {
			stream: emulator.Stream{Destination: emulator.AppendOnly}, want: "refreshed, milliseconds", queries: 2,
		},
		"stale": {stream: emulator.Stream{MaxStaleness: 15 * time.Minute}, want: "refreshed, milliseconds", queries: 2},
		"late":  {stream: emulator.Stream{Lag: 5 * time.Minute}, want: "refreshed, milliseconds", queries: 4},
		"not refreshed": {
			unknowns: emulator.Unknowns{OldSourceTimestamps: true}, want: "not refreshed, milliseconds", queries: 4,
		},
		"seconds": {
			unknowns: emulator.Unknowns{SourceTimestampUnit: time.Second}, want: "not seen, not milliseconds", queries: 4,
		},
		"microseconds": {
			unknowns: emulator.Unknowns{SourceTimestampUnit: time.Microsecond}, want: "not seen, not milliseconds", queries: 4,
		},
		"hard to follow": {
			unknowns: emulator.Unknowns{StaleReads: 3, ReformatEcho: true, StartTime: emulator.StartTimeAtActiveLeftOver},
			want:     "refreshed, milliseconds", queries: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, server := setUpKey(t, c.stream, c.unknowns)
			for run := 1; run <= 2; run++ { // The second finds the first's job, with the same filter.
				report, err := f.open().Run(t.Context())
				must(t, err)
				equal(t, "answers", fmt.Sprint(report.Findings[0].Answer, ", ", report.Findings[1].Answer), c.want)
				equal(t, "queries", server.Queries(), run*c.queries)
				equal(t, "bytes billed", report.BytesBilled, int64(c.queries)*10<<20)
				equal(t, "starts", f.Count(emulator.StartBackfillJob), run)
				equal(t, "rows copied", f.Object("shop", "public.orders").Job().Rows, 1)
			}
		})
	}
}

func TestAKeyThatCanSettleNothingStartsNoJob(t *testing.T) {
	for why, spoil := range map[string]func(*probe.Key, *bigquery.Server){
		`primary key is ["id"]`:    func(k *probe.Key, _ *bigquery.Server) { k.Row = row("note", "ab") },
		"writing the key's filter": func(k *probe.Key, _ *bigquery.Server) { k.Row = row("id", "3 OR 1 = 1") },
		"exactly one row":          func(k *probe.Key, _ *bigquery.Server) { k.Row = row("id", "99") },
		"more than --max-bytes":    func(_ *probe.Key, s *bigquery.Server) { s.Set(bigquery.Behaviour{TableBytes: 2 << 30}) },
		"had not ended": func(_ *probe.Key, s *bigquery.Server) {
			s.Set(bigquery.Behaviour{QueryTime: 2 * time.Hour})
		},
	} {
		t.Run(why, func(t *testing.T) {
			f, server := setUpKey(t, emulator.Stream{}, emulator.Unknowns{})
			f.config.Poll = 10 * time.Minute
			spoil(f.config.Key, server)
			report, err := f.open().Run(t.Context())
			wantError(t, err, why)
			equal(t, "answer", finding(report, probe.SourceTimestamp).Answer, probe.NotSeen)
			equal(t, "starts", f.Count(emulator.StartBackfillJob), 0)
		})
	}
}

func TestAStalenessBeyondTheTimeoutIsRefusedBeforeAnyCost(t *testing.T) {
	f, server := setUpKey(t, emulator.Stream{MaxStaleness: time.Hour}, emulator.Unknowns{})
	_, err := probe.Open(t.Context(), f.config, f.options...)
	wantError(t, err, "may need 1h15m0s")
	equal(t, "queries", server.Queries(), 0)
}
