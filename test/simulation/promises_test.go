package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// ledger is what the promises are checked against. Only urgent and waitingTables come from the engine's records.
type ledger struct {
	messages int
	requests []*request
	byID     map[string]*request
	pauses   []*pause
	groups   []*group
	// These are the chances that a request which does not complete is retried, that a sender sends a
	// group, and that a request has verify.
	retryShare, groupShare, verifyShare float64
	// urgent holds the urgent requests and tables that wait, and waitingTables all the tables that do.
	urgent        map[store.Key]*waiter
	waitingTables map[store.Key]bool
	// events holds the JSON of each event, by its ID.
	events map[string]string

	// topicDown refuses every event, and denied every call to Datastream.
	topicDown, denied, wasDenied bool
	// lastMinute holds the times of the latest calls to Datastream.
	lastMinute []time.Time
	// flaky is true if a start may have been refused for a cause that no read then showed.
	flaky bool
	// hadFaults is true if anything may have held a query up.
	hadFaults bool
	// stuck is true if the last stream never runs, and damaged is the record that cannot be read.
	stuck   bool
	damaged store.Key
	used    usage
}

// usage counts operations as Google bills them.
type usage struct {
	reads, writes, queries, calls, events int
	// Of the calls to Datastream, some are look-ups, and some are refused for the quota.
	lookUps, refused int
	// busy is the time that deliveries took.
	busy time.Duration
}

type request struct {
	*envelope
	message events.Message
	table   *table
	rows    rowSet
	seenAt  time.Time
	cancels []*envelope
	// retries is the request that this one retries. group is set for a message with tables, and for its requests.
	retries *request
	group   *group
	// events holds the published events by sequence, and final the last.
	events  map[int]events.Request
	final   events.Request
	endedAt time.Time
}

func (r *request) key() store.Key { return records.RequestKey(backfill.RequestKey(r.ID)) }

type pause struct {
	message       events.Message
	pause, resume *envelope
}

func (p *pause) covers(t *table) bool {
	m := p.message
	return (m.Source == "" || m.Source == t.Stream.Source) && (m.Stream == "" || m.Stream == t.Stream.Name) &&
		(m.Table == "" || m.Table == t.Table)
}

func (p *pause) mayBeLifted() bool { return p.resume != nil && !p.resume.begunAt.IsZero() }

func (w *world) acknowledged(r *request) {
	found, err := w.store.Get(context.Background(), r.key())
	w.require(err == nil && found[0].Version != 0, 3, "%s was acknowledged but is not stored", r.ID)
}

func (w *world) committed(writes []store.Write) {
	w.used.writes += len(writes)
	for _, write := range writes {
		w.writtenAt[write.Key] = w.now
		w.require(write.Key != w.damaged, 8, "the unreadable record %v was overwritten", write.Key)
	}
}

func (w *world) startCalled(t *table, call datastream.StartCall, by *task) {
	w.tracef("%s starts %s: %.60s", by.name, t.Table, call.Filter)
	rows, wanted, fullWanted := selectRows(call.Filter), rowsOf(), false
	for _, r := range t.requests {
		if !r.final.Final || r.endedAt.After(by.committedAt) {
			fullWanted = fullWanted || r.message.Full
			if !r.message.Full {
				wanted = wanted.or(r.rows)
			}
		}
	}
	if call.Filter == "" {
		w.require(fullWanted && w.settings.AllowFull, 1, "%s is reloaded in full", t.Table)
	} else {
		extra := rows.minus(wanted)
		w.require(extra.empty(), 2, "a job on %s selects row %d, which nobody is waiting for", t.Table, extra.first())
	}
	w.jobStartsAhead(t, rows, call.Filter == "", by)
	for _, p := range w.pauses {
		stored := !p.pause.ackedAt.IsZero() && p.pause.ackedAt.Before(by.committedAt)
		w.require(!stored || p.mayBeLifted() ||
			!p.covers(t), 7, "a start on %s was decided during pause %s", t.Table, p.message.ID)
	}
}

func (w *world) startLanded(t *table) {
	w.require(!t.job().running() || !t.job().ours ||
		t.mimicked(), 4, "a start reached %s while our own job runs there", t.Table)
}

// mimicked reports whether an operator has started one of our filters. No read can tell such a
// job from ours.
func (t *table) mimicked() bool {
	return slices.ContainsFunc(t.jobs, func(j *job) bool { return !j.ours && t.mimics(j) })
}

func (t *table) mimics(stranger *job) bool {
	return stranger.manual && slices.ContainsFunc(t.requests, func(r *request) bool {
		return !r.rows.and(stranger.rows).empty() && r.message.Full == (stranger.filter == "")
	})
}

