package filter

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/backfiller/backfiller/events"
)

// generator writes random requests in the forms that one database understands.
type generator struct {
	*rand.Rand
	syntax
}

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) column() string {
	return g.pick("a", "a", "b", "big", "d", "s", "s", "f", "ts", "order")
}

// value draws from few enough values that tests often meet a row.
func (g generator) value(column string) events.Value {
	switch column {
	case "big":
		return events.Int(9007199254740990 + g.Int64N(8))
	case "d":
		return events.Number(json.Number(g.pick("-1.5", "0.5", "1.5", "2", "2.25", "7", "10")))
	case "s":
		return events.Text(g.pick("", "a", "A", "a ", "b", "007", "7", "O'Brien", "é", "x' OR 'a'='a", "-- /*", `"`))
	case "f":
		return events.Bool(g.IntN(2) == 0)
	case "ts":
		return events.Text(fmt.Sprintf("2026-01-%02dT%02d:00:00", 1+g.IntN(4), 6*g.IntN(4)))
	case "order":
		return events.Int(g.Int64N(3))
	}
	return events.Int(g.Int64N(24) - 4)
}

func sqlOf(v events.Value) string {
	switch v.Kind() {
	case events.KindNull:
		return "NULL"
	case events.KindText:
		return "'" + strings.ReplaceAll(v.String(), "'", "''") + "'"
	default:
		return v.String()
	}
}

func (g generator) literal(column string) string {
	plain := sqlOf(g.value(column))
	switch {
	case column == "d":
		return g.pick("-1.5", ".5", "0.50", "2", "2.", "+2.25", "15e-1", "1E1", "007")
	case column == "s" && g.typedLiterals:
		return g.pick("", g.nationalPrefix) + plain
	case column == "ts" && g.typedLiterals:
		return g.pick(plain, "TIMESTAMP "+strings.Replace(plain, "T", " ", 1), "DATE "+plain[:11]+"'")
	}
	return plain
}

func (g generator) name(column string) string {
	if column != "order" && g.IntN(4) > 0 {
		return g.pick("", "", "t.") + column
	}
	return fmt.Sprintf(g.pick(g.quotes...), column)
}

func (g generator) word(keyword string) string {
	return g.pick(" ", " ", "\n", " /* ' */ ", " -- OR\n") + g.pick(keyword, strings.ToLower(keyword)) + " "
}

func (g generator) maybeNot() string { return g.pick("", "", g.word("NOT")) }

func (g generator) list(most int, item func() string) string {
	items := make([]string, 1+g.IntN(most))
	for i := range items {
		items[i] = item()
	}
	return "(" + strings.Join(items, ",") + ")"
}

func (g generator) condition(depth int) string {
	if depth == 0 || g.IntN(5) == 0 {
		return g.test(g.column())
	}
	words := []string{g.maybeNot(), g.condition(depth - 1)}
	for range 1 + g.IntN(2) {
		words = append(words, g.word(g.pick("AND", "OR")), g.condition(depth-1))
	}
	return g.maybeNot() + "(" + strings.Join(words, "") + ")"
}

func (g generator) test(column string) string {
	name, comparison := g.name(column), g.pick("=", "=", "!=", "<>", "<", "<=", ">", ">=")
	literal := func() string { return g.literal(column) }
	switch g.IntN(12) {
	case 0:
		return name + g.word("IS") + g.maybeNot() + "NULL"
	case 1:
		return name + g.maybeNot() + g.word("BETWEEN") + literal() + g.word("AND") + literal()
	case 2, 3, 4:
		return name + g.maybeNot() + g.word("IN") + g.list(8, literal)
	case 5:
		return literal() + " " + comparison + " " + name
	case 6:
		return "(a, s)" + g.maybeNot() + g.word("IN") + g.list(6, func() string {
			return "(" + g.literal("a") + "," + sqlOf(g.value("s")) + ")"
		})
	case 7:
		return g.pick("1=1", "1 = 0", "true", "2 < 1.5", "f IS TRUE", "f IS NOT TRUE", "f IS FALSE",
			"f IS NOT FALSE", "3 BETWEEN a AND b")
	case 8:
		return "(" + g.name("order") + ", a, b) " + comparison + " (" + g.literal("order") + "," + g.literal("a") +
			"," + g.literal("b") + ")"
	}
	return name + " " + comparison + " " + literal()
}

// keys returns keys, and the same rows in longhand.
func (g generator) keys() (*events.Keys, string) {
	keys := &events.Keys{Columns: strings.Fields(g.pick("a", "big", "s", "order a", "a order", "s big", "f order b"))}
	var alternatives []string
	for range 1 + g.IntN(80) {
		var key []events.Value
		var tests []string
		for _, column := range keys.Columns {
			value, test := events.Value{}, " IS "
			if g.IntN(20) > 0 {
				value, test = g.value(column), " = "
			}
			key, tests = append(key, value), append(tests, quoteIn(g.dialect, column)+test+sqlOf(value))
		}
		keys.Values, alternatives = append(keys.Values, key), append(alternatives, strings.Join(tests, " AND "))
	}
	return keys, strings.Join(alternatives, " OR ")
}

// span returns a range, and the same rows in longhand.
func (g generator) span() (*events.Range, string) {
	span := &events.Range{
		Column: "b", From: events.Int(g.Int64N(8) - 4), To: events.Int(8 + g.Int64N(12)), Step: events.Int(5 + g.Int64N(5)),
	}
	if g.IntN(2) == 0 {
		span = &events.Range{
			Column: "ts", From: events.Text("2026-01-01T06:00:00"), To: events.Text("2026-01-04T12:00:00"),
			Step: events.Text(g.pick("18h", "1d")),
		}
	}
	if g.IntN(2) == 0 {
		span.Step = events.Value{}
	}
	return span, fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", span.Column, sqlOf(span.From), sqlOf(span.To))
}

// request returns a Spec, and a condition for the same rows.
func (g generator) request() (Spec, string) {
	spec := Spec{Where: g.condition(g.IntN(4)), MaxBytes: 256 << g.IntN(3)}
	longhand := "(" + spec.Where + ")"
	var more string
	if g.IntN(3) == 0 {
		spec.Keys, more = g.keys()
		longhand += " AND (" + more + ")"
	}
	if g.IntN(5) == 0 {
		spec.Range, more = g.span()
		longhand += " AND " + more
	}
	return spec, longhand
}
