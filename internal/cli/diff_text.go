package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
)

// maxShownRunes bounds a value in a line for a person.
const maxShownRunes = 60

func (r *diffReport) sayBeforeRepair(t *runner.Table) {
	result := t.Result()
	if r.json {
		if text := notRepairedText(result); text != "" {
			r.tell(t, "%s", text)
		}
		return
	}
	r.shown[t] = result.RowCounts
	r.sayTable(t, result)
	r.sayLeftOut(result)
}

// sayFinished prints a table again only if its repair has made news.
func (r *diffReport) sayFinished(t *runner.Table) {
	result := t.Result()
	before, wasShown := r.shown[t]
	switch {
	case !wasShown:
		r.sayTable(t, result)
		r.sayLeftOut(result)
	case result.Unconfirmed > 0 && result.RowCounts == before:
		r.say("%s: %s.", safe(t.Table), r.paint(yellow, safeLines(advised(result).Message)))
	case result.RowCounts != before || result.Reason != "" || t.State().Tally.Addressed > 0:
		r.sayTable(t, result)
		if t.State().Tally.Addressed > result.Unconfirmed {
			r.say("  The repair did not heal these rows, and is not repeated. " +
				"Look for a failed request above, or a value that Datastream changes.")
		}
	}
}

var verdictStyles = map[events.Verdict]style{
	events.VerdictMatch: green, events.VerdictDiffer: red, events.VerdictUnknown: yellow,
}

func (r *diffReport) sayTable(t *runner.Table, result events.Comparison) {
	result = advised(result)
	r.say("%s: %s", r.paint(bold, safe(t.Table)), r.paint(verdictStyles[result.Result], safeLines(headline(result))))
	if result.Scope != nil {
		r.say("  Scope: only the rows with %s.", safe(scopeText(*result.Scope)))
	}
	if result.Estimated {
		r.say("  The copy has %s. The other counts are estimates, from a sample. "+
			"Backfill the whole table, or list every row with --max-repair-percent 100.", count(int(result.CopyRows), "row"))
	} else if result.Wrong() > 0 {
		r.sayWrongRows(t, result)
	}
	var columns []string
	for _, c := range result.Columns {
		columns = append(columns, c.Column+" in "+count(int(c.Rows), "row"))
	}
	if len(columns) > 0 {
		r.say("  Columns that differ: %s.", safe(strings.Join(columns, ", ")))
	}
	if len(result.Representation) > 0 {
		advice := "see it with --show-values, or leave it out with --skip-columns"
		if result.Representation[0] == t.KeyColumns()[0] {
			advice = "set a missing key beside an extra one, which --json lists"
		}
		r.say("  Nearly every row differs in %s. That is probably a difference of representation, and no damage: %s.",
			safe(strings.Join(result.Representation, ", ")), advice)
	}
	if result.Changing > 0 {
		r.say("  Judged only in the columns that rested: %s that kept changing.", count(int(result.Changing), "row"))
	}
	if result.Reason != "" && result.Result != events.VerdictUnknown {
		r.say("  There may be more: %s.", safeLines(result.Message))
	}
}

func (r *diffReport) sayLeftOut(result events.Comparison) {
	for _, c := range result.NotCompared {
		r.say("  Not compared: %s, because %s.", safe(c.Column), safe(c.Reason))
	}
	if text := notRepairedText(result); text != "" {
		r.say("  %s", r.paint(yellow, safeLines(text)))
	}
}

func scopeText(s events.ComparisonScope) string {
	if s.Comparison != "" {
		return "a fault in the comparison " + s.Comparison
	} else if s.Range == nil {
		return s.Where
	}
	span := fmt.Sprintf("%s from %s until %s", s.Range.Column, s.Range.From, s.Range.To)
	return words(", and ", s.Where, words(" in ", span, s.Range.TimeZone))
}

func headline(c events.Comparison) string {
	var repaired, inScope string
	if c.Repaired > 0 {
		repaired = count(int(c.Repaired), "row") + " repaired. "
	}
	if c.Scope != nil {
		inScope = " in scope"
	}
	some := func(n int64, kind compare.RowKind) string {
		if n == 0 {
			return ""
		}
		return grouped(int(n)) + " " + string(kind)
	}
	rows := count(int(c.Rows), "row")
	switch {
	case c.Result == events.VerdictUnknown:
		return repaired + "No verdict: " + c.Message + "."
	case c.Result == events.VerdictDiffer:
		wrong := words(", ", some(c.Changed, compare.Changed), some(c.Missing, compare.Missing), some(c.Extra, compare.Extra))
		if c.Estimated {
			wrong = "about " + wrong
		}
		return repaired + rows + " compared: " + wrong + "."
	case c.Rows == 0:
		return repaired + "Neither side has a row" + inScope + " to compare."
	case c.Changing > 0:
		return repaired + rows + " compared, and none is wrong."
	case c.Rows == 1:
		return repaired + "Its one row" + inScope + " matches."
	default:
		return repaired + "All " + rows + " match" + inScope + "."
	}
}

// sayWrongRows lists the first few, and also the first few that cannot be repaired.
func (r *diffReport) sayWrongRows(t *runner.Table, result events.Comparison) {
	if len(result.Key) == 0 {
		r.say("  It has no key, so its rows were only counted. One that has changed counts as missing and as extra.")
		return
	}
	var lines [][]string
	unrepairable := min(t.State().Tally.Unwritable, maxListed)
	for row, err := range t.Wrong() {
		if err != nil {
			r.note("Warning: the wrong rows cannot be listed: %s", safe(err.Error()))
		}
		if err != nil || len(lines) >= maxListed && unrepairable == 0 {
			break
		}
		if row.Unrepairable {
			unrepairable = max(0, unrepairable-1)
		}
		if len(lines) < maxListed || row.Unrepairable {
			lines = append(lines, r.rowLine(t.KeyColumns(), row))
		}
	}
	r.table("  ", lines)
	if more := int(result.Wrong()) - len(lines); more > 0 {
		r.say("  and %s more, which --json lists", grouped(more))
	}
}

func (r *diffReport) rowLine(keyColumns []string, row compare.WrongRow) []string {
	var key, remarks []string
	for i, name := range keyColumns {
		key = append(key, name+"="+shownValue(row.Key[i]))
	}
	for _, c := range row.Differences {
		if r.flags.showValues {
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
		v = events.Text(shorten(string(text), maxShownRunes))
	}
	return shownValue(v)
}

func (r *diffReport) sayTotals(all diffSummary) {
	results := map[events.Verdict]int{}
	var queries int
	var billed int64
	for _, t := range all.Tables {
		results[t.Result]++
		queries += t.Queries
		billed += t.BytesBilled
	}
	if len(all.Tables) > 1 {
		r.say("%s: %s.", count(len(all.Tables), "table"), tally(results))
	}
	if queries > 0 {
		r.note("BigQuery billed %s for %s.", sizeText(billed), count(queries, "scan"))
	}
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }
