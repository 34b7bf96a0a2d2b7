package compare

import (
	"cmp"
	"context"
	"iter"

	"github.com/backfiller/backfiller/internal/compare/spill"
)

// selectRows yields what convert makes of each record that is wanted, in the order of their keys.
func selectRows[T any](
	set *spill.Set, convert func(key cells, r *record) T, wanted func(*record) bool,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		cursor := set.Cursor()
		var r record
		for cursor.Next() {
			r = decodeRecord(cursor.Value())
			if wanted(&r) && !yield(convert(cursor.Key(), &r), nil) {
				return
			}
		}
		if err := cursor.Err(); err != nil {
			yield(*new(T), err)
		}
	}
}

// recordWriter fills a new set of records, and tallies them.
type recordWriter struct {
	set    *spill.Set
	tally  *Tally
	buffer []byte
}

func (c *Comparison) newRecordWriter() *recordWriter {
	return &recordWriter{set: c.newSet(), tally: newTally(c.values())}
}

// write leaves out a row that is right, unless it is a control.
func (w *recordWriter) write(key cells, r *record) error {
	if r.status == right && !r.has(control) {
		return nil
	}
	w.tally.add(r)
	w.buffer = r.append(w.buffer[:0])
	return w.set.Add(key, w.buffer)
}

// replaceRecords puts what has been written in place of the records, unless there was an error.
func (c *Comparison) replaceRecords(w *recordWriter, err error) (*Tally, error) {
	if err := cmp.Or(err, w.set.Flush()); err != nil {
		w.set.Clear()
		return nil, err
	}
	c.records.Clear()
	c.records = w.set
	return w.tally, nil
}

// rewrite changes every record, or none. The cursors that change reads must show no error in the end.
func (c *Comparison) rewrite(
	ctx context.Context, change func(cells, *record) error, read ...*spill.Cursor,
) (*Tally, error) {
	w, cursor := c.newRecordWriter(), c.records.Cursor()
	var err error
	var r record
	for err == nil && cursor.Next() {
		r = decodeRecord(cursor.Value())
		err = cmp.Or(change(cursor.Key(), &r), w.write(cursor.Key(), &r), ctx.Err())
	}
	for _, used := range append(read, cursor) {
		err = cmp.Or(err, used.Err())
	}
	return c.replaceRecords(w, err)
}
