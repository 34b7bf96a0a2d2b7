package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

func (p *program) submitCommand() *cobra.Command {
	var f submitFlags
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
			s, err := p.readSubmission(c.Context(), f, args, false)
			if err != nil {
				return err
			}
			return p.submit(c.Context(), s, f)
		},
	}
	p.addSubmitFlags(c, &f)
	return c
}

// submitted is what submit, retry, wait and cancel print with --json.
type submitted struct {
	Batch string `json:"batch,omitempty"`
	// Requests have a state only after --wait.
	Requests   []events.Request       `json:"requests"`
	TargetOnly []selection.TargetOnly `json:"targetOnly,omitempty"`
	Warnings   []string               `json:"warnings,omitempty"`
	NotRetried []client.NotRetried    `json:"notRetried,omitempty"`
	// Batches counts the requests of each message with tables that was waited for.
	Batches []events.Batch `json:"batches,omitempty"`
	client.Outcome
	nextSteps
}

func (p *program) submit(ctx context.Context, s *selection.Submission, f submitFlags) error {
	result := submitted{Batch: s.Batch, Requests: []events.Request{}, TargetOnly: s.TargetOnly, Warnings: s.Warnings}
	result.MustVerify = p.verify.isTrue()
	if len(s.Requests) == 0 {
		p.Note("The report has no row that a backfill can repair. Nothing was sent.")
		return cmp.Or(p.Result(result, nil), p.listTargetOnly(s))
	}
	ctx, cancel := p.limitWait(ctx, f.waiting)
	defer cancel()
	c := p.clientOf(status.Reader{})
	if idsAreNew := f.ID == "" && f.Format != selection.Messages; idsAreNew && !f.wait {
		s.AnnounceSize()
	} else if err := p.attach(ctx, c, &s.Submission); err != nil {
		if _, refused := exitCodeOf(err); refused || f.wait || f.retry {
			return err
		}
		// The right to publish is enough to submit.
		p.Warn("could not check whether the ID is taken: %s", console.Lines(err.Error()))
	}
	sent, err := c.Send(ctx, &s.Submission)
	if err != nil {
		return withAdvice(err, "It is safe to run this again with --id "+status.ShellQuote(s.ID))
	}
	if f.Format == selection.Diff && f.ObservedAt.IsZero() { // Then it came from the file.
		p.noteSent(&s.Submission, "observed-at")
	} else {
		p.noteSent(&s.Submission)
	}
	following := waitArguments(&s.Submission)
	if f.retry {
		retry := client.Retry{Message: p.retryMessage(f.Message)}
		var done client.Retries
		sent, done, err = c.RetryAttached(ctx, retry, &s.Submission, sent)
		err = p.noteRetries(retry, done, err)
		if err == nil && f.wait {
			err = c.AddCompleted(ctx, &result.Outcome, done.Replaced)
		}
		if err != nil {
			return err
		}
		following = status.IDArguments(client.IDs(sent.Requests())...)
	}
	if f.wait {
		targetOnly := p.listTargetOnly(s) // It comes first, so that the summary is last.
		return cmp.Or(p.follow(ctx, c, sent, result, s), targetOnly)
	}
	result.Requests = sent.Requests()
	err = p.Result(result, func() { p.sayIDs(result.Requests) })
	p.Note("To follow it: %s", p.commandLine("wait", p.withVerify(following...)...))
	return cmp.Or(err, p.listTargetOnly(s))
}

// attach gives a client its store, and fits a submission to what is there.
func (p *program) attach(ctx context.Context, c *client.Client, s *client.Submission) (err error) {
	c.Store, err = p.reader(ctx)
	if err != nil {
		return err
	}
	kept, err := c.Attach(ctx, s)
	if kept != nil {
		p.Note("An earlier run under this ID fixed the window: %s to %s %s.", kept.From, kept.To,
			cmp.Or(kept.TimeZone, "UTC"))
	}
	return err
}

// sayIDs prints each ID with its table. A script reads the IDs alone, so it gets the tables on
// standard error.
func (p *program) sayIDs(requests []events.Request) {
	for _, r := range requests {
		if line := prose.Join("  ", r.ID, describe.Table(r)); p.OutIsScreen {
			p.Say("%s", line)
		} else {
			p.Say("%s", r.ID)
			p.Note("  %s", line)
		}
	}
}
