package compare

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/spill"
	"github.com/backfiller/backfiller/internal/destination"
)

// maxKeptBytes bounds what is kept of a value.
const maxKeptBytes = 1000

// lookUp reads the wanted records' rows from one side, and lets each of those records see its row.
// The tally is nil if none is wanted.
func (c *Comparison) lookUp(
	ctx context.Context, s *side, wanted func(*record) bool, see func(*record, snapshot),
) (*Tally, error) {
	rows := c.newSet()
	defer rows.Clear()
	asked, err := c.readSnapshots(ctx, s, wanted, rows)
	if err != nil || asked == 0 {
		return nil, err
	}
	if err := c.checkUnique(s, rows); err != nil {
		return nil, err
	}
	found := rows.Cursor()
	return c.rewrite(ctx, func(key cells, r *record) error {
		if wanted(r) {
			see(r, found.Find(key))
		}
		return nil
	}, found)
}

func (c *Comparison) readSnapshots(
	ctx context.Context, s *side, wanted func(*record) bool, into *spill.Set,
) (asked int64, err error) {
	filter := make(keyFilter, min(maxKeyFilterBytes, 8*c.records.Len()+1))
	for key, err := range selectRows(c.records, func(key cells, _ *record) cells { return key }, wanted) {
		if err != nil {
			return 0, err
		}
		filter.add(key)
		asked++
	}
	if asked == 0 {
		return 0, nil
	}
	keys := selectRows(c.records, func(key cells, _ *record) []events.Value { return c.keyValues(key) }, wanted)
	w := snapshotWriter{encoder: c.newEncoder(s), keepValues: c.options.KeepValues}
	err = s.Read(ctx, c.query(s, &Keys{Count: asked, All: keys}), func(row Row) error {
		s.read.Add(1)
		key, _ := w.canonicalKey(row)
		if !filter.mayHold(key) {
			return nil
		}
		return into.Add(key, w.snapshot(row))
	})
	if err != nil {
		return 0, fmt.Errorf("looking rows up in %s: %w", s.name, err)
	}
	return asked, into.Flush()
}

// snapshotWriter uses its memory again for each row.
type snapshotWriter struct {
	*encoder
	keepValues bool
	row, cell  cells
}

func (w *snapshotWriter) snapshot(row Row) snapshot {
	w.cell = w.appendRowDigest(w.cell[:0], row)
	w.row = w.row[:0].add(w.cell)
	if row.Stamp != 0 {
		row.Version = binary.AppendVarint(w.cell[:0], row.Stamp)
	}
	w.row = w.row.add(row.Version)
	w.cell = w.ownKey(w.cell[:0], row)
	w.row = w.row.add(w.cell)
	for values := w.canonicalValues(row); len(values) > 0; {
		w.row = w.row.add(w.valueCell(values.next()))
	}
	return snapshot(w.row)
}

func (w *snapshotWriter) valueCell(value []byte) []byte {
	if value == nil {
		return nil
	}
	w.cell = w.appendDigest(w.cell[:0], value)
	if w.keepValues {
		w.cell = append(w.cell, value[:min(len(value), maxKeptBytes+1)]...) // The last byte shows that there was more.
	}
	return w.cell
}

// checkUnique refuses a key that is unique only under the condition. A lookup has none, so it would
// judge another row than the scan saw, and a repair would read them all. A database may give one row twice.
// BigQuery does not, but nor does it enforce a key, and its sums show a second row only as a suspect.
func (c *Comparison) checkUnique(s *side, snapshots *spill.Set) error {
	givesOnce := s.Table().Stamped && snapshots.Len() <= destination.MaxKeys // Several queries may overlap.
	if !givesOnce && (c.state.Subject.Scope == nil || c.hasUniqueKey(s)) {
		return nil
	}
	var key, row []byte
	cursor := snapshots.Cursor()
	for cursor.Next() {
		if bytes.Equal(cursor.Key(), key) && (givesOnce || !bytes.Equal(cursor.Value(), row)) {
			err := c.repeatedKey(s, key)
			if c.state.Subject.Scope != nil {
				err = fmt.Errorf("%w. It must be unique in the whole table, and not only under the condition", err)
			}
			return cmp.Or(cursor.Err(), err)
		}
		key = append(key[:0], cursor.Key()...)
		row = append(row[:0], cursor.Value()...)
	}
	return cursor.Err()
}

// keyFilter may hold any key, and certainly holds those that were added. It keeps most rows off the
// disk when a reader answers a lookup with its whole table.
type keyFilter []byte

const maxKeyFilterBytes = 4 << 20

func (f keyFilter) place(key []byte) (index uint64, bit byte) {
	h := xxhash.Sum64(key)
	return h / 8 % uint64(len(f)), 1 << (h % 8)
}

func (f keyFilter) add(key []byte) {
	index, bit := f.place(key)
	f[index] |= bit
}

func (f keyFilter) mayHold(key []byte) bool {
	index, bit := f.place(key)
	return f[index]&bit != 0
}
