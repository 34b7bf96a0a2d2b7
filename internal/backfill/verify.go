package backfill

import (
	"cmp"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/times"
)

// This file has one request's side of a verification: when to check, and what a check means.
// verify_table.go has the table's side, which makes the queries.

const (
	// maxChecks bounds those of one request. One more follows if the last is the first to find every row new.
	maxChecks = 4
	// maxLag is how long after a job's end its rows are first looked for, and the least time between two checks.
	maxLag = time.Minute
)

// Checks is what a Verifying request remembers.
type Checks struct {
	// Next is the time of the next check, and Last the time of the final one.
	Next time.Time `json:"next"`
	Last time.Time `json:"last"`
	// Made counts the checks so far. Seen is what the latest one counted, at SeenAt, if it was answered.
	Made        int               `json:"made,omitzero"`
	Seen        destination.Count `json:"seen,omitzero"`
	SeenAt      time.Time         `json:"seenAt,omitzero"`
	BytesBilled int64             `json:"bytesBilled,omitzero"`
	// TooStale is true if the table's staleness is longer than the wait.
	TooStale bool       `json:"tooStale,omitzero"`
	Lag      LagFinding `json:"lag,omitzero"`
	Extra    Extra      `json:",embed"`
}

func (s Settings) lag() time.Duration { return min(s.VerifyWait/8, maxLag) }

// giveUpAt leaves time for the last check's query, and for one more.
func (s Settings) giveUpAt(lastCheck time.Time) time.Time {
	return lastCheck.Add(3*s.lag() + 5*s.Lease)
}

// verify begins the verification of a request whose rows have all been read.
func (d *decision) verify(r *Request) {
	switch _, named := d.VerifyTables.Lookup(r.Target.Stream.Name, r.Target.Table); {
	case r.Target.Stream.Destination.Kind == destination.KindOther && !named:
		d.unchecked(r, destination.NotBigQuery())
	case r.lacksVerifyRows():
		d.unchecked(r, filterNotKept())
	default:
		d.emit(r, events.StateActive, events.ReasonVerifying, reasonMessages[events.ReasonVerifying])
		d.enter(r, Verifying)
		r.Checks = &Checks{Last: d.Now.Add(d.VerifyWait - d.lag())}
		d.checkAt(r, d.Now.Add(d.lag()))
		d.follow(LaneVerify, wakeVerifier{r.verifierKey()})
	}
}

// VerificationResult is empty unless the request has completed with a verification.
func (r *Request) VerificationResult() events.VerificationResult {
	if !r.Verify || r.Phase != Ended || len(r.Outbox.Events) == 0 {
		return ""
	}
	return cmp.Or(r.Outbox.latestData().Verification, &events.Verification{}).Result
}

// lacksVerifyRows reports whether the request has a filter, but did not keep it for the verification.
func (r *Request) lacksVerifyRows() bool { return r.VerifyRows == nil && !r.Work.Full }

func filterNotKept() *destination.Unverifiable {
	return &destination.Unverifiable{
		Reason: events.ReasonFilterNotKept,
		Message: "The filter was not kept as it was written, because it is too large, " +
			"or the request that this one retries had no verify. To check the rows, send them again with verify.",
	}
}

// checkAt sets the time of a request's next check. The request itself is due only if that does not come.
func (d *decision) checkAt(r *Request, at time.Time) {
	r.Checks.Next, r.WakeAt = at, times.Earlier(at.Add(d.lag()+d.Lease), d.giveUpAt(r.Checks.Last))
}

// checkVerifying wakes the verifier of a request whose check is late, and in the end gives up on it.
func (d *decision) checkVerifying(r *Request) {
	switch l := r.Checks; {
	case d.reached(r.ExpiresAt):
		d.unchecked(r, destination.Cancelled())
	case d.reached(d.giveUpAt(l.Last)):
		d.unchecked(r, destination.Unavailable())
	case d.reached(r.WakeAt):
		r.WakeAt = times.Earlier(d.Now.Add(max(d.Lease, d.Now.Sub(l.Next))), d.giveUpAt(l.Last))
		d.follow(LaneVerify, wakeVerifier{r.verifierKey()})
	}
}

