package diffreport

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/prose"
)

// maxShownRunes bounds a value in a line for a person.
const maxShownRunes = 60

func (r *Report) sayBeforeRepair(t *runner.Table) {
	result := t.Result()
	if r.JSON {
		if text := describe.NotRepaired(result); text != "" {
			r.tell(t, "%s", text)
		}
		return
	}
	r.shown[t] = result.RowCounts
	r.sayTable(t, result)
	r.sayLeftOut(result)
}

// sayFinished prints a table again only if its repair has made news.
func (r *Report) sayFinished(t *runner.Table) {
	result := t.Result()
	before, wasShown := r.shown[t]
	switch {
	case !wasShown:
		r.sayTable(t, result)
		r.sayLeftOut(result)
	case result.Unconfirmed > 0 && result.RowCounts == before:
		r.Say("%s: %s.", t.Table, r.PaintLines(console.Yellow, describe.Advised(result).Message))
	case result.RowCounts != before || result.Reason != "" || t.State().Tally.Addressed > 0:
		r.sayTable(t, result)
		if t.State().Tally.Addressed > result.Unconfirmed {
			r.Say("  The repair did not heal these rows, and is not repeated. " +
				"Look for a failed request above, or a value that Datastream changes.")
		}
	}
}

func (r *Report) sayTable(t *runner.Table, result events.Comparison) {
	result = describe.Advised(result)
	r.Say("%s", describe.Comparison(r.Console, result))
	if result.Scope != nil {
		r.Say("  Scope: only the rows with %s.", describe.Scope(result.Scope))
	}
	if result.Estimated {
		r.Say("  The copy has %s. The other counts are estimates, from a sample. "+
			"Backfill the whole table, or list every row with --max-repair-percent 100.", prose.Count(result.CopyRows, "row"))
	} else if result.Wrong() > 0 {
		r.sayWrongRows(t, result)
	}
	var columns []string
	for _, c := range result.Columns {
		columns = append(columns, c.Column+" in "+prose.Count(c.Rows, "row"))
	}
	if len(columns) > 0 {
		r.Say("  Columns that differ: %s.", strings.Join(columns, ", "))
	}
	if len(result.Representation) > 0 {
		advice := "see it with --show-values, or leave it out with --skip-columns"
		if result.Representation[0] == t.KeyColumns()[0] {
			advice = "set a missing key beside an extra one, which --json lists"
		}
		r.Say("  Nearly every row differs in %s. That is probably a difference of representation, and no damage: %s.",
			strings.Join(result.Representation, ", "), advice)
	}
	if result.Changing > 0 {
		r.Say("  Judged only in the columns that rested: %s that kept changing.", prose.Count(result.Changing, "row"))
	}
	if result.Reason != "" && result.Result != events.VerdictUnknown {
		r.Say("  There may be more: %s.", console.Lines(result.Message))
	}
}

func (r *Report) sayLeftOut(result events.Comparison) {
	for _, c := range result.NotCompared {
		r.Say("  Not compared: %s, because %s.", c.Column, c.Reason)
	}
	if text := describe.NotRepaired(result); text != "" {
		r.Say("  %s", r.PaintLines(console.Yellow, text))
	}
}

// sayWrongRows lists the first few, and also the first few that cannot be repaired.
func (r *Report) sayWrongRows(t *runner.Table, result events.Comparison) {
	if len(result.Key) == 0 {
		r.Say("  It has no key, so its rows were only counted. One that has changed counts as missing and as extra.")
		return
	}
	var lines [][]string
	unrepairable := min(t.State().Tally.Unwritable, describe.MaxListed)
	for row, err := range t.Wrong() {
		if err != nil {
			r.Warn("the wrong rows cannot be listed: %s", err.Error())
		}
		if err != nil || len(lines) >= describe.MaxListed && unrepairable == 0 {
			break
		}
		if row.Unrepairable {
			unrepairable = max(0, unrepairable-1)
		}
		if len(lines) < describe.MaxListed || row.Unrepairable {
			lines = append(lines, r.rowLine(t.KeyColumns(), row))
		}
	}
	r.Table("  ", lines)
	if more := int(result.Wrong()) - len(lines); more > 0 {
		r.Say("  and %s more, which --json lists", prose.Number(more))
	}
}

func (r *Report) rowLine(keyColumns []string, row compare.WrongRow) []string {
	var key, remarks []string
	for i, name := range keyColumns {
		key = append(key, name+"="+shownValue(row.Key[i]))
	}
	for _, c := range row.Differences {
		if r.run.Options.KeepValues {
			c.Column += fmt.Sprintf(" is %s, but %s in the copy", shortValue(c.Source, c.Copy), shortValue(c.Copy, c.Source))
		}
		remarks = append(remarks, c.Column)
	}
	if row.Unrepairable {
		remarks = append(remarks, "cannot be repaired")
	}
	return []string{string(row.Kind), strings.Join(key, " "), strings.Join(remarks, "; ")}
}

func shownValue(v events.Value) string {
	switch v.Kind() {
	case events.KindNull:
		return "NULL"
	case events.KindText:
		return strconv.Quote(v.String())
	default:
		return v.String()
	}
}

// shortValue shows a long value from just before where it first differs from another.
func shortValue(v, other events.Value) string {
	text, otherText := []rune(v.String()), []rune(other.String())
	same := 0
	for same < min(len(text), len(otherText)) && text[same] == otherText[same] {
		same++
	}
	if same >= maxShownRunes-1 {
		text = append([]rune("…"), text[same-maxShownRunes/2:]...)
	}
	if v.Kind() == events.KindText {
		v = events.Text(prose.Shorten(string(text), maxShownRunes))
	}
	return shownValue(v)
}

func (r *Report) sayTotals(all Summary) {
	results := map[events.Verdict]int{}
	var queries int
	var billed int64
	for _, t := range all.Tables {
		results[t.Result]++
		queries += t.Queries
		billed += t.BytesBilled
	}
	if len(all.Tables) > 1 {
		r.Say("%s: %s.", prose.Count(len(all.Tables), "table"), prose.Tally(results))
	}
	if queries > 0 {
		r.Note("BigQuery billed %s for %s.", prose.Size(billed), prose.Count(queries, "scan"))
	}
}
