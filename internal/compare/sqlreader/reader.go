package sqlreader

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/destination"
)

// reader may run several reads at once, but none beside Refresh.
type reader struct {
	db          *Database
	table       dialect.Table
	description compare.Table
	// warned has the warnings that have been given.
	warned sync.Map
	// chunkRows is the size that the last scan ended with, and the next begins with.
	chunkRows atomic.Int64
}

func (r *reader) Table() compare.Table { return r.description }

func (r *reader) Refresh(ctx context.Context) error {
	t, err := r.db.conn.Describe(ctx, r.db.catalogue, r.description)
	if err != nil {
		return err
	}
	r.table = t
	r.description = compare.Table{
		Dialect: r.db.Dialect(), Schema: r.description.Schema, Name: r.description.Name,
		Key: t.Key(), Indexed: t.Indexed, Rows: t.Rows,
	}
	for _, c := range t.Columns {
		if c.Name != destination.MetadataColumn {
			r.description.Columns = append(r.description.Columns, c.Column)
		}
	}
	return nil
}

func (r *reader) Position(ctx context.Context, slot string) (compare.Position, error) {
	return r.db.Position(ctx, slot)
}

// Count returns the limit for a value that cannot be searched for.
func (r *reader) Count(ctx context.Context, column string, value events.Value, limit int) (int, error) {
	c, found := r.table.Column(column)
	if !found {
		return 0, fmt.Errorf("%s has no column %q", r.description, column)
	}
	literal, ok := c.Literal(literalText(value))
	if !ok {
		return limit, nil
	}
	statement := selection([]string{"1"}, r.table.From, c.Operand+" = "+literal)
	rows, err := r.db.catalogue(ctx, r.db.conn.Limit(statement, limit, 0))
	return len(rows), err
}

func (r *reader) Read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	if err := r.read(ctx, q, emit); err != nil {
		return fmt.Errorf("reading %s in %s: %w", r.description, r.db, err)
	}
	return nil
}

func (r *reader) Cut(ctx context.Context, q compare.Query) (compare.Cursor, error) {
	p, err := r.newPass(q, nil)
	if err != nil {
		return compare.Cursor{}, err
	}
	return p.cut(ctx)
}

func (r *reader) newPass(q compare.Query, emit func(compare.Row) error) (*pass, error) {
	p := &pass{
		reader: r, retry: retrier{db: r.db}, emit: emit, hold: q.Hold, within: q.Range, reached: q.Reached,
		fields: len(q.Fields),
	}
	for i, field := range q.Fields {
		c, ok := r.table.Column(field.Name)
		if !ok {
			return nil, fmt.Errorf("it has no column %q", field.Name)
		}
		if i < q.Key {
			p.key = append(p.key, c)
		}
		p.selected = append(p.selected, c.Value)
	}
	return p, nil
}

func (r *reader) read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	p, err := r.newPass(q, emit)
	if err != nil {
		return err
	}
	if q.Key == 0 {
		return p.readAtOnce(ctx, q)
	}
	if q.Keys == nil {
		where, err := r.condition(q.Where, q.Source)
		if err != nil {
			return err
		}
		return p.scan(ctx, where)
	}
	if r.table.Version != "" {
		p.versioned = true
		p.selected = append(p.selected, r.table.Version)
	}
	if q.Keys.Count == 0 {
		return nil
	}
	return p.readKeys(ctx, q.Fields[:q.Key], q.Keys)
}

// readAtOnce is for rows that have no place to go on from. So it tries again only until it has given one.
func (p *pass) readAtOnce(ctx context.Context, q compare.Query) error {
	where, err := p.condition(q.Where, q.Source)
	statement := p.db.conn.Limit(selection(p.selected, p.table.From, where), compare.MaxKeylessRows+1, 0)
	for err == nil {
		_, err = p.run(ctx, chunk{statement: statement, rows: int(p.table.Rows), each: p.give})
		if err == nil || p.emitted > 0 {
			return err
		}
		err = p.retry.wait(ctx, err)
	}
	return err
}

func (r *reader) warnOnce(message string) {
	if _, given := r.warned.LoadOrStore(message, true); !given {
		r.db.options.Warn(message)
	}
}

// pass is one call of Read.
type pass struct {
	*reader
	retry   retrier
	emit    func(compare.Row) error
	hold    func(context.Context) error
	within  compare.Range
	reached func(compare.Cursor) error
	key     []dialect.Column
	// selected has the fields, then the version if the pass is versioned, then what a scan needs.
	selected  []string
	fields    int
	versioned bool
	// emitted counts the rows that the latest statement has given.
	emitted int
}

// selection returns the statement for the rows that meet every condition.
func selection(values []string, from string, conditions ...string) string {
	statement := "SELECT " + strings.Join(values, ", ") + " FROM " + from
	conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" })
	if len(conditions) > 0 {
		statement += " WHERE " + strings.Join(conditions, " AND ")
	}
	return statement
}

// chunk is one statement of a pass.
type chunk struct {
	statement string
	// timeout is 0 for the database's own.
	timeout time.Duration
	// rows is how many it is expected to give, and walks how many it costs, if that is more than it gives.
	rows, walks int
	each        func(row [][]byte) error
}

// run waits for its turn and its time. The duration that it returns leaves those waits out.
func (p *pass) run(ctx context.Context, c chunk) (took time.Duration, err error) {
	p.emitted = 0
	if p.hold != nil {
		if err := p.hold(ctx); err != nil {
			return 0, err
		}
	}
	db := p.db
	err = db.inTurn(ctx, func(conn dialect.Conn) error {
		if delay := db.pace.reserve(db.options.Now(), c.rows); delay > 0 {
			if err := gax.Sleep(ctx, delay); err != nil {
				return err
			}
		}
		began := db.options.Now()
		err := db.execute(ctx, conn, c)
		took = db.options.Now().Sub(began)
		db.pace.correct(c.rows, max(p.emitted, c.walks))
		return err
	})
	return took, err
}

func (p *pass) give(row [][]byte) error {
	p.emitted++
	given := compare.Row{Values: row[:p.fields:p.fields]}
	if p.versioned {
		given.Version = row[p.fields]
	}
	return p.emit(given)
}
