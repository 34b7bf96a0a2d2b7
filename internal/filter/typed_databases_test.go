package filter

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

var typedSeed = flag.Uint64("typed.seed", 1, "the seed of the typed requests that run on real databases")

// sample is a column, and the values that it can hold.
type sample struct {
	name string
	// types are PostgreSQL's, MySQL's and Spanner's. An empty one leaves the column out.
	types [3]string
	// values are in ascending order. Each lists the ways to ask for it as JSON, with | between them.
	// The first, less any quotes, also goes into one of the literals to store it.
	values   []string
	literals [3]string
	// ordered is false if some spelling of a value cannot be a bound.
	ordered bool
}

var (
	typedDialects = []schema.Dialect{schema.PostgreSQL, schema.MySQL, schema.Spanner}
	asNumbers     = [3]string{"%s", "%s", "%s"}
	asStrings     = [3]string{"'%s'", "'%s'", "'%s'"}
)

func smallIntegers() (values []string) {
	for i := range 20 {
		values = append(values, fmt.Sprintf(`%d|"%[1]d"|"00%[1]d"|%[1]d.0|%[1]de0`, i))
	}
	return values
}

var samples = []sample{
	{"order", [3]string{"int", "int", "INT64"}, smallIntegers(), asNumbers, true},
	{"BigId", [3]string{"bigint", "bigint", "INT64"}, []string{
		`9007199254740992|"9007199254740992"|9007199254740992.0`, `9007199254740993|"9007199254740993"|9.007199254740993e15`,
		`9007199254740994`,
	}, asNumbers, true},
	{"code", [3]string{"varchar(9)", "varchar(9)", "STRING(9)"}, []string{
		`"0"|0`, `"007"`, `"1.50"|1.50`, `"1.5"|1.5`, `"1e3"|1e3`, `"1000"|1000`, `"1001"|1001`, `"1002"|1002`,
		`"1001x"`, `"7"|7`, `"abc"`,
	}, asStrings, false},
	{"padded", [3]string{"char(6)", "char(6)", ""}, []string{`"1"|1`, `"01"`, `"ab"`}, asStrings, false},
	{"grade", [3]string{"grade_enum", "enum('5','3','1')", ""}, []string{`"5"|5`, `"3"|3`, `"1"|1`}, asStrings, false},
	{"guid", [3]string{"uuid", "", ""}, []string{
		`"10000000000000000000000000000001"|10000000000000000000000000000001`,
		`"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"|"A0EEBC999C0B4EF8BB6D6BB9BD380A11"`,
	}, asStrings, false},
	{"flag", [3]string{"boolean", "boolean", "BOOL"}, []string{`false|"False"|"f"|0|"0"`, `true|"TRUE"|"t"|1|"1"`},
		asNumbers, true},
	{"mark", [3]string{"", "bit(1)", ""}, []string{`false|"f"|"0"`, `true|"True"|"1"`}, asNumbers, true},
	{"price", [3]string{"numeric(30,2)", "decimal(30,2)", "NUMERIC"}, []string{
		`-0.5|"-.5"`, `1|"1.00"`, `1.5|15e-1`, `2`, `3`, `9007199254740993.01|"9007199254740993.01"`,
		`9007199254740993.02|9.00719925474099302e15`,
		`12345678901234567890123|"12345678901234567890123"`, `12345678901234567890124`,
	}, [3]string{"%s", "%s", "NUMERIC '%s'"}, true},
	{"ratio", [3]string{"real", "float", "FLOAT32"}, []string{`0.1|"0.1"|1e-1`, `0.5`, `3.3|"3.30"`},
		[3]string{"%s", "%s", "CAST(%s AS FLOAT32)"}, false},
	{"weight", [3]string{"double precision", "double", "FLOAT64"},
		[]string{`0.1|"0.1"|1e-1`, `0.5`, `1e20|100000000000000000000`}, asNumbers, true},
	{"date", [3]string{"date", "date", "DATE"}, []string{
		`"2026-02-28"|"2026-02-28 00:00:00"`, `"2026-03-01"|"2026-03-01T00:00:00Z"`, `"2026-03-02"`,
	}, asStrings, true},
	{"clock", [3]string{"timestamp", "datetime(6)", ""}, []string{
		`"2026-03-01 00:00:00"|"2026-03-01"`, `"2026-03-01 10:00:00"|"2026-03-01T10:00"`, `"2026-03-01 23:59:59.999999"`,
		`"2026-03-02 00:00:00"`,
	}, asStrings, true},
	{"at", [3]string{"timestamptz", "timestamp(6) NULL", "TIMESTAMP"}, []string{
		`"2026-03-01 02:00:00+00:00"|"2026-03-01T02:00Z"`,
		`"2026-03-01 10:00:00+00:00"|"2026-03-01 10:00:00 UTC"|"2026-03-01T15:30+0530"`,
		`"2026-03-01 10:00:00.5+00:00"`, `"2026-03-01 18:00:00+00:00"|"2026-03-01T10:00:00-08"`,
	}, asStrings, true},
}

