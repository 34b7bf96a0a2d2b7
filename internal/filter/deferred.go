package filter

import (
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/schema"
)

// Some SQL has an exact form in Datastream's grammar only on certain types of column. The parser
// leaves it in the tree as a literal of a deferred kind, and typing settles it.

// deferredForms describes each deferred kind. A marker stands before the literal's text, so that
// the kinds have digests of their own. Digests are stored, so the markers must not change.
var deferredForms = map[kind]struct{ marker, construct, instead string }{
	kindComputed: {"RESULT ", "arithmetic", "write the result as a literal, and a date or text in single quotes"},
	kindPattern:  {"LIKE ", "LIKE", "write = or !="},
	kindDay: {"DAY ", "a cast of a column to a date",
		"bound the bare column with >= and <, or use range with timeZone"},
	kindInstant: {"INSTANT ", "a timestamp with a time zone", "write a plain string, or use range with timeZone"},
}

func (l literal) deferredAs(k kind) literal {
	return literal{sql: deferredForms[k].marker + l.sql, kind: k}
}

func (l literal) awaitsType() bool { return l.kind >= kindComputed }

// settle returns the typed value of a deferred literal, if the column's type makes that exact.
// A day stays deferred on a timestamp column, where it becomes two bounds.
func (c *tableColumn) settle(v literal, test op) (literal, *Error) {
	form := deferredForms[v.kind]
	switch {
	case c.Name == "":
		return v, invalid("%s is supported only where the column's type is known, and the type of %q could not be learnt; %s",
			form.construct, c.name, form.instead)
	case !c.settles(v):
		return v, c.misfit(form.construct + " has no exact form for it on this source; " + form.instead)
	case v.kind == kindComputed:
		return c.value(v.standard(), test)
	case v.kind == kindDay && c.Kind == schema.Timestamp:
		midnight, _ := time.Parse(time.DateOnly, v.text()) // The parser has checked it.
		return v, checkYears(midnight.Add(day))
	}
	return c.value(literal{sql: strings.TrimPrefix(v.sql, form.marker), kind: kindText}, test)
}

func (c *tableColumn) settles(v literal) bool {
	switch v.kind {
	case kindComputed:
		// Against another type, 2026-12-24 or 555-1234 has only lost its quotes.
		return c.Kind.IsNumber()
	case kindPattern:
		// On MySQL and SQL Server, = and LIKE treat trailing spaces differently.
		return c.Kind == schema.Text && c.Dialect != schema.MySQL && c.Dialect != schema.SQLServer
	case kindDay:
		// The day of an instant depends on the session's zone, and Oracle's DATE keeps the time of day.
		return (c.Kind == schema.Date || c.Kind == schema.Timestamp) && c.Dialect != schema.Oracle
	default:
		return c.Kind == schema.ZonedTimestamp
	}
}
