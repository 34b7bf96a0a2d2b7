package cli

import (
	"cmp"
	"context"

	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/diffreport"
	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/runner"
)

// probeComparison opens the table as diff would, and tests what a comparison relies on.
func (p *program) probeComparison(ctx context.Context, o probeOptions) error {
	ctx, cancel := waiting{timeout: o.Timeout}.limit(ctx)
	defer cancel()
	d := newDiffFlags()
	d.source, d.Tables, d.run.Stream.Name = o.source, []string{o.Table.Table}, o.Table.Stream
	d.run.Options.Method, d.run.DryRun = compare.BySums, true
	d.run.BigQueryOptions = bqreader.Options{BillingProject: o.project, MaxBytes: int64(o.maxBytes)}
	if err := p.configure(d); err != nil {
		return asMisuse(err)
	}
	warnings := diffreport.Attach(p.Console, &d.run, "")
	defer warnings.Close()
	if err := p.connectGoogle(ctx, d); err != nil {
		return err
	}
	if err := p.openDatabases(ctx, d); err != nil {
		return err
	}
	r := runner.New(d.run)
	tables, err := r.Run(ctx, d.Names())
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
	p.Note("The probe will read all of %s at the source, and run 2 queries in BigQuery that bill %s.",
		t.Table, describe.Cost(2*t.Estimate))
	if !o.yes && !p.agreesToProbe(ctx) {
		return misuse("nothing was read: answer yes, or give --yes")
	}
	report, halt := probe.Comparison{Config: o.Config, Runner: r.Config, Table: t}.Run(ctx)
	if err := p.Result(report, nil); err != nil || halt == nil {
		return err
	}
	return exit(exitNotDone, "the probe ended early: %w", cmp.Or(context.Cause(ctx), halt))
}
