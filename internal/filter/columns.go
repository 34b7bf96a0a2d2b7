package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// table resolves the names in a filter.
type table schema.Table

// tableColumn is the column that a name in a request stands for.
type tableColumn struct {
	// name is the catalogue's, and sql the form that is sent.
	name, sql string
	columnType
}

// column looks up a name, which is given as a tree holds it.
func (t *table) column(written string) (*tableColumn, *Error) {
	parts := nameParts(written)
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	quoted := strings.Contains(written, `"`)
	if len(t.Columns) == 0 && (!quoted || !t.quotesMakeStrings()) {
		return &tableColumn{name, written, columnType{Type: schema.Type{Dialect: t.Dialect}}}, nil
	}
	if !t.isCalled(qualifier) {
		return nil, columnNotFound("%q is qualified by a name that is not this table's; write the column's name alone", name)
	}
	found, err := t.find(name)
	if err != nil {
		return nil, err
	}
	sql, ok := t.encode(found.Name)
	if !ok && (quoted || !isPlain(found.Name) || isSyntax(found.Name)) {
		return nil, invalid("the column %q needs quotes, but this source reads Datastream's double quotes as a string; "+
			"select the rows by another column", found.Name)
	}
	// A bare name that the request itself used is right, or else fails loudly.
	return &tableColumn{found.Name, cmp.Or(sql, found.Name), typeOf(t.Dialect, found)}, nil
}

// nameParts takes a printed name apart, and removes its quotes.
func nameParts(printed string) []string {
	var parts []string
	names := lexer{src: printed, printed: true}
	for names.next(); names.tok.kind != tokenEnd; {
		if part := names.next(); part.kind != tokenSymbol {
			name, _ := unquoted(part.text)
			parts = append(parts, name)
		}
	}
	return parts
}

// isCalled also accepts t, which is what the examples in Datastream's documentation call every table.
func (t *table) isCalled(qualifier []string) bool {
	return slices.ContainsFunc([][]string{{}, {"t"}, {t.Name}, {t.Schema, t.Name}}, func(own []string) bool {
		return slices.EqualFunc(own, qualifier, strings.EqualFold)
	})
}

// find returns the column with exactly this name, or else the only one that has it in another letter case.
func (t *table) find(name string) (schema.Column, *Error) {
	var similar []schema.Column
	for _, c := range t.Columns {
		if c.Name == name {
			return c, nil
		}
		if strings.EqualFold(c.Name, name) {
			similar = append(similar, c)
		}
	}
	switch {
	case len(t.Columns) == 0:
		return schema.Column{Name: name}, nil
	case len(similar) == 1:
		return similar[0], nil
	case len(similar) > 1:
		return schema.Column{}, columnNotFound("%q could be %q or %q; give the name in the table's letter case", name,
			similar[0].Name, similar[1].Name)
	}
	distance := func(c schema.Column) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(c.Name))
	}
	nearest := slices.MinFunc(t.Columns, func(a, b schema.Column) int { return cmp.Compare(distance(a), distance(b)) })
	return schema.Column{}, columnNotFound("the table has no column %q; the nearest name is %q", name, nearest.Name)
}

func columnNotFound(format string, args ...any) *Error {
	return &Error{Reason: events.ReasonColumnNotFound, Message: fmt.Sprintf(format, args...)}
}

// quotesMakeStrings reports whether the source reads "x" as a string, so that "x" < 2 can be true of every row.
func (t *table) quotesMakeStrings() bool {
	return t.Dialect == schema.MySQL || t.Dialect == schema.Spanner
}

// encode returns a form of a column's name that the source reads as that column, if there is one.
func (t *table) encode(name string) (sql string, ok bool) {
	if t.quotesMakeStrings() {
		return t.encodeWithoutQuotes(name)
	}
	folded := name
	switch t.Dialect {
	case schema.PostgreSQL:
		folded = strings.ToLower(name)
	case schema.Oracle:
		folded = strings.ToUpper(name)
	}
	if isPlain(name) && name == folded && !isReservedAnywhere(name) && (t.Dialect != schema.Oracle || name[0] != '_') {
		return name, true
	}
	sql, err := quotedName(name)
	return sql, err == nil
}

// encodeWithoutQuotes puts a reserved word after the table's name and a dot, where it needs no
// quotes. MySQL also takes a reserved word before the dot, and more letters than ASCII's.
func (t *table) encodeWithoutQuotes(name string) (sql string, ok bool) {
	canBeBare := isPlain
	if t.Dialect == schema.MySQL {
		canBeBare = isWord
	}
	switch {
	case !canBeBare(name):
		return "", false
	case !isReservedAnywhere(name):
		return name, true
	case !canBeBare(t.Name) || t.Dialect == schema.Spanner && isReservedAnywhere(t.Name):
		return "", false
	}
	return t.Name + "." + name, true
}