func (w *world) jobBegan(t *table) {
	running := 0
	for _, other := range w.tables {
		if j := other.job(); j.running() && j.ours && other.Stream.Source == t.Stream.Source && !other.mimicked() {
			running++
		}
	}
	w.require(running <= w.settings.MaxRunning.Default, 7, "%d of our jobs run on the source of %s", running, t.Table)
	for _, r := range t.requests {
		if again := r.rows.and(t.job().rows); !again.empty() && r.message.Full == (t.job().filter == "") {
			w.checkRepeat(t, r, again.first())
		}
	}
}

// checkRepeat allows a row one job for each request for it. A job that did not complete, or that
// a stranger's may have hidden, does not count.
func (w *world) checkRepeat(t *table, r *request, row int) {
	allowed := t.askers(r, row)
	for i, j := range t.jobs {
		hidden := i+1 < len(t.jobs) && !t.jobs[i+1].ours
		if j.ours && j.rows.has(row) && (j.filter == "") == r.message.Full &&
			(j.running() || j.state == datastream.JobCompleted && !hidden) {
			allowed--
		}
	}
	// Without an echo, a job whose start went unanswered cannot be known as ours, and is run again.
	w.require(allowed >= 0 || t.mimicked() || w.quirks.noEcho, 4, "row %d of %s is read again for %s", row, t.Table, r.ID)
}

// askers counts the requests like r that are for one of its rows.
func (t *table) askers(r *request, row int) (n int) {
	for _, other := range t.requests {
		if other.rows.has(row) && other.message.Full == r.message.Full {
			n++
		}
	}
	return n
}

func (w *world) stopCalled(t *table, read *job) {
	w.require(read != nil && (read.ours || t.mimics(read)), 7, "a job on %s is stopped that was not read as ours", t.Table)
}

func (w *world) stopLanded(t *table, meant *job) {
	j := t.job()
	w.require(j == meant || !j.ours || t.mimicked(), 7, "a stop on %s hit our next job", t.Table)
}

func (w *world) published(e events.Event) {
	w.used.events++
	text, err := json.Marshal(e)
	first, copied := w.events[e.ID]
	w.require(err == nil && (!copied || first == string(text)), 6, "two events share an ID:\n%s\n%s", first, text)
	w.events[e.ID] = string(text)
	if copied {
		return
	}
	if e.Control != nil {
		w.tracef("event: %s %s", e.Subject(), e.Type)
		w.checkControl(e)
		return
	}
	if e.Batch != nil {
		w.tracef("event: batch %s finished: %v", e.Batch.ID, e.Batch.States)
		w.batchFinished(e.Batch)
		return
	}
	data, r := *e.Request, w.byID[e.Request.ID]
	w.tracef("event: %s #%d %s %s %v", data.ID, data.Sequence, data.State, data.Reason, data.Progress)
	_, taken := r.events[data.Sequence]
	if e.Type == events.TypeConflict { // An ID whose record cannot be read counts as taken.
		w.require(r.group != nil && w.damaged == r.key(), 4, "a copy of %s was taken for a conflict", r.ID)
		return
	}
	w.require(!taken, 6, "%s has two events with sequence %d", r.ID, data.Sequence)
	r.events[data.Sequence] = data
	if data.Final {
		w.require(!r.final.Final || r.final.State == events.StateRejected ||
			data.State == events.StateRejected, 3, "%s ends twice", r.ID)
		if data.Sequence > r.final.Sequence {
			r.final, r.endedAt = data, w.now
		}
		w.checkFinal(r, data)
	}
}

func (w *world) checkControl(e events.Event) {
	w.require(e.Type != events.TypeControlRejected, 7, "a good control message was rejected: %s", e.Control.Message)
	for _, p := range w.pauses {
		if e.Type != events.TypeDrained || p.message.ID != e.Control.ID || p.mayBeLifted() {
			continue
		}
		for _, t := range w.tables {
			w.require(!p.covers(t) || !t.job().running() || !t.job().ours ||
				t.mimicked(), 7, "%s is drained while our job runs on %s", p.message.ID, t.Table)
		}
	}
}

func (w *world) checkFinal(r *request, final events.Request) {
	if r.group != nil && r.group.parent == r { // It is checked against its requests, at the end.
		w.require(final.State != events.StateRejected && (final.State != events.StateCancelled || len(r.cancels) > 0), 3,
			"%s is %s", r.ID, final.State)
		return
	}
	if r.retries != nil {
		w.checkRetry(r, final)
	}
	if final.State != events.StateCompleted && final.State != events.StateRejected && w.chance(w.retryShare) {
		w.after(w.upTo(time.Second), func() { w.someRetry(r) })
	}
	t := r.table
	switch final.State {
	case events.StateCompleted:
		unread := r.rows
		for _, j := range t.jobs {
			if j.state == datastream.JobCompleted && j.startedAt.After(r.seenAt) && (j.ours || t.mimics(j)) {
				unread = unread.minus(j.rows)
			}
		}
		w.require(unread.empty() &&
			!r.rows.empty(), 5, "%s is completed, but no job read row %d after its fault", r.ID, unread.first())
		w.checkVerification(r, final.Verification)
	case events.StateCancelled:
		alone := t.job().running() && t.job().ours && t.job().rows.minus(r.rows).empty() &&
			(t.job().filter == "") == r.message.Full
		w.require(len(r.cancels) > 0, 3, "%s is cancelled, but nobody asked", r.ID)
		w.require(!alone || t.askers(r, t.job().rows.first()) > 1 ||
			t.mimicked(), 7, "%s is cancelled while its job runs", r.ID)
	case events.StateExpired:
		w.require(!r.ExpiresAt.IsZero() && w.now.Add(maxSkew).After(r.ExpiresAt), 3, "%s expired early", r.ID)
	case events.StateStopped:
		w.require(slices.ContainsFunc(t.jobs, func(j *job) bool { return j.operatorStopped || !j.ours }), 3,
			"%s is stopped, but by no operator", r.ID)
	case events.StateFailed:
		w.require(r.rows.has(poisonRow) || w.mayFail(t), 8, "%s failed for another's fault", r.ID)
	}
}

