// Package demo finds, repairs and audits the sample table on a local stack, and tells what happens.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/diffreport"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/prose"
)

const (
	jobTime = 1200 * time.Millisecond
	// maxEvents is more than the demo's request can have, so that the worker never waits to be heard.
	maxEvents = 100
)

// ErrNotHealed is wrapped by the error of a demo that ran, but did not end as it should.
var ErrNotHealed = errors.New("the demo has failed")

// Result is what demo --json prints.
type Result struct {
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
}

type demo struct {
	*console.Console
	found Result
	stack *local.Stack
	heard chan events.Event
}

// Run tells the story on a console's standard output, whatever the environment says. There is no result if it
// could not begin.
func Run(ctx context.Context, out *console.Console) (*Result, error) {
	d := &demo{Console: out, found: Result{Emulated: true}, heard: make(chan events.Event, maxEvents)}
	dir, err := os.MkdirTemp("", "backfiller-demo-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	d.stack, err = local.Start(ctx, local.Options{
		Dir: dir, JobTime: jobTime, Log: out.Log(), OnEvent: func(e events.Event) { d.heard <- e },
	})
	if err != nil {
		return nil, err
	}
	err = d.run(ctx)
	return &d.found, errors.Join(err, d.stack.Close())
}

func (d *demo) run(ctx context.Context) error {
	d.Say("%s", d.Paint(console.Bold, "Backfiller demo"))
	d.Say("%s", d.Paint(console.Dim,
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
	d.found.DifferBefore, d.found.DifferAfter = len(damaged.Values), len(left.Values)
	if err := d.conclude(); err != nil {
		return err
	}
	return d.heal(ctx)
}

func (d *demo) step(title string) { d.Say("\n%s", d.Paint(console.Bold, title)) }

// compare does what diff would, and returns the wrong rows' keys.
func (d *demo) compare(ctx context.Context, title string) (wrong events.Keys, observedAt time.Time, err error) {
	d.step(title)
	run := runner.Config{
		BigQuery: gcp.NewBigQuery(ctx, d.stack.BigQuery.Addr()), Now: d.Now, Seed: rand.Uint64,
		Metrics: gcp.NewMonitoring(ctx, d.Now, d.stack.Datastream.RESTAddr()).Metrics,
	}
	run.Stream.Name, run.Options.KeepValues = local.Stream, true
	run.BigQueryOptions.MaxBytes = 1 << 30
	run.Catalog, err = client.OpenCatalog(ctx, d.Now, d.stack.Datastream.Addr())
	if err != nil {
		return wrong, observedAt, err
	}
	defer run.Catalog.Close()
	run.Source, err = sqlreader.Open(ctx, d.stack.Source, sqlreader.Options{Now: d.Now})
	if err != nil {
		return wrong, observedAt, err
	}
	defer run.Source.Close()
	indented := *d.Console
	indented.Err, indented.ErrIsScreen, indented.Indent = d.Out, false, "   " // Its notes are part of the story.
	report := diffreport.Attach(&indented, &run, "")
	defer report.Close()
	report.KeepsRows = true
	tables, err := runner.New(run).Run(ctx, []string{local.SampleTable})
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
	d.Say("   {\"id\": %q, \"stream\": %q,\n    \"table\": %q, \"verify\": true,\n    \"keys\": %s}", m.ID,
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
			return ctx.Err()
		case e := <-d.heard:
			d.found.Events = append(d.found.Events, e)
			if e.Request == nil {
				continue
			}
			remark := prose.Join("; ", remarks[e.Request.State], describe.Verification(*e.Request))
			if e.Request.Reason == events.ReasonVerifying {
				remark = "the job has ended, so the rows are looked for in the destination"
			}
			if e.Request.EndedBadly() {
				remark = describe.Why(*e.Request)
			}
			if seen[e.ID] {
				remark = "the same event again: a duplicate is answered, and starts nothing"
			}
			seen[e.ID] = true
			state := d.Paint(describe.StateStyle(e.Request.State), fmt.Sprintf("%-9s", e.Request.State))
			d.Say("   #%d %s  %s", e.Request.Sequence, state, d.Paint(console.Dim, remark))
			if e.Request.Final {
				d.found.Verification = e.Request.Verification
				return nil
			}
		}
	}
}

var remarks = map[events.State]string{
	events.StateQueued:    "stored, so it cannot be lost",
	events.StatePending:   "Datastream has accepted a partial backfill",
	events.StateActive:    "it is reading the rows",
	events.StateCompleted: "the rows have been read",
}

func (d *demo) conclude() error {
	for _, job := range d.stack.Datastream.Jobs() {
		d.found.Jobs++
		d.found.RowsRead += int(job.Rows)
	}
	if d.found.DifferAfter > 0 {
		return fmt.Errorf("%w: the tables still differ in %s", ErrNotHealed, prose.Count(d.found.DifferAfter, "row"))
	}
	if !client.IsConfirmed(events.Request{Verification: d.found.Verification}) {
		return fmt.Errorf("%w: the tables match, but the worker did not confirm the repair", ErrNotHealed)
	}
	d.Say("\n%s", d.Paint(console.Bold, fmt.Sprintf("2 messages, %s, %d of %s read, and the repair is confirmed.",
		prose.Count(d.found.Jobs, "job"), d.found.RowsRead, prose.Count(local.SampleRows, "row"))))
	return nil
}

// heal runs the audit twice, as a schedule would: before a loss, and after it.
func (d *demo) heal(ctx context.Context) error {
	const order = 4242
	d.step("5. Leave it to the audit, with nobody watching")
	if err := d.stack.Audit(ctx, nil, nil); err != nil {
		return err
	}
	d.Say("   Order %d changes, and Datastream drops the event. The audit's next run notices:", order)
	if err := d.stack.Lose(ctx, order); err != nil {
		return err
	}
	err := d.stack.Audit(ctx, nil, func(c events.Comparison) {
		if c.Table == local.SampleTable {
			d.found.Audit = &c
			d.Say("   %s: %s", c.Table, d.Paint(describe.VerdictStyle(c.Result), describe.Headline(c)))
		}
	})
	if err != nil {
		return err
	} else if d.found.Audit == nil || d.found.Audit.Result != events.VerdictMatch || d.found.Audit.Repaired != 1 {
		return fmt.Errorf("%w: the audit did not heal the lost change", ErrNotHealed)
	}
	d.Say("\n%s", d.Paint(console.Bold, "The copy has healed itself, and the proof is stored."))
	d.Say("On your own tables, that is backfiller audit run. To watch it here first, run: backfiller dev --audit")
	return nil
}
