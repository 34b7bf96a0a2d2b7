package backfill

import (
	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/times"
)

// This file takes a table from its slot to its start call, in three decisions: prepare asks for a
// read, planJob stores the intent, and intentWasStored makes the call.

const (
	// MaxMembers bounds the requests in one job, and so the size of a commit.
	MaxMembers = 240
	// manyFollowers, waiting for their leaders, could hide the rest of the queue. They go to its back.
	manyFollowers = 8
)

// slotWasGiven follows the commit that gave a table its slot.
type slotWasGiven struct {
	tableRef
	readStream bool
}

func (task slotWasGiven) decide(d *decision) {
	if t := d.current(task.tableRef); t != nil {
		d.prepare(t, task.readStream)
	}
}

// prepare reads the table, to learn whether it is free and which job it had last. The answer goes
// to planJob.
func (d *decision) prepare(t *Table, readStream bool) {
	switch {
	case !d.reached(t.StopUntil):
		d.block(t, events.ReasonRetrying, t.StopUntil)
	case d.OverQuota && d.paused(t.Target):
		d.toReview(t)
	case d.OverQuota:
		t.Due = d.soon()
	default:
		d.read(t, ForStarting, readStream, nil)
	}
}

// planJob acts on that read. If a job can start, it chooses the members and stores the intent.
func (d *decision) planJob(t *Table, read tableWasRead) {
	if read.streamRead && !d.streamAllowsStart(t, read.Observation) || !d.canStart(t, read.Observation) {
		return
	}
	// runs says who last read each request's rows. See request_sharing.go, and request_priority.go for the turns.
	var members []*Request
	ready, runs, overtaking := d.nextRequests(t)
	if len(ready) > 0 {
		ready, runs = d.suspectsFirst(t, ready, runs)
		members = d.chooseMembers(t, ready)
	}
	if pauses := d.Pauses(); len(members) == 0 || pauses == nil || pauses.covers(t.Target) {
		d.toReview(t)
		return
	}
	call, err := startCall(t.Target, members)
	d.abort(err)
	t.Job = &Job{
		Merged: len(members) > 1, Bytes: len(call.Filter), Fingerprint: filter.Fingerprint(call.Filter),
		DecidedAt: d.Now, NotAfter: d.Now.Add(d.Lease), Baseline: t.Newest,
	}
	t.Turns.took(members[0].QueuePriority())
	t.Overtaken = overtaking
	for _, r := range members {
		t.Job.Members, t.Job.NeededAfter = append(t.Job.Members, r.Key()), times.Later(t.Job.NeededAfter, r.ObservedAt)
		d.announce(r, "")
		d.lead(r, runs[r.rowsKey()].rows)
		d.enter(r, Running)
		r.TriedAt = d.Now
	}
	d.move(t, Starting, d.nextPoll(t))
	d.result.Again = intentWasStored{t.ref(), call}
}

// streamAllowsStart reports whether the stream was seen running. If not, the table gives its slot back.
func (d *decision) streamAllowsStart(t *Table, o Observation) bool {
	switch fatal := d.noteStream(t, o); {
	case o.streamRuns():
		return true
	case fatal == events.ReasonTableGone:
		d.tableGone(t, nil)
	case fatal != "":
		d.failQueue(t, fatal, o.errors())
		d.toReview(t)
	default:
		d.toReview(t)
	}
	return false
}

// selectReady reviews queued requests, and returns those that need a job, the most urgent first.
func (d *decision) selectReady(queue []*Request) (ready []*Request, runs priorRuns) {
	var followers []*Request
	runs = d.priorRuns(queue...)
	for _, r := range withLeaders(queue, runs) {
		if d.needsJob(r, runs) {
			ready = append(ready, r)
		} else if r.Phase == Queued {
			followers = append(followers, r)
		}
	}
	if len(followers) >= manyFollowers {
		for _, r := range followers {
			r.Since = d.Now
		}
	}
	sortByPriority(ready)
	return ready, runs
}

// chooseMembers returns the first ready request, and those that can share its job. Only parts on
// the same columns do, because an OR across columns can turn index look-ups into a table scan.
func (d *decision) chooseMembers(t *Table, ready []*Request) []*Request {
	first := ready[0]
	if first.Work.Full && !d.AllowFull {
		d.end(first, events.StateFailed, events.ReasonStartRefused,
			"BACKFILLER_ALLOW_FULL was turned off while this full reload waited.")
		return nil
	}
	if !d.loadPart(&first.Work) {
		d.setBack(first)
		return nil
	}
	first.Work.fit(d.MaxFilterBytes)
	members, rows := []*Request{first}, map[string]bool{first.Work.Rows: true}
	room := tighter(d.MaxFilterBytes, t.MaxBytes) - len(first.Work.Todo[0]) - filter.MergeOverhead
	most, loads := t.Bisection.width(first, len(ready)), 0
	for _, r := range ready[1:] {
		w := &r.Work
		if len(members) == most || !first.Work.mergeable() || !w.mergeable() ||
			w.Columns != first.Work.Columns || rows[w.Rows] {
			continue
		}
		if len(w.Todo) == 0 {
			loads++
			if loads > maxLoads || !d.loadPart(w) {
				continue
			}
		}
		if size := len(w.Todo[0]) + filter.MergeOverhead; size <= room {
			members, rows[w.Rows], room = append(members, r), true, room-size
		}
	}
	return members
}

// maxLoads bounds the chunks that are read in the hope of filling a job. Parts that come from
// chunks are seldom small.
const maxLoads = 8

func startCall(target datastream.Target, members []*Request) (datastream.StartCall, error) {
	if members[0].Work.Full {
		return datastream.StartCall{Object: target.Object, Full: true}, nil
	}
	var pieces []string
	for _, r := range members {
		pieces = append(pieces, r.Work.Todo[0])
	}
	merged, err := filter.Merge(pieces)
	return datastream.StartCall{Object: target.Object, Filter: merged}, err
}

// intentWasStored follows the commit of an intent. Only the instance that made that commit has this
// task, and it has it once, so the start is called at most once.
//
// A pause is stored and then lists the slots. A table that has a slot stores its intent, and then
// reads the pauses, here. So either the pause sees the job, or the job is never started.
type intentWasStored struct {
	tableRef
	call datastream.StartCall
}

func (task intentWasStored) decide(d *decision) {
	t := d.current(task.tableRef)
	if t == nil {
		return
	}
	if pauses := d.Pauses(); pauses == nil || pauses.covers(t.Target) || t.Job.Abandoned {
		d.endJob(t, d.requeue)
		return
	}
	d.result.Call = StartJob{task.call, d.callDeadline(t.Job.DecidedAt), task.tableRef}
}
