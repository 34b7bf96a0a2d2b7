package destination

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// keys returns the test for having one of the named keys, each of which its parameter holds once.
func (t translator) keys(columns []filter.TypedColumn, keys [][]events.Value) (*test, *Unverifiable) {
	t.unique = t.table.hasKeyAmong(columns)
	operands := make([]operand, len(columns))
	for i, c := range columns {
		var blocked *Unverifiable
		operands[i], blocked = t.operand(c)
		if blocked != nil {
			return nil, blocked
		}
		if operands[i].typ == Float64 {
			return nil, notComparable(c.Name, "a floating-point number is no exact key")
		}
	}
	key, encode := keyOperand(operands, keys)
	values := make([]string, len(keys))
	for i, named := range keys {
		var blocked *Unverifiable
		values[i], blocked = encode(named)
		if blocked != nil {
			return nil, blocked
		}
	}
	return key.isAmong(values), nil
}

// keyOperand returns one operand for all of a key's columns, and the function that writes a key for it.
func keyOperand(columns []operand, keys [][]events.Value) (operand, func([]events.Value) (string, *Unverifiable)) {
	if len(columns) > 1 ||
		slices.ContainsFunc(keys, func(key []events.Value) bool { return key[0].Kind() == events.KindNull }) {
		return asLine(columns)
	}
	return columns[0], columns[0].keyValue
}

// isAmong returns the test for equalling one of some values, of which there is at least one.
func (o operand) isAmong(values []string) *test {
	slices.Sort(values)
	values = slices.Compact(values)
	return &test{o, filter.Equal, Parameter{Type: o.typ, Array: len(values) > 1, Values: values}}
}

// hasKeyAmong reports whether the table has a primary key, and the source's columns hold all of it.
func (t Table) hasKeyAmong(columns []filter.TypedColumn) bool {
	rest := slices.Clone(t.PrimaryKey)
	for _, source := range columns {
		c, _ := t.column(source.Name)
		rest = slices.DeleteFunc(rest, func(name string) bool { return strings.EqualFold(name, c.Name) })
	}
	return len(t.PrimaryKey) > 0 && len(rest) == 0
}

// keyValue writes a key of one column.
func (o operand) keyValue(key []events.Value) (string, *Unverifiable) {
	text, cause := o.convert(key[0], filter.Equal)
	if cause != "" {
		return "", notComparable(o.name, cause)
	}
	return text, nil
}

// asLine reads a key of several columns, or one that may be NULL, as a line of CSV. It returns that
// operand, and the function that writes a named key in the same way.
//
// An array of structs would serve for few keys only: 100,000 of them are too large for a request,
// NULL equals nothing, and COUNT(DISTINCT) takes no struct.
func asLine(columns []operand) (operand, func([]events.Value) (string, *Unverifiable)) {
	line := operand{typ: String}
	var fields, unreadable []string
	for _, o := range columns {
		field := "IFNULL(" + o.fieldSQL() + ", '')"
		if o.unreadable != "" {
			// An unreadable value must not pass for NULL.
			field, unreadable = "IF("+o.unreadable+", '?', "+field+")", append(unreadable, o.unreadable)
		}
		fields, line.collated = append(fields, field), line.collated || o.collated
	}
	line.sql, line.unreadable = strings.Join(fields, " || ',' || "), strings.Join(unreadable, " OR ")
	return line, func(key []events.Value) (string, *Unverifiable) {
		fields := make([]string, len(key))
		for i, o := range columns {
			if key[i].Kind() == events.KindNull {
				continue
			}
			text, blocked := o.keyValue(key[i:])
			if blocked != nil {
				return "", blocked
			}
			fields[i] = o.field(text)
		}
		return strings.Join(fields, ","), nil
	}
}

// fieldSQL and field must write a value alike.
func (o operand) fieldSQL() string {
	switch o.typ {
	case String:
		return `'"' || REPLACE(` + o.sql + `, '"', '""') || '"'`
	case Bool:
		return "CAST(CAST(" + o.sql + " AS INT64) AS STRING)"
	case Timestamp:
		return "CAST(UNIX_MICROS(" + o.sql + ") AS STRING)"
	case DateTime:
		return "CAST(UNIX_MICROS(TIMESTAMP(" + o.sql + ", 'UTC')) AS STRING)"
	default:
		return "CAST(" + o.sql + " AS STRING)"
	}
}

func (o operand) field(text string) string {
	switch o.typ {
	case String:
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	case Bool:
		return digitOf(text == "true")
	case Timestamp, DateTime:
		t, _, _ := schema.ParseTime(text) // The operand has written it.
		return strconv.FormatInt(t.UnixMicro(), 10)
	default:
		return text
	}
}
