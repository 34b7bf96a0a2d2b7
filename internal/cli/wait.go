package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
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
			p.allowForVerifying(&w)
			ctx, cancel := w.limit(c.Context())
			defer cancel()
			reader, err := p.reader(ctx)
			if err != nil {
				return err
			}
			if batch != "" {
				return p.waitForBatch(ctx, reader, batch, int(expect))
			}
			return p.waitForIDs(ctx, reader, ids)
		},
	}
	c.Flags().StringVar(&batch, "batch", "", "batch to wait for")
	c.Flags().UintVar(&expect, "expect", 0, "requests that the batch must have before it can count as ended")
	p.addVerifyFlag(c, "exit 6 unless every request's verification is confirmed")
	w.addFlags(c, false)
	p.connectionFlags(c)
	return c
}

func (p *program) waitForIDs(ctx context.Context, reader status.Reader, ids []string) error {
	p.pointOutBatch(ctx, reader, ids)
	return p.follow(ctx, reader, client.Track(ids...), submitted{}, nil)
}

// await shows the progress of requests, and returns nil once all have ended.
func (p *program) await(ctx context.Context, reader status.Reader, all client.Tracked) error {
	m := p.meter()
	defer m.clear()
	return p.clientOf(reader).Await(ctx, all, func(all client.Tracked) {
		var reason events.Reason
		if i := slices.IndexFunc(all, func(t *client.Tracker) bool { return !t.Final }); i >= 0 {
			reason, _ = p.verifyingIn(ctx, reader, all[i].Members) // The next refresh reports trouble with the store.
		}
		m.show(progressOf(all, reason))
	})
}

// unseen is shown in place of a state.
const unseen = "not seen yet"

func statesOf(all client.Tracked) map[events.State]int {
	states := map[events.State]int{}
	for _, w := range all {
		states[cmp.Or(w.State, unseen)]++
	}
	return states
}

// statesOfTables is like statesOf, but counts a message's tables in its place.
func statesOfTables(all client.Tracked) (states map[events.State]int, total int) {
	states = map[events.State]int{}
	for _, w := range all {
		own := map[events.State]int{cmp.Or(w.State, unseen): 1}
		if w.Members.ID != "" {
			own = statesWithUnseen(w.Members, 0)
		}
		for state, n := range own {
			states[state], total = states[state]+n, total+n
		}
	}
	return states, total
}

func progressOf(all client.Tracked, membersReason events.Reason) (done, total int, text string) {
	var reason events.Reason
	var partsOnly events.Request
	for _, w := range all {
		size, finished := max(1, w.Progress.Total), w.Progress.Done
		if w.Final {
			finished = size
		} else {
			finished, reason = max(finished, ended(w.Members.States)), cmp.Or(reason, w.Reason, membersReason)
		}
		done, total = done+finished, total+size
		if len(w.Tables) == 0 {
			partsOnly.Progress.Done, partsOnly.Progress.Total = partsOnly.Progress.Done+finished, partsOnly.Progress.Total+size
		}
	}
	states, _ := statesOfTables(all)
	switch w := all[0]; {
	case len(all) > 1:
		text = tally(states)
	case w.Members.ID != "":
		text = words("  ", w.ID+": "+tally(states), tableOf(w.Request))
	default:
		text = words("  ", w.ID+": "+string(cmp.Or(w.State, unseen)), tableOf(w.Request))
	}
	return done, total, words("  ", text, parts(partsOnly), string(reason))
}
