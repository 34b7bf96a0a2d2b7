package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/gcp"
)

const (
	// bigQueryMargin is for Datastream's own lag, which comes on top of a table's staleness.
	bigQueryMargin = 2 * time.Minute
	databaseSettle = 10 * time.Second
)

// open finds every table and its copy, and says what they will cost, before any is scanned.
func (d *diffRun) open(ctx context.Context) error {
	if err := cmp.Or(d.checkRepair(), d.emptyDeletes()); err != nil {
		return err
	}
	if err := d.openDeployment(ctx); err != nil {
		return err
	}
	if err := d.openSides(ctx); err != nil {
		return err
	}
	targets, err := d.targets(ctx)
	if _, refused := errors.AsType[*backfill.Refusal](err); refused {
		return misuse("%w", err)
	} else if err != nil {
		return err
	}
	for _, target := range targets {
		t := &comparedTable{Target: target}
		d.current = t
		t.doubt = d.openTable(ctx, t)
		// Without a stream, only the database knows that two spellings name one table.
		if !slices.ContainsFunc(d.compared, func(other *comparedTable) bool { return other.Target == t.Target }) {
			d.compared = append(d.compared, t)
		}
		// One table of a pattern does not hold up the others.
		if _, refused := errors.AsType[exitError](t.doubt); refused && !d.hasPattern() {
			return t.doubt
		}
	}
	d.warnOfUnknownColumns()
	return ctx.Err()
}

func (d *diffRun) hasPattern() bool { return slices.ContainsFunc(d.names(), datastream.IsPattern) }

func (d *diffRun) openSides(ctx context.Context) (err error) {
	options := sqlreader.Options{StatementTimeout: d.statementTimeout, Warn: d.progress.warn, Now: d.now}
	if d.destination != "" {
		d.copyDB, err = d.openDatabase(ctx, "--destination", d.destination, options)
	} else if d.bigQuery == nil {
		host := os.Getenv(bigQueryEmulatorVariable)
		if host == "" && anyEmulator() {
			return misuse("other services are local, but this would ask the real BigQuery: set %s, or unset the other emulators' variables", bigQueryEmulatorVariable)
		}
		d.bigQuery = gcp.NewBigQuery(context.WithoutCancel(ctx), host)
	}
	if err != nil {
		return err
	}
	options.MaxChunkRows, options.BeforeChunk = int(d.maxRowsPerSecond), d.beforeChunk
	d.sourceDB, err = d.openDatabase(ctx, "--source", d.source, options)
	return err
}

