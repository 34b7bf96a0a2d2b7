package cli

import (
	"cmp"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

// nextSteps is the part of a wait's result that says what to run.
type nextSteps struct {
	RetryCommand string `json:"retryCommand,omitempty"`
	// ResubmitCommand is set if a result is partial, and the command line says which rows were asked for.
	ResubmitCommand string `json:"resubmitCommand,omitempty"`
}

func (p *program) resubmitCommand(from *selection.Submission, partial []events.Request) string {
	args := from.Again(partial)
	if args == nil {
		return ""
	}
	return p.commandLine("submit", append(args, "--force", "--verify", "--wait")...)
}

// conclude says what the verifications mean and what to run next, and returns the error that ends a wait.
func (p *program) conclude(o client.Outcome, next nextSteps, missed, total int) error {
	for _, v := range o.Findings {
		p.Note("%s", prose.Join(": ", string(v.Result), v.Message))
	}
	if found := slices.Concat(o.Having(events.VerificationPartial), o.Having(events.VerificationEmpty)); len(found) > 0 {
		p.Note("To see the filter to try at the source: %s", p.commandLine("status", status.IDArguments(found[0].ID)...))
	}
	if next.ResubmitCommand != "" {
		p.Note("To read the rows again: %s", next.ResubmitCommand)
	}
	if n := len(o.Having("")); n > 0 {
		p.Note("No verification was asked for when %s first arrived, and none can be added. "+
			"Submit the rows again with --verify and a new ID.", prose.Count(n, "request"))
	}
	switch {
	case missed > 0:
		return exit(exitNotDone, "%d of %s did not complete%s", missed, prose.Count(total, "request"), retryAdvice(o, next))
	case o.MustVerify && o.Confirmed < o.Completed:
		return exit(exitUnconfirmed, "%d of %s completed without being confirmed in the destination",
			o.Completed-o.Confirmed, prose.Count(o.Completed, "request"))
	}
	return nil
}

func retryAdvice(o client.Outcome, next nextSteps) (advice string) {
	if slices.ContainsFunc(o.Failed, func(r events.Request) bool { return r.State == events.StateRejected }) {
		advice = "\nA rejected request never ran, and cannot be retried: correct it, and submit it again."
	}
	if len(o.Retried) > 0 {
		states := map[events.State]int{}
		for _, retry := range o.Retried {
			states[retry.State]++
		}
		advice += "\nRetried since: " + prose.Tally(states) + "."
	}
	if next.RetryCommand != "" {
		advice += "\nTo retry what is left undone: " + next.RetryCommand
	}
	return advice
}

// sayOutcome prints first the requests that did not fail, and last those that did.
func (p *program) sayOutcome(result submitted, others []events.Request, states map[events.State]int, total int) {
	shown := map[string]bool{}
	for _, r := range others {
		p.Say("%s", describe.Request(r, nil))
		shown[r.ID] = true
	}
	if total > 1 {
		results := client.Results(result.Requests)
		for _, batch := range result.Batches {
			for kind, n := range batch.Verifications {
				results[kind] += n
			}
		}
		p.Say("%s: %s", prose.Count(total, "request"), describe.States(states, results))
	}
	unconfirmed := slices.DeleteFunc(slices.Clone(result.Unconfirmed), func(r events.Request) bool { return shown[r.ID] })
	p.sayRequests("", console.Yellow, unconfirmed, nil)
	p.sayRequests("", console.Red, result.Failed, result.Retried)
}

func (p *program) sayTally(batch events.Batch) {
	p.Say("batch %s: %s", batch.ID,
		cmp.Or(describe.States(statesWithUnseen(batch, 0), batch.Verifications), "no requests"))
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

func (p *program) sayRequests(indent string, s console.Style, requests []events.Request, retried status.Retried) {
	for _, r := range requests[:min(len(requests), maxRequestsShown)] {
		p.Say("%s%s", indent, p.Paint(s, describe.Request(r, retried)))
	}
	if more := len(requests) - maxRequestsShown; more > 0 {
		p.Say("%sand %d more, which --json lists", indent, more)
	}
}
