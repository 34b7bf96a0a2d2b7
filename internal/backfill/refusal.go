package backfill

import (
	"fmt"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Refusal says why a message is rejected. Message names the field and the cause, never a value
// from the filter.
type Refusal struct { //nolint:errname // It is an answer first, and an error only on its way there.
	Reason  events.Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func refusef(reason events.Reason, format string, args ...any) *Refusal {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

// NotAllowed refuses a stream that BACKFILLER_STREAMS leaves out.
func NotAllowed(ref datastream.Ref) *Refusal {
	return refusef(events.ReasonNotAllowed,
		"stream: %q is not among BACKFILLER_STREAMS. Check the name, or have the operator add it.", ref.Stream)
}

// StreamRefusal explains a failed look-up of a stream. It is nil unless the name is to blame.
func StreamRefusal(ref datastream.Ref, callErr *datastream.CallError) *Refusal {
	if !callErr.BlamesName() {
		return nil
	}
	return refusef(events.ReasonStreamNotFound, "stream: Datastream has no %q. Check its project, location and ID.",
		ref.Stream)
}

// TableRefusal explains a failed look-up of a table. It is nil unless the name is to blame.
func TableRefusal(ref datastream.Ref, callErr *datastream.CallError) *Refusal {
	field, name := "table", ref.Table
	if name == "" {
		field, name = "object", ref.Object
	}
	switch {
	case callErr.Kind == datastream.Ambiguous:
		return refusef(events.ReasonTableNotFound,
			"%s: %q matches several tables that differ in letter case. Write it as Datastream shows it.", field, name)
	case callErr.BlamesName():
		return refusef(events.ReasonTableNotFound, "%s: the stream has no %q. "+
			"Write a table as Datastream shows it, which is usually schema.table; "+
			"a newly added table can be missing until its first change.", field, name)
	default:
		return nil
	}
}

func noSuchSource(source string) *Refusal {
	return refusef(events.ReasonInvalidRequest,
		"source: Datastream has no connection profile %q. Check the spelling, or give its full name.", source)
}

func tooLargeToStore() *Refusal {
	return refusef(events.ReasonLimitExceeded,
		"where: cut into parts, the filter is too large to store. Send it as several requests.")
}

func fullNotAllowed() *Refusal {
	return refusef(events.ReasonNotAllowed, "full: reloading a whole table is turned off. "+
		"Select rows with where, keys or range, or have the operator set BACKFILLER_ALLOW_FULL.")
}
