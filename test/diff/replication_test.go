package diff

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// silent is a reporter that only closes.
type silent struct{ runner.Reporter }

func (silent) Opened(*runner.Table)                 {}
func (silent) Stepping(*runner.Table)               {}
func (silent) Stepped(*runner.Table, compare.State) {}

// decodedChange matches what test_decoding prints of a change to t.
var decodedChange = regexp.MustCompile(
	`^table public\.t: (\w+): id\[integer\]:(\d+)(?: n\[integer\]:(\d+) email\[text\]:('.*'))?$`)

// consume copies all that a slot has, as Datastream would.
func consume(t *testing.T, source database, slot string, copied *sql.DB) {
	t.Helper()
	execute(t, source.DB, "SELECT pg_logical_emit_message(true, 'heartbeat', '')")
	rows, err := source.Query("SELECT data FROM pg_logical_slot_get_changes($1, NULL, NULL)", slot)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var data string
		must(t, rows.Scan(&data))
		switch c := decodedChange.FindStringSubmatch(data); {
		case c == nil:
		case c[1] == "DELETE":
			execute(t, copied, "DELETE FROM t WHERE id = "+c[2])
		default:
			execute(t, copied, fmt.Sprintf("REPLACE INTO t (id, n, email) VALUES (%s, %s, %s)", c[2], c[3], c[4]))
		}
	}
	must(t, rows.Err())
}

// The server, its slot and the readers are real. Only the clock is not: it jumps to whatever is due.
func TestAStalledSlotMakesNoLateRowWrong(t *testing.T) {
	t.Parallel()
	const slot, stall = "datastream", 20 * time.Minute
	primary, _ := testenv.PostgresWithStandby(t)
	source := newPostgres(t, primary)
	source.run(t, hundredRows[postgres]...)
	source.run(t, "SELECT pg_create_logical_replication_slot('"+slot+"', 'test_decoding')")
	stack, err := local.Start(t.Context(), local.Options{
		Dir: t.TempDir(), Source: source.url.String(), Log: slog.New(slog.DiscardHandler),
		Stream: func(s *emulator.Stream) { s.Slot = slot },
	})
	must(t, err)
	t.Cleanup(func() { must(t, stack.Close()) })
	copied := open(t, "sqlite", stack.Destination+"?_pragma=busy_timeout(10000)")
	execute(t, copied, "UPDATE t SET n = 9 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id) VALUES (200)")
	source.run(t, "UPDATE t SET n = 1 WHERE id BETWEEN 11 AND 20", "DELETE FROM t WHERE id = 30",
		"INSERT INTO t VALUES (101, 0, 'late')")

	var skipped atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }
	r := newRunner(t, stack, source, now)
	tables, err := r.Tables(t.Context(), []string{"public.t"})
	must(t, err)
	table := tables[0]
	defer table.Close()
	must(t, r.Open(t.Context(), table))
	for !table.IsDone() {
		skipped.Add(int64(max(0, table.State().Due.Sub(now()))))
		if time.Duration(skipped.Load()) >= stall {
			consume(t, source, slot, copied)
		}
		must(t, r.Step(t.Context(), table))
	}

	var wrong []string
	for row, err := range table.Wrong() {
		must(t, err)
		wrong = append(wrong, fmt.Sprint(row.Key[0], " ", row.Kind))
	}
	result := table.Result()
	if want := []string{"1 changed", "2 missing", "200 extra"}; !slices.Equal(wrong, want) || result.Reason != "" {
		t.Errorf("got %q, want %q: %+v", wrong, want, result)
	}
	if waited := time.Duration(skipped.Load()); result.Evidence != events.EvidenceSlot || waited > stall+time.Minute {
		t.Errorf("it waited %s, on the evidence %q", waited, result.Evidence)
	}
	if result.DeleteUpTo == nil {
		t.Errorf("a slot in use is no proof of the source: %v", result.NotDeletable)
	}
}

func newRunner(t *testing.T, stack *local.Stack, source database, now func() time.Time) *runner.Runner {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	catalog, err := client.OpenCatalog(ctx, now, stack.Datastream.Addr())
	must(t, err)
	t.Cleanup(func() { catalog.Close() })
	c := runner.Config{
		BigQuery: gcp.NewBigQuery(ctx, stack.BigQuery.Addr()), BigQueryOptions: bqreader.Options{MaxBytes: 1 << 30},
		Catalog: catalog,
		Metrics: gcp.NewMonitoring(ctx, now, stack.Datastream.RESTAddr()).Metrics,
		Options: compare.Options{Rules: compare.Rules{MaxPercent: 10}},
		Now:     now, Seed: rand.New(rand.NewPCG(1, 1)).Uint64, Reporter: silent{},
	}
	c.Stream, err = c.Catalog.Describe(ctx, local.Stream)
	must(t, err)
	c.Source, err = sqlreader.Open(ctx, source.url.String(), sqlreader.Options{})
	must(t, err)
	t.Cleanup(func() { c.Source.Close() })
	return runner.New(c)
}

func TestALaggingStandbyMakesNoRowExtra(t *testing.T) {
	t.Parallel()
	primaryURL, standbyURL := testenv.PostgresWithStandby(t)
	source := newPostgres(t, primaryURL)
	source.run(t, hundredRows[postgres]...)
	s := startDev(t, source)
	standby := withDatabase(t, standbyURL, strings.TrimPrefix(source.url.Path, "/"))
	control := open(t, "pgx", standbyURL)
	var written string
	must(t, source.QueryRow("SELECT pg_current_wal_lsn()").Scan(&written))
	execute(t, control, until("pg_last_wal_replay_lsn() >= '"+written+"'"))
	execute(t, control, "SELECT pg_wal_replay_pause()")
	if testenv.PostgresVersion() >= 14 { // An older one cannot say when the pause has taken effect.
		execute(t, control, until("pg_get_wal_replay_pause_state() = 'paused'"))
	}
	resume := func() { execute(t, control, "SELECT pg_wal_replay_resume()") }
	t.Cleanup(resume)
	source.run(t, "INSERT INTO t VALUES (101, 0, 'new'), (102, 0, 'new')")
	s.backfill(t, "id > 100")
	repeat(t, 50*time.Millisecond, func() error { // Datastream writes such heartbeats.
		_, err := source.Exec("SELECT pg_logical_emit_message(true, 'heartbeat', '')")
		return err
	})

	// The user's word that nothing lags is false. The backfill of the extra keys shows that.
	s.diffWithDeletes(t, nil, "--source", standby.String(), "--settle=1ms", "--repair").wantMismatch(t)

	if got := s.diff(t, "t", "--source", standby.String(), "--max-lag=500ms"); got.Reason != "COPY_BEHIND" ||
		got.Counts.Extra > 0 {
		t.Errorf("while it is paused, got %+v", got)
	}
	waited := false
	r := watchDiff(t, s.env, func(note string) {
		if strings.Contains(note, "a replica that is") {
			waited = true
			resume()
		}
	}, s.line("t", "--source", standby.String())...)
	wantRows(t, r.tables["t"], "match", nil)
	if !waited {
		t.Error("it did not wait for the standby")
	}
}
