package cli

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/schema"
)

const (
	defaultDiscoveries = 25
	maxDiscoveries     = 1000
	// maxFailuresInARow ends discovery on a source that is down, where each try may take its whole timeout.
	maxFailuresInARow = 3
)

func (p *program) tablesCommand() *cobra.Command {
	var at events.Message
	var discoveries int
	c := &cobra.Command{
		Use: "tables [NAME...]", GroupID: groupOperate,
		Short: "List a stream's tables, with their keys, time columns and latest jobs",
		Long: `Names narrow the list. A name may leave out the schema, letter case is ignored, and * matches any text.
Datastream reads each table's columns from your source, so only the first tables are asked about.`,
		Example: `  backfiller tables --stream shop --location us-central1
  backfiller tables orders 'billing.*' --json`,
		RunE: func(c *cobra.Command, names []string) error {
			if discoveries < 0 || discoveries > maxDiscoveries {
				return misuse("--discover must be from 0 to %d", maxDiscoveries)
			}
			stream, err := p.streamName(at)
			if err != nil {
				return err
			}
			return p.tables(c.Context(), stream, names, discoveries)
		},
	}
	addStreamFlags(c, &at)
	envFlag(c, &p.project, "project", "GOOGLE_CLOUD_PROJECT", "", "project of the stream, if that is given by ID")
	c.Flags().IntVar(&discoveries, "discover", defaultDiscoveries,
		"most tables to ask for their columns; 0 leaves the source alone")
	return c
}

// listedTable is one table in the output of tables --json.
type listedTable struct {
	Table  string `json:"table"`
	Object string `json:"object"`
	// Key, TimeColumns and Columns are absent, and not just empty, if ColumnsUnknown says why.
	Key            []string        `json:"key,omitzero"`
	TimeColumns    []string        `json:"timeColumns,omitzero"`
	Columns        []schema.Column `json:"columns,omitzero"`
	ColumnsUnknown string          `json:"columnsUnknown,omitzero"`
	Job            listedJob       `json:"job,omitzero"`

	target datastream.Target
}

// listedJob leaves out the job's filter and errors, which may hold personal data.
type listedJob struct {
	State     datastream.JobState `json:"state"`
	Partial   bool                `json:"partial"`
	StartedAt time.Time           `json:"startedAt,omitzero"`
	EndedAt   time.Time           `json:"endedAt,omitzero"`
}

func (p *program) tables(ctx context.Context, streamName string, names []string, discoveries int) error {
	catalog, err := p.openCatalog(ctx)
	if err != nil {
		return err
	}
	stream, err := catalog.Stream(ctx, streamName)
	if err != nil {
		return err
	}
	all, err := catalog.Tables(ctx, stream)
	if err != nil {
		return err
	}
	tables, unmatched := chooseTables(all, names)
	if !stream.Database.TakesFilters() {
		p.Note("This kind of source takes no filter, and Datastream does not tell its columns.")
	} else if err := p.discoverColumns(ctx, catalog, tables, discoveries); err != nil {
		return err
	}
	return cmp.Or(p.Result(struct {
		Stream   string         `json:"stream"`
		Database schema.Dialect `json:"database,omitzero"`
		Tables   []listedTable  `json:"tables"`
	}{stream.Name, stream.Database, tables}, func() { p.sayTables(tables) }), unmatched)
}

// chooseTables sorts the tables that any name matches, or all if there are no names. Its error
// tells of a name that matches nothing.
func chooseTables(all []gcp.ListedTable, names []string) (chosen []listedTable, unmatched error) {
	wanted := make([]bool, len(all))
	for _, name := range names {
		matches, found := datastream.Matcher(name), false
		for i, t := range all {
			if matches(t.Table) || matches(t.Name) {
				wanted[i], found = true, true
			}
		}
		if !found {
			unmatched = cmp.Or(unmatched, exit(exitNotDone,
				"no table of the stream matches %q. A newly added table can be missing until its first change", name))
		}
	}
	chosen = []listedTable{}
	for i, t := range all {
		if wanted[i] || len(names) == 0 {
			listed := listedTable{Table: t.Table, Object: path.Base(t.Object), ColumnsUnknown: "not asked", target: t.Target}
			if t.Job.State != datastream.JobNone {
				listed.Job = listedJob{t.Job.State, t.Job.Filter != "", t.Job.StartedAt, t.Job.EndedAt}
			}
			chosen = append(chosen, listed)
		}
	}
	slices.SortFunc(chosen, func(a, b listedTable) int { return cmp.Compare(a.Table, b.Table) })
	return chosen, unmatched
}

// discoverColumns fills in the columns of the first tables, and says what it had to leave out.
// Only an interrupt is an error.
func (p *program) discoverColumns(ctx context.Context, catalog *client.Catalog, tables []listedTable, limit int) error {
	failures := 0
	for i := range tables[:min(limit, len(tables))] {
		t := &tables[i]
		columns, err := catalog.Columns(ctx, t.target)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil && len(columns) > 0 {
			t.setColumns(columns)
			failures = 0
			continue
		}
		t.ColumnsUnknown = "the source shows no columns for " + t.Table +
			". Check that it exists, and that the stream's user may read it"
		if err != nil {
			t.ColumnsUnknown, failures = err.Error(), failures+1
		}
		p.Warn("%s.", t.ColumnsUnknown)
		if left := len(tables) - i - 1; failures == maxFailuresInARow && left > 0 {
			p.Note("Discovery failed %d times in a row, so the columns of %s were left out. To try those, name them.", failures,
				prose.Count(left, "more table"))
			return nil
		}
	}
	if left := len(tables) - limit; left > 0 {
		p.Note("The columns of %s were left out, to spare the source. Name the tables that you want, or raise --discover.",
			prose.Count(left, "table"))
	}
	return nil
}

func (t *listedTable) setColumns(columns []schema.Column) {
	t.Columns, t.ColumnsUnknown, t.Key, t.TimeColumns = columns, "", []string{}, []string{}
	dialect := t.target.Stream.Database
	for _, c := range columns {
		if c.Key {
			t.Key = append(t.Key, c.Name)
		}
		if dialect.TypeOf(c.Type).Kind.IsTime() {
			t.TimeColumns = append(t.TimeColumns, c.Name)
		}
	}
}

func (p *program) sayTables(tables []listedTable) {
	rows := [][]string{{"TABLE", "KEY", "TIME COLUMNS", "LATEST JOB"}}
	for _, t := range tables {
		key, times := "?", "?"
		if t.ColumnsUnknown == "" {
			key, times = cmp.Or(prose.Join(", ", t.Key...), "-"), cmp.Or(prose.Join(", ", t.TimeColumns...), "-")
		}
		rows = append(rows, []string{t.Table, key, times, t.Job.String()})
	}
	p.List("", rows)
	p.Note("%s", prose.Count(len(tables), "table"))
}

func (j listedJob) String() string {
	if j.State == datastream.JobNone {
		return "-"
	}
	extent, when := "full", ""
	if j.Partial {
		extent = "partial"
	}
	if !j.StartedAt.IsZero() {
		when = "started " + prose.Time(j.StartedAt)
	}
	return prose.Join(", ", string(j.State), extent, when)
}
