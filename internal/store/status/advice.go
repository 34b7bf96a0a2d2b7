package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
)

// Advice is the next step for a person. It is zero if none is called for.
type Advice struct {
	Text string `json:"text"`
	// Command is what follows the program's name, if a command takes the step.
	Command []string `json:"command,omitempty"`
	// Overtaken is true if retries or corrections have done, or are doing, what the request's own message asks for.
	Overtaken bool `json:"overtaken,omitempty"`
}

// Advise says what to do about a request. For a message with tables, it reads up to so many of them.
func (r Reader) Advise(ctx context.Context, d Detail, mostTables int) (Advice, error) {
	switch {
	case !d.EndedBadly():
		return Advice{}, nil
	case d.HasTables():
		return r.adviseOnTables(ctx, d, mostTables)
	case d.State == events.StateRejected:
		return adviseCorrection(d), nil
	case !d.Retryable:
		return Advice{Text: WhyNoRetry(d)}, nil
	}
	tx := r.view(ctx)
	return adviseRetry(d, r.furthestRetry(tx, d.ID)), tx.Err()
}

func adviseCorrection(d Detail) Advice {
	advice := Advice{Text: "It never ran. Correct it, and submit it again: its ID is free."}
	if d.Reason == events.ReasonColumnNotFound || d.Reason == events.ReasonTableNotFound {
		advice.Text += " To see the stream's tables and their columns:"
		advice.Command = []string{"tables", "--stream", d.Stream, "--json"}
	}
	return advice
}

func adviseRetry(d Detail, retry *events.Retry) Advice {
	command := append([]string{"retry"}, IDArguments(d.ID)...)
	switch {
	case retry == nil:
		return Advice{Text: "To run what is left:", Command: command}
	case retry.State == events.StateCompleted:
		return Advice{Text: fmt.Sprintf("Nothing is left to do: its retry %s has completed.", retry.ID), Overtaken: true}
	case !retry.State.Final():
		return Advice{Text: fmt.Sprintf("Wait for its retry %s, which is %s.", retry.ID, retry.State), Overtaken: true}
	}
	text := fmt.Sprintf("Its retry %s has ended as %s. To run what is left:", retry.ID, retry.State)
	return Advice{Text: text, Command: command}
}

// tablesLeft counts those of a message that have not completed, by what each needs.
type tablesLeft struct{ retry, correction, patience int }

func (left *tablesLeft) add(table events.ListedRequest) {
	state := table.State
	if table.Retry != nil {
		state = table.Retry.State
	}
	switch {
	case state == events.StateCompleted:
	case state == events.StateRejected:
		left.correction++
	case state.Final():
		left.retry++
	default:
		left.patience++
	}
}

func (r Reader) adviseOnTables(ctx context.Context, d Detail, most int) (Advice, error) {
	q := Query{Batch: d.ID, PageSize: most}
	for _, outcome := range []records.Outcome{records.Failed, records.Cancelled, records.Unfinished} {
		q.States = append(q.States, StatesOf(outcome)...)
	}
	var left tablesLeft
	for read := 0; read == 0 || read < most && q.PageToken != ""; read += MaxListSize {
		page, err := r.List(ctx, q)
		if err != nil {
			return Advice{}, err
		}
		for _, table := range page.Requests {
			left.add(table)
		}
		q.PageToken = page.NextPageToken
	}
	batch, err := r.BatchProgress(ctx, d.ID)
	switch {
	case err != nil:
		return Advice{}, err
	case left.retry > 0:
		return Advice{Text: "To run what is left:", Command: []string{"retry", "--batch", d.ID}}, nil
	case left.correction > 0:
		return Advice{
			Text:    "Its rejected tables never ran. Correct each, and submit it again under its ID. To see why:",
			Command: []string{"list", "--batch", d.ID, "--state", string(events.StateRejected)},
		}, nil
	case q.PageToken != "":
		return Advice{
			Text:    "The latest of its tables to fail have been retried. To look at them all:",
			Command: append([]string{"status"}, IDArguments(d.ID)...),
		}, nil
	case batch.Unlisted > 0 || batch.Total < d.Progress.Total:
		return Advice{Text: "Some of its tables have no request to retry. Submit those with a new ID."}, nil
	case left.patience > 0:
		return Advice{Text: "Wait for the tables that have been retried or corrected.", Overtaken: true}, nil
	}
	return Advice{Text: "Nothing is left to do: each of its tables has completed since.", Overtaken: true}, nil
}

// WhyNoRetry is for a request that is not retryable, or for the zero value if there is none.
func WhyNoRetry(d Detail) string {
	switch {
	case d.State == "":
		return "No request or batch has this ID. It may be on its way, or past its retention."
	case !d.Final:
		return "It has not ended. Wait for it, or cancel it first."
	case d.State == events.StateCompleted:
		return "It completed. To read its rows again, submit it with a new ID."
	case d.State == events.StateRejected:
		return "It was rejected with " + string(d.Reason) + ", and never ran. Correct it, and submit it again."
	case d.HasTables():
		return "Some of its tables have no request to retry. Submit those with a new ID. " + d.Message
	case len(d.Tables) > 0:
		return "It ended before its tables were listed. Submit it again with a new ID."
	default:
		return "Its filter was not kept, as it never is for a request that ended under release 1. " +
			"Submit it again with a new ID."
	}
}

// AdviseOnTable says what to do about an audited table. The standing's own message has the cause.
func AdviseOnTable(s events.TableStanding) Advice {
	now := []string{"audit", "run", "--policy", "FILE", "--now", "--table", s.Table}
	switch s.Standing {
	case events.StandingDiffer:
		return Advice{
			Text:    "Look at the wrong rows. The same command can repair them, or write a script for those that are extra:",
			Command: []string{"diff", "--comparison", s.Comparison, "--source", "URL", "--show-values"},
		}
	case events.StandingUnknown:
		return Advice{Text: "Remove the cause, and the audit tries again by itself. To have it do so at once:", Command: now}
	case events.StandingOverdue:
		return Advice{
			Text:    "Check that the audit runs, and that a cycle fits its hours and its budget:",
			Command: []string{"audit", "plan", "--policy", "FILE"},
		}
	case events.StandingNotCovered:
		return Advice{Text: "Give it a rule in the policy, with every or with skip."}
	default:
		return Advice{}
	}
}

// IDArguments writes IDs as a command's arguments, so that none passes for a flag.
func IDArguments(ids ...string) []string {
	if slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, "-") }) {
		return append([]string{"--"}, ids...)
	}
	return ids
}
