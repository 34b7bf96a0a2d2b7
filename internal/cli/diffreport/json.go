package diffreport

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
)

// line is what diff --json prints of one row.
type line struct {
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

func (r *Report) printRows(t *runner.Table) error {
	buffered := bufio.NewWriter(r.Out)
	lines := console.Console{Out: buffered, JSON: true}
	err := cmp.Or(r.printLines(&lines, t, t.Wrong(), false), r.printLines(&lines, t, t.Repaired(), true), buffered.Flush())
	r.HasResult = r.HasResult || lines.HasResult
	if err != nil {
		return fmt.Errorf("printing the rows of %s: %w", t.Table, err)
	}
	return nil
}

func (r *Report) printLines(
	to *console.Console, t *runner.Table, rows iter.Seq2[compare.WrongRow, error], repaired bool,
) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		l := line{Table: t.Table, Kind: row.Kind, Repaired: repaired, Unrepairable: row.Unrepairable}
		for i, name := range t.KeyColumns() {
			l.Key = append(l.Key, columnValue{name, row.Key[i]})
		}
		for _, c := range row.Differences {
			l.Columns = append(l.Columns, c.Column)
			if r.run.Options.KeepValues {
				l.Source = append(l.Source, columnValue{c.Column, c.Source})
				l.Destination = append(l.Destination, columnValue{c.Column, c.Copy})
			}
		}
		if err := to.Result(l, nil); err != nil {
			return err
		}
	}
	return nil
}
