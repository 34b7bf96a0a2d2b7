package backfill

import (
	"cmp"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	// slotCheckAfter is how old a slot must be, and how seldom it is checked, for a table that has lost it.
	slotCheckAfter = 10 * time.Minute
	// maxSourceNames bounds the projects, and the names of one, that are remembered for a source.
	maxSourceNames = 8
)

// Source is the record of a connection profile: its slots, and what is known of its streams.
//
// A project can be written as its ID or its number, so the key leaves the project out. Profiles of
// different projects then share a record, but not a cap.
type Source struct {
	// Names holds the profile's full names, to tell a misspelt one in a pause.
	Names []string `json:"names,omitempty"`
	// Cap is BACKFILLER_MAX_RUNNING as it was when the last slot was given. Only Status reads it.
	Cap     int            `json:"cap,omitzero"`
	Slots   []Slot         `json:"slots,omitempty"`
	Streams []StreamStatus `json:"streams,omitempty"`
	Turns   Turns          `json:"turns,omitzero"`
	// CheckedAt is when the old slots were last checked against their tables.
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	Extra     Extra     `json:",embed"`
}

// Slot is a table's right to run a job. It is freed only once the table has been seen without a
// running job that may be ours.
type Slot struct {
	Target datastream.Target `json:"target"`
	Since  time.Time         `json:"since"`
	Extra  Extra             `json:",embed"`
}

// SourceKey returns the key of the record of a connection profile, given its full name.
func SourceKey(name string) string {
	_, rest := datastream.SplitProject(name)
	return Hash("source", rest)
}

// taken counts the slots that count against a table. Its own does not: a table can be asking for
// a second one only if its record was lost.
func (s *Source) taken(t datastream.Target) (n int) {
	for _, slot := range s.Slots {
		if slot.Target.Object != t.Object && datastream.SameResource(slot.Target.Stream.Source, t.Stream.Source) {
			n++
		}
	}
	return n
}

func (s *Source) full(t datastream.Target) bool { return s.Cap > 0 && s.taken(t) >= s.Cap }

// Hold gives a table a slot.
func (s *Source) Hold(t datastream.Target, since time.Time) {
	s.drop(t)
	s.Slots = append(s.Slots, Slot{Target: t, Since: since})
	s.Remember(t.Stream.Source)
}

// Remember adds one of the profile's full names.
func (s *Source) Remember(name string) {
	if !slices.Contains(s.Names, name) {
		s.Names = lastOf(append(s.Names, name), maxSourceNames)
	}
}

func (s *Source) drop(t datastream.Target) {
	s.Slots = slices.DeleteFunc(s.Slots, func(slot Slot) bool { return slot.Target.Object == t.Object })
}

func (d *decision) freeSlot(t datastream.Target) {
	if source := d.Source(SourceKey(t.Stream.Source)); source != nil {
		source.drop(t)
		d.follow(LaneSlots, FillSlots{t.Stream.Source})
	}
}

// FillSlots gives a source's free slots to the tables that are first in line. It is the only way
// in which a table gets one.
type FillSlots struct {
	// Source is the connection profile's full name.
	Source string
}

// Subject implements Task.
func (task FillSlots) Subject() string { return SourceKey(task.Source) }

func (task FillSlots) decide(d *decision) {
	key := SourceKey(task.Source)
	source, pauses := d.Source(key), d.Pauses()
	if source == nil || pauses == nil {
		return
	}
	if pauses.draining() {
		d.follow(LaneControl, Drain{})
	}
	d.checkSlots(source)
	free := d.MaxRunning.Of(task.Source) - source.taken(datastream.Target{Stream: datastream.Stream{Source: task.Source}})
	if free <= 0 {
		return
	}
	waiting := d.SlotQueue(key, free+pauses.onSingleTables())
	slices.SortStableFunc(waiting, func(a, b *Table) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Place().Compare(b.Place()))
	})
	mustWait := func(t *Table) bool {
		return t.Phase != Waiting || pauses.covers(t.Target) || !d.mayTryStream(source, t.Target.Stream.Name) ||
			source.taken(t.Target) >= d.MaxRunning.Of(t.Target.Stream.Source)
	}
	// Each slot changes who must wait: the table that got it, and perhaps the rest of its stream or source.
	for waiting = slices.DeleteFunc(waiting, mustWait); len(waiting) > 0; waiting = slices.DeleteFunc(waiting, mustWait) {
		t := source.nextTable(waiting)
		source.Hold(t.Target, d.Now)
		source.Cap = d.MaxRunning.Of(t.Target.Stream.Source)
		d.move(t, Preparing, d.claimEnd())
		d.follow(LaneStart, slotWasGiven{t.ref(), d.tryStream(source, t.Target.Stream.Name)})
	}
}

// checkSlots frees the slots whose tables do not know of them, which happens if someone deletes or
// restores a record.
func (d *decision) checkSlots(source *Source) {
	if !d.reached(source.CheckedAt.Add(slotCheckAfter)) {
		return
	}
	for _, slot := range slices.Clone(source.Slots) {
		if !d.reached(slot.Since.Add(slotCheckAfter)) {
			continue
		}
		source.CheckedAt = d.Now
		if t := d.Table(KeyOf(slot.Target)); t != nil && !t.mayHoldSlot() {
			source.drop(slot.Target)
		}
	}
}

// FindWaiting has every source that a table waits for fill its slots. Waiting tables are never due,
// so this is what moves them on after a resume, a crash, or the start of their stream.
type FindWaiting struct{}

// Subject implements Task.
func (FindWaiting) Subject() string { return "waiting" }

func (FindWaiting) decide(d *decision) {
	var sources []string
	for _, t := range d.SlotQueue("", 1) {
		if name := t.Target.Stream.Source; !slices.Contains(sources, name) {
			sources = append(sources, name)
			d.follow(LaneSlots, FillSlots{name})
		}
	}
}
