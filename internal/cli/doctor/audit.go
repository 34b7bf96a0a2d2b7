package doctor

import (
	"context"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/status"
)

// audit goes by what the runs have stored. That shows the job, its schedule, its permissions, its secrets and its
// network at work, wherever it runs.
func (d Deployment) audit(ctx context.Context) (found []Finding) {
	const checkJob = "Check that its Cloud Scheduler job is not paused, and read the log of its Cloud Run job."
	if d.Store == nil {
		return nil
	}
	l, err := ledger.Read(ctx, d.Store)
	switch {
	case err != nil:
		return failedRecord("the audit's records", err)
	case l.LastRun.IsZero() && d.HasAudit:
		return []Finding{Problem.say("No audit has run.").fix("Submit the build of its image. %s", checkJob)}
	case l.LastRun.IsZero():
		return nil
	}
	last := l.LastRun.UTC().Format(time.RFC3339)
	if d.Now().Sub(l.LastRun) > ledger.Stopped {
		found = append(found, Problem.say("The audit has not run since %s.", last).fix(checkJob))
	}
	list := status.NewTableList(l, l.Standings(d.Now()))
	for _, p := range list.Problems {
		found = append(found, Problem.say("The audit has trouble with %s. %s", p.Stream, p.Message).
			fix("Check the stream's name in the policy, and that its project is among stream_projects."))
	}
	return orOK(append(found, auditedTables(list)...), "The audit last ran at %s, and has %d tables.",
		last, len(list.Tables))
}

// setUpReasons are those that a deployment causes, and not a table.
var setUpReasons = map[events.ComparisonReason]string{
	events.ComparisonPermissionDenied: "Add the copy's dataset to the audit's datasets, and check the source's grants.",
	events.ComparisonLagUnknown:       "Let the audit's account read the stream's metrics, or give the stream a settle.",
	events.ComparisonReadFailed:       "Check the source's URL, and the job's way into its network.",
	events.ComparisonSourceMismatch:   "Put the URL of the stream's own source into its secret.",
	events.ComparisonRepairNotSent:    "Let the audit's account publish to the requests topic.",
}

func auditedTables(list events.TableList) (found []Finding) {
	reported := map[events.ComparisonReason]bool{}
	for _, s := range list.Tables {
		if fix := setUpReasons[s.Reason]; fix != "" && !reported[s.Reason] {
			reported[s.Reason] = true
			found = append(found, Problem.say("%s has no verdict: %s: %s.", s.Table, s.Reason, s.Message).fix("%s", fix))
		}
	}
	for _, standing := range []events.Standing{events.StandingDiffer, events.StandingOverdue, events.StandingNotCovered} {
		if n := list.Standings[standing]; n > 0 {
			found = append(found, Warning.say("Tables that stand as %s: %d.", status.StandingName(standing), n).
				fix("backfiller audit report says which, and why."))
		}
	}
	return found
}
