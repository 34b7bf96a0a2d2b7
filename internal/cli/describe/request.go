// Package describe puts requests and comparisons into the command line's words. It prints nothing.
package describe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

// MaxListed bounds the lines of any list meant for a person.
const MaxListed = 20

// Unseen is shown in place of a state, for a request that is not stored.
const Unseen = "not seen yet"

// Table names a request's table, or the first few of its names and patterns.
func Table(r events.Request) string {
	const shown = 3
	if len(r.Tables) > shown {
		return strings.Join(r.Tables[:shown], ",") + ",…"
	}
	return cmp.Or(strings.Join(r.Tables, ","), r.Table, r.Object)
}

// Parts shows the progress of a request that has several parts, or tables.
func Parts(r events.Request) string {
	switch {
	case r.HasTables():
		return fmt.Sprintf("%d/%d tables", r.Progress.Done, r.Progress.Total)
	case r.Progress.Total < 2:
		return ""
	default:
		return fmt.Sprintf("%d/%d parts", r.Progress.Done, r.Progress.Total)
	}
}

// Why gives all that an event says about why a request is where it is.
func Why(r events.Request) string {
	texts := []string{prose.Join(": ", string(r.Reason), r.Message)}
	// That one has its own advice.
	if r.Reason == events.ReasonColumnNotFound && !strings.HasPrefix(r.Message, "rangeColumns") {
		texts[0] = strings.TrimSuffix(texts[0], ".") +
			". Correct the name and send it again: backfiller tables --json lists the columns."
	}
	for _, e := range r.Errors {
		texts = append(texts, "Datastream said: "+e.Message)
	}
	if r.CancelledBy != "" {
		texts = append(texts, prose.Join(": ", "Cancelled by "+r.CancelledBy, r.CancelNote)+".")
	}
	if r.DuplicateOf != "" {
		texts = append(texts, "It shares the job of "+r.DuplicateOf+".")
	}
	for _, warning := range r.Warnings {
		texts = append(texts, prose.Join(" ", "Warning "+string(warning)+":", warnings[warning]))
	}
	return prose.Join(" ", texts...)
}

var warnings = map[events.Warning]string{
	events.WarningRepeated:   "the same rows were repaired within the last day.",
	events.WarningAppendOnly: "the destination gets a second copy of each row.",
	events.WarningColumnsUnknown: "the table's columns could not be learnt, " +
		"so names and values go as written and may select other rows, or none. " +
		"Check the rows in the destination, and run backfiller doctor to check discovery.",
	events.WarningSessionZone: "a timestamp without an offset meets a column with a zone, " +
		"so the source reads it in its own session's zone, which may not be yours. " +
		"Give each an offset, such as +00:00.",
	events.WarningBinaryColumn: "a binary column is compared with a string, which the source may read as other bytes. " +
		"Check the rows in the destination, or select them by another column.",
}

// Verification is such as "partial: 2 of 3 rows refreshed, 1 key missing", or empty if there is none.
func Verification(r events.Request) string {
	switch v := r.Verification; {
	case v == nil:
		return ""
	case v.Result == events.VerificationUnchecked:
		return prose.Join(": ", string(v.Result), string(v.Reason), v.Message)
	case v.Result == events.VerificationEmpty:
		return string(v.Result) + ": no row fits the filter"
	default:
		text := fmt.Sprintf("%s: %s of %s refreshed", v.Result, prose.Number(v.Refreshed), prose.Count(v.Rows, "row"))
		if v.MissingKeys > 0 {
			text += ", " + prose.Count(v.MissingKeys, "key") + " missing"
		}
		return text
	}
}

// Details is all but a request's ID and state.
func Details(r events.Request) string {
	return prose.Join("  ", Table(r), Parts(r), Verification(r), Why(r))
}

// Request is one line on a request, and on its furthest retry if retried has one.
func Request(r events.Request, retried status.Retried) string {
	text := r.ID + ": " + prose.Join("  ", string(cmp.Or(r.State, Unseen)), Details(r))
	if retry, found := retried[r.ID]; found {
		text += fmt.Sprintf("  Retried as %s: %s.", retry.ID, retry.State)
	}
	return text
}

// States is such as "3 completed (2 confirmed, 1 partial), 1 failed".
func States(states map[events.State]int, results map[events.VerificationResult]int) string {
	if len(results) == 0 {
		return prose.Tally(states)
	}
	completed := string(events.StateCompleted)
	return strings.Replace(prose.Tally(states), completed, completed+" ("+prose.Tally(results)+")", 1)
}

// StateStyle is the colour of a state.
func StateStyle(state events.State) console.Style {
	switch {
	case state == events.StateCompleted:
		return console.Green
	case state.Final():
		return console.Red
	default:
		return console.Yellow
	}
}

// PauseScope says what a pause covers, by full names.
func PauseScope(s events.Scope) string {
	return status.ScopeName(s, func(name string) string { return name })
}
