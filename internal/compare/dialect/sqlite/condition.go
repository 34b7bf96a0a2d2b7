package sqlite

import (
	sqldriver "database/sql/driver"
	"fmt"
	"math"
	"strings"

	driver "modernc.org/sqlite"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// comparedAs makes a column compare as the source's would. The emulator's copy of a server has
// only text, and SQLite holds times and booleans in several forms.
func comparedAs(c dialect.Column, source schema.Kind) dialect.Column {
	quote, wrap := c.Literal, "%s"
	switch {
	case source.IsNumber(), source == schema.Money:
		wrap = "CAST(%s AS NUMERIC)"
	case source == schema.Bool:
		wrap = "(lower(%s) IN ('1', 't', 'true'))"
	case source == schema.Padded:
		wrap = "rtrim(%s)"
	case source == schema.UUID:
		wrap = "lower(%s)"
	case source == schema.Binary:
		wrap = "iif(typeof(%[1]s) = 'blob', %[1]s, unhex(substr(%[1]s, 3)))"
		quote = dialect.BlobLiteral
	case source.IsTime():
		c.Operand = c.Value
		wrap = microsecondsFunction + "(%s)"
		quote = func(text string) (string, bool) { return quoteText(text), microseconds(text) != nil }
	}
	c.Type.Kind = source
	c.Operand = fmt.Sprintf(wrap, c.Operand)
	c.Literal = func(text string) (string, bool) {
		literal, ok := quote(text)
		return fmt.Sprintf(wrap, literal), ok
	}
	return c
}

// microsecondsFunction stands in for unixepoch, which rounds to milliseconds and does not read
// PostgreSQL's offsets.
const microsecondsFunction = "backfiller_microseconds"

func init() {
	call := func(_ *driver.FunctionContext, args []sqldriver.Value) (sqldriver.Value, error) {
		text, _ := args[0].(string)
		return microseconds(text), nil
	}
	driver.MustRegisterDeterministicScalarFunction(microsecondsFunction, 1, call)
}

// microseconds returns a date or a timestamp as a number, or else nil.
func microseconds(text string) sqldriver.Value {
	t, _, ok := schema.ParseTime(strings.TrimSpace(text))
	switch {
	case ok:
		return t.UnixMicro()
	case text == "infinity":
		return int64(math.MaxInt64)
	case text == "-infinity":
		return int64(math.MinInt64)
	}
	return nil
}
