package compare

import (
	"bytes"
	"iter"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/spill"
)

// Counts count rows.
type Counts struct {
	// Rows are those that the scan found in the source.
	Rows int64 `json:"rows"`
	// Changed, Missing and Extra are wrong now. Repaired were.
	Changed  int64 `json:"changed"`
	Missing  int64 `json:"missing"`
	Extra    int64 `json:"extra"`
	Repaired int64 `json:"repaired"`
	// Changing never stood still in the source, and the copy was seen to follow.
	Changing int64 `json:"changing"`
	// Undecided still differed at the last recheck, but one side had moved too recently to call them wrong.
	Undecided int64 `json:"undecided"`
}

// Repairable counts the wrong rows that a backfill can repair.
func (c Counts) Repairable() int64 { return c.Changed + c.Missing }

// Wrong counts all wrong rows.
func (c Counts) Wrong() int64 { return c.Repairable() + c.Extra }

// Plus returns the sums.
func (c Counts) Plus(d Counts) Counts {
	return Counts{
		c.Rows + d.Rows, c.Changed + d.Changed, c.Missing + d.Missing, c.Extra + d.Extra,
		c.Repaired + d.Repaired, c.Changing + d.Changing, c.Undecided + d.Undecided,
	}
}

// Counts returns what has been found so far.
func (c *Comparison) Counts() Counts { return c.counts }

// Fault is how a row is wrong.
type Fault string

// The faults.
const (
	Changed Fault = "changed"
	Missing Fault = "missing"
	Extra   Fault = "extra"
)

func (s suspect) fault() Fault {
	switch {
	case s.source == nil:
		return Extra
	case s.copied == nil:
		return Missing
	default:
		return Changed
	}
}

func (c *Comparison) count(s suspect) {
	switch s.fault() {
	case Extra:
		c.counts.Extra++
	case Missing:
		c.counts.Missing++
	case Changed:
		c.counts.Changed++
		c.eachDifference(s, func(field int, _, copied []byte) {
			if c.differing[field]++; copied != nil {
				c.differingNotNull[field]++
			}
		})
	}
}

// eachDifference visits the cells in which a changed row's two sightings differ.
func (c *Comparison) eachDifference(s suspect, visit func(field int, source, copied []byte)) {
	_, sourceCells := s.source.keyAndFields()
	_, copyCells := s.copied.keyAndFields()
	for field := len(c.table.Key); field < len(c.source.fields); field++ {
		var source, copied []byte
		source, sourceCells = sourceCells.cut()
		if copied, copyCells = copyCells.cut(); !bytes.Equal(source, copied) {
			visit(field, source, copied)
		}
	}
}

// ColumnCount counts the wrong rows that differ in a column.
type ColumnCount struct {
	Column string `json:"column"`
	Rows   int64  `json:"rows"`
}

// Columns names the columns that differ in any wrong row, in the table's order.
func (c *Comparison) Columns() (columns []ColumnCount) {
	for field, rows := range c.differing {
		if rows > 0 {
			columns = append(columns, ColumnCount{c.source.fields[field].Name, rows})
		}
	}
	return columns
}

// A column that differs in nearlyAllPercent of manyRows or more is more likely spelt otherwise than damaged.
const (
	manyRows         = 1000
	nearlyAllPercent = 95
)

func nearlyAll(some, all int64) bool { return all >= manyRows && 100*some >= nearlyAllPercent*all }

// KeyIsRepresentation reports whether nearly every row seems both missing and extra, as it does if
// the copy spells the key otherwise.
func (c *Comparison) KeyIsRepresentation() bool {
	return nearlyAll(min(c.counts.Missing, c.counts.Extra), c.counts.Rows)
}

// Representation names the columns that are probably only represented otherwise in the copy. NULLs
// in the copy do not count, since that is how a newly added column looks.
func (c *Comparison) Representation() (columns []string) {
	if c.KeyIsRepresentation() {
		columns = slices.Clone(c.table.Key)
	}
	for field, rows := range c.differingNotNull {
		if nearlyAll(rows, c.paired) {
			columns = append(columns, c.source.fields[field].Name)
		}
	}
	return columns
}

// WrongRow is a row that is wrong, or was until it was repaired.
type WrongRow struct {
	// Key is spelt as in a message for the source.
	Key   []events.Value
	Fault Fault
	// Differences are those of a changed row.
	Differences []Difference
	// CopyKey is an extra row's key as the copy's reader spelt it.
	CopyKey []events.Value
}

// Difference is a column in which a row differs. Its values are text or null, and need Options.KeepValues.
type Difference struct {
	Column       string
	Source, Copy events.Value
}

// Wrong returns the rows that are wrong now, in an order that depends only on their keys.
func (c *Comparison) Wrong() iter.Seq2[WrongRow, error] { return c.rowsOf(c.wrong) }

// Repaired returns the rows that have matched since Reopen, as they were before.
func (c *Comparison) Repaired() iter.Seq2[WrongRow, error] { return c.rowsOf(c.repaired) }

func (c *Comparison) rowsOf(set *spill.Set) iter.Seq2[WrongRow, error] {
	return eachOf(set, func(key cells, s suspect) WrongRow {
		row := WrongRow{Key: c.keyValues(key), Fault: s.fault()}
		switch row.Fault {
		case Changed:
			c.eachDifference(s, func(field int, source, copied []byte) {
				row.Differences = append(row.Differences, Difference{c.source.fields[field].Name, keptValue(source), keptValue(copied)})
			})
		case Extra:
			for own, _ := s.copied.keyAndFields(); len(own) > 0; {
				var value []byte
				value, own = own.cut()
				row.CopyKey = append(row.CopyKey, events.Text(string(value)))
			}
		}
		return row
	})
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
