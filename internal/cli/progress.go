package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
)

// await shows the progress of requests, and returns nil once all have ended.
func (p *program) await(ctx context.Context, c *client.Client, all client.Tracked) error {
	m := p.Meter()
	defer m.Clear()
	return c.Await(ctx, all, func() {
		var reason events.Reason
		if i := slices.IndexFunc(all, func(t *client.Tracker) bool { return !t.Final }); i >= 0 {
			reason = p.verifyingIn(ctx, c, all[i].Members)
		}
		m.Show(progressOf(all, reason))
	})
}

// verifyingIn returns VERIFYING if that is what a batch waits for. Only --verify spends the reads that tell.
func (p *program) verifyingIn(ctx context.Context, c *client.Client, batch events.Batch) events.Reason {
	if p.verify.isTrue() && c.IsVerifying(ctx, batch) {
		return events.ReasonVerifying
	}
	return ""
}

func batchProgress(batch events.Batch, expect int, reason events.Reason) (done, total int, text string) {
	text = prose.Join("  ", prose.Tally(statesWithUnseen(batch, expect)), string(reason))
	return client.Ended(batch.States), max(expect, batch.Size, batch.Total), text
}

// statesWithUnseen also counts the requests that a batch is still to get.
func statesWithUnseen(batch events.Batch, expect int) map[events.State]int {
	states := map[events.State]int{}
	maps.Copy(states, batch.States)
	if missing := max(expect, batch.Size) - batch.Total; missing > 0 {
		states[describe.Unseen] = missing
	}
	return states
}

// statesOfTables counts requests by their states, with a message's tables in its place.
func statesOfTables(all client.Tracked) (states map[events.State]int, total int) {
	states = map[events.State]int{}
	for _, w := range all {
		own := map[events.State]int{cmp.Or(w.State, describe.Unseen): 1}
		if w.Members.ID != "" {
			own = statesWithUnseen(w.Members, 0)
		}
		for state, n := range own {
			states[state] += n
			total += n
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
			finished = max(finished, client.Ended(w.Members.States))
			reason = cmp.Or(reason, w.Reason, membersReason)
		}
		done += finished
		total += size
		if len(w.Tables) == 0 {
			partsOnly.Progress.Done += finished
			partsOnly.Progress.Total += size
		}
	}
	states, _ := statesOfTables(all)
	switch w := all[0]; {
	case len(all) > 1:
		text = prose.Tally(states)
	case w.Members.ID != "":
		text = prose.Join("  ", w.ID+": "+prose.Tally(states), describe.Table(w.Request))
	default:
		text = prose.Join("  ", w.ID+": "+string(cmp.Or(w.State, describe.Unseen)), describe.Table(w.Request))
	}
	return done, total, prose.Join("  ", text, describe.Parts(partsOnly), string(reason))
}