func (d *diffRun) openDatabase(ctx context.Context, flag, url string, options sqlreader.Options) (*sqlreader.Database, error) {
	db, err := sqlreader.Open(ctx, url, options)
	switch {
	case errors.Is(err, sqlreader.ErrURL):
		return nil, misuse("%s: %w", flag, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	d.clients = append(d.clients, db)
	return db, nil
}

// targets matches --table with the stream's tables or, without a stream, with the source's.
func (d *diffRun) targets(ctx context.Context) (targets []datastream.Target, err error) {
	listed, err := d.listTables(ctx)
	if err != nil {
		return nil, err
	}
	known, names := map[string]datastream.Target{}, []string{}
	for _, t := range listed {
		known[t.Table], names = t, append(names, t.Table)
	}
	names, refusal := backfill.MatchTables(d.names(), names)
	if refusal != nil && d.deployment.catalog == nil {
		return nil, misuse("%s", strings.NewReplacer("tables: ", "", "the stream", "the source").Replace(refusal.Message))
	} else if refusal != nil {
		return nil, refusal
	}
	for _, name := range names {
		target, found := known[name]
		if catalog, stream := d.deployment.catalog, d.deployment.stream; !found && catalog != nil {
			target, err = catalog.table(ctx, stream, datastream.Ref{Stream: stream.Name, Table: name})
		} else if !found {
			target = d.unlistedTarget(splitTableName(name, d.sourceDB.DefaultSchema()))
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// listTables lists nothing unless there is a pattern.
func (d *diffRun) listTables(ctx context.Context) (targets []datastream.Target, err error) {
	if !d.hasPattern() {
		return nil, nil
	}
	if catalog := d.deployment.catalog; catalog != nil {
		tables, err := catalog.tables(ctx, d.deployment.stream)
		for _, t := range tables {
			targets = append(targets, t.Target)
		}
		return targets, err
	}
	tables, err := d.sourceDB.Tables(ctx)
	for _, t := range tables {
		targets = append(targets, d.unlistedTarget(t.Schema, t.Name))
	}
	return targets, err
}

func (d *diffRun) unlistedTarget(schema, name string) datastream.Target {
	return datastream.Target{Stream: d.deployment.stream, Table: words(".", schema, name), Schema: schema, Name: name}
}

func splitTableName(text, defaultSchema string) (schema, name string) {
	if schema, name, qualified := strings.Cut(text, "."); qualified {
		return schema, name
	}
	return defaultSchema, text
}

// openTable returns misuse if the command line does not fit the table.
func (d *diffRun) openTable(ctx context.Context, t *comparedTable) error {
	source, err := d.sourceDB.Reader(ctx, t.Schema, t.Name)
	if errors.Is(err, compare.ErrNoTable) {
		return misuse("%w", err)
	} else if err != nil {
		return err
	}
	if d.deployment.catalog == nil {
		t.Target = d.unlistedTarget(source.Table().Schema, source.Table().Name)
	}
	copied, noCopy := d.openCopy(ctx, t)
	if errors.Is(noCopy, compare.ErrNoTable) && t.mayLackCopy {
		copied = source
	} else if noCopy != nil {
		return noCopy
	}
	if t.Comparison, err = compare.New(source, copied, d.options); err != nil {
		return misuse("%w", err)
	}
	if t.lacksCopy = noCopy != nil; t.lacksCopy {
		return d.checkEmpty(ctx, t, source, noCopy)
	}
	t.copied, t.settle = copied.Table(), databaseSettle
	if t.inBigQuery != nil {
		t.settle = t.copied.Staleness + bigQueryMargin
	}
	if d.settleGiven {
		if t.settle = d.settle; d.settle < t.copied.Staleness {
			d.note("Warning: %s may be %s stale, which is more than --settle. A row that is only late can then pass for a wrong one.", safe(t.copied.String()), t.copied.Staleness)
		}
	}
	return d.introduceCopy(ctx, t)
}

// checkEmpty returns noCopy if the source has any row, whether or not that meets the condition.
func (d *diffRun) checkEmpty(ctx context.Context, t *comparedTable, source compare.Reader, noCopy error) error {
	all := t.CopyQuery()
	all.Where = filter.Condition{}
	err := source.Read(ctx, all, func(compare.Row) error { return noCopy })
	switch {
	case errors.Is(err, noCopy):
		return noCopy
	case err == nil:
		d.note("%s is empty, and its copy was not found: %s", safe(t.Table), safe(noCopy.Error()))
	}
	return err
}

func (d *diffRun) openCopy(ctx context.Context, t *comparedTable) (_ compare.Reader, err error) {
	if d.copyDB != nil {
		return d.openCopyInDatabase(ctx, t)
	}
	overrides, err := destination.ParseOverrides(d.overrides)
	if err != nil {
		return nil, misuse("%s: %w", verifyTablesVariable, err)
	}
	candidates := t.Candidates(overrides)
	if d.destinationTable != "" {
		id, err := destination.ParseTableID(d.destinationTable)
		if err != nil {
			return nil, misuse("--destination-table: %w", err)
		}
		candidates = []destination.TableID{id}
	}
	if len(candidates) == 0 && t.Stream.Destination.Kind != destination.KindBigQuery {
		return nil, misuse("the stream does not write to BigQuery. If its rows end up in a database, name that with --destination")
	}
	t.inBigQuery, err = bqreader.Open(ctx, d.bigQuery, candidates, bqreader.Options{BillingProject: d.billingProject, MaxBytes: int64(d.maxBytes)})
	_, named := overrides.Lookup(t.Stream.Name, t.Table)
	t.mayLackCopy = len(candidates) > 0 && !named && d.destinationTable == ""
	return t.inBigQuery, err
}

// openCopyInDatabase tries the source's own name, then the one that Datastream would give, and
// then the name without its schema.
func (d *diffRun) openCopyInDatabase(ctx context.Context, t *comparedTable) (compare.Reader, error) {
	home := d.copyDB.DefaultSchema()
	candidates := []compare.Table{{Schema: t.Schema, Name: t.Name}, {Schema: home, Name: t.Schema + "_" + t.Name}, {Schema: home, Name: t.Name}}
	if namesake, err := d.sourceDB.Reader(ctx, "", t.Name); !errors.Is(err, compare.ErrNoTable) && (err != nil || namesake.Table().Schema != t.Schema) {
		candidates = candidates[:2] // The bare name is another table's, or may be.
	}
	if d.copyDB.Engine() == compare.MySQL && home != "" { // There a schema is a database, and the URL has named it.
		candidates = candidates[1:]
	}
	if d.destinationTable != "" {
		candidates = candidates[:1]
		candidates[0].Schema, candidates[0].Name = splitTableName(d.destinationTable, home)
	}
	var tried []string
	for _, c := range candidates {
		copied, err := d.copyDB.Reader(ctx, c.Schema, c.Name)
		switch {
		case errors.Is(err, compare.ErrNoTable):
			tried = append(tried, words(".", c.Schema, c.Name))
		case err == nil && d.copyDB.Same(d.sourceDB) && copied.Table().Schema == t.Schema && copied.Table().Name == t.Name:
			return nil, misuse("%s would be compared with itself: --source and --destination are one database. Name the copy with --destination-table", t.Table)
		default:
			return copied, err
		}
	}
	return nil, fmt.Errorf("%w: %s has none called %s. --destination-table can name the copy", compare.ErrNoTable, d.copyDB, strings.Join(distinct(tried), " or "))
}

// introduceCopy names the copy, which a forgotten variable may have chosen, and says what reading it will cost.
func (d *diffRun) introduceCopy(ctx context.Context, t *comparedTable) error {
	if t.inBigQuery == nil {
		d.note("%s: its copy is %s in %s.", safe(t.Table), safe(t.copied.String()), safe(d.copyDB.String()))
		return nil
	}
	bytes, err := t.inBigQuery.Estimate(ctx, t.CopyQuery())
	if err == nil {
		d.note("%s: BigQuery will bill about %s for reading %s, and again for each recheck.", safe(t.Table), humanize.IBytes(uint64(max(0, bytes))), safe(t.copied.String()))
	}
	return err
}

// warnOfUnknownColumns catches a misspelt name. Of several tables, one having it is enough.
func (d *diffRun) warnOfUnknownColumns() {
	for _, name := range d.options.Skip {
		if !slices.ContainsFunc(d.compared, func(t *comparedTable) bool {
			if t.Comparison == nil {
				return true
			}
			c, found := t.Source().Column(name)
			return found && !slices.Contains(t.Source().Key, c.Name)
		}) {
			d.note("Warning: --skip-columns has no effect on %q: no table has it outside its key.", name)
		}
	}
}
