package emulator

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
)

// sourceRow has a row's values as its source's driver gives them.
type sourceRow []any

// capture is what a table has yet to copy of its source's changes.
type capture struct {
	columns []Column
	// seen has the source's rows as they were last read, by their keys.
	seen    map[string]sourceRow
	pending []change
}

type change struct {
	// at is when it was seen.
	at      time.Time
	row     sourceRow
	deleted bool
}

// maxPending bounds the changes of one table that wait.
const maxPending = 1_000_000

// Capture is change capture for small databases. It reads every table of a stream that has a key, notes
// what has changed since the last call, and copies the changes that have reached the age of
// [Stream.ReadLag]. So damage to the copy stays until its row changes. The first call only reads.
func (e *Emulator) Capture(streamID string) (err error) {
	defer e.lock()()
	s, now := e.mustStream(streamID), e.now()
	if s.State != pb.Stream_RUNNING {
		return nil
	}
	for _, o := range s.objects {
		err = errors.Join(err, o.noteChanges(now), o.copyChanges(now.Add(-s.ReadLag)))
	}
	if err != nil {
		return err
	}
	// What was committed before a read is known by that read, and copied once the read is old enough.
	s.reads = append(s.reads, now)
	for len(s.reads) > 0 && !s.reads[0].After(now.Add(-s.ReadLag)) {
		s.readUpTo, s.reads = s.reads[0], s.reads[1:]
	}
	if s.readUpTo.IsZero() {
		s.readUpTo = now
	}
	return nil
}

// SetReadLag changes a stream's [Stream.ReadLag].
func (e *Emulator) SetReadLag(streamID string, lag time.Duration) {
	defer e.lock()()
	e.mustStream(streamID).ReadLag = lag
}

func (o *Object) noteChanges(now time.Time) error {
	p, err := o.plan("")
	if err != nil || !slices.ContainsFunc(p.columns, func(c Column) bool { return c.Key }) {
		return err
	}
	rows := map[string]sourceRow{}
	err = o.stream.source.readRows(p, func(row sourceRow) error {
		rows[fmt.Sprintf("%#v", keyOf(p.columns, row))] = row
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the changes of %s: %w", o.table.displayName(), err)
	}
	c := &o.capture
	if !slices.Equal(c.columns, p.columns) { // As in Datastream, a new column rewrites no row.
		err := o.copyChanges(now)
		*c = capture{columns: p.columns, seen: rows}
		return err
	}
	for key, row := range rows {
		if fmt.Sprintf("%#v", row) != fmt.Sprintf("%#v", c.seen[key]) {
			c.pending = append(c.pending, change{at: now, row: row})
		}
	}
	for key, row := range c.seen {
		if rows[key] == nil {
			c.pending = append(c.pending, change{at: now, row: keyOf(p.columns, row), deleted: true})
		}
	}
	c.seen = rows
	if len(c.pending) > maxPending {
		return o.copyChanges(now)
	}
	return nil
}

// keyOf returns a row with nothing but its key, as a delete has it.
func keyOf(columns []Column, row sourceRow) sourceRow {
	key := make(sourceRow, len(row))
	for i, c := range columns {
		if c.Key {
			key[i] = row[i]
		}
	}
	return key
}

// copyChanges copies those that were seen up to a time.
func (o *Object) copyChanges(upTo time.Time) error {
	c := &o.capture
	due := slices.IndexFunc(c.pending, func(p change) bool { return p.at.After(upTo) })
	if due < 0 {
		due = len(c.pending)
	}
	if due == 0 {
		return nil
	}
	if err := o.delayRows(o.e.now()); err != nil {
		return err
	}
	s := o.stream
	err := o.destination(upTo).write(s.source.copyName(o.table), s.source.copyColumns(c.columns),
		func(w *rowWriter) error {
			for _, change := range c.pending[:due] {
				if err := w.change(change, o.e.config.Unknowns.stamp(change.at)); err != nil {
					return err
				}
			}
			return nil
		})
	if err != nil {
		return fmt.Errorf("copying the changes of %s: %w", o.table.displayName(), err)
	}
	c.pending = c.pending[due:]
	return nil
}

// Fill copies every row of a stream's tables at once, as its first backfill would. It goes on past a table that fails.
func (e *Emulator) Fill(streamID string) (err error) {
	defer e.lock()()
	s := e.mustStream(streamID)
	for _, o := range s.objects {
		p, failed := o.plan("")
		if failed == nil {
			_, failed = s.source.copyRows(p, o.destination(e.now()))
		}
		err = errors.Join(err, failed)
	}
	return err
}
