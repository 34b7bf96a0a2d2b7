package sqlreader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/destination"
)

type reader struct {
	table
	db          *Database
	description compare.Table
	warned      []string
}

func newReader(db *Database, name compare.Table, t table) *reader {
	description := compare.Table{Schema: name.Schema, Name: name.Name, Engine: db.Engine(), Rows: t.rows}
	for _, c := range t.columns {
		if c.Name != destination.MetadataColumn {
			description.Columns = append(description.Columns, c.Column)
		}
	}
	if key := t.key(); key != nil {
		description.Key = names(key)
	}
	return &reader{table: t, db: db, description: description}
}

func (r *reader) Table() compare.Table { return r.description }

func (r *reader) Read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	if err := r.read(ctx, q, emit); err != nil {
		return fmt.Errorf("reading %s in %s: %w", r.description, r.db, err)
	}
	return nil
}

func (r *reader) read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	if len(q.Source.Key) == 0 || len(q.Fields) < len(q.Source.Key) {
		return fmt.Errorf("%s has no key to read by", q.Source)
	}
	p := &pass{reader: r, retry: retrier{db: r.db}, emit: emit, fields: len(q.Fields)}
	for i, field := range q.Fields {
		c, ok := r.column(field.Name)
		if !ok {
			return fmt.Errorf("it has no column %q", field.Name)
		}
		if i < len(q.Source.Key) {
			p.key = append(p.key, c)
		}
		p.selected = append(p.selected, c.value)
	}
	if q.Keys == nil {
		where, err := r.condition(q.Where, q.Source)
		if err != nil {
			return err
		}
		return p.scan(ctx, where)
	}
	if p.versioned = r.version != ""; p.versioned {
		p.selected = append(p.selected, r.version)
	}
	if q.Keys.Count == 0 {
		return nil
	}
	return p.readKeys(ctx, q.Fields[:len(p.key)], q.Keys)
}

func (r *reader) warnOnce(message string) {
	if !slices.Contains(r.warned, message) {
		r.warned = append(r.warned, message)
		r.db.options.Warn(message)
	}
}

// pass is one call of Read.
type pass struct {
	*reader
	retry retrier
	emit  func(compare.Row) error
	key   []column
	// selected has the fields, then the version if the pass is versioned, then what a scan needs.
	selected  []string
	fields    int
	versioned bool
	// emitted counts the rows that were given since the last call of BeforeChunk, and walked those of a window.
	emitted, walked int
}

// selection returns the statement for the rows that meet every condition.
func (p *pass) selection(values []string, conditions ...string) string {
	statement := "SELECT " + strings.Join(values, ", ") + " FROM " + p.from
	if conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" }); len(conditions) > 0 {
		statement += " WHERE " + strings.Join(conditions, " AND ")
	}
	return statement
}

// pace must be called before each statement.
func (p *pass) pace(ctx context.Context) error {
	rows := max(p.emitted, p.walked)
	p.emitted, p.walked = 0, 0
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.db.options.BeforeChunk(ctx, rows)
}

func (p *pass) give(row [][]byte) error {
	p.emitted++
	given := compare.Row{Values: row[:p.fields:p.fields]}
	if p.versioned {
		given.Version = row[p.fields]
	}
	return p.emit(given)
}
