package sqlreader

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/compare"
)

// alias qualifies every column. In ORDER BY, a bare name could mean a selected expression instead.
const alias = "t"

// table is what an engine's catalogue says of a table.
type table struct {
	// from names the table in a statement, and gives it the alias.
	from    string
	columns []column
	// unique has the unique indexes that cover every row, the primary key first.
	unique []index
	rows   int64
	// version is the expression for a row's version, if there is one.
	version string
}

type index struct {
	primary bool
	columns []column
	// unordered is true if it cannot give the rows in the order of its columns.
	unordered bool
}

// column has the SQL by which a column is read and searched.
type column struct {
	compare.Column
	nullable bool
	// operand is the column as it is ordered and compared, and value as it is read.
	operand, value string
	// literal writes a value, which is spelt as its Kind describes. It refuses what cannot be one.
	literal func(text string) (sql string, ok bool)
	// cursor reads a row's place in the column's order, and cursorLiteral writes it back exactly.
	cursor        string
	cursorLiteral func(text string) (sql string, ok bool)
}

func (i index) coversEveryRow() bool {
	return i.primary || !slices.ContainsFunc(i.columns, func(c column) bool { return c.nullable })
}

func (t *table) column(name string) (column, bool) {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })
	if i < 0 {
		return column{}, false
	}
	return t.columns[i], true
}

// addIndexes takes a row for each column of each unique index, in order. A row has the index's
// name, 1 if it is the primary key, the column's name, a collation if the index has its own, and 1 if
// the column makes it unordered. An index is left out if one of its parts is not a column.
func (t *table) addIndexes(rows [][]string) {
	for len(rows) > 0 {
		name, usable := rows[0][0], true
		found := index{primary: rows[0][1] == "1"}
		for ; len(rows) > 0 && rows[0][0] == name; rows = rows[1:] {
			c, ok := t.column(rows[0][2])
			if collation := rows[0][3]; collation != "" {
				c.operand += " COLLATE " + quoteName(collation)
			}
			found.unordered = found.unordered || rows[0][4] == "1"
			found.columns, usable = append(found.columns, c), usable && ok
		}
		if usable {
			t.unique = append(t.unique, found)
		}
	}
}

// key returns the columns that tell rows apart, or nil.
func (t *table) key() []column {
	for _, candidate := range t.unique {
		if candidate.coversEveryRow() {
			return candidate.columns
		}
	}
	return nil
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func names(columns []column) []string { return each(columns, func(c column) string { return c.Name }) }

// quoteName returns an identifier of standard SQL.
func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

var number = regexp.MustCompile(`^-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$`)

func numberLiteral(text string) (string, bool) { return text, number.MatchString(text) }

// hexDigits returns the digits of a value of the kind Bytes.
func hexDigits(text string) (string, bool) {
	digits := strings.TrimPrefix(strings.TrimPrefix(text, `\x`), "0x")
	_, err := hex.DecodeString(digits)
	return digits, err == nil
}

func blobLiteral(text string) (string, bool) {
	digits, ok := hexDigits(text)
	return "X'" + digits + "'", ok
}

// kindsByType turns lists of type names into a look-up table.
func kindsByType(groups map[compare.Kind]string) map[string]compare.Kind {
	kinds := map[string]compare.Kind{}
	for kind, types := range groups {
		for name := range strings.FieldsSeq(types) {
			kinds[name] = kind
		}
	}
	return kinds
}
