package deletes_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/deletes"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func keys(t *testing.T, text string) (k events.Keys) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &k); err != nil {
		t.Fatal(err)
	}
	return k
}

func table(name string, keys events.Keys, types ...destination.Type) deletes.Table {
	t := deletes.TableOf(name, keys, destination.TableID{})
	t.Types = types
	t.UpTo = math.MaxInt64
	return t
}

func oneKey(values ...events.Value) events.Keys {
	return events.Keys{Columns: []string{"k"}, Values: [][]events.Value{values}}
}

// statements returns what a script would run. It takes the script apart by its lines alone, which
// no key or name may be able to mislead.
func statements(t *testing.T, tables ...deletes.Table) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "deletes.sql")
	if err := deletes.WriteFile(path, tables); err != nil {
		t.Fatal(err)
	}
	script, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var code strings.Builder
	for line := range strings.FieldsFuncSeq(string(script),
		func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u0085", r) }) {
		if !strings.HasPrefix(line, "--") {
			code.WriteString(line + "\n")
		}
	}
	all := strings.Split(code.String(), ";\n")
	if rest := all[len(all)-1]; rest != "" {
		t.Fatalf("the script ends in %q", rest)
	}
	return all[:len(all)-1]
}

// run has the table's name completed, as the script asks. Spanner has no column of a STRUCT, so the
// row's n stands in for its stamp.
func run(db *testenv.SpannerDatabase, statements []string) {
	for _, s := range statements {
		db.Exec(strings.NewReplacer("PROJECT.DATASET.", "", "t.datastream_metadata.source_timestamp", "t.n").Replace(s))
	}
}

func wantLeft(t *testing.T, db *testenv.SpannerDatabase, want string) {
	t.Helper()
	if got, err := db.Query("SELECT n FROM public_orders ORDER BY n"); err != nil || fmt.Sprint(got) != want {
		t.Errorf("the rows left are %v (%v), want %s", got, err, want)
	}
}

