package events

import "time"

// Verdict says whether a table and its copy match.
type Verdict string

// The verdicts.
const (
	// VerdictMatch means that every row in scope was compared, in every column that the stream
	// copies, but for those that were skipped by name.
	VerdictMatch Verdict = "match"
	// VerdictDiffer means that rows are wrong.
	VerdictDiffer Verdict = "differ"
	// VerdictUnknown means that there is no verdict, for the comparison's Reason.
	VerdictUnknown Verdict = "unknown"
)

// ComparisonReason is a stable code. A later release may add more.
type ComparisonReason string

// Why a comparison has no verdict, or may have missed wrong rows.
const (
	ComparisonNoTable            ComparisonReason = "TABLE_NOT_FOUND"
	ComparisonNoCopy             ComparisonReason = "COPY_NOT_FOUND"
	ComparisonNoKey              ComparisonReason = "NO_KEY"
	ComparisonInvalidScope       ComparisonReason = "INVALID_SCOPE"
	ComparisonSourceMismatch     ComparisonReason = "SOURCE_MISMATCH"
	ComparisonStreamNotRunning   ComparisonReason = "STREAM_NOT_RUNNING"
	ComparisonBackfillRunning    ComparisonReason = "BACKFILL_RUNNING"
	ComparisonCopyBehind         ComparisonReason = "COPY_BEHIND"
	ComparisonLagUnknown         ComparisonReason = "LAG_UNKNOWN"
	ComparisonColumnsNotCompared ComparisonReason = "COLUMNS_NOT_COMPARED"
	ComparisonRowsUndecided      ComparisonReason = "ROWS_UNDECIDED"
	ComparisonRowsHidden         ComparisonReason = "ROWS_HIDDEN"
	ComparisonOverBudget         ComparisonReason = "OVER_BUDGET"
	ComparisonPermissionDenied   ComparisonReason = "PERMISSION_DENIED"
	ComparisonReadFailed         ComparisonReason = "READ_FAILED"
	ComparisonRepairNotSent      ComparisonReason = "REPAIR_NOT_SENT"
	ComparisonNoSource           ComparisonReason = "SOURCE_NOT_COMPARABLE"
	ComparisonInterrupted        ComparisonReason = "INTERRUPTED"
)

// Why wrong rows are not repaired, or extra rows may not be deleted.
const (
	ComparisonOverLimit      ComparisonReason = "OVER_LIMIT"
	ComparisonRepresentation ComparisonReason = "REPRESENTATION"
	ComparisonKeyNotWritable ComparisonReason = "KEY_NOT_WRITABLE"
	ComparisonUnhealed       ComparisonReason = "REPAIR_DID_NOT_HEAL"
	ComparisonSourceUnproven ComparisonReason = "SOURCE_UNPROVEN"
	ComparisonNotBigQuery    ComparisonReason = "NOT_BIGQUERY"
	ComparisonOtherKey       ComparisonReason = "OTHER_KEY"
	ComparisonUnfinished     ComparisonReason = "UNFINISHED"
)

// Evidence is what showed that the copy had caught up.
type Evidence string

// The kinds of evidence.
const (
	// EvidenceSlot is PostgreSQL's replication slot, and EvidenceMetrics the stream's freshness.
	EvidenceSlot    Evidence = "slot"
	EvidenceMetrics Evidence = "metrics"
	// EvidenceSettle is a fixed wait.
	EvidenceSettle Evidence = "settle"
)

