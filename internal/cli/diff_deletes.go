package cli

import (
	"os"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/deletes"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
)

// emptyDeletes shows early whether the script can be written. It also leaves no earlier script to
// be run by mistake, if this run fails.
func (f *diffFlags) emptyDeletes() error {
	// A file that cannot be found is not the same as any. A pipe's reader would take an empty script for the end.
	out, _ := os.Stat(f.deletes)
	if f.deletes == "" || f.dryRun || out != nil && out.Mode()&os.ModeNamedPipe != 0 {
		return nil
	}
	for _, url := range []string{f.source, f.destination} {
		path, _ := sqlreader.File(url)
		if in, _ := os.Stat(path); os.SameFile(in, out) {
			return misuse("--deletes would overwrite a database: name another file")
		}
	}
	if err := os.WriteFile(f.deletes, nil, 0o600); err != nil {
		return misuse("--deletes: %w", err)
	}
	return nil
}

func (r *diffReport) writeDeletes(tables []*runner.Table) error {
	if r.flags.deletes == "" {
		return nil
	}
	var script []deletes.Table
	var rows int64
	for _, t := range tables {
		table := r.deletesOf(t)
		script = append(script, table)
		rows += table.Count
		if table.Warning != "" {
			r.note("Warning: --deletes, for %s: %s", safe(t.Table), table.Warning)
		}
	}
	if err := deletes.WriteFile(r.flags.deletes, script); err != nil || rows == 0 {
		return err
	}
	r.note("Wrote a script that deletes the extra rows to %s. Review it and follow its steps: Backfiller never runs it.",
		safe(r.flags.deletes))
	return nil
}

func (r *diffReport) deletesOf(t *runner.Table) deletes.Table {
	result := t.Result()
	switch {
	case result.Reason == events.ComparisonSourceMismatch:
		return deletes.Table{Name: t.Table, Warning: "No statement is written: this is not the stream's source."}
	case result.Result == events.VerdictUnknown:
		return deletes.Table{Name: t.Table, Warning: "it is left out, since it has no verdict."}
	case result.Extra == 0:
		return deletes.Table{}
	case len(result.NotDeletable) > 0:
		warning := notDeletedText(result.NotDeletable, result.Extra, result.TableRows)
		if r.flags.repair { // It has been tried.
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
