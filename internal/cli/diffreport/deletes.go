package diffreport

import (
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/deletes"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
)

func (r *Report) writeDeletes(tables []*runner.Table) error {
	if r.deletes == "" {
		return nil
	}
	var script []deletes.Table
	var rows int64
	for _, t := range tables {
		table := r.deletesOf(t)
		script = append(script, table)
		rows += table.Count
		if table.Warning != "" {
			r.Warn("--deletes, for %s: %s", t.Table, table.Warning)
		}
	}
	if err := deletes.WriteFile(r.deletes, script); err != nil || rows == 0 {
		return err
	}
	r.Note("Wrote a script that deletes the extra rows to %s. Review it and follow its steps: Backfiller never runs it.",
		r.deletes)
	return nil
}

func (r *Report) deletesOf(t *runner.Table) deletes.Table {
	result := t.Result()
	switch {
	case result.Reason == events.ComparisonSourceMismatch:
		return deletes.Table{Name: t.Table, Warning: "No statement is written: this is not the stream's source."}
	case result.Result == events.VerdictUnknown:
		return deletes.Table{Name: t.Table, Warning: "it is left out, since it has no verdict."}
	case result.Extra == 0:
		return deletes.Table{}
	case len(result.NotDeletable) > 0:
		warning := describe.NotDeleted(result.NotDeletable, result.Extra, result.TableRows)
		if r.run.Options.Repair { // It has been tried.
			warning = strings.NewReplacer(" For one, add --repair.", "", " --repair", "").Replace(warning)
		}
		return deletes.Table{Name: t.Table, Warning: warning}
	}
	table := deletes.Table{
		Name: t.Table, Count: result.Extra, Target: t.InBigQuery.ID(), UpTo: *result.DeleteUpTo,
		Origin: deletes.Origin{Source: result.Source, Stream: result.Stream, At: result.ObservedAt},
	}
	for i, f := range t.CopyQuery().Fields[:len(t.KeyColumns())] {
		table.Columns = append(table.Columns, filter.WriteName(t.KeyColumns()[i]))
		table.Types = append(table.Types, destination.Type(strings.ToUpper(f.Type.Name)))
	}
	table.Keys = func(yield func([]events.Value, error) bool) {
		for row, err := range t.Wrong() {
			if (err != nil || row.Kind == compare.Extra) && !yield(row.CopyKey, err) {
				return
			}
		}
	}
	return table
}
