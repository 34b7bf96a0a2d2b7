package cli

import (
	"cmp"
	"context"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/compare"
)

// probeComparison opens the table as diff would, and tests what a comparison relies on.
func (p *program) probeComparison(ctx context.Context, o probeOptions) error {
	ctx, cancel := waiting{timeout: o.Timeout}.limit(ctx)
	defer cancel()
	f := newDiffFlags()
	f.source, f.tables, f.stream, f.method = o.source, []string{o.Table.Table}, o.Table.Stream, compare.BySums
	f.maxBytes, f.billingProject, f.dryRun = o.maxBytes, o.project, true
	f.readEnvironment()
	d, err := p.newDiffRun(f)
	if err != nil {
		return err
	}
	if err := d.connectGoogle(ctx); err != nil {
		return err
	}
	d.config.Stream.Name = o.Table.Stream
	tables, err := d.compare(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	t := tables[0]
	defer t.Close()
	switch {
	case t.IsDone():
		return misuse("name a table that can be compared: %s", t.Result().Message)
	case len(tables) > 1 || t.InBigQuery == nil:
		return misuse("name one table, which has a copy in BigQuery")
	}
	p.note("The probe will read all of %s at the source, and run 2 queries in BigQuery that bill %s.",
		safe(t.Table), costText(2*t.Estimate))
	if !o.yes && !p.agreesToProbe(ctx) {
		return misuse("nothing was read: answer yes, or give --yes")
	}
	report, halt := probe.Comparison{Config: o.Config, Runner: d.config, Table: t}.Run(ctx)
	if err := p.result(report, func() {}); err != nil || halt == nil {
		return err
	}
	return exit(exitNotDone, "the probe ended early: %w", cmp.Or(context.Cause(ctx), halt))
}
