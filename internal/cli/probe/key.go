package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/prose"
)

// Key asks for the one experiment that copies a row: whether a backfill refreshes its source_timestamp.
type Key struct {
	// Row holds one value for each column of the primary key.
	Row      events.Keys
	BigQuery *gcp.BigQuery
	// Project runs the queries, each of which may bill MaxBytes.
	Project  string
	MaxBytes int64
	Tables   destination.Overrides
}

// lags are the times of the looks at the row after its job, counted from the end of the table's
// staleness. They allow for Datastream's own delay, which nothing tells.
var lags = [...]time.Duration{5 * time.Second, 2 * time.Minute, 10 * time.Minute}

// findCopy refuses a timeout that would end the probe before it could answer "not refreshed".
func (p *Probe) findCopy(ctx context.Context) error {
	key, t := p.config.Key, p.target
	candidates := t.Candidates(key.Tables)
	if len(candidates) == 0 && t.Stream.Destination.Kind != destination.KindBigQuery {
		return errors.New("the stream does not write to BigQuery, so its repairs cannot be confirmed: choose another")
	}
	table, unverifiable, err := key.BigQuery.Find(ctx, candidates)
	switch needed := p.config.JobTimeout + table.MaxStaleness + lags[len(lags)-1]; {
	case err != nil:
		return fmt.Errorf("finding the table in BigQuery: %w", err)
	case unverifiable != nil:
		return fmt.Errorf("finding the table in BigQuery: %s", unverifiable.Message)
	case p.config.Timeout <= needed:
		return fmt.Errorf("the table's max_staleness is %v, so the probe may need %v: give a longer --timeout than that",
			table.MaxStaleness, needed)
	}
	p.copy = table
	return nil
}

func (p *Probe) keyWarning() string {
	const queries = 1 + len(lags)
	key := p.config.Key
	return fmt.Sprintf(`The probe will start one backfill job, for one row of
  table %q of stream %q.
That queries the source database, and writes the row to %q again.
It also has Datastream ask the source for the table's columns, once.
It will run up to %d BigQuery queries in %q. Each may scan the whole table, and bill up to %s:
at $%.2f a TiB, that is about $%.2f at most. After the job it waits up to %v for the row.`,
		p.target.Table, p.target.Stream.Name, p.copy.ID, queries, key.Project, prose.Size(key.MaxBytes),
		bqreader.DollarsPerTiB, max(0.01, float64(queries)*bqreader.Dollars(key.MaxBytes)),
		p.copy.MaxStaleness+lags[len(lags)-1])
}

// sourceTimestamp reads the row, backfills it, and reads it until it is new or the looks run out.
func (p *Probe) sourceTimestamp(ctx context.Context) error {
	spec, text, err := p.keyFilter(ctx)
	if err != nil {
		return err
	}
	switch before, err := p.readRow(ctx, spec, p.config.Clock.Now()); {
	case err != nil:
		return err
	case before.fresh:
		return errors.New("the row's source_timestamp is not in the past, so a refresh could not be seen: " +
			"choose a row that nothing is changing")
	}
	began, err := p.backfillRow(ctx, text)
	if err != nil {
		return err
	}
	clock := p.config.Clock
	visible := clock.Now().Add(p.copy.MaxStaleness)
	var row rowState
	for i := 0; i < len(lags) && !row.fresh; i++ {
		at := visible.Add(lags[i])
		if at.After(p.deadline) {
			return errors.New("too little time is left to wait for the row: give a longer --timeout")
		}
		if err := clock.Sleep(ctx, max(0, at.Sub(clock.Now()))); err != nil {
			return fmt.Errorf("waiting for the row: %w", err)
		}
		row, err = p.readRow(ctx, spec, began)
		if err != nil {
			return err
		}
	}
	for _, f := range row.findings() {
		p.add(f)
	}
	return nil
}

// keyFilter writes the key as the worker would. It takes only the whole primary key, so that the job copies one row.
func (p *Probe) keyFilter(ctx context.Context) (spec filter.Spec, text string, err error) {
	p.table.Columns, err = p.datastream.Columns(ctx, p.target.Stream.Source, p.table)
	if err != nil {
		return spec, "", fmt.Errorf("discovering the table's key: %w", err)
	}
	row := p.config.Key.Row
	var primary []string
	complete := true
	for _, c := range p.table.Columns {
		if c.Key {
			primary = append(primary, c.Name)
			complete = complete && slices.ContainsFunc(row.Columns, func(name string) bool {
				return strings.EqualFold(strings.Trim(name, `"`), c.Name)
			})
		}
	}
	switch {
	case len(primary) == 0:
		return spec, "", errors.New("discovery shows no primary key for this table: choose another")
	case !complete || len(primary) != len(row.Columns):
		return spec, "",
			fmt.Errorf("the table's primary key is %q: give --key once for each of those columns, and for no other", primary)
	}
	spec = filter.Spec{Keys: &row, Table: &p.table, MaxBytes: 32 << 10}
	plan, err := filter.Compile(spec)
	if err != nil {
		return spec, "", fmt.Errorf("writing the key's filter: %w", err)
	}
	return spec, plan.Part(0), nil
}

// backfillRow runs the job to its completion, and returns when it began.
func (p *Probe) backfillRow(ctx context.Context, text string) (began time.Time, err error) {
	baseline, err := p.free(ctx)
	if err != nil {
		return began, err
	}
	t := &trial{filter: text, baseline: baseline}
	err = p.launch(ctx, t)
	if err == nil && !t.refused() {
		err = p.await(ctx, t)
	}
	switch {
	case err != nil:
		return began, err
	case !t.completed():
		return began, fmt.Errorf("the row was not backfilled: %s", t.outcome())
	case t.last.StartedAt.After(baseline.StartedAt):
		return t.last.StartedAt, nil
	}
	return t.calledAt, nil
}
