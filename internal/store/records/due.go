package records

import (
	"bytes"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

const (
	// These bound what one listing of a lane takes up, so a tick's cost does not grow with the backlog.
	maxDue      = 1000
	maxDueBytes = 8 << 20
	// firstPage is small because a listing reads on into the records that are not due yet.
	firstPage = 8
)

// laneScans says where each lane's records are.
var laneScans = map[backfill.Lane]store.Scan{
	backfill.LaneLookUp:  {Kind: store.Requests, Field: store.Due},
	backfill.LaneTimer:   {Kind: store.Requests, Field: store.Due},
	backfill.LanePublish: {Kind: store.Requests, Field: store.Unsent},
	backfill.LaneRecheck: {Kind: store.Tables, Field: store.Due},
	backfill.LaneStart:   {Kind: store.Tables, Field: store.Due},
	backfill.LaneWatch:   {Kind: store.Tables, Field: store.Due},
	backfill.LaneVerify:  {Kind: store.Chores, Field: store.Due},
	backfill.LaneControl: {Kind: store.Chores, Field: store.Due},
}

// laneRange returns the range of a lane's records. The first lane of each kind, in the alphabet, also
// has format 1's, whose due values begin with a digit. Each of those is due at once, which upgrades it.
func laneRange(lane backfill.Lane) store.Range {
	in := group(laneScans[lane].Kind, laneScans[lane].Field, string(lane))
	if lane == backfill.LaneLookUp || lane == backfill.LaneRecheck || lane == backfill.LaneControl {
		in.From = "0"
	}
	return in
}

// Due is what a lane has to do.
type Due struct {
	// Tasks and Unsent are for the records that are due now, the most overdue first.
	Tasks  []DueTask
	Unsent []backfill.Sender
	// Next is when the next record falls due. It is zero if none does by the horizon.
	Next time.Time
	// Seen counts the records that were read, and More is true if the lane holds others.
	Seen int
	More bool
}

// DueTask is a task, with a cache that holds its records as they were listed.
type DueTask struct {
	backfill.Task
	Cache *Cache
}

// Due lists a lane's records that are due now, and looks ahead as far as a horizon.
func (tx *Tx) Due(lane backfill.Lane, now, horizon time.Time) (due Due) {
	if lane == backfill.LaneSlots {
		return Due{Tasks: []DueTask{{backfill.FindWaiting{}, new(Cache)}}}
	}
	in := laneRange(lane)
	in.To = dueIn(lane, horizon.Add(time.Nanosecond))
	var requests []*backfill.Request
	var p page[entry]
	size := 0
	for limit := firstPage; due.Next.IsZero() && due.Seen < maxDue && size < maxDueBytes; limit = min(4*limit,
		maxDue-due.Seen) {
		p = listWith(tx, in, p.next, limit, tx.readable)
		due.Seen, due.More = due.Seen+len(p.items), !p.last()
		for _, e := range p.items {
			if at := dueAt(e.stored.Index.Value(in.Field)); at.After(now) {
				due.Next = at
				break
			}
			size += len(e.stored.Data)
			switch key := e.stored.Key.ID; v := e.value.(type) {
			case *backfill.Request:
				if lane == backfill.LanePublish {
					due.Unsent = append(due.Unsent, backfill.Sender{Key: key, Size: len(e.stored.Data)})
				} else {
					requests = append(requests, v)
				}
			case *backfill.Receipt:
				due.Unsent = append(due.Unsent, backfill.Sender{Key: key, Receipt: true, Size: len(e.stored.Data)})
			case *backfill.Table:
				due.Tasks = append(due.Tasks, tx.dueTask(backfill.ReconcileTable{Key: key}, store.Tables, key))
			case *backfill.Batch:
				due.Tasks = append(due.Tasks, tx.dueTask(backfill.ReconcileBatch{Key: key}, store.Chores, key))
			case *backfill.Verifier:
				due.Tasks = append(due.Tasks, tx.dueTask(backfill.ReconcileVerifier{Key: key}, store.Chores, key))
			case *backfill.Heartbeat:
				due.Tasks = append(due.Tasks, tx.dueTask(backfill.UpgradeRequests{}, store.Chores, key))
			}
		}
		if p.last() {
			break
		}
	}
	for _, task := range backfill.GroupRequests(requests) {
		due.Tasks = append(due.Tasks, tx.dueTask(task, store.Requests, task.Keys...))
	}
	return due
}

func (tx *Tx) dueTask(task backfill.Task, kind store.Kind, ids ...string) DueTask {
	cache := new(Cache)
	for _, id := range ids {
		cache.Put(tx.entries[store.Key{Kind: kind, ID: id}].stored)
	}
	return DueTask{task, cache}
}

// readable decodes a record that can be due, and returns its entry unless that fails.
func (tx *Tx) readable(e *entry) *entry {
	switch key := e.stored.Key; {
	case key.Kind == store.Requests:
		valueOf[backfill.Request](tx, e)
	case key.Kind == store.Tables:
		valueOf[backfill.Table](tx, e)
	case key == HeartbeatKey():
		valueOf[backfill.Heartbeat](tx, e)
	case strings.HasPrefix(e.stored.Index.Due, string(backfill.LaneVerify)):
		valueOf[backfill.Verifier](tx, e)
	case bytes.Contains(e.stored.Data, []byte(`"events":[`)): // Within a string, the quotes would be escaped.
		valueOf[backfill.Receipt](tx, e)
	default:
		valueOf[backfill.Batch](tx, e)
	}
	if e.value == nil {
		return nil
	}
	return e
}

// Watched counts the tables that have a job.
func (tx *Tx) Watched() int { return tx.count(laneRange(backfill.LaneWatch)) }

// Sampled is a record in a lane, as a health check sees it.
type Sampled struct {
	Key store.Key
	// Due is zero for a record in format 1.
	Due time.Time
	// Unreadable says why the record cannot be read, or is nil.
	Unreadable error
}

// Sample returns the records that are due soonest in a lane.
func (tx *Tx) Sample(lane backfill.Lane, limit int) (sample []Sampled) {
	if lane == backfill.LaneSlots {
		return nil
	}
	in := laneRange(lane)
	for _, e := range listWith(tx, in, store.Cursor{}, limit, func(e *entry) *entry { return e }).items {
		tx.readable(e)
		sample = append(sample, Sampled{e.stored.Key, dueAt(e.stored.Index.Value(in.Field)), tx.Why(e.stored.Key)})
	}
	return sample
}
