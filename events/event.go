package events

import "time"

// Type is an event's CloudEvents type.
type Type string

// The types that are not a request's state. For the others, see [State.Type].
const (
	TypeConflict        Type = requestPrefix + "conflict"
	TypePaused          Type = controlPrefix + "paused"
	TypeDrained         Type = controlPrefix + "drained"
	TypeResumed         Type = controlPrefix + "resumed"
	TypeControlRejected Type = controlPrefix + "rejected"
	TypeBatchFinished   Type = batchPrefix + "finished"

	TypeComparisonFinished Type = comparisonPrefix + "finished"
)

const (
	requestPrefix = "backfiller.request.v1."
	controlPrefix = "backfiller.control.v1."
	batchPrefix   = "backfiller.batch.v1."

	comparisonPrefix = "backfiller.comparison.v1."
)

// Type returns the type of the events that report this state.
func (s State) Type() Type { return Type(requestPrefix + s) }

// Event is one published event. Exactly one of Request, Control, Batch and Comparison is set, unless [Parse]
// met a type of another family.
type Event struct {
	// ID is the same for every copy of one event, and different for different events.
	ID   string    `json:"id"`
	Type Type      `json:"type"`
	Time time.Time `json:"time"`
	// Source names the deployment that published the event.
	Source string `json:"source,omitempty"`

	Request *Request `json:"request,omitempty"`
	Control *Control `json:"control,omitempty"`
	Batch   *Batch   `json:"batch,omitempty"`

	Comparison *Comparison `json:"comparison,omitempty"`
}

// Request is the data of an event about a request.
type Request struct {
	ID string `json:"id"`
	// Sequence counts from 1 without gaps. Copies can arrive late: keep the highest.
	// A conflict has neither a sequence nor a state.
	Sequence      int   `json:"sequence,omitempty"`
	State         State `json:"state,omitempty"`
	PreviousState State `json:"previousState,omitempty"`
	Final         bool  `json:"final"`
	// Digest stands for the table and the rows. In a conflict, it is that of the refused message.
	Digest string `json:"digest,omitempty"`

	Stream string `json:"stream,omitempty"`
	Table  string `json:"table,omitempty"`
	Object string `json:"object,omitempty"`
	// Tables is set instead of Table for a message that gave tables, and holds its first ten names or
	// patterns. Progress then counts the tables that have completed.
	Tables []string `json:"tables,omitempty"`

	Progress Progress `json:"progress,omitzero"`
	Job      Job      `json:"job,omitzero"`

	Reason Reason `json:"reason,omitempty"`
	// Message gives a person the cause, and what to do. Its wording may change.
	Message  string    `json:"message,omitempty"`
	Errors   []Error   `json:"errors,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
	// DuplicateOf names the request whose job answered this one too.
	DuplicateOf string `json:"duplicateOf,omitempty"`

	Batch  string            `json:"batch,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Verification is set on the completed event of a request with verify.
	Verification *Verification `json:"verification,omitempty"`
	// Priority is empty for a normal request.
	Priority Priority `json:"priority,omitempty"`
	// RetryOf names the request whose undone parts this one runs.
	RetryOf string `json:"retryOf,omitempty"`

	// RequestedBy and Note are the request's own, and CancelledBy and CancelNote its cancel's.
	RequestedBy string `json:"requestedBy,omitempty"`
	Note        string `json:"note,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	CancelNote  string `json:"cancelNote,omitempty"`
}

// EndedBadly reports whether the request has ended without completing.
func (r Request) EndedBadly() bool { return r.Final && r.State != StateCompleted }

// Retryable reports whether a retry can do what the request left undone. It goes by the event alone, and the worker
// may still find that the filter is gone.
func (r Request) Retryable() bool {
	return r.EndedBadly() && r.State != StateRejected && len(r.Tables) == 0
}

// HasTables reports whether the request is a message with tables that has become a batch.
func (r Request) HasTables() bool { return len(r.Tables) > 0 && r.Progress.Total > 0 }

// Progress counts a request's parts.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Job holds Datastream's times for the request's latest job.
type Job struct {
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Error is an error as Datastream reported it, with "[value]" wherever it quoted one of the filter's.
type Error struct {
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	UUID    string    `json:"errorUuid,omitempty"`
	Time    time.Time `json:"errorTime,omitzero"`
}

// Control is the data of an event about a pause, or about a refused control message.
type Control struct {
	// ID is the pause's.
	ID string `json:"id"`
	// Sequence orders the events of one pause. A refusal has none.
	Sequence int `json:"sequence,omitempty"`
	// Action is what the refused message asked for.
	Action Action `json:"action,omitempty"`
	Scope
	Stop    bool   `json:"stop,omitempty"`
	Note    string `json:"note,omitempty"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// RequestedBy and Note are those of the pause, the resume or the refused message.
	RequestedBy string `json:"requestedBy,omitempty"`
}

// Scope is what a pause covers. The zero Scope is everything.
type Scope struct {
	Source string `json:"source,omitempty"`
	Stream string `json:"stream,omitempty"`
	Table  string `json:"table,omitempty"`
	Object string `json:"object,omitempty"`
}