// awaitStaleness puts off a check that the table could still answer with what it held before the
// job's end. It reports whether it did.
func (d *decision) awaitStaleness(r *Request, table *destination.Table) bool {
	l, fresh := r.Checks, r.Since.Add(table.MaxStaleness+d.lag())
	l.TooStale = table.MaxStaleness > 0 && fresh.After(l.Last)
	if l.TooStale {
		fresh = l.Last
	}
	if d.reached(fresh) {
		return false
	}
	d.checkAt(r, fresh)
	return true
}

// countCheck reports whether the check that it counts was the last.
func (x Rules) countCheck(l *Checks) (last bool) {
	l.Made++
	return l.Made >= maxChecks || !l.Next.Before(l.Last) || x.reached(l.Last)
}

// checkAgain spreads the checks that are left over the rest of the wait. Each gap is twice the one before.
func (d *decision) checkAgain(r *Request) {
	l := r.Checks
	gap := l.Last.Sub(d.Now) / (1<<(maxChecks-l.Made) - 1)
	d.checkAt(r, d.Now.Add(max(gap, d.lag())))
}

// counted acts on what a check, made at a time, found under the request's filter.
func (d *decision) counted(r *Request, count destination.Count, namesKeys bool, at time.Time, staleness time.Duration) {
	l := r.Checks
	before, last := l.Seen, d.countCheck(l)
	l.Seen, l.SeenAt = count, at
	switch {
	case allNew(count) && namesKeys:
		d.verified(r, events.VerificationConfirmed, "",
			"Every key that was named is in the destination, in a row that was written since the job began.")
	case allNew(count) && count == before:
		d.verified(r, events.VerificationConfirmed, "", "Every row under the filter was written since the job began. "+
			"A row that is still absent cannot be seen; name keys to check for those.")
	case allNew(count) && (!last || !allNew(before)): // Rows may still be arriving, which a stale table would not show.
		d.checkAt(r, times.Later(d.Now.Add(d.lag()), times.Earlier(at.Add(staleness), l.Last)))
	case !last:
		d.checkAgain(r)
	case allNew(count):
		d.verified(r, events.VerificationPartial, "", "Every row under the filter is new, "+
			"but their number was still changing, so some may be late. If the source is still writing such rows, "+
			"give the filter an end, or name keys.")
	case count == destination.Count{} && !namesKeys:
		d.endShort(r, events.VerificationEmpty,
			"The destination has no row under the filter. The filter may be wrong: run it on the source, and check its values.")
	default:
		d.endShort(r, events.VerificationPartial, partialMessage)
	}
}

const partialMessage = "Some rows are older than the job, or named keys are missing. " +
	"They may be gone at the source, have left the filter, or have been dropped again. " +
	"Look for them at the source. If they are there, send the request again with a new ID. " +
	"If they are gone, backfiller diff --repair --deletes writes a script that removes them."

func allNew(c destination.Count) bool {
	return c.Rows > 0 && c.Refreshed == c.Rows && c.MissingKeys == 0
}

// obstructed acts on a check that could not be made. A new table may appear with the job's first
// rows, and a denial or a query's failure may pass, so none of those is believed at once.
func (d *decision) obstructed(r *Request, unverifiable *destination.Unverifiable) {
	last, reason := d.countCheck(r.Checks), unverifiable.Reason
	mayPass := reason == events.ReasonDestinationNotFound || reason == events.ReasonDestinationUnavailable ||
		reason == events.ReasonPermissionDenied && r.Checks.Made == 1
	if mayPass && !last {
		d.checkAgain(r)
		return
	}
	d.unchecked(r, unverifiable)
}

func (d *decision) unchecked(r *Request, unverifiable *destination.Unverifiable) {
	d.verified(r, events.VerificationUnchecked, unverifiable.Reason, unverifiable.Message)
}

// verified completes a request, with the counts of its latest check.
func (d *decision) verified(r *Request, result events.VerificationResult, reason events.Reason, message string) {
	v := events.Verification{Result: result, Reason: reason, Message: message}
	if l := r.Checks; l != nil {
		v.Rows, v.Refreshed, v.MissingKeys, v.BytesBilled = l.Seen.Rows, l.Seen.Refreshed, l.Seen.MissingKeys, l.BytesBilled
	}
	r.Checks, r.verification = nil, &v
	d.finish(r, events.StateCompleted)
}
