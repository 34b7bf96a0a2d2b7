package filter

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// kind is a literal's type. One IN list holds one kind, because MySQL compares a mixed list
// as floating point, which loses digits.
type kind uint8

const (
	kindNone kind = iota // NULL, or no literal at all
	kindExact
	kindFloat
	kindText
	kindBool
	kindNonStandard // a number as it was written, such as 007, where that is not its standard form

	// The deferred kinds, which only a column's type can settle.
	kindComputed // the result of arithmetic
	kindPattern  // a LIKE pattern without a wildcard
	kindDay      // a date, against a column that is cast to a date
	kindInstant  // a timestamp that is cast to one with a time zone
)

// literal is a value as Datastream receives it.
type literal struct {
	sql  string
	kind kind
	// magnitude counts a number's digits before the point, and has the number's sign.
	magnitude int16
}

var (
	literalTrue  = literal{sql: "TRUE", kind: kindBool}
	literalFalse = literal{sql: "FALSE", kind: kindBool}
)

func textLiteral(s string) literal {
	return literal{sql: "'" + strings.ReplaceAll(s, "'", "''") + "'", kind: kindText}
}

// text returns the content of a string.
func (l literal) text() string {
	_, quoted, _ := strings.Cut(l.sql, "'")
	return strings.ReplaceAll(strings.TrimSuffix(quoted, "'"), "''", "'")
}

// checkText refuses text that would not reach the source as it stands, and says where.
func checkText(s string) (at int, err *Error) {
	for at, r := range s {
		switch {
		case r == 0:
			return at, invalid("a NUL character could cut the filter short; select the row by another column")
		case r == utf8.RuneError && !strings.HasPrefix(s[at:], string(utf8.RuneError)):
			return at, invalid("the text is not valid UTF-8; encode it as UTF-8")
		case r == '\\' && (strings.HasPrefix(s[at+1:], "\n") || strings.HasPrefix(s[at+1:], "\r\n")):
			return at, invalid("SQL Server drops a backslash that ends a line; remove it, or select the row by another column")
		}
	}
	return 0, nil
}

// numberLiteral writes a number in the documented form. It keeps every digit, and also the
// point and the exponent, which decide the number's type.
func numberLiteral(s string) (literal, *Error) {
	sign, rest := cutSign(s)
	whole, rest := cutDigits(rest)
	rest, hasPoint := strings.CutPrefix(rest, ".")
	fraction, rest := cutDigits(rest)
	exponent, err := parseExponent(rest)
	if err != nil {
		return literal{}, err
	}
	if whole == "" && fraction == "" {
		return literal{}, malformedNumber()
	}
	whole = cmp.Or(strings.TrimLeft(whole, "0"), "0")
	if whole == "0" && strings.Trim(fraction, "0") == "" {
		sign = ""
	}
	number := literal{sql: sign + whole, kind: kindExact}
	if hasPoint || exponent != "" {
		number.sql += "." + cmp.Or(fraction, "0") + exponent
	}
	if exponent != "" {
		number.kind = kindFloat
	}
	if len(number.sql) > maxNumberBytes {
		return literal{}, tooLarge("a number is longer than %d characters; write it as a string", maxNumberBytes)
	}
	number.magnitude = int16(len(whole))
	if sign != "" {
		number.magnitude = -number.magnitude
	}
	return number, nil
}

// numberReader reads a request's numbers, either in their standard form or as they were written.
// Digests go by the first. A text column needs the second, since there 007 is not 7.
type numberReader struct {
	asWritten bool
	// nonStandard is set once the two forms of a number have differed.
	nonStandard bool
}

func (r *numberReader) read(s string) (literal, *Error) {
	number, err := numberLiteral(s)
	if err != nil || number.sql == s {
		return number, err
	}
	r.nonStandard = true
	if r.asWritten {
		return literal{sql: s, kind: kindNonStandard}, nil
	}
	return number, nil
}

// standard returns a number in its standard form, and any other literal as it is.
func (l literal) standard() literal {
	if l.kind == kindNonStandard || l.kind == kindComputed {
		// It has been read once without an error.
		l, _ = numberLiteral(strings.TrimPrefix(l.sql, deferredForms[l.kind].marker))
	}
	return l
}

// decimalLiteral writes a number out in full. The number's decimals must come to an end.
func decimalLiteral(number *big.Rat) (literal, *Error) {
	digits, _ := number.FloatPrec()
	return numberLiteral(number.FloatString(digits))
}

func parseExponent(s string) (string, *Error) {
	if s == "" {
		return "", nil
	}
	sign, rest := cutSign(s[1:])
	digits, rest := cutDigits(rest)
	if s[0] != 'e' && s[0] != 'E' || digits == "" || rest != "" {
		return "", malformedNumber()
	}
	n, err := strconv.Atoi(sign + digits)
	if err != nil || n < -maxExponent || n > maxExponent {
		return "", tooLarge("a number's exponent is beyond %d; write it as a string", maxExponent)
	}
	return "e" + strconv.Itoa(n), nil
}

func malformedNumber() *Error {
	return invalid("a number is malformed; write it in decimal, like 123, -1.5 or 1.2e3, and put text in single quotes")
}

func cutSign(s string) (sign, rest string) {
	if rest, ok := strings.CutPrefix(s, "-"); ok {
		return "-", rest
	}
	return "", strings.TrimPrefix(s, "+")
}

func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (l literal) isNumber() bool { return l.kind == kindExact || l.kind == kindFloat }

// rat returns a number's value.
func (l literal) rat() *big.Rat {
	r, _ := new(big.Rat).SetString(l.sql)
	return r
}

// compareLiterals is the canonical order. It puts exact numbers in their numeric order.
func compareLiterals(a, b literal) int {
	switch {
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.magnitude != b.magnitude:
		return cmp.Compare(a.magnitude, b.magnitude)
	case a.magnitude < 0:
		return strings.Compare(b.sql, a.sql)
	}
	return strings.Compare(a.sql, b.sql)
}
