package filter

import (
	"regexp"
	"slices"
	"strconv"
	"time"
	_ "time/tzdata" // The function's image may have no zone files.

	"github.com/backfiller/backfiller/internal/schema"
)

const day = 24 * time.Hour

// timestamp is an instant if it has an offset. Otherwise it is a clock reading, held as UTC.
type timestamp struct {
	time      time.Time
	hasOffset bool
}

var (
	durationForm = regexp.MustCompile(`^(?:(\d{1,5})d)?((?:\d+(?:\.\d+)?(?:h|ms|m|s))*)$`)
	zoneForm     = regexp.MustCompile(`^[A-Z][\w+/-]+$`)
)

func parseTimestamp(s string) (timestamp, bool) {
	t, hasOffset, ok := schema.ParseTime(s)
	return timestamp{t, hasOffset}, ok
}

// parseDuration reads a positive duration such as 90m, 6h or 1d12h.
func parseDuration(s string) (time.Duration, *Error) {
	if m := durationForm.FindStringSubmatch(s); m != nil {
		days, _ := strconv.Atoi("0" + m[1])
		rest, err := time.ParseDuration("0s" + m[2])
		if total := time.Duration(days)*day + rest; err == nil && total > 0 {
			return total, nil
		}
	}
	return 0, invalid("expected a positive duration, such as 30m, 6h or 1d")
}

func timeLiteral(clock time.Time) literal {
	return textLiteral(clock.Format("2006-01-02T15:04:05.999999999"))
}

func dateLiteral(date time.Time) literal { return textLiteral(date.Format(time.DateOnly)) }

// checkYears refuses times that cannot be written with four digits of year.
func checkYears(times ...time.Time) *Error {
	if slices.ContainsFunc(times, func(t time.Time) bool { return t.Year() < 1 || t.Year() > 9999 }) {
		return invalid("a bound falls outside the years 1 to 9999")
	}
	return nil
}

func instantLiteral(instant time.Time) literal { return clockLiteral(instant.UTC()) }

// clockLiteral writes the offset in digits, because MySQL does not read Z.
func clockLiteral(instant time.Time) literal {
	return textLiteral(instant.Format("2006-01-02T15:04:05.999999999-07:00"))
}

func loadZone(name string) (*time.Location, bool) {
	if name == "Local" || name != "" && !zoneForm.MatchString(name) {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil
}

// cover returns the narrowest clock readings that hold every instant from start to end.
// Where the clock was set back in between, they are wider than the bounds' own readings.
func cover(start, end timestamp, zone *time.Location) (from, to time.Time) {
	from, to = clock(start.time), clock(end.time)
	if start.hasOffset {
		from = clock(start.time.In(zone))
		_, change := start.time.In(zone).ZoneBounds()
		if !change.IsZero() && (!end.hasOffset || change.Before(end.time)) && clock(change).Before(from) {
			from = clock(change)
		}
	}
	if end.hasOffset {
		to = clock(end.time.In(zone))
		change, _ := end.time.In(zone).ZoneBounds()
		reached := clock(change.Add(-1)).Add(1)
		if !change.IsZero() && (!start.hasOffset || change.After(start.time)) && reached.After(to) {
			to = reached
		}
	}
	return from, to
}

// clock returns what a clock in t's zone shows, held as UTC.
func clock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstant returns when a timestamp is first reached in a zone.
func (t timestamp) firstInstant(zone *time.Location) time.Time {
	if t.hasOffset {
		return t.time
	}
	first, _ := instantsOf(t.time, zone)
	return first
}

// lastInstant returns when a timestamp is reached in a zone for the last time.
func (t timestamp) lastInstant(zone *time.Location) time.Time {
	if t.hasOffset {
		return t.time
	}
	_, justBefore := instantsOf(t.time.Add(-1), zone)
	return justBefore.Add(1)
}

// instantsOf returns the first instant at which a zone's clock shows a reading or more, and the
// last at which it shows that reading or less. They differ only around a change of the clock.
func instantsOf(reading time.Time, zone *time.Location) (first, last time.Time) {
	byOffsetAt := func(near time.Time) time.Time {
		_, offset := near.In(zone).Zone()
		return reading.Add(-time.Duration(offset) * time.Second)
	}
	before, after := byOffsetAt(reading.Add(-day)), byOffsetAt(reading.Add(day))
	shownBefore, shownAfter := clock(before.In(zone)).Equal(reading), clock(after.In(zone)).Equal(reading)
	switch {
	case shownBefore && shownAfter:
		return before, after
	case shownBefore:
		return before, before
	case shownAfter:
		return after, after
	}
	skipped, _ := before.In(zone).ZoneBounds()
	return skipped, skipped.Add(-1)
}
