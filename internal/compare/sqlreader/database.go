// Package sqlreader reads tables of PostgreSQL, MySQL and SQLite for a comparison. It reads in
// short read-only statements, and goes on where it was after a broken connection or a timeout.
package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/dburl"
)

const (
	defaultStatementTimeout = 30 * time.Second
	maxTables               = 100_000
)

// ErrURL is wrapped by the error of opening a malformed URL, or a file that does not exist.
var ErrURL = errors.New("not a usable database URL")

// Options are all optional.
type Options struct {
	StatementTimeout time.Duration
	MaxChunkRows     int
	// BeforeChunk is called before each statement of a Read, with the number of rows that the one
	// before is known to have read. No transaction is open meanwhile, so it may block for as long as it likes.
	BeforeChunk func(ctx context.Context, rows int) error
	Warn        func(string)
	Now         func() time.Time
}

// Database is one connection. It and its readers are for one goroutine at a time.
type Database struct {
	engine  engine
	name    string
	options Options
	// instance tells the database from others, whatever URL led to it.
	instance, defaultSchema string
	firstBackoff            time.Duration
}

// engine is what differs between the kinds of database.
type engine interface {
	kind() compare.Engine
	// query runs a statement in a read-only transaction of its own, and connects first if it must.
	// A server ends it at the timeout. It stops at the first error of each. A row is valid only until each returns.
	query(ctx context.Context, statement string, timeout time.Duration, each func(row [][]byte) error) error
	classify(error) failure
	close() error

	// quoteText returns a string literal.
	quoteText(string) string
	// identitySQL selects the instance and the default schema.
	identitySQL() string
	// relationsSQL selects table_schema, table_name and is_table, of tables and views.
	relationsSQL() string
	describe(ctx context.Context, db *Database, schema, name string) (table, error)
}

// Open connects to a postgres://, postgresql:// or mysql:// URL, or opens a SQLite file, whose
// path may follow "sqlite:". No error holds the password.
func Open(ctx context.Context, url string, o Options) (*Database, error) {
	o.StatementTimeout = max(time.Millisecond, cmp.Or(o.StatementTimeout, defaultStatementTimeout))
	o.MaxChunkRows = max(1, min(maxChunkRows, cmp.Or(o.MaxChunkRows, maxChunkRows)))
	if o.BeforeChunk == nil {
		o.BeforeChunk = func(context.Context, int) error { return nil }
	}
	if o.Warn == nil {
		o.Warn = func(string) {}
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	db := &Database{options: o, firstBackoff: firstBackoff}
	var err error
	if db.engine, db.name, err = newEngine(url, o.StatementTimeout); err != nil {
		return nil, fmt.Errorf("%w: %s", ErrURL, dburl.Redact(err.Error(), url))
	}
	err = db.query(ctx, db.engine.identitySQL(), func(row [][]byte) error {
		db.instance, db.defaultSchema = string(row[0]), string(row[1])
		return nil
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to %s: %w", db, err), db.Close())
	}
	return db, nil
}

// File returns the path of the SQLite file that a URL names, if it names no server.
func File(url string) (path string, isFile bool) {
	path, marked := strings.CutPrefix(url, "sqlite:")
	return strings.TrimPrefix(path, "//"), marked || !strings.Contains(url, "://")
}

func newEngine(url string, timeout time.Duration) (_ engine, name string, _ error) {
	if path, isFile := File(url); isFile {
		e, err := newSQLite(path)
		return e, path, err
	}
	server, err := dburl.Parse(url)
	switch {
	case err != nil:
		return nil, "", err
	case server.MySQL != nil:
		e, err := newMySQL(server.MySQL, timeout)
		return e, server.Name, err
	}
	return newPostgres(&server.PostgreSQL.Config), server.Name, nil
}

// Close closes the connection.
func (db *Database) Close() error { return db.engine.close() }

// String returns the URL without its password and parameters.
func (db *Database) String() string { return db.name }

// Engine returns the kind of database.
func (db *Database) Engine() compare.Engine { return db.engine.kind() }

// DefaultSchema is where a table is if its name has no schema. It is empty for SQLite.
func (db *Database) DefaultSchema() string { return db.defaultSchema }

// Same reports whether two URLs led to one database of one server. A replica is another server.
func (db *Database) Same(other *Database) bool {
	return db.Engine() == other.Engine() && db.instance == other.instance
}

// Tables lists the schemas and names of the user's tables.
func (db *Database) Tables(ctx context.Context) ([]compare.Table, error) {
	tables, err := db.relations(ctx, "is_table")
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", db, err)
	}
	return tables, nil
}

func (db *Database) relations(ctx context.Context, where string) ([]compare.Table, error) {
	rows, err := db.catalogue(ctx, fmt.Sprintf("SELECT table_schema, table_name FROM (%s) relations WHERE %s ORDER BY 1, 2 LIMIT %d",
		db.engine.relationsSQL(), where, maxTables+1))
	if len(rows) > maxTables {
		return nil, fmt.Errorf("there are more than %d; name the tables without a pattern", maxTables)
	}
	tables := make([]compare.Table, len(rows))
	for i, row := range rows {
		tables[i] = compare.Table{Schema: row[0], Name: row[1]}
	}
	return tables, err
}

// Reader opens a table or a view. Its name may be in another letter case, if only one fits.
func (db *Database) Reader(ctx context.Context, schema, name string) (compare.Reader, error) {
	wanted := compare.Table{Schema: cmp.Or(schema, db.defaultSchema, sqliteSchema), Name: name}
	found, err := db.find(ctx, wanted)
	var t table
	if err == nil {
		t, err = db.engine.describe(ctx, db, found.Schema, found.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s in %s: %w", wanted, db, err)
	}
	return newReader(db, found, t), nil
}

func (db *Database) find(ctx context.Context, wanted compare.Table) (compare.Table, error) {
	if db.Engine() == compare.SQLite {
		return wanted, nil // It has no schemas and ignores letter case, so describe can look for itself.
	}
	found, err := db.relations(ctx, fmt.Sprintf("lower(table_schema) = lower(%s) AND lower(table_name) = lower(%s)",
		db.engine.quoteText(wanted.Schema), db.engine.quoteText(wanted.Name)))
	for _, t := range found {
		if t.Schema == wanted.Schema && t.Name == wanted.Name {
			return t, nil
		}
	}
	switch {
	case err != nil:
		return wanted, err
	case len(found) == 0:
		return wanted, compare.ErrNoTable
	case len(found) > 1:
		return wanted, fmt.Errorf("%w; did you mean %s or %s?", compare.ErrNoTable, found[0], found[1])
	}
	return found[0], nil
}

// catalogue returns the whole of a small result. NULL is the empty string.
func (db *Database) catalogue(ctx context.Context, statement string) (rows [][]string, err error) {
	for retry := (retrier{db: db}); ; {
		rows = nil
		err := db.query(ctx, statement, func(row [][]byte) error {
			values := make([]string, len(row))
			for i, value := range row {
				values[i] = string(value)
			}
			rows = append(rows, values)
			return nil
		})
		if err == nil {
			return rows, nil
		}
		if err := retry.wait(ctx, err); err != nil {
			return nil, err
		}
	}
}

// catalogues runs some statements, each of which has a place for the same piece of SQL.
func (db *Database) catalogues(ctx context.Context, piece string, statements ...string) ([][][]string, error) {
	results := make([][][]string, len(statements))
	for i, statement := range statements {
		var err error
		if results[i], err = db.catalogue(ctx, fmt.Sprintf(statement, piece)); err != nil {
			return nil, err
		}
	}
	return results, nil
}
