package destination

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

const needsColumns = "its type at the source is unknown, and decides what a value means"

// decimalForm bounds the exponent, since the number gets written out.
var decimalForm = regexp.MustCompile(`^[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d{1,3})?$`)

// decimalDigits holds the digits that a type surely has, before and after the point.
var decimalDigits = map[Type]struct{ whole, fraction int }{Numeric: {29, 9}, BigNumeric: {38, 38}}

// Exact writes a number as a cast to STRING does, unless the type would round it or cannot hold it.
func (t Type) Exact(number string) (text string, ok bool) {
	if !decimalForm.MatchString(number) {
		return "", false
	}
	plain, _ := schema.Decimal.Append(nil, []byte(number))
	text = string(plain)
	if t == Int64 {
		_, err := strconv.ParseInt(text, 10, 64)
		return text, err == nil
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	// An exponent is left only in a number of hundreds of digits.
	return text, len(whole) <= decimalDigits[t].whole && len(fraction) <= decimalDigits[t].fraction &&
		!strings.Contains(text, "e")
}

func exactNumber(typ Type) converter {
	return func(v events.Value, _ filter.Operator) (text, cause string) {
		if v.Kind() == events.KindBool { // As MySQL reads it
			return digitOf(v.String() == "true"), ""
		}
		text, ok := typ.Exact(strings.TrimSpace(v.String()))
		switch {
		case text == "":
			return "", "a value is not a finite number"
		case !ok:
			return "", "a value has more digits than " + string(typ) + " holds"
		}
		return text, ""
	}
}

func year(v events.Value, operator filter.Operator) (text, cause string) {
	text, cause = exactNumber(Int64)(v, operator)
	if cause == "" && len(text) < 4 {
		return "", "MySQL adds a century to a short year"
	}
	return text, cause
}

func digitOf(truth bool) string {
	if truth {
		return "1"
	}
	return "0"
}

func float(v events.Value, _ filter.Operator) (text, cause string) {
	number, err := strconv.ParseFloat(v.String(), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return "", "a value is not a finite number"
	}
	return strconv.FormatFloat(number, 'g', -1, 64), ""
}

func boolean(v events.Value, _ filter.Operator) (text, cause string) {
	truth, err := strconv.ParseBool(v.String())
	if err != nil {
		return "", needsColumns
	}
	return strconv.FormatBool(truth), ""
}

var uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")

// uuid takes a value that the filter has checked.
func uuid(v events.Value, _ filter.Operator) (text, cause string) {
	digits := strings.ToLower(uuidPunctuation.Replace(v.String()))
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-"), ""
}

// textColumn is a column whose copy is text.
type textColumn struct {
	dialect schema.Dialect
	source  filter.TypedColumn
	// trims is true if the source ignores the spaces that end a value.
	trims bool
	// unique is true if each value helps to name one row. A row that is written in another way then
	// makes its key missing, and so cannot be overlooked.
	unique bool
}

var (
	// manyForms matches what may be a number, an address, an interval or a UUID without its
	// dashes. The source would compare such values by their meaning, and BigQuery by their form.
	manyForms  = regexp.MustCompile(`^\s*(?:[\d+.:{@-]|P\d|[[:xdigit:]]{32}$|[[:xdigit:]]+:)`)
	dashedUUID = regexp.MustCompile(`^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
)

func (c textColumn) convert(v events.Value, _ filter.Operator) (text, cause string) {
	text = v.String()
	// These two compare text with a number as numbers, so 7 selects '007' too.
	coerces := c.dialect == schema.MySQL || c.dialect == schema.SQLServer
	switch unknown := !c.source.Type.Kind.IsTyped(); {
	case v.Kind() == events.KindBool, v.Kind() == events.KindNumber && (coerces || !c.unique),
		unknown && !c.unique && manyForms.MatchString(text) && !dashedUUID.MatchString(text):
		return "", needsColumns
	case c.dialect == schema.Oracle && text == "":
		return "", "Oracle takes an empty string for NULL"
	case c.dialect == schema.MySQL && c.source.Type.Name == "enum" && decimalForm.MatchString(text):
		return "", "MySQL may take a number for the position of an enum's value"
	case c.trims:
		return strings.TrimRight(text, " "), ""
	}
	return text, ""
}

// timeColumn is a column whose copy is a date or a timestamp.
type timeColumn struct {
	dialect schema.Dialect
	source  filter.TypedColumn
	typ     Type
}

var timeLayouts = map[Type]string{
	Date: time.DateOnly, DateTime: "2006-01-02 15:04:05.999999", Timestamp: "2006-01-02 15:04:05.999999-07:00",
}

// convert relies on Datastream to write a timestamp without a zone as if it were in UTC.
func (c timeColumn) convert(v events.Value, operator filter.Operator) (text, cause string) {
	t, hasOffset, ok := schema.ParseTime(strings.TrimSpace(v.String()))
	_, offset := t.Zone()
	t = t.UTC()
	zoned, mayBeZoned := c.source.Type.Kind == schema.ZonedTimestamp, !c.source.Type.Kind.IsTyped() && c.typ == Timestamp
	switch {
	case !ok || t.Year() < 1 || t.Year() > 9999:
		return "", "a value is not an ISO 8601 date or timestamp"
	case zoned && !hasOffset:
		return "", "a timestamp has no offset, so the source read it in its session's zone"
	case mayBeZoned && (!hasOffset || offset != 0):
		return "", needsColumns
	case !zoned && hasOffset && (offset != 0 || c.dialect == schema.MySQL && !mayBeZoned):
		return "", "a timestamp has an offset, and the column has no zone"
	case c.typ == Date && !t.Equal(t.Truncate(24*time.Hour)):
		return "", "a value has a time of day, and the column has none"
	case t.Nanosecond()%int(time.Microsecond) != 0:
		return "", "a timestamp is finer than a microsecond"
	}
	if c.dialect == schema.SQLServer && c.typ == DateTime {
		t, ok = c.roundedBySQLServer(t, operator)
		if !ok {
			return "", "SQL Server may round a timestamp to the column's precision"
		}
	}
	return t.Format(timeLayouts[c.typ]), ""
}

// roundedBySQLServer returns a value that divides the rows as t does, once SQL Server has rounded it.
func (c timeColumn) roundedBySQLServer(t time.Time, operator filter.Operator) (_ time.Time, ok bool) {
	const tick = time.Second / 300 // Of a datetime
	switch {
	case c.source.Type.Name == "datetime2":
		return t, true
	case c.source.Type.Name != "datetime":
		return t, t.Equal(t.Truncate(time.Minute))
	case t.Equal(t.Truncate(10 * time.Millisecond)):
		return t, true
	}
	// A tick's copy may be rounded either way, so the bound goes halfway between two ticks.
	nearest := t.Truncate(time.Second).Add(time.Duration(t.Nanosecond()).Round(tick))
	switch operator {
	case filter.AtLeast, filter.Less:
		return nearest.Add(-tick / 2), true
	case filter.Greater, filter.AtMost:
		return nearest.Add(tick / 2), true
	default:
		return t, false
	}
}
