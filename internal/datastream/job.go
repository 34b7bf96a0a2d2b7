package datastream

import "time"

// JobState is the state of a table's latest job.
type JobState string

// The states of a job.
const (
	// JobNone is an absent job, NOT_STARTED or STATE_UNSPECIFIED.
	JobNone        JobState = ""
	JobPending     JobState = "pending"
	JobActive      JobState = "active"
	JobCompleted   JobState = "completed"
	JobFailed      JobState = "failed"
	JobStopped     JobState = "stopped"
	JobUnsupported JobState = "unsupported"
	// JobUnknown is a state that this release does not know. The job may be running.
	JobUnknown JobState = "unknown"
)

// Running reports whether a job in this state may be holding its table.
func (s JobState) Running() bool { return s == JobPending || s == JobActive || s == JobUnknown }

// JobSnapshot is a table's latest job as one answer from Datastream showed it. It may be stale.
type JobSnapshot struct {
	State              JobState
	Manual             bool
	StartedAt, EndedAt time.Time
	Filter             string
	Errors             []ErrorDetail
}

// ErrorDetail is an error as Datastream reported it.
type ErrorDetail struct {
	Reason  string    `json:"reason,omitzero"`
	Message string    `json:"message,omitzero"`
	UUID    string    `json:"errorUuid,omitzero"`
	Time    time.Time `json:"errorTime,omitzero"`
	// Redacted is true once Message is known to hold none of a filter's values. Releases 1 and 2 stored them.
	Redacted bool `json:"redacted,omitzero"`
}

// StartCall is one call to start a job. Filter is empty only if Full is set.
type StartCall struct {
	Object string
	Filter string
	Full   bool
}
