package page

import (
	"cmp"
	"fmt"
	"html/template"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

func formats() template.FuncMap {
	return template.FuncMap{
		"runs": runs, "plain": plain, "base": path.Base, "join": strings.Join, "number": prose.Number[int],
		"count": prose.Count[int], "number64": prose.Number[int64], "size": prose.Size, "counted": counted,
		"results": status.Verifications, "resultTone": toneOfResult, "why": why, "needsPerson": status.NeedsPerson,
		"standingTone": toneOfStanding, "standingName": status.StandingName, "standingNote": status.StandingNote,
		"verdictTone": toneOfVerdict, "trigger": explainTrigger, "evidence": explainEvidence, "stripInWords": stripInWords,
		"command": status.CommandLine,
		"scope":   func(s events.Scope) string { return status.ScopeName(s, path.Base) },
		"took":    func(from, to time.Time) string { return status.Elapsed(to.Sub(from)) },
		"tone":    toneOf, "explain": explain, "statesOf": statesOf, "progress": progressOf, "slots": slots,
		"utc":     func(layout string, t time.Time) string { return t.UTC().Format(layout) },
		"rfc3339": prose.Time,
	}
}

// run is a stretch of a user's text. If Escaped, it writes out a character that a browser would hide or obey.
type run struct {
	Text    string
	Escaped bool
}

// runs cuts text at each control, line end and direction mark, so that it reads as it is stored.
func runs(text string) (all []run) {
	text, start := strings.ToValidUTF8(text, "\uFFFD"), 0
	for i, r := range text {
		if !unicode.IsGraphic(r) {
			all = append(all, run{Text: text[start:i]}, run{strings.Trim(strconv.QuoteRuneToASCII(r), "'"), true})
			start = i + len(string(r))
		}
	}
	return append(all, run{Text: text[start:]})
}

// plain is runs for where there can be no markup.
func plain(text string) string {
	var b strings.Builder
	for _, r := range runs(text) {
		b.WriteString(r.Text)
	}
	return b.String()
}

// tone is a class of the style sheet, which gives a colour.
type tone string

const (
	good  tone = "good"
	bad   tone = "bad"
	busy  tone = "busy"
	held  tone = "held"
	quiet tone = "quiet"
)

func toneOf(state events.State) tone {
	if state == events.StateQueued {
		return held
	}
	return map[records.Outcome]tone{
		records.Unfinished: busy, records.Completed: good, records.Failed: bad, records.Cancelled: quiet,
	}[records.OutcomeOf(state)]
}

// explain gives a reason in a few words. One that this release does not know is shown as its code.
func explain(reason events.Reason) string {
	return cmp.Or(map[events.Reason]string{
		status.AnyReason:              "Whatever the reason",
		status.NoReason:               "About to begin",
		events.ReasonTableBusy:        "Another job has the table",
		events.ReasonSourceBusy:       "The source has no free slot",
		events.ReasonStreamNotRunning: "The stream is not running",
		events.ReasonPaused:           "Held by a pause",
		events.ReasonCooldown:         "In a cool-down",
		events.ReasonRetrying:         "Waiting to try again",
		events.ReasonJobFailed:        "The job failed",
		events.ReasonOutcomeUnknown:   "The job's end was not seen",
		events.ReasonStartRefused:     "Datastream refused the job",
		events.ReasonPermissionDenied: "Permission denied",
		events.ReasonStreamFailed:     "The stream has failed",
		events.ReasonTableGone:        "The table is gone",
		events.ReasonTablesIncomplete: "Some tables did not complete",
		events.ReasonInvalidRequest:   "The message is invalid",
		events.ReasonFilterRequired:   "The message selects no rows",
		events.ReasonInvalidFilter:    "The filter is invalid",
		events.ReasonLimitExceeded:    "Over a limit",
		events.ReasonNotAllowed:       "Not allowed",
		events.ReasonStreamNotFound:   "No such stream",
		events.ReasonTableNotFound:    "No such table",
		events.ReasonColumnNotFound:   "No such column",
		events.ReasonSourceNotSQL:     "The source takes no filter",
		events.ReasonCannotRetry:      "It cannot be retried",

		events.ReasonVerifying:              "Checking that its rows reached BigQuery",
		events.ReasonNotBigQuery:            "The destination is not BigQuery",
		events.ReasonDestinationNotFound:    "No such table in BigQuery",
		events.ReasonDestinationAmbiguous:   "Two tables in BigQuery could be the copy",
		events.ReasonDestinationUnavailable: "BigQuery did not answer",
		events.ReasonNoKey:                  "No key tells the rows apart",
		events.ReasonNotComparable:          "BigQuery may read the filter differently",
		events.ReasonFilterNotKept:          "Its filter was not kept for the check",
		events.ReasonCopyBehind:             "The copy was too far behind",
		events.ReasonRowsHidden:             "A policy hides rows of the copy",
		events.ReasonOverMaxBytes:           "The query would cost too much",
		events.ReasonQueryRefused:           "BigQuery refused the query",
		events.ReasonCancelled:              "The check was cancelled",
	}[reason], string(reason))
}

// why gives in a few words what has ended a request, or holds it up.
func why(r events.Request) string {
	return cmp.Or(explain(r.Reason), map[events.State]string{
		events.StateStopped:     "Someone else stopped the job",
		events.StateUnsupported: "Datastream cannot backfill the table",
		events.StateExpired:     "It waited too long",
	}[r.State])
}

// clock holds the time at which a page is rendered.
type clock struct{ now time.Time }

func (c clock) formats() template.FuncMap {
	return template.FuncMap{"elapsed": c.elapsed, "ago": c.ago, "strip": c.strip}
}

func (c clock) elapsed(since time.Time) string { return status.Elapsed(c.now.Sub(since)) }

// ago leaves out the seconds after the first minute.
func (c clock) ago(t time.Time) string {
	if d := c.now.Sub(t); d >= time.Minute && d < time.Hour {
		return fmt.Sprintf("%dm ago", d/time.Minute)
	}
	return c.elapsed(t) + " ago"
}
