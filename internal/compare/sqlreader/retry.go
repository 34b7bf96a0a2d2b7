package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/internal/compare/dialect"
)

const (
	// The waits add up to about a minute and a half, which outlasts a usual failover.
	maxFailures  = 13
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 20 * time.Second
	// maxTimeouts is lower, since each of them has kept the database busy.
	maxTimeouts = 5
)

// statementError is an error of the database or the connection, and not of whoever takes the rows.
type statementError struct {
	failure dialect.Failure
	err     error
}

func (e *statementError) Error() string { return e.err.Error() }
func (e *statementError) Unwrap() error { return e.err }

func failureOf(err error) dialect.Failure {
	if e, ok := errors.AsType[*statementError](err); ok {
		return e.failure
	}
	return dialect.Permanent
}

// inTurn has a connection to itself.
func (db *Database) inTurn(ctx context.Context, use func(dialect.Conn) error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case conn := <-db.idle:
		defer func() { db.idle <- conn }()
		if err := ctx.Err(); err != nil {
			return err
		}
		return use(conn)
	}
}

// query runs a statement once, when it has its turn.
func (db *Database) query(ctx context.Context, statement string, each func(row [][]byte) error) error {
	return db.inTurn(ctx, func(conn dialect.Conn) error {
		return db.execute(ctx, conn, chunk{statement: statement, each: each})
	})
}

// execute returns an error of each, or of the context, as it is.
func (db *Database) execute(ctx context.Context, conn dialect.Conn, c chunk) error {
	timeout := min(cmp.Or(c.timeout, db.options.StatementTimeout), db.options.StatementTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout+dialect.SilenceMargin)
	defer cancel()
	var stopped error
	err := conn.Query(limited, c.statement, timeout, func(row [][]byte) error {
		stopped = c.each(row)
		return stopped
	})
	switch {
	case stopped != nil || err == nil:
		return stopped
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return &statementError{dialect.TimedOut, errors.New("no answer in time")}
	}
	return &statementError{db.conn.Classify(err), err}
}

// retrier counts the failures since the last progress.
type retrier struct {
	db                 *Database
	failures, timeouts int
}

func (r *retrier) reset() { r.failures, r.timeouts = 0, 0 }

// wait returns nil when it is time to try again after an error, or else the error to give up with.
func (r *retrier) wait(ctx context.Context, err error) error {
	switch failureOf(err) {
	case dialect.TimedOut:
		r.timeouts++
		if r.timeouts == maxTimeouts {
			return fmt.Errorf(
				"%d statements in a row took over %s; look for a lock on the table, index its key, or allow more time: %w",
				r.timeouts, r.db.options.StatementTimeout, err)
		}
	case dialect.Transient:
		r.failures++
		if r.failures == maxFailures {
			return fmt.Errorf("giving up after %d attempts: %w", r.failures, err)
		}
		// A connection that was closed while idle is not worth a word.
		if r.failures == 2 {
			r.db.options.Warn(fmt.Sprintf("%s does not answer; trying again: %v", r.db, err))
		}
	default:
		return err
	}
	return gax.Sleep(ctx, min(maxBackoff, r.db.firstBackoff<<max(0, r.failures-1)))
}
