package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

// group is some requests that are owed a batch's event: those of a message with tables, which is
// their parent, or those that gave a batchSize.
type group struct {
	name     string
	parent   *request
	members  []*request
	finished *events.Batch
}

// someSizedBatch publishes a batch that gives its size. It uses a name again if it can.
func (w *world) someSizedBatch() {
	g := &group{name: fmt.Sprint("sized", len(w.groups))}
	if i := slices.IndexFunc(w.groups,
		func(g *group) bool { return g.parent == nil && w.groupNamed(g.name).finished != nil }); i >= 0 {
		g.name = w.groups[i].name
	}
	w.groups = append(w.groups, g)
	for size := 1 + w.IntN(4); len(g.members) < size; {
		t, m := w.someTable(), events.Message{
			ID: fmt.Sprint("r", len(w.requests)), Batch: g.name, BatchSize: size, Priority: w.somePriority(),
		}
		rows := rowsOf()
		m.Where = "1 = 1"
		if w.chance(0.85) {
			m.Where = ""
			rows, m.Keys = t.freshKeys(1)
		}
		r := w.ask(t, rows, m)
		r.message.ID = "" // If it were rejected and sent again, it could begin another round.
		g.members = append(g.members, r)
	}
}

// someTables publishes a message for both tables of the first stream.
func (w *world) someTables() {
	first, second := w.tables[0], w.tables[1]
	m := events.Message{ID: fmt.Sprint("r", len(w.requests)), Priority: w.somePriority(), Verify: w.someVerify()}
	m.Tables = pick(w, []string{"shop.*"}, []string{"*s", "SHOP.ORDERS"}, []string{first.Table, second.Table, "no.such"})
	if w.chance(0.1) {
		m.ExpiresAt = w.now.Add(w.upTo(stormLength / 2))
	}
	first.rowsTaken = max(first.rowsTaken, second.rowsTaken)
	w.askTables(w.tables[:2], m, 1+w.IntN(2))
}

// askTables publishes a message that matches some tables, for rows that are fresh in the first.
func (w *world) askTables(tables []*table, m events.Message, parts int) *group {
	first := tables[0]
	rows, span := first.freshRange(parts)
	m.Stream, m.Range, m.RangeColumns = first.stream.Name, new(*span), []string{"id", "absent"}
	m.Range.Column = ""

	g := &group{name: m.ID, parent: &request{table: first, events: map[int]events.Request{}}}
	g.parent.group, g.parent.envelope = g, w.publish(m, func() { w.acknowledged(g.parent) })
	w.requests, w.byID[m.ID], w.groups = append(w.requests, g.parent), g.parent, append(w.groups, g)
	expect := func(name string, t *table, rows rowSet, asked events.Message) {
		sent := *g.parent.envelope
		sent.ID, sent.Batch, sent.ackedAt = backfill.TableRequestID(m.ID, name), m.ID, w.now
		g.members = append(g.members, &request{
			envelope: &sent, message: asked, table: t, rows: rows, seenAt: w.now, group: g,
		})
		w.expect(g.members[len(g.members)-1])
	}
	for _, t := range tables {
		t.rowsTaken = first.rowsTaken
		expect(t.Table, t, rows, events.Message{Range: span, Priority: m.Priority, Verify: m.Verify})
	}
	if slices.Contains(m.Tables, "no.such") {
		expect("no.such", first, rowsOf(0), events.Message{Where: "id = 0"})
	}
	return g
}

// groupNamed returns the latest group with a name.
func (w *world) groupNamed(name string) *group {
	for _, g := range slices.Backward(w.groups) {
		if g.name == name {
			return g
		}
	}
	return nil
}

func (w *world) batchFinished(b *events.Batch) {
	g := w.groupNamed(b.ID)
	w.require(g != nil && g.finished == nil, 6, "the batch %s finishes once too often", b.ID)
	if g != nil {
		g.finished = b
	}
}

// dissolved reports whether a message with tables ended before it made any request.
func (g *group) dissolved() bool {
	return g != nil && g.parent != nil && g.parent.final.Final && g.parent.final.Progress.Total == 0
}

// impaired reports whether a request of a group has a fault of its own, which holds the group up.
func (w *world) impaired(g *group) bool {
	return slices.ContainsFunc(g.members, w.faulty) ||
		g.parent != nil && w.damaged == records.RequestKey(backfill.RequestKey(g.name))
}

// checkGroup holds what was said of a group against its members' own events.
func (w *world) checkGroup(g *group) {
	if g.dissolved() || w.impaired(g) {
		return
	}
	states := map[events.State]int{}
	for _, r := range g.members {
		states[r.final.State]++
	}
	w.require(g.finished != nil && maps.Equal(g.finished.States, states), 6,
		"the batch %s finished with %v, but its requests with %v", g.name, g.finished, states)
	if completed := states[events.StateCompleted]; g.parent != nil {
		final := g.parent.final
		w.require(final.Progress == events.Progress{Done: completed, Total: len(g.members)} &&
			(final.State == events.StateCompleted) == (completed == len(g.members)),
			5, "%s is %s with %v, but its requests are %v", g.name, final.State, final.Progress, states)
	}
}
