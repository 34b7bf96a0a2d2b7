package diffreport

import (
	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/prose"
)

// dryRun is what diff --dry-run --json prints.
type dryRun struct {
	Tables []dryRunTable `json:"tables"`
	// Bytes and Dollars are for one scan of each table.
	Bytes   int64   `json:"bytes"`
	Dollars float64 `json:"dollars"`
}

type dryRunTable struct {
	Table       string                     `json:"table"`
	Destination string                     `json:"destination,omitzero"`
	Method      compare.Method             `json:"method,omitzero"`
	Rows        int64                      `json:"estimatedRows"`
	Bytes       int64                      `json:"bytes"`
	NotCompared []events.ColumnNotCompared `json:"notCompared,omitzero"`
	// Reason and Message are set if the table would get no verdict.
	Reason  events.ComparisonReason `json:"reason,omitzero"`
	Message string                  `json:"message,omitzero"`
}

// FinishDryRun takes the place of Finish for tables that have only been opened. It closes them.
func (r *Report) FinishDryRun(tables []*runner.Table) error {
	var all dryRun
	rows := [][]string{{"TABLE", "COPY", "ROWS", "BY", "BILLS", "NO VERDICT"}}
	for _, t := range tables {
		result := describe.Advised(t.Result())
		entry := dryRunTable{
			Table: t.Table, Destination: result.Destination, Bytes: t.Estimate, NotCompared: result.NotCompared,
		}
		if t.Comparison != nil {
			entry.Method, entry.Rows = t.State().Method(), t.Rows()
		}
		if t.IsDone() {
			entry.Reason, entry.Message = result.Reason, result.Message
		} else {
			all.Bytes += entry.Bytes
		}
		t.Close()
		all.Tables = append(all.Tables, entry)
		rows = append(rows, []string{
			t.Table, entry.Destination, "~" + prose.Number(entry.Rows), string(entry.Method),
			prose.Size(entry.Bytes), entry.Message,
		})
	}
	all.Dollars = bqreader.Dollars(all.Bytes)
	return r.Result(all, func() {
		r.List("", rows)
		if all.Bytes > 0 {
			r.Say("One scan of each would bill %s. A table with rows in flight takes up to three.", describe.Cost(all.Bytes))
		}
	})
}
