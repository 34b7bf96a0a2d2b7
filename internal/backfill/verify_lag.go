package backfill

import (
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

// A last check that finds old rows says partial. So before it is made, the stream's metrics are asked
// whether the job's rows can have arrived, and it is put off while they cannot.

// maxStreamLag bounds how long after its job's end a request waits for a stream that is behind.
const maxStreamLag = 3 * time.Hour

// LagFinding is what the metrics said before a request's last check. Its values are stored.
type LagFinding string

// The findings.
const (
	// LagUnknown is for metrics that could not be read.
	LagUnknown  LagFinding = ""
	LagCaughtUp LagFinding = "caughtUp"
	LagBehind   LagFinding = "behind"
)

// StreamLag is the latest answer of Cloud Monitoring. Metrics is nil if that was an error.
type StreamLag struct {
	ReadAt  time.Time           `json:"readAt"`
	Metrics *datastream.Metrics `json:"metrics,omitzero"`
	Extra   Extra               `json:",embed"`
}

// mayEndShort reports whether a request's next check is its last, and the one before did not find every row new.
func (x Rules) mayEndShort(r *Request) bool {
	l := r.Checks
	return !allNew(l.Seen) && (l.Made+1 >= maxChecks || !l.Next.Before(l.Last) || x.reached(l.Last))
}

// awaitStream puts off a last check until the copy has caught up with the job's end. It reports whether it did.
func (d *decision) awaitStream(r *Request, v *Verifier) bool {
	l := r.Checks
	l.Lag = LagUnknown
	if !d.mayEndShort(r) || v.Lag == nil || v.Lag.Metrics == nil {
		return false
	}
	m := v.Lag.Metrics
	visibleAt := r.Since.Add(m.WriteTime + v.Table.MaxStaleness)
	// A row that has left the filter stays under it until its change is read. An idle source has no points.
	if !m.MeasuredAt.IsZero() && !m.HasRead(r.Since) {
		visibleAt = times.Later(visibleAt, d.Now.Add(d.lag()))
	}
	switch {
	case d.reached(visibleAt):
		l.Lag = LagCaughtUp
		return false
	case visibleAt.After(r.Since.Add(maxStreamLag)):
		l.Lag = LagBehind
		return false
	}
	l.Last = visibleAt
	d.checkAt(r, visibleAt)
	return true
}

// endShort completes a request whose last check did not find every row new.
func (d *decision) endShort(r *Request, result events.VerificationResult, message string) {
	switch l := r.Checks; {
	case l.Lag == LagBehind:
		d.verified(r, events.VerificationUnchecked, events.ReasonCopyBehind,
			"The copy is hours behind, so the job's rows may only be late. "+
				"To check them, send them again when it has caught up.")
	case l.Lag == LagCaughtUp:
		d.verified(r, result, "", message)
	case l.TooStale:
		d.verified(r, result, "", message+unknownLagMessage+
			" The table's max_staleness is longer than BACKFILLER_VERIFY_WAIT, so it may not show the job's rows yet.")
	default:
		d.verified(r, result, "", message+unknownLagMessage)
	}
}

const unknownLagMessage = " The stream's lag is unknown, so the rows may only be late: " +
	"the worker could not read its metrics, " +
	"which takes " + datastream.MetricsPermission + "."

// metricsWereRead stores the answer, or that there was none.
type metricsWereRead struct {
	verifierRef
	metrics *datastream.Metrics
}

func (t metricsWereRead) decide(d *decision) {
	if v := d.answered(t.verifierRef); v != nil {
		v.Lag = &StreamLag{ReadAt: d.Now, Metrics: t.metrics}
	}
}
