package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
)

const (
	stormLength = 4 * time.Minute
	// calmTicks is how many ticks all the work may take once the faults have stopped. It ends
	// before the first audit, which would hide a request that its table has overlooked.
	calmTicks = 45
)

// play runs one seed's story: a storm of requests and faults, and then a calm in which all must end.
func (w *world) play() error {
	defer w.shutDown()
	w.setUp()
	w.after(w.upTo(time.Minute), w.tickEveryMinute)
	for range 2 + w.IntN(4) {
		send := w.someRequests
		if w.chance(w.groupShare) {
			send = pick(w, w.someSizedBatch, w.someTables)
		}
		w.after(w.upTo(stormLength), send)
	}
	for range w.IntN(7) {
		w.after(w.upTo(stormLength),
			pick(w, w.somePause, w.someCancel, w.someOperator, w.someOperator, w.someOutage, w.someOutage, w.someWrongClock))
	}
	if w.chance(0.2) {
		w.after(w.upTo(stormLength), w.someDamage)
	}
	w.runFor(stormLength + time.Minute)
	w.tracef("the faults stop")
	w.faults, w.retryShare = faults{}, 0
	ticks := calmTicks
	if w.quirks.noEcho { // Each part may then run once for each attempt, and wait out the lease each time.
		ticks *= 2 * w.settings.MaxAttempts
	}
	for tick := 0; tick < ticks && w.broken == nil && w.unfinished() != nil; tick++ {
		w.runFor(time.Minute)
	}
	w.checkEnd()
	return w.broken
}

func (w *world) shutDown() {
	w.trace = nil
	for _, in := range w.instances {
		in.crash()
	}
}

func (w *world) setUp() {
	s := config.Defaults()
	s.MaxRunning.Default, s.MaxFilterBytes, s.AllowFull = pick(w, 1, 2, 3), pick(w, 256, 700), w.chance(0.3)
	s.Poll, s.Watch = pick(w, 5*time.Second, 10*time.Second), pick(w, 0, 20*time.Second, 50*time.Second)
	s.RetryDelay, s.Cooldown = 10*time.Second, pick(w, 0, 30*time.Second)
	s.SendsTicks, s.Discover = w.chance(0.5), w.chance(0.8)
	s.VerifyWait, w.staleness = pick(w, time.Minute, 4*time.Minute), pick(w, 0, 30*time.Second)
	// Most seeds leave each feature out. That keeps them quick, and lets the others be tried without it.
	w.settings, w.retryShare, w.groupShare, w.verifyShare = s, pick(w, 0, 0, 0.6), pick(w, 0, 0, 0.5), pick(w, 0, 0, 0.6)
	w.urgent, w.waitingTables = map[store.Key]*waiter{}, map[store.Key]bool{}

	some := func(p float64) float64 { return pick(w, 0, p/5, p) }
	w.faults = faults{
		crash: some(0.004), slow: some(0.02), hang: some(0.02), lostCall: some(0.03),
		lostReply: some(0.05), lateCall: some(0.03),
		doubledCall: some(0.03), staleRead: some(0.5), tornRead: some(0.5), quota: some(0.05), jobFails: some(0.2),
		missedTick: some(0.3), doubledDelivery: some(0.3), lateDelivery: some(0.3),
	}
	w.hadFaults = w.faults.crash+w.faults.slow+w.faults.hang+w.faults.lostCall+w.faults.lostReply+w.faults.lateCall+
		w.faults.jobFails+w.faults.missedTick > 0
	pace := pick(w, time.Second, 10*time.Second, 30*time.Second)
	w.quirks = quirks{
		startAtActive: w.chance(0.5), leftOverTimes: w.chance(0.5), reformatEcho: w.chance(0.5), noEcho: w.chance(0.15),
		refusePoison:   w.chance(0.5),
		maxFilterBytes: pick(w, 0, 0, 400), pageSize: pick(w, 1, 1000), busy: pick(w, datastream.Refused, datastream.Invalid),
		pending: func() time.Duration { return time.Millisecond + w.upTo(pace/2) },
		active:  func() time.Duration { return time.Millisecond + w.upTo(pace) },
	}
	// Without an echo, no read can tell a stranger's partial backfill from our full one.
	w.settings.AllowFull = s.AllowFull && !w.quirks.noEcho
	if w.chance(0.5) {
		w.services = realisticServices()
	}
	for range 2 + w.IntN(2) {
		w.addInstance(w.upTo(2*maxSkew) - maxSkew)
	}
	w.addStream("shop", "main", "orders", "items")
	w.addStream("crm", "main", "people")
	w.addStream("logs", "other", "visits").paused = w.chance(0.2) // If so, for good.
	w.stuck = w.streams[2].paused
}

func (w *world) someVerify() *bool {
	if w.chance(w.verifyShare) {
		return new(true)
	}
	return nil
}

func (w *world) someTable() *table {
	return w.tables[min(w.IntN(len(w.tables)), w.IntN(2*len(w.tables)))]
}

// someRequests publishes a burst on one table.
func (w *world) someRequests() {
	t := w.someTable()
	for range pick(w, 1, 1, 2, 5) {
		w.after(w.upTo(time.Second), func() { w.someRequest(t) })
	}
}

