package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
)

const (
	shownWaiting = 8
	// A request's reason is not stored, and takes a read of its table and one of its source. These bound the requests
	// whose reasons a dashboard works out, and the reads for that.
	waitingScanned = 50
	waitingReads   = 110
)

// WaitReasons lists why a request can wait. The first two last until a person acts.
func WaitReasons() []events.Reason {
	return []events.Reason{
		events.ReasonStreamNotRunning, events.ReasonPaused, events.ReasonRetrying, events.ReasonTableBusy,
		events.ReasonSourceBusy, events.ReasonCooldown, NoReason, events.ReasonVerifying,
	}
}

// NeedsPerson reports whether a request waits for something that will not come by itself.
func NeedsPerson(reason events.Reason) bool { return slices.Contains(WaitReasons()[:2], reason) }

// Waiting sums up the requests that wait for something other than their own job.
type Waiting struct {
	Count int
	// Scanned is how many of them, the most urgent and the oldest, Reasons counts.
	Scanned int
	Reasons []ReasonCount
	// First has those that need a person, and then the most urgent.
	First []events.ListedRequest
}

// ReasonCount is how many requests wait for one reason.
type ReasonCount struct {
	Reason   events.Reason
	Requests int
}

func (r Reader) waiting(tx *records.Tx) (w Waiting, scanned []events.ListedRequest) {
	w.Count = tx.CountHistory(records.WaitingHistory(), time.Time{}, time.Time{})
	limit := tx.Loaded() + waitingReads
	counts := map[events.Reason]int{}
	for _, request := range r.latest(tx, records.WaitingHistory(), waitingScanned) {
		if tx.Loaded() >= limit {
			break
		}
		listed := r.listed(tx, request)
		scanned = append(scanned, listed)
		counts[waitsFor(listed.Request)]++
	}
	for _, reason := range WaitReasons() {
		if counts[reason] > 0 {
			w.Reasons = append(w.Reasons, ReasonCount{reason, counts[reason]})
		}
	}
	rank := func(request events.ListedRequest) int {
		switch {
		case NeedsPerson(request.Reason):
			return 0
		case request.TablesNotBegun > 0: // It stands for many.
			return 1
		}
		return 2
	}
	slices.SortStableFunc(scanned, func(a, b events.ListedRequest) int { return cmp.Compare(rank(a), rank(b)) })
	w.Scanned, w.First = len(scanned), scanned[:min(len(scanned), shownWaiting)]
	w.Count = max(w.Count, w.Scanned)
	return w, scanned
}
