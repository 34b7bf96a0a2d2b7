package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
)

// maxLookUps is how many tables are asked after one by one. For more, the stream is listed.
const maxLookUps = 10

// ErrNoMatch is wrapped by the error of a pattern that matches no table.
var ErrNoMatch = errors.New("no table that matches")

// Tables matches names and patterns with the stream's tables or, without a stream, with the source's.
// A name that neither has gives a table that is Refused.
func (r *Runner) Tables(ctx context.Context, entries []string) (tables []*Table, err error) {
	var listed []datastream.Target
	if slices.ContainsFunc(entries, datastream.IsPattern) || r.Catalog != nil && len(entries) > maxLookUps {
		listed, err = r.List(ctx)
		if err != nil {
			return nil, err
		}
	}
	known := map[string]datastream.Target{}
	var names []string
	for _, target := range listed {
		known[target.Table] = target
		names = append(names, target.Table)
	}
	names, unmatched := datastream.MatchTables(entries, names)
	if unmatched != "" {
		return nil, r.noMatch(unmatched)
	}
	for _, entry := range r.Exclude {
		before := len(names)
		names = slices.DeleteFunc(names, datastream.Matcher(entry))
		if len(names) == 0 {
			return nil, fmt.Errorf("there is %w but for those that are excluded", ErrNoMatch)
		} else if len(names) == before {
			r.Reporter.Warning(nil,
				fmt.Sprintf("excluding %q leaves no table out. A table is usually written as schema.table", entry))
		}
	}
	seen := map[datastream.Target]bool{}
	for _, name := range names {
		t, err := r.find(ctx, name, known)
		if err != nil {
			return nil, err
		}
		if !seen[t.Target] { // Two names may be one table's.
			t.number = len(tables) + 1
			tables = append(tables, t)
		}
		seen[t.Target] = true
	}
	return tables, nil
}

func (r *Runner) noMatch(pattern string) error {
	where := "the stream"
	if r.Catalog == nil {
		where = "the source"
	}
	return fmt.Errorf("%s has %w %q. A table is usually written as schema.table", where, ErrNoMatch, pattern)
}

// List returns all the tables of the stream or, without one, of the source.
func (r *Runner) List(ctx context.Context) (targets []datastream.Target, err error) {
	if r.Catalog != nil {
		tables, err := r.Catalog.Tables(ctx, r.Stream.Stream)
		for _, t := range tables {
			targets = append(targets, t.Target)
		}
		return targets, err
	}
	tables, err := r.Source.Tables(ctx)
	for _, t := range tables {
		targets = append(targets, r.unlisted(t))
	}
	return targets, err
}

// NewTable returns a table that is yet to be opened.
func (r *Runner) NewTable(target datastream.Target) *Table {
	return &Table{Target: target, source: r.Source.String()}
}

func (r *Runner) find(ctx context.Context, name string, known map[string]datastream.Target) (*Table, error) {
	if target, found := known[name]; found {
		return r.NewTable(target), nil
	}
	if r.Catalog == nil {
		found, err := r.Source.Find(ctx, splitName(name, r.Source.DefaultSchema()))
		if errors.Is(err, compare.ErrNoTable) {
			err = nil // Opening it says so.
		}
		return r.NewTable(r.unlisted(found)), err
	}
	target, err := r.Catalog.Table(ctx, r.Stream.Stream, datastream.Ref{Stream: r.Stream.Name, Table: name})
	if _, refused := errors.AsType[*backfill.Refusal](err); refused {
		t := r.NewTable(datastream.Target{Stream: r.Stream.Stream, Table: name})
		t.refuse(compare.Errorf(events.ComparisonNoTable, "%w", err))
		return t, nil
	}
	return r.NewTable(target), err
}

func (r *Runner) unlisted(t compare.Table) datastream.Target {
	return datastream.Target{Stream: r.Stream.Stream, Table: t.String(), Schema: t.Schema, Name: t.Name}
}

func splitName(text, defaultSchema string) compare.Table {
	if schema, name, qualified := strings.Cut(text, "."); qualified {
		return compare.Table{Schema: schema, Name: name}
	}
	return compare.Table{Schema: defaultSchema, Name: text}
}

// CheckSource returns an error if the database is of another kind or name than the stream's source.
// A restored copy passes, and so does any if the connection profile may not be read.
func (r *Runner) CheckSource(ctx context.Context) error {
	if r.Catalog == nil {
		return nil
	}
	const mismatch = "this is not the stream's source: the stream reads %s, but %s is %s"
	own := r.Source.Dialect()
	if own.Streamed() != r.Stream.Database {
		return compare.Errorf(events.ComparisonSourceMismatch, mismatch, r.Stream.Database.Title(), r.Source, own.Title())
	}
	if r.Source.Name() == "" {
		return nil
	}
	profile, err := r.Catalog.Profile(ctx, r.Stream.Source)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		r.Reporter.Warning(nil, "the source's name is not checked: "+err.Error())
	case profile.DatabaseName != "" && profile.DatabaseName != r.Source.Name():
		return compare.Errorf(events.ComparisonSourceMismatch, mismatch,
			fmt.Sprintf("the database %q", profile.DatabaseName), r.Source, "another")
	}
	return nil
}