// model is a table whose rows hold positions in its samples' values, or -1 for NULL. So the rows
// that a request means can be worked out without SQL.
type model struct {
	*rand.Rand
	samples []sample
	rows    [][]int
}

// meaning says whether a condition is true of a row, and whether it is false. Under NULLs it may be neither.
type meaning func(row []int) (isTrue, isFalse bool)

func newModel(t *testing.T, which int) (model, source) {
	t.Helper()
	m := model{Rand: rand.New(rand.NewPCG(*typedSeed, uint64(which)))}
	var columns, rows []string
	for _, s := range samples {
		if s.types[which] != "" {
			m.samples, columns = append(m.samples, s), append(columns, quoteIn(typedDialects[which], s.name)+" "+s.types[which])
		}
	}
	for range 80 {
		var row []int
		var fields []string
		for _, s := range m.samples {
			at, field := m.IntN(len(s.values)+1)-1, "NULL"
			if at >= 0 {
				stored, _, _ := strings.Cut(s.values[at], "|")
				field = fmt.Sprintf(s.literals[which], strings.Trim(stored, `"`))
			}
			row, fields = append(row, at), append(fields, field)
		}
		m.rows, rows = append(m.rows, row), append(rows, strings.Join(fields, ", "))
	}
	var setup []string
	if typedDialects[which] == schema.PostgreSQL {
		setup = []string{"DROP TYPE IF EXISTS grade_enum CASCADE", "CREATE TYPE grade_enum AS ENUM ('5', '3', '1')"}
	}
	return m, newSource(t, typedDialects[which], "samples", columns, rows, setup...)
}

// value returns some spelling of one of a column's values.
func (m model) value(column, at int) (v events.Value) {
	spellings := strings.Split(m.samples[column].values[at], "|")
	if err := json.Unmarshal([]byte(spellings[m.IntN(len(spellings))]), &v); err != nil {
		panic(err)
	}
	return v
}

func (m model) name(column int) string {
	name := m.samples[column].name
	return []string{name, strings.ToUpper(name), `"` + strings.ToLower(name) + `"`}[m.IntN(3)]
}

func (m model) condition(depth int) (string, meaning) {
	if depth == 0 {
		return m.test(m.IntN(len(m.samples)))
	}
	left, a := m.condition(depth - 1)
	right, b := m.condition(m.IntN(depth))
	if m.IntN(2) == 0 {
		return "(" + left + " OR " + right + ")", func(row []int) (bool, bool) {
			aTrue, aFalse := a(row)
			bTrue, bFalse := b(row)
			return aTrue || bTrue, aFalse && bFalse
		}
	}
	return "(" + left + " AND NOT " + right + ")", func(row []int) (bool, bool) {
		aTrue, aFalse := a(row)
		bTrue, bFalse := b(row)
		return aTrue && bFalse, aFalse || bTrue
	}
}

