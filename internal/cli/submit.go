package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

func (p *program) submitCommand() *cobra.Command {
	var s selection
	var w waiting
	var retry bool
	c := &cobra.Command{
		Use: "submit [OBJECT]", GroupID: groupRepair, Args: cobra.MaximumNArgs(1),
		Short: "Ask for rows to be read again",
		Long: `Checks a request, cuts it into a batch if it is too large for one message, and publishes it.
--where, a range and a file's keys combine with AND. A rerun with the same --id attaches to the same work.`,
		Example: `  backfiller submit --stream shop --location us-central1 --table public.orders --where "id IN (7, 8)"
  backfiller submit --stream shop --location us-central1 --dvt report.csv --id nightly-42 --verify --wait
  backfiller submit --table public.orders --column updated_at --from 2026-12-01 --to 2026-12-08 --step 1d
  backfiller submit --table 'public.*' --column updated_at,modified_at --last 3h --id outage --note "slot lost" --wait
  psql --csv -c "SELECT id FROM orders WHERE stuck" | backfiller submit --table public.orders --keys -`,
		RunE: func(c *cobra.Command, args []string) error {
			sub, err := p.submission(c.Context(), &s, args, func(*events.Message) {})
			if err != nil {
				return err
			}
			var r *retrier
			if retry {
				r = &retrier{priority: s.priority, asker: s.asker, verify: p.verify.value}
			}
			p.allowForVerifying(&w)
			return p.submit(c.Context(), sub, w, s.id != "" || s.file != "", r)
		},
	}
	s.addFlags(c)
	addRetryFlag(c, &retry)
	p.addVerifyFlag(c, verifyUsage("the deployment's setting"))
	w.addFlags(c, true)
	p.connectionFlags(c)
	return c
}

func addRetryFlag(c *cobra.Command, into *bool) {
	c.Flags().BoolVar(into, "retry", false,
		"if an earlier run's requests have ended badly, retry them instead of only reporting that")
}

// submitted is what submit, retry, wait and cancel print with --json.
type submitted struct {
	Batch string `json:"batch,omitempty"`
	// Requests have a state only after --wait.
	Requests   []events.Request `json:"requests"`
	TargetOnly []targetOnly     `json:"targetOnly,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
	NotRetried []notRetried     `json:"notRetried,omitempty"`
	// Batches counts the requests of each message with tables that was waited for.
	Batches []events.Batch `json:"batches,omitempty"`
	failures
	verifications
}

// submit sends a submission. mayExist is false if its IDs have just been made up, and r is nil without --retry.
func (p *program) submit(ctx context.Context, sub *submission, w waiting, mayExist bool, r *retrier) error {
	result := submitted{Batch: sub.Batch, Requests: []events.Request{}, TargetOnly: sub.targetOnly, Warnings: sub.warnings}
	if len(sub.Requests) == 0 {
		p.note("The report has no row that a backfill can repair. Nothing was sent.")
		return cmp.Or(p.result(result, func() {}), p.listTargetOnly(sub))
	}
	ctx, cancel := w.limit(ctx)
	defer cancel()
	c := p.clientOf(status.Reader{})
	if !w.wait && !mayExist {
		sub.AnnounceSize()
	} else if err := p.attach(ctx, c, sub); err != nil {
		if _, refused := exitCodeOf(err); refused || w.wait || r != nil {
			return err
		}
		// The right to publish is enough to submit.
		p.note("Warning: could not check whether the ID is taken: %s", safeLines(err.Error()))
	}
	sent, err := c.Send(ctx, &sub.Submission)
	if err != nil {
		return withAdvice(err, "It is safe to run this again with --id "+status.ShellQuote(sub.ID))
	}
	if sub.selection.diff != "" && sub.selection.observedAt.at.IsZero() { // Then it came from the file.
		p.noteSent(&sub.Submission, "observed-at")
	} else {
		p.noteSent(&sub.Submission)
	}
	following := waitArguments(&sub.Submission)
	if r != nil {
		r.reader = c.Store
		asked := sent
		sent, err = p.retryAttached(ctx, r, sent, &sub.Submission)
		if err == nil && w.wait {
			err = p.countReplaced(ctx, c.Store, asked, sent, &result.verifications)
		}
		following = status.IDArguments(client.IDs(sent.Requests())...)
	}
	if err != nil {
		return err
	}
	if w.wait {
		targetOnly := p.listTargetOnly(sub) // It comes first, so that the summary is last.
		return cmp.Or(p.follow(ctx, c.Store, sent, result, sub), targetOnly)
	}
	result.Requests = sent.Requests()
	err = p.result(result, func() { p.sayIDs(result.Requests) })
	p.note("To follow it: %s", p.commandLine("wait", p.withVerify(following...)...))
	return cmp.Or(err, p.listTargetOnly(sub))
}

// attach gives a client its store, and fits a submission to what is there.
func (p *program) attach(ctx context.Context, c *client.Client, sub *submission) (err error) {
	c.Store, err = p.reader(ctx)
	if err != nil {
		return err
	}
	kept, err := c.Attach(ctx, &sub.Submission)
	if _, refused := errors.AsType[*backfill.Refusal](err); refused {
		return misuse("%w", err)
	}
	if kept != nil {
		window := fmt.Sprintf("%s to %s %s", kept.From, kept.To, cmp.Or(kept.TimeZone, "UTC"))
		p.note("An earlier run under this ID fixed the window: %s.", safe(window))
	}
	return err
}

// countReplaced counts the completed tables of the messages that have given way to retries of their other tables.
func (p *program) countReplaced(
	ctx context.Context, reader status.Reader, asked, kept client.Tracked, v *verifications,
) error {
	for _, w := range asked {
		if len(w.Tables) == 0 || slices.Contains(kept, w) {
			continue
		}
		batch, _, err := reader.Batch(ctx, w.ID)
		if err == nil {
			err = v.addBatch(ctx, reader, &batch, p.verify.isTrue())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sayIDs prints each ID with its table. A script reads the IDs alone, so it gets the tables on
// standard error.
func (p *program) sayIDs(requests []events.Request) {
	for _, r := range requests {
		if line := safe(words("  ", r.ID, tableOf(r))); p.outIsScreen {
			p.say("%s", line)
		} else {
			p.say("%s", safe(r.ID))
			p.note("  %s", line)
		}
	}
}
