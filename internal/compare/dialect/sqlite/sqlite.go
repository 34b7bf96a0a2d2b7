// Package sqlite is the dialect of SQLite files, which the local stack keeps its tables in.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

type conn struct {
	dialect.Pool
	dialect.LimitClause
	// path is absolute, and has no symbolic links.
	path string
}

// New opens a file that exists.
func New(path string) (dialect.Conn, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		// It is not quoted, since it may be a connection string of any form, with a password.
		return nil,
			errors.New("it is neither a SQLite file that exists, nor a postgres://, mysql://, mariadb:// or spanner:// URL")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, err
	}
	uri := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=ro&_pragma=busy_timeout(3000)",
	}
	db, err := sql.Open("sqlite", uri.String())
	return conn{Pool: dialect.Pool{DB: db}, path: path}, err
}

func (conn) Dialect() schema.Dialect { return schema.SQLite }

func (c conn) Query(ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := c.Pool.Query(ctx, statement, each)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (conn) Classify(err error) dialect.Failure {
	refusal, refused := errors.AsType[*driver.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return dialect.TimedOut
	case refused && refusal.Code()&0xff == codes.SQLITE_BUSY:
		return dialect.Transient
	}
	return dialect.Permanent
}

func (conn) Position(context.Context, dialect.Catalogue, string) (compare.Position, error) {
	return compare.Position{}, nil // A file has no log, and follows no other.
}

func (conn) Beyond(order []dialect.Column, literals []string, _, final string) string {
	return dialect.RowComparison(order, literals, final)
}

func quoteText(text string) string {
	return "('" + strings.NewReplacer("'", "''", "\x00", "' || char(0) || '").Replace(text) + "')"
}
