package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
)

// A change of permissions can take minutes to spread, and access may be denied meanwhile. So a
// denial ends requests only once it has been seen minDenials times, and has lasted denialPatience
// times BACKFILLER_RETRY_DELAY, which is ten minutes by default.
const (
	minDenials     = 3
	denialPatience = 20
	// maxDenialGap is far longer than the usual back-off between two denied calls.
	maxDenialGap = time.Hour
)

// Denial is a run of denied calls of one kind. A call of that kind that succeeds clears it.
// So does a long gap, because access may have come back while there was no call to make.
type Denial struct {
	Since time.Time `json:"since,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Count int       `json:"count,omitzero"`
}

// denialLasts counts an error if it is a denial, and reports whether the run is now long enough to
// be believed.
func (x Rules) denialLasts(run *Denial, callErr *datastream.CallError) bool {
	if !callErr.HasKind(datastream.Denied) {
		return false
	}
	patience := denialPatience * x.RetryDelay
	if x.reached(run.Last.Add(max(patience, maxDenialGap))) {
		*run = Denial{Since: x.Now}
	}
	run.Last, run.Count = x.Now, run.Count+1
	return run.Count >= minDenials && x.reached(run.Since.Add(patience))
}
