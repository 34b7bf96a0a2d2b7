package compare

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// ErrNoTable is wrapped by the error of opening a table that does not exist.
var ErrNoTable = errors.New("no such table")

// ErrCannotSum is wrapped by the error of a [Summer] whose query is refused. The rows can still be fetched.
var ErrCannotSum = errors.New("the table cannot be summed")

type reasonedError struct {
	error
	reason events.ComparisonReason
}

func (e reasonedError) Unwrap() error { return e.error }

// Errorf returns an error that gives a comparison its reason. The text must hold no row's key or value.
func Errorf(reason events.ComparisonReason, format string, args ...any) error {
	return reasonedError{fmt.Errorf(format, args...), reason}
}

// CauseOf returns why an error leaves a comparison without a verdict.
func CauseOf(err error) events.Cause {
	cause := events.Cause{Reason: events.ComparisonReadFailed, Message: strings.TrimSuffix(err.Error(), ".")}
	reasoned, hasReason := errors.AsType[reasonedError](err)
	switch {
	case hasReason:
		cause.Reason = reasoned.reason
	case errors.Is(err, ErrNoTable):
		cause.Reason = events.ComparisonNoTable
	case datastream.AsCallError(err).HasKind(datastream.Denied):
		cause.Reason = events.ComparisonPermissionDenied
	}
	return cause
}

// Interrupted is the cause of a comparison that its caller gave up.
var Interrupted = events.Cause{Reason: events.ComparisonInterrupted, Message: "the run was interrupted, or timed out"}

// IsPassing reports whether a call that failed so may work later.
func IsPassing(err error) bool {
	call, failed := errors.AsType[*datastream.CallError](err)
	return failed && call.Passing() && !errors.Is(err, context.Canceled)
}
