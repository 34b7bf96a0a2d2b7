package compare

import (
	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
)

// maxTests bounds the comparisons in a condition.
const maxTests = 1000

// resolve types a where and a range as the worker would. A timestamp without an offset is taken
// for UTC, since each database would otherwise read it in a zone of its own.
func resolve(source Table, where string, span *events.Range, rangeColumns []string) (filter.Condition, error) {
	rows, err := filter.Resolve(filter.Spec{Where: where, Range: span, RangeColumns: rangeColumns, Table: source.ForFilter()}, maxTests)
	inUTC(source, rows.Condition)
	return rows.Condition, err
}

func inUTC(source Table, c filter.Condition) {
	for _, term := range c.Terms {
		inUTC(source, term)
	}
	if c.Test == nil {
		return
	}
	column, _ := source.Column(c.Test.Column.Name)
	for i, v := range c.Test.Values {
		switch t, _, ok := filter.ParseTime(v.String()); {
		case !ok || column.Kind != Timestamp:
		case column.Zoned:
			c.Test.Values[i] = events.Text(t.UTC().Format(timestampLayout) + utcOffset)
		default:
			c.Test.Values[i] = events.Text(t.Format(timestampLayout))
		}
	}
}
