package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/diffreport"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/prose"
)

func (p *program) diff(ctx context.Context, d *diffFlags) error {
	ctx, cancel := d.limit(ctx)
	defer cancel()
	if d.comparison != "" {
		if err := p.takeEarlier(ctx, d); err != nil {
			return err
		}
	}
	if err := p.configure(d); err != nil {
		return asMisuse(err)
	}
	report := diffreport.Attach(p.Console, &d.run, d.Deletes)
	defer report.Close()
	if err := p.connectDiff(ctx, d); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	tables, err := runner.New(d.run).Run(ctx, d.Names())
	switch {
	case err != nil:
		return cmp.Or(context.Cause(ctx), err)
	case d.run.DryRun:
		return cmp.Or(context.Cause(ctx), report.FinishDryRun(tables), dryRunExit(tables))
	}
	if err := nothingToReport(ctx, d, tables); err != nil {
		return err
	}
	summary, err := report.Finish(tables)
	return cmp.Or(err, context.Cause(ctx), diffExit(d, summary))
}

// connectDiff looks for no credentials if the copy is in a database, unless something names a deployment.
func (p *program) connectDiff(ctx context.Context, d *diffFlags) error {
	name, nameErr := p.streamName(d.Message)
	repairs := d.run.Options.Repair
	needsStream := d.destination == "" || d.Stream != "" || repairs
	switch {
	case needsStream && errors.Is(nameErr, errNoStream) && !repairs:
		return misuse("where is the copy? Give --stream for its table in BigQuery, or --destination for another database")
	case needsStream && nameErr != nil:
		return nameErr
	}
	d.run.Stream.Name = name
	if needsStream {
		if err := p.connectGoogle(ctx, d); err != nil {
			return err
		}
	}
	if nameErr == nil || p.deploymentProject != "" || p.flags.Changed("project") || emulatedStore() {
		if err := p.connectStore(ctx, d); err != nil {
			return err
		}
	}
	return p.openDatabases(ctx, d)
}

func (p *program) connectGoogle(ctx context.Context, d *diffFlags) (err error) {
	d.run.Catalog, err = p.openCatalog(ctx)
	if err != nil || d.destination != "" {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	bigQuery, err := emulatorHost(bigQueryEmulatorVariable, "BigQuery")
	if err != nil {
		return err
	}
	d.run.BigQuery = gcp.NewBigQuery(ctx, bigQuery)
	// Many runs need no metrics, so those fail only when they are asked for.
	monitoring, halfLocal := emulatorHost(monitoringEmulatorVariable, "Cloud Monitoring")
	d.run.Metrics = func(context.Context, string) (datastream.Metrics, error) { return datastream.Metrics{}, halfLocal }
	if halfLocal == nil {
		d.run.Metrics = gcp.NewMonitoring(ctx, p.Now, monitoring).Metrics
	}
	return nil
}

// connectStore goes on without a store, since a stream can be compared where Backfiller is not deployed.
func (p *program) connectStore(ctx context.Context, d *diffFlags) error {
	c, err := p.client(ctx)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		defer cancel()
		_, err = c.Store.Pauses(ctx)
	}
	switch {
	case err != nil && d.run.Options.Repair:
		return err
	case err != nil:
		p.Warn("no pause will be respected, since Backfiller's store cannot be read: %s", console.Lines(err.Error()))
		return nil
	}
	d.run.Store, d.run.Repairs.Client = &c.Store, c
	hasQuota := os.Getenv(datastreamEmulatorVariable) == "" || os.Getenv(apiQuotaVariable) != ""
	if d.run.Catalog == nil || !hasQuota {
		return nil
	}
	settings, err := workerSettings(environ(apiQuotaVariable, apiBudgetVariable)...)
	d.run.Catalog.Quota = &client.Quota{Store: c.Store, Settings: settings, OnFailure: func(err error) {
		d.warn("the calls to Datastream are not counted against the deployment's quota, " +
			"since its store cannot be written: " + err.Error())
	}}
	return err
}

