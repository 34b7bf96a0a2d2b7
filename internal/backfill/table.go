package backfill

import (
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

// TablePhase says what a table is doing about its queue of requests.
type TablePhase string

// The phases of a table. It holds a slot of its source from Preparing until it has been Reviewing.
const (
	// Idle has no requests.
	Idle TablePhase = ""
	// Waiting is in its source's slot queue. It costs nothing until the source gives it a slot,
	// which that does not do while the table is paused or its stream is not running.
	Waiting TablePhase = "waiting"
	// Preparing has a slot, and is being read to see whether a job can start.
	Preparing TablePhase = "preparing"
	// Starting has stored the intent to start a job, and has no sign yet that Datastream took it.
	Starting TablePhase = "starting"
	// Watching has a job that Datastream took, and reads it until it ends.
	Watching TablePhase = "watching"
	// Stopping has a job that a cancel or a pause asks to be stopped.
	Stopping TablePhase = "stopping"
	// Reviewing is about to see whether its queue needs another job.
	Reviewing TablePhase = "reviewing"
	// Blocked could not start a job when it was last read, and is read again from time to time.
	Blocked TablePhase = "blocked"
)

// tableTransitions lists the phases that may follow each phase. The design page draws it.
var tableTransitions = map[TablePhase][]TablePhase{
	Idle:      {Waiting},
	Waiting:   {Preparing},
	Preparing: {Starting, Reviewing},
	Starting:  {Watching, Stopping, Reviewing},
	Watching:  {Stopping, Reviewing},
	Stopping:  {Starting, Watching, Reviewing},
	Reviewing: {Idle, Waiting, Blocked},
	Blocked:   {Reviewing},
}

// Known reports whether this release has the phase.
func (p TablePhase) Known() bool { return tableTransitions[p] != nil }

// Table is the record of one table. Its queue is not in here, but is the requests that are indexed
// under its key. So accepting a request for a busy table never writes the table's record.
type Table struct {
	Target datastream.Target `json:"target,omitzero"`
	Phase  TablePhase        `json:"phase,omitzero"`
	// Due is when a tick must reconcile the table. It is zero while the table is Idle or Waiting.
	Due time.Time `json:"due,omitzero"`
	// Generation changes with each slot, intent and end of a job. The answer to a call counts only
	// in the generation in which the call was decided.
	Generation int `json:"generation,omitzero"`
	// WaitingSince is when the table woke, or its last job ended. See Place.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Priority and FirstSince are those of the first request in its queue, when it began to wait.
	Priority   Priority  `json:"priority,omitzero"`
	FirstSince time.Time `json:"firstSince,omitzero"`
	Turns      Turns     `json:"turns,omitzero"`
	// Overtaken is true if a job of lower priority has been given a turn ahead of that request.
	Overtaken bool `json:"overtaken,omitzero"`
	// Why is the reason for the Blocked phase.
	Why events.Reason `json:"why,omitzero"`

	// Job is set from Starting to Stopping.
	Job *Job `json:"job,omitzero"`
	// Newest has the times of the newest job ever seen here, whoever started it.
	Newest JobTimes `json:"newest,omitzero"`
	// StopUntil is how long an unanswered stop call may still land, and so hit the next job.
	StopUntil time.Time `json:"stopUntil,omitzero"`

	// Failures counts the calls that have failed in a row, for the back-off.
	Failures    int    `json:"failures,omitzero"`
	ReadDenial  Denial `json:"readDenial,omitzero"`
	StartDenial Denial `json:"startDenial,omitzero"`

	Bisection *Bisection `json:"bisection,omitzero"`
	// MaxBytes is below a size at which Datastream refused a merged filter.
	MaxBytes int   `json:"maxBytes,omitzero"`
	Extra    Extra `json:",embed"`
}

// Lane returns the lane in which the table is reconciled when it is due.
func (t *Table) Lane() Lane {
	switch {
	case t.Job != nil:
		return LaneWatch
	case t.Phase == Blocked:
		return LaneRecheck
	default:
		return LaneStart
	}
}

func (t *Table) mayHoldSlot() bool {
	return t.Phase == Preparing || t.Phase == Reviewing || t.Job != nil
}

func (t *Table) runs(r *Request) bool { return t.Job != nil && slices.Contains(t.Job.Members, r.Key()) }

func (t *Table) see(s datastream.JobSnapshot) {
	t.Newest = JobTimes{times.Later(t.Newest.StartedAt, s.StartedAt), times.Later(t.Newest.EndedAt, s.EndedAt)}
}

// move takes a table to a phase, in which it is next due at a time.
func (d *decision) move(t *Table, phase TablePhase, due time.Time) {
	if phase != t.Phase && !slices.Contains(tableTransitions[t.Phase], phase) {
		d.abort(fmt.Errorf("a table cannot go from %q to %q; please report this", t.Phase, phase))
	}
	// A table that has more to do joins the slot queue in the commit that frees its slot. Otherwise lower
	// work could take that slot from an urgent request.
	if t.Phase == Reviewing && phase != Reviewing {
		d.freeSlot(t.Target)
	}
	if t.Job == nil || phase == Starting && t.Phase == Preparing {
		t.Generation++
	}
	t.Phase, t.Due, t.Why = phase, due, ""
}

// tableRef names a table as it was when a call was decided for it.
type tableRef struct {
	key        string
	generation int
}

func (t *Table) ref() tableRef { return tableRef{KeyOf(t.Target), t.Generation} }

func (ref tableRef) Subject() string { return ref.key }

// current returns the table, or nil if another instance has moved it on since.
func (d *decision) current(ref tableRef) *Table {
	if t := d.Table(ref.key); t != nil && t.Generation == ref.generation && t.Phase != Idle {
		return t
	}
	return nil
}

// ReconcileTable does what is due for a table. If that needs a read, the commit makes the table due
// again only later, so that overlapping ticks do not all ask Datastream the same thing.
type ReconcileTable struct{ Key string }

// Subject implements Task.
func (task ReconcileTable) Subject() string { return task.Key }

func (task ReconcileTable) decide(d *decision) {
	switch t := d.Table(task.Key); {
	case t == nil:
	case t.Job != nil:
		d.watch(t)
	case t.Phase == Reviewing:
		d.reviewQueue(t)
	case t.Phase == Blocked && d.reached(t.Due):
		d.recheck(t)
	case t.Phase == Preparing && d.reached(t.Due): // Whoever gave it the slot has not read it.
		t.Due = d.claimEnd()
		d.prepare(t, true)
	}
}

// tableWasRead acts on an observation of a table.
type tableWasRead struct {
	tableRef
	Observation
	// streamRead is true if the stream's state was read too.
	streamRead bool
	// refusal is set if the read was made to explain why a start was refused.
	refusal *datastream.CallError
}

func (task tableWasRead) decide(d *decision) {
	switch t := d.current(task.tableRef); {
	case t == nil:
	case t.Phase == Preparing:
		d.planJob(t, task)
	case t.Phase == Blocked:
		d.rechecked(t, task.Observation)
	case task.refusal != nil:
		d.startRefused(t, task)
	default:
		d.observeJob(t, task.Observation)
	}
}

// read asks for a table to be read, and for its stream to be read first if withStream is set.
func (d *decision) read(t *Table, purpose Purpose, withStream bool, refusal *datastream.CallError) {
	next := tableWasRead{tableRef: t.ref(), streamRead: withStream, refusal: refusal}
	d.result.Call = ReadTable{t.Target, withStream, refusal != nil, purpose, next}
}

// wake puts a table into the slot queue because a request has joined its own queue, unless the
// table is sure to list that queue again. A table that is already waiting moves up for a more urgent request.
func (d *decision) wake(t *Table, r *Request) {
	switch {
	case t.Phase == Idle:
		t.Target, t.WaitingSince = r.Target, d.Now
		d.waitForSlot(t, r)
	case t.Phase == Reviewing:
		queue := append(d.Queue(KeyOf(t.Target), 1), r)
		sortByPriority(queue)
		d.waitForSlot(t, queue[0])
	case t.Phase == Waiting && r.QueuePriority() > t.Priority:
		d.waitForSlot(t, r)
	}
}

func (d *decision) waitForSlot(t *Table, first *Request) {
	d.move(t, Waiting, time.Time{})
	t.Priority, t.FirstSince = first.QueuePriority(), first.Since
	d.follow(LaneSlots, FillSlots{t.Target.Stream.Source})
}

// toReview forgets the table's job, if it has one, and has its queue reviewed after the commit.
func (d *decision) toReview(t *Table) {
	t.Job = nil
	d.move(t, Reviewing, d.soon())
	d.result.Again = ReconcileTable{KeyOf(t.Target)}
}

// reviewPage is small, because one request that needs a job is enough to go on.
const reviewPage = 16

// reviewQueue settles the requests that need no job, such as those that the last job has answered,
// and then takes the table on by what is left.
func (d *decision) reviewQueue(t *Table) {
	queue := d.Queue(KeyOf(t.Target), reviewPage)
	switch ready, _ := d.selectReady(queue); {
	case len(ready) > 0:
		d.waitForSlot(t, ready[0])
	case len(queue) == 0:
		d.move(t, Idle, time.Time{})
		*t = Table{Target: t.Target, Generation: t.Generation, Newest: t.Newest, StopUntil: t.StopUntil, Extra: t.Extra}
	case slices.ContainsFunc(queue, func(r *Request) bool { return r.Phase != Queued }):
		d.toReview(t)
	default: // They all wait for a leader that cannot run yet.
		d.block(t, events.ReasonTableBusy, d.nextRecheck(t))
	}
}
