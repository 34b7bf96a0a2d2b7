package backfill

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// sizeReach is how long before the message that gave a batch's size one that gave none may have been
	// published, and still count. Older ones are from an earlier use of the name.
	sizeReach = time.Hour
	// longestJob is how long a batch waits for a job that outlasts its request's expiry.
	longestJob = 7 * 24 * time.Hour
	// noRound is that of a request which has its batch's name, but counts towards no use of it.
	noRound = -1
)

// Round is one use of a batch's name. It finishes once as many requests have ended as its size says,
// and the next request begins a new one. A round whose size is never given goes on for ever.
type Round struct {
	Number int `json:"number,omitzero"`
	// SizedAt is the publish time of the message that gave the Size.
	Size    int       `json:"size,omitzero"`
	SizedAt time.Time `json:"sizedAt,omitzero"`
	// Ended counts requests by their final states, and Verified by their verifications. Conflicts is
	// how many of the rejected ones have no record, because their IDs were taken.
	Ended     map[events.State]int              `json:"ended,omitempty"`
	Verified  map[events.VerificationResult]int `json:"verified,omitempty"`
	Conflicts int                               `json:"conflicts,omitzero"`
	// Finished is true once the round's event is made. A corrected message opens the round again, and
	// Reopened counts how often.
	Finished bool `json:"finished,omitzero"`
	Reopened int  `json:"reopened,omitzero"`
	// Parent is the token of the message with tables whose requests these are, if there is one.
	Parent string `json:"parent,omitzero"`
	Extra  Extra  `json:",embed"`
}

// Membership is a request's place in its batch.
type Membership struct {
	Round int `json:"round,omitzero"`
	// Size is the batchSize that its message gave, and Parent the token of the message with tables that made it.
	Size   int        `json:"size,omitzero"`
	Parent string     `json:"parent,omitzero"`
	Count  CountState `json:"count,omitzero"`
	Extra  Extra      `json:",embed"`
}

// CountState says whether a round has counted a request. The zero value is for one that none ever will.
type CountState string

// The other states.
const (
	ToCount CountState = "toCount"
	Counted CountState = "counted"
)

// counting reports whether a batch's size is known, and not yet reached. A round whose requests
// never all came is given up when its record expires.
func (x Rules) counting(b *Batch) bool {
	return b.Round.Size > 0 && !b.Round.Finished && !x.reached(b.KeepUntil)
}

// cancelledBetween reports whether a batch was cancelled at or after one publish time, and before another.
func (b *Batch) cancelledBetween(first, second time.Time) bool {
	return !b.CancelledAt.Before(first) && b.CancelledAt.Before(second)
}

// goesOn reports whether a batch is still counting a round that a new request would belong to. A cancel
// frees the name of one whose requests never all came.
func (x Rules) goesOn(b *Batch, r *Request) bool {
	return x.counting(b) && (b.Round.Parent != "" || !b.cancelledBetween(b.Round.SizedAt, r.PublishedAt))
}

// outlast returns a time by which a request will have ended and been forgotten.
func (x Rules) outlast(r *Request) time.Time {
	return times.Later(r.ExpiresAt, x.Now.Add(x.MaxWait)).Add(max(x.Retention, longestJob))
}

func (x Rules) keep(b *Batch, r *Request) { b.KeepUntil = times.Later(b.KeepUntil, x.outlast(r)) }

// joinBatch puts a request into the current round of its batch, which it may begin, or give its size.
func (d *decision) joinBatch(r *Request) *Refusal {
	b, m := d.batchOf(r), &r.InBatch
	if b == nil || r.Fanout != nil {
		return nil
	}
	if b.Round.Size > 0 && !d.goesOn(b, r) {
		b.Round = Round{Number: b.Round.Number + 1}
	}
	switch round := &b.Round; {
	case m.Size > 0 && round.Size == 0:
		round.Size, round.SizedAt, b.CountDue = m.Size, r.PublishedAt, d.soon()
		d.keep(b, r)
	case m.Size > 0 && (m.Size != round.Size || round.Parent != ""):
		m.Round = noRound
		return sizesDisagree("batchSize", b)
	case round.Size == 0 && round.Number > 0 && b.KeepUntil.Before(d.outlast(r)):
		b.KeepUntil = d.outlast(r).Add(longestJob) // With time to spare, so that few requests write it.
	}
	m.Round, m.Count = b.Round.Number, ToCount
	return nil
}

