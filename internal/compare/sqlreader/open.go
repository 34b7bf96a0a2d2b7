package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/compare/dialect/mysql"
	"github.com/backfiller/backfiller/internal/compare/dialect/postgres"
	"github.com/backfiller/backfiller/internal/compare/dialect/sqlite"
	"github.com/backfiller/backfiller/internal/dburl"
	"github.com/backfiller/backfiller/internal/schema"
)

const defaultStatementTimeout = 30 * time.Second

// ErrURL is wrapped by the error of opening a malformed URL, or a file that does not exist.
var ErrURL = errors.New("not a usable database URL")

// Options are all optional.
type Options struct {
	StatementTimeout time.Duration
	// MaxRowsPerSecond holds for all the tables together.
	MaxRowsPerSecond int
	MaxChunkRows     int
	// Connections is how many statements may run at once. Each connects when it is first used.
	Connections int
	Warn        func(string)
	Now         func() time.Time
}

// Open connects to a postgres://, postgresql:// or mysql:// URL, or opens a SQLite file, whose
// path may follow "sqlite:". No error holds the password.
func Open(ctx context.Context, url string, o Options) (*Database, error) {
	o.StatementTimeout = max(time.Millisecond, cmp.Or(o.StatementTimeout, defaultStatementTimeout))
	o.MaxChunkRows = max(1, min(maxChunkRows, cmp.Or(o.MaxChunkRows, o.MaxRowsPerSecond, maxChunkRows)))
	if o.Warn == nil {
		o.Warn = func(string) {}
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	db := &Database{
		idle: make(chan dialect.Conn, max(1, o.Connections)), options: o,
		pace: pace{perSecond: o.MaxRowsPerSecond}, firstBackoff: firstBackoff,
	}
	for range cap(db.idle) {
		conn, name, err := connect(url, o.StatementTimeout)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%w: %s", ErrURL, dburl.Redact(err.Error(), url)), db.Close())
		}
		db.conn, db.url = conn, name
		db.conns = append(db.conns, conn)
		db.idle <- conn
	}
	err := db.query(ctx, db.conn.IdentitySQL(), func(row [][]byte) error {
		db.instance, db.name, db.defaultSchema = string(row[0]), string(row[1]), string(row[2])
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

// CanRead reports whether there is a dialect for a stream's kind of source.
func CanRead(d schema.Dialect) bool { return d == schema.PostgreSQL || d == schema.MySQL }

// connect is the one place that knows the dialects. The name is the URL without its secrets.
func connect(url string, timeout time.Duration) (_ dialect.Conn, name string, _ error) {
	if path, isFile := File(url); isFile {
		conn, err := sqlite.New(path)
		return conn, path, err
	}
	server, err := dburl.Parse(url)
	switch {
	case err != nil:
		return nil, "", err
	case server.MySQL != nil:
		conn, err := mysql.New(server.MySQL, timeout)
		return conn, server.Name, err
	}
	return postgres.New(&server.PostgreSQL.Config), server.Name, nil
}
