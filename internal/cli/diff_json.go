package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
)

// diffSummary is the last line of diff --json.
type diffSummary struct {
	Result     events.Verdict `json:"result"`
	ObservedAt time.Time      `json:"observedAt,omitzero"`
	events.RowCounts
	// Batch has the requests of --repair.
	Batch  string              `json:"batch,omitzero"`
	Tables []events.Comparison `json:"tables"`
}

func (r *diffReport) summary(tables []*runner.Table) diffSummary {
	all := diffSummary{Result: events.VerdictMatch}
	if r.anySent {
		all.Batch = r.batch
	}
	for _, t := range tables {
		result := advised(t.Result())
		result.Message = words(". ", result.Message, notRepairedText(result))
		all.Tables = append(all.Tables, result)
		all.RowCounts = all.Plus(result.RowCounts)
		if result.ObservedAt.After(all.ObservedAt) {
			all.ObservedAt = result.ObservedAt
		}
		if result.Result != events.VerdictMatch && all.Result != events.VerdictDiffer {
			all.Result = result.Result
		}
	}
	return all
}

// diffLine is a line of diff --json about one row.
type diffLine struct {
	Table        string          `json:"table"`
	Key          columnValues    `json:"key"`
	Kind         compare.RowKind `json:"kind"`
	Columns      []string        `json:"columns,omitzero"`
	Source       columnValues    `json:"source,omitzero"`
	Destination  columnValues    `json:"destination,omitzero"`
	Repaired     bool            `json:"repaired,omitzero"`
	Unrepairable bool            `json:"unrepairable,omitzero"`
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
		object = fmt.Appendf(object, "%c%s:%s", separator, name, value)
		separator = ','
	}
	return append(object, '}'), nil
}

func (r *diffReport) printRows(t *runner.Table) error {
	buffered := bufio.NewWriter(r.out)
	lines := console{out: buffered, json: true}
	err := cmp.Or(r.printLines(&lines, t, t.Wrong(), false), r.printLines(&lines, t, t.Repaired(), true), buffered.Flush())
	r.hasResult = r.hasResult || lines.hasResult
	if err != nil {
		return fmt.Errorf("printing the rows of %s: %w", t.Table, err)
	}
	return nil
}

func (r *diffReport) printLines(
	to *console, t *runner.Table, rows iter.Seq2[compare.WrongRow, error], repaired bool,
) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		line := diffLine{Table: t.Table, Kind: row.Kind, Repaired: repaired, Unrepairable: row.Unrepairable}
		for i, name := range t.KeyColumns() {
			line.Key = append(line.Key, columnValue{name, row.Key[i]})
		}
		for _, c := range row.Differences {
			line.Columns = append(line.Columns, c.Column)
			if r.flags.showValues {
				line.Source = append(line.Source, columnValue{c.Column, c.Source})
				line.Destination = append(line.Destination, columnValue{c.Column, c.Copy})
			}
		}
		if err := to.result(line, func() {}); err != nil {
			return err
		}
	}
	return nil
}
