package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// diffFlags holds the flags of diff.
type diffFlags struct {
	// Flags has those that diff shares with submit.
	selection.Flags
	// run is set by some flags directly, and completed by configure and connectDiff.
	run runner.Config

	source, destination string
	skipColumns         []string
	comparison          string
	settle              time.Duration
	maxRowsPerSecond    uint
	statementTimeout    time.Duration
	waiting
}

func newDiffFlags() *diffFlags {
	d := &diffFlags{statementTimeout: 30 * time.Second}
	d.run.Readers, d.run.Options.MaxLag = 1, compare.DefaultMaxLag
	d.MaxRepairPercent = defaultMaxRepairPercent
	d.run.BigQueryOptions.MaxBytes = 100 * humanize.GiByte
	return d
}

func (p *program) diffCommand() *cobra.Command {
	d := newDiffFlags()
	c := &cobra.Command{
		Use: "diff", GroupID: groupRepair, Args: cobra.NoArgs,
		Short: "Find the rows in which a table and its copy differ, and repair them",
		Long: `Reads a source table and its copy once, and looks again at the rows that differ
once the copy is shown to have caught up.
The copy is the stream's table in BigQuery, or else in the database that --destination names.
Exits 0 if they match, 1 if they differ, and 7 if it cannot tell.
With --repair, it exits 4 if only extra rows are left.`,
		Example: `  export BACKFILLER_SOURCE_URL=postgres://reader@db.internal/shop
  backfiller diff --stream shop --location us-central1 --table public.orders --repair
  backfiller diff --table 'public.*' --column updated_at --last 1d --json > wrong.jsonl
  backfiller diff --table public.orders --destination postgres://reader@replica.internal/shop`,
		RunE: func(c *cobra.Command, _ []string) error {
			// They are not the flags' defaults, which the help would print with their passwords.
			d.source = cmp.Or(d.source, os.Getenv(sourceURLVariable))
			d.destination = cmp.Or(d.destination, os.Getenv(destinationURLVariable))
			return p.diff(c.Context(), d)
		},
	}
	d.addFlags(c)
	p.connectionFlags(c)
	return c
}

func (d *diffFlags) addFlags(c *cobra.Command) {
	set := c.Flags()
	set.SortFlags = false
	set.StringVar(&d.source, "source", "",
		"the source's postgres://, mysql://, mariadb:// or spanner:// `URL`, or a SQLite file [$"+sourceURLVariable+"]")
	set.StringArrayVar(&d.Tables, "table", nil, "`schema.table`, or a pattern with *; may be repeated")
	set.StringArrayVar(&d.run.Exclude, "exclude", nil, "`name` or pattern of tables to leave out; may be repeated")
	addStreamFlags(c, &d.Message)
	set.StringVar(&d.destination, "destination", "", "`URL` of a database that holds the copy, instead of BigQuery [$"+
		destinationURLVariable+"]")
	set.StringVar(&d.run.CopyName, "destination-table", "",
		"the copy's `name`, if it cannot be derived: project.dataset.table, or schema.table in a database")
	set.StringVar(&d.Where, "where", "", "compare only the rows that meet this SQL condition")
	addRangeFlags(c, &d.Flags)
	set.StringVar(&d.comparison, "comparison", "",
		"compare only the rows that an audit's comparison with this `ID` left wrong")
	set.StringArrayVar(&d.KeyColumns, "key-columns", nil,
		"comma-separated `names` of the columns that tell rows apart (default: the primary key)")
	set.StringArrayVar(&d.skipColumns, "skip-columns", nil, "comma-separated `names` of columns not to compare")
	set.DurationVar(&d.settle, "settle", 0,
		"how far the copy lags, in place of the stream's own evidence (default in a database: 10s)")
	set.DurationVar(&d.run.Options.MaxLag, "max-lag", d.run.Options.MaxLag,
		"how long to wait for a stream, or a replica, that is behind")
	set.BoolVar(&d.run.Options.KeepValues, "show-values", false, "show the values that differ, and not only the keys")
	set.BoolVar(&d.run.Options.Repair, "repair", false,
		"have the changed and missing rows read again, wait, and compare them again")
	addLimitFlag(c, &d.Flags)
	set.BoolVar(&d.Insist, "insist", false, "act even on what is probably a difference of representation")
	set.StringVar(&d.Deletes, "deletes", "", "`file` to write, with a BigQuery script that deletes the extra rows")
	addPriorityFlag(c, &d.Message, "normal")
	addAskerFlags(c, &d.Message)
	set.Var((*labels)(&d.Labels), "label", "`KEY=VALUE`, returned in every event of the repair; may be repeated")
	set.BoolVar(&d.Force, "force", false, "skip the repair's cool-down")
	set.BoolVar(&d.run.DryRun, "dry-run", false, "say what would be compared and what it would cost, and read no row")
	set.IntVar(&d.run.Readers, "readers", d.run.Readers, "connections that scan the source at once")
	set.StringVar((*string)(&d.run.Options.Method), "method", "",
		"fetch `rows` or sums from the copy (default: sums above 100,000 rows)")
	set.UintVar(&d.maxRowsPerSecond, "max-rows-per-second", 0,
		"read no more `rows` than this from the source (default: no limit)")
	set.DurationVar(&d.statementTimeout, "statement-timeout", d.statementTimeout,
		"how long a database may work on one statement")
	set.Var((*byteSize)(&d.run.BigQueryOptions.MaxBytes), "max-bytes", "the most that each query in BigQuery may bill")
	set.StringVar(&d.run.BigQueryOptions.BillingProject, "billing-project", "",
		"project that runs and pays for those queries (default: the table's)")
	d.addTimeout(c, 24*time.Hour)
}

