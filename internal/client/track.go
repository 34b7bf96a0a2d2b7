package client

import (
	"context"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// maxCounted bounds the unfinished batches that one refresh counts.
const maxCounted = 5

// Tracker holds what was last read of a request. It has no state until the request is stored.
type Tracker struct {
	events.Request
	// Members counts the requests of a message with tables.
	Members events.Batch

	// If this client sent the request, these are what it sent, its Pub/Sub message, and the message
	// that had the ID before.
	digest, message, earlierMessage string
}

// Tracked is requests that are followed together, by one goroutine at a time.
type Tracked []*Tracker

// Track follows whatever requests have, or come to have, these IDs.
func Track(ids ...string) (all Tracked) {
	for _, id := range ids {
		all = append(all, &Tracker{Request: events.Request{ID: id}})
	}
	return all
}

// Requests returns what was last read.
func (all Tracked) Requests() []events.Request {
	requests := make([]events.Request, len(all))
	for i, t := range all {
		requests[i] = t.Request
	}
	return requests
}

// update takes what is stored under the ID, if that is the answer to what was sent.
func (t *Tracker) update(d status.Detail) error {
	rejected := d.State == events.StateRejected
	switch {
	case t.digest == "":
	case !rejected && d.Digest != t.digest:
		return notDone("the ID %q is taken by a request for another table or other rows, so this one will not run. "+
			"Use a new ID", t.ID)
	case rejected && d.MessageID != t.message && (d.Digest != t.digest || d.MessageID == t.earlierMessage):
		return nil // That is an old rejection. Our message is judged anew when it arrives.
	}
	t.Request = d.Request
	return nil
}

// Refresh reads once how the requests stand, and reports whether all have ended.
func (c *Client) Refresh(ctx context.Context, all Tracked) (ended bool, err error) {
	ended, err = c.readUntil(ctx, all, func(t *Tracker) bool { return t.Final })
	if err == nil {
		err = c.countMembers(ctx, all)
	}
	return ended && err == nil, err
}

// Await refreshes requests until all have ended. It calls progress after each refresh but the last.
func (c *Client) Await(ctx context.Context, all Tracked, progress func()) error {
	return Poll(ctx, func() (bool, error) {
		ended, err := c.Refresh(ctx, all)
		if !ended && err == nil {
			progress()
		}
		return ended || IsNotDone(err), err
	})
}

// readUntil reads the requests that are not yet done, and reports whether all now are. It reads on only
// past pages that are all done, so that its cost has a bound however many are not.
func (c *Client) readUntil(ctx context.Context, all Tracked, done func(*Tracker) bool) (bool, error) {
	for page := range slices.Chunk(slices.DeleteFunc(slices.Clone(all), done), status.PageSize) {
		found, err := c.Store.Details(ctx, IDs(page.Requests()))
		if err != nil {
			return false, err
		}
		for _, t := range page {
			d, stored := found[t.ID]
			if !stored {
				continue
			}
			if err := t.update(d); err != nil {
				return false, err
			}
		}
		if slices.ContainsFunc(page, func(t *Tracker) bool { return !done(t) }) {
			return false, nil
		}
	}
	return true, nil
}

// countMembers follows the tables of messages by their batches' counts, which cost far fewer reads
// than the requests would.
func (c *Client) countMembers(ctx context.Context, all Tracked) error {
	counted := 0
	for _, t := range all {
		if !t.HasTables() || t.Members.Final || !t.Final && counted == maxCounted {
			continue
		}
		batch, _, err := c.Store.Batch(ctx, t.ID)
		if err != nil {
			return err
		}
		t.Members = batch
		if !t.Final {
			counted++
		}
	}
	return nil
}
