// Package sqlitestore keeps records in a SQLite file, which several processes may use at once.
package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/backfiller/backfiller/internal/store"
)

// Each indexed field has a column too, which addField makes.
const schema = `
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS records (
	kind TEXT NOT NULL, id TEXT NOT NULL, version INTEGER NOT NULL, format INTEGER NOT NULL,
	expires INTEGER, data TEXT NOT NULL,
	PRIMARY KEY (kind, id)
) STRICT;
CREATE INDEX IF NOT EXISTS by_expires ON records (expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS latest (one INTEGER PRIMARY KEY, version INTEGER NOT NULL) STRICT;
INSERT OR IGNORE INTO latest VALUES (1, 0);`

const (
	// With synchronous=NORMAL a commit survives a killed process, though perhaps not a power cut.
	settings   = "?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(NORMAL)"
	maxReaders = 8
	setUpTime  = 10 * time.Second
)

// Store is a store.Store in a SQLite file.
type Store struct {
	// The writer has one connection, so that this process's commits queue and do not poll the lock.
	reader, writer *sql.DB
}

// Open opens the file, creating it if need be. Its folder must exist.
func Open(ctx context.Context, path string) (*Store, error) {
	dsn := "file:" + url.PathEscape(filepath.ToSlash(path)) + settings
	reader, err1 := sql.Open("sqlite", dsn)
	writer, err2 := sql.Open("sqlite", dsn)
	if err := errors.Join(err1, err2); err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	reader.SetMaxOpenConns(maxReaders)
	reader.SetMaxIdleConns(maxReaders)
	writer.SetMaxOpenConns(1)
	s := &Store{reader: reader, writer: writer}
	if err := s.setUp(ctx); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	return s, nil
}

// setUp retries, because SQLite does not wait for a process that is also switching a new file to WAL.
func (s *Store) setUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTime)
	defer cancel()
	for {
		_, err := s.writer.ExecContext(ctx, schema)
		for _, field := range store.Fields() {
			if err == nil {
				err = s.addField(ctx, field)
			}
		}
		if !busy(err) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// addField gives a field its column and index, unless the file has them. A file from an earlier
// release lacks the later fields. An absent value is NULL, which keeps it out of the index.
func (s *Store) addField(ctx context.Context, field store.Field) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer rollBack(tx)
	var present bool
	err = tx.QueryRowContext(ctx, "SELECT count(*) FROM pragma_table_info('records') WHERE name = ?", field).Scan(&present)
	if err != nil || present {
		return err
	}
	const add = "ALTER TABLE records ADD %[1]s TEXT; CREATE INDEX by_%[1]s ON records (kind, %[1]s, " +
		"id) WHERE %[1]s IS NOT NULL"
	if _, err := tx.ExecContext(ctx, fmt.Sprintf(add, field)); err != nil {
		return err
	}
	return tx.Commit()
}

func busy(err error) bool {
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&0xff == sqlite3.SQLITE_BUSY
}

// Close releases the file.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }
