package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/backfiller/backfiller/events"
)

type importFunc func(io.Reader, Options) (Report, error)

// example is a file and its outcome: the tables as show writes them, or a part of the error.
type example struct {
	name, file         string
	columns, types     string // as on the command line
	table, runs        string
	keepSpaces, insist bool
	want, refusal      string
	warning            string // a part of the warnings; without it there must be none
}

func (e example) options(t *testing.T) Options {
	t.Helper()
	types, err := ParseKeyTypes(e.types)
	if err != nil {
		t.Fatal(err)
	}
	columns, err := ParseKeyColumns(e.columns)
	if err != nil {
		t.Fatal(err)
	}
	return Options{
		KeyColumns: columns, KeyTypes: types, KeepSpaces: e.keepSpaces, Table: e.table,
		RunIDs: strings.Fields(e.runs), Insist: e.insist,
	}
}

func check(t *testing.T, read importFunc, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			report, err := read(strings.NewReader(e.file), e.options(t))
			if err != nil || e.refusal != "" {
				if err == nil || e.refusal == "" || !strings.Contains(err.Error(), e.refusal) {
					t.Fatalf("got %s and error %v, want %s%s", show(report), err, e.want, e.refusal)
				}
				return
			}
			if got := show(report); got != e.want {
				t.Errorf("got  %s\nwant %s", got, e.want)
			}
			if got := strings.Join(report.Warnings, "\n"); !strings.Contains(got, e.warning) || e.warning == "" && got != "" {
				t.Errorf("warnings are %q, want %q", got, e.warning)
			}
		})
	}
}

func show(report Report) string {
	values := func(keys events.Keys) string {
		data, err := json.Marshal(keys.Values)
		if err != nil {
			return err.Error()
		}
		return string(data)
	}
	var tables []string
	for _, table := range report.Tables {
		text := fmt.Sprintf("%s%v %s", table.Name, table.Keys.Columns, values(table.Keys))
		if len(table.TargetOnly.Values) > 0 {
			text += " target only " + values(table.TargetOnly)
		}
		if !table.ObservedAt.IsZero() {
			text += " at " + table.ObservedAt.Format(time.TimeOnly)
		}
		tables = append(tables, text)
	}
	return strings.Join(tables, "; ")
}

func TestKeyTypesRefuseWhatTheyCannotMean(t *testing.T) {
	for _, flag := range []string{"int", "id=", "=text", "text,number", "id=text,ID=number"} {
		if _, err := ParseKeyTypes(flag); err == nil || !strings.Contains(err.Error(), "--key-type") {
			t.Errorf("ParseKeyTypes(%q) gave %v, want an error that names the flag", flag, err)
		}
	}
}

func TestAFailedReadIsNeverAShorterFile(t *testing.T) {
	broken := errors.New("the pipe broke")
	for _, c := range []struct {
		read        importFunc
		start, line string
	}{
		{Keys, "", "12\n"},
		{Keys, "", `{"id": 12}` + "\n"},
		{DVT, dvtHeader, dvtLine("t", "h", "fail", `{"id": "1"}`)},
		{Reladiff, "", `["-", ["1"]]` + "\n"},
	} {
		for _, lines := range []int{1, bufferBytes} {
			file := io.MultiReader(strings.NewReader(c.start+strings.Repeat(c.line, lines)), iotest.ErrReader(broken))
			if _, err := c.read(file, Options{KeyColumns: []string{"id"}}); !errors.Is(err, broken) {
				t.Errorf("after %d of %q: got %v, want %v", lines, c.line, err, broken)
			}
		}
	}
}

func TestLinesAndValuesAreBounded(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes+2*bufferBytes)
	check(t, Keys, []example{
		{name: "line", file: "id\n" + long, refusal: "line 2: a line or a value is over 4 MiB"},
		{
			name: "open quote", file: "id\n\"" + strings.Repeat(long[:1<<15]+"\n", 130),
			refusal: "line 2: a line or a value is over",
		},
		{name: "JSON", file: `{"id": "` + long + `"}`, refusal: "line 1: a line or a value is over"},
		{name: "columns", file: "id\n" + strings.Repeat("1,", maxColumns), refusal: "over 4096 columns"},
	})
}

func TestKeysAreBoundedAndThoseThatPassedCrowdOutNone(t *testing.T) {
	c := &collector{byName: map[string]*keySet{}, failedKeys: usage{keys: maxKeys - 1}, passedKeys: usage{keys: maxKeys}}
	set, err := c.addTable("", []string{"id"})
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		key  int64
		seen evidence
		fits bool
	}{{3, inSource, false}, {1, failed, true}, {1, failed, true}, {2, failed, false}} {
		if _, err := c.add(set, 1, []events.Value{events.Int(step.key)}, step.seen); (err == nil) != step.fits {
			t.Errorf("adding %d gave %v, want it to fit: %t", step.key, err, step.fits)
		}
	}
}

// FuzzImporters checks that any file gives keys that can be sent, and messages that are safe to print.
func FuzzImporters(f *testing.F) {
	for _, seed := range []string{
		"sep=;\nTitle\n\nshop;id\n\"a\"\"\n\";=\"07\"\nTotal;1\n", "id\n\x1b[2J\n1\n(2 rows)\n",
		"[{\"\\u001b\": 1}]", "{\"id\": \x1b}",
		wrongRow("t", "extra", `"id":1e20`) + summaryLine(tableLine("t", "differ", "10", `,"representation":["\u001b"]`)),
		dvtHeader + dvtLine("t", "", "fail", `{"id": "1"}`), dvtObject("t", "fail", "1"), "[\"-\", [\"1\", \"a \nb\"]]\n",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, file string, named bool) {
		var options Options
		if named {
			options.KeyColumns = []string{"id"}
		}
		for _, read := range []importFunc{Keys, DVT, Reladiff, Diff} {
			report, err := read(strings.NewReader(file), options)
			if said := fmt.Sprint(err, report.Warnings); strings.ContainsFunc(said,
				func(r rune) bool { return r < ' ' || r == 0x7f }) {
				t.Errorf("not safe to print: %q", said)
			}
			if _, err := json.Marshal(report); err != nil {
				t.Error(err)
			}
		}
	})
}
