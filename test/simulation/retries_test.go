package simulation

import (
	"fmt"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store"
)

// someRetry retries a request that has just ended without completing.
func (w *world) someRetry(of *request) {
	m := events.Message{ID: fmt.Sprint("r", len(w.requests)), RetryOf: of.ID}
	r := &request{retries: of, table: of.table, rows: of.rows, seenAt: of.seenAt, message: of.message}
	r.message.ID = ""
	if of.message.Range != nil { // Its parts are known, so the rows of those that were done must not be read again.
		r.rows, r.seenAt = of.rows.minus(rowsBelow(of.rows.first()+rangeStep*of.final.Progress.Done)), w.now
	}
	r.envelope = w.publish(m, func() { w.acknowledged(r) })
	w.expect(r)
}

func (w *world) checkRetry(r *request, final events.Request) {
	before := r.retries.final.Progress
	if final.State == events.StateRejected {
		w.require(final.Reason != events.ReasonCannotRetry ||
			w.damaged.Kind == store.Requests, 3, "%s cannot be retried: %s", r.retries.ID, final.Message)
	} else if before.Done > 0 {
		w.require(final.Progress.Total == before.Total-before.Done, 2, "%s has %d parts, and retries %v", r.ID,
			final.Progress.Total, before)
	}
}

// original returns the request that a chain of retries began with.
func (r *request) original() *request {
	for r.retries != nil {
		r = r.retries
	}
	return r
}
