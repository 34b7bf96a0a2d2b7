package backfill

import (
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// firstCheck is when a request that depends on its table first checks that the table knows of it.
	// That is false only if someone has deleted the table's record.
	firstCheck = time.Hour
	// maxGroup and maxTaskBytes bound the requests of one task, and so the size of its commit.
	maxGroup     = 100
	maxTaskBytes = 2 << 20
)

// ReconcileRequests moves requests on as far as they can go without a job. They name one table, so
// they share their look-ups, and join its queue together.
type ReconcileRequests struct {
	Keys []string
	// Memory is how many bytes are set aside for the task.
	Memory int64
}

// Subject implements Task.
func (t ReconcileRequests) Subject() string { return t.Keys[0] }

func (t ReconcileRequests) decide(d *decision) {
	for _, r := range d.Requests(t.Keys) {
		d.reconcileRequest(r, t)
	}
}

// GroupRequests returns the tasks that reconcile some requests.
func GroupRequests(requests []*Request) (tasks []ReconcileRequests) {
	open, bytes := map[datastream.Ref]int{}, map[datastream.Ref]int{}
	for _, r := range requests {
		i, ok := open[r.Ref]
		// A message with tables makes many requests in a step, which fill a commit.
		bytes[r.Ref] += r.Size()
		if !ok || r.Fanout != nil || len(tasks[i].Keys) == maxGroup || bytes[r.Ref] > maxTaskBytes {
			i, tasks = len(tasks), append(tasks, ReconcileRequests{})
			open[r.Ref], bytes[r.Ref] = i, r.Size()
		}
		tasks[i].Keys = append(tasks[i].Keys, r.Key())
	}
	return tasks
}

func (d *decision) reconcileRequest(r *Request, task ReconcileRequests) {
	d.endIfOver(r)
	switch r.Phase {
	case Resolving:
		if r.Fanout != nil {
			d.listTables(r, task)
		} else if d.resolve(r, task) {
			d.enqueue(r)
		}
	case Verifying:
		d.checkVerifying(r)
	case Expanding:
		d.expand(r)
	case Collecting:
		d.collect(r)
	case Delayed:
		if d.reached(r.WakeAt) {
			d.enqueue(r)
		}
	case Queued:
		d.checkQueued(r)
	case Running:
		d.checkRunning(r)
	case Ended:
		d.tidy(r, task)
	}
}

// endIfOver ends a request that has been cancelled, or has expired. The expiry of a queued one is
// left to needsJob, since it may be sharing a job.
func (d *decision) endIfOver(r *Request) {
	d.applyCancels(r)
	if r.Phase != Queued && r.Waiting() && d.reached(r.ExpiresAt) {
		d.finish(r, events.StateExpired)
	}
}

// enqueue puts a request into its table's queue, unless it turns out to need no job just now.
//
// A table may be finding its queue empty at this very moment. It commits Reviewing before it lists
// its queue, and the request checks its table after this commit, so one of the two sees the other.
func (d *decision) enqueue(r *Request) {
	d.enter(r, Queued)
	if !d.staysQueued(r) {
		return
	}
	t := d.Table(KeyOf(r.Target))
	if t == nil {
		d.setBack(r)
		return
	}
	d.wake(t, r) // An idle table joins its source's slot queue, and FillSlots follows.
	r.MustCheckTable, r.WakeAt = true, d.soon()
	// If nothing is known to hold the request up, its first event waits until the table has been read.
	if !r.Announced() {
		if reason := d.waitReason(r); reason != "" {
			d.announce(r, reason)
			return // The commit that marks this event as sent also checks the table.
		}
	}
	d.postpone(LaneTimer, ReconcileRequests{Keys: []string{r.Key()}})
}

// staysQueued ends or delays a queued request that needs no job just now, and reports whether it did not.
func (d *decision) staysQueued(r *Request) bool {
	d.needsJob(r, d.priorRuns(r))
	return r.Phase == Queued
}

// checkQueued makes sure that the table of a queued request is awake, and that the request has
// had its first event.
func (d *decision) checkQueued(r *Request) {
	if !d.staysQueued(r) {
		return
	}
	if t := d.Table(KeyOf(r.Target)); t != nil {
		d.wake(t, r)
	}
	if !r.Announced() {
		d.announce(r, d.waitReason(r))
	}
	if r.MustCheckTable || d.reached(r.WakeAt) {
		r.MustCheckTable, r.WakeAt = false, d.nextCheck(r)
	}
}

// checkRunning puts a request back into the queue if its table's record has lost its job.
func (d *decision) checkRunning(r *Request) {
	if !d.reached(r.WakeAt) {
		return
	}
	r.WakeAt = d.nextCheck(r)
	if t := d.Table(KeyOf(r.Target)); t != nil && !t.runs(r) {
		d.enqueue(r)
	}
}

// nextCheck doubles the time between a request's checks of its table.
func (x Rules) nextCheck(r *Request) time.Time {
	return x.Now.Add(max(firstCheck, x.Now.Sub(r.Since)))
}

// tidy has an ended request counted by its batch, and deletes its chunks once no retry can need them.
func (d *decision) tidy(r *Request, task ReconcileRequests) {
	if chunks := len(r.chunkKeys()); chunks > 0 && (!r.KeepsFilter || d.reached(r.KeepUntil)) {
		if !d.hasMemory(r, task, chunksMemory(chunks)) {
			return
		}
		r.forgetFilter()
		d.dropChunks(r)
	}
	switch {
	case d.awaitCount(r):
		if !r.WakeAt.After(d.Now) || r.WakeAt.After(d.claimEnd()) { // It asks again if the count does not come.
			r.WakeAt = d.claimEnd()
		}
	case len(r.chunkKeys()) > 0:
		r.WakeAt = r.KeepUntil
	default:
		r.WakeAt = time.Time{}
	}
}

// smallMemory is what a task may use for each of its requests without setting it aside.
const smallMemory = 1 << 20

// hasMemory reports whether a task may use that much memory for a request. If not, the request
// gets a task of its own that may.
func (d *decision) hasMemory(r *Request, task ReconcileRequests, bytes int64) bool {
	if bytes <= max(smallMemory, task.Memory) {
		return true
	}
	lane, _ := r.Due()
	r.WakeAt = times.Earlier(r.WakeAt, d.soon())
	d.result.Next = append(d.result.Next, Next{lane, ReconcileRequests{[]string{r.Key()}, bytes}, bytes})
	return false
}

func without(keys []string, r *Request) []string {
	key := r.Key()
	return slices.DeleteFunc(keys, func(k string) bool { return k == key })
}
