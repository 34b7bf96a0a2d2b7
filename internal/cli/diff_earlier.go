package cli

import (
	"context"
	"slices"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

// takeEarlier fills in the flags of diff --comparison from what the audit has stored.
func (p *program) takeEarlier(ctx context.Context, d *diffFlags) error {
	for _, flag := range []string{"table", "exclude", "stream", "destination", "destination-table", "where",
		"column", "key-columns"} {
		if p.flags.Changed(flag) {
			return misuse("--comparison says which rows to compare with what, so leave out --%s", flag)
		}
	}
	reader, err := p.reader(ctx)
	if err != nil {
		return err
	}
	result, found, err := reader.Comparison(ctx, d.comparison)
	if err != nil {
		return err
	} else if !found {
		return misuse("no stored comparison has the ID %q. backfiller audit report --table lists those of a table",
			d.comparison)
	}
	keys, err := ledger.ReadKeys(ctx, reader.Store, ledger.WrongKeys(result.ID), p.Now())
	switch {
	case err != nil:
		return err
	case result.Wrong() == 0:
		return misuse("that comparison left no row wrong. To compare all of %s, give --table", result.Table)
	case len(keys.IDs) == 0:
		return misuse("that comparison's keys have expired or were too many to list, or its table has no key. "+
			"Compare all of %s, with --table", result.Table)
	case keys.More:
		p.Warn("only %s of its %s were kept. To see them all, compare the table.",
			prose.Number(len(keys.IDs)), prose.Count(result.Wrong(), "wrong row"))
	}
	d.run.Options.Earlier = &compare.Earlier{Comparison: result.ID, IDs: keys.IDs}
	d.Tables, d.Stream, d.destination, d.run.CopyName = []string{result.Table}, result.Stream, "", result.Destination
	for _, name := range result.Key {
		d.KeyColumns = append(d.KeyColumns, filter.WriteName(name))
	}
	for _, c := range result.NotCompared {
		if c.Reason == compare.SkippedByName && !slices.Contains(d.skipColumns, c.Column) {
			d.skipColumns = append(d.skipColumns, filter.WriteName(c.Column))
		}
	}
	return nil
}
