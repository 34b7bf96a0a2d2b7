package events

import "time"

// Batch is the Status function's answer to GET /batches/{id}, and the data of a batch's event.
type Batch struct {
	ID    string `json:"id"`
	Total int    `json:"total"`
	// States counts the requests in each state that has any.
	States map[State]int `json:"states"`
	// Final is true when every request stored so far has ended. Unless Size is known, more may still
	// be on their way.
	Final bool `json:"final"`
	// Size is how many requests the batch was said to have, or 0.
	Size int `json:"size,omitempty"`
	// Verifications counts the results of the requests that had verify, once the batch has had its event.
	Verifications map[VerificationResult]int `json:"verifications,omitempty"`
}

// RequestList is the Status function's answer to GET /requests.
type RequestList struct {
	// Requests are ordered by their latest change, the latest first.
	Requests []ListedRequest `json:"requests"`
	// NextPageToken is empty on the last page. Any other page may be short, or even empty.
	NextPageToken string `json:"nextPageToken,omitempty"`
	// SearchedTo goes with the token. Every later change has been searched.
	SearchedTo time.Time `json:"searchedTo,omitzero"`
}

// ListedRequest is a request in a list.
type ListedRequest struct {
	Request
	// ChangedAt is the time of its latest event.
	ChangedAt time.Time `json:"changedAt"`
	// RetriedBy is the ID of its latest retry.
	RetriedBy string `json:"retriedBy,omitempty"`
	// Retry is the one of its retries, and of theirs, that has come furthest.
	Retry *Retry `json:"retry,omitempty"`
	// For a message with tables, TablesNotBegun counts those that have no request yet, and Verifications the results of
	// those that have ended.
	TablesNotBegun int                        `json:"tablesNotBegun,omitempty"`
	Verifications  map[VerificationResult]int `json:"verifications,omitempty"`
}

// Retry is how a request's retry stands.
type Retry struct {
	ID          string `json:"id"`
	State       State  `json:"state"`
	RequestedBy string `json:"requestedBy,omitempty"`
}

// Pauses is the Status function's answer to GET /pauses.
type Pauses struct {
	Pauses []Pause `json:"pauses"`
}

// Pause is a pause in force.
type Pause struct {
	ID string `json:"id"`
	Scope
	Stop bool   `json:"stop,omitempty"`
	Note string `json:"note,omitempty"`
	// Since is when the pause was published.
	Since time.Time `json:"since"`
	// Drained is true once none of Backfiller's jobs runs in the scope.
	Drained bool `json:"drained"`
	// RequestedBy is who asked for the pause, as its message said.
	RequestedBy string `json:"requestedBy,omitempty"`
}
