package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
)

const discoverVariable = "BACKFILLER_DISCOVER"

// checker compiles requests as the worker would. It asks about each stream and table once.
type checker struct {
	catalog  *catalog
	settings backfill.Settings
	streams  map[string]datastream.Stream
	targets  map[datastream.Ref]datastream.Target
	// names holds the tables of each stream that has been listed.
	names map[string][]string
	// columns is keyed by the table's object.
	columns map[string][]backfill.Column
	// unlearnt is the first discovery that failed. None is tried after it, since the check has
	// failed by then, and the source may be in trouble.
	unlearnt error
}

// checkOrder gives each request the plan, the warnings or the refusal that the worker would.
// If discovery fails, the plans are those of a worker without columns. But the worker has another
// account and more patience, so that failure is returned as unlearnt, and the check does not pass.
func (p *program) checkOrder(ctx context.Context, o *order) (unlearnt, err error) {
	cfg, err := config.Load([]string{"BACKFILLER_EVENTS_TOPIC=unused", discoverVariable + "=" + os.Getenv(discoverVariable)})
	if err != nil {
		return nil, misuse("%w", err)
	}
	c := checker{
		settings: backfill.Settings{MaxFilterBytes: o.options.MaxFilterBytes, Discover: cfg.Discover},
		streams:  map[string]datastream.Stream{}, targets: map[datastream.Ref]datastream.Target{},
		names: map[string][]string{}, columns: map[string][]backfill.Column{},
	}
	if c.catalog, err = p.openCatalog(ctx); err != nil {
		return nil, err
	}
	var all []request
	for _, r := range o.requests {
		tables, err := c.expand(ctx, r)
		if err != nil {
			return nil, err
		}
		all = append(all, tables...)
	}
	m := p.meter()
	defer m.clear()
	for i := range all {
		if p.errIsScreen {
			m.show(i, len(all), "Checking "+all[i].message.Table)
		}
		if err := cmp.Or(c.check(ctx, &all[i]), ctx.Err()); err != nil {
			return nil, err
		}
	}
	// A table that cannot be covered must not be lost among thousands that can.
	lost := func(r request) bool { return r.matched && r.refused() }
	o.requests = slices.Concat(slices.DeleteFunc(slices.Clone(all), lost), slices.DeleteFunc(all, func(r request) bool { return !lost(r) }))
	return c.unlearnt, p.nameCopies(ctx, &c, o)
}

// expand returns the requests that a message with tables would make, or the message with its refusal.
// Any other request stands for itself.
func (c *checker) expand(ctx context.Context, r request) (all []request, err error) {
	if len(r.message.Tables) == 0 {
		return []request{r}, nil
	}
	names, err := remembered(c.names, r.ref.Stream, func() ([]string, error) { return c.listNames(ctx, r.ref.Stream) })
	if refusal, refused := errors.AsType[*backfill.Refusal](err); refused {
		r.refusal = refusal
	} else if err != nil {
		return nil, err
	} else {
		names, r.refusal = backfill.MatchTables(r.message.Tables, names)
	}
	if r.refused() {
		return []request{r}, nil
	}
	for _, name := range names {
		r.message.Table, r.message.Tables, r.ref.Table, r.matched = name, nil, name, true
		all = append(all, r)
	}
	return all, nil
}

// listNames also remembers each table, which spares a call for it.
func (c *checker) listNames(ctx context.Context, streamName string) (names []string, err error) {
	stream, err := c.stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	tables, err := c.catalog.tables(ctx, stream)
	for _, t := range tables {
		names, c.targets[datastream.Ref{Stream: streamName, Table: t.Table}] = append(names, t.Table), t.Target
	}
	return names, err
}

func (c *checker) stream(ctx context.Context, name string) (datastream.Stream, error) {
	return remembered(c.streams, name, func() (datastream.Stream, error) { return c.catalog.stream(ctx, name) })
}

func (c *checker) check(ctx context.Context, r *request) error {
	if r.refused() || r.message.RetryOf != "" {
		return nil
	}
	target, err := c.target(ctx, r.ref)
	if refusal, refused := errors.AsType[*backfill.Refusal](err); refused {
		r.refusal = refusal
		return nil
	} else if err != nil {
		return err
	}
	if !r.message.Full {
		r.plan, r.refusal = c.settings.PlanFor(r.rows, target, c.columnsOf(ctx, target))
	}
	if r.refusal == nil {
		if target.Stream.AppendOnly {
			r.warnings = append(r.warnings, events.WarningAppendOnly)
		}
		r.warnings = append(r.warnings, r.plan.Warnings...)
	}
	return nil
}

func (c *checker) target(ctx context.Context, ref datastream.Ref) (datastream.Target, error) {
	stream, err := c.stream(ctx, ref.Stream)
	if err != nil {
		return datastream.Target{}, err
	}
	return remembered(c.targets, ref, func() (datastream.Target, error) { return c.catalog.table(ctx, stream, ref) })
}

func (c *checker) columnsOf(ctx context.Context, target datastream.Target) []backfill.Column {
	if _, asked := c.columns[target.Object]; !asked && c.settings.Discover && c.unlearnt == nil {
		c.columns[target.Object], c.unlearnt = c.catalog.columns(ctx, target)
	}
	return c.columns[target.Object]
}

// remembered returns a key's answer, and asks for it only if there is none yet.
func remembered[K comparable, V any](answers map[K]V, key K, ask func() (V, error)) (V, error) {
	if answer, known := answers[key]; known {
		return answer, nil
	}
	answer, err := ask()
	if err == nil {
		answers[key] = answer
	}
	return answer, err
}

// rejections returns an error if the worker would reject any request.
func (o *order) rejections() error {
	rejected := 0
	for _, r := range o.requests {
		if r.refusal != nil {
			rejected++
		}
	}
	if rejected == 0 {
		return nil
	}
	return misuse("the worker would reject %d of %s", rejected, count(len(o.requests), "request"))
}
