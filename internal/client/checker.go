package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/schema"
)

// Checker compiles requests as the worker would, and sends nothing. It asks about each stream and table once.
type Checker struct {
	Catalog  *Catalog
	Settings backfill.Settings
	// Undiscovered is the error of the first discovery that failed. No other is tried, since the source may be down.
	// The later plans then lack their columns, and may differ from the worker's, which has another account.
	Undiscovered error

	streams answers[string, datastream.Stream]
	targets answers[datastream.Ref, datastream.Target]
	// names holds the tables of each stream that has been listed.
	names answers[string, []string]
	// columns is keyed by the table's object.
	columns answers[string, []schema.Column]
}

// Check gives each request the plan, the warnings or the refusal that the worker would, and puts a request for each
// table in the place of a message with tables. It calls progress before each.
func (c *Checker) Check(ctx context.Context, s *Submission, progress func(done, total int, table string)) error {
	var all []Request
	for _, r := range s.Requests {
		tables, err := c.expand(ctx, r)
		if err != nil {
			return err
		}
		all = append(all, tables...)
	}
	// A table that cannot be covered comes last, so that it is not lost among thousands that can.
	var checked, uncovered []Request
	for i, r := range all {
		progress(i, len(all), r.Message.Table)
		if err := cmp.Or(c.check(ctx, &r), ctx.Err()); err != nil {
			return err
		}
		if r.Matched && r.Refusal != nil {
			uncovered = append(uncovered, r)
		} else {
			checked = append(checked, r)
		}
	}
	s.Requests = slices.Concat(checked, uncovered)
	return nil
}

// expand returns the requests that a message with tables would make, or the message with its refusal.
// Any other request stands for itself.
func (c *Checker) expand(ctx context.Context, r Request) (all []Request, err error) {
	if len(r.Message.Tables) == 0 {
		return []Request{r}, nil
	}
	names, err := c.names.get(r.Ref.Stream, func() ([]string, error) { return c.listNames(ctx, r.Ref.Stream) })
	if err != nil {
		err = r.refuse(err)
		return []Request{r}, err
	}
	names, r.Refusal = backfill.MatchTables(r.Message.Tables, names)
	if r.Refusal != nil {
		return []Request{r}, nil //nolint:nilerr // A refusal is the answer.
	}
	r.Message.Tables, r.Matched = nil, true
	for _, name := range names {
		r.Message.Table, r.Ref.Table = name, name
		all = append(all, r)
	}
	return all, nil
}

// refuse keeps an error that is the worker's refusal, and returns any other.
func (r *Request) refuse(err error) error {
	if refusal, refused := errors.AsType[*backfill.Refusal](err); refused {
		r.Refusal = refusal
		return nil
	}
	return err
}

// listNames also remembers each table, which spares a call for it.
func (c *Checker) listNames(ctx context.Context, streamName string) (names []string, err error) {
	stream, err := c.stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	tables, err := c.Catalog.Tables(ctx, stream)
	for _, t := range tables {
		names = append(names, t.Table)
		c.targets.put(datastream.Ref{Stream: streamName, Table: t.Table}, t.Target)
	}
	return names, err
}

func (c *Checker) stream(ctx context.Context, name string) (datastream.Stream, error) {
	return c.streams.get(name, func() (datastream.Stream, error) { return c.Catalog.Stream(ctx, name) })
}

func (c *Checker) check(ctx context.Context, r *Request) error {
	if r.Refusal != nil || r.Message.RetryOf != "" {
		return nil //nolint:nilerr // A refusal is the answer.
	}
	target, err := c.Target(ctx, r.Ref)
	if err != nil {
		return r.refuse(err)
	}
	if !r.Message.Full {
		r.Plan, r.Refusal = c.Settings.PlanFor(r.Rows, target, c.columnsOf(ctx, target))
	}
	if r.Refusal == nil {
		if target.Stream.AppendOnly {
			r.Warnings = append(r.Warnings, events.WarningAppendOnly)
		}
		r.Warnings = append(r.Warnings, r.Plan.Warnings...)
	}
	return nil
}

// Target looks a table up.
func (c *Checker) Target(ctx context.Context, ref datastream.Ref) (datastream.Target, error) {
	stream, err := c.stream(ctx, ref.Stream)
	if err != nil {
		return datastream.Target{}, err
	}
	return c.targets.get(ref, func() (datastream.Target, error) { return c.Catalog.Table(ctx, stream, ref) })
}

func (c *Checker) columnsOf(ctx context.Context, target datastream.Target) (columns []schema.Column) {
	if !c.Settings.Discover || c.Undiscovered != nil {
		return c.columns[target.Object]
	}
	columns, c.Undiscovered = c.columns.get(target.Object, func() ([]schema.Column, error) {
		return c.Catalog.Columns(ctx, target)
	})
	return columns
}

// answers remembers what has been asked.
type answers[K comparable, V any] map[K]V

// get asks for a key's answer only if there is none yet.
func (a *answers[K, V]) get(key K, ask func() (V, error)) (V, error) {
	if answer, known := (*a)[key]; known {
		return answer, nil
	}
	answer, err := ask()
	if err == nil {
		a.put(key, answer)
	}
	return answer, err
}

func (a *answers[K, V]) put(key K, answer V) {
	if *a == nil {
		*a = answers[K, V]{}
	}
	(*a)[key] = answer
}
