package compare

import (
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// maxTests bounds the comparisons in a condition.
const maxTests = 1000

// resolve types a where and a range as the worker would. The scope is nil if there are neither.
func resolve(source Table, o Options) (filter.Condition, *events.ComparisonScope, error) {
	spec := filter.Spec{Where: o.Where, Range: o.Range, RangeColumns: o.RangeColumns, Table: source.ForFilter()}
	rows, err := filter.Resolve(spec, maxTests)
	if err != nil {
		return filter.Condition{}, nil, Errorf(events.ComparisonInvalidScope, "selecting the rows of %s: %w", source, err)
	}
	if o.Where == "" && o.Range == nil {
		return filter.Condition{}, nil, nil
	}
	inUTC(source, rows.Condition)
	return rows.Condition, &events.ComparisonScope{Where: o.Where, Range: rows.Range}, nil
}

// inUTC takes a timestamp without an offset for UTC, since each database would otherwise read it in a zone of its own.
func inUTC(source Table, c filter.Condition) {
	for _, term := range c.Terms {
		inUTC(source, term)
	}
	if c.Test == nil {
		return
	}
	column, _ := source.Column(c.Test.Column.Name)
	for i, v := range c.Test.Values {
		t, _, ok := schema.ParseTime(strings.TrimSpace(v.String()))
		switch {
		case ok && column.Type.Kind == schema.ZonedTimestamp:
			c.Test.Values[i] = events.Text(t.UTC().Format(schema.TimestampLayout) + schema.UTCOffset)
		case ok && column.Type.Kind == schema.Timestamp:
			c.Test.Values[i] = events.Text(t.Format(schema.TimestampLayout))
		}
	}
}
