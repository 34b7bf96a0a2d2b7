package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

const (
	sourceURLVariable      = "BACKFILLER_SOURCE_URL"
	destinationURLVariable = "BACKFILLER_DESTINATION_URL"
)

// diffFlags holds the flags of diff.
type diffFlags struct {
	// selection has those that submit has too.
	selection
	source, destination, destinationTable string
	skipColumns, exclude                  []string
	method                                compare.Method
	readers                               int
	dryRun                                bool
	comparison                            string
	earlier                               *compare.Earlier
	settle, maxLag                        time.Duration
	settleGiven                           bool
	showValues, repair                    bool
	maxRowsPerSecond                      uint
	statementTimeout                      time.Duration
	maxBytes                              byteSize
	billingProject                        string
	// overrides is the setting that names copies in BigQuery.
	overrides string
	waiting

	// skipNames is skipColumns, taken apart.
	skipNames []string
	// keepsRows leaves every table open until the report is closed.
	keepsRows bool
}

func newDiffFlags() diffFlags {
	f := diffFlags{
		readers: 1, maxLag: compare.DefaultMaxLag, statementTimeout: 30 * time.Second, maxBytes: 100 * humanize.GiByte,
	}
	f.maxRepairPercent = defaultMaxRepairPercent
	return f
}

func (p *program) diffCommand() *cobra.Command {
	f := newDiffFlags()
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
			f.settleGiven = c.Flags().Changed("settle")
			// They are not the flags' defaults, which the help would print with their passwords.
			f.source = cmp.Or(f.source, os.Getenv(sourceURLVariable))
			f.destination = cmp.Or(f.destination, os.Getenv(destinationURLVariable))
			f.readEnvironment()
			return p.diff(c.Context(), f)
		},
	}
	f.addFlags(c)
	p.connectionFlags(c)
	return c
}

func (f *diffFlags) readEnvironment() {
	f.overrides = os.Getenv(verifyTablesVariable)
	f.maxFilterBytes = os.Getenv(maxFilterBytesVariable)
}

func (f *diffFlags) addFlags(c *cobra.Command) {
	set := c.Flags()
	set.SortFlags = false
	set.StringVar(&f.source, "source", "",
		"the source's postgres://, mysql://, mariadb:// or spanner:// `URL`, or a SQLite file [$"+sourceURLVariable+"]")
	set.StringArrayVar(&f.tables, "table", nil, "`schema.table`, or a pattern with *; may be repeated")
	set.StringArrayVar(&f.exclude, "exclude", nil, "`name` or pattern of tables to leave out; may be repeated")
	f.addStreamFlags(c)
	set.StringVar(&f.destination, "destination", "", "`URL` of a database that holds the copy, instead of BigQuery [$"+
		destinationURLVariable+"]")
	set.StringVar(&f.destinationTable, "destination-table", "",
		"the copy's `name`, if it cannot be derived: project.dataset.table, or schema.table in a database")
	set.StringVar(&f.where, "where", "", "compare only the rows that meet this SQL condition")
	f.addRangeFlags(c)
	set.StringVar(&f.comparison, "comparison", "",
		"compare only the rows that an audit's comparison with this `ID` left wrong")
	set.StringArrayVar(&f.keyColumns, "key-columns", nil,
		"comma-separated `names` of the columns that tell rows apart (default: the primary key)")
	set.StringArrayVar(&f.skipColumns, "skip-columns", nil, "comma-separated `names` of columns not to compare")
	set.DurationVar(&f.settle, "settle", 0,
		"how far the copy lags, in place of the stream's own evidence (default in a database: 10s)")
	set.DurationVar(&f.maxLag, "max-lag", f.maxLag, "how long to wait for a stream, or a replica, that is behind")
	set.BoolVar(&f.showValues, "show-values", false, "show the values that differ, and not only the keys")
	set.BoolVar(&f.repair, "repair", false, "have the changed and missing rows read again, wait, and compare them again")
	f.addLimitFlag(c)
	set.BoolVar(&f.insist, "insist", false, "act even on what is probably a difference of representation")
	set.StringVar(&f.deletes, "deletes", "", "`file` to write, with a BigQuery script that deletes the extra rows")
	addPriorityFlag(c, &f.priority, "normal")
	f.asker.addFlags(c)
	set.Var(&f.labels, "label", "`KEY=VALUE`, returned in every event of the repair; may be repeated")
	set.BoolVar(&f.force, "force", false, "skip the repair's cool-down")
	set.BoolVar(&f.dryRun, "dry-run", false, "say what would be compared and what it would cost, and read no row")
	set.IntVar(&f.readers, "readers", f.readers, "connections that scan the source at once")
	set.StringVar((*string)(&f.method), "method", "",
		"fetch `rows` or sums from the copy (default: sums above 100,000 rows)")
	set.UintVar(&f.maxRowsPerSecond, "max-rows-per-second", 0,
		"read no more `rows` than this from the source (default: no limit)")
	set.DurationVar(&f.statementTimeout, "statement-timeout", f.statementTimeout,
		"how long a database may work on one statement")
	set.Var(&f.maxBytes, "max-bytes", "the most that each query in BigQuery may bill")
	set.StringVar(&f.billingProject, "billing-project", "",
		"project that runs and pays for those queries (default: the table's)")
	f.addTimeout(c, 24*time.Hour)
}

// options checks the flags, and returns what they say about each comparison.
func (f *diffFlags) options(now time.Time) (o compare.Options, err error) {
	if err := errors.Join(f.check(), f.checkLimit(), f.sortNames()); err != nil {
		return o, misuse("%w", err)
	}
	var rows events.Message
	var badKey, badSkip error
	o.Key, badKey = columnNames(f.keyColumns)
	o.Skip, badSkip = columnNames(f.skipColumns)
	if err := errors.Join(badKey, badSkip, f.fillRange(&rows, overruled{})); err != nil {
		return o, misuse("%w", err)
	}
	o.Where = f.where
	o.Range = client.Pinned(rows.Range, now)
	o.RangeColumns = rows.RangeColumns
	o.KeepValues = f.showValues
	o.Method, o.Earlier = f.method, f.earlier
	o.Rules = compare.Rules{MaxLag: f.maxLag, Repair: f.repair, MaxPercent: f.maxRepairPercent, Insist: f.insist}
	if f.settleGiven {
		o.Settle = &f.settle
	}
	f.skipNames = o.Skip
	return o, nil
}

func (f *diffFlags) check() error {
	switch {
	case f.source == "":
		return errors.New("which database is the source? Give --source, or set " + sourceURLVariable)
	case len(f.tables) == 0:
		return errors.New("which table? Give --table, with a name such as public.orders or a pattern such as 'public.*'")
	case slices.ContainsFunc(f.tables, func(name string) bool { return strings.Contains(name, "://") }):
		return errors.New("--table takes a table's name. A URL belongs in --source or --destination")
	case f.destinationTable != "" && (len(distinct(f.tables)) > 1 || datastream.IsPattern(f.tables[0])):
		return errors.New("--destination-table names the copy of one table. For several in BigQuery, set " +
			verifyTablesVariable)
	case f.readers < 1 || f.readers > compare.MaxReaders:
		return fmt.Errorf("--readers must be from 1 to %d", compare.MaxReaders)
	case f.method != compare.Automatic && f.method != compare.ByRows && f.method != compare.BySums:
		return errors.New("--method must be rows or sums")
	case f.maxLag <= 0:
		return errors.New("--max-lag must be more than 0")
	case f.maxBytes <= 0:
		return errors.New("--max-bytes must be more than 0")
	case f.statementTimeout < time.Millisecond:
		return errors.New("--statement-timeout must be 1ms or more")
	case f.maxRowsPerSecond > math.MaxInt32:
		return errors.New("--max-rows-per-second is too high: leave it out, for no limit")
	case f.deletes == "-":
		return errors.New("--deletes takes the name of a file, so that the script can be reviewed")
	}
	return nil
}

// names returns what --table said, after sortNames.
func (f *diffFlags) names() []string {
	if f.table != "" {
		return []string{f.table}
	}
	return f.tables
}

// columnNames reads lists of names, and takes off the double quotes that one may need there.
func columnNames(lists []string) ([]string, error) {
	names, err := importer.ParseKeyColumns(lists...)
	for i, name := range names {
		names[i] = filter.ReadName(name)
	}
	return names, err
}
