package destination

import (
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// operand is a column of the source as BigQuery has to read its copy, so that both compare alike.
type operand struct {
	name string
	// sql is the expression for its value, which is of type typ.
	sql string
	typ Type
	// convert writes a value for a parameter of that type.
	convert converter
	// ordered is true if both databases put its values in one order.
	ordered bool
	// collated is true for text that the source may take for equal although it differs.
	collated bool
	// unreadable, if set, is the condition for rows whose value cannot be compared.
	unreadable string
}

// converter returns a value's text or, if BigQuery may read it differently, the cause of that.
type converter func(events.Value, filter.Operator) (text, cause string)

// copiedAs lists the types that the copy of a column may have, beside STRING. Unknown stands for
// every kind that a filter does not type.
var copiedAs = map[schema.Kind][]Type{
	schema.Unknown:        {Int64, Numeric, BigNumeric, Bool, Date, DateTime, Timestamp},
	schema.Integer:        {Int64, Numeric, BigNumeric},
	schema.Decimal:        {Int64, Numeric, BigNumeric},
	schema.Float64:        {Float64},
	schema.Bool:           {Bool},
	schema.Date:           {Date},
	schema.Timestamp:      {DateTime, Timestamp},
	schema.ZonedTimestamp: {Timestamp},
}

// translator puts one source table's columns in terms of its copy.
type translator struct {
	source schema.Table
	table  Table
	// unique is set while it reads keys that name one row each.
	unique bool
}

// copyOf finds the copy of a source's column, and returns it with the expression that reads it.
func (t translator) copyOf(name string) (Column, string, *Unverifiable) {
	c, found := t.table.column(name)
	if !found {
		return c, "", unverifiable(events.ReasonColumnNotFound,
			"%q has no column %q. Include it in the stream, or select the rows by another column.", t.table.ID, name)
	}
	sharesCopy := func(other schema.Column) bool {
		its, _ := t.table.column(other.Name)
		return other.Name != name && its == c
	}
	if slices.ContainsFunc(t.source.Columns, sharesCopy) {
		return c, "", notComparable(name, "another column of the source has the same name there")
	}
	if c.Type == Array {
		return c, "", notComparable(name, "its copy is an array")
	}
	return c, c.sql(), nil
}

func (t translator) operand(source filter.TypedColumn) (operand, *Unverifiable) {
	c, sql, blocked := t.copyOf(source.Name)
	if blocked != nil {
		return operand{}, blocked
	}
	o := operand{name: source.Name, sql: sql, typ: c.Type, ordered: true}
	kind := source.Type.Kind
	if !kind.IsTyped() {
		kind = schema.Unknown
	}
	switch {
	case c.Collated:
		return o, notComparable(o.name, "its copy has a collation")
	case kind == schema.Binary, kind == schema.BitString, source.Type.Name == "bit" && c.Type == String:
		return o, notComparable(o.name, "it holds bytes or bits, and the filter has only text for them")
	case c.Type == Int64 && source.Type.Name == "year":
		o.convert = year
		return o, nil
	case c.Type == String && (kind == schema.Integer || kind == schema.Decimal):
		return o.asNumberInText(), nil
	case c.Type == String && kind == schema.UUID:
		o.sql, o.convert, o.ordered = "LOWER("+sql+")", uuid, false
		return o, nil
	case c.Type == String && (kind.IsText() || kind == schema.Unknown):
		return o.asText(t.source.Dialect, source, t.unique), nil
	case !slices.Contains(copiedAs[kind], c.Type):
		return o,
			notComparable(o.name, fmt.Sprintf("its copy is of type %s, which may not hold the very same values", c.Type))
	}
	switch c.Type {
	case Bool:
		o.convert = boolean
	case Float64:
		// Some sources put NaN above every number, and BigQuery nowhere.
		o.convert, o.unreadable = float, sql+" != "+sql
	case Date, DateTime, Timestamp:
		o.convert = timeColumn{t.source.Dialect, source, c.Type}.convert
	default:
		o.convert = exactNumber(c.Type)
	}
	return o, nil
}

// asNumberInText reads a number without a declared precision, which Datastream writes as text.
// It leaves alone any that a cast would round or refuse.
func (o operand) asNumberInText() operand {
	fits := "REGEXP_CONTAINS(" + o.sql + `, r'^-?[0-9]{1,29}(\.[0-9]{0,9}0*)?$')`
	o.sql, o.unreadable = "IF("+fits+", SAFE_CAST("+o.sql+" AS NUMERIC), NULL)", "NOT "+fits
	o.typ, o.convert = Numeric, exactNumber(Numeric)
	return o
}

func (o operand) asText(dialect schema.Dialect, source filter.TypedColumn, unique bool) operand {
	padded := source.Type.Kind == schema.Padded
	if padded || dialect == schema.SQLServer {
		o.sql = "RTRIM(" + o.sql + ", ' ')"
	}
	// MySQL drops a column's padding, but its default collation respects the spaces that end a value.
	trims := dialect == schema.SQLServer || padded && dialect != schema.MySQL
	o.convert = textColumn{dialect, source, trims, unique}.convert
	o.ordered = dialect == schema.Spanner && source.Type.Kind.IsText()
	// Discovery does not tell a column's collation.
	o.collated = dialect == schema.MySQL || dialect == schema.SQLServer || source.Type.Name == "citext" ||
		!source.Type.Kind.IsTyped()
	return o
}

// parameter converts the values of a test.
func (o operand) parameter(operator filter.Operator, values []events.Value) (Parameter, *Unverifiable) {
	if !o.ordered && operator != filter.Equal && operator != filter.Unequal {
		return Parameter{}, notComparable(o.name, "the source has an order of its own for such values")
	}
	p := Parameter{Type: o.typ, Array: len(values) > 1, Values: make([]string, len(values))}
	for i, v := range values {
		var cause string
		p.Values[i], cause = o.convert(v, operator)
		if cause != "" {
			return Parameter{}, notComparable(o.name, cause)
		}
	}
	return p, nil
}

// plainLetters are the Latin letters that default collations take for others, although Unicode does
// not decompose them.
var plainLetters = [][2]string{
	{"æ", "ae"}, {"œ", "oe"}, {"ø", "o"}, {"đ", "d"}, {"ð", "d"}, {"ħ", "h"}, {"ı", "i"}, {"ł", "l"},
}

// folded returns an expression for text without what collations commonly ignore: case, accents,
// width, spaces, control characters, and the dot that is left of ŀ.
func folded(sql string) string {
	sql = "REGEXP_REPLACE(NORMALIZE_AND_CASEFOLD(" + sql + `, NFKD), r'[\pM\pZ\pC·]', '')`
	for _, pair := range plainLetters {
		sql = fmt.Sprintf("REPLACE(%s, '%s', '%s')", sql, pair[0], pair[1])
	}
	return sql
}
