package sqlreader

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/backfiller/backfiller/internal/compare"
)

// postgresSettings last for one transaction, so that none outlives us in a connection pooler.
// With row_security off, a policy causes an error instead of hiding rows. If citext is not on the
// search path, its columns are ordered as citext but compared as text.
const postgresSettings = `SELECT
	set_config('statement_timeout', '%d', true),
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

type postgres struct {
	config *pgconn.Config
	conn   *pgconn.PgConn
}

func newPostgres(config *pgconn.Config) *postgres {
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "backfiller"
	}
	return &postgres{config: config}
}

func (*postgres) kind() compare.Engine { return compare.PostgreSQL }

// errRefused marks an error that came before the statement began to run.
var errRefused = errors.New("the statement was refused")

// query sends the whole transaction at once, so that it costs one round trip, and the server never
// waits for us to end it.
func (p *postgres) query(ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error) (err error) {
	if p.conn == nil || p.conn.IsClosed() {
		if p.conn, err = pgconn.ConnectConfig(ctx, p.config); err != nil {
			return err
		}
	}
	const statementAt = 2
	settings := fmt.Sprintf(postgresSettings, min(timeout.Milliseconds(), math.MaxInt32))
	var batch pgconn.Batch
	for _, sql := range []string{"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", settings, statement, "COMMIT"} {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	results := p.conn.ExecBatch(ctx, &batch)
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
	if failed != nil && p.conn.Exec(ctx, "ROLLBACK").Close() != nil {
		_ = p.close() // The next statement connects anew.
	}
	return errors.Join(err, failed)
}

func (*postgres) classify(err error) failure {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return transient
	}
	switch class := refusal.Code[:min(2, len(refusal.Code))]; {
	case refusal.Code == "57014": // query_canceled
		return timedOut
	// The connection, a conflict with recovery, a shutdown, too many connections, and a lock timeout.
	case class == "08", class == "40", class == "57", refusal.Code == "53300", refusal.Code == "55P03":
		return transient
	// Once the statement runs, a data exception is about a row and not a literal.
	case class == "22" && errors.Is(err, errRefused):
		return badLiteral
	}
	return permanent
}

func (p *postgres) close() error {
	if p.conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return p.conn.Close(ctx)
}

var postgresEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\000`)

// quoteText uses the form that does not depend on standard_conforming_strings.
func (*postgres) quoteText(text string) string { return "E'" + postgresEscapes.Replace(text) + "'" }
