package client

import (
	"context"
	"errors"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// ErrTooMany is the error of a retry whose query would have to read more than [MaxFound] requests.
var ErrTooMany = errors.New("too many requests changed in that time, so nothing was sent")

// choose returns the IDs of the requests to retry: those that are named, or else those that the query
// finds. A name that stands for a batch gives way to its requests that did not complete.
func (c *Client) choose(ctx context.Context, r Retry) (ids []string, err error) {
	q := r.Query
	var batches []string
	switch {
	case q.Batch != "":
		ids, found, err := c.failedIDs(ctx, q)
		if err == nil && !found {
			err = UnknownBatch(q.Batch)
		}
		return ids, err
	case len(r.Named) > 0:
		ids, batches, err = c.sortNamed(ctx, r.Named)
	default:
		if len(q.States) == 0 {
			q.States = status.StatesOf(records.Failed)
		}
		ids, batches, err = c.search(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	for _, batch := range batches {
		members, found, err := c.failedIDs(ctx, inState(batch, q.States...))
		if err != nil {
			return nil, err
		}
		ids = append(ids, members...)
		if !found {
			ids = append(ids, batch)
		}
	}
	return ids, nil
}

// sparesCancelled is true of a search that does not ask for cancelled requests, since somebody meant to end those.
func (r Retry) sparesCancelled() bool {
	return len(r.Named) == 0 && r.Query.Batch == "" && !slices.Contains(r.Query.States, events.StateCancelled)
}

// sortNamed tells the IDs of single requests from those that may name a batch.
func (c *Client) sortNamed(ctx context.Context, named []string) (ids, batches []string, err error) {
	stored, err := c.Store.Details(ctx, named)
	for _, id := range named {
		if d, known := stored[id]; known && !d.HasTables() {
			ids = append(ids, id)
		} else {
			batches = append(batches, id)
		}
	}
	return ids, batches, err
}

func (c *Client) search(ctx context.Context, q status.Query) (ids, batches []string, err error) {
	found, err := c.Find(ctx, q, MaxFound)
	if err == nil && found.NextPageToken != "" {
		err = ErrTooMany
	}
	for _, listed := range slices.Backward(found.Requests) {
		switch {
		case !listed.EndedBadly():
		case listed.HasTables():
			batches = append(batches, listed.ID)
		default:
			ids = append(ids, listed.ID)
		}
	}
	return ids, batches, err
}

func (c *Client) failedIDs(ctx context.Context, q status.Query) (ids []string, found bool, err error) {
	members, found, err := c.failuresIn(ctx, q)
	if narrowed := !q.Since.IsZero() || q.Stream+q.Table != "" || len(q.Labels) > 0; narrowed {
		// It would stand for the failures that the query left out.
		members = slices.DeleteFunc(members, events.Request.HasTables)
	}
	return IDs(members), found, err
}
