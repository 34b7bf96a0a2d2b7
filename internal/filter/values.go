package filter

import (
	"regexp"
	"strings"

	"github.com/backfiller/backfiller/internal/schema"
)

// value returns a literal as the column takes it in a test.
func (c *tableColumn) value(v literal, test op) (literal, *Error) {
	switch {
	case v.awaitsType():
		return c.settle(v, test)
	case c.Dialect == schema.Spanner && v.kind == kindText && strings.HasPrefix(v.text(), "'"):
		return v, invalid("a value for %q starts with a quote, which Spanner would read as the start of a triple-quoted "+
			"string; select the row by another column", c.name)
	}
	if c.Kind.IsText() {
		return c.text(v, test)
	}
	switch c.Kind {
	case schema.UUID:
		return c.uuid(v, test)
	case schema.Integer:
		return c.integer(v, test)
	case schema.Decimal:
		return c.decimal(v)
	case schema.Float32, schema.Float64:
		return c.float(v, test)
	case schema.Bool:
		return c.boolean(v)
	case schema.Date, schema.Timestamp, schema.ZonedTimestamp:
		return c.time(v)
	case schema.Binary:
		return c.binary(v)
	default:
		return v.standard(), nil
	}
}

// misfit refuses a value. It names the column and its type, and never the value.
func (c *tableColumn) misfit(advice string) *Error {
	return invalid("the column %q is of type %s, and %s", c.name, strings.ToUpper(c.Name), advice)
}

func (c *tableColumn) text(v literal, test op) (literal, *Error) {
	switch {
	case v.kind == kindBool:
		return v, c.misfit("a value is a boolean; write it as a string, spelt as the table has it")
	case v.kind != kindText && !test.isEquality():
		return v,
			c.misfit("text is not ordered as numbers are; list the values with IN or keys, or compare with a string in where")
	case v.kind != kindText:
		return textLiteral(v.sql), nil
	case c.Dialect == schema.Oracle && v.text() == "":
		return v,
			c.misfit("a value is an empty string, which Oracle takes for NULL; write IS NULL or IS NOT NULL, or null in keys")
	}
	return v, nil
}

var (
	dashedUUID     = regexp.MustCompile(`^\{?[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\}?$`)
	postgreSQLUUID = regexp.MustCompile(`^\{?[[:xdigit:]]{4}(?:-?[[:xdigit:]]{4}){7}\}?$`)
)

func (c *tableColumn) uuid(v literal, test op) (literal, *Error) {
	form := dashedUUID
	if c.Dialect == schema.PostgreSQL {
		form = postgreSQLUUID
	}
	v, err := c.text(v, test)
	if err == nil && !form.MatchString(v.text()) {
		err = c.misfit("a value is not a UUID; write 32 hexadecimal digits, in groups of 8-4-4-4-12")
	}
	return v, err
}

var (
	truthWords           = map[string]bool{"true": true, "t": true, "1": true, "false": false, "f": false, "0": false}
	postgreSQLTruthWords = map[string]bool{"yes": true, "y": true, "on": true, "no": false, "n": false, "off": false}
)

// truth reads a boolean in any of its forms, quoted or not.
func (c *tableColumn) truth(v literal) (truth, ok bool) {
	word := v.standard().sql
	if v.kind == kindText {
		word = strings.TrimSpace(v.text())
	}
	word = strings.ToLower(word)
	truth, ok = truthWords[word]
	if !ok && c.Dialect == schema.PostgreSQL {
		truth, ok = postgreSQLTruthWords[word]
	}
	return truth, ok
}

func (c *tableColumn) boolean(v literal) (literal, *Error) {
	truth, ok := c.truth(v)
	switch {
	case !ok:
		return v, c.misfit("a value is not a boolean; write true or false")
	case c.Name == "bit":
		return literal{sql: digitOf(truth).sql, kind: kindBool}, nil
	case truth:
		return literalTrue, nil
	}
	return literalFalse, nil
}

func (c *tableColumn) binary(v literal) (literal, *Error) {
	if v.kind != kindText {
		return v, c.misfit("a value is not a string; write its bytes as a string, or select the rows by another column")
	}
	return v, nil
}

var (
	hexEncoded    = regexp.MustCompile(`^(?:0[xX]|\\+x)?[[:xdigit:]]{2}(?:-?[[:xdigit:]]{2})*$`)
	postgreSQLHex = regexp.MustCompile(`^\\x(?:[[:xdigit:]]{2})*$`)
)

// checkKey refuses what value refuses. It also refuses a binary key in hexadecimal, as exports
// write it, because the source would look for those digits and not for the bytes.
func (c *tableColumn) checkKey(v literal) *Error {
	if v.kind == kindNone {
		return nil
	}
	_, err := c.value(v, equal)
	switch {
	case err != nil || c.Kind != schema.Binary || !hexEncoded.MatchString(v.text()):
		return err
	case c.Dialect != schema.PostgreSQL:
		return c.misfit("a key looks hex-encoded, but Datastream has no byte literal; " +
			"select the rows by another column, or use where to send the string as it stands")
	case !postgreSQLHex.MatchString(v.text()):
		return c.misfit(
			`a key looks hex-encoded; write it as \x and the digits alone, or use where to send the string as it stands`)
	}
	return nil
}
