package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
)

// parseKeys returns the same tree as the equivalent IN.
func parseKeys(keys *events.Keys, numbers *numberReader) (*node, *Error) {
	columns, err := keyColumns(keys.Columns)
	if err != nil {
		return nil, err.in("keys.columns")
	}
	switch {
	case len(keys.Values) == 0:
		return nil, invalid("the list is empty; list at least one key, or send no request").in("keys.values")
	case len(keys.Values) > events.MaxKeys || len(keys.Values)*len(columns) > maxOperands:
		return nil, tooLarge("there are more than %d keys or %d values; send them as several requests", events.MaxKeys,
			maxOperands).in("keys.values")
	}
	rows := make([][]literal, len(keys.Values))
	for i, key := range keys.Values {
		rows[i] = make([]literal, len(columns))
		if err := readKey(rows[i], key, numbers); err != nil {
			return nil, err.in(fmt.Sprintf("keys.values[%d]", i))
		}
	}
	return keyTree(columns, rows), nil
}

func keyColumns(names []string) ([]string, *Error) {
	switch {
	case len(names) == 0:
		return nil, invalid("the list is empty; name the key's columns")
	case len(names) > MaxKeyColumns:
		return nil, tooLarge("there are more than %d columns; use the key's columns only", MaxKeyColumns)
	}
	var columns []string
	for _, name := range names {
		column, err := columnName(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(columns, func(other string) bool { return identity(other) == identity(column) }) {
			return nil, namedTwice()
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func namedTwice() *Error { return invalid("a column is named twice; name each once") }

func readKey(row []literal, key []events.Value, numbers *numberReader) (err *Error) {
	if len(key) != len(row) {
		return invalid("the key has %d values for %d columns; give one for each", len(key), len(row))
	}
	for i := 0; i < len(key) && err == nil; i++ {
		switch text := key[i].String(); key[i].Kind() {
		case events.KindText:
			row[i] = textLiteral(text)
			_, err = checkText(text)
		case events.KindNumber:
			row[i], err = numbers.read(text)
		case events.KindBool:
			row[i] = literal{sql: strings.ToUpper(text), kind: kindBool}
		case events.KindNull:
		}
	}
	return err
}

// keyTree selects rows, in which the zero literal stands for NULL.
func keyTree(columns []string, rows [][]literal) *node {
	return leafPool{}.group(columns, columnOrder(columns, rows), rows)
}

// columnOrder puts the column with the fewest values first. That gives the largest groups, and
// the same tree for any order of the columns.
func columnOrder(columns []string, rows [][]literal) []int {
	order, distinct := make([]int, len(columns)), make([]int, len(columns))
	if len(columns) > 1 {
		seen := make(map[string]struct{}, len(rows))
		for i := range columns {
			clear(seen)
			for _, row := range rows {
				seen[row[i].sql] = struct{}{}
			}
			order[i], distinct[i] = i, len(seen)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(distinct[a], distinct[b]), strings.Compare(columns[a], columns[b]))
	})
	return order
}

// group selects rows by the columns at the positions in order. It lets go of each row that it has
// used, so that memory does not hold both the rows and their tree.
func (p leafPool) group(columns []string, order []int, rows [][]literal) *node {
	lead := order[0]
	if len(rows) == 1 {
		tests := make([]*node, len(order))
		for i, at := range order {
			tests[i] = p.match(columns[at], rows[0][at])
		}
		clear(rows)
		return combine(and, tests...)
	}
	if len(order) == 1 {
		values := make([]literal, len(rows))
		for i, row := range rows {
			values[i] = row[lead]
		}
		clear(rows)
		return combine(or, lists(columns[lead], equal, values)...)
	}
	slices.SortFunc(rows, func(a, b []literal) int { return compareLiterals(a[lead], b[lead]) })
	var groups []*node
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n][lead] == rows[0][lead] {
			n++
		}
		if n == 1 {
			groups = append(groups, p.group(columns, order, rows[:1]))
		} else {
			shared := p.match(columns[lead], rows[0][lead])
			groups = append(groups, combine(and, shared, p.group(columns, order[1:], rows[:n])))
		}
		rows = rows[n:]
	}
	return combine(or, groups...)
}

// match tests for one value of a key.
func (p leafPool) match(column string, value literal) *node {
	if value.kind == kindNone {
		return leaf(column, isNull)
	}
	return p.leaf(column, equal, value)
}
