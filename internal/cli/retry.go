package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

func (p *program) retryCommand() *cobra.Command {
	var s search
	var r retrier
	var w waiting
	c := &cobra.Command{
		Use: "retry {ID... | --batch BATCH | --since WHEN}", GroupID: groupRepair,
		Short: "Run what failed requests left undone",
		Long: `Takes IDs, or the flags of list. It goes on from each request's furthest retry, and leaves alone one
whose retry is running or has completed. So it is safe to run again.`,
		Example: `  backfiller retry --since 12h --wait
  backfiller retry --batch outage --note "the source is back"
  backfiller retry nightly-42/3 --priority high`,
		RunE: func(c *cobra.Command, ids []string) error {
			q, err := s.query(p.now())
			switch {
			case err != nil:
				return err
			case len(ids) > 0 && len(s.arguments()) > 0:
				return misuse("give request IDs, or flags that find requests, but not both")
			case len(ids) == 0 && q.Batch == "" && q.Since.IsZero():
				return misuse("say what to retry: give request IDs, --batch, or --since, as in --since 12h")
			}
			r.verify = p.verify.value
			if _, err := checked(r.message(r.id, client.NewID(p.now()))); err != nil {
				return err
			}
			p.allowForVerifying(&w)
			ctx, cancel := w.limit(c.Context())
			defer cancel()
			r.reader, err = p.reader(ctx)
			if err != nil {
				return err
			}
			return p.retry(ctx, &r, ids, q, w.wait)
		},
	}
	s.addFlags(c)
	c.Flags().StringVar(&r.id, "id", "",
		"ID of the retry, or batch of several: a rerun then only attaches (default: ID/retry-1, and so on)")
	addPriorityFlag(c, &r.priority, "the request's own")
	r.asker.addFlags(c)
	p.addVerifyFlag(c, verifyUsage("the request's own"))
	w.addFlags(c, true)
	p.connectionFlags(c)
	return c
}

func (p *program) retry(ctx context.Context, r *retrier, named []string, q status.Query, wait bool) error {
	ids, err := r.choose(ctx, named, q)
	if err != nil {
		return err
	}
	done, err := p.sendRetries(ctx, r, ids, len(named) == 1 && slices.Equal(ids, named))
	if err != nil {
		return err
	}
	var missed error
	result := submitted{Batch: done.sent.Batch, Requests: done.retries.Requests(), NotRetried: done.refused}
	for i, refused := range done.refused {
		// A search by time finds other people's rejections too, which are no part of this work.
		if slices.Contains(named, refused.ID) || wait && (len(named) > 0 || q.Batch != "") {
			missed = exit(exitNotDone, "%s could not be retried", count(len(done.refused), "request"))
		}
		if i < maxListed {
			p.note("Not retried: %s", safe(words("  ", refused.ID, tableOf(refused.Request), refused.Why)))
		}
	}
	if more := len(done.refused) - maxListed; more > 0 {
		p.note("Not retried: %d more, which --json lists", more)
	}
	switch {
	case len(done.retries) == 0:
		p.note("There is nothing to retry.")
	case wait:
		err := p.follow(ctx, r.reader, done.retries, result, nil)
		if code, _ := exitCodeOf(err); code == exitUnconfirmed { // That would say that everything completed.
			return cmp.Or(missed, err)
		}
		return cmp.Or(err, missed)
	case len(done.sent.Requests) > 0:
		p.note("To follow it: %s", p.commandLine("wait", p.withVerify(waitArguments(done.sent)...)...))
	}
	return cmp.Or(p.result(result, func() {
		for _, w := range done.retries {
			w.State = cmp.Or(w.State, "sent")
			p.say("%s", standing(w.Request))
		}
	}), missed)
}

// choose returns the IDs of the requests to retry: those that are named, or else those that a query
// finds. A name that stands for a batch gives way to its requests that did not complete.
func (r *retrier) choose(ctx context.Context, named []string, q status.Query) (ids []string, err error) {
	if q.Batch != "" {
		ids, found, err := r.inBatch(ctx, q)
		if err == nil && !found {
			err = unknownBatch(q.Batch)
		}
		return ids, err
	}
	var batches []string
	if len(named) > 0 {
		ids, batches, err = r.sortNamed(ctx, named)
	} else {
		if len(q.States) == 0 { // Somebody meant to end a cancelled request.
			q.States = status.StatesOf(records.Failed)
		}
		r.sparesCancelled = !slices.Contains(q.States, events.StateCancelled)
		ids, batches, err = r.search(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	for _, batch := range batches {
		members, found, err := r.inBatch(ctx, status.Query{Batch: batch, States: q.States})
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

// sortNamed tells the IDs of single requests from those that may name a batch.
func (r *retrier) sortNamed(ctx context.Context, named []string) (ids, batches []string, err error) {
	stored, err := r.reader.Details(ctx, named)
	for _, id := range named {
		if d, known := stored[id]; known && !d.HasTables() {
			ids = append(ids, id)
		} else {
			batches = append(batches, id)
		}
	}
	return ids, batches, err
}

func (r *retrier) search(ctx context.Context, q status.Query) (ids, batches []string, err error) {
	found, err := find(ctx, r.reader, q, maxFound)
	if err == nil && found.NextPageToken != "" {
		err = misuse(
			"too many requests changed in that time, so nothing was sent. Narrow it with --since, --table or --batch")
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

func (r *retrier) inBatch(ctx context.Context, q status.Query) (ids []string, found bool, err error) {
	batch, found, err := r.reader.Batch(ctx, q.Batch)
	if err != nil || !found {
		return nil, false, err
	}
	members, err := failuresOf(ctx, r.reader, batch, q)
	if narrowed := !q.Since.IsZero() || q.Stream+q.Table != "" || len(q.Labels) > 0; narrowed {
		// It would stand for the failures that the query left out.
		members = slices.DeleteFunc(members, events.Request.HasTables)
	}
	return client.IDs(members), true, err
}

// notRetried is a request that cannot be retried. It has no state if its ID is unknown.
type notRetried struct {
	events.Request
	Why string `json:"why"`
}
