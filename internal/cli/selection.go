package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	defaultStreamVariable   = "BACKFILLER_DEFAULT_STREAM"
	defaultLocationVariable = "BACKFILLER_DEFAULT_LOCATION"
	maxFilterBytesVariable  = "BACKFILLER_MAX_FILTER_BYTES"
)

// place holds the flags that name a stream or a table.
type place struct{ stream, location, table, object string }

func (f *place) addStreamFlags(c *cobra.Command) {
	c.Flags().StringVar(&f.stream, "stream", "", "stream ID or full name [$"+defaultStreamVariable+"]")
	c.Flags().StringVar(&f.location, "location", "", "the stream's region [$"+defaultLocationVariable+"]")
}

func (f *place) addFlags(c *cobra.Command) {
	f.addStreamFlags(c)
	c.Flags().StringVar(&f.table, "table", "", "schema.table, as Datastream shows it")
	f.addObjectFlag(c)
}

func (f *place) addObjectFlag(c *cobra.Command) {
	c.Flags().StringVar(&f.object, "object", "", "stream object's ID or full name, instead of --table")
}

// fill gives a message the names that it lacks. The environment's defaults never go beside a
// full name, which they might contradict.
func (f *place) fill(m *events.Message, project string) {
	if m.RetryOf != "" {
		return
	}
	if !namesTable(*m) {
		m.Table, m.Object = f.table, f.object
	}
	m.Stream, m.Location = cmp.Or(m.Stream, f.stream), cmp.Or(m.Location, f.location)
	if !strings.Contains(m.Object, "/") && namesTable(*m) {
		m.Stream = cmp.Or(m.Stream, os.Getenv(defaultStreamVariable))
	}
	if m.Stream != "" && !strings.Contains(m.Stream+m.Object, "/") {
		m.Location, m.Project = cmp.Or(m.Location, os.Getenv(defaultLocationVariable)), cmp.Or(m.Project, project)
	}
}

// namesTable reports whether a message says which table or tables it is for, in any way.
func namesTable(m events.Message) bool {
	return m.Table != "" || m.Object != "" || len(m.Tables) > 0 || m.RetryOf != ""
}

// selection holds the flags that submit and plan share.
type selection struct {
	place
	// A lone name in tables moves to place, and a lone one in columns to span.
	tables, columns      []string
	asker                asker
	priority             string
	id, batch, where     string
	full, force          bool
	labels               labels
	observedAt           instant
	expiresAt            moment
	span                 events.Range
	from, to, step       string
	keys, file           string
	diff, dvt, reladiff  string
	deletes              string
	keyColumns, keyTypes []string
	runIDs               []string
	keepSpaces, insist   bool
	maxFilterBytes       string
	maxRepairPercent     float64
}

// fileFlags name the inputs, of which there can be one.
var fileFlags = []string{"keys", "diff", "dvt", "reladiff", "messages"}

func (s *selection) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "sql-where-clause" {
			return "where"
		}
		return pflag.NormalizedName(name)
	})
	s.addStreamFlags(c)
	f.StringArrayVar(&s.tables, "table", nil,
		"`schema.table` as Datastream shows it, or a pattern with *; may be repeated")
	s.addObjectFlag(c)
	f.StringVar(&s.where, "where", "", "SQL condition; also spelt --sql-where-clause")
	f.StringVar(&s.keys, "keys", "", "`file` of keys: CSV, TSV, JSON Lines or one a line; - is standard input")
	f.StringVar(&s.diff, "diff", "", "`file` with the output of backfiller diff --json")
	f.StringVar(&s.dvt, "dvt", "", "`file` with a DVT row validation report, as CSV or JSON")
	f.StringVar(&s.reladiff, "reladiff", "", "`file` with the output of reladiff --json")
	f.StringVar(&s.file, "messages", "", "`file` of JSON messages")
	f.StringVar(&s.deletes, "deletes", "",
		"`file` to write, with a BigQuery script that deletes the rows which the report found only in the target")
	f.StringArrayVar(&s.keyColumns, "key-columns", nil,
		"comma-separated `names` of the key's columns in the file; a name keeps its double quotes")
	f.StringArrayVar(&s.keyTypes, "key-type", nil,
		"`type` of keys: auto, text or number, for all columns or as COLUMN=TYPE")
	f.BoolVar(&s.keepSpaces, "keep-spaces", false, "take the spaces around an unquoted cell of --keys as part of the key")
	f.StringArrayVar(&s.runIDs, "run-id", nil, "`ID` of the run to read in a DVT report; may be repeated")
	f.BoolVar(&s.insist, "insist", false, "repair the rows of --diff even if a column differs in nearly all of them")
	s.addLimitFlag(c)
	s.addRangeFlags(c)
	f.StringVar(&s.step, "step", "", "cut the range into jobs of this number or duration")
	f.BoolVar(&s.full, "full", false, "reload the whole table, if the operator allows that")
	f.StringVar(&s.id, "id", "", "idempotency key: a rerun attaches to the same work (default: a new one)")
	f.StringVar(&s.batch, "batch", "", "batch to join (default: --id, if there are several requests)")
	addPriorityFlag(c, &s.priority, "normal")
	s.asker.addFlags(c)
	f.Var(&s.labels, "label", "`KEY=VALUE`, returned in every event; may be repeated")
	f.Var(&s.observedAt, "observed-at", "when the fault was seen, such as 2026-12-24T18:00:00Z")
	f.Var(&s.expiresAt, "expires-at", "when to give up work that still waits: a time, or a duration from now such as 2h")
	f.BoolVar(&s.force, "force", false, "skip the cool-down")
	envFlag(c, &s.maxFilterBytes, "max-filter-bytes", maxFilterBytesVariable, "",
		"the deployment's setting, if it has one")
	c.MarkFlagsMutuallyExclusive(fileFlags...)
	complete(c, "key-type", "auto", "text", "number")
}

