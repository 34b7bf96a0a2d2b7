package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
)

// diffRun turns the flags of diff into a runner's configuration.
type diffRun struct {
	*program
	diffFlags
	config runner.Config
	report *diffReport
}

func (p *program) diff(ctx context.Context, f diffFlags) error {
	ctx, cancel := f.limit(ctx)
	defer cancel()
	if f.comparison != "" {
		if err := p.takeEarlier(ctx, &f); err != nil {
			return err
		}
	}
	d, err := p.newDiffRun(f)
	if err != nil {
		return err
	}
	defer d.report.close()
	if err := d.connect(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	tables, err := d.compare(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if d.dryRun {
		return d.reportDryRun(ctx, tables)
	}
	if err := d.nothingToReport(ctx, tables); err != nil {
		return err
	}
	return cmp.Or(d.report.finish(tables), context.Cause(ctx), d.report.exit(tables))
}

// newDiffRun checks the flags.
func (p *program) newDiffRun(f diffFlags) (d *diffRun, err error) {
	d = &diffRun{program: p, diffFlags: f}
	d.report = newDiffReport(p, &d.diffFlags)
	d.config = runner.Config{
		CopyName: f.destinationTable, Now: p.now, Seed: rand.Uint64, Reporter: d.report,
		Readers: f.readers, Exclude: f.exclude, DryRun: f.dryRun,
		BigQueryOptions: bqreader.Options{BillingProject: f.billingProject, MaxBytes: int64(f.maxBytes)},
	}
	d.config.Options, err = d.options(p.now())
	if err != nil {
		return nil, err
	}
	d.config.Overrides, err = destination.ParseOverrides(f.overrides)
	if err != nil {
		return nil, misuse("%s: %w", verifyTablesVariable, err)
	}
	return d, cmp.Or(d.prepareRepairs(), d.emptyDeletes())
}

// prepareRepairs refuses bad flags before the tables are read, and not hours later.
func (d *diffRun) prepareRepairs() (err error) {
	if !d.repair {
		return nil
	}
	r := &d.config.Repairs
	r.Message = d.asker.signed(events.Message{
		Batch: "diff-" + client.NewID(d.now()), Priority: events.Priority(d.priority), Labels: d.labels, Force: d.force,
	})
	d.report.batch = r.Message.Batch
	r.MaxFilterBytes, err = d.filterLimit()
	if err == nil {
		example := r.Message
		example.Stream, example.Table, example.Where = "projects/p/locations/l/streams/s", unnamed, "id = 1"
		_, err = client.Read(example, d.now(), r.MaxFilterBytes)
	}
	if err != nil {
		return misuse("%w", err)
	}
	return nil
}

// connect looks for no credentials if the copy is in a database, unless something names a deployment.
func (d *diffRun) connect(ctx context.Context) error {
	name, unnamed := d.fullStreamName(cmp.Or(d.project, d.deploymentProject))
	needsStream := d.destination == "" || d.stream != "" || d.repair
	switch {
	case needsStream && unnamed != nil && d.stream+os.Getenv(defaultStreamVariable) == "" && !d.repair:
		return misuse("where is the copy? Give --stream for its table in BigQuery, or --destination for another database")
	case needsStream && unnamed != nil:
		return misuse("%w", unnamed)
	case unnamed != nil && d.deploymentProject == "" && !d.flags.Changed("project") && !emulatedStore():
		return nil
	}
	d.config.Stream.Name = name
	if needsStream {
		if err := d.connectGoogle(ctx); err != nil {
			return err
		}
	}
	return d.connectStore(ctx)
}

func (d *diffRun) connectGoogle(ctx context.Context) (err error) {
	d.config.Catalog, err = d.openCatalog(ctx)
	if err != nil || d.destination != "" {
		return err
	}
	host, err := emulatorHost(bigQueryEmulatorVariable, "BigQuery")
	d.config.BigQuery = gcp.NewBigQuery(context.WithoutCancel(ctx), host)
	d.config.Metrics = d.metrics(ctx)
	return err
}

// metrics fails only when it is called, since many runs need no metrics.
func (p *program) metrics(ctx context.Context) func(context.Context, string) (datastream.Metrics, error) {
	host, err := emulatorHost(monitoringEmulatorVariable, "Cloud Monitoring")
	if err != nil {
		return func(context.Context, string) (datastream.Metrics, error) { return datastream.Metrics{}, err }
	}
	return gcp.NewMonitoring(context.WithoutCancel(ctx), p.now, host).Metrics
}

// connectStore goes on without a store, since a stream can be compared where Backfiller is not deployed.
func (d *diffRun) connectStore(ctx context.Context) error {
	store, err := d.reader(ctx)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		defer cancel()
		_, err = store.Pauses(ctx)
	}
	switch {
	case err != nil && d.repair:
		return err
	case err != nil:
		d.note("Warning: no pause will be respected, since Backfiller's store cannot be read: %s", safeLines(err.Error()))
		return nil
	}
	d.config.Store = &store
	d.config.Repairs.Client = d.clientOf(store)
	return d.shareQuota()
}

// shareQuota counts the calls to Datastream against the deployment's quota. An emulator has none, unless one is set.
func (d *diffRun) shareQuota() error {
	const quota, budget = "BACKFILLER_API_QUOTA", "BACKFILLER_API_BUDGET"
	if d.config.Catalog == nil || os.Getenv(datastreamEmulatorVariable) != "" && os.Getenv(quota) == "" {
		return nil
	}
	cfg, err := config.Load([]string{
		"BACKFILLER_EVENTS_TOPIC=unused", quota + "=" + os.Getenv(quota), budget + "=" + os.Getenv(budget),
	})
	if err != nil {
		return misuse("%w", err)
	}
	d.config.Catalog.Quota = &client.Quota{Store: *d.config.Store, Settings: cfg.Settings, OnFailure: func(err error) {
		d.report.Warn(nil, "the calls to Datastream are not counted against the deployment's quota, "+
			"since its store cannot be written: "+err.Error())
	}}
	return nil
}

// compare opens the databases, and takes every table to its end. Its error means that there is nothing to report.
func (d *diffRun) compare(ctx context.Context) (tables []*runner.Table, err error) {
	if d.config.Catalog != nil {
		d.config.Stream, err = d.config.Catalog.Describe(ctx, d.config.Stream.Name)
	}
	if err == nil {
		err = d.openDatabases(ctx)
	}
	r := runner.New(d.config)
	if err == nil {
		tables, err = r.Tables(ctx, d.names())
	}
	if _, refused := errors.AsType[*backfill.Refusal](err); refused || errors.Is(err, runner.ErrNoMatch) {
		return nil, misuse("%w", err)
	} else if err != nil {
		return nil, err
	}
	d.report.during(len(tables), func() { r.Run(ctx, tables) })
	return tables, nil
}

func (d *diffRun) openDatabases(ctx context.Context) (err error) {
	options := sqlreader.Options{
		Connections:      d.readers,
		StatementTimeout: d.statementTimeout, Now: d.now, Warn: func(text string) { d.report.Warn(nil, text) },
	}
	if d.destination != "" {
		d.config.CopyDatabase, err = d.openDatabase(ctx, "--destination", d.destination, options)
		if err != nil {
			return err
		}
		d.report.copyDatabase = d.config.CopyDatabase.String()
	}
	options.MaxRowsPerSecond = int(d.maxRowsPerSecond)
	d.config.Source, err = d.openDatabase(ctx, "--source", d.source, options)
	return err
}

func (p *program) openDatabase(
	ctx context.Context, flag, url string, o sqlreader.Options,
) (*sqlreader.Database, error) {
	db, err := sqlreader.Open(ctx, url, o)
	switch {
	case errors.Is(err, sqlreader.ErrURL):
		return nil, misuse("%s: %w", flag, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	p.clients = append(p.clients, db)
	return db, nil
}

// nothingToReport returns the one error of a run in which no table got anywhere: the command line
// fits none of those that it names, or the run was cut short.
func (d *diffRun) nothingToReport(ctx context.Context, tables []*runner.Table) error {
	if slices.ContainsFunc(tables, func(t *runner.Table) bool { return !isHeldBack(t) }) {
		return nil
	}
	if ctx.Err() != nil || slices.ContainsFunc(d.names(), datastream.IsPattern) {
		return context.Cause(ctx)
	}
	return misuse("%s", advised(tables[0].Result()).Message)
}