func (m model) test(column int) (string, meaning) {
	s := m.samples[column]
	x, y := m.IntN(len(s.values)), m.IntN(len(s.values))
	a, b := sqlOf(m.value(column, x)), sqlOf(m.value(column, y))
	tests := []struct {
		sql   string
		holds func(int) bool
	}{
		{"= " + a, func(v int) bool { return v == x }},
		{"<> " + a, func(v int) bool { return v != x }},
		{"IN (" + a + ", " + b + ")", func(v int) bool { return v == x || v == y }},
		{"<> ALL(ARRAY[" + a + ", " + b + "])", func(v int) bool { return v != x && v != y }},
		{"< " + a, func(v int) bool { return v < x }},
		{"> " + a, func(v int) bool { return v > x }},
	}
	if !s.ordered {
		tests = tests[:4]
	}
	test := tests[m.IntN(len(tests))]
	return m.name(column) + " " + test.sql, func(row []int) (bool, bool) {
		return row[column] >= 0 && test.holds(row[column]), row[column] >= 0 && !test.holds(row[column])
	}
}

func (m model) keys() (*events.Keys, meaning) {
	keys, columns := new(events.Keys), m.Perm(len(m.samples))[:1+m.IntN(2)]
	for _, column := range columns {
		keys.Columns = append(keys.Columns, m.name(column))
	}
	var chosen [][]int
	for range 1 + m.IntN(1<<m.IntN(7)) {
		row, key := m.rows[m.IntN(len(m.rows))], make([]events.Value, len(columns))
		for i, column := range columns {
			if row[column] >= 0 {
				key[i] = m.value(column, row[column])
			}
		}
		chosen, keys.Values = append(chosen, row), append(keys.Values, key)
	}
	return keys, func(row []int) (bool, bool) {
		return slices.ContainsFunc(chosen, func(other []int) bool {
			return !slices.ContainsFunc(columns, func(column int) bool { return row[column] != other[column] })
		}), false
	}
}

func (m model) span() (*events.Range, meaning) {
	steps := map[string]events.Value{"order": events.Number("2.5"), "date": events.Text("18h"), "at": events.Text("5h")}
	name := []string{"order", "date", "at"}[m.IntN(3)]
	column := slices.IndexFunc(m.samples, func(s sample) bool { return s.name == name })
	to := 1 + m.IntN(len(m.samples[column].values)-1)
	from := m.IntN(to)
	span := &events.Range{Column: name, From: m.value(column, from), To: m.value(column, to)}
	switch name {
	case "order":
		span.From, span.To = events.Int(int64(from)), events.Int(int64(to))
	case "at":
		span.TimeZone = []string{"", "Asia/Tokyo"}[m.IntN(2)]
	}
	if m.IntN(2) == 0 {
		span.Step = steps[name]
	}
	return span, func(row []int) (bool, bool) { return from <= row[column] && row[column] < to, false }
}

// request returns a Spec, and the rows that it means.
func (m model) request() (spec Spec, want []int) {
	spec.MaxBytes = 512 << m.IntN(3)
	var means meaning
	switch m.IntN(5) {
	case 0:
		spec.Range, means = m.span()
	case 1, 2:
		spec.Keys, means = m.keys()
	default:
		spec.Where, means = m.condition(m.IntN(3))
	}
	for n, row := range m.rows {
		if isTrue, _ := means(row); isTrue {
			want = append(want, n)
		}
	}
	return spec, want
}

func TestTypedFiltersSelectExactlyTheRowsMeant(t *testing.T) {
	const requests = 300
	for which, dialect := range typedDialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			m, db := newModel(t, which)
			ran := 0
			for range requests {
				spec, want := m.request()
				what, _ := json.Marshal(events.Message{Where: spec.Where, Keys: spec.Keys, Range: spec.Range})
				spec.Table = db.table
				_, err := Compile(spec)
				if refused, ok := errors.AsType[*Error](err); ok {
					if !strings.Contains(refused.Message, "whole table") &&
						(!strings.Contains(refused.Message, "always false") || want != nil) {
						t.Fatalf("%s: %v", what, err)
					}
					continue
				}
				parts := partsOf(t, spec)
				db.requireRows(string(what), want, parts...)
				if merged := merge(t, append(parts, "n < 0")...); len(parts) > 1 {
					db.requireRows(string(what), want, merged)
				} else if halves := halve(t, merged); halves != nil {
					db.requireRows(string(what), want, halves...)
				}
				ran++
			}
			if ran < requests*3/4 {
				t.Errorf("only %d requests were accepted", ran)
			}
		})
	}
}

