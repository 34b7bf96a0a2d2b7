package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// databaseSettle is how far a copy in a database is taken to lag, since nothing tells.
const databaseSettle = 10 * time.Second

// refusal marks an error that the caller's own request has caused.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Open finds a table and its copy, and what a scan will cost. If that fails, the table is done. Only
// the context's end is an error.
func (r *Runner) Open(ctx context.Context, t *Table) error {
	if t.IsDone() {
		return nil
	}
	if err := t.takeSlot(ctx, r.small); err != nil {
		return err
	}
	defer t.freeSlot()
	err := r.open(ctx, t)
	_, refused := errors.AsType[refusal](err)
	switch {
	case err == nil:
		r.Reporter.Opened(t)
	case ctx.Err() != nil:
		return ctx.Err()
	case refused:
		t.refuse(err)
	default:
		t.fail(err)
	}
	return nil
}

func (r *Runner) open(ctx context.Context, t *Table) error {
	source, err := r.Source.Reader(ctx, t.Schema, t.Name)
	if errors.Is(err, compare.ErrNoTable) {
		return refusal{err}
	} else if err != nil {
		return err
	}
	copied, noCopy := r.openCopy(ctx, t)
	switch {
	case noCopy == nil:
		t.Copy = copied.Table()
	case errors.Is(noCopy, compare.ErrNoTable) && r.mayLackCopy(t):
		copied = emptyCopy{source.Table()}
	default:
		return noCopy
	}
	t.Comparison, err = compare.New(r.ports(t, source, copied), r.options(t))
	if err != nil {
		return refusal{err}
	}
	t.Readers = max(1, r.Readers)
	if noCopy != nil && !r.DryRun {
		return checkEmpty(ctx, t, source, noCopy)
	}
	if t.InBigQuery != nil {
		t.Estimate, err = t.InBigQuery.Estimate(ctx, t.CopyQuery())
	}
	return err
}

func (r *Runner) ports(t *Table, source compare.Source, copied compare.Reader) compare.Ports {
	p := compare.Ports{
		Source: source, Copy: copied, Repairer: &repairer{Runner: r, table: t}, Now: r.Now,
		Hold: func(ctx context.Context) error { return r.hold(ctx, t) },
		Warn: func(text string) { r.Reporter.Warning(t, text) },
	}
	if r.Hold != nil {
		p.Hold, p.Yield = r.Hold, r.Yield
	}
	if r.Catalog != nil {
		p.Stream = watchedTable{r.watcher, t.Target}
	}
	return p
}

func (r *Runner) options(t *Table) compare.Options {
	o := r.Options
	if r.Seed != nil {
		o.Seed = r.Seed()
	}
	o.Slot = r.Stream.Slot
	o.Streamed = func(column string) bool { return r.Stream.Copies(t.Target, column) }
	if o.Settle == nil && r.CopyDatabase != nil {
		o.Settle = new(databaseSettle)
	}
	return o
}

func (r *Runner) openCopy(ctx context.Context, t *Table) (_ compare.Reader, err error) {
	if r.CopyDatabase != nil {
		return r.openCopyInDatabase(ctx, t)
	}
	candidates := t.Candidates(r.Overrides)
	if r.CopyName != "" {
		id, err := destination.ParseTableID(r.CopyName)
		if err != nil {
			return nil, refusal{compare.Errorf(events.ComparisonNoCopy, "%w", err)}
		}
		candidates = []destination.TableID{id}
	}
	if len(candidates) == 0 && t.Stream.Destination.Kind != destination.KindBigQuery {
		return nil, refusal{compare.Errorf(events.ComparisonNotBigQuery, "the stream does not write to BigQuery")}
	}
	t.InBigQuery, err = bqreader.Open(ctx, r.BigQuery, candidates, r.BigQueryOptions)
	return t.InBigQuery, err
}

// mayLackCopy is true if an empty table would explain that no copy was found, since Datastream makes
// one only for the first row. A copy that has been named must exist.
func (r *Runner) mayLackCopy(t *Table) bool {
	_, named := r.Overrides.Lookup(t.Stream.Name, t.Table)
	return r.CopyDatabase == nil && r.CopyName == "" && !named && len(t.Candidates(nil)) > 0
}

// checkEmpty returns noCopy if the source has any row, whether or not that meets the condition.
func checkEmpty(ctx context.Context, t *Table, source compare.Reader, noCopy error) error {
	all := t.CopyQuery()
	all.Where = filter.Condition{}
	err := source.Read(ctx, all, func(compare.Row) error { return noCopy })
	if errors.Is(err, noCopy) {
		return noCopy
	}
	return err
}

// emptyCopy stands in for the copy that Datastream has yet to make.
type emptyCopy struct{ source compare.Table }

func (c emptyCopy) Table() compare.Table { return c.source }

func (emptyCopy) Refresh(context.Context) error { return nil }

// Read fails for a suspect, which can only be a first row. Its copy may be there by now.
func (emptyCopy) Read(_ context.Context, q compare.Query, _ func(compare.Row) error) error {
	if q.Keys != nil {
		return compare.Errorf(events.ComparisonNoCopy,
			"the table had no copy, and has just gained its first rows. Compare again")
	}
	return nil
}

func (r *Runner) openCopyInDatabase(ctx context.Context, t *Table) (compare.Reader, error) {
	var tried []string
	for _, c := range r.candidatesInDatabase(ctx, t) {
		copied, err := r.CopyDatabase.Reader(ctx, c.Schema, c.Name)
		switch {
		case errors.Is(err, compare.ErrNoTable):
			tried = append(tried, c.String())
		case err != nil:
			return nil, err
		case r.CopyDatabase.Same(r.Source) && copied.Table().Schema == t.Schema && copied.Table().Name == t.Name:
			return nil, refusal{compare.Errorf(events.ComparisonNoCopy,
				"%s would be compared with itself: the source and the destination are one database", t.Table)}
		default:
			return copied, nil
		}
	}
	slices.Sort(tried)
	return nil, compare.Errorf(events.ComparisonNoCopy, "%w: %s has none called %s",
		compare.ErrNoTable, r.CopyDatabase, strings.Join(slices.Compact(tried), " or "))
}

// candidatesInDatabase returns the source's own name, then the one that Datastream would give, and
// then the name without its schema.
func (r *Runner) candidatesInDatabase(ctx context.Context, t *Table) []compare.Table {
	home := r.CopyDatabase.DefaultSchema()
	if r.CopyName != "" {
		return []compare.Table{splitName(r.CopyName, home)}
	}
	candidates := []compare.Table{{Schema: t.Schema, Name: t.Name}, {Schema: home, Name: t.Schema + "_" + t.Name}}
	namesake, err := r.Source.Reader(ctx, "", t.Name)
	if errors.Is(err, compare.ErrNoTable) || err == nil && namesake.Table().Schema == t.Schema { // It is no other table's.
		candidates = append(candidates, compare.Table{Schema: home, Name: t.Name})
	}
	if r.CopyDatabase.Dialect() == schema.MySQL && home != "" { // There a schema is a database, and the URL has named it.
		return candidates[1:]
	}
	return candidates
}
