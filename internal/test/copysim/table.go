// Package copysim simulates a table, the stream that copies it, and its copy in BigQuery, on a clock that the
// caller moves. It has the ports of a comparison, and knows the truth that a comparison must find.
//
// All that will be written is laid down beforehand, so any moment can be looked at, and a seed replays a run.
package copysim

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Stream says how changes reach the copy.
type Stream struct {
	// Datastream reads a change after ReadLag, but reads nothing from StallFrom until StallUntil.
	ReadLag               time.Duration
	StallFrom, StallUntil time.Time
	// It writes a change up to WriteTime later, so changes overtake each other. A query may be up to Staleness behind.
	WriteTime, Staleness time.Duration
	// HasSlot is true for PostgreSQL.
	HasSlot bool
}

func (s Stream) stalled(at time.Time) bool { return !at.Before(s.StallFrom) && at.Before(s.StallUntil) }

// readUpTo returns the last commit that has been read at a time.
func (s Stream) readUpTo(at time.Time) time.Time {
	if s.stalled(at) {
		at = s.StallFrom.Add(-1)
	}
	return at.Add(-s.ReadLag)
}

func (s Stream) readAt(commit time.Time) time.Time {
	if at := commit.Add(s.ReadLag); !s.stalled(at) {
		return at
	}
	return s.StallUntil
}

// Values are those of the columns a and b. Zero is NULL.
type Values [2]int

// Version is a row as it was committed at some time, or backfilled.
type Version struct {
	At time.Time
	Values
	Deleted bool
}

// arrival is a version in the copy, from the time of its writing.
type arrival struct {
	Version
	written time.Time
}

// Table is for one goroutine at a time, but its source and its copy may be read at once.
type Table struct {
	Stream
	// Miscopied has the rows whose column b always arrives as NULL.
	Miscopied map[int]bool
	// Tainted has the rows to which anything but a delay has happened.
	Tainted map[int]bool

	random *rand.Rand
	source map[int][]Version
	copied map[int][]arrival
}

// NewTable returns a table whose rows, numbered from 0, were copied long before a time.
func NewTable(random *rand.Rand, s Stream, rows int, start time.Time) *Table {
	t := &Table{
		Stream: s, Miscopied: map[int]bool{}, Tainted: map[int]bool{},
		random: random, source: map[int][]Version{}, copied: map[int][]arrival{},
	}
	for id := range rows {
		t.Write(id, Version{At: start.AddDate(-1, 0, 0), Values: Values{1, 1}})
	}
	return t
}

// Write commits a change, which the stream copies. A row's changes must be given in the order of their times.
func (t *Table) Write(id int, v Version) {
	t.source[id] = append(t.source[id], v)
	t.deliver(id, v, t.readAt(v.At))
}

// Drop commits a change that the stream loses.
func (t *Table) Drop(id int, v Version) {
	t.source[id] = append(t.source[id], v)
	t.Tainted[id] = true
}

func (t *Table) deliver(id int, v Version, read time.Time) {
	if t.Miscopied[id] {
		v.Values[1] = 0
		t.Tainted[id] = true
	}
	t.copied[id] = append(t.copied[id], arrival{v, read.Add(Within(t.random, t.WriteTime))})
}

// Backfill copies a row as the source has it at a time, if it has it.
func (t *Table) Backfill(id int, at time.Time) {
	if v, found := t.AtSource(id, at); found {
		t.deliver(id, Version{At: at, Values: v.Values}, at)
	}
}

// IDs returns every row that either side ever has, in order.
func (t *Table) IDs() []int { return slices.Sorted(maps.Keys(t.source)) }

// AtSource returns a row as the source has it at a time.
func (t *Table) AtSource(id int, at time.Time) (v Version, found bool) {
	for _, v := range slices.Backward(t.source[id]) {
		if !v.At.After(at) {
			return v, !v.Deleted
		}
	}
	return v, false
}

// InCopy returns a row as the copy has it at a time: the newest version among those that have been written.
func (t *Table) InCopy(id int, at time.Time) (newest Version, found bool) {
	for _, a := range t.copied[id] {
		if !a.written.After(at) && !a.At.Before(newest.At) {
			newest, found = a.Version, !a.Deleted
		}
	}
	return newest, found
}

// Differs reports whether the two sides have a row otherwise at a time.
func (t *Table) Differs(id int, at time.Time) bool {
	own, inSource := t.AtSource(id, at)
	copied, inCopy := t.InCopy(id, at)
	return inSource != inCopy || inSource && own.Values != copied.Values
}

// LastWritten returns when the source last committed a change of a row, up to a time.
func (t *Table) LastWritten(id int, upTo time.Time) time.Time {
	v, _ := t.AtSource(id, upTo)
	return v.At
}

// Within returns a time from 0 up to a limit, in whole milliseconds as stamps are.
func Within(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(limit.Milliseconds()+1)) * time.Millisecond
}
