package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/engine"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/prose"
)

type probeOptions struct {
	probe.Config
	project, location string
	yes               bool
	key               []string
	maxBytes          byteSize
	source            string
}

func (p *program) probeCommand() *cobra.Command {
	o := probeOptions{Config: probe.Config{Poll: 2 * time.Second, Clock: engine.System{}, Nonce: rand.Uint32()}}
	c := &cobra.Command{
		Use: "probe", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Test Backfiller's assumptions about Datastream on one of your tables",
		Long: `Starts backfill jobs whose filters can match no row, to see what Datastream's documentation leaves
open, and prints the settings to use. Each job queries your source, so it asks first.
Choose a small table that nothing else is backfilling, and one of its text columns.
The questions about timestamps need a table that also has one with a zone.

With --key instead of --column, it backfills that one row and reads it in BigQuery, to see whether
repairs can be confirmed there. Those queries are billed, and it says first what they may cost.

With --source instead, it starts no job. It tests what diff and audit rely on: the stream's
replication slot, its metrics, and the sums that BigQuery makes of the table.`,
		Example: "  backfiller probe --stream shop --location us-central1 --table public.orders --column status\n" +
			"  backfiller probe --stream shop --location us-central1 --table public.orders --key id=42",
		RunE: func(c *cobra.Command, _ []string) error { return p.probe(c.Context(), o) },
	}
	envFlag(c, &o.Table.Stream, "stream", defaultStreamVariable, "", "stream ID or full name")
	envFlag(c, &o.location, "location", defaultLocationVariable, "", "region of the stream, if that is given by ID")
	envFlag(c, &o.project, "project", "GOOGLE_CLOUD_PROJECT", "",
		"project of the stream, if that is given by ID, and of the queries for --key")
	c.Flags().StringVar(&o.Table.Table, "table", "", "`schema.table` as Datastream shows it")
	c.Flags().StringVar(&o.Column, "column", "", "`name` of one of the table's text columns")
	c.Flags().StringArrayVar(&o.key, "key", nil,
		"`column=value` of a row that nothing is changing; repeat it for each column of the primary key")
	c.Flags().StringVar(&o.source, "source", "", "the source's `URL`, as for diff")
	o.maxBytes = 10 * humanize.GiByte
	c.Flags().Var(&o.maxBytes, "max-bytes", "with --key or --source, the most that one BigQuery query may bill")
	c.Flags().BoolVar(&o.yes, "yes", false, "do not ask before querying the source")
	c.Flags().DurationVar(&o.JobTimeout, "job-timeout", 5*time.Minute, "how long one job, or the slot, may take")
	c.Flags().DurationVar(&o.Timeout, "timeout", time.Hour, "how long the whole probe may take")
	return c
}

// complete checks the options, and gives the stream its full name.
func (o *probeOptions) complete() error {
	byID := !strings.Contains(o.Table.Stream, "/")
	switch {
	case o.Table.Stream == "" || o.Table.Table == "" || o.Column+o.source == "" && len(o.key) == 0:
		return misuse("give --stream, --table and --column, or --key or --source in place of --column")
	case o.Column != "" && len(o.key) > 0, o.source != "" && (o.Column != "" || len(o.key) > 0):
		return misuse("--column and --key are two probes, and --source is a third: run one after the other")
	case byID && (o.project == "" || o.location == ""):
		return misuse("give --project and --location, or the stream's full name")
	case anyEmulator() && os.Getenv(datastreamEmulatorVariable) == "":
		return misuse(
			"other services are local, but the probe would start real jobs: set %s, or unset the other emulators' variables",
			datastreamEmulatorVariable)
	case byID:
		o.Table.Stream = "projects/" + o.project + "/locations/" + o.location + "/streams/" + o.Table.Stream
	}
	if o.source != "" {
		return nil
	}
	if len(o.key) > 0 {
		if err := o.completeKey(); err != nil {
			return err
		}
	}
	return asMisuse(o.Check())
}

