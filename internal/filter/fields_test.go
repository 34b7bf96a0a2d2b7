package filter

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestKeysAndRangesArePrintedExactly(t *testing.T) {
	for data, want := range map[string][]string{
		`{"keys": {"columns": ["id"], "values": [[9007199254740993], [123456789012345678901234567890]]}}`: {
			"id IN (9007199254740993, 123456789012345678901234567890)",
		},
		`{"keys": {"columns": ["a\" OR \"b"], "values": [["' OR ''='"]]}}`: {`"a"" OR ""b" = ''' OR ''''='''`},
		`{"keys": {"columns": ["\"Id\"", "user", "t.x"], "values": [[true, null, 1]]}}`: {
			`"Id" = TRUE AND "t.x" = 1 AND "user" IS NULL`,
		},
		`{"keys": {"columns": ["n"], "values": [[-6],[-5],[-4],[-3],[-2],[-1],[0],[1],[2],[4]]}}`: {
			"n IN (-6, -5, -4, -3, -2, -1, 0, 1, 2, 4)",
		},
		`{"keys": {"columns": ["n"], "values": [[10001],[10002],[10003],[10004],[10005],[10006],[0.5]]}}`: {
			"n IN (0.5, 10001, 10002, 10003, 10004, 10005, 10006)",
		},
		`{"range": {"column": "n", "from": 0.1, "to": 0.35, "step": 1e-1}}`: {
			"n >= 0.1 AND n < 0.2", "n >= 0.2 AND n < 0.3", "n >= 0.3 AND n < 0.35",
		},
		`{"range": {"column": "n", "from": 9007199254740993, "to": 1e16}}`: {
			"n >= 9007199254740993 AND n < 10000000000000000",
		},
		`{"range": {"column": "t", "from": "2026-01-01 05:30:00.250+0530", "to": "2026-01-01T10:00-02"}}`: {
			"t >= '2026-01-01T00:00:00.25' AND t < '2026-01-01T12:00:00'",
		},
		`{"range": {"column": "t", "last": "1h", "align": "hour", "timeZone": "Asia/Kolkata"}}`: {
			"t >= '2026-12-25T06:00:00' AND t < '2026-12-25T07:00:00'",
		},
		`{"range": {"column": "t", "from": "2026-01-01 05:00:00 UTC", "to": "2026-01-02", "timeZone": "Europe/Paris"}}`: {
			"t >= '2026-01-01T06:00:00' AND t < '2026-01-02T00:00:00'",
		},
		`{"range": {"column": "t", "last": "1d1h30m"}}`: {
			"t >= '2026-12-24T00:40:30' AND t < '2026-12-25T02:10:30'",
		},
	} {
		if got := partsOf(t, message(t, data)); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", data, got, want)
		}
	}
}

func TestBadKeysAndRangesNameTheirField(t *testing.T) {
	for data, want := range map[string]string{
		`{"keys": {}}`: "keys.columns",
		`{"keys": {"columns": ["a", "A"], "values": [[1, 2]]}}`:        "keys.columns",
		`{"keys": {"columns": ["a\u0000"], "values": [[1]]}}`:          "keys.columns",
		`{"where": "a = 1", "keys": {"columns": ["a"], "values": []}}`: "keys.values",
		`{"keys": {"columns": ["a"], "values": [[1], [1, 2]]}}`:        "keys.values[1]",
		`{"keys": {"columns": ["a"], "values": [["\u0000"]]}}`:         "keys.values[0]",
		`{"keys": {"columns": ["a"], "values": [["a\\\nb"]]}}`:         "keys.values[0]",
		`{"keys": {"columns": ["a"], "values": [[true], [false]]}}`:    "keys",
		`{"range": {}}`:                                                                       "range.column",
		`{"range": {"column": "a", "from": 1}}`:                                               "range",
		`{"range": {"column": "a", "from": 1, "to": 1.0}}`:                                    "range",
		`{"range": {"column": "a", "from": 1, "to": "2026-01-01"}}`:                           "range",
		`{"range": {"column": "a", "from": "2026-01-02", "to": "2026-01-01"}}`:                "range",
		`{"range": {"column": "a", "from": "9999-01-01", "to": "9999-12-31T23:00:00-05:00"}}`: "range",
		`{"range": {"column": "a", "from": "1", "to": "2"}}`:                                  "range.from",
		`{"range": {"column": "a", "from": "2026-02-01", "to": "2026-02-30"}}`:                "range.to",
		`{"range": {"column": "a", "from": 1, "to": 2, "step": 0}}`:                           "range.step",
		`{"range": {"column": "a", "from": 1, "to": 2, "step": "1h"}}`:                        "range.step",
		`{"range": {"column": "a", "last": "1d", "step": 5}}`:                                 "range.step",
		`{"range": {"column": "a", "from": 1, "to": 2, "align": "day"}}`:                      "range.align",
		`{"range": {"column": "a", "from": 1, "to": 2, "timeZone": "UTC"}}`:                   "range.timeZone",
		`{"range": {"column": "a", "last": "1d", "to": 2}}`:                                   "range.last",
		`{"range": {"column": "a", "last": "-1h"}}`:                                           "range.last",
		`{"range": {"column": "a", "last": "0d"}}`:                                            "range.last",
		`{"range": {"column": "a", "last": "1d", "align": "week"}}`:                           "range.align",
		`{"range": {"column": "a", "last": "1d", "timeZone": "Local"}}`:                       "range.timeZone",
		`{"range": {"column": "a", "last": "1d", "timeZone": "Mars/Tharsis"}}`:                "range.timeZone",
	} {
		if err := refusal(t, message(t, data)); err.Field != want || err.Reason != events.ReasonInvalidFilter {
			t.Errorf("%s: got %s %q, want field %s", data, err.Reason, err, want)
		}
	}
}

