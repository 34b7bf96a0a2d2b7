package compare

import (
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Phase names the step that a comparison takes next. Its values are stored.
type Phase string

// The phases.
const (
	// Opening checks that the stream runs.
	Opening Phase = "opening"
	// Scanning reads both sides once, and the rows that differ become suspects. A scan by sums reads only the
	// source, in as many steps as the caller likes, and leaves the rest to Summing.
	Scanning Phase = "scanning"
	// Summing has BigQuery sum the copy, and reads the suspects off the difference.
	Summing Phase = "summing"
	// Marking notes how the source has each suspect, and then the moment that the copy must pass.
	Marking Phase = "marking"
	// Waiting looks for evidence that the copy has passed that moment.
	Waiting Phase = "waiting"
	// Sampling reads the suspects at the source meanwhile, to see which of their columns rest.
	Sampling Phase = "sampling"
	// Rereading looks the suspects up in the copy.
	Rereading Phase = "rereading"
	// Confirming checks that the stream still runs, and that a replica has caught up with what was read.
	Confirming Phase = "confirming"
	// Judging looks the suspects up at the source once more, and gives each its verdict.
	Judging Phase = "judging"
	// Planning finds a way to name each row of the repair in a filter.
	Planning Phase = "planning"
	// Sending publishes the repair, and Repairing waits for its end.
	Sending   Phase = "sending"
	Repairing Phase = "repairing"
	Done      Phase = "done"
)

// Transitions lists the phases that may follow each phase. Any may also be repeated, or fail and
// so be followed by Done. The design page draws it.
var Transitions = map[Phase][]Phase{
	Opening:    {Scanning},
	Scanning:   {Summing, Marking, Confirming},
	Summing:    {Marking, Confirming, Scanning},
	Marking:    {Waiting, Confirming, Scanning},
	Waiting:    {Sampling, Rereading},
	Sampling:   {Waiting},
	Rereading:  {Confirming},
	Confirming: {Judging, Done},
	Judging:    {Marking, Planning, Scanning, Done},
	Planning:   {Sending, Done},
	Sending:    {Repairing},
	Repairing:  {Marking},
}

// Rules are the caller's choices.
type Rules struct {
	// Settle, unless it is nil, is how far the copy lags. It replaces all evidence.
	Settle *time.Duration `json:"settle,omitzero"`
	// MaxLag bounds the wait for each piece of evidence.
	MaxLag time.Duration `json:"maxLag"`
	Repair bool          `json:"repair,omitzero"`
	// MaxPercent bounds the share of a table that is repaired, and the share that is deleted.
	MaxPercent float64 `json:"maxPercent"`
	// MaxListed is how many wrong rows are listed though they are over that share. More may get only an estimate.
	MaxListed int64 `json:"maxListed"`
	// NoDeletes spares a repair the proof that extra rows may be deleted.
	NoDeletes bool `json:"noDeletes,omitzero"`
	// Insist acts even on what is probably a difference of representation.
	Insist bool `json:"insist,omitzero"`
}

// DefaultMaxLag outlasts the longest lag that has been reported of a running stream.
const DefaultMaxLag = 3 * time.Hour

// Subject is what is compared with what. It is known before any row is read.
type Subject struct {
	// Fields names the source's columns that are compared, and Key counts those at their start that tell rows apart.
	Fields []string `json:"fields"`
	Key    int      `json:"key"`
	// Counted is set for a table without a key. It names the columns that are compared, and Fields names none.
	Counted []string `json:"counted,omitzero"`
	// OwnKey is false if the source has a key, and rows are told apart by another.
	OwnKey  bool      `json:"ownKey,omitzero"`
	Skipped []Skipped `json:"skipped,omitzero"`
	// Scope is nil for the whole table, and Estimate is the number of rows in that.
	Scope    *events.ComparisonScope `json:"scope,omitzero"`
	Estimate int64                   `json:"estimate,omitzero"`
	// KeepsOldRows, Stamped and Staleness are those of the copy's [Table].
	KeepsOldRows bool          `json:"keepsOldRows,omitzero"`
	Stamped      bool          `json:"stamped,omitzero"`
	Staleness    time.Duration `json:"staleness,omitzero"`
}

// State is all that a comparison knows, but for the records of single rows. It is stored.
type State struct {
	Rules   Rules   `json:"rules"`
	Subject Subject `json:"subject"`
	// Seed varies the digests, so that a wrong row which one comparison overlooks is found by the next.
	Seed uint64 `json:"seed"`

	Phase Phase `json:"phase"`
	// Due is the earliest time for the phase's step.
	Due time.Time `json:"due"`
	// FailingSince is set while that step fails for a cause that may pass.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// Failure is set if the comparison is Done before its end.
	Failure *events.Cause `json:"failure,omitzero"`

	StartedAt time.Time `json:"startedAt"`
	// CopyReadAt is when the latest read of the copy ended, and ObservedAt the latest that was confirmed.
	CopyReadAt time.Time `json:"copyReadAt,omitzero"`
	ObservedAt time.Time `json:"observedAt,omitzero"`

	Sums  SumsState  `json:"sums,omitzero"`
	Scan  ScanCounts `json:"scan"`
	Tally Tally      `json:"tally"`
	// Round counts the times that the suspects have been judged since the scan, or the repair.
	Round int  `json:"round,omitzero"`
	Wait  Wait `json:"wait,omitzero"`
	// SlotSeen is the slot's place when it was first seen, and SlotInUse is set once that shows the server to
	// be the stream's source.
	SlotSeen  uint64 `json:"slotSeen,omitzero"`
	SlotInUse bool   `json:"slotInUse,omitzero"`

	Repair RepairState `json:"repair,omitzero"`
}

// maxRounds bounds the judgements after a scan or a repair. The last leaves no suspects.
const maxRounds = 2

// ScanCounts are what only the scan can count.
type ScanCounts struct {
	// Rows are those of the source, and Paired those among them that the copy has too.
	Rows   int64 `json:"rows"`
	Paired int64 `json:"paired"`
	// NullKeys counts the rows that differ, and cannot be looked up because their key has a NULL.
	NullKeys int64 `json:"nullKeys,omitzero"`
}

// RepairState is what is known of a comparison's one repair.
type RepairState struct {
	// Planned is set once it is settled what to send, and Withheld says why that has none of the wrong rows.
	Planned  bool           `json:"planned,omitzero"`
	Withheld []events.Cause `json:"withheld,omitzero"`
	Requests []string       `json:"requests,omitzero"`
	SentAt   time.Time      `json:"sentAt,omitzero"`
	// Completed is true if every request did.
	Completed bool `json:"completed,omitzero"`
}

// Observation is what a step has seen. Each phase fills in only its own fields.
type Observation struct {
	// Began and At are when the step began and ended.
	Began, At time.Time
	Err       error

	Stream   StreamStatus
	Position *Position
	Metrics  datastream.Metrics
	Scan     ScanCounts
	Sums     SumsOutcome
	// Tally is nil unless the step has rewritten the rows' records.
	Tally    *Tally
	Requests []string
	Repair   RepairStatus
}
