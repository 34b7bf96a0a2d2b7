package destination_test

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

const (
	uuidA = "0a0b0c0d-0000-4000-8000-00000000000a"
	uuidB = "0a0b0c0d-0000-4000-8000-00000000000b"
)

// orders returns a table that has a column of each type.
func orders() destination.Table {
	table := destination.Table{ID: ordersID, PrimaryKey: []string{"id"}}
	for c := range strings.SplitSeq(
		"id INT64, status STRING, code STRING, ref STRING, bare STRING, price NUMERIC, ratio FLOAT64, "+
			"paid BOOL, day DATE, made_at TIMESTAMP, order INT64", ", ") {
		name, typ, _ := strings.Cut(c, " ")
		table.Columns = append(table.Columns, destination.Column{Name: name, Type: destination.Type(typ)})
	}
	return table
}

// orderRows are the newest versions of the rows, whose IDs are 1, 2 and so on.
var orderRows = [][]string{
	{"1", "paid", "ab  ", uuidA, "7", "1.5", "0.1", "true", "2026-01-01", "2026-01-01 00:00:00+00:00", "1"},
	{"2", "paid", "ab", strings.ToUpper(uuidB), "7.00", "10", "2.5", "false", "2026-01-02",
		"2026-01-01 23:30:00.000001+00:00", "2"},
	{"3", "PÅID ", "a,b", null, "100", "-0.25", "NaN", null, null, "2026-01-02 00:00:00+00:00", null},
	{"4", "new", `a","b`, null, "7.0000000001", "9", null, "true", "2026-01-03", null, "2"},
	{"5", null, "", null, null, null, "-1", "false", "2026-01-01", "2025-12-31 23:00:00+00:00", "5"},
	{"6", "x' OR TRUE --", null, null, "-3", "1.5", "0.1", "true", "2026-01-01", "2026-01-01 00:00:00+00:00", "6"},
}

// sourceTypes has each source's types for those columns.
var sourceTypes = map[schema.Dialect]string{
	schema.PostgreSQL: "bigint, text, char(4), uuid, numeric, numeric(9;2), float8, boolean, date, timestamptz, int",
	schema.MySQL: "bigint, varchar(20), char(4), char(36), decimal(65;10), decimal(9;2), double, json, date, " +
		"timestamp, int",
	schema.Oracle: "number(18), varchar2(20), char(4), varchar2(36), number, number(9;2), binary_double, raw, raw, " +
		"timestamp(6), number(9)",
	schema.SQLServer: "bigint, nvarchar(20), char(4), uniqueidentifier, xml, decimal(9;2), float, bit, date, " +
		"datetimeoffset, int",
	schema.Spanner: "int64, string, string, uuid, string, numeric, float64, bool, date, timestamp, int64",
}

// source returns the table at a source. A dialect that ends in "?" is one whose columns are unknown.
func source(dialect schema.Dialect) *schema.Table {
	table := &schema.Table{
		Dialect: schema.Dialect(strings.TrimSuffix(string(dialect), "?")), Schema: "public", Name: "orders",
	}
	if types, known := sourceTypes[dialect]; known {
		for i, typ := range strings.Split(types, ", ") {
			name := orders().Columns[i].Name
			if dialect != schema.Spanner { // Its copy then has another name.
				name = strings.Replace(name, "_", "$", 1)
			}
			table.Columns = append(table.Columns, schema.Column{
				Name: name, Type: strings.Replace(typ, ";", ",", 1), Key: i == 0,
			})
		}
	}
	return table
}

// spec reads a where, or the fields of a message.
func spec(t *testing.T, table *schema.Table, rows string) filter.Spec {
	t.Helper()
	if table.Dialect == schema.Spanner {
		rows = strings.ReplaceAll(rows, "$", "_")
	}
	if !strings.HasPrefix(rows, "{") {
		return filter.Spec{Where: rows, Table: table}
	}
	var m events.Message
	must(t, json.Unmarshal([]byte(rows), &m))
	return filter.Spec{Where: m.Where, Keys: m.Keys, Range: m.Range, Table: table}
}

func keys(columns, values string) string {
	return fmt.Sprintf(`{"keys": {"columns": ["%s"], "values": [%s]}}`, strings.ReplaceAll(columns, " ", `", "`), values)
}

const (
	pg, mysql, oracle, sqlServer, gsql = schema.PostgreSQL, schema.MySQL, schema.Oracle, schema.SQLServer, schema.Spanner
)

type dialects = []schema.Dialect

var all = dialects{pg, mysql, oracle, sqlServer, gsql}

