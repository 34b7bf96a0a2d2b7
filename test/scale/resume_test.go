package scale

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, driver, dsn string, statements ...string) {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	must(t, err)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		must(t, err)
	}
}

func openTable(t testing.TB, url, name string, o sqlreader.Options) compare.Source {
	t.Helper()
	db, err := sqlreader.Open(t.Context(), url, o)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	table, err := db.Reader(t.Context(), "", name)
	must(t, err)
	return table
}

// finish takes a comparison to its end, and returns its wrong rows.
func finish(t testing.TB, c *compare.Comparison) (wrong []string) {
	t.Helper()
	for c.State().Phase != compare.Done {
		must(t, c.Advance(t.Context()))
	}
	if result := c.State().Result(); result.Reason != "" {
		t.Fatalf("%s: %s", result.Reason, result.Message)
	}
	for row, err := range c.Wrong() {
		must(t, err)
		wrong = append(wrong, fmt.Sprint(row.Kind, row.Key))
	}
	return wrong
}

// mortal is a source whose process is killed once it has given some rows.
type mortal struct {
	compare.Source
	given, killAt atomic.Int64
	kill          context.CancelFunc
}

func (m *mortal) Read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	return m.Source.Read(ctx, q, func(row compare.Row) error {
		if q.Keys == nil && m.given.Add(1) == m.killAt.Load() {
			m.kill()
		}
		return emit(row)
	})
}

func TestAScanThatIsKilledGoesOnFromItsLastChunk(t *testing.T) {
	const rows, chunk, kills = 6000, 50, 20
	const series = "WITH RECURSIVE k(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM k WHERE i < 99), " +
		"s(n) AS (SELECT 100 * a.i + b.i FROM k a, k b WHERE a.i < 60) "
	for i, c := range []struct {
		engine, columns, values string
		readers                 int
	}{
		{"pgx", "k bigint PRIMARY KEY", "n - 3000", 1},
		{"pgx", "k uuid PRIMARY KEY", "md5(n::text)::uuid", 4},
		{"pgx", `k text COLLATE "und-x-icu", j int, PRIMARY KEY (k, j)`, "substr('aBéZ _', 1 + n % 6, 1) || n / 7, n", 3},
		{"mysql", "k varchar(20) PRIMARY KEY", "CONCAT(SUBSTR('aBéZ_', 1 + n % 5, 1), n)", 4},
		{"mysql", "k binary(16), j int, PRIMARY KEY (j, k)", "UNHEX(LEFT(SHA2(n, 256), 32)), n % 3", 1},
	} {
		t.Run(fmt.Sprint(c.engine, " ", c.columns), func(t *testing.T) {
			t.Parallel()
			var url, dsn string
			if c.engine == "mysql" {
				url, dsn = testenv.MySQLURL(t), testenv.MySQL(t)
			} else {
				url, dsn = testenv.Postgres(t), testenv.Postgres(t)
			}
			name := fmt.Sprint("killed", i)
			script := strings.ReplaceAll(`CREATE TABLE @ (v int, `+c.columns+`);INSERT INTO @ `+series+
				`SELECT n, `+c.values+` FROM s;
				CREATE TABLE @_copy (v int, `+c.columns+`);INSERT INTO @_copy SELECT * FROM @ WHERE v % 1000 != 1;
				DELETE FROM @ WHERE v % 1000 = 2;UPDATE @_copy SET v = -1 WHERE v % 1000 = 3`, "@", name)
			run(t, c.engine, dsn, strings.Split(script, ";")...)
			o := sqlreader.Options{MaxChunkRows: chunk, Connections: c.readers}
			source := &mortal{Source: openTable(t, url, name, o)}
			ports := compare.Ports{Source: source, Copy: openTable(t, url, name+"_copy", o), Now: time.Now}
			open := func(method compare.Method) *compare.Comparison {
				comparison, err := compare.New(ports, compare.Options{
					Method: method, Rules: compare.Rules{Settle: new(time.Duration)},
				})
				must(t, err)
				t.Cleanup(comparison.Close)
				comparison.Readers = c.readers
				return comparison
			}
			want := finish(t, open(compare.ByRows))

			ports.Yield = func() bool { return true }
			source.given.Store(0)
			random, comparison := rand.New(rand.NewPCG(uint64(i), 0)), open(compare.BySums)
			must(t, comparison.Advance(t.Context()))
			for range kills {
				var ctx context.Context
				ctx, source.kill = context.WithCancel(t.Context())
				source.killAt.Store(source.given.Load() + 1 + random.Int64N(rows/kills))
				var saved bytes.Buffer
				for ctx.Err() == nil && comparison.State().Phase == compare.Scanning {
					saved.Reset()
					must(t, comparison.Save(&saved))
					_ = comparison.Advance(ctx) // What it does from here on is lost.
				}
				comparison = open(compare.BySums)
				must(t, comparison.Resume(&saved))
			}
			source.killAt.Store(0)
			if got := finish(t, comparison); len(want) != 18 || !slices.Equal(got, want) {
				t.Errorf("found %q, want the 18 of %q", got, want)
			}
			counted, again := comparison.State().Scan.Rows, source.given.Load()-comparison.State().Scan.Rows
			if counted != rows-6 || again == 0 || again > int64(kills*chunk*c.readers) {
				t.Errorf("counted %d rows, and read %d again", counted, again)
			}
		})
	}
}

func TestAScanCannotGoOnInAnotherOrder(t *testing.T) {
	url := testenv.Postgres(t)
	run(t, "pgx", url, "CREATE TABLE reordered AS SELECT n AS a, -n AS b FROM generate_series(1, 9) n",
		"ALTER TABLE reordered ADD PRIMARY KEY (b, a)")
	table := openTable(t, url, "reordered", sqlreader.Options{})
	column, _ := table.Table().Column("a")
	q := compare.Query{Source: table.Table(), Key: 1, Fields: []compare.Field{{Column: column}}}
	q.Range.After = compare.Cursor{Order: []string{"a", "b"}, Values: [][]byte{[]byte("3"), []byte("-3")}}
	err := table.Read(t.Context(), q, func(compare.Row) error { return nil })
	if err == nil || !strings.Contains(err.Error(), compare.ErrChanged.Error()) {
		t.Errorf("got %v", err)
	}
}
