package sqlreader

import (
	"encoding/hex"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// condition writes a condition on the source's columns for this table. It is empty if every row meets it.
func (r *reader) condition(c filter.Condition, source compare.Table) (string, error) {
	if c.Test != nil {
		return r.test(c.Test, source)
	}
	var terms []string
	for _, term := range c.Terms {
		sql, err := r.condition(term, source)
		switch {
		case err != nil || sql == "" && c.Any:
			return "", err
		case sql != "":
			terms = append(terms, sql)
		}
	}
	switch {
	case len(terms) == 0:
		return "", nil
	case c.Any:
		return "(" + strings.Join(terms, " OR ") + ")", nil
	}
	return "(" + strings.Join(terms, " AND ") + ")", nil
}

func (r *reader) test(test *filter.Test, source compare.Table) (string, error) {
	original, inSource := source.Column(test.Column.Name)
	own, here := r.description.Column(test.Column.Name)
	if !inSource || !here {
		return "", compare.Errorf(events.ComparisonInvalidScope,
			"the condition names the column %q, which the table does not have", test.Column.Name)
	}
	c, _ := r.table.Column(own.Name)
	switch {
	case test.Operator == filter.IsNull || test.Operator == filter.IsNotNull:
		return c.Operand + " " + string(test.Operator), nil
	case c.ComparedAs != nil:
		c = c.ComparedAs(original.Type.Kind)
	case c.Type.Kind.Like(schema.Integer) && original.Type.Kind == schema.Bool: // MySQL's booleans are numbers.
	case !c.Type.Kind.Like(original.Type.Kind):
		return "", compare.Errorf(events.ComparisonInvalidScope,
			"the condition's column %q is %s here but %s in the source, so it would select other rows; use another column",
			c.Name, c.Type.Name, original.Type.Name)
	}
	literals := make([]string, len(test.Values))
	for i, value := range test.Values {
		var ok bool
		literals[i], ok = conditionLiteral(c, value, source.Dialect)
		if !ok {
			return "", compare.Errorf(events.ComparisonInvalidScope,
				"the condition compares %q with a value that is not a plain %s", c.Name, original.Type.Name)
		}
	}
	operator := string(test.Operator)
	switch test.Operator {
	case filter.Equal:
		operator = "IN"
	case filter.Unequal:
		operator = "NOT IN"
	}
	return c.Operand + " " + operator + " (" + strings.Join(literals, ", ") + ")", nil
}

func conditionLiteral(c dialect.Column, value events.Value, source schema.Dialect) (string, bool) {
	text := literalText(value)
	switch {
	case value.Kind() == events.KindNumber && c.Type.Name != "money":
		// In quotes, a number would have to fit the column's type.
		return dialect.NumberLiteral(text)
	case c.Type.Kind == schema.Binary && (source == schema.MySQL || !strings.Contains(text, `\`)):
		// Unlike a key, the string stands for its own bytes, unless PostgreSQL sees an escape in it.
		text = hex.EncodeToString([]byte(text))
	}
	return c.Literal(text)
}

// literalText writes a boolean as 1 or 0, which columns of booleans and of numbers both take.
func literalText(value events.Value) string {
	switch value {
	case events.Bool(true):
		return "1"
	case events.Bool(false):
		return "0"
	}
	return value.String()
}
