package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
)

// diffResult is the verdict on a table, or on a run.
type diffResult string

const (
	resultMatch   diffResult = "match"
	resultDiffer  diffResult = "differ"
	resultUnknown diffResult = "unknown"
)

// diffSummary is the last line of diff --json.
type diffSummary struct {
	Result     diffResult `json:"result"`
	ObservedAt time.Time  `json:"observedAt,omitzero"`
	compare.Counts
	// Batch has the requests of --repair.
	Batch  string         `json:"batch,omitzero"`
	Tables []tableSummary `json:"tables"`
}

type tableSummary struct {
	Table       string     `json:"table"`
	Destination string     `json:"destination,omitzero"`
	Result      diffResult `json:"result"`
	// Message says why the result is unknown, or why rows were not repaired or not compared again.
	Message    string    `json:"message,omitzero"`
	ObservedAt time.Time `json:"observedAt,omitzero"`
	compare.Counts
	Columns        []compare.ColumnCount `json:"columns,omitzero"`
	Representation []string              `json:"representation,omitzero"`
	NotCompared    []compare.Skipped     `json:"notCompared,omitzero"`
	Queries        int                   `json:"queries,omitzero"`
	BytesBilled    int64                 `json:"bytesBilled,omitzero"`
}

func (t *comparedTable) summary() tableSummary {
	s := tableSummary{Table: t.Table, Result: resultUnknown}
	if t.copied.Name != "" {
		s.Destination, s.NotCompared = words(".", t.copied.Schema, t.copied.Name), t.Skipped()
	}
	if t.inBigQuery != nil {
		s.Queries, s.BytesBilled = t.inBigQuery.Queries(), t.inBigQuery.BytesBilled()
	}
	if t.doubt != nil {
		s.Message = reasonOf(t.doubt)
		return s
	}
	s.Counts, s.Columns, s.Representation = t.Counts(), t.Columns(), t.Representation()
	s.ObservedAt, s.Message = t.observedAt.UTC(), t.repairTrouble()
	switch {
	case s.Wrong() > 0:
		s.Result = resultDiffer
	case t.openQuestion() != "":
		s.Message = t.openQuestion()
	default:
		s.Result = resultMatch
	}
	return s
}

// openQuestion says why a table may have wrong rows besides those that were found, and is empty if it has none.
func (t *comparedTable) openQuestion() string {
	switch {
	case t.doubt != nil:
		return reasonOf(t.doubt)
	case t.outdated != nil:
		return "it could not be compared again after the repair: " + reasonOf(t.outdated)
	case t.Counts().Undecided > 0:
		return undecidedAdvice(t.Counts().Undecided)
	case t.OnlyKeys():
		return "no column but its key could be compared. If that is all you want, name the others with --skip-columns"
	}
	return ""
}

func (t *comparedTable) repairTrouble() string {
	if t.outdated == nil {
		return t.notRepaired
	}
	return words(" ", t.notRepaired, "This is how it stood before the repair, since it could not be compared again: "+reasonOf(t.outdated)+".")
}

func reasonOf(doubt error) string { return strings.TrimSuffix(doubt.Error(), ".") }

func undecidedAdvice(rows int64) string {
	return count(int(rows), "row") + " changed during the run, and the copy had not caught up. If it lags by more than --settle, raise that; otherwise compare again"
}

func (d *diffRun) summary() diffSummary {
	all := diffSummary{Result: resultMatch, Batch: d.repairBatch, Tables: []tableSummary{}}
	for _, t := range d.compared {
		s := t.summary()
		if all.Tables, all.Counts = append(all.Tables, s), all.Plus(s.Counts); s.ObservedAt.After(all.ObservedAt) {
			all.ObservedAt = s.ObservedAt
		}
		if s.Result != resultMatch && all.Result != resultDiffer {
			all.Result = s.Result
		}
	}
	return all
}