// completeKey sets all of the Key but its client.
func (o *probeOptions) completeKey() error {
	const leastBilled = 10 << 20
	if anyEmulator() && os.Getenv(bigQueryEmulatorVariable) == "" {
		return misuse(
			"other services are local, but the probe would run real queries: set %s, or unset the other emulators' variables",
			bigQueryEmulatorVariable)
	}
	if o.maxBytes < leastBilled {
		return misuse("--max-bytes must be a size from 10MiB, such as 500GB")
	}
	row := events.Keys{Values: make([][]events.Value, 1)}
	for _, pair := range o.key {
		column, value, found := strings.Cut(pair, "=")
		column = strings.TrimSpace(column)
		if !found || column == "" {
			return misuse("write --key as COLUMN=VALUE, such as id=42")
		}
		row.Columns, row.Values[0] = append(row.Columns, column), append(row.Values[0], events.Text(value))
	}
	streamProject, _, _ := strings.Cut(strings.TrimPrefix(o.Table.Stream, "projects/"), "/")
	o.Key = &probe.Key{Row: row, Project: cmp.Or(o.project, streamProject), MaxBytes: int64(o.maxBytes)}
	settings, err := workerSettings(environ(verifyTablesVariable)...)
	o.Key.Tables = settings.VerifyTables
	return err
}

func (p *program) probe(ctx context.Context, o probeOptions) error {
	if err := o.complete(); err != nil {
		return err
	}
	if !p.JSON {
		o.Found = p.sayProbed
	}
	if o.source != "" {
		return p.probeComparison(ctx, o)
	}
	if o.Key != nil {
		o.Key.BigQuery = gcp.NewBigQuery(ctx, os.Getenv(bigQueryEmulatorVariable))
	}
	host := os.Getenv(datastreamEmulatorVariable)
	// The clients must outlive an interrupt, to stop the probe's job.
	prober, err := probe.Open(context.WithoutCancel(ctx), o.Config, gcp.ClientOptions(host)...)
	if err != nil {
		return err
	}
	defer prober.Close()
	for line := range strings.SplitSeq(prober.Warning(), "\n") {
		p.Note("%s", line)
	}
	if host != "" {
		p.Note("This is an emulator, so the answers say nothing about Datastream itself.")
	}
	if !o.yes && !p.agreesToProbe(ctx) {
		return misuse("nothing was started: answer yes, or give --yes")
	}
	report, halt := prober.Run(ctx)
	if report.Queries > 0 {
		p.Note("BigQuery billed %s for the queries that ended.", prose.Size(report.BytesBilled))
	}
	if err := p.Result(report, func() { p.sayProbedSettings(report.Settings) }); err != nil || halt == nil {
		return err
	}
	if !errors.Is(halt, probe.ErrJobMayRun) {
		p.Note("The probe leaves no job of its own running.")
	} else if ctx.Err() != nil { // After an interrupt the returned error is not shown.
		p.Note("%s", console.Lines(halt.Error()))
	}
	return exit(exitNotDone, "the probe ended early: %w", halt)
}

func (p *program) agreesToProbe(ctx context.Context) bool {
	_, _ = fmt.Fprint(p.Err, "Go on? [y/N] ")
	line, _ := interruptible(ctx, func() (string, error) { // No answer is a no.
		return bufio.NewReader(io.LimitReader(p.In, 100)).ReadString('\n')
	})
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

func (p *program) sayProbed(f probe.Finding) {
	p.Say("%-17s %s %s", f.Question, p.Paint(console.Bold, fmt.Sprintf("%-22s", f.Answer)), f.Detail)
	for _, t := range f.Types {
		p.Say("%17s %-30q %s", "", t.Type, cmp.Or(t.RecognisedAs, "not recognised"))
	}
	if f.Advice != "" {
		p.Say("%17s %s", "", p.Paint(console.Yellow, f.Advice))
	}
}

func (p *program) sayProbedSettings(settings []probe.Setting) {
	if len(settings) > 0 {
		p.Say("\n%s", p.Paint(console.Bold, "Settings to use, in deploy/settings.yaml:"))
	}
	for _, s := range settings {
		p.Say("%s: %q", s.Name, s.Value)
	}
}
