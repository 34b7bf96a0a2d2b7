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
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/schema"
)

const discoverVariable = "BACKFILLER_DISCOVER"

// checker compiles requests as the worker would. It asks about each stream and table once.
type checker struct {
	catalog  *client.Catalog
	settings backfill.Settings
	streams  map[string]datastream.Stream
	targets  map[datastream.Ref]datastream.Target
	// names holds the tables of each stream that has been listed.
	names map[string][]string
	// columns is keyed by the table's object.
	columns map[string][]schema.Column
	// unlearnt is the first discovery that failed. None is tried after it, since the check has
	// failed by then, and the source may be in trouble.
	unlearnt error
}

// checkSubmission gives each request the plan, the warnings or the refusal that the worker would.
// If discovery fails, the plans are those of a worker without columns. But the worker has another
// account and more patience, so that failure is returned as unlearnt, and the check does not pass.
func (p *program) checkSubmission(ctx context.Context, sub *submission) (unlearnt, err error) {
	cfg, err := config.Load([]string{
		"BACKFILLER_EVENTS_TOPIC=unused", discoverVariable + "=" + os.Getenv(discoverVariable),
	})
	if err != nil {
		return nil, misuse("%w", err)
	}
	c := checker{
		settings: backfill.Settings{MaxFilterBytes: sub.MaxFilterBytes, Discover: cfg.Discover},
		streams:  map[string]datastream.Stream{}, targets: map[datastream.Ref]datastream.Target{},
		names: map[string][]string{}, columns: map[string][]schema.Column{},
	}
	c.catalog, err = p.openCatalog(ctx)
	if err != nil {
		return nil, err
	}
	var all []client.Request
	for _, r := range sub.Requests {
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
			m.show(i, len(all), "Checking "+all[i].Message.Table)
		}
		if err := cmp.Or(c.check(ctx, &all[i]), ctx.Err()); err != nil {
			return nil, err
		}
	}
	// A table that cannot be covered must not be lost among thousands that can.
	lost := func(r client.Request) bool { return r.Matched && r.Refusal != nil }
	sub.Requests = slices.Concat(slices.DeleteFunc(slices.Clone(all), lost),
		slices.DeleteFunc(all, func(r client.Request) bool { return !lost(r) }))
	return c.unlearnt, p.nameCopies(ctx, &c, sub)
}

// expand returns the requests that a message with tables would make, or the message with its refusal.
// Any other request stands for itself.
func (c *checker) expand(ctx context.Context, r client.Request) (all []client.Request, err error) {
	if len(r.Message.Tables) == 0 {
		return []client.Request{r}, nil
	}
	names, err := remembered(c.names, r.Ref.Stream, func() ([]string, error) { return c.listNames(ctx, r.Ref.Stream) })
	if refusal, refused := errors.AsType[*backfill.Refusal](err); refused {
		r.Refusal = refusal
	} else if err != nil {
		return nil, err
	} else {
		names, r.Refusal = backfill.MatchTables(r.Message.Tables, names)
	}
	if r.Refusal != nil {
		return []client.Request{r}, nil //nolint:nilerr // A refusal is the answer.
	}
	for _, name := range names {
		r.Message.Table, r.Message.Tables, r.Ref.Table, r.Matched = name, nil, name, true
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
	tables, err := c.catalog.Tables(ctx, stream)
	for _, t := range tables {
		names, c.targets[datastream.Ref{Stream: streamName, Table: t.Table}] = append(names, t.Table), t.Target
	}
	return names, err
}

func (c *checker) stream(ctx context.Context, name string) (datastream.Stream, error) {
	return remembered(c.streams, name, func() (datastream.Stream, error) { return c.catalog.Stream(ctx, name) })
}

func (c *checker) check(ctx context.Context, r *client.Request) error {
	if r.Refusal != nil || r.Message.RetryOf != "" {
		return nil //nolint:nilerr // A refusal is the answer.
	}
	target, err := c.target(ctx, r.Ref)
	if refusal, refused := errors.AsType[*backfill.Refusal](err); refused {
		r.Refusal = refusal
		return nil
	} else if err != nil {
		return err
	}
	if !r.Message.Full {
		r.Plan, r.Refusal = c.settings.PlanFor(r.Rows, target, c.columnsOf(ctx, target))
	}
	if r.Refusal == nil {
		if target.Stream.AppendOnly {
			r.Warnings = append(r.Warnings, events.WarningAppendOnly)
		}
		r.Warnings = append(r.Warnings, r.Plan.Warnings...)
	}
	return nil
}

func (c *checker) target(ctx context.Context, ref datastream.Ref) (datastream.Target, error) {
	stream, err := c.stream(ctx, ref.Stream)
	if err != nil {
		return datastream.Target{}, err
	}
	return remembered(c.targets, ref, func() (datastream.Target, error) { return c.catalog.Table(ctx, stream, ref) })
}

func (c *checker) columnsOf(ctx context.Context, target datastream.Target) []schema.Column {
	if _, asked := c.columns[target.Object]; !asked && c.settings.Discover && c.unlearnt == nil {
		c.columns[target.Object], c.unlearnt = c.catalog.Columns(ctx, target)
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
func (sub *submission) rejections() error {
	rejected := 0
	for _, r := range sub.Requests {
		if r.Refusal != nil {
			rejected++
		}
	}
	if rejected == 0 {
		return nil
	}
	return misuse("the worker would reject %d of %s", rejected, count(len(sub.Requests), "request"))
}
