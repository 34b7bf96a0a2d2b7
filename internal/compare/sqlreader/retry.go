package sqlreader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/internal/compare"
)

const (
	// The waits add up to about a minute and a half, which outlasts a usual failover.
	maxFailures  = 13
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 20 * time.Second
	// maxTimeouts is lower, since each of them has kept the database busy.
	maxTimeouts = 5
	// silenceMargin is how long after its own timeout a server that says nothing is taken for gone.
	silenceMargin = 15 * time.Second
)

// failure is why a statement failed.
type failure uint8

const (
	permanent failure = iota
	// transient is a broken connection, or something else that may pass.
	transient
	// timedOut is a statement that asks too much at once.
	timedOut
	// badLiteral is a literal that is no value of its column's type.
	badLiteral
)

// statementError is an error of the database or the connection, and not of whoever takes the rows.
type statementError struct {
	failure failure
	err     error
}

func (e *statementError) Error() string { return e.err.Error() }
func (e *statementError) Unwrap() error { return e.err }

func failureOf(err error) failure {
	if e, ok := errors.AsType[*statementError](err); ok {
		return e.failure
	}
	return permanent
}

// query runs a statement once. It returns an error of each, or of the context, as it is.
func (db *Database) query(ctx context.Context, statement string, each func(row [][]byte) error) error {
	return db.queryWithin(ctx, db.options.StatementTimeout, statement, each)
}

func (db *Database) queryWithin(ctx context.Context, timeout time.Duration, statement string, each func(row [][]byte) error) error {
	limit := timeout
	if db.Engine() != compare.SQLite {
		limit += silenceMargin
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stopped error
	err := db.engine.query(limited, statement, timeout, func(row [][]byte) error {
		stopped = each(row)
		return stopped
	})
	switch {
	case stopped != nil || err == nil:
		return stopped
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return &statementError{timedOut, errors.New("no answer in time")}
	}
	return &statementError{db.engine.classify(err), err}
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
	case timedOut:
		if r.timeouts++; r.timeouts == maxTimeouts {
			return fmt.Errorf("%d statements in a row took over %s; look for a lock on the table, index its key, or allow more time: %w",
				r.timeouts, r.db.options.StatementTimeout, err)
		}
	case transient:
		if r.failures++; r.failures == maxFailures {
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
