package filter

import (
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// Writable returns a test of whether a filter can select the rows that have a key, and the worker
// would send it. The columns are named as the catalogue has them. The test is for one goroutine.
func Writable(t schema.Table, columns []string) func(key []events.Value) bool {
	written := make([]string, len(columns))
	for i, name := range columns {
		written[i] = WriteName(name)
	}
	typed, refusal := newTyper(&t).keyColumns(written)
	row := make([]literal, len(columns))
	return func(key []events.Value) bool {
		clear(row)
		if refusal != nil || readKey(row, key, &numberReader{asWritten: true}) != nil {
			return false
		}
		for i, c := range typed {
			if !c.canName(row[i]) {
				return false
			}
		}
		return true
	}
}

func (c *tableColumn) canName(v literal) bool {
	switch {
	case v.kind == kindNone, !c.Kind.IsExact(), c.Kind == schema.NotCopied:
		return false
	case c.Kind == schema.Money: // The source reads it by a setting for the currency.
		return false
	case c.Kind == schema.Binary && c.Dialect != schema.PostgreSQL: // The grammar has no literal for bytes.
		return false
	case c.Dialect.EscapesByBackslash() && strings.Contains(c.sql+v.sql, `\`):
		return false
	case c.Dialect == schema.Spanner && v.kind == kindText && strings.Contains(v.text(), "'"):
		return false // GoogleSQL refuses a doubled quote, and would fail the job for the other keys too.
	}
	return c.checkKey(v) == nil
}
