package describe

import (
	"fmt"
	"math"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/prose"
)

// flagAdvice names the flag that helps, for each reason that has one. The comparison itself knows no flags.
var flagAdvice = map[events.ComparisonReason]string{
	events.ComparisonNoKey:              "If some columns are unique together, name them with --key-columns",
	events.ComparisonNoCopy:             "--destination-table can name the copy",
	events.ComparisonNotBigQuery:        "If its rows end up in a database, name that with --destination",
	events.ComparisonSourceMismatch:     "Check --source",
	events.ComparisonOverBudget:         "To pay for it, raise --max-bytes",
	events.ComparisonColumnsNotCompared: "To do without a column, name it with --skip-columns",
	events.ComparisonCopyBehind:         "--max-lag says how long to wait",
	events.ComparisonLagUnknown:         "If you know how far the copy lags, give that as --settle",
}

// Advised adds to a result's message what to do on the command line.
func Advised(r events.Comparison) events.Comparison {
	advice := flagAdvice[r.Reason]
	switch {
	case r.Reason == events.ComparisonRowsUndecided && r.Evidence == events.EvidenceSettle && r.Undecided > 0:
		advice = "If the copy lags by more than --settle, raise that"
	case r.Reason == events.ComparisonPermissionDenied && strings.Contains(r.Message, "bigquery.jobUser"):
		advice = "--billing-project can name another project for the queries"
	}
	r.Message = prose.Join(". ", r.Message, advice)
	if r.Unconfirmed > 0 {
		r.Message = "this is how it stood before the repair, since it could not be compared again: " + r.Message
	}
	return r
}

// NotRepaired says why a comparison repaired no row, or is empty.
func NotRepaired(r events.Comparison) string {
	return Withheld("Not repaired", "To repair it all the same, add", r.NotRepaired, r.Repairable(), r.TableRows)
}

// NotDeleted says why a table gets no statement in a script of deletes, or is empty.
func NotDeleted(causes []events.Cause, rows, tableRows int64) string {
	return Withheld("No statement is written", "For one, add", causes, rows, tableRows)
}

// Withheld says why rows are left alone, and which flags change that.
func Withheld(outcome, remedy string, causes []events.Cause, rows, tableRows int64) string {
	if len(causes) == 0 {
		return ""
	}
	var messages, flags []string
	for _, c := range causes {
		messages = append(messages, c.Message)
		switch c.Reason {
		case events.ComparisonRepresentation:
			flags = append(flags, "--insist")
		case events.ComparisonOverLimit:
			flags = append(flags, fmt.Sprintf("--max-repair-percent %g", math.Ceil(compare.Percent(rows, tableRows))))
		case events.ComparisonSourceUnproven:
			flags = append(flags, "--repair")
		}
	}
	text := outcome + ": " + strings.Join(messages, "; ") + "."
	if len(flags) < len(causes) {
		return text
	}
	return text + " " + remedy + " " + strings.Join(flags, " ") + "."
}
