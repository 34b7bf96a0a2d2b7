package client

import (
	"context"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Cancel ends some requests and their retries, and waits for that. from says who asks, and why.
//
// It returns the requests, and then the retries. A request has no state if its ID is unknown. missed counts the IDs
// for which neither the request nor any retry ended as cancelled.
func (c *Client) Cancel(ctx context.Context, from events.Message, ids []string) (all Tracked, missed int, err error) {
	named, err := c.cancelEach(ctx, from, ids)
	if err != nil {
		return nil, 0, err
	}
	all = slices.Clone(named)
	for _, t := range named {
		failed := []events.Request{t.Request}
		if t.HasTables() {
			failed, _, err = c.failuresIn(ctx, status.Query{Batch: t.ID})
			if err != nil {
				return nil, 0, err
			}
		}
		retries, err := c.cancelRetries(ctx, from, failed)
		if err != nil {
			return nil, 0, err
		}
		all = append(all, retries...)
		if !t.isCancelled() && !slices.ContainsFunc(retries, (*Tracker).isCancelled) {
			missed++
		}
	}
	return all, missed, nil
}

func (t *Tracker) isCancelled() bool { return t.State == events.StateCancelled }

// CancelBatch ends a batch's requests and their retries, and waits for that. After an error it still returns the
// batch as it last read it. That has no ID if the error came before the first read.
func (c *Client) CancelBatch(
	ctx context.Context, from events.Message, id string, progress func(events.Batch),
) (batch events.Batch, retries Tracked, err error) {
	if err := c.sweep(ctx, from, id); err != nil {
		return batch, nil, err
	}
	// The rest of a batch may never come, unless a message with tables is making it.
	parent, _, err := c.Store.Request(ctx, id)
	if err != nil {
		return batch, nil, err
	}
	batch, err = c.awaitBatch(ctx, id, progress, func(b events.Batch) bool {
		return b.Final || len(parent.Tables) == 0 && Ended(b.States) == b.Total
	})
	if err != nil {
		return batch, nil, err
	}
	if batch.Total == 0 {
		return batch, nil, notDone("no request is in the batch %q. The cancel is stored, in case some are on their way", id)
	}
	failed, err := c.failuresOf(ctx, batch, status.Query{})
	if err == nil {
		retries, err = c.cancelRetries(ctx, from, failed)
	}
	return batch, retries, err
}

// sweep sends the cancel of a batch, and waits until each of its requests has been told.
func (c *Client) sweep(ctx context.Context, m events.Message, batch string) error {
	earlier, err := c.Store.BatchCancel(ctx, batch)
	if err != nil {
		return err
	}
	m.Action, m.Batch = events.ActionCancel, batch
	if _, err := c.command(ctx, c.RequestsTopic, m); err != nil {
		return err
	}
	return Poll(ctx, func() (bool, error) {
		cancel, err := c.Store.BatchCancel(ctx, batch)
		return cancel.Swept && cancel.PublishedAt.After(earlier.PublishedAt), err
	})
}

// cancelEach sends a cancel for each ID, and waits until all have taken effect.
func (c *Client) cancelEach(ctx context.Context, m events.Message, ids []string) (_ Tracked, err error) {
	messages := make([]events.Message, len(ids))
	earlier := make([]status.Cancel, len(ids))
	for i, id := range ids {
		earlier[i], err = c.Store.RequestCancel(ctx, id)
		if err != nil {
			return nil, err
		}
		m.Action, m.ID = events.ActionCancel, id
		messages[i] = m
	}
	if _, err := c.command(ctx, c.RequestsTopic, messages...); err != nil {
		return nil, err
	}
	all := Track(ids...)
	for i, t := range all {
		if err := Poll(ctx, func() (bool, error) { return c.cancelTookEffect(ctx, t, earlier[i]) }); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// cancelTookEffect reports whether a request has ended, or is unknown with our cancel stored for it.
// It reads the cancel first, so a request that is absent afterwards cannot escape it.
func (c *Client) cancelTookEffect(ctx context.Context, t *Tracker, earlier status.Cancel) (bool, error) {
	cancel, err := c.Store.RequestCancel(ctx, t.ID)
	if err != nil {
		return false, err
	}
	r, found, err := c.Store.Request(ctx, t.ID)
	if !found {
		return cancel.PublishedAt.After(earlier.PublishedAt), err
	}
	t.Request = r
	return r.Final, err
}

// cancelRetries cancels the unfinished retries of some requests. A retry has an ID and a batch of its own, so the
// cancel of its original does not reach it.
func (c *Client) cancelRetries(ctx context.Context, from events.Message, requests []events.Request) (Tracked, error) {
	families, err := c.Store.Families(ctx, IDs(requests))
	if err != nil {
		return nil, err
	}
	var unfinished []string
	for _, r := range requests {
		for _, retry := range families.Retries(families[r.ID]) {
			if !retry.Final && !slices.Contains(unfinished, retry.ID) {
				unfinished = append(unfinished, retry.ID)
			}
		}
	}
	if len(unfinished) == 0 {
		return nil, nil
	}
	return c.cancelEach(ctx, from, unfinished)
}
