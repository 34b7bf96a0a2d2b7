// Package prose writes numbers, times and lists for a person, in one way for the terminal, the page and messages.
package prose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Number groups the digits of a count.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count writes a number with its noun, such as "1 key" or "10,000 keys".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Tally is such as "3 completed, 1 queued".
func Tally[Kind ~string](counts map[Kind]int) string {
	var texts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		texts = append(texts, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	return strings.Join(texts, ", ")
}

// Size is such as "1.5 GiB".
func Size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

// Time is in UTC, and empty for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// Join leaves out the texts that are empty.
func Join(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), separator)
}

// Shorten cuts a text to a number of characters.
func Shorten(text string, limit int) string {
	if characters := []rune(text); len(characters) > limit {
		return string(characters[:limit-1]) + "…"
	}
	return text
}
