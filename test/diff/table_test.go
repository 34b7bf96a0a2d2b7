package diff

import (
	"fmt"
	"slices"
	"strings"
)

// table is a source table and its copy, as a test has made them.
type table struct {
	name    string
	pair    pair
	columns []column
	// key has the places in columns of the key's parts, in the key's order.
	key []int
	// constraints are the ends of the two CREATE TABLE statements.
	constraints [2]string
	rows        []row
	// scope is the condition of the comparison, if there is one.
	scope *scope
}

type column struct {
	name string
	*columnType
	// variant chooses among the type's declarations.
	variant [2]int
}

// row is one key's row in the source and in the copy. A side that lacks it has nil.
type row [2][]value

// scope is a condition on one column, with values that are known to meet it and to fail it.
type scope struct {
	args            []string
	column, typ     string
	inside, outside []value
}

func (tb *table) place(name string) int {
	return slices.IndexFunc(tb.columns, func(c column) bool { return c.name == name })
}

func (tb *table) keyNames() string {
	var names []string
	for _, i := range tb.key {
		names = append(names, tb.columns[i].name)
	}
	return strings.Join(names, ",")
}

// setPrimaryKey gives both sides the same key.
func (tb *table) setPrimaryKey(names ...string) {
	for _, name := range names {
		tb.key = append(tb.key, tb.place(name))
	}
	constraint := ", PRIMARY KEY (" + tb.keyNames() + ")"
	tb.constraints = [2]string{constraint, constraint}
}

func (tb *table) createSQL(s side) string {
	var definitions []string
	for _, c := range tb.columns {
		declarations := c.declarations(tb.pair[s])
		definitions = append(definitions, c.name+" "+declarations[c.variant[s]%len(declarations)])
	}
	if tb.pair[s] == spanner {
		return fmt.Sprintf("CREATE TABLE %s (%s) PRIMARY KEY (%s)", tb.name, strings.Join(definitions, ", "), tb.keyNames())
	}
	return fmt.Sprintf("CREATE TABLE %s (%s%s)", tb.name, strings.Join(definitions, ", "), tb.constraints[s])
}

func (tb *table) insertSQL(s side, rows ...row) string {
	tuples, literals := make([]string, len(rows)), make([]string, len(tb.columns))
	for i, r := range rows {
		for j, c := range tb.columns {
			literals[j] = c.literal(tb.pair[s], r[s][j])
		}
		tuples[i] = "(" + strings.Join(literals, ", ") + ")"
	}
	var names []string
	for _, c := range tb.columns {
		names = append(names, c.name)
	}
	return "INSERT INTO " + tb.name + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", ")
}

func (tb *table) inScope(values []value) bool {
	return values != nil && (tb.scope == nil || slices.Contains(tb.scope.inside, values[tb.place(tb.scope.column)]))
}

func (tb *table) compared(c column) bool {
	return !c.opaque || tb.pair[sourceSide] == tb.pair[copySide]
}

// planted returns what diff must say of the table.
func (tb *table) planted() findings {
	f := findings{Columns: map[string]int{}}
	for _, c := range tb.columns {
		if !tb.compared(c) {
			f.NotCompared = append(f.NotCompared, c.name)
		}
	}
	for _, r := range tb.rows {
		source, copied := r[sourceSide], r[copySide]
		if tb.inScope(source) {
			f.Counts.Rows++
		}
		switch {
		case !tb.inScope(source) && !tb.inScope(copied):
		case source == nil:
			f.Counts.Extra++
			f.Wrong = append(f.Wrong, wrongRow{Key: tb.keyOf(tb.asCopied(copied)), Kind: "extra"})
		case copied == nil:
			f.Counts.Missing++
			f.Wrong = append(f.Wrong, wrongRow{Key: tb.keyOf(source), Kind: "missing"})
		default:
			var differing []string
			for i, c := range tb.columns {
				if tb.compared(c) && !c.same(source[i], copied[i]) {
					differing = append(differing, c.name)
					f.Columns[c.name]++
				}
			}
			if differing != nil {
				f.Counts.Changed++
				f.Wrong = append(f.Wrong, wrongRow{Key: tb.keyOf(source), Kind: "changed", Columns: differing})
			}
		}
	}
	f.Result = f.Counts.result()
	return f
}

// asCopied returns values as Datastream writes them, which is all that is known of an extra row's.
func (tb *table) asCopied(values []value) (copied []value) {
	for i, c := range tb.columns {
		v := c.copied(values[i])
		if inUTC, zoned := map[value]value{"12:00:00+00": "12:00:00", "12:00:00+01": "11:00:00"}[v]; zoned &&
			tb.pair[0] != tb.pair[1] {
			v = inUTC
		}
		copied = append(copied, v)
	}
	return copied
}

func (tb *table) keyOf(values []value) rowKey {
	var parts []any
	for _, i := range tb.key {
		parts = append(parts, tb.columns[i].name, tb.columns[i].inKey(tb.pair[sourceSide], values[i]))
	}
	return keyOf(parts...)
}
