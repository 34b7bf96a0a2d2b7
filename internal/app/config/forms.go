package config

import (
	"fmt"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/destination"
)

const (
	maxCap  = 500
	day     = 24 * time.Hour
	project = `(?:[a-z0-9][a-z0-9.-]*:)?[a-z0-9][a-z0-9-]*`
)

// form is a kind of value: how to read one, and how to describe it to a person.
type form[T any] struct {
	description string
	parse       func(text string) (value T, ok bool)
}

var (
	projectForm  = textForm("a project's ID or number", project, math.MaxInt)
	databaseForm = textForm("a Firestore database's ID, or (default)", `\(default\)|[a-z][a-z0-9-]*`, 63)
	topicForm    = textForm("a topic's ID, or projects/PROJECT/topics/ID",
		`(?:projects/`+project+`/topics/)?[A-Za-z][\w.~+%-]{2,}`, 255)
	addressForm  = textForm("host:port", `[^\s/]*:\d{1,5}`, math.MaxInt)
	switchForm   = form[bool]{"true or false", parseSwitch}
	patternsForm = form[[]string]{"stream IDs or full names, separated by commas, where * matches any text", parsePatterns}
	capsForm     = form[backfill.Caps]{
		"a number from 1 to 500, then any exceptions by connection profile, as in 4,oracle-prod=1", parseCaps,
	}

	withDays      = whole(`(\d+(?:\.\d+)?)d(\d.*)?`)
	streamPattern = whole(`[\w*-]+|(?:projects/|\*)[\w*.:/-]*[\w*-]`)
	sourceName    = whole(`(?:projects/` + project + `/locations/[a-z0-9-]+/connectionProfiles/)?[\w-]+`)
)

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// textForm takes text that matches the pattern, and has at most maxIDBytes after its last slash.
// The length is not part of the pattern because a counted repeat is slow to compile.
func textForm(description, pattern string, maxIDBytes int) form[string] {
	compiled := whole(pattern)
	return form[string]{description, func(text string) (string, bool) {
		return text, compiled.MatchString(text) && len(path.Base(text)) <= maxIDBytes
	}}
}

func numberForm(least, most int) form[int] {
	return form[int]{fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && least <= n && n <= most
	}}
}

// durationForm takes its bounds as text, so that the description writes them as a person would.
func durationForm(least, most string) form[time.Duration] {
	shortest, _ := ParseDuration(least)
	longest, _ := ParseDuration(most)
	return form[time.Duration]{fmt.Sprintf("a duration from %s to %s", least, most),
		func(text string) (time.Duration, bool) {
			d, ok := ParseDuration(text)
			return d, ok && shortest <= d && d <= longest
		}}
}

// ParseDuration reads Go's durations, and also a leading number of days, as in 7d or 1d12h.
func ParseDuration(text string) (time.Duration, bool) {
	if match := withDays.FindStringSubmatch(text); match != nil {
		days, err := strconv.ParseFloat(match[1], 64)
		if err != nil || days > float64(math.MaxInt64/day) {
			return 0, false
		}
		text = time.Duration(days*float64(day)).String() + match[2]
	}
	d, err := time.ParseDuration(text)
	return d, err == nil
}

func parseSwitch(text string) (on, ok bool) {
	on, err := strconv.ParseBool(text)
	return on, err == nil
}

// parsePatterns refuses an empty entry, so that a list of nothing never means any stream.
func parsePatterns(text string) ([]string, bool) {
	var all []string
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if !streamPattern.MatchString(entry) {
			return nil, false
		}
		all = append(all, entry)
	}
	return all, true
}

func parseCaps(text string) (backfill.Caps, bool) {
	entries := strings.Split(text, ",")
	limit, ok := parseCap(entries[0])
	if !ok {
		return backfill.Caps{}, false
	}
	caps := backfill.Caps{Default: limit}
	if len(entries) > 1 {
		caps.Sources = map[string]int{}
	}
	for _, entry := range entries[1:] {
		source, number, _ := strings.Cut(entry, "=")
		source = strings.TrimSpace(source)
		limit, ok := parseCap(number)
		if !ok || !sourceName.MatchString(source) || caps.Sources[source] != 0 {
			return backfill.Caps{}, false
		}
		caps.Sources[source] = limit
	}
	return caps, true
}

func parseCap(text string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	return n, err == nil && 1 <= n && n <= maxCap
}

// minBilledBytes is the least that BigQuery bills for a query.
const minBilledBytes = 10 << 20

var (
	bytesForm = form[int64]{"a number of bytes from 10MiB, such as 500GB or 1TiB", func(text string) (int64, bool) {
		n, err := humanize.ParseBytes(text)
		return int64(n), err == nil && minBilledBytes <= n && n <= math.MaxInt64
	}}
	overridesForm = form[destination.Overrides]{
		"entries such as public.orders=acme.sales.orders, separated by commas, " +
			"each with any stream's ID and a colon before it",
		func(text string) (destination.Overrides, bool) {
			overrides, err := destination.ParseOverrides(text)
			return overrides, err == nil
		},
	}
)

// FormatDuration writes a duration as a person would, in days if it is a whole number of them.
func FormatDuration(d time.Duration) string {
	if d >= day && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
