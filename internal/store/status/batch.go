package status

import (
	"cmp"
	"context"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

// batchView is the present use of a batch's name.
type batchView struct {
	tx   *records.Tx
	name string
	backfill.Round
	// first is the earliest round that belongs to it. Requests that give no size announce no new use,
	// so they add to the round that finished before them.
	first int
}

func viewBatch(tx *records.Tx, name string) batchView {
	v := batchView{tx: tx, name: name}
	if b := tx.Batch(backfill.BatchKey(name)); b != nil {
		v.Round = b.Round
	}
	v.first = v.Number
	if v.Size == 0 && v.Number > 0 {
		v.first--
	}
	return v
}

// has reports whether the batch's counts count a request of its name.
func (v batchView) has(r *backfill.Request) bool { return r.InBatch.Round >= v.first }

// cover returns the histories of those in some states, or in any.
func (v batchView) cover(states []events.State) (c cover) {
	for _, state := range States() {
		for round := v.first; round <= v.Number && (len(states) == 0 || slices.Contains(states, state)); round++ {
			c = append(c, records.RoundHistory(v.name, round, state))
		}
	}
	return c
}

// tally counts the requests in one state, and total those in any.
func (v batchView) tally(state events.State) (n int) {
	if state == events.StateRejected {
		n = v.Conflicts
	}
	for round := v.first; round <= v.Number; round++ {
		n += v.tx.BatchTally(v.name, round, state)
	}
	return n
}

func (v batchView) total() int {
	n := v.Conflicts
	for round := v.first; round <= v.Number; round++ {
		n += v.tx.BatchTotal(v.name, round)
	}
	return n
}

// Batch counts the requests of a batch since its name was last begun anew. The counts are not one
// snapshot, so it takes the final states first and the total last: a batch is then never reported as
// ended too early.
func (r Reader) Batch(ctx context.Context, id string) (events.Batch, bool, error) {
	tx := r.view(ctx)
	// A message with tables answers for its batch until it has begun one, and if it never does.
	parent, v := tx.Request(backfill.RequestKey(id)), viewBatch(tx, id)
	if parent != nil && parent.Fanout != nil && parent.RememberedAt(r.Now()) && parent.Fanout.Progress.Total == 0 &&
		(parent.Phase != backfill.Ended || v.total() == 0) {
		state := parent.State()
		return events.Batch{ID: id, Total: 1, States: map[events.State]int{state: 1}, Final: state.Final()},
			tx.Err() == nil, tx.Err()
	}
	batch := events.Batch{ID: id, Size: v.Size, States: map[events.State]int{}, Final: v.Size == 0 || v.Finished}
	for _, state := range States() {
		var n int
		if state == events.StateQueued {
			n = v.total() - batch.Total
		} else {
			n = v.tally(state)
		}
		if n > 0 {
			batch.States[state], batch.Total, batch.Final = n, batch.Total+n, batch.Final && state.Final()
		}
	}
	if v.Finished {
		batch.Verifications = v.Verified
	}
	if err := tx.Err(); err != nil {
		return events.Batch{}, false, err
	}
	return batch, batch.Total > 0 || !batch.Final, nil
}

// Progress is a batch's counts. Unlisted is how many of its rejected requests no list has, because their IDs belong
// to other requests.
type Progress struct {
	events.Batch
	Unlisted int
}

// BatchProgress counts each request of a batch once, and so costs half of what Batch does. A request
// that changes meanwhile may be missed, so it never sets Final.
func (r Reader) BatchProgress(ctx context.Context, name string) (Progress, error) {
	v := viewBatch(r.view(ctx), name)
	batch := events.Batch{ID: name, Size: v.Size, States: map[events.State]int{}}
	for _, state := range States() {
		if n := v.tally(state); n > 0 {
			batch.States[state], batch.Total = n, batch.Total+n
		}
	}
	if v.Finished {
		batch.Verifications = v.Verified
	}
	return Progress{batch, v.Conflicts}, v.tx.Err()
}

// Members returns up to limit of the requests that Batch counts for q.Batch, and that q selects, in
// the order of their IDs. It reads until it has that many, or has read maxScanned.
func (r Reader) Members(ctx context.Context, q Query, limit, maxScanned int) (found []events.Request, err error) {
	for scanned, after := 0, ""; scanned < maxScanned && len(found) < limit; scanned += PageSize {
		tx := r.view(ctx)
		members, next := tx.BatchMembers(q.Batch, after, PageSize)
		for _, m := range members {
			if r.selects(tx, q, m) && len(found) < limit {
				found = append(found, r.describe(tx, m))
			}
		}
		after, err = next, tx.Err()
		if err != nil || after == "" {
			break
		}
	}
	slices.SortFunc(found, func(a, b events.Request) int { return cmp.Compare(a.ID, b.ID) })
	return found, err
}
