// Package mysql is the dialect of MySQL.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

type conn struct{ dialect.Pool }

// New connects at its first statement.
func New(config *driver.Config, timeout time.Duration) (dialect.Conn, error) {
	config.ConnectionAttributes = "program_name:backfiller"
	// When rows are left unread, the driver drains them without heeding the context.
	config.ReadTimeout, config.WriteTimeout = timeout+dialect.SilenceMargin, timeout+dialect.SilenceMargin
	// The driver sets these on every new connection.
	config.Params = map[string]string{
		"transaction_read_only": "ON",
		"transaction_isolation": "'READ-COMMITTED'",
		"autocommit":            "ON",
		"max_execution_time":    strconv.FormatInt(min(timeout.Milliseconds(), math.MaxUint32), 10),
		"time_zone":             "'" + schema.UTCOffset + "'",
		"lock_wait_timeout":     "1", // A locked table must not keep the connection from the others.
		// Any date that a table holds must do as a cursor.
		"sql_mode": "'ALLOW_INVALID_DATES'",
		// The server's own values could cut a result short, or sort by only the start of a long key.
		"sql_select_limit": strconv.FormatUint(math.MaxUint64, 10),
		"max_sort_length":  "4096",
	}
	if err := config.Apply(driver.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return conn{dialect.Pool{DB: sql.OpenDB(connector)}}, nil
}

func (conn) Dialect() schema.Dialect { return schema.MySQL }

// Beyond writes out an inequality of rows, for which MySQL would use no index.
func (conn) Beyond(order []dialect.Column, literals []string, operator, final string) string {
	return dialect.ColumnByColumn(order, literals, operator, final)
}

// Query relies on the session's timeout for a statement that can take no hint.
func (c conn) Query(ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error) error {
	if rest, ok := strings.CutPrefix(statement, "SELECT "); ok {
		statement = fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ %s", min(timeout.Milliseconds(), math.MaxUint32), rest)
	}
	return c.Pool.Query(ctx, statement, each)
}

func (conn) Classify(err error) dialect.Failure {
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
