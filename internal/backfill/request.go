package backfill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

// RequestPhase says what a request is waiting for. It is finer than the state that events report.
type RequestPhase string

// The phases of a request.
const (
	// Absent is no request, though the record may hold a cancel that overtook one.
	Absent RequestPhase = ""
	// Resolving waits for its table and the table's columns to be looked up.
	Resolving RequestPhase = "resolving"
	// Queued is in its table's queue, and waits for the table to take it into a job.
	Queued RequestPhase = "queued"
	// Running has its current part in the table's job.
	Running RequestPhase = "running"
	// Delayed waits for a time: the end of a cool-down, or of the back-off before a retry.
	Delayed RequestPhase = "delayed"
	// Verifying has had all its jobs, and waits for its rows to be seen in the destination.
	Verifying RequestPhase = "verifying"
	// Expanding is a message with tables that is making their requests, and Collecting one that
	// waits for them to end.
	Expanding  RequestPhase = "expanding"
	Collecting RequestPhase = "collecting"
	// Ended has a final state.
	Ended RequestPhase = "ended"
)

// requestTransitions lists the phases that may follow each phase. The design page draws it.
var requestTransitions = map[RequestPhase][]RequestPhase{
	Absent:     {Resolving, Ended},
	Resolving:  {Queued, Expanding, Ended},
	Queued:     {Running, Delayed, Resolving, Verifying, Ended},
	Running:    {Queued, Delayed, Resolving, Verifying, Ended},
	Verifying:  {Ended},
	Delayed:    {Queued, Ended},
	Expanding:  {Collecting},
	Collecting: {Ended},
}

// Known reports whether this release has the phase.
func (p RequestPhase) Known() bool { return p == Ended || requestTransitions[p] != nil }

// Request is the record of one request ID.
type Request struct {
	ID string `json:"id,omitzero"`
	// Message is the ID of the Pub/Sub message that made the request.
	Message string `json:"message,omitzero"`
	// Token tells this use of the ID from one that retention has forgotten.
	Token string `json:"token,omitzero"`
	// Digest and Literals tell a duplicate of the message from a conflict. See [filter.Plan].
	Digest   string            `json:"digest,omitzero"`
	Literals string            `json:"spelling,omitzero"`
	Batch    string            `json:"batch,omitzero"`
	Labels   map[string]string `json:"labels,omitempty"`
	Force    bool              `json:"force,omitzero"`
	Ref      datastream.Ref    `json:"ref,omitzero"`
	Asker    Asker             `json:"asker,omitzero"`
	InBatch  Membership        `json:"inBatch,omitzero"`
	// Priority is the message's. RaisedBy is added to it once a more urgent request has waited for this one.
	Priority Priority `json:"priority,omitzero"`
	RaisedBy Priority `json:"raisedBy,omitzero"`
	// RetryOf is the ID of the request that this one retries, and Retries has those of its own latest retries.
	RetryOf string   `json:"retryOf,omitzero"`
	Retries []string `json:"retries,omitempty"`
	// Fanout is set if the message gave tables.
	Fanout *Fanout `json:"fanout,omitzero"`

	PublishedAt time.Time `json:"publishedAt,omitzero"`
	AcceptedAt  time.Time `json:"acceptedAt,omitzero"`
	ObservedAt  time.Time `json:"observedAt,omitzero"`
	ExpiresAt   time.Time `json:"expiresAt,omitzero"`
	// CancelledAt is the publish time of the latest cancel. One from before PublishedAt ends nothing.
	CancelledAt time.Time `json:"cancelledAt,omitzero"`
	Canceller   Asker     `json:"canceller,omitzero"`
	// KeepUntil is when an ended request, or a cancel without one, may be forgotten.
	KeepUntil time.Time `json:"keepUntil,omitzero"`

	Phase RequestPhase `json:"phase,omitzero"`
	// Since is when the phase began. It orders the table's queue.
	Since time.Time `json:"since,omitzero"`
	// WakeAt is when the request must be reconciled, if nothing else has moved it on by then.
	WakeAt time.Time `json:"wakeAt,omitzero"`
	// Why is the reason for a Delayed request's delay, or for a Resolving one's.
	Why events.Reason `json:"why,omitzero"`
	// MustCheckTable is true from a request's joining the queue until it has checked, after that
	// commit, that its table is awake.
	MustCheckTable bool `json:"mustCheckTable,omitzero"`
	// Setbacks counts the delays that used no attempt.
	Setbacks int `json:"setbacks,omitzero"`

	// Inherits is set until the request has its own copy of another's filter.
	Inherits *Inheritance `json:"inherits,omitzero"`
	// KeepsFilter is true if the request has ended, and still has what a retry needs.
	KeepsFilter bool `json:"keepsFilter,omitzero"`
	// Selection is the filter as the message wrote it. It is kept until it is compiled into Work.
	Selection *Selection `json:"selection,omitzero"`
	LookingUp LookingUp  `json:"lookingUp,omitzero"`
	// Target is zero until Datastream has confirmed Ref.
	Target datastream.Target `json:"target,omitzero"`
	Work   Work              `json:"work,omitzero"`

	// TriedAt is when the latest start was decided, and Job what Datastream showed of it.
	TriedAt time.Time                `json:"triedAt,omitzero"`
	Job     JobTimes                 `json:"job,omitzero"`
	Errors  []datastream.ErrorDetail `json:"errors,omitempty"`
	// ReadFrom is the start of the first job that completed. Every row was read after it.
	ReadFrom    time.Time `json:"readFrom,omitzero"`
	Repeated    bool      `json:"repeated,omitzero"`
	DuplicateOf string    `json:"duplicateOf,omitzero"`

	// Verify asks for the destination to be checked. For that, VerifyRows keeps the filter as the message
	// wrote it, and FirstJobAt is when the first job began that read any of its rows.
	Verify     bool       `json:"verify,omitzero"`
	VerifyRows *Selection `json:"verifyRows,omitzero"`
	FirstJobAt time.Time  `json:"firstJobAt,omitzero"`
	Checks     *Checks    `json:"looks,omitzero"`
	// verification is for the final event, which is where it is stored.
	verification *events.Verification

	// Rejected lists the latest messages rejected under this ID, to know a redelivery of one.
	Rejected []string `json:"rejected,omitempty"`
	Outbox   Outbox   `json:"outbox,omitzero"`
	Extra    Extra    `json:",embed"`
}

