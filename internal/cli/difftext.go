package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
)

// maxShownRunes bounds a value in a line for a person.
const maxShownRunes = 60

// sayFindings prints how each table stands, or after a repair each that it was meant for.
func (d *diffRun) sayFindings(afterRepair bool) {
	if d.json {
		return
	}
	for _, t := range d.compared {
		switch s := t.summary(); {
		case !afterRepair:
			d.sayTable(t, s)
			for _, c := range s.NotCompared {
				d.say("  Not compared: %s, because %s.", safe(c.Column), safe(c.Reason))
			}
		case t.sentForRepair && t.outdated == nil:
			d.sayTable(t, s)
			if s.Repairable() > 0 {
				d.say("  The repair did not heal these rows, and is not repeated. Look for a failed request above, or a value that Datastream changes.")
			}
		case s.Undecided > 0 && t.outdated == nil && d.repairBatch != "": // The source may have gained an extra row.
			d.sayTable(t, s)
		}
		if trouble := t.repairTrouble(); afterRepair && trouble != "" {
			d.say("%s: %s", safe(t.Table), d.paint(yellow, safeLines(trouble)))
		}
	}
}

func (d *diffRun) sayTable(t *comparedTable, s tableSummary) {
	colour := map[diffResult]style{resultMatch: green, resultDiffer: red, resultUnknown: yellow}[s.Result]
	d.say("%s: %s", d.paint(bold, safe(t.Table)), d.paint(colour, safeLines(s.headline())))
	if s.Wrong() > 0 {
		d.sayWrongRows(t)
	}
	var columns []string
	for _, c := range s.Columns {
		columns = append(columns, c.Column+" in "+count(int(c.Rows), "row"))
	}
	if len(columns) > 0 {
		d.say("  Columns that differ: %s.", safe(strings.Join(columns, ", ")))
	}
	if len(s.Representation) > 0 {
		advice := "see it with --show-values, or leave it out with --skip-columns"
		if t.KeyIsRepresentation() {
			advice = "set a missing key beside an extra one, which --json lists"
		}
		d.say("  Nearly every row differs in %s. That is probably a difference of representation, and no damage: %s.", safe(strings.Join(s.Representation, ", ")), advice)
	}
	if s.Changing > 0 {
		d.say("  Not judged: %s that kept changing.", count(int(s.Changing), "row"))
	}
	if s.Undecided > 0 && s.Result != resultUnknown {
		d.say("  Not judged: %s.", undecidedAdvice(s.Undecided))
	}
}

func (s tableSummary) headline() string {
	var repaired string
	if s.Repaired > 0 {
		repaired = count(int(s.Repaired), "row") + " repaired. "
	}
	switch {
	case s.Result == resultUnknown:
		return repaired + "No verdict: " + s.Message + "."
	case s.Result == resultDiffer:
		some := func(n int64, fault compare.Fault) string {
			if n == 0 {
				return ""
			}
			return grouped(int(n)) + " " + string(fault)
		}
		return fmt.Sprintf("%s%s compared: %s.", repaired, count(int(s.Rows), "row"), words(", ", some(s.Changed, compare.Changed), some(s.Missing, compare.Missing), some(s.Extra, compare.Extra)))
	case s.Rows == 0:
		return repaired + "Neither side has a row to compare."
	case s.Changing > 0:
		return repaired + count(int(s.Rows), "row") + " compared, and none is wrong."
	case s.Rows == 1:
		return repaired + "Its one row matches."
	default:
		return repaired + "All " + count(int(s.Rows), "row") + " match."
	}
}

func (d *diffRun) sayWrongRows(t *comparedTable) {
	var lines [][]string
	shown := 0
	for row, err := range t.Wrong() {
		if err != nil {
			d.note("Warning: the wrong rows cannot be listed: %s", safe(err.Error()))
		}
		if err != nil || shown == maxListed {
			break
		}
		var key, columns []string
		for i, name := range t.Source().Key {
			key = append(key, name+"="+shownValue(row.Key[i]))
		}
		for _, c := range row.Differences {
			if d.showValues {
				c.Column += fmt.Sprintf(" is %s, but %s in the copy", shortValue(c.Source, c.Copy), shortValue(c.Copy, c.Source))
			}
			columns = append(columns, c.Column)
		}
		lines, shown = append(lines, []string{string(row.Fault), strings.Join(key, " "), strings.Join(columns, "; ")}), shown+1
	}
	d.table("  ", lines)
	if more := int(t.Counts().Wrong()) - shown; more > 0 {
		d.say("  and %s more, which --json lists", grouped(more))
	}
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

func (d *diffRun) sayTotals(all diffSummary) {
	results, queries, billed := map[diffResult]int{}, 0, int64(0)
	for _, s := range all.Tables {
		results[s.Result]++
		queries, billed = queries+s.Queries, billed+s.BytesBilled
	}
	if len(all.Tables) > 1 {
		d.say("%s: %s.", count(len(all.Tables), "table"), tally(results))
	}
	if queries > 0 {
		d.note("BigQuery billed %s for %s.", humanize.IBytes(uint64(max(0, billed))), count(queries, "scan"))
	}
}
