package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
)

// Observation is what one read of Datastream showed of a table, or the error that kept it from
// showing anything.
type Observation struct {
	// At is read from the clock before the call, so what the observation shows is no older.
	At time.Time
	// Stream is StreamRunning if the stream was not read.
	Stream datastream.StreamState
	Job    datastream.JobSnapshot
	Err    *datastream.CallError
	// OfStream is true if it was the read of the stream that failed.
	OfStream bool
}
