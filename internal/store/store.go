// Package store defines the little that Backfiller asks of a database: versioned records,
// atomic conditional commits, and ordered scans of one field.
//
// Reads are strongly consistent: they show every commit that ended before they began.
package store

import (
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"
)

// Store is implemented by each driver, and held to one suite by package storetest.
type Store interface {
	// Get returns one record for each key, in order. An absent one has only its Key set.
	Get(ctx context.Context, keys ...Key) ([]Record, error)
	// List returns the records in a range, ordered by the field's value and then by ID.
	List(ctx context.Context, q Query) ([]Record, error)
	// Count returns how many records are in a range.
	Count(ctx context.Context, r Range) (int, error)
	// Commit applies all writes or none, and returns the new versions in order. It returns
	// ErrConflict if any record is not at its stated version. After any other error the
	// commit may or may not have happened: drivers never retry one.
	Commit(ctx context.Context, writes ...Write) ([]Version, error)
}

// ErrConflict means that a record changed after it was read, and nothing was written.
var ErrConflict = errors.New("a record changed after it was read")

// Firestore's limits, less room for names and indexed fields. Every driver enforces them.
const (
	MaxRecordBytes = 1000 << 10
	MaxCommitBytes = 9 << 20
)

// Kind names a collection of records.
type Kind string

// The kinds of record. Each is a Firestore collection.
const (
	Requests Kind = "backfiller_requests"
	Chunks   Kind = "backfiller_chunks"
	Rows     Kind = "backfiller_rows"
	Tables   Kind = "backfiller_tables"
	Chores   Kind = "backfiller_chores"
	Shared   Kind = "backfiller_shared"
	Sources  Kind = "backfiller_sources"
	Lookups  Kind = "backfiller_lookups"

	// These are the audit's.
	Audit       Kind = "backfiller_audit"
	Comparisons Kind = "backfiller_comparisons"
	Saved       Kind = "backfiller_saved"
)

// Key names a record. IDs hold only letters, digits and hyphens.
type Key struct {
	Kind Kind
	ID   string
}

// Version changes when a record does, and never returns to an earlier value. Zero means absent.
type Version int64

// Record is a stored value with the fields that it can be found by.
type Record struct {
	Key     Key
	Version Version
	// Format is the version of Data's layout. It reads as zero if the record is malformed.
	Format int
	// Data is JSON text.
	Data  []byte
	Index Index
	// Expires lets the database delete the record at any time after it. Zero means never.
	Expires time.Time
	// ReadAt is when Get read the record, by the database's own clock. It is zero if there is none.
	ReadAt time.Time
}

// Index holds the ASCII values that a record is found by. An empty one is in no range.
// Each query reads one field, so Firestore needs no composite index.
type Index struct {
	// These find unfinished work.
	Due, Queue, Batch, Tally, Unsent string
	// These order requests by their latest change: all of them, and those that have something in common.
	Changed, ByState, ByOutcome, ByTable, ByName, ByBatch, ByResult string
	ByLabel                                                         [LabelFields]string
	// ByUrgency orders the unfinished requests by priority, and then by age.
	ByUrgency string
}

// Field names a member of Index, as the database writes it.
type Field string

// The indexed fields.
const (
	Due    Field = "due"
	Queue  Field = "queue"
	Batch  Field = "batch"
	Tally  Field = "tally"
	Unsent Field = "unsent"

	Changed   Field = "changed"
	ByState   Field = "bystate"
	ByOutcome Field = "byoutcome"
	ByTable   Field = "bytable"
	ByBatch   Field = "bybatch"
	ByResult  Field = "byresult"
	ByName    Field = "byname"
	ByUrgency Field = "byurgency"
)

// LabelFields is how many of a request's labels it can be found by.
const LabelFields = 4

// ByLabel names the fields for them.
var ByLabel = [LabelFields]Field{"bylabel1", "bylabel2", "bylabel3", "bylabel4"}

// ID stands for a record's own ID, which is no member of Index. See [All].
const ID Field = "id"

// All returns the range of every record of a kind, in the order of their IDs. It can be listed, but not counted.
func All(kind Kind) Range { return Range{Scan: Scan{kind, ID}, To: string(utf8.MaxRune)} }

// Position returns the record's position in a list by a field.
func (r Record) Position(f Field) Cursor {
	if f == ID {
		return Cursor{r.Key.ID, r.Key.ID}
	}
	return Cursor{r.Index.Value(f), r.Key.ID}
}

// Value returns the named member.
func (i Index) Value(f Field) string { return *i.Member(f) }

// Member returns the address of the named member.
func (i *Index) Member(f Field) *string {
	if n := slices.Index(ByLabel[:], f); n >= 0 {
		return &i.ByLabel[n]
	}
	switch f {
	case Due:
		return &i.Due
	case Queue:
		return &i.Queue
	case Batch:
		return &i.Batch
	case Tally:
		return &i.Tally
	case Changed:
		return &i.Changed
	case ByState:
		return &i.ByState
	case ByOutcome:
		return &i.ByOutcome
	case ByTable:
		return &i.ByTable
	case ByBatch:
		return &i.ByBatch
	case ByResult:
		return &i.ByResult
	case ByName:
		return &i.ByName
	case ByUrgency:
		return &i.ByUrgency
	default:
		return &i.Unsent
	}
}

// Scan is one way of searching the store.
type Scan struct {
	Kind  Kind
	Field Field
}

// Scans lists every search that may be made. Drivers refuse any other, because the deployed
// database indexes only these.
func Scans() []Scan {
	var scans []Scan
	for _, field := range Fields() {
		scans = append(scans, Scan{Requests, field})
	}
	return append(scans, []Scan{
		{Tables, Due}, {Tables, Queue},
		{Sources, Queue},
		{Chores, Due},
		{Comparisons, Changed}, {Comparisons, ByTable}, {Comparisons, Unsent},
	}...)
}

// Expiring lists the kinds whose records may have an expiry. Drivers refuse one on any other kind,
// because the deployed database has a TTL policy only for these.
func Expiring() []Kind { return []Kind{Requests, Rows, Chores, Lookups, Comparisons, Saved} }

// Range selects the records with From <= value < To.
type Range struct {
	Scan
	From, To string
}

// Query asks for one page of a range.
type Query struct {
	Range
	// After, unless zero, is the position of the last record of the page before.
	After Cursor
	// Limit must be positive.
	Limit int
}

// Cursor is a position in a range.
type Cursor struct {
	Value string `json:"value"`
	ID    string `json:"id"`
}

// Write replaces or deletes a record, on condition that it is still at Record.Version.
// A write always changes Data or Index, or deletes.
type Write struct {
	Record
	Delete bool
}
