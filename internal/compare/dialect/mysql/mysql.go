// Package mysql is the dialect of MySQL.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// Conn is a connection to MySQL 5.7 or later, or to a server that speaks as it does.
type Conn struct {
	dialect.Pool
	dialect.LimitClause
}

// New connects at its first statement.
func New(config *driver.Config, timeout time.Duration) (Conn, error) {
	return NewWith(config, timeout, map[string]string{
		"transaction_read_only": "ON",
		"transaction_isolation": "'READ-COMMITTED'",
		"max_execution_time":    strconv.FormatInt(min(timeout.Milliseconds(), math.MaxUint32), 10),
	})
}

// Version asks a server for its own, on a connection that sets nothing.
func Version(ctx context.Context, config *driver.Config) (version string, _ error) {
	connector, err := driver.NewConnector(config)
	if err != nil {
		return "", err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, config.Timeout+dialect.SilenceMargin)
	defer cancel()
	err = db.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version)
	return version, err
}

// NewWith takes the variables that make a session read-only, read what is committed, and end a slow statement.
func NewWith(config *driver.Config, timeout time.Duration, variables map[string]string) (Conn, error) {
	config.ConnectionAttributes = "program_name:backfiller"
	// When rows are left unread, the driver drains them without respecting the context.
	config.ReadTimeout, config.WriteTimeout = timeout+dialect.SilenceMargin, timeout+dialect.SilenceMargin
	// The driver sets these on every new connection.
	config.Params = map[string]string{
		"autocommit":        "ON",
		"time_zone":         "'" + schema.UTCOffset + "'",
		"lock_wait_timeout": "1", // A locked table must not keep the connection from the others.
		// Any date that a table holds must do as a cursor.
		"sql_mode": "'ALLOW_INVALID_DATES'",
		// The server's own values could cut a result short, or sort by only the start of a long key.
		"sql_select_limit": strconv.FormatUint(math.MaxUint64, 10),
		"max_sort_length":  "4096",
	}
	maps.Copy(config.Params, variables)
	if err := config.Apply(driver.Charset("utf8mb4", "")); err != nil {
		return Conn{}, err
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return Conn{}, err
	}
	return Conn{Pool: dialect.Pool{DB: sql.OpenDB(connector)}}, nil
}

// Dialect implements [dialect.Conn].
func (Conn) Dialect() schema.Dialect { return schema.MySQL }

// Beyond writes out an inequality of rows, for which MySQL would use no index.
func (Conn) Beyond(order []dialect.Column, literals []string, operator, final string) string {
	return dialect.ColumnByColumn(order, literals, operator, final)
}

// Query relies on the session's timeout for a statement that can take no hint.
func (c Conn) Query(ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error) error {
	if rest, ok := strings.CutPrefix(statement, "SELECT "); ok {
		statement = fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ %s", min(timeout.Milliseconds(), math.MaxUint32), rest)
	}
	return c.Pool.Query(ctx, statement, each)
}

// Classify implements [dialect.Conn].
func (Conn) Classify(err error) dialect.Failure {
	refusal, ok := errors.AsType[*driver.MySQLError](err)
	if !ok {
		return dialect.Transient
	}
	switch refusal.Number {
	// The time has run out, or the memory for sorting wide rows.
	case 3024, 1038:
		return dialect.TimedOut
	// Too many connections, a shutdown, a lock, a deadlock, a KILL, a changed table, and an idle connection.
	case 1040, 1053, 1205, 1213, 1317, 1412, 4031:
		return dialect.Transient
	// Text that the column's character set lacks, and a number that is too large for any type.
	case 1267, 1270, 1271, 3854, 3988, 1367:
		return dialect.BadLiteral
	}
	return dialect.Permanent
}

// quoteText uses a form that does not depend on sql_mode. It takes the collation of the column
// that it is compared with, and so can use that column's index.
func quoteText(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }
