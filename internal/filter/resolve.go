package filter

import (
	"cmp"
	"encoding/json"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// Resolved is a spec's rows as the source was asked for them, for those who put the same question
// to another database. The rows are those that meet Condition and, if there are Keys, have one of them.
type Resolved struct {
	// Condition is the where and the range.
	Condition Condition
	// Range is the spec's, with the column that was chosen among its RangeColumns.
	Range *events.Range
	// Each of Keys has a value for each of KeyColumns. A key may be there twice.
	KeyColumns []TypedColumn
	Keys       [][]events.Value
}

// Condition is a test of a column, or else joins other conditions. It has no NOT. The zero
// Condition is true.
type Condition struct {
	Test *Test
	// Terms must all hold or, if Any is set, one of them.
	Terms []Condition
	Any   bool
}

// Test compares a column with values.
type Test struct {
	Column   TypedColumn
	Operator Operator
	// Values has several only for Equal and Unequal, which then mean IN and NOT IN.
	Values []events.Value
}

// Operator is a comparison, as SQL writes it.
type Operator string

// The operators.
const (
	Equal     Operator = "="
	Unequal   Operator = "!="
	Less      Operator = "<"
	AtMost    Operator = "<="
	Greater   Operator = ">"
	AtLeast   Operator = ">="
	IsNull    Operator = "IS NULL"
	IsNotNull Operator = "IS NOT NULL"
)

var operators = map[op]Operator{
	equal: Equal, unequal: Unequal, less: Less, atMost: AtMost, greater: Greater, atLeast: AtLeast,
	isNull: IsNull, isNotNull: IsNotNull,
}

// TypedColumn is a column of the source.
type TypedColumn struct {
	// Name is the catalogue's or, if the columns are unknown, the request's.
	Name string
	// Type has no name if the columns are unknown.
	Type schema.Type
}

// Resolve types a spec as [Compile] does, and returns its rows in place of their text. A spec that
// names no rows stands for all of them. It refuses a where and a range of more than maxTests tests
// together, an IN list being one. Its error is an [*Error].
func Resolve(spec Spec, maxTests int) (Resolved, error) {
	var rows Resolved
	r := resolver{typer: newTyper(cmp.Or(spec.Table, &schema.Table{})), maxTests: maxTests}
	spec, err := spec.withRangeColumn()
	rows.Range = spec.Range
	if err == nil && spec.Keys != nil {
		rows.KeyColumns, rows.Keys, err = r.keys(spec.Keys)
	}
	if err == nil && (spec.Where != "" || spec.Range != nil) {
		rows.Condition, err = r.whereAndRange(spec)
	}
	if err != nil {
		return Resolved{}, err
	}
	return rows, nil
}

type resolver struct {
	*typer
	tests, maxTests int
}

func (r *resolver) whereAndRange(spec Spec) (Condition, *Error) {
	spec.Keys = nil
	rows, err := read(spec, &numberReader{asWritten: true})
	if err == nil {
		rows, err = r.selection(rows, nil)
	}
	if err != nil {
		return Condition{}, err
	}
	return r.condition(rows.whole())
}

func (r *resolver) condition(n *node) (Condition, *Error) {
	if n.isLeaf() {
		test, err := r.test(n)
		return Condition{Test: test}, err
	}
	joined := Condition{Any: n.op == or}
	for _, kid := range n.kids {
		term, err := r.condition(kid)
		if err != nil {
			return Condition{}, err
		}
		joined.Terms = append(joined.Terms, term)
	}
	return joined, nil
}

func (r *resolver) test(n *node) (*Test, *Error) {
	r.tests++
	if r.tests > r.maxTests {
		return nil, tooLarge("the condition has more than %d comparisons; name the rows by keys", r.maxTests).in("where")
	}
	c, err := r.column(n.column)
	if err != nil {
		return nil, err
	}
	test := &Test{Column: c.typed(), Operator: operators[n.op], Values: make([]events.Value, len(n.values))}
	for i, v := range n.values {
		test.Values[i] = v.value()
	}
	return test, nil
}

func (r *resolver) keys(keys *events.Keys) (typed []TypedColumn, values [][]events.Value, err *Error) {
	columns, err := r.keyColumns(keys.Columns)
	if err != nil {
		return nil, nil, err.in("keys.columns")
	}
	for _, c := range columns {
		typed = append(typed, c.typed())
	}
	row, numbers := make([]literal, len(columns)), &numberReader{asWritten: true}
	values = make([][]events.Value, len(keys.Values))
	for i, key := range keys.Values {
		clear(row)
		err = readKey(row, key, numbers)
		values[i] = make([]events.Value, len(row))
		for at := 0; at < len(row) && err == nil; at++ {
			if row[at].kind != kindNone {
				row[at], err = columns[at].value(row[at], equal)
				values[i][at] = row[at].value()
			}
		}
		if err != nil {
			return nil, nil, err.in("keys.values")
		}
	}
	return typed, values, nil
}

func (c *tableColumn) typed() TypedColumn {
	return TypedColumn{Name: c.name, Type: c.Type}
}

// value returns a typed literal, which is of no deferred kind, as a value.
func (l literal) value() events.Value {
	switch l.kind {
	case kindText:
		return events.Text(l.text())
	case kindBool:
		return events.Bool(l == literalTrue || l.sql == "1")
	default:
		return events.Number(json.Number(l.sql))
	}
}
