package sqlreader

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
)

const utcOffset = "+00:00"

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
		return "", fmt.Errorf("the condition names the column %q, which the table does not have", test.Column.Name)
	}
	c, _ := r.column(own.Name)
	switch {
	case test.Operator == filter.IsNull || test.Operator == filter.IsNotNull:
		return c.operand + " " + string(test.Operator), nil
	case r.db.Engine() == compare.SQLite:
		c = comparedAs(c, original.Kind)
	case c.Kind == compare.Number && original.Kind == compare.Bool: // MySQL's booleans are numbers.
	case c.Kind != original.Kind:
		return "", fmt.Errorf("the condition's column %q is %s here but %s in the source, so it would select other rows; use another column",
			c.Name, c.Type, original.Type)
	}
	literals := make([]string, len(test.Values))
	for i, value := range test.Values {
		var ok bool
		if literals[i], ok = conditionLiteral(c, value, source.Engine); !ok {
			return "", fmt.Errorf("the condition compares %q with a value that is not a plain %s", c.Name, original.Type)
		}
	}
	operator := string(test.Operator)
	switch test.Operator {
	case filter.Equal:
		operator = "IN"
	case filter.Unequal:
		operator = "NOT IN"
	}
	return c.operand + " " + operator + " (" + strings.Join(literals, ", ") + ")", nil
}

func conditionLiteral(c column, value events.Value, source compare.Engine) (string, bool) {
	text := spelling(value)
	switch {
	case value.Kind() == events.KindNumber && c.Type != "money":
		// In quotes, a number would have to fit the column's type.
		return numberLiteral(text)
	case c.Kind == compare.Bytes && (source == compare.MySQL || !strings.Contains(text, `\`)):
		// Unlike a key, the string stands for its own bytes, unless PostgreSQL sees an escape in it.
		text = hex.EncodeToString([]byte(text))
	}
	return c.literal(text)
}

// spelling writes a boolean as 1 or 0, which columns of booleans and of numbers both take.
func spelling(value events.Value) string {
	switch value {
	case events.Bool(true):
		return "1"
	case events.Bool(false):
		return "0"
	}
	return value.String()
}
