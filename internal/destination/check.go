package destination

import (
	"errors"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// Check is one request's question to a table.
//
// Of some rows BigQuery cannot tell whether the source's filter selected them, as when text differs
// only in case and the source's collation is unknown. Such a row counts only if it is old. So a
// doubt can keep a repair from being confirmed, and can never confirm one.
type Check struct {
	condition condition
	// keys is nil if none are named. Otherwise it is also a part of the condition.
	keys *test
	// A row is new if it was written from since to until. They are in milliseconds, as source_timestamp is.
	since, until int64
	// identity holds the expressions that tell rows apart, in a table that keeps their versions.
	identity []string
	size     int
}

// Count is the answer to a check.
type Count struct {
	// Rows counts the rows under the filter, and Refreshed those among them that are new enough.
	Rows      int64 `json:"rows,omitzero"`
	Refreshed int64 `json:"refreshed,omitzero"`
	// MissingKeys counts the named keys that none of those rows has. A key whose row is outside the
	// where or the range is missing: that row may be the very one that was to be replaced.
	MissingKeys int64 `json:"missingKeys,omitzero"`
}

// condition is a test, or else joins other conditions. The zero condition is true.
type condition struct {
	test  *test
	terms []condition
	any   bool
}

// test compares an operand with a parameter. Without an operator, the operand is a boolean.
type test struct {
	operand   operand
	operator  filter.Operator
	parameter Parameter
}

// mysqlStampError is how much earlier than its read a backfilled row of MySQL can be stamped, beyond
// being cut to the whole second.
const mysqlStampError = 200 * time.Millisecond

// maxTests keeps one check well within the parameters that a query may have.
const maxTests = 900

// NewCheck asks for the rows of a spec, and how many of them were written at or after since.
// The spec's Table must be the one that its filter was compiled for. A spec that names no rows
// stands for the whole table.
func NewCheck(spec filter.Spec, table Table, since time.Time) (Check, *Unverifiable) {
	rows, err := filter.Resolve(spec, maxTests)
	if err != nil {
		return Check{}, unresolved(err)
	}
	t := translator{table: table}
	if spec.Table != nil {
		t.source = *spec.Table
	}
	// Rounding up keeps out a row that was written just before.
	c := Check{since: since.Add(time.Millisecond - 1).UnixMilli(), until: maxWritten}
	if t.source.Dialect == schema.MySQL {
		c.since = since.Add(-mysqlStampError).Truncate(time.Second).UnixMilli()
	}
	var blocked *Unverifiable
	c.identity, blocked = t.identity()
	if blocked != nil {
		return Check{}, blocked
	}
	c.condition, blocked = t.condition(rows.Condition)
	if blocked != nil {
		return Check{}, blocked
	}
	if len(rows.Keys) > 0 {
		c.keys, blocked = t.keys(rows.KeyColumns, rows.Keys)
		if blocked != nil {
			return Check{}, blocked
		}
		c.condition = condition{terms: []condition{{test: c.keys}, c.condition}}
	}
	alone := newBuilder(table, c.identity)
	alone.add(c)
	if !alone.fits() {
		return Check{}, unverifiable(events.ReasonLimitExceeded,
			"The filter is too large for one BigQuery query. To have it checked, send it as several requests.")
	}
	c.size = alone.requestBytes()
	return c, nil
}

// unresolved does not pass on the filter's message, whose advice is for a request that has yet to run.
func unresolved(err error) *Unverifiable {
	if refused, ok := errors.AsType[*filter.Error](err); ok && refused.Reason == events.ReasonLimitExceeded {
		return unverifiable(events.ReasonLimitExceeded,
			"The filter has more than %d comparisons. To have it checked, name its rows by keys.", maxTests)
	}
	return unverifiable(events.ReasonNotComparable, "The filter no longer fits the source's columns, "+
		"which may have changed. To have it checked, send the request again.")
}

// Until returns the check, with a row that claims to be written after a time no longer taken for new.
// Such a row is from a source whose clock is wrong, and says nothing of the job.
func (c Check) Until(t time.Time) Check {
	c.until = t.UnixMilli()
	return c
}

// NamesKeys reports whether the request gave keys, so that a row which is absent can be seen.
func (c Check) NamesKeys() bool { return c.keys != nil }

// Size is about the bytes that the check holds, and that it adds to a query. No query takes more
// than [MaxQueryBytes] of them.
func (c Check) Size() int { return c.size }

// identity prefers the table's own key. An append-only table has none, and goes by the source's.
func (t translator) identity() ([]string, *Unverifiable) {
	if t.table.Versions == NewestOnly {
		return nil, nil
	}
	var identity []string
	for _, name := range t.table.PrimaryKey {
		identity = append(identity, "t."+QuoteName(name))
	}
	for _, c := range t.source.Columns {
		if c.Key && len(t.table.PrimaryKey) == 0 {
			_, sql, blocked := t.copyOf(c.Name)
			if blocked != nil {
				return nil,
					unverifiable(events.ReasonNoKey,
						"%q keeps every version of a row, and lacks the key column %q that tells rows apart. Include it in the stream.",
						t.table.ID, c.Name)
			}
			identity = append(identity, sql)
		}
	}
	if len(identity) == 0 {
		return nil, unverifiable(events.ReasonNoKey,
			"%q keeps every version of a row, and no primary key is known that tells rows apart. "+
				"The source's table needs one, and the worker must be able to discover its columns.", t.table.ID)
	}
	return identity, nil
}

func (t translator) condition(source filter.Condition) (c condition, blocked *Unverifiable) {
	if source.Test != nil {
		c.test, blocked = t.test(*source.Test)
		return c, blocked
	}
	c.any, c.terms = source.Any, make([]condition, len(source.Terms))
	for i := 0; i < len(c.terms) && blocked == nil; i++ {
		c.terms[i], blocked = t.condition(source.Terms[i])
	}
	return c, blocked
}

func (t translator) test(source filter.Test) (*test, *Unverifiable) {
	if len(source.Values) == 0 {
		_, sql, blocked := t.copyOf(source.Column.Name)
		return &test{operand: operand{sql: sql + " " + string(source.Operator)}}, blocked
	}
	o, blocked := t.operand(source.Column)
	if blocked != nil {
		return nil, blocked
	}
	p, blocked := o.parameter(source.Operator, source.Values)
	return &test{o, source.Operator, p}, blocked
}