// questions say which of orderRows a filter selects, and which it only may.
var questions = []struct {
	on                dialects
	rows              string
	selects, doubtful string
	missing           int64
}{
	{on: all, rows: "", selects: "123456"},
	{on: append(dialects{"postgresql?"}, all...), rows: keys("id", `1, "002", 2, 99`), selects: "12", missing: 1},
	{on: all, rows: keys("id", `4`), selects: "4"},
	{on: all, rows: keys("order", `2, 3, null`), selects: "234", missing: 1},
	{on: all, rows: keys("ref", `"`+uuidA+`"`), selects: "1"},
	{on: dialects{pg, sqlServer, gsql}, rows: keys("ref", `"{`+strings.ToUpper(uuidA)+`}", "`+uuidB+`"`), selects: "12"},
	{on: dialects{pg, oracle, gsql}, rows: keys("status", `"paid", "x' OR TRUE --", "gone"`), selects: "126", missing: 1},
	{on: dialects{mysql, sqlServer}, rows: keys("status", `"paid", "NEW"`), selects: "12", doubtful: "34", missing: 1},
	{
		on: dialects{pg, oracle, gsql}, rows: keys("id status", `[1, "paid"], [3, "paid"], [5, null]`),
		selects: "15", missing: 1,
	},
	{
		on: dialects{mysql, sqlServer}, rows: keys("id status", `[1, "paid"], [3, "paid"], [5, null]`), selects: "15",
		doubtful: "3", missing: 1,
	},
	{
		on: dialects{gsql}, rows: keys("status code", `["new", "a\",\"b"], ["new\",\"a", "b"], [null, ""], [null, null]`),
		selects: "45", missing: 2,
	},
	{
		on: dialects{pg},
		rows: keys("price paid day made$at",
			`["1.50", "t", "2026-01-01", "2026-01-01T01:00:00+01:00"], [10, 0, "2026-01-02", "2026-01-01T23:30:00.000001Z"]`),
		selects: "126",
	},
	{on: dialects{pg, oracle}, rows: keys("bare", `7, 100`), selects: "123", doubtful: "4"},
	{on: dialects{pg}, rows: keys("bare order", `[7, 2], [null, 2]`), selects: "2", doubtful: "4", missing: 1},
	{on: all, rows: `{"where": "id > 1", "keys": {"columns": ["id"], "values": [1, 2]}}`, selects: "2", missing: 1},

	{on: dialects{pg, oracle, gsql}, rows: "status = 'paid'", selects: "12"},
	{on: dialects{mysql, sqlServer, "postgresql?"}, rows: "status = 'paid'", selects: "12", doubtful: "3"},
	{on: all, rows: "status = 'piad'"},
	{on: dialects{pg}, rows: "NOT status IN ('paid', 'new')", selects: "36"},
	{on: dialects{mysql}, rows: "NOT status IN ('paid', 'new')", selects: "6", doubtful: "3"},
	{on: dialects{mysql}, rows: "status != 'paid' OR status IS NULL", selects: "456", doubtful: "3"},
	{on: dialects{gsql}, rows: "status > 'new'", selects: "126"},
	{on: dialects{pg, oracle, sqlServer}, rows: "code = 'ab '", selects: "12"},
	{on: dialects{pg, oracle}, rows: "bare < 100", selects: "126", doubtful: "4"},
	{on: all, rows: "price BETWEEN 1.5 AND 9.5 AND ref IS NULL", selects: "46"},
	{on: all, rows: "price IN (1.50, 1e1)", selects: "126"},
	{on: dialects{pg}, rows: "ratio > 0.1 OR ratio IN (-1, 4)", selects: "25", doubtful: "3"},
	{on: dialects{pg, sqlServer, gsql, "postgresql?"}, rows: "paid IS TRUE", selects: "146"},
	{on: dialects{pg, mysql}, rows: "day IN ('2026-01-02', '2026-01-03') AND (id < 2.5 OR id = 4)", selects: "24"},
	{on: all, rows: `{"range": {"column": "id", "from": 2, "to": 5, "step": 1}}`, selects: "234"},
	{on: all, rows: `{"range": {"column": "made$at", "from": "2026-01-01", "to": "2026-01-02"}}`, selects: "126"},
	{
		on:      dialects{pg, mysql, sqlServer, gsql},
		rows:    `{"range": {"column": "made$at", "from": "2026-01-01", "to": "2026-01-02", "timeZone": "Europe/Paris"}}`,
		selects: "156",
	},
	{
		on: dialects{pg, "mysql?"}, rows: `{"range": {"column": "day", "from": "2026-01-02", "to": "2026-01-03"}}`,
		selects: "2",
	},
}