func (w *world) someRequest(t *table) {
	m := events.Message{
		ID: fmt.Sprint("r", len(w.requests)), Batch: pick(w, "", "a", "b"), Priority: w.somePriority(),
		Verify: w.someVerify(),
	}
	var rows rowSet
	switch kind := w.IntN(20); {
	case kind < 5 && len(t.requests) > 0: // The same rows again, or the very same request.
		earlier := pick(w, t.requests...).original()
		if w.chance(0.3) && earlier.message.ID != "" {
			w.publish(earlier.message, func() {})
			return
		}
		rows, m.Keys, m.Range, m.Full = earlier.rows, earlier.message.Keys, earlier.message.Range, earlier.message.Full
		m.Where, m.ID, m.Force = earlier.message.Where, pick(w, m.ID, ""), w.chance(0.2)
	case kind == 5:
		rows, m.Keys = t.freshKeys(60 + w.IntN(120))
	case kind == 6:
		rows, m.Range = t.freshRange(2 + w.IntN(2))
	case kind == 7:
		rows, m.Where = rowsOf(poisonRow), fmt.Sprint("id = ", poisonRow)
	case kind == 8:
		rows, m.Full = rowsBelow(tableRows), true
	case kind == 9:
		rows, m.Where = rowsOf(), pick(w, "", " ", "1 = 1", "id LIKE 1")
	case kind == 10:
		rows, m.Where, m.Table = rowsOf(0), "id = 0", "no.such"
	default:
		rows, m.Keys = t.freshKeys(1 + w.IntN(2))
	}
	if w.chance(0.2) {
		m.ObservedAt = w.now.Add(-w.upTo(time.Minute))
	}
	if w.chance(0.1) {
		m.ExpiresAt = w.now.Add(w.upTo(2 * time.Minute))
	}
	w.ask(t, rows, m)
}

func (w *world) somePause() {
	t := w.someTable()
	p := &pause{message: pick(w,
		events.Message{},
		events.Message{Source: t.Stream.Source},
		events.Message{Stream: t.Stream.Name},
		events.Message{Stream: t.Stream.Name, Table: t.Table},
	)}
	p.message.Action, p.message.ID, p.message.Stop = events.ActionPause, fmt.Sprint("p", len(w.pauses)), w.chance(0.7)
	p.pause, w.pauses = w.publish(p.message, func() {}), append(w.pauses, p)
	w.after(time.Millisecond+w.upTo(100*time.Second), func() {
		p.resume = w.publish(events.Message{Action: events.ActionResume, ID: p.message.ID}, func() {})
	})
}

func (w *world) someCancel() {
	if len(w.requests) == 0 {
		return
	}
	r := w.requests[max(w.IntN(len(w.requests)), w.IntN(len(w.requests)))]
	m := events.Message{Action: events.ActionCancel, ID: r.ID}
	if r.Batch != "" && w.chance(0.5) {
		m.ID, m.Batch = "", r.Batch
	}
	cancel := w.publish(m, func() {})
	for _, r := range w.requests {
		if r.ID == m.ID || m.Batch != "" && r.Batch == m.Batch || r.group != nil && r.group.name == m.ID+m.Batch {
			r.cancels = append(r.cancels, cancel)
		}
	}
}

// someOperator stops a table's job, or starts one as soon as the table is free, perhaps with the
// filter of the job before.
func (w *world) someOperator() {
	t, filter := w.someTable(), pick(w, "", "id = 1")
	if j := t.job(); j.running() && w.chance(0.6) {
		j.operatorStopped = true
		w.move(t, j, datastream.JobStopped)
		if w.chance(0.5) {
			return
		}
	}
	var try func()
	try = func() {
		j := t.job()
		if j.running() {
			w.after(w.upTo(2*time.Second), try)
			return
		}
		if j != nil && w.chance(0.3) {
			filter = j.filter
		}
		w.begin(t, &job{manual: filter != "" || w.chance(0.5), filter: filter})
	}
	w.after(time.Millisecond, try)
}

func (w *world) someOutage() {
	down := pick(w, &w.topicDown, &w.pubSub.hangs, &w.api.hangs, &w.bigQuery.hangs, &w.streams[0].paused, &w.denied)
	if down == &w.denied && w.wasDenied { // Two denials, with no call between them, look like one that lasts.
		return
	}
	*down, w.hadFaults = true, true
	w.wasDenied = w.wasDenied || w.denied
	w.tracef(
		"the events topic is down: %t, or hangs: %t; Datastream hangs: %t, or denies: %t; the first stream is paused: %t",
		w.topicDown, w.pubSub.hangs, w.api.hangs, w.denied, w.streams[0].paused)
	w.after(w.upTo(time.Minute), func() { *down = false })
}

// someWrongClock replaces an instance, for a minute, by one whose clock is an hour off.
func (w *world) someWrongClock() {
	in, wrongBy := pick(w, w.instances...), pick(w, time.Hour, -time.Hour)
	replace := func(by time.Duration) {
		in.skew += by
		w.tracef("%s's clock is off by %v", in.name, in.skew)
		in.crash()
	}
	replace(wrongBy)
	w.after(time.Minute, func() { replace(-wrongBy) })
}

// someDamage garbles one record, or makes it a newer release's.
func (w *world) someDamage() {
	all := slices.DeleteFunc(w.store.All(), func(r store.Record) bool {
		// A damaged table keeps its slot, and so would fill a cap of one.
		return r.Key.Kind != store.Requests && r.Key.Kind != store.Rows &&
			(r.Key.Kind != store.Tables || w.settings.MaxRunning.Default == 1)
	})
	if len(all) == 0 {
		return
	}
	record := pick(w, all...)
	record.Data = slices.Concat(record.Data[:len(record.Data)/2], []byte("?"))
	if w.chance(0.5) {
		record.Format++
	}
	if _, err := w.store.Commit(context.Background(), store.Write{Record: record}); err != nil {
		panic(err)
	}
	w.damaged = record.Key
	w.tracef("%s is damaged", w.describe([]store.Write{{Record: record}}))
}
