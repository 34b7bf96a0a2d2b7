package main

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many seeds TestExportedKeysCopyExactlyTheirRows runs")
	firstSeed = flag.Uint64("seed", 0, "the first of those seeds")
	discover  = flag.Bool("discover", true, "the worker's BACKFILLER_DISCOVER in that test, which must fail without it")
)

// server is a real database and its own client.
type server struct {
	name, schema, nameQuote string
	url                     func(testing.TB) string
	client                  func(testing.TB, ...string) *exec.Cmd
	// reset removes the tables of an earlier seed.
	reset   string
	typeOf  func(keyKind) string
	exports []export
}

// export is a usual way to save the result of a query.
type export struct {
	name  string
	flags []string
	// statement holds the query at its %s, if the query is not run as it is.
	statement  string
	headerless bool
}

func (e export) among(names string) bool { return slices.Contains(strings.Fields(names), e.name) }

var servers = []server{{
	name: "postgres", schema: "public", nameQuote: `"`, url: testenv.Postgres, client: testenv.Psql,
	reset:  "DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TYPE digit_enum AS ENUM ('5', '3', '1', '2', '4');",
	typeOf: func(k keyKind) string { return k.postgres },
	exports: []export{
		{name: "psql_csv", flags: []string{"--csv"}},
		{name: "psql_aligned"},
		{name: "psql_bare", flags: []string{"--no-align", "--tuples-only"}, headerless: true},
		{name: "psql_json", flags: []string{"--no-align", "--tuples-only"}, statement: "SELECT json_agg(q) FROM (%s) q"},
	},
}, {
	name: "mysql", schema: "test", nameQuote: "`", url: testenv.MySQLURL, client: testenv.MySQLClient,
	reset:  "DROP DATABASE test; CREATE DATABASE test; USE test;",
	typeOf: func(k keyKind) string { return k.mysql },
	exports: []export{
		{name: "mysql_batch"},
		{name: "mysql_boxed", flags: []string{"--table"}},
		{name: "mysql_bare", flags: []string{"--skip-column-names"}, headerless: true},
	},
}}

func (s server) run(t *testing.T, script string, flags ...string) []byte {
	t.Helper()
	var errs bytes.Buffer
	command := s.client(t, flags...)
	command.Stdin, command.Stderr = strings.NewReader(script), &errs
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", s.name, err, &errs)
	}
	return out
}

// keyedTable is one case. Its column n numbers the rows, so that they are compared without reading a key.
type keyedTable struct {
	kind                keyKind
	export              export
	name, create, query string
	wanted              []int
}

func (s server) newTable(r *rand.Rand, kind keyKind, e export) keyedTable {
	table := keyedTable{kind: kind, export: e, name: kind.name + "_" + e.name}
	var keys, rows, numbers []string
	for range 60 {
		if key := kind.value(r); !slices.Contains(keys, key) {
			keys, rows = append(keys, key), append(rows, fmt.Sprintf("(%s, %d)", key, len(keys)))
		}
	}
	// Some rows are always left out, or a filter that selects every row would pass.
	table.wanted = r.Perm(len(keys))[:1+r.IntN(len(keys)-1)]
	slices.Sort(table.wanted)
	for _, n := range table.wanted {
		numbers = append(numbers, strconv.Itoa(n))
	}
	column := s.nameQuote + table.column() + s.nameQuote
	table.create = fmt.Sprintf("CREATE TABLE %s (%s %s PRIMARY KEY, n int); INSERT INTO %[1]s VALUES %[4]s;\n",
		table.name, column, s.typeOf(kind), strings.Join(rows, ", "))
	table.query = fmt.Sprintf("%s FROM %s WHERE n IN (%s) ORDER BY n", cmp.Or(kind.selection, "SELECT "+column),
		table.name, strings.Join(numbers, ", "))
	return table
}

func (k keyedTable) column() string { return cmp.Or(k.kind.column, "k") }

