package local

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // The driver.

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func fileURI(path, mode string) string {
	return "file:" + url.PathEscape(filepath.ToSlash(path)) + "?mode=" + mode
}

// lock keeps a second stack out of a folder: it would share the store, but not the emulator's jobs.
// SQLite's lock works on every system, and ends with its process.
func lock(ctx context.Context, dir string) (unlock func() error, err error) {
	db, err := sql.Open("sqlite", fileURI(filepath.Join(dir, "lock"), "rwc")+
		"&_txlock=exclusive&_pragma=journal_mode(OFF)")
	if err != nil {
		return nil, err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil,
			errors.Join(fmt.Errorf(
				"locking %s, which another backfiller dev may be using (stop it, or choose another --dir): %w", dir, err),
				db.Close())
	}
	return func() error { return errors.Join(tx.Rollback(), db.Close()) }, nil
}

// findData settles the source and the destination, and writes the sample on its first use.
func (s *Stack) findData(ctx context.Context, dir string) (err error) {
	if s.options.Source == "" {
		s.Source, s.Destination = filepath.Join(dir, "sample-source.db"), filepath.Join(dir, "sample-destination.db")
		copySQL := sampleSQL + damageSQL
		if s.options.WriteMode != emulator.Merge { // A copy that keeps every version of a row can have no key.
			s.Destination, copySQL = filepath.Join(dir, "sample-appended.db"), strings.ReplaceAll(copySQL, " PRIMARY KEY", "")
		}
		return errors.Join(create(ctx, s.Source, sampleSQL), create(ctx, s.Destination, copySQL))
	}
	s.Source, err = locate(s.options.Source)
	if err != nil {
		return err
	}
	s.Destination, err = filepath.Abs(cmp.Or(s.options.Destination, filepath.Join(dir, "destination.db")))
	return err
}

func isURL(source string) bool { return strings.Contains(source, "://") }

// locate checks a source, and returns its absolute path, or its URL without the password.
func locate(source string) (string, error) {
	if isURL(source) {
		return emulator.RedactURL(source)
	}
	// The error leaves out the path, which may be a connection string with a password.
	if _, err := os.Stat(source); err != nil {
		return "",
			fmt.Errorf("the source must be a SQLite file, or a postgres://, mysql://, mariadb:// or spanner:// URL: %w",
				errors.Unwrap(err))
	}
	return filepath.Abs(source)
}

// create makes a database unless it exists. It renames, so that a kill leaves no half-made one.
func create(ctx context.Context, path, script string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	draft := path + ".new"
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", fileURI(draft, "rw")+"&_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, script)
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(draft, path)
}
