package diff

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// namedCase is a table that no seed may be trusted to produce. Its expectation is written out.
type namedCase struct {
	name string
	// key and typ are the types of the columns k and v.
	key, typ string
	rows     []row
	want     []wrongRow
}

func cells(values ...value) []value { return values }

func differs(name, typ string, source, copied value) namedCase {
	c := matches(name, typ, source, copied)
	c.want = []wrongRow{{Key: keyOf("k", 1), Kind: "changed", Columns: []string{"v"}}}
	return c
}

func matches(name, typ string, source, copied value) namedCase {
	return namedCase{name: name, key: "integer", typ: typ, rows: []row{{cells("1", source), cells("1", copied)}}}
}

// otherKey is a row whose key is spelt otherwise in the copy, even if both servers take the two for equal.
func otherKey(name, typ string, source, copied value) namedCase {
	return namedCase{
		name: name, key: typ, typ: "integer", rows: []row{{cells(source, "0"), cells(copied, "0")}},
		want: []wrongRow{{Key: keyOf("k", copied), Kind: "extra"}, {Key: keyOf("k", source), Kind: "missing"}},
	}
}

// unlikeOrders has keys that the source orders A, B, a, b and the copy a, A, b, B, so that their
// first chunks hold different rows. The wrong rows are the two on either side of the source's cut.
func unlikeOrders() namedCase {
	c := namedCase{name: "unlike collations in a table of several chunks", key: "exact_text", typ: "integer"}
	for _, letter := range []string{"A", "B", "a", "b"} {
		for i := range firstChunk / 2 {
			values := cells(value(fmt.Sprintf("%s%03d", letter, i)), "0")
			c.rows = append(c.rows, row{values, slices.Clone(values)})
		}
	}
	c.rows[firstChunk-1][copySide][1], c.rows[firstChunk][copySide] = "1", nil
	c.want = []wrongRow{
		{Key: keyOf("k", "B499"), Kind: "changed", Columns: []string{"v"}}, {Key: keyOf("k", "a000"), Kind: "missing"},
	}
	return c
}

var namedCases = []namedCase{
	differs("NULL against the empty string", "varchar", null, ""),
	differs("the empty string against NULL", "char", "", null),
	differs("NULL against no bytes", "varbinary", null, ""),
	differs("NULL against the null of JSON", "json", null, "null"),
	differs("trailing spaces", "varchar", "a", "a "),
	differs("letter case under a collation that ignores it", "folded_text", "a", "A"),
	differs("a microsecond in a timestamp", "timestamp", "2026-06-01 12:00:00", "2026-06-01 12:00:00.000001"),
	differs("a microsecond in an instant", "instant", "2026-06-01 12:00:00.999998", "2026-06-01 12:00:00.999999"),
	differs("a microsecond in a time", "time", "12:00:00.000001", "12:00:00"),
	differs("the hour that a clock repeats", "instant", "2026-11-01 08:30:00", "2026-11-01 09:30:00"),
	differs("the last digit of a long decimal", "long_decimal",
		"99999999999999999999999999999999999.999999999999999999999999999998",
		"99999999999999999999999999999999999.999999999999999999999999999999"),
	differs("the last bit of a float", "float", "1", "1.0000001"),
	differs("the order of a JSON array", "json", "[1,2]", "[2,1]"),

	matches("JSON key order", "json", `{"z":1,"a":{"y":[],"b":2}}`, `{"a":{"b":2,"y":[]},"z":1}`),
	matches("the padding of a char", "char", "a", "a  "),
	matches("the scale of a decimal", "decimal", "1.5", "1.5"),
	matches("latin1 against utf8mb4", "latin_text", "é€ß", "é€ß"),
	matches("infinity against the last moment", "endless_instant", "infinity", endOfTime),
	matches("NaN against NULL", "bare_numeric", "NaN", null),
	matches("a zero date against NULL", "zero_date", "0000-00-00", null),

	otherKey("a key in another case", "folded_text", "Jose", "jose"),
	otherKey("a key with an accent", "folded_text", "Jose", "José"),
	otherKey("a key with a trailing space", "varchar", "a ", "a"),
	otherKey("a key that latin1 cannot hold", "latin_text", "😀", "?"),
	{
		name: "a missing row whose key is beyond the year 9999", key: "ancient_instant", typ: "integer",
		rows: []row{{cells("12026-01-01 00:00:00", "0"), nil}}, want: []wrongRow{{
			Key: keyOf("k", "12026-01-01 00:00:00+00"), Kind: "missing",
		}},
	},
	unlikeOrders(),
}

