package runner

import (
	"context"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Table is one table of a run. It must be closed.
type Table struct {
	// Target has only the names that are known without Datastream, if the run has no stream.
	datastream.Target
	// Comparison is nil unless the table has been opened.
	*compare.Comparison
	// Refused is true if it could not be, because what was asked for does not fit it.
	Refused bool
	// Copy has no name if the table is empty, and has no copy yet.
	Copy compare.Table
	// InBigQuery is the copy's reader if it is there, and Estimate what a scan of it bills.
	InBigQuery *bqreader.Reader
	Estimate   int64

	// number tells the tables of a run apart.
	number int
	source string
	// unopened says why there is no Comparison.
	unopened *events.Cause
	// slot is the pool of which the table has a slot.
	slot slots
}

// Fail ends the table early, whether or not it has been opened.
func (t *Table) Fail(cause events.Cause) {
	switch {
	case t.Comparison != nil:
		t.Comparison.Fail(cause)
	case t.unopened == nil:
		t.unopened = &cause
	}
}

func (t *Table) fail(err error) { t.Fail(compare.CauseOf(err)) }

func (t *Table) refuse(err error) {
	t.Refused = true
	t.fail(err)
}

// IsDone reports whether the table has its result.
func (t *Table) IsDone() bool {
	return t.unopened != nil || t.Comparison != nil && t.State().Phase == compare.Done
}

// Close gives back the table's temporary files. Its result stays.
func (t *Table) Close() {
	if t.Comparison != nil {
		t.Comparison.Close()
	}
}

// Result says how the table stands.
func (t *Table) Result() (r events.Comparison) {
	if t.Comparison != nil {
		r = t.State().Result()
	} else if t.unopened != nil {
		r = events.Comparison{Result: events.VerdictUnknown, Reason: t.unopened.Reason, Message: t.unopened.Message}
	}
	r.Table, r.Stream, r.Source = t.Table, t.Stream.Name, t.source
	if t.Copy.Name != "" {
		r.Destination = t.Copy.String()
	}
	if t.InBigQuery != nil {
		r.Queries, r.BytesBilled = t.InBigQuery.Queries(), t.InBigQuery.BytesBilled()
	}
	return r
}

func (t *Table) takeSlot(ctx context.Context, pool slots) error {
	if err := pool.take(ctx); err != nil {
		return err
	}
	t.slot = pool
	return nil
}

// freeSlot returns the pool that the table had a slot of, or nil.
func (t *Table) freeSlot() slots {
	pool := t.slot
	if pool != nil {
		pool.free()
	}
	t.slot = nil
	return pool
}