func (p *program) openDatabases(ctx context.Context, d *diffFlags) (err error) {
	options := sqlreader.Options{
		Connections: d.run.Readers, StatementTimeout: d.statementTimeout, Now: p.Now, Warn: d.warn,
	}
	if d.destination != "" {
		d.run.CopyDatabase, err = sqlreader.Open(ctx, d.destination, options)
		if err != nil {
			return fmt.Errorf("--destination: %w", err)
		}
		p.clients = append(p.clients, d.run.CopyDatabase)
	}
	options.MaxRowsPerSecond = int(d.maxRowsPerSecond)
	d.run.Source, err = sqlreader.Open(ctx, d.source, options)
	if err != nil {
		return fmt.Errorf("--source: %w", err)
	}
	p.clients = append(p.clients, d.run.Source)
	return nil
}

// warn may be called from any goroutine.
func (d *diffFlags) warn(text string) { d.run.Reporter.Warning(nil, text) }

// nothingToReport returns the one error of a run in which no table got anywhere: the command line
// fits none of those that it names, or the run was cut short.
func nothingToReport(ctx context.Context, d *diffFlags, tables []*runner.Table) error {
	if slices.ContainsFunc(tables, func(t *runner.Table) bool { return !diffreport.IsHeldBack(t) }) {
		return nil
	}
	if ctx.Err() != nil || slices.ContainsFunc(d.Names(), datastream.IsPattern) {
		return context.Cause(ctx)
	}
	return misuse("%s", describe.Advised(tables[0].Result()).Message)
}

func dryRunExit(tables []*runner.Table) error {
	if slices.ContainsFunc(tables, (*runner.Table).IsDone) {
		return exit(exitUndecided, "not every table could be compared")
	}
	return nil
}

// diffExit returns the error that gives the exit code. The first of these that holds decides:
//
//   - 5: a repair could not be sent
//   - 1: too many rows are wrong to list, or changed or missing ones are left, or extra ones without --repair
//   - 7: a table may have more wrong rows than were found
//   - 4: only extra rows are left, which no backfill can remove
func diffExit(d *diffFlags, all diffreport.Summary) error {
	var incomplete []events.Comparison
	var unconfirmed int64
	var representation bool
	for _, t := range all.Tables {
		if t.Reason == events.ComparisonRepairNotSent {
			return exit(exitServiceError, "%s\nIt is safe to run diff again", t.Message)
		}
		if t.Reason != "" {
			incomplete = append(incomplete, t)
		}
		unconfirmed += t.Unconfirmed
		representation = representation || len(t.Representation) > 0
	}
	repairable := all.Repairable() - unconfirmed
	wrong := prose.Count(repairable+all.Extra, "wrong row")
	extra := prose.Count(all.Extra, "extra row") + ", which a backfill cannot remove"
	if d.Deletes == "" && d.destination == "" { // A script is only for BigQuery.
		extra += ". --deletes FILE writes a script that does"
	}
	switch {
	case slices.ContainsFunc(all.Tables, func(t events.Comparison) bool { return t.Estimated }):
		return exit(exitNotDone, "found about %s, which are too many to list or repair by key", wrong)
	case repairable > 0 && all.Batch != "":
		return exit(exitNotDone, "the repair leaves %s", wrong)
	case repairable > 0 && (d.run.Options.Repair || representation):
		return exit(exitNotDone, "found %s, and repaired none", wrong)
	case repairable > 0:
		return exit(exitNotDone, "found %s. --repair has the changed and missing ones read again", wrong)
	case all.Extra > 0 && !d.run.Options.Repair:
		return exit(exitNotDone, "found %s", extra)
	case len(incomplete) > 0 && len(all.Tables) == 1:
		return exit(exitUndecided, "cannot tell whether %s matches its copy: %s", incomplete[0].Table, incomplete[0].Message)
	case len(incomplete) > 0:
		return exit(exitUndecided, "cannot tell whether %d of the %d tables match their copies",
			len(incomplete), len(all.Tables))
	case all.Extra > 0:
		return exit(exitTargetOnly, "all matches but for %s", extra)
	}
	return nil
}