// TestNamedCases gives every copy the second of its type's declarations, and so another collation.
func TestNamedCases(t *testing.T) {
	t.Parallel()
	for _, p := range pairs {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			cases := slices.DeleteFunc(slices.Clone(namedCases), func(c namedCase) bool {
				return !keyKind{c.key, c.typ}.fits(p)
			})
			var tables, matching []*table
			for i, c := range cases {
				tb := &table{name: "case_" + strconv.Itoa(i), pair: p, rows: c.rows, columns: []column{
					{"k", typeNamed(c.key), [2]int{0, 1}}, {"v", typeNamed(c.typ), [2]int{0, 1}},
				}}
				tb.setPrimaryKey("k")
				tables = append(tables, tb)
				if c.want == nil {
					matching = append(matching, tb)
				}
			}
			both := newDatabases(t, p, tables...)
			r := both.diff(t, tables)
			for i, c := range cases {
				t.Run(c.name, func(t *testing.T) {
					got := r.tables[tables[i].name]
					if difference := cmp.Diff(c.want, got.Wrong, inAnyOrder); difference != "" || got.Result == "" ||
						got.Message != "" || got.NotCompared != nil {
						t.Errorf("got %+v (-want +got):\n%s", got, difference)
					}
				})
			}
			if r.exitCode != 1 {
				t.Errorf("exit code %d, want 1", r.exitCode)
			}
			if r := both.diff(t, matching); r.exitCode != 0 || r.result != "match" || r.totals != (counts{Rows: len(matching)}) {
				t.Errorf("the tables that match gave %s, %+v and exit code %d", r.result, r.totals, r.exitCode)
			}
		})
	}
}

func TestAChildTableIsNotComparedWithItsParentsCopy(t *testing.T) {
	t.Parallel()
	both := newDatabases(t, pair{postgres, postgres})
	for _, db := range both {
		execute(t, db.DB, "CREATE TABLE orders (id integer PRIMARY KEY); INSERT INTO orders VALUES (1)")
	}
	execute(t, both[sourceSide].DB,
		"CREATE SCHEMA archive; CREATE TABLE archive.orders (PRIMARY KEY (id)) INHERITS (public.orders)")
	if r := both.diff(t, nil, "--table", "archive.orders"); r.exitCode != 7 || r.totals != (counts{}) {
		t.Errorf("got %+v and exit code %d, want no verdict", r.totals, r.exitCode)
	}
}

// TestRowsAtTheEdgeOfACondition has a row for each way to be inside, outside or absent on either side.
func TestRowsAtTheEdgeOfACondition(t *testing.T) {
	t.Parallel()
	const inside, outside = "1", "0"
	rows := []row{
		{cells("outside on both sides", outside, "1"), cells("outside on both sides", outside, "2")},
		{cells("outside and missing", outside, "1"), nil},
		{nil, cells("outside and extra", outside, "1")},
		{cells("left", outside, "1"), cells("left", inside, "1")},
		{cells("entered", inside, "1"), cells("entered", outside, "1")},
		{cells("missing", inside, "1"), nil},
		{nil, cells("extra", inside, "1")},
	}
	want := []wrongRow{
		{Key: keyOf("k", "left"), Kind: "changed", Columns: []string{"tier"}},
		{Key: keyOf("k", "entered"), Kind: "changed", Columns: []string{"tier"}},
		{Key: keyOf("k", "missing"), Kind: "missing"},
		{Key: keyOf("k", "extra"), Kind: "extra"},
	}
	for _, p := range pairs {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			tb := &table{name: "orders", pair: p, rows: rows, columns: []column{
				{name: "k", columnType: typeNamed("varchar")}, {name: "tier", columnType: typeNamed("integer")}, {
					name: "v", columnType: typeNamed("integer"),
				},
			}}
			tb.setPrimaryKey("k")
			r := newDatabases(t, p, tb).diff(t, []*table{tb}, "--where", "tier = "+inside)
			if difference := cmp.Diff(want, r.tables[tb.name].Wrong, inAnyOrder); difference != "" || r.exitCode != 1 {
				t.Errorf("exit code %d (-want +got):\n%s", r.exitCode, difference)
			}
		})
	}
}