// Sent as they were written, most of these select other rows or none, without an error.
func TestKnownTrapsSelectTheRightRows(t *testing.T) {
	const morning = `"from": "2026-03-01T10:00:00Z", "to": "2026-03-01T12:00:00Z"`
	const firstPass = `"from": "2026-11-01T08:00:00Z", "to": "2026-11-01T09:00:00Z"`
	const repeatedHour = "'2026-11-01 06:30:00+00:00'|'2026-11-01 08:00:00+00:00'|'2026-11-01 08:30:00+00:00'|" +
		"'2026-11-01 09:00:00+00:00'|'2026-11-01 09:30:00+00:00'|'2026-11-01 10:30:00+00:00'"
	const instants = "'2026-03-01 09:59:59+00:00'|'2026-03-01 10:00:00+00:00'|'2026-03-01 11:00:00+00:00'|'2026-03-01 " +
		"18:30:00+00:00'"
	for i, test := range []struct {
		dialect             schema.Dialect
		column, rows, input string
		want                []int
	}{
		{schema.PostgreSQL, "c varchar", "'5'|'12'|'100'|'07'", keysJSON("5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"), []int{
			0, 1,
		}},
		{schema.MySQL, "c varchar(9)", "'7'|'007'|'7th'", "c = 007", []int{1}},
		{schema.MySQL, "c decimal(4,1)", "10|10.5|18", keysJSON("10, 11, 12, 13, 14, 15, 16, 17, 18"), []int{0, 2}},
		{schema.MySQL, "c enum('5','3','1')", "'5'|'3'|'1'", keysJSON("1"), []int{2}},
		{schema.MySQL, "c boolean", "false|true", keysJSON(`"True"`), []int{1}},
		{schema.PostgreSQL, "c bytea", `'a1b2'|'\xa1b2'`, keysJSON(`"\\xa1b2"`), []int{1}},
		{schema.PostgreSQL, `"itemId" int`, "4|5", `{"keys": {"columns": ["itemId"], "values": [5]}}`, []int{1}},
		{schema.PostgreSQL, "c varchar", "'AB1'|'AB1 '", keysJSON(`"AB1 "`), []int{1}},
		{schema.MySQL, "`order` int", "1|2|3", "`order` < 2", []int{0}},
		{schema.Spanner, "`order` STRING(9)", "'order'|'other'", "`order` = 'order'", []int{0}},
		{schema.MySQL, "`été` int", "1|2", `"été" = 2`, []int{1}},
		{schema.PostgreSQL, "c timestamptz", instants, rangeJSON(morning), []int{1, 2}},
		{schema.MySQL, "c timestamp", instants, rangeJSON(morning), []int{1, 2}},
		{schema.Spanner, "c TIMESTAMP", instants, rangeJSON(morning), []int{1, 2}},
		{schema.MySQL, "c timestamp", instants, keysJSON(`"2026-03-01T10:00:00Z", "2026-03-01T11:00:00Z"`), []int{1, 2}},
		// The server's clock shows 08:00Z to 09:00Z again an hour later. The rows near them are selected too.
		{schema.MySQL, "c timestamp", repeatedHour, rangeJSON(firstPass), []int{1, 2, 3, 4}},
		{schema.MySQL, "c timestamp UNIQUE", repeatedHour, rangeJSON(firstPass), []int{1, 2, 3, 4}},
		{schema.MySQL, "c timestamp", repeatedHour, keysJSON(`"2026-11-01T08:30:00Z"`), []int{1, 2, 3, 4}},
		{schema.MySQL, "c timestamp UNIQUE", repeatedHour, keysJSON(`"2026-11-01T08:30:00Z"`), []int{1, 2, 3, 4}},
		{schema.PostgreSQL, "c timestamptz", repeatedHour, rangeJSON(firstPass), []int{1, 2}},
		{schema.PostgreSQL, "c date", "'2026-02-28'|'2026-03-01'|'2026-03-02'", rangeJSON(morning), []int{1}},
		{schema.Spanner, "c DATE", "'2026-02-28'|'2026-03-01'|'2026-03-02'", rangeJSON(morning), []int{1}},
		{schema.Spanner, "c INT64", "9007199254740992|9007199254740993", "c < 9007199254740992.5", []int{0}},
		{schema.Spanner, "c STRING(9)", "'a'|'a '", "c LIKE 'a'", []int{0}},
	} {
		t.Run(fmt.Sprint(test.dialect, " ", test.column), func(t *testing.T) {
			db := newSource(t, test.dialect, fmt.Sprint("trap", i), []string{test.column}, strings.Split(test.rows, "|"))
			db.requireRows(test.input, test.want, partsOf(t, request(t, db.table, test.input))...)
		})
	}
}