// Comparison is the result of comparing one table with its copy. It holds no row's key or value.
type Comparison struct {
	// ID, Trigger, Every, FinishedAt and Version are set by an audit. Every is that of the table's rule, and Version
	// the program's.
	ID         string    `json:"id,omitzero"`
	Trigger    Trigger   `json:"trigger,omitzero"`
	Every      string    `json:"every,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Version    string    `json:"version,omitzero"`

	Table  string `json:"table"`
	Stream string `json:"stream,omitzero"`
	// Source is the database that was read, without its password. Destination is the copy's name.
	Source      string `json:"source,omitzero"`
	Destination string `json:"destination,omitzero"`

	Result Verdict `json:"result"`
	// Reason and Message say why the result is unknown or, if rows are wrong, why there may be others.
	Reason  ComparisonReason `json:"reason,omitzero"`
	Message string           `json:"message,omitzero"`

	// Scope is nil if the whole table was compared.
	Scope *ComparisonScope `json:"scope,omitzero"`
	// ObservedAt is no earlier than the last read of any row of the copy.
	StartedAt  time.Time `json:"startedAt,omitzero"`
	ObservedAt time.Time `json:"observedAt,omitzero"`
	// Key names the columns that told rows apart, and Compared the others that were compared.
	Key      []string `json:"keyColumns,omitzero"`
	Compared []string `json:"comparedColumns,omitzero"`
	// Evidence is empty if no row needed any.
	Evidence Evidence `json:"evidence,omitzero"`

	RowCounts
	// Estimated is true if so many rows are wrong that only a sample of them was judged. The counts of wrong rows
	// are then estimates. Rows is exact, and so is CopyRows, which is set only then.
	Estimated bool  `json:"estimated,omitzero"`
	CopyRows  int64 `json:"copyRows,omitzero"`
	// TableRows is the size that limits go by. With a scope, it is the database's estimate.
	TableRows int64 `json:"tableRows,omitzero"`
	// Unconfirmed counts the wrong rows that were sent for repair, but not compared again.
	Unconfirmed int64 `json:"unconfirmed,omitzero"`

	// Columns has those that differ in any wrong row, in the table's order.
	Columns []ColumnCount `json:"columns,omitzero"`
	// Representation names the columns that are probably only written otherwise in the copy.
	Representation []string            `json:"representation,omitzero"`
	NotCompared    []ColumnNotCompared `json:"notCompared,omitzero"`

	// Requests are the IDs of the repair's first hundred, and RepairedColumns those that it has mended.
	Requests        []string `json:"requests,omitzero"`
	RepairedColumns []string `json:"repairedColumns,omitzero"`
	// KeysKept counts the wrong rows whose keys an audit has stored.
	KeysKept int `json:"keysKept,omitzero"`
	// NotRepaired says why a repair that was asked for left rows out.
	NotRepaired []Cause `json:"notRepaired,omitzero"`
	// NotDeletable says why the extra rows may not be deleted.
	NotDeletable []Cause `json:"notDeletable,omitzero"`
	// DeleteUpTo is set once the extra rows are proven to be gone from the stream's source. A row whose
	// datastream_metadata.source_timestamp is later than this has been written since, and must stay.
	DeleteUpTo *int64 `json:"deleteUpTo,omitzero"`

	// Queries and BytesBilled are the cost in BigQuery.
	Queries     int   `json:"queries,omitzero"`
	BytesBilled int64 `json:"bytesBilled,omitzero"`
}

// ComparisonScope is the condition and the range that selected the rows, as they were given.
type ComparisonScope struct {
	Where string `json:"where,omitzero"`
	// Range has fixed bounds.
	Range *Range `json:"range,omitzero"`
	// Comparison is the ID of the one whose wrong rows were looked at again.
	Comparison string `json:"comparison,omitzero"`
}

// RowCounts say how a table's rows stand.
type RowCounts struct {
	// Rows are those in scope at the source.
	Rows int64 `json:"rows"`
	// Changed, Missing and Extra are wrong now. Repaired were.
	Changed  int64 `json:"changed"`
	Missing  int64 `json:"missing"`
	Extra    int64 `json:"extra"`
	Repaired int64 `json:"repaired"`
	// Changing differ only in columns that kept changing at the source, and the copy was seen to follow.
	Changing int64 `json:"changing"`
	// Undecided differ, but were not shown to be wrong.
	Undecided int64 `json:"undecided"`
}

// Repairable counts the wrong rows that a backfill can repair.
func (c RowCounts) Repairable() int64 { return c.Changed + c.Missing }

// Wrong counts all wrong rows.
func (c RowCounts) Wrong() int64 { return c.Repairable() + c.Extra }

// Plus returns the sums.
func (c RowCounts) Plus(d RowCounts) RowCounts {
	return RowCounts{
		c.Rows + d.Rows, c.Changed + d.Changed, c.Missing + d.Missing, c.Extra + d.Extra,
		c.Repaired + d.Repaired, c.Changing + d.Changing, c.Undecided + d.Undecided,
	}
}

// ColumnCount counts the wrong rows that differ in a column.
type ColumnCount struct {
	Column string `json:"column"`
	Rows   int64  `json:"rows"`
}

// ColumnNotCompared names a column, and says in words why it was left out.
type ColumnNotCompared struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

// Cause is a reason, and the same in words.
type Cause struct {
	Reason  ComparisonReason `json:"reason"`
	Message string           `json:"message"`
}
