package filter

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"time"
)

// MySQL compares a TIMESTAMP on its session's clock, which shows an hour twice when it is set back.
// A bound in that hour can then stand for either of two instants. The server's zone is unknown, so a
// bound that is in such an hour in any zone moves outward, by as much as that clock is set back.

// zoneNames has enough zones to hold every time since 1970 that any zone's clock is set back.
//
//go:embed zones.txt
var zoneNames string

// setBack is a change of a clock. The instants from step before it until step after it share their readings.
type setBack struct {
	at   time.Time
	step time.Duration
}

// lastTimestampYear ends the range of MySQL's TIMESTAMP.
const lastTimestampYear = 2038

func setBacksOf(zone *time.Location) (all []setBack) {
	for t := time.Unix(0, 0).In(zone); t.Year() <= lastTimestampYear; {
		_, before := t.Zone()
		_, change := t.ZoneBounds()
		if change.IsZero() {
			break
		}
		if !change.After(t) { // Go gives such a bound on the last day of a leap year.
			change = t.Add(day)
		}
		if _, after := change.Zone(); after < before {
			all = append(all, setBack{change.UTC(), time.Duration(before-after) * time.Second})
		}
		t = change
	}
	return all
}

// setBacks are in the order of time.
var setBacks = sync.OnceValue(func() (all []setBack) {
	for name := range strings.FieldsSeq(zoneNames) {
		if zone, ok := loadZone(name); ok {
			all = append(all, setBacksOf(zone)...)
		}
	}
	slices.SortFunc(all, func(a, b setBack) int { return a.at.Compare(b.at) })
	return all
})

// ambiguity returns how far from an instant another one can be that some zone's clock shows alike.
func ambiguity(instant time.Time) (most time.Duration) {
	all := setBacks()
	first, _ := slices.BinarySearchFunc(all, instant.Add(-day), func(s setBack, t time.Time) int {
		return s.at.Compare(t)
	})
	for _, s := range all[first:] {
		if s.at.After(instant.Add(day)) {
			break
		}
		if !instant.Before(s.at.Add(-s.step)) && instant.Before(s.at.Add(s.step)) {
			most = max(most, s.step)
		}
	}
	return most
}
