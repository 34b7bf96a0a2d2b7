package probe_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// In these tests the emulator hands each filter to a real database, as Datastream may.

func TestMain(m *testing.M) { testenv.Main(m) }

// prepare runs a script that makes the database's only table.
func prepare(t *testing.T, client *exec.Cmd) {
	t.Helper()
	if out, err := client.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestOnPostgreSQL(t *testing.T) {
	prepare(t, testenv.Psql(t, "-c", `DROP TABLE IF EXISTS orders;
		CREATE TABLE orders (id int PRIMARY KEY, note text, made timestamp, "paidAt" timestamptz, tags jsonb);
		INSERT INTO orders VALUES (1, NULL, '2026-06-01', '2026-06-01', NULL), (2, 'note', '2026-06-01', '2026-06-01',
			'[]')`))
	f := setUp(t, emulator.Stream{SourceURL: testenv.Postgres(t)}, emulator.Unknowns{})
	f.config.Column = "NOTE"
	wantAnswers(t, f.finish(), answers{
		probe.Types: "some unrecognised", probe.UnknownColumn: "fails the job", probe.WithOffset: "accepted",
		probe.WithoutOffset: "accepted",
	})
}

func TestOnMySQL(t *testing.T) {
	prepare(t, testenv.MySQLClient(t, "-e", `DROP TABLE IF EXISTS test.orders;
		CREATE TABLE test.orders (id int PRIMARY KEY, note varchar(20), made datetime, paid timestamp, `+"`order`"+` int);
		INSERT INTO test.orders VALUES (1, NULL, '2026-06-01', '2026-06-01', NULL), (2, 'note', '2026-06-01', '2026-06-01',
			2)`))
	stream := emulator.Stream{SourceURL: testenv.MySQLURL(t)}

	t.Run("double quotes do not name a column", func(t *testing.T) {
		f := setUp(t, stream, emulator.Unknowns{})
		wantAnswers(t, f.finish(), answers{
			probe.DoubleQuotes: "not a column", probe.Backslash: "an escape", probe.UnknownColumn: "fails the job",
			probe.WithOffset: "accepted", probe.WithoutOffset: "accepted",
		})
		equal(t, "tried the reserved name", f.sent("AND orders.order IS NULL"), true)
	})
	t.Run("a check of names before the source does not hide that", func(t *testing.T) {
		f := setUp(t, stream, quick)
		f.RefuseStarts(rejecting("no_such"))
		got := finding(f.finish(), probe.DoubleQuotes)
		equal(t, "answer", got.Answer, probe.NotSeen)
		equal(t, "MySQL refused a string after a dot", strings.Contains(got.Detail, "error in your SQL syntax"), true)
	})
	t.Run("a column that is given in double quotes matches no row", func(t *testing.T) {
		f := setUp(t, stream, quick)
		f.config.Column = `"note"`
		equal(t, "answer", finding(f.finish(), probe.DoubleQuotes).Answer, probe.NamesNoColumn)
	})
}

// The emulator cannot hand a filter to Spanner, so this checks directly what the probe's reasoning needs of it.
func TestOnSpannerDoubleQuotesPassAloneButNotBesideADot(t *testing.T) {
	db := testenv.Spanner(t, "CREATE TABLE orders (id INT64, note STRING(MAX)) PRIMARY KEY (id)")
	for name, valid := range map[string]bool{`orders.note`: true, `"no_such_column"`: true, `"orders"."note"`: false,
		`orders."note"`: false} {
		_, err := db.Query("SELECT id FROM orders WHERE " + name + " IS NULL")
		equal(t, name+" is valid", err == nil, valid)
	}
}