// history returns the table's rows, of which those in fresh were written since the job began. Where
// versions are kept, each row has an older one with another row's values, and some rows are deleted.
func history(versions destination.Versions, fresh string) (rows []version) {
	for i, values := range orderRows {
		at := since.Add(-2 * time.Second).UnixMilli()
		if strings.Contains(fresh, values[0]) {
			at = since.UnixMilli()
		}
		add := func(values []string, at int64, sequence, change string) {
			rows = append(rows, version{values, emulator.Metadata{
				SourceTimestamp: at, ChangeSequenceNumber: sequence, ChangeType: change,
				IsDeleted: strings.HasSuffix(change, "DELETE"),
			}})
		}
		add(values, at, "a/10", "UPDATE-INSERT")
		if versions == destination.NewestOnly {
			continue
		}
		other := orderRows[(i+1)%len(orderRows)][1:]
		add(append(values[:1:1], other...), 999, "FF/FF", "INSERT")
		add(values, 1000, "0/1", "DELETE")
		gone := append([]string{strconv.Itoa(99 - i)}, other...)
		add(gone, at, "1", "INSERT")
		add(gone, at+int64(i%2), "1", []string{"DELETE", "UPDATE-DELETE"}[i/3])
		if versions == destination.ByChangeType { // Only the sequence number, read as numbers, orders these.
			add(append(values[:1:1], other...), at, "A/F", "UPDATE-DELETE")
		}
	}
	return rows
}

func TestQueriesCountWhatTheSourceSelected(t *testing.T) {
	for name, load := range engines {
		for _, versions := range []destination.Versions{destination.NewestOnly, destination.ByChangeType,
			destination.ByIsDeleted} {
			// Each row is old once, and fresh once.
			for _, fresh := range []string{"145", "236"} {
				t.Run(fmt.Sprint(name, "/", cmp.Or(versions, "merge"), "/", fresh), func(t *testing.T) {
					table := orders()
					table.Versions = versions
					askAll(t, table, fresh, load(t, table, history(versions, fresh)))
				})
			}
		}
	}
}

func askAll(t *testing.T, table destination.Table, fresh string, run runner) {
	var checks []destination.Check
	var names []string
	var want []destination.Count
	for _, q := range questions {
		truth := destination.Count{Rows: int64(len(q.selects)), MissingKeys: q.missing}
		for _, id := range fresh {
			truth.Refreshed += int64(strings.Count(q.selects, string(id)))
		}
		for _, id := range q.doubtful {
			// SQLite has no NaN.
			if !strings.ContainsRune(fresh, id) &&
				(!strings.HasPrefix(q.rows, "ratio") || strings.Contains(t.Name(), "GoogleSQL")) {
				truth.Rows++
			}
		}
		for _, dialect := range q.on {
			check, blocked := destination.NewCheck(spec(t, source(dialect), q.rows), table, since)
			if blocked != nil {
				t.Errorf("%s on %s: %v", q.rows, dialect, blocked)
				continue
			}
			checks, names, want = append(checks, check), append(names, q.rows+" on "+string(dialect)), append(want, truth)
		}
	}
	var got []destination.Count
	for some := range slices.Chunk(checks, 12) { // Spanner allows a query only 1,000 functions.
		q, _ := destination.NewQuery(table, some)
		got = append(got, run.counts(t, q)...)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("%s: got %+v, want %+v", names[i], got[i], want[i])
		}
	}
}

func ask(t *testing.T, run runner, table destination.Table, s filter.Spec) destination.Count {
	t.Helper()
	check, blocked := destination.NewCheck(s, table, since)
	if blocked != nil {
		t.Fatal(blocked)
	}
	q, _ := destination.NewQuery(table, []destination.Check{check})
	return run.counts(t, q)[0]
}

func TestARequiredPartitionFilterLeavesNoRowOut(t *testing.T) {
	table := orders()
	run := onSpanner(t, table, history(table.Versions, "1"))
	for _, table.RequiredPartition = range table.Columns[8:] {
		if got := ask(t, run, table, filter.Spec{}); got != (destination.Count{Rows: 6, Refreshed: 1}) {
			t.Errorf("by %s: got %+v", table.RequiredPartition.Name, got)
		}
	}
}

