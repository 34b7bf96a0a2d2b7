package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/compare/dialect/mariadb"
	"github.com/backfiller/backfiller/internal/compare/dialect/mysql"
	"github.com/backfiller/backfiller/internal/compare/dialect/postgres"
	"github.com/backfiller/backfiller/internal/compare/dialect/spanner"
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

// Open connects to a URL that [dburl.Parse] takes, or opens a SQLite file, whose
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
	dial, name, err := dialerOf(ctx, url, o.StatementTimeout)
	if err != nil {
		return nil, err
	}
	db := &Database{
		idle: make(chan dialect.Conn, max(1, o.Connections)), options: o,
		pace: pace{perSecond: o.MaxRowsPerSecond}, firstBackoff: firstBackoff,
	}
	for range cap(db.idle) {
		conn, err := dial()
		if err != nil {
			return nil, errors.Join(badURL(err, url), db.Close())
		}
		db.conn, db.url = conn, name
		db.conns = append(db.conns, conn)
		db.idle <- conn
	}
	err = db.query(ctx, db.conn.IdentitySQL(), func(row [][]byte) error {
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
func CanRead(d schema.Dialect) bool {
	return d == schema.PostgreSQL || d == schema.MySQL || d == schema.Spanner
}

// dialer makes connections, each of which connects at its first statement.
type dialer func() (dialect.Conn, error)

// dialerOf chooses the dialect. The name is the URL without its secrets.
func dialerOf(ctx context.Context, url string, timeout time.Duration) (_ dialer, name string, _ error) {
	if path, isFile := File(url); isFile {
		return func() (dialect.Conn, error) { return sqlite.New(path) }, path, nil
	}
	server, err := dburl.Parse(url)
	switch {
	case err != nil:
		return nil, "", badURL(err, url)
	case server.PostgreSQL != nil:
		return func() (dialect.Conn, error) { return postgres.New(server.PostgreSQL.Config.Copy()), nil }, server.Name, nil
	case server.Spanner != "":
		return func() (dialect.Conn, error) { return spanner.New(server.Spanner), nil }, server.Name, nil
	}
	version, err := mysql.Version(ctx, server.MySQL)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("connecting to %s: %w", server.Name, err)
	case mariadb.Is(version):
		return func() (dialect.Conn, error) { return mariadb.New(server.MySQL.Clone(), timeout) }, server.Name, nil
	}
	return func() (dialect.Conn, error) { return mysql.New(server.MySQL.Clone(), timeout) }, server.Name, nil
}

func badURL(err error, url string) error {
	return fmt.Errorf("%w: %s", ErrURL, dburl.Redact(err.Error(), url))
}