// RequestKey returns the key of the record of a request ID.
func RequestKey(id string) string { return Hash(id) }

// Key returns the key of the request's record.
func (r *Request) Key() string { return RequestKey(r.ID) }

// Resolved reports whether Datastream has confirmed the request's table.
func (r *Request) Resolved() bool { return r.Target.Object != "" }

// TableName returns the table's name as Datastream shows it, or else as the message wrote it.
func (r *Request) TableName() string { return cmp.Or(r.Target.Table, r.Ref.Table) }

// InStream reports whether the request is for a stream, given its ID or its full name.
func (r *Request) InStream(name string) bool { return datastream.SameResource(name, r.Ref.Stream) }

// Waiting reports whether the request is waiting for a job of its own.
func (r *Request) Waiting() bool {
	return r.Phase == Resolving || r.Phase == Queued || r.Phase == Delayed
}

// Finished reports whether nothing is left to do for the record.
func (r *Request) Finished() bool {
	return r.Phase == Absent || r.Phase == Ended && len(r.Outbox.Unsent()) == 0 && r.WakeAt.IsZero()
}

// RememberedAt reports whether the record holds a request. The store deletes late, so this checks
// retention too.
func (r *Request) RememberedAt(now time.Time) bool {
	return r.Phase != Absent && (!r.Finished() || now.Before(r.KeepUntil))
}

// Size returns about how many bytes the request's record has. A task takes only so many of them,
// because its commit must fit the store.
func (r *Request) Size() int {
	size := 2 << 10
	for _, piece := range r.Work.Todo {
		size += len(piece)
	}
	for _, e := range r.Outbox.Events {
		size += len(e.Request)
	}
	for key, value := range r.Labels {
		size += len(key) + len(value)
	}
	for _, s := range r.selections() {
		size += len(s.Text)
	}
	if r.Fanout != nil {
		size += len(strings.Join(r.Fanout.Tables, ","))
	}
	return size
}

