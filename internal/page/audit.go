package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/status"
)

// audit is how the audited tables stand.
type audit struct {
	events.TableList
	now time.Time
}

// Stopped reports whether an audit has run here, and no longer does.
func (a audit) Stopped() bool { return !a.LastRun.IsZero() && a.now.Sub(a.LastRun) > ledger.Stopped }

// Total counts the tables.
func (a audit) Total() (n int) {
	for _, tables := range a.Standings {
		n += tables
	}
	return n
}

type standingCount struct {
	Standing events.Standing
	Label    string
	Tables   int
}

// Counts has the four standings that answer "is the copy right?", and any other that a table has.
func (a audit) Counts() []standingCount {
	all := []standingCount{
		{Standing: events.StandingMatch, Label: "Match"},
		{Standing: events.StandingDiffer, Label: "Differ"},
		{Standing: events.StandingOverdue, Label: "Overdue"},
		{Standing: events.StandingNotCovered, Label: "Not covered"},
		{Standing: events.StandingUnknown, Label: "No verdict"},
		{Standing: events.StandingPending, Label: "Not yet compared"},
		{Standing: events.StandingSkipped, Label: "Skipped"},
	}
	const always = 4
	var shown []standingCount
	for i, c := range all {
		c.Tables = a.Standings[c.Standing]
		if i < always || c.Tables > 0 {
			shown = append(shown, c)
		}
	}
	return shown
}

// Segments draws the counts as one bar.
func (a audit) Segments() []segment {
	var all []segment
	for _, c := range a.Counts() {
		all = append(all, segment{Tone: toneOfStanding(c.Standing), Count: c.Tables})
	}
	return stack(a.Total(), all...)
}

type tables struct {
	Audit audit
	Form  form
}

// StandingChoices returns the options of that field.
func (t *tables) StandingChoices() []choice {
	return t.Form.choices("standing", choicesOf(events.Standings(), status.StandingName))
}

func (d *document) readTables(ctx context.Context, reader Reader, given url.Values) error {
	d.Title, d.Tables = "Tables", &tables{Form: newForm("tables", given)}
	query, err := status.ParseTableQuery(given, d.Now)
	if err != nil {
		d.refuse(http.StatusBadRequest, "This search cannot be made", err.Error())
		return nil
	}
	list, err := reader.Tables(ctx, query)
	d.Tables.Audit = audit{list, d.Now}
	return d.refuseBadNames(err)
}

type table struct {
	events.TableStanding
	events.ComparisonList
	Form   form
	Advice status.Advice
	// Latest is the comparison that gave its verdict, unless that has expired.
	Latest *events.Comparison
}

// shownComparisons is a month of nights.
const shownComparisons = 31

func (d *document) readTable(ctx context.Context, reader Reader, given url.Values) error {
	standing, err := reader.Table(ctx, given.Get("stream"), given.Get("table"))
	if err != nil {
		return d.refuseBadNames(err)
	}
	t := &table{TableStanding: standing, Form: newForm("table", given), Advice: status.AdviseOnTable(standing)}
	t.ComparisonList, err = reader.Comparisons(ctx, status.ComparisonQuery{
		Stream: t.Stream, Table: t.Table, PageSize: shownComparisons, PageToken: given.Get("pageToken"),
	})
	if err != nil {
		return d.refuseBadNames(err)
	}
	latest, found, err := reader.Comparison(ctx, t.Comparison)
	if found {
		t.Latest = &latest
	}
	d.Title, d.Table = t.Table, t
	return err
}

// refuseBadNames returns the error, unless the address is to blame for it.
func (d *document) refuseBadNames(err error) error {
	switch {
	case errors.Is(err, status.ErrNoTable):
		d.refuse(http.StatusNotFound, "No one audited table has this name", "Search for it under Tables.")
	case errors.Is(err, status.ErrPageToken):
		d.refuse(http.StatusBadRequest, "This address is malformed", err.Error())
	default:
		return err
	}
	return nil
}

func (d *document) readComparison(ctx context.Context, reader Reader, id string) error {
	c, found, err := reader.Comparison(ctx, strings.TrimSpace(id))
	if found {
		d.Title, d.Comparison = "Comparison of "+c.Table, &c
	} else {
		d.refuse(http.StatusNotFound, "No comparison has this ID", "It may be past the time for which results are kept.")
	}
	return err
}

func toneOfStanding(s events.Standing) tone {
	return cmp.Or(map[events.Standing]tone{
		events.StandingMatch: good, events.StandingDiffer: bad, events.StandingPending: busy,
		events.StandingUnknown: held, events.StandingOverdue: held,
	}[s], quiet)
}

func toneOfVerdict(v events.Verdict) tone { return toneOfStanding(events.Standing(v)) }

// day is one cell of a table's strip. It has no tone if there was no comparison.
type day struct {
	Tone  tone
	Title string
}

func (c clock) strip(days string) (cells []day) {
	meanings := map[rune]day{
		'm': {good, "matched"}, 'r': {busy, "repaired"}, 'u': {held, "no verdict"}, 'd': {bad, "differed"},
		'.': {"", "not compared"},
	}
	for i, letter := range days {
		date := c.now.UTC().AddDate(0, 0, i+1-len(days)).Format("2 Jan")
		cells = append(cells, day{meanings[letter].Tone, date + ": " + meanings[letter].Title})
	}
	return cells
}

// stripInWords is for those who cannot see it.
func stripInWords(days string) string {
	return fmt.Sprintf(
		"Of the last %d days, it matched on %d, was repaired on %d, differed on %d and had no verdict on %d",
		len(days), strings.Count(days, "m"), strings.Count(days, "r"), strings.Count(days, "d"), strings.Count(days, "u"))
}

func explainTrigger(t events.Trigger) string {
	return cmp.Or(map[events.Trigger]string{
		events.TriggerNew:      "Its first comparison",
		events.TriggerSchedule: "On schedule",
		events.TriggerRecent:   "Recent rows, on schedule",
		events.TriggerManual:   "A person asked",
		events.TriggerRecovery: "The stream was recovered",
		events.TriggerDropped:  "Datastream dropped events",
		events.TriggerPartial:  "A verification was partial",
	}[t], string(t))
}

func explainEvidence(e events.Evidence) string {
	return cmp.Or(map[events.Evidence]string{
		"":                     "None was needed: no row was in doubt",
		events.EvidenceSlot:    "The stream's replication slot had passed the rows",
		events.EvidenceMetrics: "The stream's metrics showed that it had passed the rows",
		events.EvidenceSettle:  "The fixed wait that the policy gives",
	}[e], string(e))
}
