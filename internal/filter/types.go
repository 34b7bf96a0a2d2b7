package filter

import (
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/internal/schema"
)

// integerBits holds the widths that are not 64.
var integerBits = map[string]uint{
	"tinyint": 8, "bool": 8, "boolean": 8,
	"smallint": 16, "int2": 16, "smallserial": 16, "serial2": 16,
	"mediumint": 24,
	"int":       32, "integer": 32, "int4": 32, "serial4": 32,
}

// columnType is what a column's type means for its values.
type columnType struct {
	schema.Type
	// least and most bound an integer type.
	least, most literal
	// holdsBooleans is true for an integer type that its source uses for booleans.
	holdsBooleans bool
}

var numberSizes = regexp.MustCompile(`\( *(\d+) *(?:, *(-?\d+) *)?\)`)

func typeOf(d schema.Dialect, c schema.Column) columnType {
	t := columnType{Type: d.TypeOf(c.Type)}
	switch {
	case d == schema.Oracle && t.Name == "number":
		// Without a precision, a scale of 0 may only mean that none was declared.
		if precision, scale := precisionAndScale(c); precision > 0 && precision <= oracleDigits && scale == 0 {
			t.setDigits(precision)
		}
	case d == schema.Oracle && t.Kind == schema.Integer:
		t.setDigits(oracleDigits)
	case t.Kind == schema.Integer:
		t.setBits(d, cmp.Or(integerBits[t.Name], 64))
	}
	return t
}

const oracleDigits = 38

func precisionAndScale(c schema.Column) (precision, scale int) {
	sizes := numberSizes.FindStringSubmatch(c.Type)
	if sizes == nil {
		return c.Precision, c.Scale
	}
	// A scale that is left out is 0.
	precision, _ = strconv.Atoi(sizes[1])
	scale, _ = strconv.Atoi(sizes[2])
	return precision, scale
}

func (t *columnType) setDigits(digits int) {
	t.Kind, t.holdsBooleans = schema.Integer, digits == 1
	t.most, _ = numberLiteral(strings.Repeat("9", digits))
	t.least, _ = numberLiteral("-" + t.most.sql)
}

func (t *columnType) setBits(d schema.Dialect, bits uint) {
	power := func(n uint) *big.Int { return new(big.Int).Lsh(big.NewInt(1), n) }
	least, limit := new(big.Int).Neg(power(bits-1)), power(bits-1)
	switch {
	case d == schema.MySQL:
		// Discovery need not tell whether a column is unsigned, nor TINYINT(1) from TINYINT.
		limit, t.holdsBooleans = power(bits), bits == 8 || t.Name == "bit"
	case d == schema.SQLServer && bits == 8:
		least, limit = new(big.Int), power(bits)
	}
	t.least, _ = numberLiteral(least.String())
	t.most, _ = numberLiteral(limit.Sub(limit, big.NewInt(1)).String())
}

// KindOf returns what a filter takes a column for. Unlike its type's name, this respects Oracle's precision and scale.
func KindOf(d schema.Dialect, c schema.Column) schema.Kind { return typeOf(d, c).Kind }
