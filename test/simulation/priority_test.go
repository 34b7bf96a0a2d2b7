package simulation

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

// Whether a request could run is not to be seen from outside. So this check, alone, reads from the
// commits which requests and tables are waiting.

// waiter is an urgent request in its table's queue, or a table in its source's for such a request.
type waiter struct {
	// place is its value in the queue's index, and since is when that was stored.
	place  string
	since  time.Time
	passed int
}

func (w *world) somePriority() events.Priority {
	return pick(w, events.PriorityHigh, events.PriorityLow, "", "")
}

// notePlaces follows the queues through a commit.
func (w *world) notePlaces(writes []store.Write, by *task) {
	if w.urgent == nil {
		return
	}
	for _, write := range writes {
		was := w.urgent[write.Key]
		if write.Key.Kind == store.Tables && was == nil && bytes.Contains(write.Data, []byte(`"phase":"preparing"`)) &&
			w.waitingTables[write.Key] {
			w.slotGivenAhead(write.Key, by)
		}
		w.waitingTables[write.Key] = write.Key.Kind == store.Tables && write.Index.Queue != ""
		_, place, urgent := strings.Cut(write.Index.Queue, "/1/")
		switch {
		case !urgent || write.Key.Kind == store.Requests && !bytes.Contains(write.Data, []byte(`"phase":"queued"`)):
			delete(w.urgent, write.Key)
		case was == nil || was.place != place:
			w.urgent[write.Key] = &waiter{place: place, since: w.now}
		}
		if was != nil && w.urgent[write.Key] != was { // Another is the oldest now.
			for key, other := range w.urgent {
				if key.Kind == write.Key.Kind {
					other.passed = 0
				}
			}
		}
	}
}

// pass counts a job or a slot against an urgent waiter that was there before its decision began.
func (w *world) pass(key store.Key, by *task, name string) {
	if waiter := w.urgent[key]; waiter != nil && waiter.since.Before(by.began) && key != w.damaged {
		waiter.passed++
		w.require(waiter.passed <= 1, 7, "a second job of lower priority goes ahead of %s", name)
	}
}

// slotGivenAhead checks a slot that a table without urgent work was given. Tables of other streams,
// and those that a pause names, may be unable to run.
func (w *world) slotGivenAhead(key store.Key, by *task) {
	given := w.tables[slices.IndexFunc(w.tables, func(t *table) bool { return backfill.KeyOf(t.Target) == key.ID })]
	for _, t := range w.tables {
		if t.stream == given.stream &&
			!slices.ContainsFunc(w.pauses, func(p *pause) bool { return p.message.Table == t.Table }) {
			w.pass(store.Key{Kind: store.Tables, ID: backfill.KeyOf(t.Target)}, by, t.Table)
		}
	}
}

// jobStartsAhead checks a job against the urgent requests on its table, but for those that may be
// waiting for another's job.
func (w *world) jobStartsAhead(t *table, rows rowSet, full bool, by *task) {
	urgent := func(r *request) bool { return r.message.Priority == events.PriorityHigh }
	if slices.ContainsFunc(t.requests,
		func(r *request) bool { return urgent(r) && !r.rows.and(rows).empty() && r.message.Full == full }) {
		return
	}
	for _, r := range t.requests {
		if urgent(r) && !r.message.Full && t.askers(r, r.rows.first()) == 1 {
			w.pass(r.key(), by, r.ID)
		}
	}
}
