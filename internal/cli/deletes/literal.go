package deletes

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// literal writes a value that is not NULL. It refuses one that the type would round, since a
// rounded key may be another row's.
func literal(v events.Value, typ destination.Type) (string, error) {
	var sql string
	var ok bool
	switch text := v.String(); typ {
	case destination.String:
		sql, ok = destination.QuoteText(text), utf8.ValidString(text)
	case destination.Int64, destination.Numeric, destination.BigNumeric:
		sql, ok = exactNumber(text, typ)
	case destination.Float64:
		number, err := strconv.ParseFloat(text, 64)
		sql, ok = fmt.Sprintf("CAST('%g' AS FLOAT64)", number), err == nil && !math.IsNaN(number)
	case destination.Bool:
		truth, err := strconv.ParseBool(text)
		sql, ok = strings.ToUpper(strconv.FormatBool(truth)), err == nil
	case destination.Date:
		sql, ok = moment(text, "DATE '2006-01-02'", 24*time.Hour)
	case destination.DateTime:
		sql, ok = moment(text, "DATETIME '2006-01-02 15:04:05.999999'", time.Microsecond)
	case destination.Timestamp:
		sql, ok = moment(text, "TIMESTAMP '2006-01-02 15:04:05.999999-07:00'", time.Microsecond)
	case destination.Time:
		t, err := time.Parse(time.TimeOnly, text)
		sql, ok = t.Format("TIME '15:04:05.999999'"), err == nil && t.Equal(t.Truncate(time.Microsecond))
	case destination.Interval:
		sql, ok = interval(text)
	case destination.Bytes:
		sql, ok = bytesOf(text)
	default:
		return untyped(v)
	}
	if !ok {
		return "", fmt.Errorf("%.60q is no %s that a statement can match exactly", v.String(), typ)
	}
	return sql, nil
}

// untyped goes by a value's kind, and gives a number the narrowest type that holds it.
func untyped(v events.Value) (string, error) {
	switch text := v.String(); {
	case v.Kind() == events.KindBool:
		return strings.ToUpper(text), nil
	case v.Kind() == events.KindText && utf8.ValidString(text):
		return destination.QuoteText(text), nil
	case v.Kind() == events.KindText || !json.Valid([]byte(text)):
		return "", errors.New("a value is neither valid text nor a number")
	}
	for _, typ := range []destination.Type{destination.Int64, destination.Numeric, destination.BigNumeric} {
		if sql, ok := exactNumber(v.String(), typ); ok {
			return sql, nil
		}
	}
	return "", errors.New("a number has more digits than BigQuery holds: read its column as text, with --key-type")
}

func exactNumber(text string, typ destination.Type) (sql string, ok bool) {
	text, ok = typ.Exact(text)
	if typ == destination.Int64 {
		return text, ok
	}
	return fmt.Sprintf("%s '%s'", typ, text), ok
}

// moment takes a timestamp without an offset to be in UTC.
func moment(text, layout string, precision time.Duration) (sql string, ok bool) {
	t, _, ok := schema.ParseTime(text)
	return t.UTC().Format(layout), ok && t.Equal(t.Truncate(precision))
}

// intervalForm matches a span of hours, perhaps after years, months and days as BigQuery prints them.
var intervalForm = regexp.MustCompile(`^(-?\d+-\d+ -?\d+ )?(-?\d+:\d\d?:\d\d?)(?:(\.\d{1,6})0*)?$`)

func interval(text string) (sql string, ok bool) {
	match := intervalForm.FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	first := "HOUR"
	if match[1] != "" {
		first = "YEAR"
	}
	return fmt.Sprintf("INTERVAL '%s' %s TO SECOND", strings.Join(match[1:], ""), first), true
}

func bytesOf(text string) (sql string, ok bool) {
	digits, ok := schema.HexDigits(text)
	escaped := []byte("b'")
	for pair := range slices.Chunk([]byte(digits), 2) {
		escaped = fmt.Appendf(escaped, `\x%s`, pair)
	}
	return string(escaped) + "'", ok
}