// mayFail reports whether anything but a poisoned request has happened that can fail one.
func (w *world) mayFail(t *table) bool {
	return w.flaky || w.quirks.noEcho || slices.ContainsFunc(t.jobs, func(j *job) bool {
		return !j.ours || j.state == datastream.JobFailed && !j.rows.has(poisonRow)
	})
}

// faulty reports whether a request has a fault of its own that keeps it from ending.
func (w *world) faulty(r *request) bool {
	return w.stuck && r.table.stream == w.streams[2] || w.damaged == records.TableKey(backfill.KeyOf(r.table.Target)) ||
		w.damaged == r.key()
}

// excused reports whether a request need not end. A message with tables waits for all its requests,
// and they come from its record.
func (w *world) excused(r *request) bool {
	g := r.group
	return w.faulty(r) || g != nil &&
		(g.parent == r && w.impaired(g) || g.parent != r && (g.dissolved() || w.damaged == g.parent.key()))
}

// unfinished returns what is still to happen, if anything.
func (w *world) unfinished() error {
	for _, r := range w.requests {
		if !w.excused(r) && (r.ackedAt.IsZero() || !r.final.Final || len(r.events) < r.final.Sequence) {
			return fmt.Errorf("%s has not ended; its events are %v", r.ID, r.events)
		}
	}
	for _, p := range w.pauses {
		if p.pause.ackedAt.IsZero() || p.resume == nil || p.resume.ackedAt.IsZero() {
			return fmt.Errorf("pause %s has not ended", p.message.ID)
		}
	}
	held := w.stuck || w.damaged.Kind == store.Tables || slices.ContainsFunc(w.groups, w.impaired)
	for _, g := range w.groups {
		if g.finished == nil && !g.dissolved() && !w.impaired(g) {
			return fmt.Errorf("the batch %s has not finished", g.name)
		}
	}
	// A request that can be retried is due when its retention ends.
	retention := "timer/" + epoch.Add(w.settings.Retention-time.Hour).Format(time.RFC3339)
	for _, record := range w.store.All() {
		due := record.Index.Due
		idle := (due == "" || strings.HasPrefix(due, "timer/") && due > retention) && record.Index.Unsent == "" &&
			!strings.HasPrefix(record.Index.Queue, "source/busy")
		if !idle && !held && record.Key != w.damaged {
			return fmt.Errorf("%s is still due", w.describe([]store.Write{{Record: record}}))
		}
	}
	return nil
}

func (w *world) checkEnd() {
	err, promise := w.unfinished(), 3
	if w.stuck || w.damaged != (store.Key{}) {
		promise = 8
	}
	for _, r := range w.requests {
		for n := 1; n <= r.final.Sequence && !w.excused(r); n++ {
			e, ok := r.events[n]
			w.require(ok && e.PreviousState == r.events[n-1].State, 6, "%s lacks event %d, or the state before it", r.ID, n)
		}
		w.require(len(r.events) == r.final.Sequence || err != nil || w.excused(r), 3, "%s has an event after its last", r.ID)
	}
	w.require(err == nil, promise, "after the calm, %v", err)
	for _, g := range w.groups {
		w.checkGroup(g)
	}
}

// describe names the records of a commit.
func (w *world) describe(writes []store.Write) string {
	var names []string
	for _, write := range writes {
		name := strings.TrimSuffix(strings.TrimPrefix(string(write.Key.Kind), "backfiller_"), "s")
		if i := slices.IndexFunc(w.tables, func(t *table) bool { return backfill.KeyOf(t.Target) == write.Key.ID }); i >= 0 {
			name = w.tables[i].Table
		} else if i := slices.IndexFunc(w.requests,
			func(r *request) bool { return backfill.RequestKey(r.ID) == write.Key.ID }); i >= 0 {
			name = w.requests[i].ID
		} else if write.Key.Kind == store.Shared {
			name = write.Key.ID
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
