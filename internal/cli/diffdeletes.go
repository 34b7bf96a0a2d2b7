package cli

import (
	"fmt"
	"os"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/deletes"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/destination"
)

// emptyDeletes shows early whether the script can be written. It also leaves no earlier script to
// be run by mistake, if this run fails.
func (d *diffRun) emptyDeletes() error {
	out, _ := os.Stat(d.deletes)                                           // A file that cannot be found is not the same as any.
	if d.deletes == "" || out != nil && out.Mode()&os.ModeNamedPipe != 0 { // A pipe's reader would take this for the end.
		return nil
	}
	for _, url := range []string{d.source, d.destination} {
		path, _ := sqlreader.File(url)
		if in, _ := os.Stat(path); os.SameFile(in, out) {
			return misuse("--deletes would overwrite a database: name another file")
		}
	}
	if err := os.WriteFile(d.deletes, nil, 0o600); err != nil {
		return misuse("--deletes: %w", err)
	}
	return nil
}

func (d *diffRun) writeDeletes() error {
	if d.deletes == "" {
		return nil
	}
	var tables []deletes.Table
	var rows int64
	for _, t := range d.compared {
		table := d.deletesOf(t)
		if tables, rows = append(tables, table), rows+table.Count; table.Warning != "" {
			d.note("Warning: --deletes, for %s: %s", safe(t.Table), table.Warning)
		}
	}
	if err := deletes.WriteFile(d.deletes, tables); err != nil || rows == 0 {
		return err
	}
	d.note("Wrote a script that deletes the extra rows to %s. Review it and follow its steps: Backfiller never runs it.", safe(d.deletes))
	return nil
}

func (d *diffRun) deletesOf(t *comparedTable) deletes.Table {
	leftOut := func(reason string) deletes.Table {
		return deletes.Table{Name: t.Table, Warning: "it is left out, since " + reason + "."}
	}
	switch {
	case t.doubt != nil:
		return leftOut("it has no verdict")
	case t.Counts().Extra == 0:
		return deletes.Table{}
	case t.outdated != nil:
		return leftOut("its extra rows could not be looked at again after the repair")
	case t.KeyIsRepresentation() && !d.insist:
		return leftOut("its rows probably only seem extra. --insist puts them in")
	}
	table, counts := t.extraRows(), t.Counts()
	if kept := counts.Rows - counts.Missing; counts.Extra > kept {
		table.Warning = fmt.Sprintf("this deletes %s of the %s compared in the copy. Check that --source is the right database, and that both sides spell the key alike.",
			grouped(int(counts.Extra)), count(int(counts.Extra+kept), "row"))
	}
	return table
}

func (t *comparedTable) extraRows() deletes.Table {
	table := deletes.Table{Name: t.Table, Columns: t.Source().KeyColumns(), Count: t.Counts().Extra}
	if t.inBigQuery != nil {
		table.Target = t.inBigQuery.ID()
		for _, f := range t.CopyQuery().Fields[:len(table.Columns)] {
			table.Types = append(table.Types, destination.Type(f.Type))
		}
	}
	table.Keys = func(yield func([]events.Value, error) bool) {
		for row, err := range t.Wrong() {
			if t.inBigQuery != nil {
				row.Key = row.CopyKey
			}
			if (err != nil || row.Fault == compare.Extra) && !yield(row.Key, err) {
				return
			}
		}
	}
	return table
}
