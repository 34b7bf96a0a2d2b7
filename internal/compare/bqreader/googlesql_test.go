package bqreader_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// These tests run the very text of the sums on Google's Spanner emulator, which is real GoogleSQL. It has no
// DATETIME, TIME, INTERVAL or BIGNUMERIC, so only the stand-in runs their SQL.

// value is one as the source prints it, and the SQL for its copy.
type value struct{ source, copied string }

// columnType has values that all differ. random makes more, which are unlikely to be among those.
type columnType struct {
	source string
	copied destination.Type
	values []value
	random func(*rand.Rand) value
}

func casts(typ destination.Type, texts ...string) (values []value) {
	for _, text := range texts {
		source, copied, changes := strings.Cut(text, " => ")
		if !changes {
			copied = source
		}
		literal := destination.QuoteText(copied)
		sql := map[destination.Type]string{destination.Bytes: "FROM_HEX(%s)", destination.JSON: "JSON %s"}[typ]
		if sql == "" {
			sql = "CAST(%s AS " + string(typ) + ")"
		}
		values = append(values, value{source, fmt.Sprintf(sql, literal)})
	}
	return values
}

func typed(source string, copied destination.Type, random func(*rand.Rand) string, texts ...string) columnType {
	c := columnType{source: source, copied: copied, values: casts(copied, texts...)}
	if random != nil {
		c.random = func(r *rand.Rand) value { return casts(copied, random(r))[0] }
	}
	return c
}

func randomTime(r *rand.Rand) time.Time { return time.UnixMicro(r.Int64N(2.5e17) / 1000 * 1000).UTC() }

func randomFloat(r *rand.Rand) string {
	return strconv.FormatFloat(math.Ldexp(r.NormFloat64(), r.IntN(2000)-1000), 'g', -1, 64)
}

// randomReal is widened by its digits or by its bits.
func randomReal(r *rand.Rand) string {
	f := float64(float32(math.Ldexp(1+r.Float64(), r.IntN(240)-120)))
	return strconv.FormatFloat(f, 'g', -1, 32) + " => " + strconv.FormatFloat(f, 'g', -1, 32<<r.IntN(2))
}

func randomText(r *rand.Rand) string {
	runes := make([]rune, 3+r.IntN(6))
	for i := range runes {
		runes[i] = []rune("a:;-1\x00'\\é😀 ")[r.IntN(11)]
	}
	return string(runes) + strconv.Itoa(r.IntN(1e6))
}

var columnTypes = []columnType{
	typed("bigint", destination.Int64, func(r *rand.Rand) string { return strconv.FormatInt(int64(r.Uint64()), 10) },
		"0", "-1", "9223372036854775807", "-9223372036854775808"),
	typed("numeric", destination.Numeric, func(r *rand.Rand) string { return fmt.Sprintf("%.9f", r.NormFloat64()*1e6) },
		"0.00", "100", "1.50", "-0.000000001", "99999999999999999999999999999.999999999"),
	typed("numeric", destination.String, nil, "0.00", "100", "1.50", "-10.010", "1e3 => 1000.0"),
	typed("double precision", destination.Float64, randomFloat,
		"-0", "0.1", "1e+23", "5e-324", "1.7976931348623157e+308", "NaN", "Infinity => inf", "-Infinity => -inf"),
	typed("real", destination.Float64, randomReal, "0", "0.1", "-0.7 => -0.699999988079071", "3.4028235e+38", "NaN"),
	typed("money", destination.Float64, nil, "0.10", "-1234567.89"),
	typed("boolean", destination.Bool, nil, "t => true", "f => false"),
	typed("text", destination.String, randomText, "", " ", "-;", "-", "a:1;", "A", "a", "\x00", "e\u0301", "é"),
	typed("character(4)", destination.String, nil, "    ", "a   ", " a   =>  a", "a\t  "),
	typed("uuid", destination.String, func(r *rand.Rand) string {
		return fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), r.Uint32())
	},
		"0a0b0c0d-0000-4000-8000-00000000000a => 0A0B0C0D-0000-4000-8000-00000000000A",
		"00000000-0000-0000-0000-000000000000"),
	typed("inet", destination.String, nil, "192.0.2.1 => 192.0.2.1/32", "192.0.2.1/24", "::1 => ::1/128", "2001:db8::/32"),
	typed("bytea", destination.Bytes, func(r *rand.Rand) string {
		digits := hex.EncodeToString([]byte(randomText(r)))
		return `\x` + digits + " => " + digits
	}, `\x => `, `\x00 => 00`, `\x0000 => 0000`, `\xff => ff`),
	typed("bytea", destination.String, nil, `\xab => AB`, `\x00 => 00`),
	typed("bit varying", destination.Bytes, nil, "0 => 30", "01 => 3031", " => "),
	typed("date", destination.Date, func(r *rand.Rand) string { return randomTime(r).Format(time.DateOnly) },
		"-infinity => 0001-01-01", "infinity => 9999-12-31", "0999-02-28"),
	typed("timestamptz", destination.Timestamp, func(r *rand.Rand) string {
		return randomTime(r).Format("2006-01-02 15:04:05.999999+00")
	},
		"-infinity => 0001-01-01 00:00:00+00", "infinity => 9999-12-31 23:59:59.999+00", "2026-11-01 01:30:00-07",
		"2026-11-01 01:30:00-08", "1969-12-31 23:59:59.999999+00", "2000-01-01 00:00:10.1+00"),
	typed("jsonb", destination.JSON, nil,
		"null", `"null"`, `{}`, `[]`, `{"b": 1, "a": [true, null], "aa": "x"}`, `10.0`,
		`{"a": 1.50, "b": "1.0"}`, `"<\u2028é\"\\\n"`,
		`9007199254740993`, `9007199254740992`, `[0.1, -2.25, 100.00]`),
}

