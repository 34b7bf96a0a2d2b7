package importer

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/backfiller/backfiller/events"
)

var (
	decimal  = regexp.MustCompile(`^([-+]?)0*(\d+?)(?:\.0*|(\.\d*?[1-9])0*)?$`)
	exponent = regexp.MustCompile(`^-?\d(?:[.,]\d+[eE][-+]?|[eE][-+])\d{1,3}$`)
	// longFloat is an integer that a validator held as a float, which may have changed its last digit.
	longFloat = regexp.MustCompile(`^-?\d{16}\.0$`)
	// reformattedInteger is what a spreadsheet or a person makes of one: 12.0, 1,234, 1.234, 1 234,
	// 1,23,456, '12, or 12 in other digits.
	reformattedInteger = regexp.MustCompile(
		`^-?(\d+[.,]0+|\d{1,3}(,\d\d)*([.,'’ \x{a0}\x{202f}]\d{3})+([.,]0+)?|'\d+'?|[０-９]+)$`)
)

// observation is the first value of some kind in a column.
type observation struct {
	line int // 0 until there is one
	text string
}

func (s *observation) see(line int, text string) {
	if s.line == 0 {
		*s = observation{line, text}
	}
}

// column chooses between numbers and text for a key column, and looks for damage in its values.
//
// The worker writes each value for the column's real type, if it can learn that. The choice here
// matters where it cannot. It is also part of a request's digest, so it must not change.
type column struct {
	name        string
	keyType     KeyType
	exact       bool // values keep the types that they come with
	reformatted *regexp.Regexp

	hasText     bool        // some value is no plain integer
	hasWord     bool        // some value is no integer in any form
	nonStandard observation // 12.0
	exponent    observation // in a column that was declared as text
	unusual     observation // text that may not be what it looks like

	rounded      observation // a large number of an exact column, if a float could have printed them all
	hasUnrounded bool
}

// admit notes a value, and returns it in the form that all its repeats share. Damage is looked for
// only in the key of a row that failed.
func (c *column) admit(line int, v events.Value, hasFailed bool) (events.Value, error) {
	switch text := v.String(); {
	case c.exact:
		return v, c.admitExact(line, v)
	case v.Kind() == events.KindNull, v.Kind() == events.KindBool && c.keyType == Auto:
		return v, nil
	case isInteger(text):
		return events.Text(text), nil
	case c.keyType == Number:
		return c.admitNumber(text)
	default:
		return events.Text(text), c.admitText(line, text, hasFailed)
	}
}

func (c *column) admitNumber(text string) (events.Value, error) {
	match := decimal.FindStringSubmatch(text)
	if match == nil {
		return events.Value{}, c.refuse(text,
			"is not a plain number, though --key-type says so: write every digit, without separators or an exponent")
	}
	number := match[2] + match[3]
	if match[1] == "-" && number != "0" {
		number = "-" + number
	}
	return events.Text(number), nil
}

func (c *column) admitText(line int, text string, hasFailed bool) error {
	c.hasText = true
	switch mayBeNumber := text != "" && (text[0] < 'A' || text[0] > 'z'); {
	case isDigits(text):
	case hasFailed && mayBeNumber && exponent.MatchString(text):
		if c.keyType == Auto {
			return c.refuse(text,
				"has an exponent, so a spreadsheet or a float may have lost its last digits: export it again with every digit; "+
					c.unlessText())
		}
		c.exponent.see(line, text)
	case c.hasWord:
	case !mayBeNumber || !c.reformatted.MatchString(text):
		c.hasWord = true
	case hasFailed:
		c.nonStandard.see(line, text)
	}
	if hasFailed && (strings.ContainsFunc(text, isDeceptive) || !norm.NFC.IsNormalString(text)) {
		c.unusual.see(line, text)
	}
	return checkEncoding(text)
}

func (c *column) refuse(text, why string) error {
	return fmt.Errorf("%s in column %s %s", quote(text), quote(c.name), why)
}

func (c *column) unlessText() string {
	return "if the key is really written so, give --key-type " + quote(unquoteName(c.name)+"="+string(Text))
}

// conclude judges the column, once every value is in.
func (c *column) conclude(warn func(line int, text string)) error {
	if c.keyType == Auto && c.nonStandard.line > 0 && !c.hasWord {
		return atLine(c.nonStandard.line, c.refuse(c.nonStandard.text, fmt.Sprintf(
			"may be an integer that was reformatted: write it in plain digits, "+
				"or give --key-type %s if its point is a decimal point; %s",
			quote(unquoteName(c.name)+"="+string(Number)), c.unlessText())))
	}
	c.note(warn, c.exponent, "looks like a number that lost digits to an exponent")
	c.note(warn, c.rounded,
		"may have lost its last digits, if the file went through a tool that rounds large numbers, such as jq before 1.7")
	c.note(warn, c.unusual, "has invisible characters, separate accents or a word processor's punctuation, "+
		"and matches only a key that has them too")
	return nil
}

func (c *column) note(warn func(line int, text string), s observation, why string) {
	if s.line > 0 {
		warn(s.line, c.refuse(s.text, why).Error())
	}
}

// typed gives an admitted value the column's type.
func (c *column) typed(v events.Value) events.Value {
	if v.Kind() == events.KindText && !c.exact && (c.keyType == Number || c.keyType == Auto && !c.hasText) {
		return events.Number(json.Number(v.String()))
	}
	return v
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isDigits(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return s != ""
}

// isInteger holds for the one way to write an integer that loses nothing as a number.
func isInteger(s string) bool {
	unsigned := strings.TrimPrefix(s, "-")
	return s == "0" || isDigits(unsigned) && unsigned[0] != '0'
}

func isDeceptive(r rune) bool {
	return !unicode.IsPrint(r) || strings.ContainsRune("‘’“”–—", r)
}

// checkEncoding refuses to guess at a code page: a wrong guess would select no row and still complete.
func checkEncoding(text string) error {
	if strings.ContainsRune(text, utf8.RuneError) || strings.ContainsRune(text, 0) {
		return fmt.Errorf(
			"%s is damaged or not UTF-8: save the file as UTF-8, or convert it, as with iconv -f WINDOWS-1252 -t UTF-8",
			quote(text))
	}
	return nil
}