// conclude returns the error that gives the exit code. A wrong row outranks a doubt, but 4 promises
// that all else is well.
func (d *diffRun) conclude() error {
	all := d.summary()
	var left compare.Counts
	var doubts []string
	for i, t := range d.compared {
		if doubt := t.openQuestion(); doubt != "" {
			doubts = append(doubts, doubt)
		}
		if t.outdated == nil || !t.sentForRepair {
			left = left.Plus(all.Tables[i].Counts)
		}
	}
	wrong := count(int(left.Wrong()), "wrong row")
	switch {
	case left.Repairable() > 0 && d.repairBatch != "":
		return exit(exitNotDone, "the repair leaves %s", wrong)
	case left.Repairable() > 0 && (d.repair || slices.ContainsFunc(all.Tables, func(s tableSummary) bool { return len(s.Representation) > 0 })):
		return exit(exitNotDone, "found %s, and repaired none", wrong)
	case left.Repairable() > 0:
		return exit(exitNotDone, "found %s. --repair has the changed and missing ones read again", wrong)
	case !d.repair && all.Extra > 0:
		return exit(exitNotDone, "found %s%s", count(int(all.Extra), "extra row"), d.deletesAdvice())
	case len(doubts) > 0 && len(all.Tables) == 1:
		return exit(exitUndecided, "cannot tell whether %s matches its copy: %s", all.Tables[0].Table, doubts[0])
	case len(doubts) > 0:
		return exit(exitUndecided, "cannot tell whether %d of the %d tables match their copies", len(doubts), len(all.Tables))
	case all.Extra > 0:
		return exit(exitTargetOnly, "all matches but for %s%s", count(int(all.Extra), "extra row"), d.deletesAdvice())
	}
	return nil
}

func (d *diffRun) deletesAdvice() string {
	if d.deletes != "" {
		return ", which a backfill cannot remove"
	}
	return ", which a backfill cannot remove. --deletes FILE writes a script that does"
}

// diffLine is a line of diff --json about one row.
type diffLine struct {
	Table       string        `json:"table"`
	Key         columnValues  `json:"key"`
	Kind        compare.Fault `json:"kind"`
	Columns     []string      `json:"columns,omitzero"`
	Source      columnValues  `json:"source,omitzero"`
	Destination columnValues  `json:"destination,omitzero"`
	Repaired    bool          `json:"repaired,omitzero"`
}

// columnValues is a JSON object that keeps its order.
type columnValues []columnValue

type columnValue struct {
	column string
	value  events.Value
}

// MarshalJSON implements [json.Marshaler].
func (all columnValues) MarshalJSON() ([]byte, error) {
	object, separator := []byte{}, '{'
	for _, c := range all {
		name, _ := json.Marshal(c.column) // It is a string.
		value, err := c.value.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object, separator = fmt.Appendf(object, "%c%s:%s", separator, name, value), ','
	}
	return append(object, '}'), nil
}

// report prints the result of --json, or else the totals of several tables.
func (d *diffRun) report() error {
	if !d.json {
		d.sayTotals(d.summary())
		return nil
	}
	buffered := bufio.NewWriter(d.out)
	defer func(out io.Writer) { d.out = out }(d.out)
	d.out = buffered
	for _, t := range d.compared {
		if t.doubt != nil {
			continue
		}
		if err := cmp.Or(d.printRows(t, t.Wrong(), false), d.printRows(t, t.Repaired(), true)); err != nil {
			return fmt.Errorf("printing the rows of %s: %w", t.Table, err)
		}
	}
	return cmp.Or(d.result(d.summary(), func() {}), buffered.Flush())
}

func (d *diffRun) printRows(t *comparedTable, rows iter.Seq2[compare.WrongRow, error], repaired bool) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		line := diffLine{Table: t.Table, Kind: row.Fault, Repaired: repaired}
		for i, name := range t.Source().Key {
			line.Key = append(line.Key, columnValue{name, row.Key[i]})
		}
		for _, c := range row.Differences {
			if line.Columns = append(line.Columns, c.Column); d.showValues {
				line.Source, line.Destination = append(line.Source, columnValue{c.Column, c.Source}), append(line.Destination, columnValue{c.Column, c.Copy})
			}
		}
		if err := d.result(line, func() {}); err != nil {
			return err
		}
	}
	return nil
}
