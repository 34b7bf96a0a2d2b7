package compare

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/backfiller/backfiller/events"
)

// RowKind is how a row is wrong.
type RowKind string

// The kinds of wrong row.
const (
	Changed RowKind = "changed"
	Missing RowKind = "missing"
	Extra   RowKind = "extra"
)

// finding has as its cells the row's kind, and its key as the source writes it, or the copy if it is
// extra. For each value that differs, there follow its place, and its cells in the two snapshots.
type finding []byte

func newFinding(source, copied snapshot, fields fieldSet) finding {
	_, sourceKey, sourceValues := source.parts()
	_, copyKey, copyValues := copied.parts()
	switch {
	case source == nil:
		return finding(cells{}.add([]byte(Extra)).add(copyKey))
	case copied == nil:
		return finding(cells{}.add([]byte(Missing)).add(sourceKey))
	}
	found := cells{}.add([]byte(Changed)).add(sourceKey)
	for i := 0; len(sourceValues) > 0; i++ {
		inSource, inCopy := sourceValues.next(), copyValues.next()
		if fields.has(firstValue + i) {
			found = found.add(binary.AppendUvarint(nil, uint64(i))).add(inSource).add(inCopy)
		}
	}
	return finding(found)
}

// kind is empty for a row that has not been found wrong.
func (f finding) kind() RowKind {
	all := cells(f)
	switch kind := all.next(); string(kind) { // This way, no row costs an allocation.
	case string(Changed):
		return Changed
	case string(Missing):
		return Missing
	case string(Extra):
		return Extra
	}
	return ""
}

func (f finding) key() cells {
	all := cells(f)
	all.next()
	return all.next()
}

// eachDifference visits the values that differ, by their places after the key.
func (f finding) eachDifference(visit func(value int, source, copied []byte)) {
	rest := cells(f)
	rest.next()
	rest.next()
	for len(rest) > 0 {
		value, _ := binary.Uvarint(rest.next())
		source := rest.next()
		visit(int(value), source, rest.next())
	}
}

// WrongRow is a row that is wrong, or was until it was repaired.
type WrongRow struct {
	// ID names the row to a later comparison with the same key. It holds that key.
	ID []byte
	// Key is written as in a message for the source.
	Key  []events.Value
	Kind RowKind
	// Differences are those of a changed row.
	Differences []Difference
	// CopyKey is an extra row's key as the copy's reader gave it.
	CopyKey []events.Value
	// Unrepairable is true if a repair has had to leave the row out, since no filter can select it.
	Unrepairable bool
	// Unhealed is true if a repair has read the row, and it is still wrong.
	Unhealed bool
}

// Difference is a column in which a row differs. Its values are text or null, and need Options.KeepValues.
type Difference struct {
	Column       string
	Source, Copy events.Value
}

// Wrong returns the rows that are wrong now, in an order that depends only on their keys. If their number is only
// estimated, it returns none, since a sample would pass for them all.
func (c *Comparison) Wrong() iter.Seq2[WrongRow, error] {
	// While a second scan runs, the records are still those of the first.
	listed := !c.state.mismatched() && !c.state.Sums.Sampled && !c.state.Subject.isKeyless() && c.state.Tally.wrong() > 0
	return selectRows(c.records, c.wrongRow, func(r *record) bool { return listed && r.isWrong() })
}

// Repaired returns the rows that have matched since the repair, as they were before.
func (c *Comparison) Repaired() iter.Seq2[WrongRow, error] {
	return selectRows(c.records, c.wrongRow, func(r *record) bool { return r.status == repaired && !c.state.mismatched() })
}

// isWrong is also true of a row that has been sent for repair, and not yet judged again.
func (r *record) isWrong() bool {
	return r.finding != nil && (r.status == wrong || r.status == suspect)
}

func (c *Comparison) wrongRow(key cells, r *record) WrongRow {
	row := WrongRow{ID: bytes.Clone(key), Key: c.keyOf(key, r), Kind: r.finding.kind(), Unrepairable: r.has(unwritable)}
	row.Unhealed = r.has(unhealed) || r.has(sent) && r.status == wrong && row.Kind != Extra && c.state.Repair.Completed
	for own := r.finding.key(); row.Kind == Extra && len(own) > 0; {
		row.CopyKey = append(row.CopyKey, events.Text(string(own.next())))
	}
	r.finding.eachDifference(func(value int, source, copied []byte) {
		name := c.state.Subject.Fields[c.state.Subject.Key+value]
		row.Differences = append(row.Differences, Difference{name, keptValue(source), keptValue(copied)})
	})
	return row
}

// keyOf prefers the source's own text for a key, since Datastream may have changed it.
func (c *Comparison) keyOf(canonical cells, r *record) []events.Value {
	if kind := r.finding.kind(); kind == Changed || kind == Missing {
		return c.keyValues(r.finding.key())
	}
	if _, own, _ := r.source.parts(); own != nil {
		return c.keyValues(own)
	}
	return c.keyValues(canonical)
}

func (c *Comparison) keyValues(key cells) []events.Value {
	values := make([]events.Value, c.state.Subject.Key)
	for i := range values {
		values[i] = c.source.fields[i].Type.Value(key.next())
	}
	return values
}

func keptValue(cell []byte) events.Value {
	if cell == nil {
		return events.Value{}
	}
	value, more := cell[digestBytes:], ""
	if len(value) > maxKeptBytes {
		value, more = value[:maxKeptBytes], "…"
	}
	return events.Text(string(bytes.ToValidUTF8(value, []byte("\uFFFD"))) + more)
}
