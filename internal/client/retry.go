package client

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Retry asks for what some requests left undone. The IDs of its messages follow from what is stored. So if two
// people retry at once, the worker sees duplicates.
type Retry struct {
	// Named has IDs of requests or batches. Without any, Query finds the requests.
	Named []string
	Query status.Query
	// Message has what the retries share. Its ID, if it has one, is that of a lone retry, or the batch of several.
	Message events.Message
}

// Retries is what became of the requests that were to be retried.
type Retries struct {
	// Earlier has the retries that needed no sending, and Sent the new ones. Tracked follows both, in that order.
	Earlier []status.Detail
	Sent    Submission
	Tracked Tracked
	Refused []NotRetried
	// Replaced has the messages with tables whose failed tables [Client.RetryAttached] has retried, by their IDs.
	Replaced []string
}

// NotRetried is a request that cannot be retried. It has no state if its ID is unknown.
type NotRetried struct {
	events.Request
	Why string `json:"why"`
}

// Retry goes on from each request's furthest retry, unless that is running or has completed.
func (c *Client) Retry(ctx context.Context, r Retry) (Retries, error) {
	ids, err := c.choose(ctx, r)
	if err != nil {
		return Retries{}, err
	}
	return c.sendRetries(ctx, r, ids, len(r.Named) == 1 && slices.Equal(ids, r.Named))
}

// RetryAttached puts retries in the place of those of a submission's requests that had ended badly before it was sent.
// One that cannot be retried stays, so that the outcome is still no success.
func (c *Client) RetryAttached(
	ctx context.Context, r Retry, s *Submission, sent Tracked,
) (kept Tracked, done Retries, err error) {
	for _, t := range sent {
		if d, _ := s.Stored(t.ID); d.Request.Retryable() || d.HasTables() && d.EndedBadly() {
			r.Named = append(r.Named, t.ID)
		} else {
			kept = append(kept, t)
		}
	}
	if len(r.Named) == 0 {
		return sent, done, nil
	}
	ids, err := c.choose(ctx, r)
	if err != nil || len(ids) == 0 {
		return sent, done, err
	}
	done, err = c.sendRetries(ctx, r, ids, false)
	for _, refused := range done.Refused {
		kept = append(kept, &Tracker{Request: refused.Request})
	}
	for _, id := range r.Named {
		if d, _ := s.Stored(id); d.HasTables() {
			done.Replaced = append(done.Replaced, id)
		}
	}
	return append(kept, done.Tracked...), done, err
}

// sendRetries retries those of some requests that need it. alone is true if just one was named.
func (c *Client) sendRetries(ctx context.Context, r Retry, ids []string, alone bool) (done Retries, err error) {
	all, err := c.Store.Families(ctx, ids)
	if err != nil {
		return done, err
	}
	done, err = r.plan(all, ids, alone)
	s := &done.Sent
	if err != nil || len(s.Requests) == 0 {
		return done, err
	}
	if !alone && (r.Message.ID != "" || len(s.Requests) > 1) {
		s.ID = cmp.Or(r.Message.ID, "retry-"+backfill.Hash(s.IDs()...)[:10])
		s.makeBatch()
		for i := range s.Requests {
			s.Requests[i].Message.Batch = s.Batch
		}
	}
	if _, err := c.Attach(ctx, s); err != nil {
		return done, err
	}
	for _, id := range s.IDs() {
		// A retry outlasts its original in the store, and so may belong to an earlier use of that ID.
		if d, held := s.Stored(id); held && d.PublishedAt.Before(all[d.RetryOf].PublishedAt) {
			return done, notDone("the ID %q is taken by the retry of an earlier request, so nothing was sent. "+
				"Give this retry an ID of its own", id)
		}
	}
	sent, err := c.Send(ctx, s)
	for _, t := range sent {
		t.Stream, t.Table = all[t.RetryOf].Stream, all[t.RetryOf].Table
	}
	done.Tracked = append(done.Tracked, sent...)
	return done, err
}

// plan gives each request one retry, however many of its family the IDs name.
func (r Retry) plan(all status.Families, ids []string, alone bool) (done Retries, err error) {
	seen := map[string]bool{}
	for _, id := range ids {
		d := all[id]
		d.ID = id
		original := all.Original(d)
		if seen[original.ID] {
			continue
		}
		seen[original.ID] = true
		from, earlier := all.Furthest(original), len(all.Retries(original))
		m := r.Message
		m.ID, m.RetryOf = r.name(original.ID, earlier, alone), from.ID
		own, stored := all[m.ID]
		attaches := r.Message.ID != "" && stored && own.RetryOf != "" && own.State != events.StateRejected &&
			all.Original(own).ID == original.ID
		switch {
		case attaches || earlier > 0 && !from.EndedBadly():
			done.Earlier = append(done.Earlier, from)
			done.Tracked = append(done.Tracked, &Tracker{Request: from.Request})
		case r.sparesCancelled() && from.State == events.StateCancelled:
			done.Refused = append(done.Refused, NotRetried{
				d.Request, "Its retry " + from.ID + " was cancelled. To go on from there, give its ID.",
			})
		case !from.Retryable:
			done.Refused = append(done.Refused, NotRetried{d.Request, status.WhyNoRetry(from)})
		default:
			if err := done.Sent.Add(m); err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// name returns the ID for the next retry of a request that has had some.
func (r Retry) name(original string, earlier int, alone bool) string {
	switch {
	case r.Message.ID == "":
		return backfill.TableRequestID(original, "retry-"+strconv.Itoa(earlier+1))
	case alone:
		return r.Message.ID
	default:
		return backfill.TableRequestID(r.Message.ID, original)
	}
}
