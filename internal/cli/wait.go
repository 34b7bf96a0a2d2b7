package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

// waiting holds the flags of a command that waits.
type waiting struct {
	wait    bool
	timeout time.Duration
}

func (w *waiting) addFlags(c *cobra.Command, optional bool) {
	if optional {
		c.Flags().BoolVar(&w.wait, "wait", false, "wait for the outcome, and exit 0 only if everything completed")
	}
	w.addTimeout(c, time.Hour)
}

func (w *waiting) addTimeout(c *cobra.Command, fallback time.Duration) {
	c.Flags().DurationVar(&w.timeout, "timeout", fallback,
		"how long to wait, such as 90s or 1d; 0 is for ever. The work itself goes on")
}

func (w waiting) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout == 0 {
		return context.WithCancel(ctx)
	}
	timedOut := exit(exitTimedOut, "timed out after %s; anything that was sent goes on", w.timeout)
	return context.WithTimeoutCause(ctx, w.timeout, timedOut)
}

// limitWait is for a wait that may include a verification. It lengthens the default timeout for that, which would
// otherwise pass before any result but confirmed could come.
func (p *program) limitWait(ctx context.Context, w waiting) (context.Context, context.CancelFunc) {
	if p.verify.isTrue() && !p.flags.Changed("timeout") {
		w.timeout += config.Defaults().VerifyWait
	}
	return w.limit(ctx)
}

func (p *program) waitCommand() *cobra.Command {
	var w waiting
	var batch string
	var expect uint
	c := &cobra.Command{
		Use: "wait {ID... | --batch BATCH}", GroupID: groupRepair,
		Short: "Wait for requests or a batch to end",
		Long: `Exits 0 if everything completed, 1 if anything ended otherwise, and 3 after --timeout.
With --verify, it exits 6 if everything completed, but not all is confirmed in the destination.
An unknown ID is waited for, because its message may still be on its way.`,
		Example: `  backfiller wait fix-1 fix-2
  backfiller wait --batch nightly-42 --expect 3 --timeout 30m`,
		RunE: func(c *cobra.Command, ids []string) error {
			if (len(ids) == 0) == (batch == "") || batch == "" && expect > 0 {
				return misuse("give request IDs, or else --batch and perhaps --expect")
			}
			ctx, cancel := p.limitWait(c.Context(), w)
			defer cancel()
			cl, err := p.client(ctx)
			if err != nil {
				return err
			}
			if batch != "" {
				return p.waitForBatch(ctx, cl, batch, int(expect))
			}
			return p.waitForIDs(ctx, cl, ids)
		},
	}
	c.Flags().StringVar(&batch, "batch", "", "batch to wait for")
	c.Flags().UintVar(&expect, "expect", 0, "requests that the batch must have before it can count as ended")
	p.addVerifyFlag(c, "exit 6 unless every request's verification is confirmed")
	w.addFlags(c, false)
	p.connectionFlags(c)
	return c
}

func (p *program) waitForIDs(ctx context.Context, c *client.Client, ids []string) error {
	p.pointOutBatch(ctx, c, ids)
	return p.follow(ctx, c, client.Track(ids...), submitted{}, nil)
}

// pointOutBatch warns if a lone ID names only a batch, as --id does once submit has cut its input.
// It cannot refuse, because a request with that ID may be on its way.
func (p *program) pointOutBatch(ctx context.Context, c *client.Client, ids []string) {
	if len(ids) == 1 && c.NamesOnlyABatch(ctx, ids[0]) {
		p.Warn("no request has this ID, but a batch has. For the batch, give --batch %s", status.ShellQuote(ids[0]))
	}
}

func (p *program) waitForBatch(ctx context.Context, c *client.Client, id string, expect int) error {
	m := p.Meter()
	batch, waitErr := c.AwaitBatch(ctx, id, max(1, expect), func(b events.Batch) {
		m.Show(batchProgress(b, max(1, expect), p.verifyingIn(ctx, c, b)))
	})
	m.Clear()
	if waitErr == nil && expect == 0 && batch.Size == 0 {
		p.Warn("more of the batch may be on its way. --expect N rules that out.")
	}
	var result struct {
		client.BatchReport
		nextSteps
	}
	result.Batch, result.Outcome = batch, client.Outcome{Failed: []events.Request{}, MustVerify: p.verify.isTrue()}
	failed, err := c.AddBatch(ctx, &result.Outcome, &result.Batch)
	result.NotCompleted = failed[:min(len(failed), describe.MaxListed)]
	if slices.ContainsFunc(failed, result.Retried.NeedsRetry) {
		result.RetryCommand = p.commandLine("retry", p.withVerify("--batch", id)...)
	}
	printErr := p.Result(result, func() {
		p.sayTally(result.Batch)
		p.sayRequests("  ", console.Yellow, result.Unconfirmed, nil)
		p.sayRequests("  ", console.Red, result.Failed, result.Retried)
	})
	missed := batch.Total - batch.States[events.StateCompleted]
	return cmp.Or(printErr, err, waitErr, p.conclude(result.Outcome, result.nextSteps, missed, batch.Total))
}

// follow waits for requests, and prints the result with their outcomes. It returns nil if all completed
// and, with --verify, are confirmed. from is the submission that submit made, and nil for other commands.
func (p *program) follow(
	ctx context.Context, c *client.Client, all client.Tracked, result submitted, from *selection.Submission,
) error {
	waitErr := p.await(ctx, c, all)
	result.Requests, result.Failed, result.MustVerify = all.Requests(), []events.Request{}, p.verify.isTrue()
	var others, toRetry []events.Request
	for _, t := range all {
		failed, err := c.AddRequest(ctx, &result.Outcome, t)
		waitErr = cmp.Or(waitErr, err)
		if t.Members.ID != "" {
			result.Batches = append(result.Batches, t.Members)
		}
		if !slices.Contains(client.IDs(failed), t.ID) {
			others = append(others, t.Request)
		}
		if slices.ContainsFunc(failed, result.Retried.NeedsRetry) {
			toRetry = append(toRetry, t.Request)
		}
	}
	if len(toRetry) > 0 {
		result.RetryCommand = p.commandLine("retry", p.withVerify(retryArguments(toRetry)...)...)
	}
	if from != nil {
		result.ResubmitCommand = p.resubmitCommand(from, result.Having(events.VerificationPartial))
	}
	states, total := statesOfTables(all)
	printErr := p.Result(result, func() { p.sayOutcome(result, others, states, total) })
	missed := max(len(result.Failed), total-states[events.StateCompleted])
	return cmp.Or(printErr, waitErr, p.conclude(result.Outcome, result.nextSteps, missed, total))
}
