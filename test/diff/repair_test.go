package diff

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestRepair shows that every kind of key is repaired, by itself or by another indexed column, and
// that on the source's own server the repair selects the damaged rows and no others.
func TestRepair(t *testing.T) {
	t.Parallel()
	for _, e := range append(engines, spanner) {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			seed := seeds()[0]
			t.Log("seed", seed)
			g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), pair: pair{e, e}}
			var tables []*table
			for _, kind := range keyKinds {
				if kind.fits(g.pair) {
					tables = append(tables, g.numbered(kind))
				}
			}
			source := newDatabase(t, e)
			source.load(t, sourceSide, tables)
			for _, tb := range tables {
				source.run(t, fmt.Sprintf("CREATE UNIQUE INDEX %[1]s_place ON %[1]s (a_smallint)", tb.name))
			}
			s := startDev(t, source)
			damaged := map[*table][]int{}
			for _, tb := range tables {
				damaged[tb] = g.damage(t, s.copied, tb)
			}
			repair := func(tables []*table, args ...string) {
				args = append(args, "--source", source.url.String(), "--repair", "--max-repair-percent=100")
				r := runDiff(t, s.env, append(source.tableFlags(tables), args...)...)
				if r.exitCode != 0 || r.result != "match" {
					t.Errorf("got %s and exit code %d", r.result, r.exitCode)
				}
				for _, tb := range tables {
					r.checkRepaired(t, s.copied, tb, damaged[tb])
				}
			}
			// BigQuery has money as a float, which cannot be its key. So that copy is read from the file itself.
			if money := slices.IndexFunc(tables, func(tb *table) bool { return tb.name == "by_money" }); money >= 0 {
				repair(tables[money:money+1], "--destination", s.copyFile, "--settle=1ms")
				tables = slices.Delete(tables, money, money+1)
			}
			repair(tables[:len(tables)/2])
			repair(tables[len(tables)/2:], "--method=sums")
		})
	}
}

func (r report) checkRepaired(t *testing.T, copied *sql.DB, tb *table, damaged []int) {
	t.Helper()
	want := findings{
		Result: "match", Counts: counts{Rows: len(tb.rows), Repaired: len(damaged)}, Wrong: tb.planted().Wrong,
		Columns: map[string]int{},
	}
	for i := range want.Wrong {
		want.Wrong[i].Repaired = true
	}
	if difference := cmp.Diff(want, r.tables[tb.name], inAnyOrder); difference != "" {
		t.Errorf("%s (-planted +reported):\n%s", tb.name, difference)
	}
	got := rewritten(t, copied, tb)
	// Near a change of the clock, MySQL is asked for the rows around a key too.
	if tb.pair[sourceSide] == mysql && (tb.name == "by_repeated_hour" || tb.name == "by_instant") {
		got = slices.DeleteFunc(got, func(place int) bool { return !slices.Contains(damaged, place) })
	}
	if !slices.Equal(got, damaged) {
		t.Errorf("%s: the repair wrote the rows %v, want %v", tb.name, got, damaged)
	}
}

// numbered has each row's place in a_smallint, so that the test can find a row of the copy without
// writing its key. That column is unique, so that a repair can too.
func (g generator) numbered(kind keyKind) *table {
	tb := g.table(kind.tableName(), kind, []*columnType{typeNamed("smallint")}, 20)
	for i, r := range tb.rows {
		for s := range r {
			r[s][tb.place("a_smallint")] = value(strconv.Itoa(i))
		}
	}
	return tb
}

// damage changes or deletes about half of the copy's rows, and returns their places. It also
// clears every row's metadata, which only a job writes.
func (g generator) damage(t *testing.T, copied *sql.DB, tb *table) (places []int) {
	t.Helper()
	script := []string{"BEGIN", "UPDATE " + tb.name + " SET datastream_metadata = NULL"}
	for i := range tb.rows {
		switch choice := g.IntN(4); {
		case i == 0, choice == 0:
			tb.rows[i][copySide][tb.place("a_smallint")] = "-1"
			script = append(script, fmt.Sprintf("UPDATE %s SET a_smallint = '-1' WHERE a_smallint = '%d'", tb.name, i))
		case choice == 1:
			tb.rows[i][copySide] = nil
			script = append(script, fmt.Sprintf("DELETE FROM %s WHERE a_smallint = '%d'", tb.name, i))
		default:
			continue
		}
		places = append(places, i)
	}
	execute(t, copied, strings.Join(append(script, "COMMIT"), ";"))
	return places
}

// rewritten returns the places of the rows that a job has written since the damage.
func rewritten(t *testing.T, copied *sql.DB, tb *table) (places []int) {
	t.Helper()
	var list []byte
	must(t, copied.QueryRow("SELECT json_group_array(a_smallint + 0) FROM "+tb.name+
		" WHERE datastream_metadata IS NOT NULL").Scan(&list))
	must(t, json.Unmarshal(list, &places))
	slices.Sort(places)
	return places
}

// TestRepairOfEveryType has a row for each type in which that column alone is wrong in BigQuery.
func TestRepairOfEveryType(t *testing.T) {
	t.Parallel()
	for _, e := range []engine{mysql, spanner} {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			g := generator{Rand: rand.New(rand.NewPCG(seeds()[0], 1)), pair: pair{e, e}}
			types := slices.DeleteFunc(g.types(), func(c *columnType) bool {
				return c.opaque || c.copiedAs != nil && e == mysql
			})
			tb := g.table("t", keyKind{"integer"}, types, 4*len(types))
			source := newDatabase(t, e)
			source.load(t, sourceSide, []*table{tb})
			s := startDev(t, source)
			for _, method := range []string{"rows", "sums"} {
				var want []wrongRow
				for i, at := range tb.valuePlaces() {
					rows := tb.rows[4*i : 4*i+4]
					r := rows[max(0, slices.IndexFunc(rows, func(r row) bool { return r[sourceSide][at] != null }))][sourceSide]
					execute(t, s.copied, fmt.Sprintf("UPDATE t SET %s = NULL WHERE k1 + 0 = %s", tb.columns[at].name, r[tb.key[0]]))
					want = append(want, repaired(tb.keyOf(r), tb.columns[at].name))
				}
				wantRows(t, s.diff(t, "t", "--repair", "--max-repair-percent=100", "--method", method), "match", want)
			}
		})
	}
}
