package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/times"
)

// Batch is the record of a batch's name.
type Batch struct {
	Name string `json:"name,omitzero"`
	// CancelledAt is the publish time of the latest cancel, which ends the requests published up to then.
	CancelledAt time.Time `json:"cancelledAt,omitzero"`
	Canceller   Asker     `json:"canceller,omitzero"`
	// CancelDue is set until the cancel has reached every stored request. CancelAfter is the key of
	// the last one that it has reached.
	CancelDue   time.Time `json:"due,omitzero"`
	CancelAfter string    `json:"after,omitzero"`

	Round Round `json:"round,omitzero"`
	// CountDue is set while ended requests may be waiting to be counted that will not ask for it themselves.
	CountDue  time.Time `json:"countDue,omitzero"`
	KeepUntil time.Time `json:"keepUntil,omitzero"`
	Extra     Extra     `json:",embed"`
}

// BatchKey returns the key of the record of a batch.
func BatchKey(name string) string { return Hash("cancel", name) }

// endedKey returns the key of the queue in which a batch's ended requests wait to be counted.
func endedKey(batch string) string { return Hash("ended", batch) }

// NextDue returns when a tick must reconcile the batch, or zero for never.
func (b *Batch) NextDue() time.Time {
	if b.CancelDue.IsZero() || b.CountDue.IsZero() {
		return times.Later(b.CancelDue, b.CountDue)
	}
	return times.Earlier(b.CancelDue, b.CountDue)
}

// batchOf returns the record of a request's batch, or of the one that its message becomes. It
// returns nil if there is none that can be read.
//
// It makes the record if there is none. Release 1 would acknowledge a cancel of the batch and miss
// this request, but it leaves the message to us if it finds a record that it cannot read.
func (d *decision) batchOf(r *Request) *Batch {
	name := r.Batch
	if r.Fanout != nil {
		name = r.ID
	}
	if name == "" {
		return nil
	}
	b := d.Batch(BatchKey(name))
	if b != nil && b.Name == "" {
		b.Name, b.KeepUntil = name, d.Now.Add(d.Retention)
	}
	return b
}

// ReconcileBatch applies a batch's cancel to the next page of its requests, and counts the next page
// of those that have ended. So the requests of a batch do not each write its record.
type ReconcileBatch struct{ Key string }

// Subject implements Task.
func (t ReconcileBatch) Subject() string { return t.Key }

func (t ReconcileBatch) decide(d *decision) {
	b := d.Batch(t.Key)
	if b == nil {
		return
	}
	if !b.CancelDue.IsZero() {
		d.sweepCancel(b)
	}
	b.CountDue = time.Time{}
	if d.counting(b) {
		ended := d.Queue(endedKey(b.Name), MaxMembers)
		for _, r := range ended {
			if d.counting(b) {
				d.countRequest(b, r)
				d.tidy(r, ReconcileRequests{})
			}
		}
		if len(ended) > 0 && d.counting(b) {
			b.CountDue = d.soon()
		}
	}
	if !b.NextDue().IsZero() {
		d.result.Again = t
	}
}
