package compare

import (
	"context"
	"iter"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Ports are all that a comparison knows of the outside.
type Ports struct {
	Source Source
	Copy   Reader
	// Stream is nil if two databases are compared without one.
	Stream Stream
	// Repairer is needed only for [Rules.Repair].
	Repairer Repairer
	Now      func() time.Time
	// Hold is given to each query of the source. It may be nil.
	Hold func(context.Context) error
	// Yield is asked after each chunk of a scan by sums whether to end the step, as for saving it. It may be nil.
	Yield func() bool
	// Warn is told of rows that cannot be judged. Its text holds keys, unlike the result's.
	Warn func(string)
}

// Source is the reader of the table that was copied.
type Source interface {
	Reader
	// Cut returns the end of a piece of some chunks at the start of q.Range, or no cursor if less is left.
	Cut(ctx context.Context, q Query) (Cursor, error)
	// Position says how far the server has come. The slot's name may be empty.
	Position(ctx context.Context, slot string) (Position, error)
	// Count counts the rows that have a value in a column, up to a limit.
	Count(ctx context.Context, column string, value events.Value, limit int) (int, error)
}

// Summer is a copy that sums its own rows.
type Summer interface {
	// Sum gives the cells level by level, and stops at the first error of emit. A cell is valid until that returns.
	Sum(ctx context.Context, q SumQuery, emit func(sketch.Cell) error) error
}

// SumQuery asks for the sketch of the rows that a query selects.
type SumQuery struct {
	Query
	// All has the query's fields, and among them those without a name, which the copy lacks.
	All []Field
	// Prefix begins the text of each digest. It has only letters, digits and semicolons.
	Prefix string
	Shape  sketch.Shape
}

// Position is where a source stands in its own log.
type Position struct {
	// Log is beyond every change that has been read from the source so far.
	Log uint64
	// Slot is nil unless the server has the stream's replication slot.
	Slot *Slot
	// Replica is nil unless the server follows another.
	Replica *Replica
}

// Slot is a replication slot of PostgreSQL.
type Slot struct {
	// Confirmed is the place in the log up to which its consumer has read.
	Confirmed uint64
	Active    bool
}

// Replica says how far a server is behind the one that it follows.
type Replica struct {
	Behind time.Duration
	// Stopped is true if the server cannot tell, as when it follows no longer.
	Stopped bool
	// Needs names the privilege without which the server will not tell.
	Needs string
}

// Stream is the stream that writes the copy.
type Stream interface {
	// Status says how the stream and the table stood at some time after since.
	Status(ctx context.Context, since time.Time) (StreamStatus, error)
	Metrics(ctx context.Context) (datastream.Metrics, error)
}

// StreamStatus says whether a table's copy is being kept up to date.
type StreamStatus struct {
	Running bool
	// Reloading is true while a job runs that may be reading the whole table.
	Reloading bool
	HasErrors bool
}

// Repairer has the worker read rows again.
type Repairer interface {
	// Send publishes requests, and returns their IDs. It may be repeated for the same repair.
	Send(ctx context.Context, r Repair) (requests []string, err error)
	// Poll says at once how the requests stand.
	Poll(ctx context.Context, requests []string) (RepairStatus, error)
}

// Repair selects rows of the source by the values of some columns.
type Repair struct {
	// Number tells the repairs of one comparison apart.
	Number int
	// Columns are named as the catalogue has them.
	Columns    []string
	Keys       iter.Seq2[[]events.Value, error]
	ObservedAt time.Time
}

// RepairStatus says whether all of some requests have ended, and whether all have completed.
type RepairStatus struct{ Ended, Completed bool }