// Due returns when a tick must reconcile the request, and in which lane. The time is zero for never.
func (r *Request) Due() (Lane, time.Time) {
	switch r.Phase {
	case Resolving:
		return LaneLookUp, times.Earlier(r.WakeAt, r.ExpiresAt)
	case Expanding:
		return LaneLookUp, r.WakeAt
	case Queued, Delayed, Verifying:
		return LaneTimer, times.Earlier(r.WakeAt, r.ExpiresAt)
	default:
		return LaneTimer, r.WakeAt
	}
}

// QueueKey returns the key of the queue that the request is in, if any: its table's, a look-up's, a
// verifier's, or that of the requests which its batch has yet to count.
func (r *Request) QueueKey() string {
	switch {
	case r.Phase == Queued:
		return KeyOf(r.Target)
	case r.Phase == Resolving:
		return r.LookingUp.Key
	case r.Phase == Verifying:
		return r.verifierKey()
	case r.Phase == Ended && r.InBatch.Count == ToCount:
		return endedKey(r.Batch)
	default:
		return ""
	}
}

// QueuePlace returns what orders the request in that queue.
func (r *Request) QueuePlace() (Priority, time.Time) {
	if r.Phase == Verifying {
		return Normal, r.Checks.Next
	}
	return r.QueuePriority(), r.Since
}

// enter moves a request to a phase, or to the beginning of its present one.
func (d *decision) enter(r *Request, phase RequestPhase) {
	if phase != r.Phase && !slices.Contains(requestTransitions[r.Phase], phase) {
		d.abort(fmt.Errorf("a request cannot go from %q to %q; please report this", r.Phase, phase))
	}
	r.Phase, r.Since, r.WakeAt = phase, d.Now, d.Now.Add(firstCheck)
	r.Why, r.MustCheckTable = "", false
}

// delay takes a request out of its table's queue, or its job, until a time.
func (d *decision) delay(r *Request, until time.Time, why events.Reason) {
	d.enter(r, Delayed)
	r.WakeAt, r.Why = until, why
	d.announce(r, why)
}

// setBack delays a request for a cause that is not its own, and so uses none of its attempts.
func (d *decision) setBack(r *Request) {
	r.Setbacks++
	d.delay(r, d.backoff(d.RetryDelay, r.Setbacks), events.ReasonRetrying)
}

// end gives a request its final state. It forgets the filter, unless the request can be retried.
func (d *decision) end(r *Request, state events.State, reason events.Reason, message string) {
	if r.Fanout != nil && r.Phase == Resolving && state != events.StateRejected {
		message += " No table has a request yet, so there is nothing to retry: send this message again with a new ID."
	}
	d.emit(r, state, reason, message)
	d.enter(r, Ended)
	r.KeepUntil, r.WakeAt = d.Now.Add(d.Retention), time.Time{}
	r.LookingUp, r.KeepsFilter = LookingUp{}, true
	if state == events.StateCompleted || state == events.StateRejected {
		r.forgetFilter()
	}
	if len(r.chunkKeys()) > 0 || r.InBatch.Count == ToCount { // Tidying up here could make the commit too large.
		r.WakeAt = d.soon()
	}
}

// forgetFilter leaves only the keys of the chunks, which are deleted later.
func (r *Request) forgetFilter() {
	r.Work.Todo, r.Inherits, r.KeepsFilter = nil, nil, false
	for _, s := range r.selections() {
		*s = Selection{Chunks: s.Chunks}
	}
}

// finish gives a request a final state that explains itself.
func (d *decision) finish(r *Request, state events.State) { d.end(r, state, "", stateMessages[state]) }

func (d *decision) fail(r *Request, reason events.Reason, errors []datastream.ErrorDetail) {
	r.Errors = errors
	d.end(r, events.StateFailed, reason, reasonMessages[reason])
}

func (d *decision) reject(r *Request, refusal *Refusal) {
	r.Rejected, r.Work.Progress = lastOf(append(r.Rejected, r.Message), maxRejected), Progress{}
	d.end(r, events.StateRejected, refusal.Reason, refusal.Message)
}

// jobsEnded reports whether the request needs no further job, and outcome how its jobs ended.
func (r *Request) jobsEnded() bool { return r.Phase == Ended || r.Phase == Verifying }

func (r *Request) outcome() events.State {
	if r.Phase == Verifying {
		return events.StateCompleted
	}
	return r.State()
}