// TestExportedKeysCopyExactlyTheirRows exports some keys of each kind with the database's own client,
// and submits the file to backfiller dev. A seed tries each kind in half of the client's usual
// formats, and the next seed tries the other half. -seeds and -seed run more.
func TestExportedKeysCopyExactlyTheirRows(t *testing.T) {
	for _, s := range servers {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { s.tryEveryKind(t, seed) })
			}
		})
	}
}

func (s server) tryEveryKind(t *testing.T, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	var tables []keyedTable
	script := s.reset
	for i, kind := range keyKinds {
		for j, e := range s.exports {
			if (seed+uint64(i+j))%2 == 0 && s.typeOf(kind) != "" && !e.among(kind.lostIn) {
				table := s.newTable(r, kind, e)
				tables, script = append(tables, table), script+table.create
			}
		}
	}
	s.run(t, script)
	stack := startDevOn(t, s.url(t))
	var group errgroup.Group // The cases mostly wait, so more of them run at once than t.Parallel would allow.
	group.SetLimit(6)
	for _, table := range tables {
		group.Go(func() error {
			t.Run(table.name, func(t *testing.T) { s.try(t, stack, table) })
			return nil
		})
	}
	_ = group.Wait()
}

func (s server) try(t *testing.T, stack dev, table keyedTable) {
	file := s.run(t, fmt.Sprintf(cmp.Or(table.export.statement, "%s"), table.query), table.export.flags...)
	submit := exec.CommandContext(t.Context(), "backfiller", "submit", "--table", s.schema+"."+table.name, "--keys=-",
		"--wait", "--timeout=2m")
	if table.export.headerless {
		submit.Args = append(submit.Args, "--key-columns", table.column())
	}
	submit.Env, submit.Stdin = append([]string{"GORACE=atexit_sleep_ms=0"}, stack.Env...), bytes.NewReader(file)
	said, err := submit.CombinedOutput()
	copied := copiedRows(t, stack.Destination, table.name)
	exact := err == nil && slices.Equal(copied, table.wanted)
	excused := table.export.among(table.kind.excusedIn) && regexp.MustCompile(table.kind.excuse).Match(said)
	if !exact && !excused {
		t.Errorf("copied the rows %v, want %v\n%sThe file:\n%s\nsubmit (%v):\n%s", copied, table.wanted,
			table.create, file, err, said)
	}
}

// startDevOn runs backfiller dev on a database until the test ends.
func startDevOn(t *testing.T, url string) (stack dev) {
	t.Helper()
	emptyCopy := filepath.Join(t.TempDir(), "copy.db") // A file that exists is not filled.
	if err := os.WriteFile(emptyCopy, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "backfiller", "dev", "--json", "--port=0",
		"--job-time=0s", "--dir", t.TempDir(),
		"--source", url, "--destination", emptyCopy)
	command.Env = []string{
		"BACKFILLER_POLL=50ms", "BACKFILLER_MAX_ATTEMPTS=1", "BACKFILLER_MAX_RUNNING=8", "BACKFILLER_API_BUDGET=100000",
		fmt.Sprint("BACKFILLER_DISCOVER=", *discover),
	}
	command.Stderr = os.Stderr
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() }) // The end of the context has killed it.
	if err := json.NewDecoder(output).Decode(&stack); err != nil || stack.URL == "" {
		t.Fatalf("backfiller dev did not start: %v", err)
	}
	go func() { _, _ = io.Copy(io.Discard, output) }() // The worker waits for each event to be printed.
	return stack
}

func copiedRows(t *testing.T, destination, table string) (numbers []int) {
	t.Helper()
	db, err := sql.Open("sqlite", destination+"?_pragma=busy_timeout(20000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var list []byte
	err = db.QueryRowContext(t.Context(), "SELECT json_group_array(n + 0) FROM "+table).Scan(&list)
	if err == nil {
		err = json.Unmarshal(list, &numbers)
	}
	if err != nil && !strings.Contains(err.Error(), "no such table") { // The first job makes the table.
		t.Fatal(err)
	}
	slices.Sort(numbers)
	return numbers
}
