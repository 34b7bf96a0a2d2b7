package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

// retrier makes retries. Their IDs follow from what is stored, so two runs at once send duplicates.
type retrier struct {
	reader       status.Reader
	id, priority string
	asker        asker
	verify       *bool
	// sparesCancelled leaves a request alone if somebody has cancelled its retry.
	sparesCancelled bool
}

// retried is what became of the requests that were to be retried.
type retried struct {
	// retries has the requests that were sent, after any that an earlier run sent.
	sent    *client.Submission
	retries client.Tracked
	refused []notRetried
	// unused counts what was asked in vain of the retries that an earlier run sent.
	unused overruled
}

func (r *retrier) message(id, of string) events.Message {
	return r.asker.signed(events.Message{ID: id, RetryOf: of, Priority: events.Priority(r.priority), Verify: r.verify})
}

// name returns the ID for the next retry of a request that has had some.
func (r *retrier) name(original string, earlier int, alone bool) string {
	switch {
	case r.id == "":
		return backfill.TableRequestID(original, "retry-"+strconv.Itoa(earlier+1))
	case alone:
		return r.id
	default:
		return backfill.TableRequestID(r.id, original)
	}
}

// plan gives each request one retry, however many of its family the IDs name.
func (r *retrier) plan(all status.Families, ids []string, alone bool) (done retried, err error) {
	done.sent, done.unused = new(client.Submission), overruled{}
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
		name := r.name(original.ID, earlier, alone)
		own, stored := all[name]
		attaches := r.id != "" && stored && own.RetryOf != "" && own.State != events.StateRejected &&
			all.Original(own).ID == original.ID
		switch {
		case attaches || earlier > 0 && !from.EndedBadly():
			done.retries = append(done.retries, &client.Tracker{Request: from.Request})
			done.unused.countAttached(events.Message{Verify: r.verify}, from)
		case r.sparesCancelled && from.State == events.StateCancelled:
			done.refused = append(done.refused, notRetried{
				d.Request, "Its retry " + from.ID + " was cancelled. To go on from there, give its ID.",
			})
		case !from.Retryable:
			done.refused = append(done.refused, notRetried{d.Request, status.WhyNoRetry(from)})
		default:
			if err := done.sent.Add(r.message(name, from.ID)); err != nil {
				return done, misuse("%w", err)
			}
		}
	}
	return done, nil
}

// sendRetries retries those of some requests that need it. alone is true if the user named just one.
func (p *program) sendRetries(ctx context.Context, r *retrier, ids []string, alone bool) (retried, error) {
	all, err := r.reader.Families(ctx, ids)
	if err != nil {
		return retried{}, err
	}
	done, err := r.plan(all, ids, alone)
	if n := len(done.retries); n > 0 {
		p.note("Attached to the retries that %s already had.", count(n, "request"))
		p.warnOfAttached(done.unused)
	}
	o := done.sent
	if err != nil || len(o.Requests) == 0 {
		return done, err
	}
	if !alone && (r.id != "" || len(o.Requests) > 1) {
		o.ID = cmp.Or(r.id, "retry-"+backfill.Hash(o.IDs()...)[:10])
		o.MakeBatch()
		for i := range o.Requests {
			o.Requests[i].Message.Batch = o.Batch
		}
	}
	c := p.clientOf(r.reader)
	if _, err := c.Attach(ctx, o); err != nil {
		return done, err
	}
	for _, sent := range o.Requests {
		// A retry outlasts its original in the store, and so may belong to an earlier use of that ID.
		if d, held := o.Stored(sent.Message.ID); held && d.PublishedAt.Before(all[d.RetryOf].PublishedAt) {
			return done, exit(exitNotDone,
				"the ID %q is taken by the retry of an earlier request, so nothing was sent. Give a new --id", d.ID)
		}
	}
	sent, err := c.Send(ctx, o)
	if err != nil {
		return done, withAdvice(err, "It is safe to run this again")
	}
	p.noteSent(o)
	for _, w := range sent {
		from := all[w.RetryOf]
		w.Stream, w.Table = from.Stream, from.Table
	}
	done.retries = append(done.retries, sent...)
	return done, err
}

// retryAttached is submit --retry. It puts retries in the place of the requests that had ended badly
// before this run. One that cannot be retried stays, so that the outcome is still not a success.
func (p *program) retryAttached(
	ctx context.Context, r *retrier, sent client.Tracked, s *client.Submission,
) (kept client.Tracked, err error) {
	var named []string
	for _, w := range sent {
		if d, _ := s.Stored(w.ID); d.Request.Retryable() || d.HasTables() && d.EndedBadly() {
			named = append(named, w.ID)
		} else {
			kept = append(kept, w)
		}
	}
	if len(named) == 0 {
		return sent, nil
	}
	ids, err := r.choose(ctx, named, status.Query{})
	if err != nil || len(ids) == 0 {
		return sent, err
	}
	done, err := p.sendRetries(ctx, r, ids, false)
	for _, refused := range done.refused {
		kept = append(kept, &client.Tracker{Request: refused.Request})
	}
	return append(kept, done.retries...), err
}
