// Package sqlreader reads a database's tables for a comparison. It reads in short read-only
// statements, and goes on where it was after a broken connection or a timeout. What differs between
// the kinds of database is behind [dialect.Conn].
package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// Database is a few connections, which any number of readers may share. They take turns by the statement.
type Database struct {
	// conns are all the connections, and idle those that run no statement. conn is for what runs none itself.
	conns []dialect.Conn
	idle  chan dialect.Conn
	conn  dialect.Conn
	pace  pace

	options Options
	// instance tells the database from others, whatever URL led to it.
	url, instance, name, defaultSchema string
	firstBackoff                       time.Duration
}

// Close closes the connections.
func (db *Database) Close() (err error) {
	for _, conn := range db.conns {
		err = errors.Join(err, conn.Close())
	}
	return err
}

// String returns the URL without its password and parameters.
func (db *Database) String() string { return db.url }

// Dialect returns the kind of database.
func (db *Database) Dialect() schema.Dialect { return db.conn.Dialect() }

// Name is the database's own, as a connection profile would have it. That is empty on MySQL, and a path for SQLite.
func (db *Database) Name() string { return db.name }

// DefaultSchema is where a table is if its name has no schema. It is empty for SQLite.
func (db *Database) DefaultSchema() string { return db.defaultSchema }

// Same reports whether two URLs led to one database of one server. A replica is another server.
func (db *Database) Same(other *Database) bool {
	return db.Dialect() == other.Dialect() && db.instance == other.instance
}

// Tables lists the schemas and names of the user's tables.
func (db *Database) Tables(ctx context.Context) ([]compare.Table, error) {
	tables, err := db.conn.Tables(ctx, db.catalogue)
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", db, err)
	}
	return tables, nil
}

// Position says how far the server has come. The slot's name may be empty.
func (db *Database) Position(ctx context.Context, slot string) (compare.Position, error) {
	return db.conn.Position(ctx, db.catalogue, slot)
}

// Reader opens a table or a view. Its name may be in another letter case, if only one fits.
func (db *Database) Reader(ctx context.Context, schema, name string) (compare.Source, error) {
	found, err := db.Find(ctx, compare.Table{Schema: cmp.Or(schema, db.defaultSchema), Name: name})
	r := &reader{db: db, description: found}
	if err == nil {
		err = r.Refresh(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s in %s: %w", found, db, err)
	}
	return r, nil
}

// Find returns a table's name as the catalogue has it. Beside an error, it returns the name that was wanted.
func (db *Database) Find(ctx context.Context, wanted compare.Table) (compare.Table, error) {
	found, err := db.conn.Find(ctx, db.catalogue, wanted)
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

// catalogue is a [dialect.Catalogue].
func (db *Database) catalogue(ctx context.Context, statement string) (rows [][]string, err error) {
	for retry := (retrier{db: db}); ; {
		rows = nil
		err := db.query(ctx, statement, func(row [][]byte) error {
			rows = append(rows, each(row, func(value []byte) string { return string(value) }))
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

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