// googleTable is a source, and its copy in GoogleSQL. Only what a scan needs is there.
type googleTable struct {
	t       *testing.T
	db      *testenv.SpannerDatabase
	types   []columnType
	key     int
	source  [][]value
	copySQL string
	// appendOnly copies have the fields of the metadata in their SQL.
	appendOnly bool
}

type googleSource struct {
	compare.Source
	*googleTable
}

func (s googleSource) Table() compare.Table {
	t := compare.Table{Dialect: schema.PostgreSQL, Name: "t"}
	for i, typ := range s.types {
		t.Columns = append(t.Columns, compare.Column{Name: fmt.Sprint("f", i), Type: schema.PostgreSQL.TypeOf(typ.source)})
		if i < s.key {
			t.Key = append(t.Key, t.Columns[i].Name)
		}
	}
	return t
}

func (s googleSource) Read(_ context.Context, _ compare.Query, emit func(compare.Row) error) error {
	for _, values := range s.source {
		row := compare.Row{Values: make([][]byte, len(values))}
		for i, v := range values {
			if v != (value{}) {
				row.Values[i] = append([]byte{}, v.source...)
			}
		}
		must(s.t, emit(row))
	}
	return nil
}

type googleCopy struct {
	compare.Reader
	*googleTable
}

func (c googleCopy) Table() compare.Table {
	t := compare.Table{Dialect: schema.BigQuery, Stamped: true}
	for i, typ := range c.types {
		t.Columns = append(t.Columns, compare.Column{
			Name: fmt.Sprint("f", i), Type: schema.BigQuery.TypeOf(string(typ.copied)),
		})
	}
	return t
}

