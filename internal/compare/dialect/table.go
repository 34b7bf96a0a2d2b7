package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/schema"
)

// Alias qualifies every column. In ORDER BY, a bare name could mean a selected expression instead.
const Alias = "t"

// Table is what a database's catalogue says of a table.
type Table struct {
	// From names the table in a statement, and gives it the Alias.
	From string
	// Inherited, if other tables inherit from this one, is like From but has their rows too.
	Inherited string
	Columns   []Column
	// Unique has the unique indexes, the primary key first.
	Unique  []Index
	Indexed []compare.IndexedColumn
	Rows    int64
	// Version is the expression for a row's version, if there is one.
	Version string
	// MaxOperators bounds those of one statement, if the database does.
	MaxOperators int
}

// Index is a unique index.
type Index struct {
	Primary bool
	Columns []Column
	// Unordered is true if it cannot give the rows in the order of its columns.
	Unordered bool
}

// Literal writes a value in SQL. It refuses text that cannot be one.
type Literal func(text string) (sql string, ok bool)

// Column has the SQL by which a column is read and searched.
type Column struct {
	compare.Column
	Nullable bool
	// Operand is the column as it is ordered and compared, and Value as it is read.
	Operand, Value string
	// Searched replaces Operand in a search for a key, if Value gives less than the column holds.
	Searched string
	// Literal takes a value in a form that the column's kind describes. Unsearchable is true if that
	// may not find every row that has the value.
	Literal      Literal
	Unsearchable bool
	// Cursor reads a row's place in the column's order, and CursorLiteral writes it back exactly.
	Cursor        string
	CursorLiteral Literal
	// ComparedAs is set if the database has no types to speak of. It returns the column as a condition
	// on a source's column of some kind must read it.
	ComparedAs func(schema.Kind) Column
}

// CoversEveryRow reports whether no row can escape the index by a NULL.
func (i Index) CoversEveryRow() bool {
	return i.Primary || !slices.ContainsFunc(i.Columns, func(c Column) bool { return c.Nullable })
}

// Column finds a column by its exact name.
func (t *Table) Column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// AddIndexes takes a row for each column of each index, in order, with the unique indexes first. A row has:
//
//   - the index's name
//   - 1 if it is the primary key, and 1 if it is unique
//   - the column's name, unless that part of the index is not simply a column
//   - a collation, if the index has its own
//   - 1 if the column makes it unordered
func (t *Table) AddIndexes(rows [][]string) {
	for len(rows) > 0 {
		parts := slices.IndexFunc(rows, func(row []string) bool { return row[0] != rows[0][0] })
		if parts < 0 {
			parts = len(rows)
		}
		t.addIndex(rows[:parts])
		rows = rows[parts:]
	}
	slices.SortStableFunc(t.Indexed, func(a, b compare.IndexedColumn) int { return rank(a) - rank(b) })
}

func rank(c compare.IndexedColumn) int {
	if c.Unique {
		return 0
	}
	return 1
}

func (t *Table) addIndex(parts [][]string) {
	index := Index{Primary: parts[0][1] == "1"}
	unique := parts[0][2] == "1"
	for _, part := range parts {
		c, ok := t.Column(part[3])
		if !ok {
			break
		}
		if collation := part[4]; collation != "" {
			c.Operand += " COLLATE " + QuoteName(collation)
		}
		index.Columns = append(index.Columns, c)
		index.Unordered = index.Unordered || part[5] == "1"
	}
	if unique && len(index.Columns) == len(parts) {
		t.Unique = append(t.Unique, index)
	}
	if len(index.Columns) == 0 {
		return
	}
	leading := compare.IndexedColumn{Name: index.Columns[0].Name, Unique: unique && len(parts) == 1}
	known := slices.IndexFunc(t.Indexed, func(c compare.IndexedColumn) bool { return c.Name == leading.Name })
	switch {
	case known < 0:
		t.Indexed = append(t.Indexed, leading)
	case leading.Unique:
		t.Indexed[known] = leading
	}
}

// Key names the columns that tell rows apart, if there are any.
func (t *Table) Key() []string {
	for _, index := range t.Unique {
		if index.CoversEveryRow() {
			return Names(index.Columns)
		}
	}
	return nil
}

// Names returns those of some columns.
func Names(columns []Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// Operands returns those of some columns as a list in SQL.
func Operands(columns []Column) string {
	var operands []string
	for _, c := range columns {
		operands = append(operands, c.Operand)
	}
	return strings.Join(operands, ", ")
}

// QuoteName returns an identifier of standard SQL.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

var number = regexp.MustCompile(`^-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$`)

// NumberLiteral is the [Literal] of a number.
func NumberLiteral(text string) (string, bool) { return text, number.MatchString(text) }

// BlobLiteral is the [Literal] of bytes in standard SQL.
func BlobLiteral(text string) (string, bool) {
	digits, ok := schema.HexDigits(text)
	return "X'" + digits + "'", ok
}
