package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// firstChunk is how many rows diff reads with its first statement.
const firstChunk = 1_000

// generator makes tables at random, and plants differences in them.
type generator struct {
	*rand.Rand
	pair pair
	// unlike gives the copy other collations, character sets and precisions than the source has.
	unlike bool
	scope  *scope
}

func (g generator) types() []*columnType {
	return slices.DeleteFunc(slices.Clone(columnTypes), func(c *columnType) bool { return !c.fits(g.pair) })
}

func (g generator) column(name string, typ *columnType) column {
	c := column{name: name, columnType: typ}
	c.variant[sourceSide] = g.IntN(12)
	c.variant[copySide] = c.variant[sourceSide]
	if g.unlike {
		c.variant[copySide]++
	}
	return c
}

// table returns one whose copy is right. Its columns are in any order, whatever that of the key.
func (g generator) table(name string, kind keyKind, others []*columnType, size int) *table {
	tb := &table{name: name, pair: g.pair, scope: g.scope}
	var keyNames []string
	for i, typ := range kind {
		keyNames = append(keyNames, fmt.Sprint("k", i+1))
		tb.columns = append(tb.columns, g.column(keyNames[i], typeNamed(typ)))
	}
	for _, typ := range others {
		tb.columns = append(tb.columns, g.column("a_"+typ.name, typ))
	}
	if g.scope != nil {
		tb.columns = append(tb.columns, g.column(g.scope.column, typeNamed(g.scope.typ)))
	}
	g.Shuffle(len(tb.columns), func(i, j int) { tb.columns[i], tb.columns[j] = tb.columns[j], tb.columns[i] })
	tb.setPrimaryKey(keyNames...)
	for _, key := range g.keys(kind, size) {
		values := make([]value, len(tb.columns))
		for i, c := range tb.columns {
			values[i] = g.value(c)
		}
		for i, at := range tb.key {
			values[at] = key[i]
		}
		tb.rows = append(tb.rows, row{values, slices.Clone(values)})
	}
	return tb
}

func (g generator) value(c column) value {
	switch scoped := g.scope != nil && c.name == g.scope.column; {
	case scoped && g.IntN(5) == 0:
		return pick(g.Rand, g.scope.outside)
	case scoped:
		return pick(g.Rand, g.scope.inside)
	case g.IntN(8) == 0:
		return null
	case c.random != nil && g.IntN(4) == 0:
		return c.random(g.Rand)
	default:
		return pick(g.Rand, c.values)
	}
}

// keys returns distinct keys, with the type's extremes first. The leading parts of a composite key
// have few values, so that a chunk ends among rows that share them.
func (g generator) keys(kind keyKind, count int) (keys [][]value) {
	var leading [][]value
	for _, typ := range kind[:len(kind)-1] {
		leading = append(leading, g.distinct(typeNamed(typ), 10))
	}
	seen := map[string]bool{}
	for _, last := range g.distinct(typeNamed(kind[len(kind)-1]), count) {
		for range kind {
			var key []value
			for _, values := range leading {
				key = append(key, pick(g.Rand, values))
			}
			key = append(key, last)
			if !seen[fmt.Sprintf("%q", key)] {
				keys, seen[fmt.Sprintf("%q", key)] = append(keys, key), true
			}
		}
	}
	return keys[:min(count, len(keys))]
}

// distinct returns fewer values only if the type has no more.
func (g generator) distinct(typ *columnType, count int) (values []value) {
	seen := map[value]bool{}
	for i := 0; len(values) < count; i++ {
		var v value
		switch {
		case i < len(typ.values) && !typ.folds:
			v = typ.values[i]
		case typ.random == nil:
			return values
		default:
			v = typ.random(g.Rand)
		}
		if !seen[v] {
			values, seen[v] = append(values, v), true
		}
	}
	return values
}

// plant does something to a row. Whether that makes it wrong is for [table.planted] to say.
func (g generator) plant(tb *table, i int) {
	r := &tb.rows[i]
	switch g.IntN(8) {
	case 0:
		r[copySide] = nil
	case 1:
		r[sourceSide] = nil
	case 2:
		g.normaliseKey(tb, i)
	case 3:
		for _, at := range tb.valuePlaces() {
			g.respell(tb.columns[at], *r, at)
		}
	default:
		for range 1 + g.IntN(3) {
			at := pick(g.Rand, tb.valuePlaces())
			g.change(tb.columns[at], *r, at)
		}
	}
}

func (tb *table) valuePlaces() (places []int) {
	for at := range tb.columns {
		if !slices.Contains(tb.key, at) {
			places = append(places, at)
		}
	}
	return places
}

// change gives the two sides neighbouring values, or moves one of them across the condition's bound.
func (g generator) change(c column, r row, at int) {
	values := append([]value{null}, c.values...)
	i := g.IntN(len(values) - 1)
	one, other := values[i], values[i+1]
	if g.scope != nil && c.name == g.scope.column {
		one, other = pick(g.Rand, g.scope.inside), pick(g.Rand, g.scope.outside)
	}
	s := g.IntN(2)
	r[s][at], r[1-s][at] = one, other
}

// respell makes a change that is no difference, if the type has any.
func (g generator) respell(c column, r row, at int) {
	r[copySide][at] = c.copied(r[sourceSide][at])
	if len(c.alike) > 0 {
		spellings := pick(g.Rand, c.alike)
		r[sourceSide][at], r[copySide][at] = spellings[sourceSide], spellings[copySide]
	}
}

// normaliseKey changes the case or an accent of a text in the copy's key, which makes it another row.
func (g generator) normaliseKey(tb *table, i int) {
	at, copied := tb.key[len(tb.key)-1], tb.rows[i][copySide]
	if strings.Contains(string(copied[at]), serialMark) {
		copied[at] = value(strings.Replace(string(copied[at]), serialMark, pick(g.Rand, []string{"E#", "é#"}), 1))
		tb.rows[i][copySide] = nil
		tb.rows = append(tb.rows, row{copySide: copied})
	}
}
