package filter

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/internal/schema"
)

func digitOf(truth bool) literal {
	if truth {
		return literal{sql: "1", kind: kindExact, magnitude: 1}
	}
	return literal{sql: "0", kind: kindExact, magnitude: 1}
}

// number reads a value for a numeric column.
func (c *tableColumn) number(v literal) (literal, *Error) {
	v = v.standard()
	if v.isNumber() {
		return v, nil
	}
	if v.kind == kindText {
		if number, err := numberLiteral(strings.TrimSpace(v.text())); err == nil {
			return number, nil
		}
	}
	// In MySQL, TRUE is 1 whatever it is compared with.
	if truth, ok := c.truth(v); ok && (c.holdsBooleans || c.Dialect == schema.MySQL && v.kind == kindBool) {
		return digitOf(truth), nil
	}
	return v, c.misfit("a value is not a number; write it in decimal, like 123 or -1.5, without separators")
}

// integer sends digits alone, because a point or an exponent makes some sources compare
// as floating point, which takes a large key for its neighbour.
func (c *tableColumn) integer(v literal, test op) (literal, *Error) {
	v, err := c.number(v)
	if err == nil && strings.Contains(v.sql, ".") {
		v, err = c.wholeNumber(v.rat(), test)
	}
	if err != nil {
		return v, err
	}
	// A bound may lie beyond the type, except on Spanner, which has no wider literal.
	outside := compareLiterals(v, c.least) < 0 || compareLiterals(v, c.most) > 0
	if outside && (test.isEquality() || c.Dialect == schema.Spanner) {
		return v, c.outOfRange()
	}
	return v, nil
}

// wholeNumber rounds a bound in the direction that leaves the same integers on each side of it.
func (c *tableColumn) wholeNumber(number *big.Rat, test op) (literal, *Error) {
	whole := new(big.Int).Div(number.Num(), number.Denom()) // rounded down
	switch {
	case number.IsInt():
	case test.isEquality():
		return literal{}, c.misfit("a value has a fraction; give a whole number")
	case test == less || test == atLeast:
		whole.Add(whole, big.NewInt(1))
	}
	v, err := numberLiteral(whole.String())
	if err != nil {
		return v, c.outOfRange()
	}
	return v, nil
}

func (c *tableColumn) outOfRange() *Error {
	return c.misfit("a value is out of its range; check the value, and that this is the column meant")
}

var nonFinite = regexp.MustCompile(`(?i)^'(?:nan|[+-]?inf(?:inity)?)'$`)

// isNonFinite reports whether v is NaN or an infinity, which PostgreSQL takes as strings.
func (c *tableColumn) isNonFinite(v literal) bool {
	return c.Dialect == schema.PostgreSQL && v.kind == kindText && nonFinite.MatchString(v.sql)
}

// spannerScale is the number of digits after the point in a NUMERIC. Spanner rounds a literal to it.
const spannerScale = 9

// decimal writes an exponent out, because it makes MySQL and SQL Server compare as floating point.
func (c *tableColumn) decimal(v literal) (literal, *Error) {
	if c.isNonFinite(v) {
		return v, nil
	}
	v, err := c.number(v)
	if err != nil {
		return v, err
	}
	if v.kind == kindFloat {
		v, err = decimalLiteral(v.rat())
		if err != nil {
			return v, c.outOfRange()
		}
	}
	if _, fraction, _ := strings.Cut(v.sql, "."); c.Dialect == schema.Spanner &&
		len(strings.TrimRight(fraction, "0")) > spannerScale {
		return v, c.misfit("a value has more than 9 digits after the point; round it")
	}
	return c.withinInt64(v)
}

// float rounds a value as a 4-byte column has rounded it. Otherwise PostgreSQL and MySQL widen the
// column's 0.1 to 0.10000000149011612, and find that it is not 0.1.
func (c *tableColumn) float(written literal, test op) (literal, *Error) {
	if c.isNonFinite(written) {
		return written, nil
	}
	v, err := c.number(written)
	if err != nil {
		return v, err
	}
	// PostgreSQL itself rounds a string, in any comparison.
	rounds := c.Dialect == schema.MySQL && test.isEquality() ||
		c.Dialect == schema.PostgreSQL && (test.isEquality() || written.kind == kindText)
	if c.Kind != schema.Float32 || !rounds {
		return c.withinInt64(v)
	}
	narrow, tooLarge := strconv.ParseFloat(v.sql, 32)
	if tooLarge != nil {
		return v, c.outOfRange()
	}
	if wide, _ := strconv.ParseFloat(v.sql, 64); wide == narrow {
		return v, nil
	}
	return numberLiteral(strconv.FormatFloat(narrow, 'g', -1, 64))
}

// withinInt64 adds a point to digits that Spanner would refuse as too large for an integer.
func (c *tableColumn) withinInt64(v literal) (literal, *Error) {
	if c.Dialect != schema.Spanner || strings.Contains(v.sql, ".") {
		return v, nil
	}
	if _, tooLarge := strconv.ParseInt(v.sql, 10, 64); tooLarge != nil {
		return numberLiteral(v.sql + ".0")
	}
	return v, nil
}

// numberEdges types a range of numbers. Both of its comparisons round alike, so the slices still meet.
func (c *tableColumn) numberEdges(edges []literal) (_ []literal, err *Error) {
	typed := make([]literal, len(edges))
	for i := 0; i < len(edges) && err == nil; i++ {
		typed[i], err = c.value(edges[i], less)
	}
	return typed, err
}
