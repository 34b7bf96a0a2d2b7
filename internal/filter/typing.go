package filter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// typer is the pass that writes a selection for one table: each name as the source reads it, and
// each value as its column takes it.
type typer struct {
	table *table
	// columns are by the name as written. The map starts again when it is full.
	columns map[string]*tableColumn
	leaves  leafPool
	// integers holds the names, as they are sent, of the key columns that are integers.
	integers map[string]bool
	warnings []events.Warning
	// widens is set for a filter that the source will read. See widen.go.
	widens bool
}

const maxKnownNames = 1 << 10

func newTyper(t *schema.Table) *typer {
	return &typer{table: (*table)(t), columns: map[string]*tableColumn{}, leaves: leafPool{}, integers: map[string]bool{}}
}

// selection returns the typed form of s, whose trees it takes apart. s was read from keys, among others.
func (t *typer) selection(s selection, keys *events.Keys) (_ selection, err *Error) {
	s.where, err = t.tree(s.where)
	if err != nil {
		return s, err.in("where")
	}
	if keys != nil {
		if err := t.checkKeys(keys); err != nil {
			return s, err
		}
		s.keys, err = t.tree(s.keys)
		if err != nil {
			return s, err.in("keys")
		}
	}
	if s.span != nil {
		s.span, err = t.span(*s.span)
	}
	return s, err
}

func (t *typer) column(written string) (c *tableColumn, err *Error) {
	c = t.columns[written]
	if c != nil {
		return c, nil
	}
	if len(t.columns) == maxKnownNames {
		clear(t.columns)
	}
	c, err = t.table.column(written)
	if err == nil {
		t.columns[written] = c
	}
	return c, err
}

func (t *typer) tree(n *node) (*node, *Error) {
	typed, err := t.replaceLeaves(n)
	if err != nil {
		return nil, err
	}
	return canonical(typed, false), nil
}

// replaceLeaves works in place, so that memory never holds two trees. It returns a draft.
func (t *typer) replaceLeaves(n *node) (_ *node, err *Error) {
	if n.isLeaf() {
		return t.leaf(n)
	}
	for i := 0; i < len(n.kids) && err == nil; i++ {
		n.kids[i], err = t.replaceLeaves(n.kids[i])
	}
	return n, err
}

func (t *typer) warn(w events.Warning) {
	if !slices.Contains(t.warnings, w) {
		t.warnings = append(t.warnings, w)
	}
}

func (t *typer) leaf(n *node) (*node, *Error) {
	c, err := t.column(n.column)
	if err != nil {
		return nil, err
	}
	if len(n.values) == 0 {
		return leaf(c.sql, n.op), nil
	}
	if c.Kind == schema.Binary {
		t.warn(events.WarningBinaryColumn)
	}
	var tests []*node
	values := make([]literal, 0, len(n.values))
	for _, written := range n.values {
		value, err := c.value(written, n.op)
		if err != nil {
			return nil, err
		}
		if c.Kind == schema.ZonedTimestamp && !strings.HasSuffix(value.sql, "+00:00'") {
			t.warn(events.WarningSessionZone)
		}
		if bounds := t.asBounds(c, value, n.op); bounds != nil {
			tests = append(tests, bounds)
		} else {
			values = append(values, value)
		}
	}
	switch {
	case c.sql == n.column && slices.Equal(values, n.values):
		return n, nil
	case len(values) == 1:
		tests = append(tests, t.leaves.leaf(c.sql, n.op, values[0]))
	default:
		tests = append(tests, lists(c.sql, n.op, values)...)
	}
	return draft(n.op.listJoiner(), tests...), nil
}

func (t *typer) asBounds(c *tableColumn, v literal, test op) *node {
	if t.widens {
		if widened := c.widened(v, test); widened != nil {
			return widened
		}
	}
	return c.asBounds(v, test)
}

// checkKeys tries the keys in the request's own order, so that a refusal can say which one is
// wrong without quoting it.
func (t *typer) checkKeys(keys *events.Keys) *Error {
	columns, err := t.keyColumns(keys.Columns)
	if err != nil {
		return err.in("keys.columns")
	}
	row, numbers := make([]literal, len(columns)), &numberReader{asWritten: true}
	for i, key := range keys.Values {
		clear(row)
		err := readKey(row, key, numbers)
		for at := 0; at < len(row) && err == nil; at++ {
			err = columns[at].checkKey(row[at])
		}
		if err != nil {
			return err.in(fmt.Sprintf("keys.values[%d]", i))
		}
	}
	return nil
}

func (t *typer) keyColumns(names []string) ([]*tableColumn, *Error) {
	written, err := keyColumns(names)
	if err != nil {
		return nil, err
	}
	var columns []*tableColumn
	for _, name := range written {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(columns, func(other *tableColumn) bool { return other.sql == c.sql }) {
			return nil, namedTwice()
		}
		columns, t.integers[c.sql] = append(columns, c), c.Kind == schema.Integer
	}
	return columns, nil
}

func (t *typer) span(s span) (*span, *Error) {
	c, err := t.column(s.column)
	if err != nil {
		return nil, err.in("range.column")
	}
	if s.period != nil {
		s.edges, err = c.periodEdges(s.period)
	} else {
		s.edges, err = c.numberEdges(s.edges)
	}
	if err != nil {
		return nil, err.in("range")
	}
	s.column = c.sql
	s.edges = slices.Compact(s.edges) // Rounding can bring edges together.
	if len(s.edges) < 2 {
		return nil, c.misfit("the range holds none of its values; widen the range").in("range")
	}
	if t.widens {
		s.edges = c.widenedEdges(s.edges)
	}
	return &s, nil
}