func TestANumberThatIsNoNumberIsRefused(t *testing.T) {
	spec := where("")
	spec.Keys = &events.Keys{Columns: []string{"a"}, Values: [][]events.Value{{events.Number("1 OR 1=1")}}}
	if err := refusal(t, spec); !strings.Contains(err.Message, "malformed") {
		t.Error(err)
	}
}

// eachClockChange visits the changes of 2026 in zones that shift by an hour, by half of one, and at midnight.
func eachClockChange(t *testing.T, visit func(zone *time.Location, change time.Time)) {
	t.Helper()
	for _, name := range []string{"America/New_York", "Australia/Lord_Howe", "America/Santiago", "America/Havana"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		_, first := time.Date(2026, 1, 15, 0, 0, 0, 0, zone).ZoneBounds()
		_, second := first.ZoneBounds()
		visit(zone, first)
		visit(zone, second)
	}
}

// holding counts the parts that select a row written at an instant, by the zone's clock.
func holding(parts []string, zone *time.Location, at time.Time) (n int) {
	reading := at.In(zone).Format("2006-01-02T15:04:05")
	for _, part := range parts {
		if fields := strings.Split(part, "'"); fields[1] <= reading && reading < fields[3] {
			n++
		}
	}
	return n
}

func TestAClockChangeLosesNoRowOfARange(t *testing.T) {
	const tick = 20 * time.Minute
	eachClockChange(t, func(zone *time.Location, change time.Time) {
		for from := change.Add(-5 * tick); from.Before(change.Add(5 * tick)); from = from.Add(tick) {
			for to := from.Add(tick); to.Before(change.Add(6 * tick)); to = to.Add(tick) {
				parts := partsOf(t, Spec{MaxBytes: defaultBytes, Range: &events.Range{
					Column: "t", TimeZone: zone.String(), Step: events.Text("45m"),
					From: events.Text(from.Format(time.RFC3339)), To: events.Text(to.UTC().Format(time.RFC3339)),
				}})
				for at := from; at.Before(to); at = at.Add(5 * time.Minute) {
					if n := holding(parts, zone, at); n != 1 {
						t.Fatalf("%v to %v: %d parts hold %v: %q", from, to, n, at, parts)
					}
				}
				if holding(parts, zone, from.Add(-61*time.Minute))+holding(parts, zone, to.Add(time.Hour)) > 0 {
					t.Fatalf("%v to %v: too wide: %q", from, to, parts)
				}
			}
		}
	})
}

func TestAClockChangeLosesNoRowOfASchedule(t *testing.T) {
	hourly := func(t time.Time) time.Time { return t.Add(time.Hour) }
	dailyUTC := func(t time.Time) time.Time { return t.Add(day) }
	dailyLocal := func(t time.Time) time.Time { return t.AddDate(0, 0, 1) }
	for _, schedule := range []struct {
		last, align string
		next        func(time.Time) time.Time
	}{
		{"1h", "", hourly}, {"1h", "hour", hourly}, {"1d", "", dailyUTC}, {"1d", "", dailyLocal},
		{"1d", "day", dailyUTC}, {"24h", "day", dailyLocal}, {"1d", "hour", dailyLocal},
	} {
		eachClockChange(t, func(zone *time.Location, change time.Time) {
			var parts []string
			span := &events.Range{Column: "t", Last: schedule.last, Align: schedule.align, TimeZone: zone.String()}
			for now := change.Add(-41*time.Hour + 10*time.Minute); now.Before(change.Add(3 * day)); now = schedule.next(now) {
				parts = append(parts, partsOf(t, Spec{Range: span, Now: now, MaxBytes: defaultBytes})...)
			}
			for at := change.Add(-day); at.Before(change.Add(day)); at = at.Add(10 * time.Minute) {
				if holding(parts, zone, at) == 0 {
					t.Fatalf("last %s, align %q: no run holds %v: %q", schedule.last, schedule.align, at, parts)
				}
			}
		})
	}
}

func TestAClockChangeLosesNoInstantOfAColumnWithAZone(t *testing.T) {
	const tick, reading = 20 * time.Minute, "2006-01-02T15:04:05"
	table := tableOf(schema.PostgreSQL, "t", "timestamptz")
	eachClockChange(t, func(zone *time.Location, change time.Time) {
		for from := change.Add(-5 * tick); from.Before(change.Add(5 * tick)); from = from.Add(tick) {
			for to := from.Add(tick); to.Before(change.Add(6 * tick)); to = to.Add(tick) {
				partsBy := func(layout string) []string {
					return partsOf(t, Spec{MaxBytes: defaultBytes, Table: table, Range: &events.Range{
						Column: "t", TimeZone: zone.String(), Step: events.Text("45m"),
						From: events.Text(from.Format(layout)), To: events.Text(to.Format(layout)),
					}})
				}
				// A row is written a second after the bounds, so that texts compare as their instants do.
				check := func(parts []string, means func(at time.Time) bool, exactly bool) {
					for at := change.Add(-10*tick + time.Second); at.Before(change.Add(10 * tick)); at = at.Add(5 * time.Minute) {
						if n := holding(parts, time.UTC, at); n > 1 || means(at) && n == 0 || exactly && !means(at) && n == 1 {
							t.Fatalf("%v to %v: %d parts hold %v: %q", from, to, n, at, parts)
						}
					}
				}
				check(partsBy(time.RFC3339), func(at time.Time) bool { return at.After(from) && at.Before(to) }, true)
				if clock(from).Before(clock(to)) {
					check(partsBy(reading), func(at time.Time) bool {
						return clock(at).After(clock(from)) &&
							clock(at).Before(clock(to))
					}, false)
				}
			}
		}
	})
}
