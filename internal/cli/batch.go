package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// pointOutBatch warns if a lone ID names only a batch, as --id does once submit has cut its input.
// It cannot refuse, because a request with that ID may be on its way. The caller's own reads report
// any trouble with the store.
func (p *program) pointOutBatch(ctx context.Context, reader status.Reader, ids []string) {
	if len(ids) != 1 {
		return
	}
	if _, found, err := reader.Request(ctx, ids[0]); found || err != nil {
		return
	}
	if _, found, err := reader.Batch(ctx, ids[0]); found && err == nil {
		p.note("Warning: no request has this ID, but a batch has. For the batch, give --batch %s", status.ShellQuote(ids[0]))
	}
}

func (p *program) waitForBatch(ctx context.Context, reader status.Reader, id string, expect int) error {
	batch, outcome := p.awaitBatch(ctx, reader, id, max(1, expect), func(b events.Batch) bool { return b.Final })
	if outcome == nil && expect == 0 && batch.Size == 0 {
		p.note("Warning: more of the batch may be on its way. --expect N rules that out.")
	}
	result, err := batchReport{Batch: batch, failures: failures{Failed: []events.Request{}}}, error(nil)
	if ctx.Err() == nil {
		var failed []events.Request
		failed, err = failuresOf(ctx, reader, batch, status.Query{})
		result.Failed, result.NotCompleted = append(result.Failed, failed...), failed[:min(len(failed), maxListed)]
		err = cmp.Or(err, result.readRetries(ctx, reader, failed))
		err = cmp.Or(err, result.addBatch(ctx, reader, &result.Batch, p.verify.isTrue()))
	}
	if slices.ContainsFunc(result.Failed, result.Retried.NeedsRetry) {
		result.RetryCommand = p.commandLine("retry", p.withVerify("--batch", id)...)
	}
	return cmp.Or(p.result(result, func() {
		p.sayTally(result.Batch)
		p.sayRequests("  ", yellow, result.Unconfirmed, nil)
		p.sayRequests("  ", red, result.Failed, result.Retried)
	}), err, outcome, result.verdict(batch.Total-batch.States[events.StateCompleted], batch.Total),
		p.concludeVerifying(result.verifications))
}

// batchReport is what wait and status print of a batch with --json.
type batchReport struct {
	events.Batch
	NotCompleted []events.Request `json:"notCompleted,omitempty"`
	failures
	verifications
}

// awaitBatch waits until a batch is over. It is not final with fewer requests than expected.
func (p *program) awaitBatch(
	ctx context.Context, reader status.Reader, id string, expect int, over func(events.Batch) bool,
) (events.Batch, error) {
	m := p.meter()
	defer m.clear()
	batch := events.Batch{ID: id, States: map[events.State]int{}}
	err := client.Poll(ctx, func() (bool, error) {
		now, _, err := reader.Batch(ctx, id)
		if err != nil {
			return false, err
		}
		batch = now
		batch.Final = now.Final && now.Total >= expect
		if over(batch) {
			return true, nil
		}
		reason, err := p.verifyingIn(ctx, reader, batch)
		m.show(ended(batch.States), max(expect, batch.Size, batch.Total),
			words("  ", tally(statesWithUnseen(batch, expect)), string(reason)))
		return false, err
	})
	return batch, err
}

// ended counts the requests in final states.
func ended(states map[events.State]int) (n int) {
	for state, requests := range states {
		if state.Final() {
			n += requests
		}
	}
	return n
}

// statesWithUnseen also counts the requests that a batch is still to get.
func statesWithUnseen(batch events.Batch, expect int) map[events.State]int {
	states := map[events.State]int{}
	maps.Copy(states, batch.States)
	if missing := max(expect, batch.Size) - batch.Total; missing > 0 {
		states[unseen] = missing
	}
	return states
}

func (p *program) sayTally(batch events.Batch) {
	p.say("batch %s: %s", safe(batch.ID),
		cmp.Or(tallyWithResults(statesWithUnseen(batch, 0), batch.Verifications), "no requests"))
}

// failuresOf returns the requests of a batch that have ended badly, and that a query selects. It
// stops reading once it has as many as the batch's counts say. Some failures of a message with tables
// have no request of their own, and for those it returns the message's.
func failuresOf(
	ctx context.Context, reader status.Reader, batch events.Batch, q status.Query,
) ([]events.Request, error) {
	bad := append(status.StatesOf(records.Failed), events.StateCancelled)
	if len(q.States) > 0 {
		bad = slices.DeleteFunc(bad, func(s events.State) bool { return !slices.Contains(q.States, s) })
	}
	expected := 0
	for _, state := range bad {
		expected += batch.States[state]
	}
	q.Batch, q.States = batch.ID, bad
	failed, err := reader.Members(ctx, q, min(expected, maxFound), events.MaxBatchSize)
	if err != nil || len(failed) == expected {
		return failed, err
	}
	parent, _, err := reader.Request(ctx, batch.ID)
	if len(parent.Tables) > 0 && parent.EndedBadly() {
		failed = append(failed, parent)
	}
	return failed, err
}
