// Package postgres is the dialect of PostgreSQL.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// settingsSQL last for one transaction, so that none outlives us in a connection pooler.
// A locked table must not keep the connection from the others. With row_security off,
// a policy causes an error instead of hiding rows. If citext is not on the
// search path, its columns are ordered as citext but compared as text.
const settingsSQL = `SELECT
	set_config('statement_timeout', '%d', true),
	set_config('lock_timeout', '1s', true),
	set_config('TimeZone', 'UTC', true),
	set_config('DateStyle', 'ISO, YMD', true),
	set_config('IntervalStyle', 'postgres', true),
	set_config('bytea_output', 'hex', true),
	set_config('extra_float_digits', '3', true),
	set_config('row_security', 'off', true),
	set_config('max_parallel_workers_per_gather', '0', true),
	set_config('jit', 'off', true),
	set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), ''),
		(SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'citext')), true)`

type conn struct {
	dialect.LimitClause
	config *pgconn.Config
	server *pgconn.PgConn
}

// New connects at its first statement.
func New(config *pgconn.Config) dialect.Conn {
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "backfiller"
	}
	return &conn{config: config}
}

func (*conn) Dialect() schema.Dialect { return schema.PostgreSQL }

func (*conn) Beyond(order []dialect.Column, literals []string, _, final string) string {
	return dialect.RowComparison(order, literals, final)
}

// errRefused marks an error that came before the statement began to run.
var errRefused = errors.New("the statement was refused")

// Query sends the whole transaction at once, so that it costs one round trip, and the server never
// waits for us to end it.
func (c *conn) Query(
	ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error,
) (err error) {
	if c.server == nil || c.server.IsClosed() {
		c.server, err = pgconn.ConnectConfig(ctx, c.config)
		if err != nil {
			return err
		}
	}
	const statementAt = 2
	settings := fmt.Sprintf(settingsSQL, min(timeout.Milliseconds(), math.MaxInt32))
	var batch pgconn.Batch
	for _, sql := range []string{"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", settings, statement, "COMMIT"} {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	results := c.server.ExecBatch(ctx, &batch)
	begun := 0
	for ; results.NextResult(); begun++ {
		rows := results.ResultReader()
		for begun == statementAt && err == nil && rows.NextRow() {
			err = each(rows.Values())
		}
		_, _ = rows.Close() // Closing the results returns its error too.
	}
	failed := results.Close()
	if _, ok := errors.AsType[*pgconn.PgError](failed); ok && begun == statementAt {
		failed = fmt.Errorf("%w: %w", errRefused, failed)
	}
	if failed != nil && c.server.Exec(ctx, "ROLLBACK").Close() != nil {
		_ = c.Close() // The next statement connects anew.
	}
	return errors.Join(err, failed)
}

func (*conn) Classify(err error) dialect.Failure {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return dialect.Transient
	}
	class := refusal.Code[:min(2, len(refusal.Code))]
	switch {
	case refusal.Code == "57014": // query_canceled
		return dialect.TimedOut
	// The connection, a conflict with recovery, a shutdown, too many connections, and a lock timeout.
	case class == "08", class == "40", class == "57", refusal.Code == "53300", refusal.Code == "55P03":
		return dialect.Transient
	// Once the statement runs, a data exception is about a row and not a literal.
	case class == "22" && errors.Is(err, errRefused):
		return dialect.BadLiteral
	}
	return dialect.Permanent
}

func (c *conn) Close() error {
	if c.server == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return c.server.Close(ctx)
}

var escapes = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\000`)

// quoteText uses the form that does not depend on standard_conforming_strings.
func quoteText(text string) string { return "E'" + escapes.Replace(text) + "'" }
