package events

import "time"

// Trigger is why an audit compared a table. A later release may add more.
type Trigger string

// The triggers.
const (
	TriggerNew      Trigger = "new"
	TriggerSchedule Trigger = "schedule"
	// TriggerRecent is the schedule of a rule's recent rows.
	TriggerRecent Trigger = "recent"
	// TriggerManual is audit run --now.
	TriggerManual Trigger = "manual"
	// These are the signals of loss: a recovery of the stream, events that Datastream has dropped, and a
	// verification that has ended as partial.
	TriggerRecovery Trigger = "recovery"
	TriggerDropped  Trigger = "dropped"
	TriggerPartial  Trigger = "partial"
)

// Standing is how a table stands with the audit.
type Standing string

// The standings.
const (
	// StandingDiffer holds until a later comparison of the whole table has a verdict.
	StandingDiffer Standing = "differ"
	// StandingUnknown is for a table whose latest comparison had no verdict.
	StandingUnknown Standing = "unknown"
	// StandingOverdue is for a table that has no verdict as recent as its rule demands.
	StandingOverdue Standing = "overdue"
	// StandingNotCovered is for a table that no rule matches, or whose source cannot be compared.
	StandingNotCovered Standing = "notCovered"
	// StandingPending is for a table that has yet to be compared, and is not overdue.
	StandingPending Standing = "pending"
	StandingMatch   Standing = "match"
	StandingSkipped Standing = "skipped"
)

// Standings lists them all, those that most need a person first.
func Standings() []Standing {
	return []Standing{
		StandingDiffer, StandingUnknown, StandingOverdue, StandingNotCovered, StandingPending, StandingMatch, StandingSkipped,
	}
}

// TableStanding is what the audit knows of one table. It holds no row's key or value.
type TableStanding struct {
	Stream   string   `json:"stream"`
	Table    string   `json:"table"`
	Standing Standing `json:"standing"`
	// Reason and Message say why the table has no recent match, or what its next comparison waits for.
	Reason  ComparisonReason `json:"reason,omitzero"`
	Message string           `json:"message,omitzero"`

	// Verdict is the latest match or differ. It is that of Comparison, which ended at ComparedAt.
	Verdict    Verdict   `json:"verdict,omitzero"`
	Comparison string    `json:"comparison,omitzero"`
	ComparedAt time.Time `json:"comparedAt,omitzero"`
	WrongRows  int64     `json:"wrongRows,omitzero"`
	// Overdue can also be true of a table that differs, or is unknown.
	Overdue bool `json:"overdue"`

	// Every is that of the table's rule.
	Every string    `json:"every,omitzero"`
	DueAt time.Time `json:"dueAt,omitzero"`
	// Recurring is true if each of the last few comparisons had to repair rows, in RecurringColumns if they were changed.
	Recurring        bool     `json:"recurring,omitzero"`
	RecurringColumns []string `json:"recurringColumns,omitzero"`
	// Days has a letter for each of the last days in UTC, today's last: m if its comparisons matched, r if one had
	// to repair, u if one had no verdict, d if one differed, and a dot if there was none.
	Days string `json:"days,omitzero"`
}

// TableList is one page of GET /tables.
type TableList struct {
	// Standings counts all tables, whatever the search.
	Standings map[Standing]int `json:"standings"`
	// LastRun is when an audit was last seen to run.
	LastRun time.Time `json:"lastRun,omitzero"`
	// Problems are why streams could not be surveyed, in whole or in part.
	Problems      []StreamProblem `json:"problems,omitzero"`
	Tables        []TableStanding `json:"tables"`
	NextPageToken string          `json:"nextPageToken,omitzero"`
}

// StreamProblem is one that the latest audit had.
type StreamProblem struct {
	Stream  string `json:"stream"`
	Message string `json:"message"`
}

// ComparisonList is one page of GET /comparisons, the latest first.
type ComparisonList struct {
	Comparisons   []Comparison `json:"comparisons"`
	NextPageToken string       `json:"nextPageToken,omitzero"`
}