var hostile = []string{
	"') OR TRUE --", `\') OR TRUE --`, `x\`, "'''", `"""`, "`", "a\n);\nDROP TABLE public_orders;\n", "a\rb",
	"*/ /*", "# --", "@p ?",
	"\x00", "\u2028\u202e\x1b[2J", "\U000e0041", "日本", `\u0027`, "", "STATEMENTS", "%s",
}

func TestHostileKeysDeleteOnlyTheirRows(t *testing.T) {
	db := testenv.Spanner(t, "CREATE TABLE public_orders (n INT64, t STRING(MAX)) PRIMARY KEY (n)")
	db.Exec("INSERT INTO public_orders (n, t) VALUES (-1, 'x'), (-2, \"'\"), (-3, NULL), (-4, 'a')")
	all := events.Keys{Columns: []string{"t"}}
	for n, key := range hostile {
		db.Exec(fmt.Sprintf("INSERT INTO public_orders (n, t) VALUES (%d, CAST(FROM_HEX('%x') AS STRING))", n, key))
		all.Values = append(all.Values, []events.Value{events.Text(key)})
	}
	run(db, statements(t, table("public.orders", all)))
	wantLeft(t, db, "[[-4] [-3] [-2] [-1]]")
}

func TestARowThatHasBeenWrittenSinceStays(t *testing.T) {
	db := testenv.Spanner(t, "CREATE TABLE public_orders (n INT64, k STRING(1)) PRIMARY KEY (n)")
	db.Exec("INSERT INTO public_orders (n, k) VALUES (1, 'a'), (5, 'a'), (6, 'a'), (2, NULL), (7, NULL), (3, 'b')")
	extra := table("public.orders", keys(t, `{"columns": ["k"], "values": [["a"], [null]]}`))
	extra.UpTo = 5
	extra.Origin = deletes.Origin{Source: hostile[6], Stream: hostile[7]}
	run(db, statements(t, extra))
	wantLeft(t, db, "[[3] [6] [7]]")
}

func TestHostileNamesStayNames(t *testing.T) {
	db := testenv.Spanner(t, "CREATE TABLE public_orders (n INT64) PRIMARY KEY (n)")
	for _, name := range hostile {
		name = "public_orders` WHERE TRUE --" + name
		all := statements(t, table(name, events.Keys{Columns: []string{name}, Values: [][]events.Value{{events.Int(1)}}}))
		// It parses, as one statement on a table that has the whole name.
		_, err := db.Query(strings.Replace(all[0], "DELETE FROM `PROJECT.DATASET.", "SELECT 1 FROM `", 1))
		if len(all) != 1 || err == nil || !strings.Contains(err.Error(), "Table not found") {
			t.Errorf("%q gave %q, and %v", name, all, err)
		}
	}
}

func TestCompositeKeysOfEveryKind(t *testing.T) {
	db := testenv.Spanner(t,
		"CREATE TABLE public_orders (n INT64, `order` NUMERIC, made_on DATE, paid BOOL) PRIMARY KEY (n)")
	db.Exec("INSERT INTO public_orders (n, `order`, made_on, paid) VALUES (1, 1.5, '2026-01-01', TRUE), (2, 1.5, " +
		"'2026-01-01', FALSE), " +
		"(3, NUMERIC '18446744073709551615', NULL, TRUE), (4, NUMERIC '18446744073709551614', NULL, TRUE), (5, NULL, NULL, " +
		"NULL), (6, 7, '2026-01-02', TRUE)")
	run(db, statements(t, table("public.orders", keys(t, `{"columns": ["order", "\"made on\"", "paid"], "values": [
		[1.50, "2026-01-01", true], [7, "2026-01-02", true], [18446744073709551615, null, true], [null, null, null]]}`))))
	wantLeft(t, db, "[[2] [4]]")
}

func TestAReportsTargetOnlyRowsAreDeletedInStatementsThatFit(t *testing.T) {
	var diff strings.Builder
	diff.WriteString(`["-", ["1"]]` + "\n" + `["+", ["1"]]` + "\n")
	for n := range 60_000 {
		fmt.Fprintf(&diff, "[\"+\", [\"%d\"]]\n", 1_000_000+n)
	}
	report, err := importer.Reladiff(strings.NewReader(diff.String()), importer.Options{KeyColumns: []string{"n"}})
	if err != nil {
		t.Fatal(err)
	}
	all := statements(t, table("public.orders", report.Tables[0].TargetOnly))
	if listed := strings.Count(strings.Join(all, ""), "\n  10"); len(all) != 2 || listed != 60_000 {
		t.Errorf("got %d statements with %d keys", len(all), listed)
	}
}

func TestWhatIsNoKeyIsRefused(t *testing.T) {
	for _, key := range [][]events.Value{{}, {events.Number("1 OR TRUE")}, {events.Number("1e-99")},
		{events.Text("\xff")}} {
		if err := deletes.WriteFile(filepath.Join(t.TempDir(), "deletes.sql"),
			[]deletes.Table{table("t", oneKey(key...))}); err == nil {
			t.Errorf("%q was accepted", key)
		}
	}
}

func TestAnEarlierScriptDoesNotOutliveACleanReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "deletes.sql")
	for _, tables := range [][]deletes.Table{{table("orders", oneKey(events.Int(1)))}, nil} {
		if err := deletes.WriteFile(path, tables); err != nil {
			t.Fatal(err)
		}
		if script, err := os.ReadFile(path); err != nil || strings.Contains(string(script), "DELETE") != (tables != nil) {
			t.Errorf("got %s (%v)", script, err)
		}
	}
}

func TestATypedKeyDeletesItsRowAndNotItsNeighbour(t *testing.T) {
	db := testenv.Spanner(t, "CREATE TABLE public_orders (n INT64, c0 STRING(MAX), c1 INT64, c2 NUMERIC, c3 FLOAT64, "+
		"c4 BOOL, c5 DATE, c6 TIMESTAMP, c7 BYTES(MAX)) PRIMARY KEY (n)")
	for i, c := range []struct {
		typ                 destination.Type
		key, row, neighbour string
	}{
		{destination.String, "007", "'007'", "'7'"},
		{destination.Int64, "9007199254740993", "9007199254740993", "9007199254740992"},
		{destination.Numeric, "1.50e1", "15", "NUMERIC '15.000000001'"},
		{destination.Float64, "0.1", "0.1", "0.10000000000000002"},
		{destination.Bool, "f", "FALSE", "TRUE"},
		{destination.Date, "2026-01-02", "'2026-01-02'", "'2026-01-01'"},
		{destination.Timestamp, "2026-01-02T03:04:05.000006", "'2026-01-02T03:04:05.000006Z'", "'2026-01-02T03:04:05Z'"},
		{"BYTES", `\x00fF27`, "FROM_HEX('00ff27')", "b'00ff27'"},
	} {
		column := fmt.Sprint("c", i)
		db.Exec(fmt.Sprintf("INSERT INTO public_orders (n, %s) VALUES (-1, %s), (%d, %s)", column, c.row, i, c.neighbour))
		key := events.Keys{
			Columns: []string{"n", column}, Values: [][]events.Value{
				{events.Int(-1), events.Text(c.key)}, {events.Int(int64(i)), events.Text(c.key)},
			},
		}
		run(db, statements(t, table("public.orders", key, "", c.typ)))
	}
	wantLeft(t, db, "[[0] [1] [2] [3] [4] [5] [6] [7]]")
}

func TestLiteralsHaveTheirColumnsType(t *testing.T) {
	for _, c := range []struct {
		typ       destination.Type
		key, want string // There is no want for a key that is refused.
	}{
		{destination.BigNumeric, "1e30", "BIGNUMERIC '1000000000000000000000000000000'"},
		{destination.DateTime, "2026-01-02T03:04:05.50", "DATETIME '2026-01-02 03:04:05.5'"},
		{destination.Timestamp, "2026-01-02 03:04:05+02", "TIMESTAMP '2026-01-02 01:04:05+00:00'"},
		{"TIME", "3:04:05.250", "TIME '03:04:05.25'"},
		{"INTERVAL", "-838:59:59.5", "INTERVAL '-838:59:59.5' HOUR TO SECOND"},
		{"INTERVAL", "0-0 0 -1:2:3", "INTERVAL '0-0 0 -1:2:3' YEAR TO SECOND"},
		{"BYTES", "", "b''"},
		{"GEOGRAPHY", "1", "'1'"},
		{destination.Int64, "1.5", ""},
		{destination.Numeric, "1e-10", ""},
		{destination.Float64, "NaN", ""},
		{destination.Bool, "yes", ""},
		{destination.Date, "2026-01-02 03:00:00", ""},
		{destination.Timestamp, "2026-01-02 03:04:05.0000001", ""},
		{"TIME", "25:00:00", ""},
		{"INTERVAL", "1:00:00' OR TRUE", ""},
		{"BYTES", "abc", ""},
	} {
		path := filepath.Join(t.TempDir(), "deletes.sql")
		err := deletes.WriteFile(path, []deletes.Table{table("t", oneKey(events.Text(c.key)), c.typ)})
		script, _ := os.ReadFile(path)
		if (err != nil) != (c.want == "") || err == nil && !strings.Contains(string(script), "(\n  "+c.want+"\n)") ||
			strings.Contains(string(script), "--key-type") {
			t.Errorf("%s %q gave %s (%v), want %s", c.typ, c.key, script, err, c.want)
		}
	}
}

func TestKeysAreStreamedAndAFailureLeavesNoScript(t *testing.T) {
	for _, failure := range []error{errors.New("the disk failed"), nil} { // With nil, the keys only end early.
		dir := t.TempDir()
		path := filepath.Join(dir, "deletes.sql")
		if err := deletes.WriteFile(path, nil); err != nil {
			t.Fatal(err)
		}
		keys := func(yield func([]events.Value, error) bool) {
			for n := range int64(100_000) {
				yield([]events.Value{events.Int(n)}, nil)
			}
			files, _ := filepath.Glob(filepath.Join(dir, "*"))
			if len(files) != 1 || files[0] == path {
				t.Fatalf("half-way, the files are %q", files)
			}
			if written, err := os.ReadFile(files[0]); !strings.Contains(string(written), "DELETE FROM") {
				t.Errorf("half-way, no statement has been written (%v)", err)
			}
			if failure != nil {
				yield(nil, failure)
			}
		}
		err := deletes.WriteFile(path, []deletes.Table{{Name: "t", Columns: []string{"n"}, Count: 100_001, Keys: keys}})
		if left, _ := os.ReadDir(dir); err == nil || failure != nil && !errors.Is(err, failure) || len(left) > 0 {
			t.Errorf("got %v, and the files %v", err, left)
		}
	}
}