func (c googleCopy) Sum(_ context.Context, q compare.SumQuery, emit func(sketch.Cell) error) error {
	table := destination.Table{ID: ordersID}
	if c.appendOnly {
		table.Versions = destination.ByChangeType
	}
	for i, typ := range c.types {
		table.Columns = append(table.Columns, destination.Column{Name: fmt.Sprint("f", i), Type: typ.copied})
	}
	query, err := bqreader.SumsQuery(table, q)
	must(c.t, err)
	rows, err := c.db.Query(fmt.Sprintf("WITH `%s` AS (%s)\n%s", ordersID, c.copySQL, query.SQL))
	if err != nil {
		c.t.Fatalf("%v\n%s", err, query.SQL)
	}
	var cell sketch.Cell
	for _, row := range rows {
		for text := range strings.SplitSeq(row[0], ",") {
			must(c.t, cell.Parse(text))
			if err := emit(cell); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyOf gives each row some metadata: its stamp and its type of change.
func (g *googleTable) copyOf(rows [][]value, metadata ...string) {
	var structs []string
	for n, row := range rows {
		var fields []string
		for i, v := range row {
			if v == (value{}) {
				v.copied = "CAST(NULL AS " + string(g.types[i].copied) + ")"
			}
			fields = append(fields, fmt.Sprintf("%s AS f%d", v.copied, i))
		}
		stamp, change := n, "INSERT"
		if n < len(metadata) {
			_, _ = fmt.Sscan(metadata[n], &stamp, &change)
		}
		structs = append(structs, fmt.Sprintf("STRUCT(%s, STRUCT(%d AS source_timestamp, '%s' AS change_type, "+
			"'' AS change_sequence_number) AS datastream_metadata)", strings.Join(fields, ", "), stamp, change))
	}
	g.copySQL = "SELECT * FROM UNNEST([" + strings.Join(structs, ", ") + "])"
}

// wantSuspects takes a comparison as far as the sums take it.
func (g *googleTable) wantSuspects(what string, bits int, want int64) {
	g.t.Helper()
	ports := compare.Ports{Source: googleSource{googleTable: g}, Copy: googleCopy{googleTable: g}, Now: time.Now}
	c, err := compare.New(ports, compare.Options{
		Method: compare.BySums, Shape: sketch.Shape{Bits: bits, SampleBits: 2}, Seed: 7,
	})
	must(g.t, err)
	defer c.Close()
	for range []compare.Phase{compare.Opening, compare.Scanning, compare.Summing} {
		must(g.t, c.Advance(g.t.Context()))
	}
	if s := c.State(); s.Tally.Suspects != want || s.Phase == compare.Scanning || s.Failure != nil {
		g.t.Errorf("%s: %d suspects, want %d; the phase is %s %+v", what, s.Tally.Suspects, want, s.Phase, s.Failure)
	}
}

func (c columnType) sample(r *rand.Rand) []value {
	values := slices.Clone(c.values)
	for i := 0; i < 150 && c.random != nil; i++ {
		if v := c.random(r); !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

func numbered(n int) value { return value{strconv.Itoa(n), strconv.Itoa(n)} }

func TestGoogleSQLSumsEveryTypeAsGoDoes(t *testing.T) {
	db := testenv.Spanner(t)
	for seed, typ := range columnTypes {
		t.Run(typ.source+" as "+string(typ.copied), func(t *testing.T) {
			g := &googleTable{t: t, db: db, types: []columnType{columnTypes[0], typ}, key: 1}
			values := append(typ.sample(rand.New(rand.NewPCG(uint64(seed), 0))), value{})
			for i, v := range values {
				g.source = append(g.source, []value{numbered(i), v})
			}
			g.copyOf(g.source)
			g.wantSuspects("a true copy", sketch.FirstBits, 0)

			// Each awkward value, and NULL, stands against each other one.
			awkward := append(slices.Clone(typ.values), value{})
			var copied [][]value
			g.source = nil
			for _, own := range awkward {
				for _, other := range awkward {
					g.source = append(g.source, []value{numbered(len(copied)), own})
					copied = append(copied, []value{numbered(len(copied)), other})
				}
			}
			g.copyOf(copied)
			g.wantSuspects("every pair", sketch.FirstBits, int64(len(awkward)*(len(awkward)-1)))
		})
	}
}

func TestGoogleSQLGivesBackEveryKindOfKey(t *testing.T) {
	db := testenv.Spanner(t)
	for seed, typ := range columnTypes {
		if typ.copied == destination.Float64 || typ.copied == destination.JSON {
			continue // No key has these.
		}
		t.Run(typ.source+" as "+string(typ.copied), func(t *testing.T) {
			g := &googleTable{t: t, db: db, types: []columnType{typ, columnTypes[0], columnTypes[0]}, key: 1 + seed%2}
			var changed [][]value
			for _, v := range typ.sample(rand.New(rand.NewPCG(uint64(seed), 1))) {
				g.source = append(g.source, []value{v, numbered(1), numbered(1)})
				changed = append(changed, []value{v, numbered(1), numbered(2)})
			}
			// A changed row is one suspect only if both sides give back the same key.
			g.copyOf(changed)
			g.wantSuspects("changed rows", sketch.FirstBits, int64(len(changed)))
			g.source = g.source[:1]
			g.wantSuspects("extra rows", sketch.FirstBits, int64(len(changed)))
		})
	}
}

func TestGoogleSQLKeepsValuesInTheirColumns(t *testing.T) {
	text := columnTypes[7]
	g := &googleTable{t: t, db: testenv.Spanner(t), types: []columnType{columnTypes[0], text, text}, key: 1}
	var copied [][]value
	for i, pair := range [][2][]value{
		{casts(destination.String, "ab", "c"), casts(destination.String, "a", "bc")},
		{casts(destination.String, "a:1;b", ""), casts(destination.String, "a", "b:5;")},
		{{{}, text.values[0]}, {text.values[0], {}}},
	} {
		g.source = append(g.source, append([]value{numbered(i)}, pair[0]...))
		copied = append(copied, append([]value{numbered(i)}, pair[1]...))
	}
	g.copyOf(copied)
	g.wantSuspects("shifted values", sketch.FirstBits, 3)
}

func TestGoogleSQLSumsTheNewestVersionsOfAnAppendOnlyCopy(t *testing.T) {
	g := &googleTable{
		t: t, db: testenv.Spanner(t), types: []columnType{columnTypes[0], columnTypes[0]}, key: 1, appendOnly: true,
	}
	row := func(id, v int) []value { return []value{numbered(id), numbered(v)} }
	g.source = [][]value{row(1, 2), row(3, 2)}
	g.copyOf([][]value{row(1, 2), row(1, 1), row(2, 1), {numbered(2), {}}, row(3, 1)},
		"2 UPDATE-INSERT", "1 INSERT", "1 INSERT", "2 DELETE", "1 INSERT")
	g.wantSuspects("one stale row", sketch.FirstBits, 1)
}

func TestGoogleSQLFoldsEveryLevel(t *testing.T) {
	const rows, wrong = 2000, 1500
	g := &googleTable{t: t, db: testenv.Spanner(t), types: []columnType{columnTypes[0], columnTypes[0]}, key: 1}
	for id := range rows {
		g.source = append(g.source, []value{numbered(id), numbered(0)})
	}
	g.copySQL = fmt.Sprintf(
		"SELECT 100 * a + b AS f0, IF(100 * a + b < %d, 1, 0) AS f1, STRUCT(0 AS source_timestamp) AS datastream_metadata "+
			"FROM UNNEST(GENERATE_ARRAY(0, %d)) AS a, UNNEST(GENERATE_ARRAY(0, 99)) AS b", wrong, rows/100-1)
	g.wantSuspects("more than the first level holds", sketch.FirstBits+2, wrong)
}
