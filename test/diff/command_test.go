package diff

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/backfiller/backfiller/internal/cli"
	"github.com/backfiller/backfiller/internal/test/schematest"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// asCommand is the variable that turns the test binary into backfiller, race detector included.
const asCommand = "RUN_AS_BACKFILLER"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cli.Main())
	}
	fitTypesToServers()
	testenv.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command inherits no variables, so that none can name a deployment or credentials.
func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{asCommand + "=1", "GORACE=atexit_sleep_ms=0", "TMPDIR=" + cmd.Dir, "GOCOVERDIR=" + cmd.Dir},
		env...)
	return cmd
}

// wrongRow is a line of diff --json about one row.
type wrongRow struct {
	Key                    rowKey
	Kind                   string
	Columns                []string
	Repaired, Unrepairable bool
}

var inAnyOrder = cmpopts.SortSlices(func(a, b wrongRow) bool { return a.Key < b.Key })

// rowKey lists the names and values of a key, in their order and with every digit.
type rowKey string

func keyOf(namesAndValues ...any) rowKey {
	text, _ := json.Marshal(namesAndValues) // They are strings, numbers and booleans.
	return rowKey(text)
}

func (k *rowKey) UnmarshalJSON(object []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	var tokens []any
	for len(tokens) == 0 || decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		tokens = append(tokens, token)
	}
	*k = keyOf(tokens[1:]...)
	return nil
}

type counts struct{ Rows, Changed, Missing, Extra, Repaired, Changing, Undecided int }

func (c counts) plus(d counts) counts {
	return counts{
		c.Rows + d.Rows, c.Changed + d.Changed, c.Missing + d.Missing, c.Extra + d.Extra, c.Repaired + d.Repaired,
		c.Changing + d.Changing, c.Undecided + d.Undecided,
	}
}

func (c counts) result() string {
	if c.Changed+c.Missing+c.Extra > 0 {
		return "differ"
	}
	return "match"
}

// findings are all that diff says of one table.
type findings struct {
	Result, Reason, Message string
	Counts                  counts
	Wrong                   []wrongRow
	// Columns counts the wrong rows by the columns in which they differ.
	Columns     map[string]int
	NotCompared []string
}

// report is the outcome of one run of diff.
type report struct {
	exitCode int
	stderr   string
	result   string
	totals   counts
	queries  int
	// tables has the names without their schema.
	tables map[string]findings
}

func runDiff(t *testing.T, env []string, args ...string) report {
	t.Helper()
	return watchDiff(t, env, nil, args...)
}

// watchDiff gives each line of standard error to onNote, unless that is nil, while diff goes on.
func watchDiff(t *testing.T, env []string, onNote func(string), args ...string) report {
	t.Helper()
	cmd := command(t, env, append([]string{"diff", "--json", "--timeout=10m"}, args...)...)
	var stderr strings.Builder
	var output bytes.Buffer
	cmd.Stdout = &output
	notes, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	for lines := bufio.NewScanner(io.TeeReader(notes, &stderr)); lines.Scan(); {
		if onNote != nil {
			onNote(lines.Text())
		}
	}
	err = cmd.Wait()
	stdout := output.Bytes()
	if !bytes.Contains(stdout, []byte(`"tables":`)) {
		t.Fatalf("diff %q printed no summary: %v\n%s", args, err, &stderr)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("diff %q said:\n%s", args, &stderr)
		}
	})
	r := report{exitCode: cmd.ProcessState.ExitCode(), stderr: stderr.String(), tables: map[string]findings{}}
	lines := slices.Collect(bytes.Lines(stdout))
	wrong := map[string][]wrongRow{}
	for _, text := range lines[:len(lines)-1] {
		var line struct {
			Table string
			wrongRow
		}
		must(t, json.Unmarshal(text, &line))
		wrong[line.Table] = append(wrong[line.Table], line.wrongRow)
	}
	r.readSummary(t, lines[len(lines)-1], wrong)
	return r
}

func (r *report) readSummary(t *testing.T, line []byte, wrong map[string][]wrongRow) {
	t.Helper()
	type column struct {
		Column string
		Rows   int
	}
	var summary struct {
		Result string
		counts
		Tables []struct {
			Table, Result, Reason, Message string
			Queries                        int
			counts
			Columns, NotCompared []column
		}
	}
	must(t, json.Unmarshal(line, &summary))
	var whole struct{ Tables []json.RawMessage }
	must(t, json.Unmarshal(line, &whole))
	for _, result := range whole.Tables {
		schematest.Comparison(t, result)
	}
	r.result, r.totals = summary.Result, summary.counts
	for _, s := range summary.Tables {
		f := findings{
			Result: s.Result, Reason: s.Reason, Message: s.Message, Counts: s.counts, Wrong: wrong[s.Table],
			Columns: map[string]int{},
		}
		for _, c := range s.Columns {
			f.Columns[c.Column] = c.Rows
		}
		for _, c := range s.NotCompared {
			f.NotCompared = append(f.NotCompared, c.Column)
		}
		r.tables[s.Table[strings.Index(s.Table, ".")+1:]] = f
		r.queries += s.Queries
		delete(wrong, s.Table)
	}
	if len(wrong) > 0 {
		t.Errorf("rows of tables that the summary lacks: %v", wrong)
	}
}

// checkTable compares the report on a table with what was planted in it.
func (r report) checkTable(t *testing.T, tb *table, options ...cmp.Option) {
	t.Helper()
	options = append(options, cmpopts.EquateEmpty(), inAnyOrder)
	if difference := cmp.Diff(tb.planted(), r.tables[tb.name], options...); difference != "" {
		t.Errorf("%s (-planted +reported):\n%s\nsource: %s\ncopy: %s", tb.name, difference, tb.createSQL(sourceSide),
			tb.createSQL(copySide))
	}
}

// checkTotals compares the summary and the exit code with what was planted in all the tables.
func (r report) checkTotals(t *testing.T, tables []*table) {
	t.Helper()
	var want counts
	for _, tb := range tables {
		want = want.plus(tb.planted().Counts)
	}
	wantCode := map[string]int{"match": 0, "differ": 1}[want.result()]
	if r.totals != want || r.result != want.result() || r.exitCode != wantCode {
		t.Errorf("got %s, %+v and exit code %d; want %s, %+v and %d", r.result, r.totals, r.exitCode,
			want.result(), want, wantCode)
	}
}
