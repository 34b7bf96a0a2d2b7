package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

// failures is the part of a wait's result that says what went wrong.
type failures struct {
	// Failed has the requests that ended without completing. It is nil unless they were waited for.
	Failed []events.Request `json:"failed,omitzero"`
	// Retried tells what has become of those since.
	Retried      status.Retried `json:"retried,omitempty"`
	RetryCommand string         `json:"retryCommand,omitempty"`
}

func (f *failures) readRetries(ctx context.Context, reader status.Reader, requests []events.Request) error {
	retried, err := reader.Retried(ctx, requests...)
	if f.Retried == nil {
		f.Retried = status.Retried{}
	}
	maps.Copy(f.Retried, retried)
	return err
}

// verdict returns the error that ends a wait, unless no request was missed.
func (f failures) verdict(missed, total int) error {
	if missed == 0 {
		return nil
	}
	advice := ""
	if slices.ContainsFunc(f.Failed, func(r events.Request) bool { return r.State == events.StateRejected }) {
		advice = "\nA rejected request never ran, and cannot be retried: correct it, and submit it again."
	}
	if len(f.Retried) > 0 {
		states := map[events.State]int{}
		for _, retry := range f.Retried {
			states[retry.State]++
		}
		advice += "\nRetried since: " + tally(states) + "."
	}
	if f.RetryCommand != "" {
		advice += "\nTo retry what is left undone: " + f.RetryCommand
	}
	return exit(exitNotDone, "%d of %s did not complete%s", missed, count(total, "request"), advice)
}

// follow waits for requests, and prints the result with their outcomes. It returns nil if all completed
// and, with --verify, are confirmed. from is the submission that submit made, and nil for other commands.
func (p *program) follow(
	ctx context.Context, reader status.Reader, all client.Tracked, result submitted, from *submission,
) error {
	outcome := p.await(ctx, reader, all)
	result.Requests, result.Failed = all.Requests(), []events.Request{}
	var others, toRetry []events.Request
	for _, w := range all {
		var failed []events.Request
		if w.Members.ID != "" && ctx.Err() == nil {
			var err error
			failed, err = failuresOf(ctx, reader, w.Members, status.Query{})
			outcome = cmp.Or(outcome, err, result.addBatch(ctx, reader, &w.Members, p.verify.isTrue()))
		}
		if w.Members.ID != "" {
			result.Batches = append(result.Batches, w.Members)
		} else {
			result.addRequest(w.Request, p.verify.isTrue())
		}
		if len(failed) == 0 && w.EndedBadly() {
			failed = []events.Request{w.Request}
		} else if !slices.Contains(client.IDs(failed), w.ID) {
			others = append(others, w.Request)
		}
		if ctx.Err() == nil {
			outcome = cmp.Or(outcome, result.readRetries(ctx, reader, failed))
		}
		result.Failed = append(result.Failed, failed...)
		if slices.ContainsFunc(failed, result.Retried.NeedsRetry) {
			toRetry = append(toRetry, w.Request)
		}
	}
	if len(toRetry) > 0 {
		result.RetryCommand = p.commandLine("retry", p.withVerify(retryArguments(toRetry)...)...)
	}
	if from != nil {
		result.ResubmitCommand = p.resubmitCommand(from, result.having(events.VerificationPartial))
	}
	states, total := statesOfTables(all)
	return cmp.Or(p.result(result, func() {
		for _, r := range others {
			p.say("%s", standing(r))
		}
		if total > 1 {
			p.say("%s: %s", count(total, "request"), tallyWithResults(states, result.results()))
		}
		shown := map[string]bool{}
		for _, r := range others {
			shown[r.ID] = true
		}
		p.sayRequests("", yellow,
			slices.DeleteFunc(slices.Clone(result.Unconfirmed), func(r events.Request) bool { return shown[r.ID] }), nil)
		p.sayRequests("", red, result.Failed, result.Retried)
	}), outcome, result.verdict(max(len(result.Failed), total-states[events.StateCompleted]), total),
		p.concludeVerifying(result.verifications))
}

// results counts the verifications of the requests and of their tables.
func (s submitted) results() map[events.VerificationResult]int {
	results := countResults(s.Requests)
	for _, batch := range s.Batches {
		for result, n := range batch.Verifications {
			results[result] += n
		}
	}
	return results
}

// retryArguments names a few requests one by one, and many by their batch if they share one.
func retryArguments(requests []events.Request) []string {
	const few = 5
	if batch := requests[0].Batch; len(requests) > few && batch != "" &&
		!slices.ContainsFunc(requests, func(r events.Request) bool { return r.Batch != batch }) {
		return []string{"--batch", batch}
	}
	return status.IDArguments(client.IDs(requests)...)
}

// maxRequestsShown is far more than a screen holds, so that a log keeps all but a flood.
const maxRequestsShown = 200

func (p *program) sayRequests(indent string, s style, requests []events.Request, retried status.Retried) {
	for _, r := range requests[:min(len(requests), maxRequestsShown)] {
		p.say("%s%s", indent, p.paint(s, standingWithRetry(r, retried)))
	}
	if more := len(requests) - maxRequestsShown; more > 0 {
		p.say("%sand %d more, which --json lists", indent, more)
	}
}
