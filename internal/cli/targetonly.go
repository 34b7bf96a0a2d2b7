package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/deletes"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

const verifyTablesVariable = "BACKFILLER_VERIFY_TABLES"

// targetOnly holds rows that a table's source lacks.
type targetOnly struct {
	Table string      `json:"table,omitempty"`
	Keys  events.Keys `json:"keys"`
	// copy is the table in BigQuery, once plan --check has derived it.
	copy destination.TableID
	// upTo and origin are for its statements, unless withheld says why it gets none.
	upTo     int64
	origin   deletes.Origin
	withheld string
}

// targetOnly takes a validator at its word for the time of its run, and diff for what it has proven.
func (s *selection) targetOnly(name string, t importer.Table) targetOnly {
	rows := targetOnly{Table: name, Keys: t.TargetOnly}
	rows.origin = deletes.Origin{
		Stream: cmp.Or(s.stream, os.Getenv(defaultStreamVariable)), At: cmp.Or(t.StartedAt, s.observedAt.at),
	}
	keys := int64(len(t.TargetOnly.Values))
	switch c := t.Compared; {
	case s.diff == "" && rows.origin.At.IsZero():
		rows.withheld = "No statement is written: the report does not say when its run began, so a row that has been " +
			"written since could not be spared. Give that time as --observed-at."
	case s.diff == "":
		rows.upTo = deletes.Before(rows.origin.At)
	case c == nil || c.DeleteUpTo == nil:
		rows.withheld = "No statement is written: the file has no proof that these rows are gone from the stream's " +
			"source. Run diff with --repair and --deletes."
	default:
		rows.upTo = *c.DeleteUpTo
		rows.origin = deletes.Origin{Source: c.Source, Stream: c.Stream, At: c.ObservedAt}
		rows.withheld = notDeletedText(compare.OverLimit(keys, c.TableRows, s.maxRepairPercent, compare.ToDelete), keys,
			c.TableRows)
	}
	return rows
}

// checkDeletes refuses a --deletes that has no report to go by, or that would overwrite it.
func (s *selection) checkDeletes() error {
	report := cmp.Or(s.diff, s.dvt, s.reladiff)
	switch {
	case s.deletes == "":
		return nil
	case report == "":
		return errors.New(
			"--deletes goes with --diff, --dvt or --reladiff: only a comparison says which rows are only in the target")
	case s.deletes == "-":
		return errors.New("--deletes takes the name of a file, so that the script can be reviewed")
	}
	in, _ := os.Stat(report) // A file that cannot be found is not the same as any.
	if out, _ := os.Stat(s.deletes); os.SameFile(in, out) {
		return errors.New("--deletes would overwrite the report: name another file")
	}
	return nil
}

// writeDeletes writes the script that --deletes asks for, if it does.
func (o *submission) writeDeletes() error {
	if o.selection.deletes == "" {
		return nil
	}
	var tables []deletes.Table
	for _, t := range o.targetOnly {
		table := deletes.TableOf(cmp.Or(t.Table, "TABLE"), t.Keys, t.copy)
		table.UpTo, table.Origin = t.upTo, t.origin
		if t.withheld != "" {
			table = deletes.Table{Name: table.Name, Warning: t.withheld}
		}
		tables = append(tables, table)
	}
	return deletes.WriteFile(o.selection.deletes, tables)
}

// nameCopies writes the script of deletes again, with BigQuery's names for its tables.
func (p *program) nameCopies(ctx context.Context, c *checker, o *submission) error {
	if o.selection.deletes == "" {
		return nil
	}
	overrides, err := destination.ParseOverrides(os.Getenv(verifyTablesVariable))
	if err != nil {
		return misuse("%s: %w", verifyTablesVariable, err)
	}
	for i, t := range o.targetOnly {
		m := events.Message{Full: true} // It only stands for the table.
		if o.selection.object == "" {
			m.Table = t.Table
		}
		o.selection.place.fill(&m, cmp.Or(p.project, p.deploymentProject))
		request, err := client.Read(m, o.Now, o.MaxFilterBytes)
		if err == nil {
			o.targetOnly[i].copy, err = c.copyOf(ctx, request.Ref, overrides)
		}
		if _, refused := errors.AsType[*backfill.Refusal](err); refused || errors.Is(err, errCopyUnknown) {
			p.note("Warning: the script has a name for you to complete: %s", safe(words(": ", t.Table, err.Error())))
		} else if err != nil {
			return err
		}
	}
	return o.writeDeletes()
}

var errCopyUnknown = errors.New("the stream does not tell its table in BigQuery")

// copyOf names a table's copy only if there is one name that it can have, since rows are deleted there.
func (c *checker) copyOf(
	ctx context.Context, ref datastream.Ref, overrides destination.Overrides,
) (destination.TableID, error) {
	target, err := c.target(ctx, ref)
	if err != nil {
		return destination.TableID{}, err
	}
	if ids := target.Candidates(overrides); len(ids) == 1 {
		return ids[0], nil
	}
	return destination.TableID{}, fmt.Errorf("%w. %s can name it", errCopyUnknown, verifyTablesVariable)
}

// listTargetOnly names the rows that no backfill can repair, and returns the error that says so.
func (p *program) listTargetOnly(o *submission) error {
	total, scripted := 0, 0
	for _, t := range o.targetOnly {
		p.note("Only in the target: %s", safe(words(" ", t.Table, "("+strings.Join(t.Keys.Columns, ", ")+")")))
		for _, key := range t.Keys.Values[:min(len(t.Keys.Values), maxListed)] {
			text, _ := json.Marshal(key) // The importer made these values.
			p.note("  %s", safe(string(text)))
		}
		if more := len(t.Keys.Values) - maxListed; more > 0 {
			p.note("  and %d more: --json lists them all", more)
		}
		total += len(t.Keys.Values)
		if t.withheld == "" {
			scripted++
		} else if o.selection.deletes != "" {
			p.note("  %s", t.withheld)
		}
	}
	switch script := o.selection.deletes; {
	case total == 0 && script != "":
		p.note("No row is only in the target, so %s deletes nothing.", safe(script))
		return nil
	case total == 0:
		return nil
	case script != "" && scripted == 0:
		p.note("So %s deletes nothing.", safe(script))
	case script != "":
		p.note("Wrote a script that deletes them to %s. Review it and follow its steps: Backfiller never runs it.",
			safe(script))
	default:
		p.note("--deletes FILE writes a BigQuery script that deletes them, for you to review and run.")
	}
	return exit(exitTargetOnly, "found %s only in the target, which a backfill cannot remove: delete such rows there",
		count(total, "row"))
}