func sizesDisagree(field string, b *Batch) *Refusal {
	return &Refusal{events.ReasonInvalidRequest, fmt.Sprintf(
		"%s: the batch %q is still waiting for the %d requests that an earlier message announced. "+
			"Use another name, or wait for them. If they will never all come, cancel the batch.",
		field, b.Name, b.Round.Size)}
}

// leaveBatch settles the count for a rejected request whose ID another takes over. A correction takes its place, even
// in a round that has finished, and even if it does not name the batch. Otherwise the batch would lack it for good.
func (d *decision) leaveBatch(r, next *Request) {
	b, m := d.batchOf(r), &r.InBatch
	if b == nil || r.Fanout != nil {
		return
	}
	round := &b.Round
	present := m.Round == round.Number && round.Size > 0
	if present && next.Batch == "" && next.Fanout == nil {
		next.Batch = r.Batch
	}
	corrects := next.Batch == r.Batch && next.InBatch.Parent == "" &&
		(next.InBatch.Size == 0 || next.InBatch.Size == round.Size)
	if corrects && present && m.Parent != "" {
		next.InBatch.Parent, next.InBatch.Size = m.Parent, 0
	}
	if !corrects && m.Count == ToCount && d.counting(b) {
		d.countRequest(b, r)
	}
	switch counted := m.Count == Counted && m.Round == round.Number && round.Ended[events.StateRejected] > 0; {
	case counted && corrects:
		round.Ended[events.StateRejected]--
		if round.Finished {
			round.Finished = false
			round.Reopened++
			d.keep(b, next)
		}
	case counted:
		round.Conflicts++
	}
}

// awaitCount reports whether an ended request is waiting for its batch to count it.
//
// A request ends, and then reads its batch, here. A batch stores its size, and then lists the
// requests that have ended. So a request can be left at rest while the size is unknown.
func (d *decision) awaitCount(r *Request) bool {
	if r.InBatch.Count != ToCount {
		return false
	}
	b := d.batchOf(r)
	if b != nil && !d.counting(b) && r.InBatch.Size > 0 && !r.cancelled() { // Its round has finished without it.
		_ = d.joinBatch(r) // No round is being counted, so no size can disagree.
	}
	if b == nil || !d.counting(b) {
		return false
	}
	d.follow(LaneControl, ReconcileBatch{BatchKey(b.Name)})
	return true
}

// belongs reports whether a request counts towards its batch's current round.
func (b *Batch) belongs(r *Request) bool {
	switch round, m := b.Round, r.InBatch; {
	case m.Parent != "" || round.Parent != "":
		return m.Parent == round.Parent
	case b.cancelledBetween(r.PublishedAt, round.SizedAt):
		return false
	case m.Size > 0:
		return m.Size == round.Size
	default:
		return r.PublishedAt.After(round.SizedAt.Add(-sizeReach))
	}
}

// countRequest takes an ended request out of the queue of its batch, and counts it if it belongs to the round.
func (d *decision) countRequest(b *Batch, r *Request) {
	round, m := &b.Round, &r.InBatch
	if !b.belongs(r) {
		m.Round, m.Count = noRound, ""
		return
	}
	m.Round, m.Count = round.Number, Counted
	d.keep(b, r)
	if r.Verify && r.State() == events.StateCompleted {
		round.Verified = increment(round.Verified, r.Outbox.latestData().Verification.Result)
	}
	d.addToRound(b, r.State())
}

func increment[K comparable](counts map[K]int, key K) map[K]int {
	if counts == nil {
		counts = map[K]int{}
	}
	counts[key]++
	return counts
}

// addToRound counts one final state, and finishes the round if that was its last.
func (d *decision) addToRound(b *Batch, state events.State) {
	round, total := &b.Round, 0
	round.Ended = increment(round.Ended, state)
	for _, n := range round.Ended {
		total += n
	}
	if total < round.Size {
		return
	}
	round.Finished = true
	maps.DeleteFunc(round.Ended, func(_ events.State, n int) bool { return n == 0 })
	id := Hash("finished", b.Name, strconv.Itoa(round.Number), strconv.Itoa(round.Reopened),
		round.SizedAt.Format(time.RFC3339Nano))
	d.keepEvents(id, "", events.Event{ID: id, Type: events.TypeBatchFinished, Time: d.Now, Batch: &events.Batch{
		ID: b.Name, Size: round.Size, Total: total, Final: true, States: maps.Clone(round.Ended),
		Verifications: maps.Clone(round.Verified),
	}})
	if round.Parent == "" {
		return
	}
	if parent := d.Request(RequestKey(b.Name)); parent != nil && parent.Token == round.Parent &&
		parent.Phase == Collecting {
		d.endFanout(parent, round.Ended[events.StateCompleted])
	}
}
