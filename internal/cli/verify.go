package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/store/status"
)

func (p *program) addVerifyFlag(c *cobra.Command, usage string) {
	c.Flags().VarPF(&p.verify, "verify", "", usage).NoOptDefVal = "true"
}

// verifyUsage is for a command that sends requests.
func verifyUsage(byDefault string) string {
	return "look for the rows in BigQuery afterwards; with --wait, exit 6 unless they are confirmed (default: " +
		byDefault + ")"
}

// withVerify adds --verify to the arguments of a command that is suggested, if this one was given it.
func (p *program) withVerify(args ...string) []string {
	if p.verify.isTrue() {
		return append([]string{"--verify"}, args...)
	}
	return args
}

// allowForVerifying lengthens the default timeout, which would otherwise pass before any result but
// confirmed could come.
func (p *program) allowForVerifying(w *waiting) {
	if p.verify.isTrue() && !p.flags.Changed("timeout") {
		w.timeout += config.Defaults().VerifyWait
	}
}

func confirmed(r events.Request) bool {
	return r.Verification != nil && r.Verification.Result == events.VerificationConfirmed
}

// verifications is the part of a wait's result that says which repairs are in doubt.
type verifications struct {
	// Unconfirmed has the completed requests with another result than confirmed, and with --verify
	// those that have none.
	Unconfirmed []events.Request `json:"unconfirmed,omitempty"`
	// ResubmitCommand is set if a result is partial, and the command line says which rows were asked for.
	ResubmitCommand string `json:"resubmitCommand,omitempty"`

	completed, confirmed int
	// explanations has what the results mean, each once.
	explanations []string
}

// addRequest counts a request that has no tables. If required, it is a fault to have no result.
func (v *verifications) addRequest(r events.Request, required bool) {
	if r.State != events.StateCompleted {
		return
	}
	v.completed++
	if confirmed(r) {
		v.confirmed++
	}
	v.keep(r, required)
}

func (v *verifications) keep(r events.Request, required bool) {
	if !confirmed(r) && (required || r.Verification != nil) {
		v.Unconfirmed = append(v.Unconfirmed, r)
	}
	// An unchecked result has its message on its own line, since that differs from table to table.
	if found := r.Verification; found != nil && found.Result != events.VerificationUnchecked {
		if text := words(": ", string(found.Result), found.Message); !slices.Contains(v.explanations, text) {
			v.explanations = append(v.explanations, text)
		}
	}
}

// addBatch counts the completed requests of a batch. It reads them only if the batch's own counts
// leave a doubt, and gives it those counts if it has none, as when its size is unknown.
func (v *verifications) addBatch(
	ctx context.Context, reader status.Reader, batch *events.Batch, required bool,
) (err error) {
	completed, counted := batch.States[events.StateCompleted], len(batch.Verifications) > 0
	var members []events.Request
	if (required || counted) && batch.Verifications[events.VerificationConfirmed] < completed {
		members, err = reader.Members(ctx, completedIn(batch.ID), min(completed, maxFound), maxFound)
	}
	for _, r := range members {
		v.keep(r, required)
	}
	if !counted {
		batch.Verifications = countResults(members)
	}
	v.completed, v.confirmed = v.completed+completed, v.confirmed+batch.Verifications[events.VerificationConfirmed]
	return err
}

func completedIn(batch string) status.Query {
	return status.Query{Batch: batch, States: []events.State{events.StateCompleted}}
}

func countResults(requests []events.Request) map[events.VerificationResult]int {
	results := map[events.VerificationResult]int{}
	for _, r := range requests {
		if r.Verification != nil {
			results[r.Verification.Result]++
		}
	}
	return results
}

// having returns the unconfirmed requests with a result.
func (v *verifications) having(result events.VerificationResult) []events.Request {
	return slices.DeleteFunc(slices.Clone(v.Unconfirmed), func(r events.Request) bool {
		return r.Verification == nil || r.Verification.Result != result
	})
}

// concludeVerifying says what the results mean and what to run next. With --verify, it returns an
// error unless every completed request is confirmed.
func (p *program) concludeVerifying(v verifications) error {
	for _, text := range v.explanations {
		p.note("%s", safe(text))
	}
	partial := v.having(events.VerificationPartial)
	if unconfirmed := slices.Concat(partial, v.having(events.VerificationEmpty)); len(unconfirmed) > 0 {
		p.note("To see the filter to try at the source: %s",
			safe(p.commandLine("status", status.IDArguments(unconfirmed[0].ID)...)))
	}
	if v.ResubmitCommand != "" {
		p.note("To read the rows again: %s", safe(v.ResubmitCommand))
	}
	if n := len(slices.DeleteFunc(slices.Clone(v.Unconfirmed),
		func(r events.Request) bool { return r.Verification != nil })); n > 0 {
		p.note("No verification was asked for when %s first arrived, and none can be added. "+
			"Submit the rows again with --verify and a new ID.", count(n, "request"))
	}
	if !p.verify.isTrue() || v.confirmed >= v.completed {
		return nil
	}
	return exit(exitUnconfirmed, "%d of %s completed without being confirmed in the destination", v.completed-v.confirmed,
		count(v.completed, "request"))
}

// verifyingIn returns VERIFYING if that is the reason of one of a batch's first requests. A batch's
// counts have no reasons, so this costs a page of reads, which only --verify spends.
func (p *program) verifyingIn(ctx context.Context, reader status.Reader, batch events.Batch) (events.Reason, error) {
	if !p.verify.isTrue() || batch.States[events.StateActive] == 0 {
		return "", nil
	}
	active, err := reader.Members(ctx, status.Query{Batch: batch.ID, States: []events.State{events.StateActive}},
		status.PageSize, status.PageSize)
	if slices.ContainsFunc(active, func(r events.Request) bool { return r.Reason == events.ReasonVerifying }) {
		return events.ReasonVerifying, err
	}
	return "", err
}

// verificationOf is such as "partial: 2 of 3 rows refreshed, 1 key missing", or empty if there is none.
func verificationOf(r events.Request) string {
	switch v := r.Verification; {
	case v == nil:
		return ""
	case v.Result == events.VerificationUnchecked:
		return words(": ", string(v.Result), string(v.Reason), v.Message)
	case v.Result == events.VerificationEmpty:
		return string(v.Result) + ": no row fits the filter"
	default:
		missing := ""
		if v.MissingKeys > 0 {
			missing = count(int(v.MissingKeys), "key") + " missing"
		}
		return words(", ",
			fmt.Sprintf("%s: %s of %s refreshed", v.Result, grouped(int(v.Refreshed)), count(int(v.Rows), "row")), missing)
	}
}

// verificationFacts are the rows that status shows of a request's verification.
func verificationFacts(r events.Request) [][]string {
	v := r.Verification
	if v == nil {
		return nil
	}
	facts := [][]string{{"verification", verificationOf(r)}}
	if v.Result != events.VerificationUnchecked {
		facts = append(facts, []string{"", v.Message})
	}
	if v.BytesBilled > 0 {
		facts = append(facts, []string{
			"billed", strconv.FormatFloat(float64(v.BytesBilled)/(1<<20), 'f', 0, 64) +
				" MiB, for queries that other requests may have shared",
		})
	}
	return facts
}

// tallyWithResults is such as "3 completed (2 confirmed, 1 partial), 1 failed".
func tallyWithResults(states map[events.State]int, results map[events.VerificationResult]int) string {
	if len(results) == 0 {
		return tally(states)
	}
	completed := string(events.StateCompleted)
	return strings.Replace(tally(states), completed, completed+" ("+tally(results)+")", 1)
}
