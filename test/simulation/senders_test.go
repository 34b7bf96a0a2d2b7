package simulation

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/message"
)

// envelope is a published message, and what has become of its deliveries.
type envelope struct {
	backfill.Command
	// begunAt is when it was first delivered, and ackedAt when it was first acknowledged.
	begunAt, ackedAt time.Time
}

// publish delivers a message until it is acknowledged, as Pub/Sub does.
func (w *world) publish(m events.Message, acknowledged func()) *envelope {
	data, err := json.Marshal(m)
	if err != nil {
		panic(err)
	}
	w.messages++
	control := m.Action == events.ActionPause || m.Action == events.ActionResume || m.Action == events.ActionTick
	e := &envelope{Command: message.Read(
		message.Delivery{ID: fmt.Sprint("m", w.messages), PublishedAt: w.now, Control: control, Data: data},
		message.Options{Project: "acme", MaxFilterBytes: w.settings.MaxFilterBytes},
	)}
	w.tracef("%s is published: %.200s", e.MessageID, data)
	w.deliver(e, acknowledged)
	return e
}

func (w *world) deliver(e *envelope, acknowledged func()) {
	delay := w.upTo(20 * time.Millisecond)
	if w.chance(w.faults.lateDelivery) {
		delay = w.upTo(time.Minute)
	}
	if w.chance(w.faults.doubledDelivery) {
		w.after(pick(w, 0, w.upTo(time.Minute)), func() { w.deliver(e, acknowledged) })
	}
	w.after(delay, func() {
		if e.begunAt.IsZero() {
			e.begunAt = w.now
		}
		pick(w, w.instances...).handle(e.Command, func(ok bool) {
			switch {
			case !ok:
				w.after(10*time.Second, func() { w.deliver(e, acknowledged) })
			case e.ackedAt.IsZero():
				e.ackedAt = w.now
				acknowledged()
			}
		})
	})
}

func (w *world) tickEveryMinute() {
	if !w.chance(w.faults.missedTick) {
		w.publish(events.Message{Action: events.ActionTick}, func() {})
	}
	w.after(time.Minute, w.tickEveryMinute)
}

// ask publishes a request for some rows of a table.
func (w *world) ask(t *table, rows rowSet, m events.Message) *request {
	m.Stream = t.stream.Name
	if m.Table == "" {
		m.Table = t.Table
	}
	r := &request{table: t, rows: rows, message: m, seenAt: m.ObservedAt}
	r.envelope = w.publish(m, func() { w.acknowledged(r) })
	switch {
	case !r.seenAt.IsZero():
	case m.ID == "":
		r.seenAt = w.now.Add(-w.settings.DedupeWindow)
	default:
		r.seenAt = w.now
	}
	w.expect(r)
	return r
}

// expect enters a request in the ledger.
func (w *world) expect(r *request) {
	r.events = map[int]events.Request{}
	w.requests, r.table.requests, w.byID[r.ID] = append(w.requests, r), append(r.table.requests, r), r
}

// freshKeys returns every other one of some rows that nobody has asked for.
func (t *table) freshKeys(n int) (rowSet, *events.Keys) {
	keys, ids := &events.Keys{Columns: []string{"id"}}, make([]int, n)
	for i := range ids {
		t.rowsTaken += 2
		ids[i] = t.rowsTaken
		keys.Values = append(keys.Values, []events.Value{events.Int(int64(ids[i]))})
	}
	return rowsOf(ids...), keys
}

const rangeStep = 10

// freshRange returns a range of rows that nobody has asked for.
func (t *table) freshRange(steps int) (rowSet, *events.Range) {
	from := t.rowsTaken + 2
	t.rowsTaken = from + rangeStep*steps
	return rowsBelow(t.rowsTaken).minus(rowsBelow(from)),
		&events.Range{
			Column: "id", From: events.Int(int64(from)), To: events.Int(int64(t.rowsTaken)), Step: events.Int(rangeStep),
		}
}
