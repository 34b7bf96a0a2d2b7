package client

import (
	"context"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// AwaitBatch waits until a batch has ended, with at least so many requests. It calls progress after each read but the
// last. Beside an error it returns what it read last.
func (c *Client) AwaitBatch(
	ctx context.Context, id string, expect int, progress func(events.Batch),
) (events.Batch, error) {
	ended := func(b events.Batch) bool { return b.Final && b.Total >= expect }
	batch, err := c.awaitBatch(ctx, id, progress, ended)
	batch.Final = ended(batch)
	return batch, err
}

func (c *Client) awaitBatch(
	ctx context.Context, id string, progress func(events.Batch), over func(events.Batch) bool,
) (events.Batch, error) {
	batch := events.Batch{ID: id, States: map[events.State]int{}}
	err := Poll(ctx, func() (bool, error) {
		now, _, err := c.Store.Batch(ctx, id)
		if err != nil {
			return false, err
		}
		batch = now
		if over(batch) {
			return true, nil
		}
		progress(batch)
		return false, nil
	})
	return batch, err
}

// Ended counts the requests in final states.
func Ended(states map[events.State]int) (n int) {
	for state, requests := range states {
		if state.Final() {
			n += requests
		}
	}
	return n
}

// IsVerifying reports whether one of a batch's first requests waits for its verification. It is false if the store
// cannot be read. A batch's counts have no reasons, so this costs a page of reads.
func (c *Client) IsVerifying(ctx context.Context, batch events.Batch) bool {
	if batch.States[events.StateActive] == 0 {
		return false
	}
	active, _ := c.Store.Members(ctx, inState(batch.ID, events.StateActive), status.PageSize, status.PageSize)
	return slices.ContainsFunc(active, func(r events.Request) bool { return r.Reason == events.ReasonVerifying })
}

// NamesOnlyABatch reports whether an ID is a batch's, and no request's. It is false if the store cannot be read.
func (c *Client) NamesOnlyABatch(ctx context.Context, id string) bool {
	if _, found, err := c.Store.Request(ctx, id); found || err != nil {
		return false
	}
	_, found, err := c.Store.Batch(ctx, id)
	return found && err == nil
}

// UnknownBatch is the error of asking after a batch that is not stored.
func UnknownBatch(id string) error {
	return notDone("no request is in the batch %q: they may be on their way, or past their retention", id)
}

func inState(batch string, states ...events.State) status.Query {
	return status.Query{Batch: batch, States: states}
}

// failuresIn is failuresOf for a batch that is yet to be read.
func (c *Client) failuresIn(ctx context.Context, q status.Query) (failed []events.Request, found bool, err error) {
	batch, found, err := c.Store.Batch(ctx, q.Batch)
	if err != nil || !found {
		return nil, false, err
	}
	failed, err = c.failuresOf(ctx, batch, q)
	return failed, true, err
}

// failuresOf returns the requests of a batch that have ended badly, and that a query selects. It
// stops reading once it has as many as the batch's counts say. Some failures of a message with tables
// have no request of their own, and for those it returns the message's.
func (c *Client) failuresOf(ctx context.Context, batch events.Batch, q status.Query) ([]events.Request, error) {
	bad := append(status.StatesOf(records.Failed), events.StateCancelled)
	if len(q.States) > 0 {
		bad = slices.DeleteFunc(bad, func(s events.State) bool { return !slices.Contains(q.States, s) })
	}
	expected := 0
	for _, state := range bad {
		expected += batch.States[state]
	}
	q.Batch, q.States = batch.ID, bad
	failed, err := c.Store.Members(ctx, q, min(expected, MaxFound), events.MaxBatchSize)
	if err != nil || len(failed) == expected {
		return failed, err
	}
	parent, _, err := c.Store.Request(ctx, batch.ID)
	if len(parent.Tables) > 0 && parent.EndedBadly() {
		failed = append(failed, parent)
	}
	return failed, err
}
