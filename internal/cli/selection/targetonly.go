package selection

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/deletes"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/prose"
)

// TargetOnly holds rows that a table's source lacks.
type TargetOnly struct {
	Table string      `json:"table,omitempty"`
	Keys  events.Keys `json:"keys"`
	// copy is the table in BigQuery, once plan --check has derived it.
	copy destination.TableID
	// upTo and origin are for its statements, unless Withheld says why it gets none.
	upTo     int64
	origin   deletes.Origin
	Withheld string `json:"-"`
}

// targetOnly takes a validator at its word for the time of its run, and diff for what it has proven.
func (f *Flags) targetOnly(name string, t importer.Table) TargetOnly {
	rows := TargetOnly{Table: name, Keys: t.TargetOnly}
	rows.origin.At = cmp.Or(t.StartedAt, f.ObservedAt)
	keys := int64(len(t.TargetOnly.Values))
	switch c := t.Compared; {
	case f.Format != Diff && rows.origin.At.IsZero():
		rows.Withheld = "No statement is written: the report does not say when its run began, so a row that has been " +
			"written since could not be spared. Give that time as --observed-at."
	case f.Format != Diff:
		rows.upTo = deletes.Before(rows.origin.At)
	case c == nil || c.DeleteUpTo == nil:
		rows.Withheld = "No statement is written: the file has no proof that these rows are gone from the stream's " +
			"source. Run diff with --repair and --deletes."
	default:
		rows.upTo = *c.DeleteUpTo
		rows.origin = deletes.Origin{Source: c.Source, Stream: c.Stream, At: c.ObservedAt}
		causes := compare.OverLimit(keys, c.TableRows, f.MaxRepairPercent, compare.ToDelete)
		rows.Withheld = describe.NotDeleted(causes, keys, c.TableRows)
	}
	return rows
}

// checkDeletes refuses a --deletes that has no report to go by, or that would overwrite it.
func (f *Flags) checkDeletes() error {
	if f.Deletes != "" && f.Format != Reladiff && !f.reportNamesTables() {
		return errors.New(
			"--deletes goes with --diff, --dvt or --reladiff: only a comparison says which rows are only in the target")
	}
	in, _ := os.Stat(f.File) // A file that cannot be found is not the same as any.
	if out, _ := os.Stat(f.Deletes); os.SameFile(in, out) {
		return errors.New("--deletes would overwrite the report: name another file")
	}
	return nil
}

// writeDeletes writes the script that --deletes asks for, if it does.
func (s *Submission) writeDeletes() error {
	if s.Flags.Deletes == "" {
		return nil
	}
	var tables []deletes.Table
	for _, t := range s.TargetOnly {
		table := deletes.TableOf(cmp.Or(t.Table, "TABLE"), t.Keys, t.copy)
		table.UpTo, table.Origin = t.upTo, t.origin
		table.Origin.Stream = cmp.Or(t.origin.Stream, s.Flags.Stream, s.defaults.Stream)
		if t.Withheld != "" {
			table = deletes.Table{Name: table.Name, Warning: t.Withheld}
		}
		tables = append(tables, table)
	}
	return deletes.WriteFile(s.Flags.Deletes, tables)
}

// NameCopies writes any script of deletes again, with BigQuery's names for its tables. Rows are deleted there, so it
// names a copy only if there is one name that it can have. For each other table it returns the reason.
func (s *Submission) NameCopies(ctx context.Context, c *client.Checker) (unnamed []string, err error) {
	if s.Flags.Deletes == "" {
		return nil, nil
	}
	for i, t := range s.TargetOnly {
		ids, err := s.candidates(ctx, c, t.Table)
		switch _, refused := errors.AsType[*backfill.Refusal](err); {
		case refused:
			unnamed = append(unnamed, prose.Join(": ", t.Table, err.Error()))
		case err != nil:
			return nil, err
		case len(ids) != 1:
			unnamed = append(unnamed, prose.Join(": ", t.Table,
				"the stream does not tell its table in BigQuery. BACKFILLER_VERIFY_TABLES can name it"))
		default:
			s.TargetOnly[i].copy = ids[0]
		}
	}
	return unnamed, s.writeDeletes()
}

func (s *Submission) candidates(ctx context.Context, c *client.Checker, table string) ([]destination.TableID, error) {
	m := events.Message{Stream: s.Flags.Stream, Location: s.Flags.Location, Object: s.Flags.Object, Full: true}
	if m.Object == "" {
		m.Table = table
	}
	request, err := client.Read(s.defaults.Complete(m), s.Now, s.MaxFilterBytes)
	if err != nil {
		return nil, err
	}
	target, err := c.Target(ctx, request.Ref)
	return target.Candidates(c.Settings.VerifyTables), err
}
