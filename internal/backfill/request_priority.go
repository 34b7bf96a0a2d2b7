package backfill

import (
	"cmp"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
)

// Priority orders a table's queue of requests, and a source's queue of tables. Its values are stored.
type Priority int

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
)

// priorityOf returns the priority that a message gave, or else another.
func priorityOf(given events.Priority, otherwise Priority) Priority {
	switch given {
	case events.PriorityHigh:
		return High
	case events.PriorityNormal:
		return Normal
	case events.PriorityLow:
		return Low
	default:
		return otherwise
	}
}

// public leaves a normal priority out, so that such a request's events are those of release 1.
func (p Priority) public() events.Priority {
	switch p {
	case High:
		return events.PriorityHigh
	case Low:
		return events.PriorityLow
	default:
		return ""
	}
}

// QueuePriority returns the priority that the request waits with.
func (r *Request) QueuePriority() Priority { return r.Priority + r.RaisedBy }

// raiseTo lets a leader wait with the priority of a request that is waiting for it.
func (r *Request) raiseTo(p Priority) { r.RaisedBy = max(r.RaisedBy, p-r.Priority) }

func sortByPriority(requests []*Request) {
	slices.SortStableFunc(requests, func(a, b *Request) int { return cmp.Compare(b.QueuePriority(), a.QueuePriority()) })
}

func withPriority(requests []*Request, p Priority) []*Request {
	return slices.DeleteFunc(requests, func(r *Request) bool { return r.QueuePriority() != p })
}

// Place orders the waiting tables of one priority. Most take turns, but those with a high request
// go by that request, so that the oldest of them is next.
func (t *Table) Place() time.Time {
	if t.Priority == High {
		return t.FirstSince
	}
	return t.WaitingSince
}

// jobsPerTurn is how many jobs of higher priority start before a lower priority is owed one.
const jobsPerTurn = 4

// Turns keeps a steady flow of higher work from starving the lower. It counts, for each of the lower
// priorities, the jobs of higher priority since its own last job. Each table and each source has one.
type Turns struct {
	Normal int `json:"normal,omitzero"`
	Low    int `json:"low,omitzero"`
}

// owed returns a priority below top that is owed a job, or top if none is.
func (t Turns) owed(top Priority) Priority {
	switch {
	case top > Low && t.Low >= jobsPerTurn:
		return Low
	case top > Normal && t.Normal >= jobsPerTurn:
		return Normal
	default:
		return top
	}
}

// took counts a job.
func (t *Turns) took(p Priority) {
	if p > Normal {
		t.Normal++
	}
	t.Low++
	t.settle(p)
}

// settle notes that a priority has had its turn, or had no use for it.
func (t *Turns) settle(p Priority) {
	switch p {
	case Normal:
		t.Normal = 0
	case Low:
		t.Low = 0
	case High:
	}
}

// nextTable chooses among a source's waiting tables, which are in order.
//
// A source and a table each give turns to lower work, but at most one such job may start ahead of a
// request. So the source gives none while the first table has just been overtaken, or is about to be.
func (s *Source) nextTable(waiting []*Table) *Table {
	next := waiting[0]
	for _, p := range []Priority{Normal, Low} {
		if !slices.ContainsFunc(waiting, func(t *Table) bool { return t.Priority == p }) {
			s.Turns.settle(p)
		}
	}
	owed, tableGivesTurn := s.Turns.owed(next.Priority), next.Turns.owed(next.Priority) < next.Priority
	if owed < next.Priority && !next.Overtaken && !tableGivesTurn {
		next.Overtaken = true
		next = waiting[slices.IndexFunc(waiting, func(t *Table) bool { return t.Priority == owed })]
	}
	s.Turns.took(next.Priority)
	return next
}

// nextRequests returns the ready requests of the priority whose turn it is on a table, the longest
// waiting first, and reports whether they overtake others. A job has one priority, so that lower
// work never makes an urgent job longer.
func (d *decision) nextRequests(t *Table) (ready []*Request, runs priorRuns, overtaking bool) {
	ready, runs = d.selectReady(d.Queue(KeyOf(t.Target), MaxMembers))
	if len(ready) == 0 || ready[0].QueuePriority() < t.Priority { // The slot was given for a request that has left.
		return nil, nil, false
	}
	top := ready[0].QueuePriority()
	for owed := t.Turns.owed(top); owed != top && !t.Overtaken; owed = t.Turns.owed(top) {
		lower, lowerRuns := d.selectReady(d.QueueOf(KeyOf(t.Target), owed, MaxMembers))
		lower = withPriority(lower, owed)
		if len(lower) > 0 {
			return lower, lowerRuns, true
		}
		t.Turns.settle(owed)
	}
	return withPriority(ready, top), runs, false
}