func TestEverydaySQLSelectsWhatTheSourceSelects(t *testing.T) {
	shared := []string{
		"i = 1192 + 11", "i > 2 * (600 + 1.5) - 1", "DATE(ts) = '2026-03-01'", "DATE(ts) > '2026-02-28'",
		"CAST(ts AS DATE) <= DATE '2026-03-01'",
		"NOT DATE(ts) BETWEEN '2026-03-01' AND '2026-03-01'", "DATE(ts) IN ('2026-02-28', '2026-03-02')",
		"ts < CAST('2026-03-01' AS DATE)",
	}
	rows := []string{
		"1202, '2026-02-28 23:59:59.999999', 'a'", "1203, '2026-03-01 00:00:00', 'a '",
		"1204, '2026-03-01 23:59:59.999999', 'A'",
		"1205, '2026-03-02 00:00:00', 'b'", "NULL, NULL, NULL",
	}
	for dialect, own := range map[schema.Dialect][]string{
		schema.PostgreSQL: {"timestamp", "ts::date <> '2026-03-01'::date", "i = ANY(ARRAY[1202, 1204])",
			"s <> ALL(ARRAY['a', 'b']::text[])", "s LIKE 'a'", "s NOT LIKE 'a '"},
		schema.MySQL: {"datetime(6)", "ts >= CAST('2026-03-01 10:00' AS DATETIME)"},
	} {
		t.Run(string(dialect), func(t *testing.T) {
			db := newSource(t, dialect, "everyday", []string{"i int", "ts " + own[0], "s varchar(9)"}, rows)
			for _, input := range slices.Concat(shared, own[1:]) {
				want := db.selected(input)
				if len(want) == 0 {
					t.Errorf("%s selects no row, and so tests nothing", input)
				}
				db.requireRows(input, want, partsOf(t, request(t, db.table, input))...)
			}
		})
	}
}

func TestEveryKeywordOfASourceCanNameAColumn(t *testing.T) {
	for dialect, list := range map[schema.Dialect]string{
		schema.PostgreSQL: "SELECT word FROM pg_get_keywords()",
		schema.MySQL:      "SELECT DISTINCT lower(word) FROM information_schema.keywords WHERE word REGEXP '^[A-Z]'",
	} {
		t.Run(string(dialect), func(t *testing.T) {
			if dialect == schema.MySQL && testenv.KindOfMySQL() == testenv.MySQL57 { // It lists them only in its help.
				list = "SELECT lower(name) FROM mysql.help_keyword WHERE name REGEXP '^[A-Z_0-9]+$'"
			}
			var words, columns []string
			for _, row := range newSource(t, dialect, "words", []string{"c int"}, []string{"1"}).rows(list) {
				words, columns = append(words, row[0]), append(columns, quoteIn(dialect, row[0])+" int")
			}
			row := func(value string) string { return strings.Repeat(value+", ", len(words)-1) + value }
			// The table's name is reserved too.
			db := newSource(t, dialect, "group", columns, []string{row("0"), row("1"), row("2")})
			for _, word := range words {
				db.requireRows(word, []int{1}, partsOf(t, request(t, db.table, `"`+word+`" = 1`))...)
			}
		})
	}
}
