package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/selection"
)

func addStreamFlags(c *cobra.Command, m *events.Message) {
	c.Flags().StringVar(&m.Stream, "stream", "", "stream ID or full name [$"+defaultStreamVariable+"]")
	c.Flags().StringVar(&m.Location, "location", "", "the stream's region [$"+defaultLocationVariable+"]")
}

func addObjectFlag(c *cobra.Command, m *events.Message) {
	c.Flags().StringVar(&m.Object, "object", "", "stream object's ID or full name, instead of --table")
}

// addAskerFlags adds the flags that say who sends a message, and why.
func addAskerFlags(c *cobra.Command, m *events.Message) {
	c.Flags().StringVar(&m.Note, "note", "", "why, for others to read")
	c.Flags().StringVar(&m.RequestedBy, "requested-by", "",
		"who asks (default: your login and this machine's name) [$"+requestedByVariable+"]")
}

func addPriorityFlag(c *cobra.Command, m *events.Message, byDefault string) {
	c.Flags().StringVar((*string)(&m.Priority), "priority", "", "high, normal or low (default: "+byDefault+")")
	complete(c, "priority", string(events.PriorityHigh), string(events.PriorityNormal), string(events.PriorityLow))
}

const defaultMaxRepairPercent = 10

func addLimitFlag(c *cobra.Command, s *selection.Flags) {
	c.Flags().Float64Var(&s.MaxRepairPercent, "max-repair-percent", defaultMaxRepairPercent,
		"the largest share of a table, in `percent`, that what diff finds may repair or delete")
}

func addRangeFlags(c *cobra.Command, s *selection.Flags) {
	f := c.Flags()
	f.StringArrayVar(&s.RangeColumns, "column", nil,
		"`column` of a range; of several, with commas between them, each table uses the first that it has")
	f.Var((*bound)(&s.Span.From), "from", "start of the range: a number or a timestamp")
	f.Var((*bound)(&s.Span.To), "to", "end of the range, excluded")
	f.StringVar(&s.Span.Last, "last", "", "a range that ends now, such as 6h or 1d")
	f.StringVar(&s.Span.Align, "align", "", "round the end of --last down to the hour or day")
	f.StringVar(&s.Span.TimeZone, "time-zone", "", "IANA zone of the column's values (default UTC)")
	complete(c, "align", "hour", "day")
}

// submitFlags holds the flags that submit and plan share.
type submitFlags struct {
	selection.Flags
	maxFilterBytes string
	retry          bool
	waiting
}

func (p *program) addSubmitFlags(c *cobra.Command, s *submitFlags) {
	f := c.Flags()
	f.SortFlags = false
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "sql-where-clause" {
			return "where"
		}
		return pflag.NormalizedName(name)
	})
	addStreamFlags(c, &s.Message)
	f.StringArrayVar(&s.Tables, "table", nil,
		"`schema.table` as Datastream shows it, or a pattern with *; may be repeated")
	addObjectFlag(c, &s.Message)
	f.StringVar(&s.Where, "where", "", "SQL condition; also called --sql-where-clause")
	addFileFlags(c, &s.Flags)
	addLimitFlag(c, &s.Flags)
	addRangeFlags(c, &s.Flags)
	f.Var((*bound)(&s.Span.Step), "step", "cut the range into jobs of this number or duration")
	f.BoolVar(&s.Full, "full", false, "reload the whole table, if the operator allows that")
	f.StringVar(&s.ID, "id", "", "idempotency key: a rerun attaches to the same work (default: a new one)")
	f.StringVar(&s.Batch, "batch", "", "batch to join (default: --id, if there are several requests)")
	addPriorityFlag(c, &s.Message, "normal")
	addAskerFlags(c, &s.Message)
	f.Var((*labels)(&s.Labels), "label", "`KEY=VALUE`, returned in every event; may be repeated")
	f.Var(instant{at: &s.ObservedAt}, "observed-at", "when the fault was seen, such as 2026-12-24T18:00:00Z")
	f.Var(instant{at: &s.ExpiresAt, now: p.Now}, "expires-at",
		"when to give up work that still waits: a time, or a duration from now such as 2h")
	f.BoolVar(&s.Force, "force", false, "skip the cool-down")
	envFlag(c, &s.maxFilterBytes, "max-filter-bytes", maxFilterBytesVariable, "",
		"the deployment's setting, if it has one")
	f.BoolVar(&s.retry, "retry", false,
		"if an earlier run's requests have ended badly, retry them instead of only reporting that")
	p.addVerifyFlag(c, verifyUsage("the deployment's setting"))
	s.addFlags(c, true)
	p.connectionFlags(c)
}

func addFileFlags(c *cobra.Command, s *selection.Flags) {
	f := c.Flags()
	var names []string
	add := func(format selection.Format, usage string) {
		f.Var(inputFile{s, format}, string(format), usage)
		names = append(names, string(format))
	}
	add(selection.Keys, "`file` of keys: CSV, TSV, JSON Lines or one a line; - is standard input")
	add(selection.Diff, "`file` with the output of backfiller diff --json")
	add(selection.DVT, "`file` with a DVT row validation report, as CSV or JSON")
	add(selection.Reladiff, "`file` with the output of reladiff --json")
	add(selection.Messages, "`file` of JSON messages")
	c.MarkFlagsMutuallyExclusive(names...)
	f.StringVar(&s.Deletes, "deletes", "",
		"`file` to write, with a BigQuery script that deletes the rows which the report found only in the target")
	f.StringArrayVar(&s.KeyColumns, "key-columns", nil,
		"comma-separated `names` of the key's columns in the file; a name keeps its double quotes")
	f.StringArrayVar(&s.KeyTypes, "key-type", nil,
		"`type` of keys: auto, text or number, for all columns or as COLUMN=TYPE")
	complete(c, "key-type", "auto", "text", "number")
	f.BoolVar(&s.KeepSpaces, "keep-spaces", false, "take the spaces around an unquoted cell of --keys as part of the key")
	f.StringArrayVar(&s.RunIDs, "run-id", nil, "`ID` of the run to read in a DVT report; may be repeated")
	f.BoolVar(&s.Insist, "insist", false, "repair the rows of --diff even if a column differs in nearly all of them")
}

func (p *program) addVerifyFlag(c *cobra.Command, usage string) {
	c.Flags().VarPF(&p.verify, "verify", "", usage).NoOptDefVal = "true"
}

// verifyUsage is for a command that sends requests.
func verifyUsage(byDefault string) string {
	return "look for the rows in BigQuery afterwards; with --wait, exit 6 unless they are confirmed (default: " +
		byDefault + ")"
}

// withVerify adds --verify to the arguments of a command that is suggested, if this one was given it.
func (p *program) withVerify(args ...string) []string {
	if p.verify.isTrue() {
		return append([]string{"--verify"}, args...)
	}
	return args
}