// configure checks the flags, and completes the runner's configuration but for its clients. So a bad flag is refused
// before the tables are read, and not hours later.
func (p *program) configure(d *diffFlags) error {
	o := &d.run.Options
	var badKey, badSkip error
	o.Key, badKey = columnNames(d.KeyColumns)
	o.Skip, badSkip = columnNames(d.skipColumns)
	used := environ(verifyTablesVariable)
	if o.Repair {
		used = append(used, environ(maxFilterBytesVariable)...)
	}
	settings, badSettings := workerSettings(used...)
	if err := errors.Join(d.check(), d.Tidy(), badKey, badSkip, badSettings); err != nil {
		return err
	}
	rows, err := d.Rows()
	if err != nil {
		return err
	}
	o.Where, o.Range, o.RangeColumns = rows.Where, client.Pinned(rows.Range, p.Now()), rows.RangeColumns
	o.MaxPercent, o.Insist = d.MaxRepairPercent, d.Insist
	if p.flags.Changed("settle") {
		o.Settle = &d.settle
	}
	d.run.Now, d.run.Seed, d.run.Overrides = p.Now, rand.Uint64, settings.VerifyTables
	if o.Repair {
		if err := p.configureRepairs(d, settings.MaxFilterBytes); err != nil {
			return err
		}
	}
	return d.emptyDeletes()
}

// configureRepairs has the worker's reader check the flags, in an example of the messages that they will go into.
func (p *program) configureRepairs(d *diffFlags, maxFilterBytes int) error {
	m := p.defaults().Complete(events.Message{
		Batch: "diff-" + client.NewID(p.Now()), Priority: d.Priority, Labels: d.Labels, Force: d.Force,
		Note: d.Note, RequestedBy: d.RequestedBy,
	})
	d.run.Repairs = runner.Repairs{Message: m, MaxFilterBytes: maxFilterBytes}
	m.Stream, m.Table, m.Where = "projects/p/locations/l/streams/s", selection.Unnamed, "id = 1"
	_, err := client.Read(m, p.Now(), maxFilterBytes)
	return err
}

func (d *diffFlags) check() error {
	switch {
	case d.source == "":
		return errors.New("which database is the source? Give --source, or set " + sourceURLVariable)
	case len(d.Tables) == 0:
		return errors.New("which table? Give --table, with a name such as public.orders or a pattern such as 'public.*'")
	case slices.ContainsFunc(d.Tables, func(name string) bool { return strings.Contains(name, "://") }):
		return errors.New("--table takes a table's name. A URL belongs in --source or --destination")
	case d.run.CopyName != "" && (len(selection.Distinct(d.Tables)) > 1 || datastream.IsPattern(d.Tables[0])):
		return errors.New("--destination-table names the copy of one table. For several in BigQuery, set " +
			verifyTablesVariable)
	case d.run.Readers < 1 || d.run.Readers > compare.MaxReaders:
		return fmt.Errorf("--readers must be from 1 to %d", compare.MaxReaders)
	case !slices.Contains([]compare.Method{compare.Automatic, compare.ByRows, compare.BySums}, d.run.Options.Method):
		return errors.New("--method must be rows or sums")
	case d.run.Options.MaxLag <= 0:
		return errors.New("--max-lag must be more than 0")
	case d.statementTimeout < time.Millisecond:
		return errors.New("--statement-timeout must be 1ms or more")
	case d.maxRowsPerSecond > math.MaxInt32:
		return errors.New("--max-rows-per-second is too high: leave it out, for no limit")
	}
	return nil
}

// emptyDeletes shows early whether the script can be written. It also leaves no earlier script to
// be run by mistake, if this run fails.
func (d *diffFlags) emptyDeletes() error {
	// A file that cannot be found is not the same as any. A pipe's reader would take an empty script for the end.
	out, _ := os.Stat(d.Deletes)
	if d.Deletes == "" || d.run.DryRun || out != nil && out.Mode()&os.ModeNamedPipe != 0 {
		return nil
	}
	for _, url := range []string{d.source, d.destination} {
		path, _ := sqlreader.File(url)
		if in, _ := os.Stat(path); os.SameFile(in, out) {
			return misuse("--deletes would overwrite a database: name another file")
		}
	}
	if err := os.WriteFile(d.Deletes, nil, 0o600); err != nil {
		return misuse("--deletes: %w", err)
	}
	return nil
}

// columnNames reads lists of names, and takes off the double quotes that one may need there.
func columnNames(lists []string) ([]string, error) {
	names, err := importer.ParseKeyColumns(lists...)
	for i, name := range names {
		names[i] = filter.ReadName(name)
	}
	return names, err
}
