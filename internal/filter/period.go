package filter

import (
	"time"

	"github.com/backfiller/backfiller/events"
)

// period is a range of time in two forms, since only the column's type tells which one applies.
type period struct {
	// readings are the start, the cuts that a step makes, and the end, on the zone's clock.
	readings []time.Time
	// start and end are the bounds as instants.
	start, end time.Time
	zone       *time.Location
}

func newPeriod(start, end timestamp, zone *time.Location) *period {
	from, to := cover(start, end, zone)
	return &period{
		readings: []time.Time{from, to}, start: start.firstInstant(zone), end: end.lastInstant(zone), zone: zone,
	}
}

// parsePeriod steps by the clock and not by elapsed time, so the slices leave no gap and a
// day's slice runs from midnight to midnight.
func parsePeriod(r *events.Range, now time.Time) (*period, *Error) {
	p, err := parseBounds(r, now)
	if err != nil {
		return nil, err
	}
	from, to := p.readings[0], p.readings[1]
	if !from.Before(to) {
		return nil, emptyRange()
	}
	if err := checkYears(from, to); err != nil {
		return nil, err.in("range")
	}
	if !given(r.Step) {
		return p, nil
	}
	step, err := parseDuration(r.Step.String())
	if err != nil {
		return nil, err.in("range.step")
	}
	p.readings = nil
	for at := from; at.Before(to); at = at.Add(step) {
		p.readings = append(p.readings, at)
		if len(p.readings) > events.MaxParts {
			return nil, tooManyParts().in("range.step")
		}
	}
	p.readings = append(p.readings, to)
	return p, nil
}

// parseBounds returns the period without its cuts.
func parseBounds(r *events.Range, now time.Time) (*period, *Error) {
	zone, ok := loadZone(r.TimeZone)
	if !ok {
		return nil, invalid("the zone is unknown; give an IANA name, such as Europe/Paris").in("range.timeZone")
	}
	if r.Last != "" {
		return parseLast(r, now.In(zone))
	}
	const malformed = "expected a timestamp, such as YYYY-MM-DD or YYYY-MM-DDThh:mm:ssZ; " +
		"numbers take no quotes, and other text needs where"
	start, ok := parseTimestamp(r.From.String())
	if !ok {
		return nil, invalid(malformed).in("range.from")
	}
	end, ok := parseTimestamp(r.To.String())
	if !ok {
		return nil, invalid(malformed).in("range.to")
	}
	if start.hasOffset && end.hasOffset && !start.time.Before(end.time) {
		return nil, emptyRange()
	}
	return newPeriod(start, end, zone), nil
}

func parseLast(r *events.Range, now time.Time) (*period, *Error) {
	length, err := parseDuration(r.Last)
	if err != nil {
		return nil, err.in("range.last")
	}
	zone := now.Location()
	end := now.Truncate(time.Millisecond) // SQL Server's datetime refuses more digits.
	switch reading := clock(end); r.Align {
	case "day":
		midnight := reading.Truncate(day)
		return newPeriod(timestamp{time: midnight.Add(-length)}, timestamp{time: midnight}, zone), nil
	case "hour":
		end = end.Add(-reading.Sub(reading.Truncate(time.Hour)))
	case "":
	default:
		return nil, invalid("expected hour or day").in("range.align")
	}
	p := newPeriod(timestamp{end.Add(-length), true}, timestamp{end, true}, zone)
	// A daily schedule may follow either UTC or the local clock, on which a day can last 25 hours.
	if byClock := clock(end).Add(-length); length%day == 0 && byClock.Before(p.readings[0]) {
		p.readings[0], p.start = byClock, timestamp{time: byClock}.firstInstant(zone)
	}
	return p, nil
}

// dates returns the edges as midnights, with the bounds rounded outward.
func (p *period) dates() []time.Time {
	dates := []time.Time{p.readings[0].Truncate(day)}
	for _, reading := range p.readings[1:] {
		dates = append(dates, reading.Add(day-1).Truncate(day))
	}
	return dates
}

// instants returns the edges in UTC. It leaves out any cut that a change of the clock puts out of order.
func (p *period) instants() []time.Time {
	instants := []time.Time{p.start.UTC()}
	for _, cut := range p.readings[1 : len(p.readings)-1] {
		at := timestamp{time: cut}.firstInstant(p.zone).UTC()
		if at.After(instants[len(instants)-1]) && at.Before(p.end) {
			instants = append(instants, at)
		}
	}
	if p.end.After(p.start) {
		instants = append(instants, p.end.UTC())
	}
	return instants
}

func literalsOf(times []time.Time, encode func(time.Time) literal) []literal {
	literals := make([]literal, len(times))
	for i, t := range times {
		literals[i] = encode(t)
	}
	return literals
}