func TestABackfillOfMySQLMayBeStampedWithAnEarlierSecond(t *testing.T) {
	began := since.Add(700 * time.Millisecond)
	var rows []version
	for i, stamp := range []time.Time{since.Add(-time.Second), since, began.Add(-time.Millisecond), began} {
		rows = append(rows, version{orderRows[i], emulator.Metadata{SourceTimestamp: stamp.UnixMilli()}})
	}
	run := onStandIn(t, orders(), rows)
	for dialect, want := range map[schema.Dialect]int64{schema.MySQL: 3, schema.PostgreSQL: 1} {
		check, blocked := destination.NewCheck(filter.Spec{Table: source(dialect)}, orders(), began)
		if blocked != nil {
			t.Fatal(blocked)
		}
		q, _ := destination.NewQuery(orders(), []destination.Check{check})
		if got := run.counts(t, q)[0].Refreshed; got != want {
			t.Errorf("%s: %d rows count as refreshed, want %d", dialect, got, want)
		}
	}
}

func TestATimestampInMicrosecondsRefreshesNothing(t *testing.T) {
	rows := []version{{orderRows[0], emulator.Metadata{SourceTimestamp: since.AddDate(-1, 0, 0).UnixMicro()}}}
	if got := ask(t, onStandIn(t, orders(), rows), orders(), filter.Spec{}); got != (destination.Count{Rows: 1}) {
		t.Errorf("got %+v", got)
	}
}

// Spanner has no DATETIME, so only the stand-in runs these.
func TestDateTimesCompareAsTheSourceRoundsThem(t *testing.T) {
	table := destination.Table{ID: ordersID, Columns: []destination.Column{{Name: "at", Type: destination.DateTime}}}
	var rows []version
	for _, fraction := range []string{"000", "003", "003333", "006667", "007", "010"} {
		rows = append(rows, version{values: []string{"2026-01-01 00:00:00." + fraction}})
	}
	run := onStandIn(t, table, rows)
	for _, c := range []struct {
		typ, rows string
		want      int64
	}{
		{"datetime2", "at >= '2026-01-01T00:00:00.004'", 3},
		{"datetime", "at >= '2026-01-01T00:00:00.004'", 5},
		{"datetime", "at > '2026-01-01T00:00:00.006'", 1},
		{"datetime", keys("at", `"2026-01-01T00:00:00.010", null`), 1},
	} {
		at := &schema.Table{Dialect: sqlServer, Columns: []schema.Column{{Name: "at", Type: c.typ}}}
		if got := ask(t, run, table, spec(t, at, c.rows)); got.Rows != c.want {
			t.Errorf("%s on %s: got %d rows, want %d", c.rows, c.typ, got.Rows, c.want)
		}
	}
}

// Real MySQL says which Latin letters its default collations take for plain ones. An old row with any of
// them must keep a repair from being confirmed.
func TestNoRowIsOverlookedThatMySQLTakesForEqual(t *testing.T) {
	db, err := sql.Open("mysql", testenv.MySQL(t))
	must(t, err)
	defer db.Close()
	var letters, plain []string
	for r := 'A'; r <= 'ž'; r++ {
		letters = append(letters, fmt.Sprintf("%q", "x"+string(r)))
	}
	letters = slices.DeleteFunc(letters, func(s string) bool { return strings.Contains(s, `\`) })
	for r := 'a'; r <= 'z'; r++ {
		plain = append(plain, "'x"+string(r)+"'")
	}
	list := strings.Join(append(plain, "'xae'", "'xoe'", "'xij'", "'xss'"), ", ")
	var equal string
	must(t, db.QueryRowContext(t.Context(),
		fmt.Sprintf(`SELECT JSON_ARRAYAGG(s) FROM JSON_TABLE('[%s]', '$[*]' COLUMNS (s CHAR(2) CHARSET utf8mb4 PATH '$')) j
		WHERE s COLLATE utf8mb4_0900_ai_ci IN (%s) OR s COLLATE utf8mb4_unicode_ci IN (%[2]s)`,
			strings.Join(letters, ","), list)).Scan(&equal))
	var texts []string
	must(t, json.Unmarshal([]byte(equal), &texts))
	var rows []version
	for _, text := range texts {
		rows = append(rows, version{values: []string{text}})
	}
	table := destination.Table{ID: ordersID, Columns: []destination.Column{{Name: "status", Type: destination.String}}}
	if got := ask(t, onSpanner(t, table, rows), table,
		spec(t, source(mysql), "status IN ("+list+")")); got.Rows != int64(len(rows)) || len(rows) < 200 {
		t.Errorf("got %d of the rows %q", got.Rows, texts)
	}
}
