package diff

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	seedCount = flag.Uint64("seeds", 3, "how many seeds to run, from 1 on")
	onlySeed  = flag.Uint64("seed", 0, "the one seed to run")
)

func seeds() (all []uint64) {
	if *onlySeed != 0 {
		return []uint64{*onlySeed}
	}
	for i := range *seedCount {
		all = append(all, i+1)
	}
	return all
}

var (
	whereScope = &scope{
		args:   []string{"--where", "tier IN (1, 2) OR tier > 7"},
		column: "tier", typ: "integer", inside: []value{"1", "2", "8"}, outside: []value{"0", "7", null},
	}
	// The range lies in the hour that the servers' clocks repeat.
	rangeScope = &scope{
		args:   []string{"--column", "updated_at", "--from", "2026-11-01T08:30:00Z", "--to", "2026-11-01T09:30:00Z"},
		column: "updated_at", typ: "instant",
		inside:  []value{"2026-11-01 08:30:00", "2026-11-01 09:00:00", "2026-11-01 09:29:59.999999"},
		outside: []value{"2026-11-01 08:29:59.999999", "2026-11-01 09:30:00", null},
	}
)

func (s *scope) flags() []string {
	if s == nil {
		return nil
	}
	return slices.Clone(s.args)
}

// TestPlantedDifferences takes turns by seed. The first three cover every scope and both kinds
// of copy, and give each kind of key a table of more than one chunk.
func TestPlantedDifferences(t *testing.T) {
	t.Parallel()
	for _, p := range pairs {
		for _, seed := range seeds() {
			t.Run(fmt.Sprintf("%s/seed=%d", p, seed), func(t *testing.T) {
				t.Parallel()
				g := generator{
					Rand: rand.New(rand.NewPCG(seed, uint64(slices.Index(pairs, p)))), pair: p,
					unlike: seed%2 == 1, scope: []*scope{rangeScope, nil, whereScope}[seed%3],
				}
				tables := []*table{g.everyType()}
				for i, kind := range keyKinds {
					if kind.fits(p) {
						tables = append(tables, g.keyedBy(kind, ((seed-1)/3+seed+uint64(i))%3 == 0))
					}
				}
				both := newDatabases(t, p, tables...)
				for _, method := range []string{"rows", "sums"} {
					both.check(t, tables, append(g.scope.flags(), "--method", method, "--readers=2")...)
				}
				if p[sourceSide] == spanner { // Every table has a primary key there.
					return
				}
				unique := g.keyedByUniqueIndex()
				for s, db := range both {
					db.load(t, side(s), []*table{unique})
				}
				both.check(t, []*table{unique}, append(g.scope.flags(), "--key-columns", unique.keyNames())...)
			})
		}
	}
}

func (both databases) check(t *testing.T, tables []*table, args ...string) {
	t.Helper()
	r := both.diff(t, tables, args...)
	for _, tb := range tables {
		r.checkTable(t, tb)
	}
	r.checkTotals(t, tables)
}

// everyType has, for each column, a row in which that alone is changed.
func (g generator) everyType() *table {
	types := g.types()
	tb := g.table("every_type", keyKind{"integer"}, types, 2*len(types))
	places := tb.valuePlaces()
	for i := range len(tb.rows) {
		if i < len(places) {
			g.change(tb.columns[places[i]], tb.rows[i], places[i])
		} else if g.IntN(2) == 0 {
			g.plant(tb, i)
		}
	}
	return tb
}

// keyedBy plants most densely in the first rows, which have the extreme keys. Some copies have no index.
func (g generator) keyedBy(kind keyKind, large bool) *table {
	const denseRows = 30
	size := denseRows
	if large {
		size = firstChunk*3/2 + g.IntN(firstChunk/2) // More than a chunk is left under a condition.
	}
	short := slices.DeleteFunc(g.types(), func(c *columnType) bool { return c.name == "text" || c.opaque })
	tb := g.table(kind.tableName(), kind, []*columnType{pick(g.Rand, short)}, size)
	if g.IntN(5) == 0 {
		tb.constraints[copySide] = ""
	}
	for i := range len(tb.rows) {
		if i < denseRows && g.IntN(2) == 0 || g.IntN(50) == 0 {
			g.plant(tb, i)
		}
	}
	return tb
}

// keyedByUniqueIndex has no primary key, and more wrong rows than one statement looks up.
func (g generator) keyedByUniqueIndex() *table {
	kind := pick(g.Rand, []keyKind{{"varchar"}, {"uuid"}, {"bool", "bigint"}, {"enum", "timestamp"}})
	tb := g.table("by_unique_index", kind, []*columnType{typeNamed("integer")}, firstChunk*3/2)
	constraint := ", UNIQUE (" + tb.keyNames() + ")"
	tb.constraints = [2]string{constraint, constraint}
	for i := range len(tb.rows) {
		if g.IntN(3) > 0 {
			g.plant(tb, i)
		}
	}
	return tb
}
