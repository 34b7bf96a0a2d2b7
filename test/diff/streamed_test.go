package diff

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	_ "modernc.org/sqlite"
)

// streamed is a source, and backfiller dev with its copy in the BigQuery stand-in.
type streamed struct {
	source database
	env    []string
	// copied is the file that the stand-in shows, and copyFile its path.
	copied   *sql.DB
	copyFile string
}

// hundredRows is the table t, for a test that needs no other.
var hundredRows = map[engine][]string{
	postgres: {
		"CREATE TABLE t (id int PRIMARY KEY, n int, email text)",
		"INSERT INTO t SELECT i, 0, i || '@example.com' FROM generate_series(1, 100) i",
	},
	mysql: {
		"CREATE TABLE t (id int PRIMARY KEY, n int, email text)",
		"INSERT INTO t SELECT i, 0, CONCAT(i, '@example.com') FROM " + mysqlSeries(100),
	},
}

// mysqlSeries is a table whose column i counts from 1. MySQL 5.7 has no WITH.
func mysqlSeries(count int) string {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = "SELECT " + strconv.Itoa(i+1) + " AS i"
	}
	return "(" + strings.Join(rows, " UNION ALL ") + ") AS series"
}

// newStreamed runs a script on a new source, and starts dev on it.
func newStreamed(t *testing.T, e engine, script ...string) streamed {
	t.Helper()
	source := newDatabase(t, e)
	source.run(t, script...)
	return startDev(t, source)
}

func (db database) run(t *testing.T, script ...string) {
	t.Helper()
	for _, statement := range script {
		switch {
		case db.spanner == nil:
			execute(t, db.DB, statement)
		case strings.HasPrefix(statement, "CREATE"):
			db.spanner.Define(statement)
		default:
			db.spanner.Exec(statement)
		}
	}
}

// startDev runs backfiller dev until the test ends.
func startDev(t *testing.T, source database, flags ...string) streamed {
	t.Helper()
	env := []string{
		"BACKFILLER_REQUESTED_BY=on-call", "BACKFILLER_POLL=20ms", "BACKFILLER_COOLDOWN=0s",
		"BACKFILLER_MAX_RUNNING=50", "BACKFILLER_API_BUDGET=1000000",
	}
	env = append(env, source.env()...)
	line := []string{"dev", "--json", "--port=0", "--job-time=10ms", "--dir", t.TempDir(), "--source", source.url.String()}
	cmd := command(t, env, append(line, flags...)...)
	cmd.Stderr = os.Stderr
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.
	output := bufio.NewReader(pipe)
	first, err := output.ReadBytes('\n')
	must(t, err)
	go func() { _, _ = io.Copy(io.Discard, output) }()
	var dev struct {
		Destination string
		Env         []string
	}
	must(t, json.Unmarshal(first, &dev))
	copied := open(t, "sqlite", dev.Destination+"?_pragma=busy_timeout(10000)&_pragma=synchronous(off)")
	return streamed{source, append(env, dev.Env...), copied, dev.Destination}
}

// line is the start of a command line for one table. The arguments may name another source.
func (s streamed) line(table string, args ...string) []string {
	if !slices.Contains(args, "--source") {
		args = append(args, "--source", s.source.url.String())
	}
	return append(args, "--table", s.source.qualified(table))
}

func (s streamed) diff(t *testing.T, table string, args ...string) findings {
	t.Helper()
	return runDiff(t, s.env, s.line(table, args...)...).tables[table]
}

// backfill has the rows of t that meet a condition copied.
func (s streamed) backfill(t *testing.T, where string) {
	t.Helper()
	submit := command(t, s.env, "submit", "--wait", "--timeout=5m", "--table", s.source.qualified("t"), "--where", where)
	if out, err := submit.CombinedOutput(); err != nil {
		t.Fatalf("backfilling %s: %v\n%s", where, err, out)
	}
}

// wantRows checks the result, the wrong rows and the columns that were not compared.
func wantRows(t *testing.T, got findings, result string, wrong []wrongRow, notCompared ...string) {
	t.Helper()
	if got.Result != result || !slices.Equal(got.NotCompared, notCompared) {
		t.Errorf("got %s without %q, want %s without %q. %s", got.Result, got.NotCompared, result, notCompared, got.Message)
	}
	if difference := cmp.Diff(wrong, got.Wrong, inAnyOrder, cmpopts.EquateEmpty()); difference != "" {
		t.Errorf("wrong rows (-want +got):\n%s", difference)
	}
}

func changed(key rowKey, columns ...string) wrongRow {
	return wrongRow{Key: key, Kind: "changed", Columns: columns}
}

func repaired(key rowKey, columns ...string) wrongRow {
	return wrongRow{Key: key, Kind: "changed", Columns: columns, Repaired: true}
}
