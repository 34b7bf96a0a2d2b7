package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
)

func (p *program) retryCommand() *cobra.Command {
	var s search
	var m events.Message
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
			q, err := s.query(p.Now())
			switch {
			case err != nil:
				return err
			case len(ids) > 0 && len(s.arguments()) > 0:
				return misuse("give request IDs, or flags that find requests, but not both")
			case len(ids) == 0 && q.Batch == "" && q.Since.IsZero():
				return misuse("say what to retry: give request IDs, --batch, or --since, as in --since 12h")
			}
			r := client.Retry{Named: ids, Query: q, Message: p.retryMessage(m)}
			r.Message.ID = m.ID
			example := r.Message
			example.RetryOf = client.NewID(p.Now())
			if err := client.Check(example); err != nil {
				return err
			}
			return p.retry(c.Context(), r, w)
		},
	}
	s.addFlags(c)
	c.Flags().StringVar(&m.ID, "id", "",
		"ID of the retry, or batch of several: a rerun then only attaches (default: ID/retry-1, and so on)")
	addPriorityFlag(c, &m, "the request's own")
	addAskerFlags(c, &m)
	p.addVerifyFlag(c, verifyUsage("the request's own"))
	w.addFlags(c, true)
	p.connectionFlags(c)
	return c
}

// retryMessage has what the flags say that applies to a retry.
func (p *program) retryMessage(flags events.Message) events.Message {
	return p.defaults().Complete(events.Message{
		Priority: flags.Priority, Note: flags.Note, RequestedBy: flags.RequestedBy, Verify: p.verify.value,
	})
}

func (p *program) retry(ctx context.Context, r client.Retry, w waiting) error {
	ctx, cancel := p.limitWait(ctx, w)
	defer cancel()
	c, err := p.client(ctx)
	if err != nil {
		return err
	}
	done, err := c.Retry(ctx, r)
	if err := p.noteRetries(r, done, err); err != nil {
		return err
	}
	missed := p.noteNotRetried(r, done.Refused, w.wait)
	result := submitted{Batch: done.Sent.Batch, Requests: done.Tracked.Requests(), NotRetried: done.Refused}
	switch {
	case len(done.Tracked) == 0:
		p.Note("There is nothing to retry.")
	case w.wait:
		err := p.follow(ctx, c, done.Tracked, result, nil)
		if code, _ := exitCodeOf(err); code == exitUnconfirmed { // That would say that everything completed.
			return cmp.Or(missed, err)
		}
		return cmp.Or(err, missed)
	case len(done.Sent.Requests) > 0:
		p.Note("To follow it: %s", p.commandLine("wait", p.withVerify(waitArguments(&done.Sent)...)...))
	}
	return cmp.Or(p.Result(result, func() {
		for _, retry := range result.Requests {
			retry.State = cmp.Or(retry.State, "sent")
			p.Say("%s", describe.Request(retry, nil))
		}
	}), missed)
}

// noteRetries says what a retry attached to and sent, or adds advice to its error.
func (p *program) noteRetries(r client.Retry, done client.Retries, err error) error {
	if n := len(done.Earlier); n > 0 {
		p.Note("Attached to the retries that %s already had.", prose.Count(n, "request"))
	}
	unused := inVain{}
	for _, earlier := range done.Earlier {
		unused.count(events.Message{Verify: r.Message.Verify}, earlier)
	}
	p.warnOf(unused)
	switch {
	case errors.Is(err, client.ErrTooMany):
		return misuse("%w. Narrow it with --since, --table or --batch", err)
	case err == nil && len(done.Sent.Requests) > 0:
		p.noteSent(&done.Sent)
	}
	return withAdvice(err, "It is safe to run this again")
}

// noteNotRetried lists the requests that cannot be retried. That is an error only if the user named them, or waits for
// their batch: a search by time finds other people's rejections too.
func (p *program) noteNotRetried(r client.Retry, refused []client.NotRetried, waits bool) (missed error) {
	for i, request := range refused {
		if slices.Contains(r.Named, request.ID) || waits && (len(r.Named) > 0 || r.Query.Batch != "") {
			missed = exit(exitNotDone, "%s could not be retried", prose.Count(len(refused), "request"))
		}
		if i < describe.MaxListed {
			p.Note("Not retried: %s", prose.Join("  ", request.ID, describe.Table(request.Request), request.Why))
		}
	}
	if more := len(refused) - describe.MaxListed; more > 0 {
		p.Note("Not retried: %d more, which --json lists", more)
	}
	return missed
}
