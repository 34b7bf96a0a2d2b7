package cli

import (
	"context"
	"slices"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

// takeEarlier fills in the flags of diff --comparison from what the audit has stored.
func (p *program) takeEarlier(ctx context.Context, f *diffFlags) error {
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
	result, found, err := reader.Comparison(ctx, f.comparison)
	if err != nil {
		return err
	} else if !found {
		return misuse("no stored comparison has the ID %q. backfiller audit report --table lists those of a table",
			f.comparison)
	}
	keys, err := ledger.ReadKeys(ctx, reader.Store, ledger.WrongKeys(result.ID), p.now())
	switch {
	case err != nil:
		return err
	case result.Wrong() == 0:
		return misuse("that comparison left no row wrong. To compare all of %s, give --table", result.Table)
	case len(keys.IDs) == 0:
		return misuse("that comparison's keys have expired or were too many to list, or its table has no key. "+
			"Compare all of %s, with --table", result.Table)
	case keys.More:
		p.note("Warning: only %s of its %s were kept. To see them all, compare the table.",
			grouped(len(keys.IDs)), count(int(result.Wrong()), "wrong row"))
	}
	f.earlier = &compare.Earlier{Comparison: result.ID, IDs: keys.IDs}
	f.tables, f.stream, f.destination, f.destinationTable = []string{result.Table}, result.Stream, "", result.Destination
	for _, name := range result.Key {
		f.keyColumns = append(f.keyColumns, filter.WriteName(name))
	}
	for _, c := range result.NotCompared {
		if c.Reason == compare.SkippedByName && !slices.Contains(f.skipColumns, c.Column) {
			f.skipColumns = append(f.skipColumns, filter.WriteName(c.Column))
		}
	}
	return nil
}
