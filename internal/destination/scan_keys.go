package destination

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// Equality says which values of a key's column are the same. The source's collation plays no part.
type Equality uint8

// The equalities.
const (
	// Unsearchable is one that BigQuery cannot be asked for.
	Unsearchable Equality = iota
	// SameValue is that of the column's own type.
	SameValue
	// SamePadded, SameUUID, SameNumber and SameHex are for a STRING. They overlook spaces at its end,
	// its letter case, the spelling of its number, and the case and prefix of its hexadecimal digits.
	SamePadded
	SameUUID
	SameNumber
	SameHex
)

// Keys returns the query for the rows that have one of count keys. If BigQuery cannot be asked for
// them all in one query, it is the query for every row, and keys is read no further.
func (s Scan) Keys(count int64, keys iter.Seq2[[]events.Value, error]) (Query, error) {
	s.stamped = true
	var columns []operand
	for _, c := range s.Key {
		column, searchable := c.Equality.operand(c.Column)
		if !searchable {
			return s.all(), nil
		}
		columns = append(columns, column)
	}
	if count > int64(MaxQueryBytes/(bytesPerValue+1)) {
		return s.all(), nil
	}
	var named [][]events.Value
	var bytes int
	for key, err := range keys {
		if err != nil {
			return Query{}, err
		}
		bytes += bytesPerValue
		for _, v := range key {
			bytes += len(v.String())
		}
		if named = append(named, key); bytes > MaxQueryBytes {
			return s.all(), nil
		}
	}
	if q, fits := s.query(hasOneOf(columns, named)); fits {
		return q, nil
	}
	return s.all(), nil
}

// hasOneOf leaves out the keys that no row can have.
func hasOneOf(columns []operand, keys [][]events.Value) condition {
	key, spell := keyOperand(columns, keys)
	values := make([]string, 0, len(keys))
	for _, named := range keys {
		if text, blocked := spell(named); blocked == nil {
			values = append(values, text)
		}
	}
	c := condition{any: true}
	if len(values) > 0 {
		c.terms = append(c.terms, condition{test: key.isAmong(values)})
	} else if key.unreadable != "" {
		c.terms = append(c.terms, condition{test: &test{operand: operand{sql: key.unreadable}}})
	}
	return c
}

// operand reads a key's column. Its converter refuses only a value that no readable row has.
func (e Equality) operand(c Column) (_ operand, searchable bool) {
	o := operand{name: c.Name, sql: c.sql(), typ: c.Type}
	switch {
	case e == Unsearchable || c.Collated:
		return o, false
	case e == SameNumber:
		return o.asNumberInText(), true
	case e == SamePadded:
		o.sql, o.convert = "RTRIM("+o.sql+", ' ')", textOf(func(s string) string { return strings.TrimRight(s, " ") })
	case e == SameUUID:
		o.sql, o.convert = "LOWER("+o.sql+")", textOf(strings.ToLower)
	case e == SameHex:
		o.sql, o.convert = "REGEXP_REPLACE(LOWER("+o.sql+`), r'^[0\\]x', '')`, textOf(bareHex)
	case c.Type == Bytes:
		o.sql, o.typ, o.convert = "TO_HEX("+o.sql+")", String, textOf(bareHex)
	case c.Type == String:
		o.convert = textOf(func(s string) string { return s })
	case c.Type == Bool:
		o.convert = boolean
	case c.Type == Int64 || c.Type == Numeric:
		o.convert = exactNumber(c.Type)
	case c.Type == BigNumeric:
		// It also holds some numbers of 39 whole digits, which exactNumber refuses.
		o.convert, o.unreadable = exactNumber(c.Type), "REGEXP_CONTAINS(CAST("+o.sql+" AS STRING), r'^-?[0-9]{39}')"
	case timeLayouts[c.Type] != "":
		o.convert = instant(c.Type)
	default:
		return o, false
	}
	return o, true
}

// identity returns the expression that the versions of one row share.
func (e Equality) identity(c Column) string {
	if c.Collated {
		return "CAST(" + c.sql() + " AS BYTES)"
	}
	if o, _ := e.operand(c); o.unreadable == "" {
		return o.sql
	}
	return c.sql()
}

func textOf(normal func(string) string) converter {
	return func(v events.Value, _ filter.Operator) (text, cause string) {
		if !utf8.ValidString(v.String()) {
			return "", "a value is not UTF-8"
		}
		return normal(v.String()), ""
	}
}

func bareHex(text string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(text), `\x`), "0x")
}

// instant reads a value without an offset as UTC, as Datastream writes it.
func instant(typ Type) converter {
	return func(v events.Value, _ filter.Operator) (text, cause string) {
		t, _, ok := schema.ParseTime(strings.TrimSpace(v.String()))
		if t = t.UTC(); !ok || t.Year() < 1 || t.Year() > 9999 {
			return "", "a value is not a date or a timestamp"
		}
		return t.Format(timeLayouts[typ]), ""
	}
}
