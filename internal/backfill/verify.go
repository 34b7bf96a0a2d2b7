package backfill

import (
	"cmp"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/times"
)

// This file has one request's side of a verification: when to look, and what a look means.
// verifier.go has the table's side, which makes the queries.

const (
	// maxLooks bounds the looks for one request. One more follows if the last is the first to find every row new.
	maxLooks = 4
	// maxLag is how long after a job's end its rows are first looked for, and the least time between two looks.
	maxLag = time.Minute
)

// Looks is what a Verifying request remembers.
type Looks struct {
	// Next is the time of the next look, and Last the time of the final one.
	Next time.Time `json:"next"`
	Last time.Time `json:"last"`
	// Made counts the looks so far. Seen is what the latest one counted, at SeenAt, if it was answered.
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

// giveUpAt leaves time for the last look's query, and for one more.
func (s Settings) giveUpAt(lastLook time.Time) time.Time { return lastLook.Add(3*s.lag() + 5*s.Lease) }

// jobsEnded reports whether the request needs no further job, and outcome how its jobs ended.
func (r *Request) jobsEnded() bool { return r.Phase == Ended || r.Phase == Verifying }

func (r *Request) outcome() events.State {
	if r.Phase == Verifying {
		return events.StateCompleted
	}
	return r.State()
}

// complete acts on a request whose rows have all been read.
func (d *decision) complete(r *Request) {
	switch _, named := d.VerifyTables.Lookup(r.Target.Stream.Name, r.Target.Table); {
	case !r.Verify:
		d.finish(r, events.StateCompleted)
	case r.Target.Stream.Destination.Kind == destination.KindOther && !named:
		d.unchecked(r, destination.NotBigQuery())
	case r.lacksVerifyRows():
		d.unchecked(r, filterNotKept())
	default:
		d.emit(r, events.StateActive, events.ReasonVerifying, reasonMessages[events.ReasonVerifying])
		d.enter(r, Verifying)
		r.Looks = &Looks{Last: d.Now.Add(d.VerifyWait - d.lag())}
		d.lookAt(r, d.Now.Add(d.lag()))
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

// lookAt sets the time of a request's next look. The request itself is due only if that does not come.
func (d *decision) lookAt(r *Request, at time.Time) {
	r.Looks.Next, r.WakeAt = at, times.Earlier(at.Add(d.lag()+d.Lease), d.giveUpAt(r.Looks.Last))
}

// checkVerifying wakes the verifier of a request whose look is late, and in the end gives up on it.
func (d *decision) checkVerifying(r *Request) {
	switch l := r.Looks; {
	case d.reached(r.ExpiresAt):
		d.unchecked(r, destination.Cancelled())
	case d.reached(d.giveUpAt(l.Last)):
		d.unchecked(r, destination.Unavailable())
	case d.reached(r.WakeAt):
		r.WakeAt = times.Earlier(d.Now.Add(max(d.Lease, d.Now.Sub(l.Next))), d.giveUpAt(l.Last))
		d.follow(LaneVerify, wakeVerifier{r.verifierKey()})
	}
}

// awaitStaleness puts off a look that the table could still answer with what it held before the
// job's end. It reports whether it did.
func (d *decision) awaitStaleness(r *Request, table *destination.Table) bool {
	l, fresh := r.Looks, r.Since.Add(table.MaxStaleness+d.lag())
	l.TooStale = table.MaxStaleness > 0 && fresh.After(l.Last)
	if l.TooStale {
		fresh = l.Last
	}
	if d.reached(fresh) {
		return false
	}
	d.lookAt(r, fresh)
	return true
}

// countLook counts a look, and reports whether it was the last.
func (x Rules) countLook(l *Looks) (last bool) {
	l.Made++
	return l.Made >= maxLooks || !l.Next.Before(l.Last) || x.reached(l.Last)
}

// lookAgain spreads the looks that are left over the rest of the wait. Each gap is twice the one before.
func (d *decision) lookAgain(r *Request) {
	l := r.Looks
	gap := l.Last.Sub(d.Now) / (1<<(maxLooks-l.Made) - 1)
	d.lookAt(r, d.Now.Add(max(gap, d.lag())))
}

// counted acts on what a look, made at a time, found under the request's filter.
func (d *decision) counted(r *Request, count destination.Count, namesKeys bool, at time.Time, staleness time.Duration) {
	l := r.Looks
	before, last := l.Seen, d.countLook(l)
	l.Seen, l.SeenAt = count, at
	switch {
	case allNew(count) && namesKeys:
		d.verified(r, events.VerificationConfirmed, "",
			"Every key that was named is in the destination, in a row that was written since the job began.")
	case allNew(count) && count == before:
		d.verified(r, events.VerificationConfirmed, "", "Every row under the filter was written since the job began. "+
			"A row that is still absent cannot be seen; name keys to check for those.")
	case allNew(count) && (!last || !allNew(before)): // Rows may still be arriving, which a stale table would not show.
		d.lookAt(r, times.Later(d.Now.Add(d.lag()), times.Earlier(at.Add(staleness), l.Last)))
	case !last:
		d.lookAgain(r)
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

// obstructed acts on a look that could not be made. A new table may appear with the job's first
// rows, and a denial or a query's failure may pass, so none of those is believed at once.
func (d *decision) obstructed(r *Request, unverifiable *destination.Unverifiable) {
	last, reason := d.countLook(r.Looks), unverifiable.Reason
	mayPass := reason == events.ReasonDestinationNotFound || reason == events.ReasonDestinationUnavailable ||
		reason == events.ReasonPermissionDenied && r.Looks.Made == 1
	if mayPass && !last {
		d.lookAgain(r)
		return
	}
	d.unchecked(r, unverifiable)
}

func (d *decision) unchecked(r *Request, unverifiable *destination.Unverifiable) {
	d.verified(r, events.VerificationUnchecked, unverifiable.Reason, unverifiable.Message)
}

// verified completes a request, with the counts of its latest look.
func (d *decision) verified(r *Request, result events.VerificationResult, reason events.Reason, message string) {
	v := events.Verification{Result: result, Reason: reason, Message: message}
	if l := r.Looks; l != nil {
		v.Rows, v.Refreshed, v.MissingKeys, v.BytesBilled = l.Seen.Rows, l.Seen.Refreshed, l.Seen.MissingKeys, l.BytesBilled
	}
	r.Looks, r.verification = nil, &v
	d.finish(r, events.StateCompleted)
}