const defaultMaxRepairPercent = 10

func (s *selection) addLimitFlag(c *cobra.Command) {
	c.Flags().Float64Var(&s.maxRepairPercent, "max-repair-percent", defaultMaxRepairPercent,
		"the largest share of a table, in `percent`, that what diff finds may repair or delete")
}

func (s *selection) checkLimit() error {
	if s.maxRepairPercent >= 0 && s.maxRepairPercent <= 100 { // NaN is neither.
		return nil
	}
	return errors.New("--max-repair-percent must be from 0 to 100")
}

func (s *selection) addRangeFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringArrayVar(&s.columns, "column", nil,
		"`column` of a range; of several, with commas between them, each table uses the first that it has")
	f.StringVar(&s.from, "from", "", "start of the range: a number or a timestamp")
	f.StringVar(&s.to, "to", "", "end of the range, excluded")
	f.StringVar(&s.span.Last, "last", "", "a range that ends now, such as 6h or 1d")
	f.StringVar(&s.span.Align, "align", "", "round the end of --last down to the hour or day")
	f.StringVar(&s.span.TimeZone, "time-zone", "", "IANA zone of the column's values (default UTC)")
	complete(c, "align", "hour", "day")
}

// sortNames tells one table or column from several, which a message has other fields for.
func (s *selection) sortNames() error {
	s.tables = distinct(s.tables)
	if len(s.tables) == 1 && !datastream.IsPattern(s.tables[0]) {
		s.table, s.tables = s.tables[0], nil
	}
	if len(s.tables) > 0 && s.reportNamesTables() {
		return misuse("with --diff or --dvt, --table picks one table of the report. Leave it out to repair them all")
	}
	if len(s.tables) > 0 && s.object != "" {
		return misuse("--table and --object both name the table: give one of them")
	}
	var columns []string
	for _, text := range s.columns {
		names := []string{text}
		if strings.Contains(text, ",") {
			var err error
			names, err = importer.ParseKeyColumns(text)
			if err != nil {
				return misuse(
					"--column is %q: write names with commas between them, and double quotes around one that holds a comma", text)
			}
		}
		columns = append(columns, names...)
	}
	s.columns = distinct(columns)
	if len(s.columns) == 1 {
		s.span.Column, s.columns = s.columns[0], nil
	}
	return nil
}

// reportNamesTables reports whether the file says which table each key belongs to.
func (s *selection) reportNamesTables() bool { return s.diff != "" || s.dvt != "" }

// distinct leaves out repeats, and keeps the order.
func distinct(texts []string) (kept []string) {
	for _, text := range texts {
		if !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}

// takeObject reads the object from where gcloud takes it.
func (s *selection) takeObject(args []string) error {
	if len(args) == 0 {
		return nil
	}
	if s.object != "" || len(s.tables) > 0 {
		return misuse("the argument %q would be a stream object, but a flag names the table. "+
			"A file goes after --keys, --diff, --dvt, --reladiff or --messages", args[0])
	}
	s.object = args[0]
	return nil
}

// filterLimit applies the worker's own check to the setting.
func (s *selection) filterLimit() (int, error) {
	cfg, err := config.Load([]string{"BACKFILLER_EVENTS_TOPIC=unused", maxFilterBytesVariable + "=" + s.maxFilterBytes})
	return cfg.MaxFilterBytes, err
}
