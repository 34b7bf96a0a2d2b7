package datastream

import "errors"

// ErrorKind says what follows from a failed call to Datastream. Its values are stored.
type ErrorKind string

// The kinds of error. Only after Unavailable may the call have taken effect.
const (
	// Unavailable is a timeout, an outage, or any error that is not known to be a refusal.
	Unavailable ErrorKind = "unavailable"
	// Throttled is a refusal that passes by itself: spent quota, or a token that has lapsed.
	Throttled ErrorKind = "throttled"
	// TooLate is a start or a stop that was never sent, because its time had run out.
	TooLate ErrorKind = "tooLate"
	Denied  ErrorKind = "denied"
	// NotFound is about the resource that the call named.
	NotFound ErrorKind = "notFound"
	// Ambiguous is a table name that matches several tables in other letter cases.
	Ambiguous ErrorKind = "ambiguous"
	// Invalid blames the call's arguments.
	Invalid ErrorKind = "invalid"
	// Refused blames the state of the table or the stream.
	Refused ErrorKind = "refused"
)

// CallError is a failed call to Datastream, or to a service that tells of its copy.
type CallError struct {
	Kind ErrorKind `json:"kind"`
	// Code is the status code's name, such as "PERMISSION_DENIED".
	Code    string `json:"code,omitzero"`
	Message string `json:"message,omitzero"`
}

func (e *CallError) Error() string { return e.Code + ": " + e.Message }

// AsCallError returns an error as a CallError, and nil as nil. An error of another type refuses nothing.
func AsCallError(err error) *CallError {
	if callErr, ok := errors.AsType[*CallError](err); ok || err == nil {
		return callErr
	}
	return &CallError{Kind: Unavailable, Code: "UNKNOWN", Message: err.Error()}
}

// Passing reports whether the error says nothing about the call, which may work later.
func (e *CallError) Passing() bool { return e.Kind == Unavailable || e.Kind == Throttled }

// HasKind reports whether there is an error, and it is of that kind.
func (e *CallError) HasKind(kind ErrorKind) bool { return e != nil && e.Kind == kind }

// BlamesName reports whether a look-up failed because of the name that it was given.
func (e *CallError) BlamesName() bool {
	return e.Kind == NotFound || e.Kind == Invalid || e.Kind == Ambiguous
}
