package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/gcp"
)

const (
	demoJobTime = 1200 * time.Millisecond
	demoTimeout = time.Minute
	// demoEvents is more than the demo's request can have, so that the worker never waits to be heard.
	demoEvents = 100
)

func (p *program) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", GroupID: groupTry, Args: cobra.NoArgs,
		Short: "Find and repair the damage in a sample table, and watch it heal itself, with no account and no network",
		Long: `Compares a sample table with its damaged copy, publishes a request for the wrong rows twice,
and compares them again. Datastream, Pub/Sub and BigQuery are emulated.
It exits 1 if the tables still differ, or the repair is not confirmed.`,
		Example: "  backfiller demo",
		RunE:    func(c *cobra.Command, _ []string) error { return p.demo(c.Context()) },
	}
}

// demo is one run of the demo. Its exported fields are what --json prints.
type demo struct {
	Emulated     bool           `json:"emulated"`
	DifferBefore int            `json:"differBefore"`
	Events       []events.Event `json:"events"`
	Jobs         int            `json:"jobs"`
	RowsRead     int            `json:"rowsRead"`
	DifferAfter  int            `json:"differAfter"`
	// Verification is the worker's own look at the destination.
	Verification *events.Verification `json:"verification,omitempty"`

	// Audit is the comparison that healed a lost change.
	Audit *events.Comparison `json:"audit,omitempty"`

	program
	stack *local.Stack
	heard chan events.Event
}

func (p *program) demo(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "backfiller-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d := &demo{
		Emulated: true, program: program{console: p.console, now: p.now}, heard: make(chan events.Event, demoEvents),
	}
	d.json = false
	if p.json {
		d.out = p.err
	}
	d.stack, err = local.Start(ctx, local.Options{
		Dir: dir, JobTime: demoJobTime, Log: p.log(), OnEvent: func(e events.Event) { d.heard <- e },
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stack.Close()) }()
	defer d.disconnect()
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	return errors.Join(d.run(ctx), p.result(d, func() {}))
}

func (d *demo) run(ctx context.Context) error {
	d.say("%s", d.paint(bold, "Backfiller demo"))
	d.say("%s", d.paint(dim,
		"The comparison and the worker are the real ones. Datastream, Pub/Sub and BigQuery are emulated on this machine."))
	damaged, observedAt, err := d.compare(ctx, "1. Find the wrong rows, as backfiller diff does")
	if err != nil {
		return err
	}
	if err := d.request(ctx, damaged, observedAt); err != nil {
		return err
	}
	if err := d.follow(ctx); err != nil {
		return err
	}
	left, _, err := d.compare(ctx, "4. Compare the whole table again")
	if err != nil {
		return err
	}
	d.DifferBefore, d.DifferAfter = len(damaged.Values), len(left.Values)
	if err := d.conclude(); err != nil {
		return err
	}
	return d.heal(ctx)
}

func (d *demo) step(title string) { d.say("\n%s", d.paint(bold, title)) }

// compare runs diff against the stack, whatever the environment says, and returns the wrong rows' keys.
func (d *demo) compare(ctx context.Context, title string) (wrong events.Keys, observedAt time.Time, err error) {
	d.step(title)
	f := newDiffFlags()
	f.source, f.stream, f.tables, f.showValues = d.stack.Source, local.Stream, []string{local.SampleTable}, true
	f.keepsRows = true
	run, err := d.newDiffRun(f)
	if err != nil {
		return wrong, observedAt, err
	}
	defer run.report.close()
	run.config.Stream.Name = local.Stream
	run.config.BigQuery = gcp.NewBigQuery(ctx, d.stack.BigQuery.Addr())
	run.config.Metrics = gcp.NewMonitoring(ctx, d.now, d.stack.Datastream.RESTAddr()).Metrics
	run.config.Catalog, err = d.catalogAt(ctx, d.stack.Datastream.Addr())
	if err != nil {
		return wrong, observedAt, err
	}
	defer func(before console) { d.console = before }(d.console)
	d.err, d.errIsScreen, d.indent = d.out, false, "   " // Its notes are part of the story.
	tables, err := run.compare(ctx)
	if err != nil {
		return wrong, observedAt, err
	}
	return keysOf(tables[0])
}

