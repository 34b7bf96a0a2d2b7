package filter

import (
	"fmt"

	"github.com/backfiller/backfiller/events"
)

// MaxKeyColumns bounds the columns of a key or a tuple.
const MaxKeyColumns = 32

// Limits beside those in package events.
const (
	maxNameRunes   = 128
	maxNumberBytes = 100
	maxExponent    = 400
	maxOperands    = 1_000_000
	maxListItems   = 1000 // Oracle's limit on one IN list
	maxPlanBytes   = 24 << 20
	// Lowering adds parentheses, so what we print can nest deeper than what a request may.
	maxPrintedNesting = 8 * events.MaxNesting
)

// Error is a refusal. Its message names the construct and a way forward, never a value.
type Error struct {
	Reason  events.Reason
	Field   string
	Message string
}

func (e *Error) Error() string { return e.Field + ": " + e.Message }

func invalid(format string, args ...any) *Error {
	return &Error{Reason: events.ReasonInvalidFilter, Message: fmt.Sprintf(format, args...)}
}

func noRows(message string) *Error {
	return &Error{Reason: events.ReasonFilterRequired, Message: message}
}

func tooLarge(format string, args ...any) *Error {
	return &Error{Reason: events.ReasonLimitExceeded, Message: fmt.Sprintf(format, args...)}
}

// in names the field at fault.
func (e *Error) in(field string) *Error {
	e.Field = field
	return e
}

func tooManyParts() *Error {
	return tooLarge("the request needs more than %d parts; send it as several requests, or use a larger step",
		events.MaxParts)
}

func planTooLarge() *Error {
	return tooLarge("the filters would total more than %d MiB; send the rows as several requests", maxPlanBytes>>20)
}
