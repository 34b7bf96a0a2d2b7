package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// maxNoteShown is how many characters of a note a list shows.
const maxNoteShown = 60

// tableOf names a request's table, or the first few of its names and patterns.
func tableOf(r events.Request) string {
	const shown = 3
	if len(r.Tables) > shown {
		return strings.Join(r.Tables[:shown], ",") + ",…"
	}
	return cmp.Or(strings.Join(r.Tables, ","), r.Table, r.Object)
}

// parts shows the progress of a request that has several parts, or tables.
func parts(r events.Request) string {
	switch {
	case r.HasTables():
		return fmt.Sprintf("%d/%d tables", r.Progress.Done, r.Progress.Total)
	case r.Progress.Total < 2:
		return ""
	default:
		return fmt.Sprintf("%d/%d parts", r.Progress.Done, r.Progress.Total)
	}
}

// currentPart says which of several parts a job is reading, if one is.
func currentPart(r events.Request) string {
	if r.State != events.StatePending && r.State != events.StateActive || len(r.Tables) > 0 ||
		r.Progress.Total < 2 || r.Reason != "" {
		return ""
	}
	return fmt.Sprintf("reading part %d", min(r.Progress.Done+1, r.Progress.Total))
}

// explain gives all that an event says about why a request is where it is.
func explain(r events.Request) string {
	texts := []string{words(": ", string(r.Reason), r.Message)}
	// That one has its own advice.
	if r.Reason == events.ReasonColumnNotFound && !strings.HasPrefix(r.Message, "rangeColumns") {
		texts[0] = strings.TrimSuffix(texts[0], ".") +
			". Correct the name and send it again: backfiller tables --json lists the columns."
	}
	for _, e := range r.Errors {
		texts = append(texts, "Datastream said: "+e.Message)
	}
	if r.CancelledBy != "" {
		texts = append(texts, words(": ", "Cancelled by "+r.CancelledBy, r.CancelNote)+".")
	}
	if r.DuplicateOf != "" {
		texts = append(texts, "It shares the job of "+r.DuplicateOf+".")
	}
	for _, warning := range r.Warnings {
		texts = append(texts, words(" ", "Warning "+string(warning)+":", warnings[warning]))
	}
	return words(" ", texts...)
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

// standing is one line on a request.
func standing(r events.Request) string {
	return safe(r.ID + ": " +
		words("  ", string(cmp.Or(r.State, unseen)), tableOf(r), parts(r), verificationOf(r), explain(r)))
}

// standingWithRetry adds how the request's furthest retry stands, if it has had one.
func standingWithRetry(r events.Request, retried status.Retried) string {
	retry, found := retried[r.ID]
	if !found {
		return standing(r)
	}
	return standing(r) + safe(fmt.Sprintf("  Retried as %s: %s.", retry.ID, retry.State))
}

// tally sums up a batch, such as "3 completed, 1 queued".
func tally[Kind ~string](counts map[Kind]int) string {
	var texts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		texts = append(texts, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	return words(", ", texts...)
}

// commandLine writes a command to paste into a shell. It finds the same deployment as this run did.
func (p *program) commandLine(command string, args ...string) string {
	line := []string{"backfiller", command}
	for _, flag := range []string{"project", "deployment-project", "database", "requests-topic"} {
		if f := p.flags.Lookup(flag); f != nil && f.Changed &&
			(flag != "requests-topic" || command == "retry" || command == "submit") {
			line = append(line, "--"+flag, status.ShellQuote(f.Value.String()))
		}
	}
	for _, arg := range args {
		line = append(line, status.ShellQuote(arg))
	}
	return strings.Join(line, " ")
}

func (p *program) ago(t time.Time) string {
	return max(0, p.now().Sub(t)).Round(time.Second).String() + " ago"
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// retryOutcome says how a retry stands. It names the next one, or a failure would pass for the last word.
func retryOutcome(id string, retry status.Detail) string {
	outcome := words(": ", id, string(retry.State))
	if n := len(retry.Retries); n > 0 {
		outcome += ", then as " + retry.Retries[n-1]
	}
	return outcome
}

func scopeOf(s events.Scope) string {
	return status.ScopeName(s, func(name string) string { return name })
}
