package filter

import (
	"regexp"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/schema"
)

const (
	yearFirst = `^\d{4}[-/.]?\d\d?[-/.]?\d\d?`
	monthName = `(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d`
)

// otherTimeForms are the forms beside ISO 8601's that each source is left to read for itself.
// A date such as 03/04/2026 is not among them, since a session's setting decides what it means.
// Oracle reads every date by such a setting, so there the request has to know the format.
var otherTimeForms = map[schema.Dialect]*regexp.Regexp{
	schema.PostgreSQL: regexp.MustCompile(yearFirst + `|` + monthName +
		`|^(?i:-?infinity|epoch|now|today|tomorrow|yesterday)$`),
	schema.MySQL:     regexp.MustCompile(yearFirst + `(?:[ T]?\d[\d:.]*)?$`),
	schema.Oracle:    regexp.MustCompile(`\d`),
	schema.SQLServer: regexp.MustCompile(yearFirst + `|` + monthName),
	schema.Spanner:   regexp.MustCompile(yearFirst),
}

// time writes a value for a column of dates or timestamps.
func (c *tableColumn) time(v literal) (literal, *Error) {
	if v.kind != kindText {
		return v, c.notATime()
	}
	text := strings.TrimSpace(v.text())
	stamp, ok := parseTimestamp(text)
	switch {
	case !ok && !c.readsTime(text):
		return v, c.notATime()
	case !ok:
		return v, nil
	case c.Kind == schema.Date && !isMidnight(clock(stamp.time)):
		// PostgreSQL would drop the time of day, and MySQL would respect it.
		return v, c.misfit("a value has a time of day; give a date alone, or use range")
	case c.Kind == schema.Date:
		return dateLiteral(stamp.time), nil
	case c.Kind == schema.ZonedTimestamp && stamp.hasOffset:
		return instantLiteral(stamp.time), checkYears(stamp.time.UTC())
	}
	return v, nil
}

// readsTime reports whether the source may read text that is no valid ISO 8601 timestamp.
func (c *tableColumn) readsTime(text string) bool {
	if schema.LooksLikeTime(text) { // Such as the 30th of February
		return c.Dialect == schema.MySQL && strings.Trim(text, "0-:. T") == ""
	}
	form := otherTimeForms[c.Dialect]
	return form == nil || form.MatchString(text)
}

func (c *tableColumn) notATime() *Error {
	return c.misfit("a value is not a date or a timestamp; write a string such as YYYY-MM-DD or YYYY-MM-DDThh:mm:ssZ")
}

func isMidnight(reading time.Time) bool { return reading.Equal(reading.Truncate(day)) }

// asBounds returns a test of a typed value that has to be written with < and >, or else nil.
func (c *tableColumn) asBounds(v literal, test op) *node {
	switch {
	case v.kind == kindDay:
		midnight, _ := time.Parse(time.DateOnly, v.text()) // The parser has checked it.
		return againstInterval(test,
			leaf(c.sql, less, timeLiteral(midnight)), leaf(c.sql, atLeast, timeLiteral(midnight.Add(day))))
	case c.Dialect == schema.MySQL && c.Kind == schema.ZonedTimestamp && test.isEquality() &&
		strings.HasSuffix(v.sql, "+00:00'"):
		// MySQL respects an offset after =, but not in an IN list, which merging could make of any =.
		return againstInterval(test, leaf(c.sql, less, v), leaf(c.sql, greater, v))
	}
	return nil
}

// againstInterval drafts a comparison with an interval, given the tests for before it and after it.
func againstInterval(test op, before, after *node) *node {
	if test&equal != 0 {
		return negation(againstInterval(test.opposite(), before, after))
	}
	switch test {
	case less:
		return before
	case greater:
		return after
	default:
		return draft(or, before, after)
	}
}

// periodEdges types a range of time.
func (c *tableColumn) periodEdges(p *period) ([]literal, *Error) {
	switch c.Kind {
	case schema.Date:
		dates := p.dates()
		return literalsOf(dates, dateLiteral), checkYears(dates...)
	case schema.ZonedTimestamp:
		instants := p.instants()
		return literalsOf(instants, instantLiteral), checkYears(instants...)
	}
	if c.Kind.IsTyped() && !c.Kind.IsText() && !c.Kind.IsTime() {
		return nil,
			c.misfit("the range is one of time; name a date or timestamp column, or give bounds of this column's type")
	}
	return literalsOf(p.readings, timeLiteral), nil
}
