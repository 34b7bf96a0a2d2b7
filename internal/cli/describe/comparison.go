package describe

import (
	"fmt"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/prose"
)

// Scope says which rows a comparison looked at.
func Scope(s *events.ComparisonScope) string {
	switch {
	case s == nil:
		return "all rows"
	case s.Comparison != "":
		return "a fault in the comparison " + s.Comparison
	case s.Range == nil:
		return s.Where
	}
	span := fmt.Sprintf("%s from %s until %s", s.Range.Column, s.Range.From, s.Range.To)
	return prose.Join(", and ", s.Where, prose.Join(" in ", span, s.Range.TimeZone))
}

// Headline is a comparison's result in a sentence or two.
func Headline(c events.Comparison) string {
	var repaired, inScope string
	if c.Repaired > 0 {
		repaired = prose.Count(c.Repaired, "row") + " repaired. "
	}
	if c.Scope != nil {
		inScope = " in scope"
	}
	some := func(n int64, kind compare.RowKind) string {
		if n == 0 {
			return ""
		}
		return prose.Number(n) + " " + string(kind)
	}
	rows := prose.Count(c.Rows, "row")
	switch {
	case c.Result == events.VerdictUnknown:
		return repaired + "No verdict: " + c.Message + "."
	case c.Result == events.VerdictDiffer:
		wrong := prose.Join(", ", some(c.Changed, compare.Changed), some(c.Missing, compare.Missing),
			some(c.Extra, compare.Extra))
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

// VerdictStyle is the colour of a verdict.
func VerdictStyle(v events.Verdict) console.Style {
	return map[events.Verdict]console.Style{
		events.VerdictMatch: console.Green, events.VerdictDiffer: console.Red, events.VerdictUnknown: console.Yellow,
	}[v]
}

// Comparison is one line on a table.
func Comparison(out *console.Console, c events.Comparison) console.Markup {
	return out.Paint(console.Bold, c.Table) + ": " + out.PaintLines(VerdictStyle(c.Result), Headline(c))
}

// Cost is what BigQuery bills for some bytes.
func Cost(bytes int64) string {
	return fmt.Sprintf("%s, about $%.2f", prose.Size(bytes), max(0.01, bqreader.Dollars(bytes)))
}
