package destination

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dgryski/go-farm"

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
	// its letter case, the form of its number, and the case and prefix of its hexadecimal digits.
	SamePadded
	SameUUID
	SameNumber
	SameHex
)

// Keys that are too many for a query are named by their hashes, which have hashDigits in hexadecimal.
const (
	hashDigits = 10
	hashMask   = 1<<(4*hashDigits) - 1
	// MaxKeys is how many one query can name so.
	MaxKeys = 750_000
)

// Keys returns the query for the rows that have one of count keys. If BigQuery cannot be asked for them, or they are
// over MaxKeys, it is the query for every row. It may range over the keys twice.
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
	if count > MaxKeys {
		return s.all(), nil
	}
	if q, fits, err := s.byValues(columns, keys); fits || err != nil {
		return q, err
	}
	return s.byHashes(columns, keys)
}

// byValues lets BigQuery skip the blocks of a clustered table that have none of the keys.
func (s Scan) byValues(columns []operand, keys iter.Seq2[[]events.Value, error]) (q Query, fits bool, _ error) {
	const maxNamed = 100_000
	var named [][]events.Value
	var bytes int
	for key, err := range keys {
		if err != nil {
			return q, false, err
		}
		for _, v := range key {
			bytes += len(v.String())
		}
		named = append(named, key)
		if bytes > MaxQueryBytes || len(named) > maxNamed {
			return q, false, nil
		}
	}
	q, fits = s.query(hasOneOf(columns, named))
	return q, fits, nil
}

// byHashes also gives the few other rows that share a hash.
func (s Scan) byHashes(columns []operand, keys iter.Seq2[[]events.Value, error]) (Query, error) {
	line, format := asLine(columns)
	hashes := []byte("0")
	for key, err := range keys {
		if err != nil {
			return Query{}, err
		}
		if text, blocked := format(key); blocked == nil {
			hashes = strconv.AppendUint(append(hashes, ','), farm.Fingerprint64([]byte(text))&hashMask, 16)
		}
	}
	line.sql = fmt.Sprintf("(FARM_FINGERPRINT(%s) & %d)", line.sql, hashMask)
	listed := &test{
		operand: line, operator: amongHashes, parameter: Parameter{Type: String, Values: []string{string(hashes)}},
	}
	if q, fits := s.query(condition{test: listed}); fits {
		return q, nil
	}
	return s.all(), nil
}

// amongHashes is the operator of a test whose parameter lists hashes.
const amongHashes filter.Operator = "IN (SELECT CAST('0x' || piece AS INT64) FROM UNNEST(SPLIT(%s, ',')) AS piece)"

// hasOneOf leaves out the keys that no row can have.
func hasOneOf(columns []operand, keys [][]events.Value) condition {
	key, encode := keyOperand(columns, keys)
	values := make([]string, 0, len(keys))
	for _, named := range keys {
		if text, blocked := encode(named); blocked == nil {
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
	digits, _ := schema.HexDigits(text) // Any other text is looked for as it is.
	return digits
}

// instant reads a value without an offset as UTC, as Datastream writes it.
func instant(typ Type) converter {
	return func(v events.Value, _ filter.Operator) (text, cause string) {
		t, _, ok := schema.ParseTime(strings.TrimSpace(v.String()))
		t = t.UTC()
		if !ok || t.Year() < 1 || t.Year() > 9999 {
			return "", "a value is not a date or a timestamp"
		}
		return t.Format(timeLayouts[typ]), ""
	}
}
