// Package policy reads the file that says what an audit compares, how often, and within which bounds.
package policy

import (
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
)

// The defaults are safe for production.
const (
	DefaultMaxBytesPerDay   = 256 << 30
	DefaultKeepResults      = 400 * 24 * time.Hour
	DefaultMaxRowsPerSecond = 50_000
	DefaultMaxRepairPercent = 1
)

// Policy is the whole file.
type Policy struct {
	// MaxBytesPerDay is what BigQuery may bill in a day of UTC, for all streams.
	MaxBytesPerDay int64
	KeepResults    time.Duration
	Streams        []*Stream
}

// Stream has the bounds of one stream's source, which hold for all tasks together.
type Stream struct {
	// Name is the full one.
	Name string
	// SourceURLEnv names the variable with the source's URL. Without one, the stream is only watched.
	SourceURLEnv     string
	Readers          int
	MaxRowsPerSecond int
	Hours            Hours
	// Settle, unless it is nil, replaces the evidence of the stream's lag.
	Settle *time.Duration
	Rules  []*Rule
}

// Rule says what is done with the tables that it is the first to match.
type Rule struct {
	// Line is where the file has it.
	Line  int
	Match string
	// Skip is the reason for leaving the tables out. The rule then has nothing else.
	Skip  string
	Every time.Duration
	// Recent is nil unless recent rows are compared more often.
	Recent           *Recent
	Repair           bool
	MaxRepairPercent float64

	SkipColumns, KeyColumns []string
	DestinationTable        string

	matches func(table string) bool
}

// Recent selects the rows no older than Last, by the first of Columns that a table has. Without an Every, it serves
// only to backfill a window after a loss.
type Recent struct {
	Columns     []string
	Last, Every time.Duration
}

// RuleFor returns nil for a table that no rule covers.
func (s *Stream) RuleFor(table string) *Rule {
	for _, r := range s.Rules {
		if r.matches(table) {
			return r
		}
	}
	return nil
}

// Unused returns the rules that are no table's: they match none, or an earlier rule has taken them all.
func (s *Stream) Unused(tables []datastream.Target) (unused []*Rule) {
	used := map[*Rule]bool{}
	for _, t := range tables {
		used[s.RuleFor(t.Table)] = true
	}
	for _, r := range s.Rules {
		if !used[r] {
			unused = append(unused, r)
		}
	}
	return unused
}