func keysOf(t *runner.Table) (keys events.Keys, observedAt time.Time, err error) {
	result := t.Result()
	if result.Reason != "" {
		return keys, observedAt, errors.New(result.Message)
	}
	keys.Columns = t.KeyColumns()
	for row, err := range t.Wrong() {
		if err != nil {
			return keys, observedAt, err
		}
		keys.Values = append(keys.Values, row.Key)
	}
	return keys, result.ObservedAt, nil
}

func (d *demo) request(ctx context.Context, keys events.Keys, observedAt time.Time) error {
	d.step("2. Ask for just those rows, twice, as a retrying publisher would")
	m := events.Message{
		ID: "fix-orders", Stream: local.Stream, Table: local.SampleTable, Keys: &keys,
		ObservedAt: observedAt, Verify: new(true),
	}
	shown, _ := json.Marshal(keys) // It holds only names and numbers.
	d.say("   {\"id\": %q, \"stream\": %q,\n    \"table\": %q, \"verify\": true,\n    \"keys\": %s}", m.ID,
		m.Stream, m.Table, shown)
	data, err := json.Marshal(m)
	for range 2 {
		if err == nil {
			_, err = d.stack.Publish(ctx, local.RequestsTopic, data)
		}
	}
	return err
}

func (d *demo) follow(ctx context.Context) error {
	d.step("3. Follow its events")
	for seen := map[string]bool{}; ; {
		select {
		case <-ctx.Done():
			return exit(exitTimedOut, "the demo's request did not end within %s", demoTimeout)
		case e := <-d.heard:
			d.Events = append(d.Events, e)
			if e.Request == nil {
				continue
			}
			remark := words("; ", demoRemarks[e.Request.State], verificationOf(*e.Request))
			if e.Request.Reason == events.ReasonVerifying {
				remark = "the job has ended, so the rows are looked for in the destination"
			}
			if e.Request.EndedBadly() {
				remark = explain(*e.Request)
			}
			if seen[e.ID] {
				remark = "the same event again: a duplicate is answered, and starts nothing"
			}
			seen[e.ID] = true
			state := d.paint(styleOf(e.Request.State), fmt.Sprintf("%-9s", e.Request.State))
			d.say("   #%d %s  %s", e.Request.Sequence, state, d.paint(dim, safe(remark)))
			if e.Request.Final {
				d.Verification = e.Request.Verification
				return nil
			}
		}
	}
}

var demoRemarks = map[events.State]string{
	events.StateQueued:    "stored, so it cannot be lost",
	events.StatePending:   "Datastream has accepted a partial backfill",
	events.StateActive:    "it is reading the rows",
	events.StateCompleted: "the rows have been read",
}

func (d *demo) conclude() error {
	for _, job := range d.stack.Datastream.Jobs() {
		d.Jobs, d.RowsRead = d.Jobs+1, d.RowsRead+int(job.Rows)
	}
	if d.DifferAfter > 0 {
		return exit(exitNotDone, "the tables still differ in %s", count(d.DifferAfter, "row"))
	}
	if !confirmed(events.Request{Verification: d.Verification}) {
		return exit(exitNotDone, "the tables match, but the worker did not confirm the repair")
	}
	d.say("\n%s", d.paint(bold, fmt.Sprintf("2 messages, %s, %d of %s read, and the repair is confirmed.",
		count(d.Jobs, "job"), d.RowsRead, count(local.SampleRows, "row"))))
	return nil
}

// heal runs the audit twice, as a schedule would: before a loss, and after it.
func (d *demo) heal(ctx context.Context) error {
	const order = 4242
	d.step("5. Leave it to the audit, with nobody watching")
	if err := d.stack.Audit(ctx, nil, nil); err != nil {
		return err
	}
	d.say("   Order %d changes, and Datastream drops the event. The audit's next run notices:", order)
	if err := d.stack.Lose(ctx, order); err != nil {
		return err
	}
	err := d.stack.Audit(ctx, nil, func(c events.Comparison) {
		if c.Table == local.SampleTable {
			d.Audit = &c
			d.say("   %s: %s", c.Table, d.paint(verdictStyles[c.Result], headline(c)))
		}
	})
	if err != nil {
		return err
	} else if d.Audit == nil || d.Audit.Result != events.VerdictMatch || d.Audit.Repaired != 1 {
		return exit(exitNotDone, "the audit did not heal the lost change")
	}
	d.say("\n%s", d.paint(bold, "The copy has healed itself, and the proof is stored."))
	d.say("On your own tables, that is backfiller audit run. To watch it here first, run: backfiller dev --audit")
	return nil
}
