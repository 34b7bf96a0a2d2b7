package backfill

import (
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	// maxPauses bounds the pauses in force, and as many lifted ones are remembered.
	maxPauses = 100
	// sparePauses are kept for pauses of everything.
	sparePauses = 10
	// liftedMemory is as long as Pub/Sub can hold a pause that its resume has overtaken.
	liftedMemory = 31 * 24 * time.Hour
)

// Pauses is the record of all pauses. Every start reads it, and only control messages write it.
type Pauses struct {
	All   []Pause `json:"pauses,omitempty"`
	Extra Extra   `json:",embed"`
}

// Pause is a pause in force, or the memory of its resume.
type Pause struct {
	ID string `json:"id"`
	Scope
	Stop bool `json:"stop,omitzero"`
	Asker
	// Since is the publish time of the pause, or of its resume.
	Since   time.Time `json:"since"`
	Drained bool      `json:"drained,omitzero"`
	// Named is true if a message gave the ID. Only a pause without one is lifted by its scope.
	Named  bool `json:"named,omitzero"`
	Lifted bool `json:"lifted,omitzero"`
	// Message is the ID of the Pub/Sub message, and Sequence counts the events.
	Message  string `json:"message"`
	Sequence int    `json:"sequence"`
	Extra    Extra  `json:",embed"`
}

// InForce returns the pauses that are not lifted.
func (all *Pauses) InForce() []events.Pause {
	pauses := []events.Pause{}
	for _, p := range all.All {
		if !p.Lifted {
			pauses = append(pauses, events.Pause{
				ID: p.ID, Scope: events.Scope(p.Scope), Stop: p.Stop, Since: p.Since, Drained: p.Drained,
				RequestedBy: p.RequestedBy, Note: p.Note,
			})
		}
	}
	return pauses
}

func (all *Pauses) count(match func(Pause) bool) (n int) {
	for _, p := range all.All {
		if !p.Lifted && match(p) {
			n++
		}
	}
	return n
}

func (all *Pauses) covers(t datastream.Target) bool {
	return all.count(func(p Pause) bool { return p.Holds(t) }) > 0
}

func (all *Pauses) stops(t datastream.Target) bool {
	return all.count(func(p Pause) bool { return p.Stop && p.Holds(t) }) > 0
}

func (all *Pauses) draining() bool { return all.count(func(p Pause) bool { return !p.Drained }) > 0 }

// onSingleTables is about how many tables of a running stream can be paused, and so must be read
// past in its slot queue.
func (all *Pauses) onSingleTables() int {
	return all.count(func(p Pause) bool { return p.Table != "" || p.Object != "" })
}

// paused reports whether a table is known to be paused.
func (d *decision) paused(t datastream.Target) bool {
	pauses := d.Pauses()
	return pauses != nil && pauses.covers(t)
}

// pause stores a pause, unless a later message has superseded it, and returns its event.
func (x Rules) pause(all *Pauses, c Command, at located) ([]events.Event, *Refusal) {
	if at.refusal != nil {
		return nil, at.refusal
	}
	p := all.find(c.ID, at.scope)
	if p != nil && c.PublishedAt.Before(p.Since) {
		return nil, nil
	}
	room := maxPauses - len(all.InForce())
	if at.scope == (Scope{}) {
		room += sparePauses
	}
	if (p == nil || p.Lifted) && room <= 0 {
		return nil,
			refusef(events.ReasonLimitExceeded,
				"There are already %d pauses. Resume some, or send this one with the ID of one that it should replace.",
				len(all.InForce()))
	}
	p = all.replace(p, c, at.scope)
	p.Stop = c.Stop
	message := ""
	if at.unconfirmed {
		message = "The pause is in force, but Datastream could not confirm that its scope exists. Check the spelling."
	}
	return []events.Event{x.pauseEvent(p, events.TypePaused, message)}, nil
}

// resume lifts one pause, unless that was published as late or later, and returns its event.
// A resume that finds no pause is remembered, because it may have overtaken one.
func (x Rules) resume(all *Pauses, c Command, at located) ([]events.Event, *Refusal) {
	p := all.find(c.ID, at.scope)
	inForce := p != nil && !p.Lifted
	if at.refusal != nil && !inForce {
		return nil, at.refusal
	}
	if p != nil && !c.PublishedAt.After(p.Since) {
		return nil, nil
	}
	scope, message := at.scope, "No pause with this ID or scope was in force."
	if inForce {
		scope, message = p.Scope, ""
	}
	p = all.replace(p, c, scope)
	p.Lifted = true
	resumed := x.pauseEvent(p, events.TypeResumed, message)
	x.forgetLifted(all)
	return []events.Event{resumed}, nil
}

// find returns the pause with an ID, or else the unnamed one with a scope.
func (all *Pauses) find(id string, scope Scope) *Pause {
	i := slices.IndexFunc(all.All, func(p Pause) bool {
		if id != "" {
			return p.ID == id
		}
		return !p.Named && sameScope(p.Scope, scope)
	})
	if i < 0 {
		return nil
	}
	return &all.All[i]
}

// replace makes p, or a new pause if it is nil, that of a message.
func (all *Pauses) replace(p *Pause, c Command, scope Scope) *Pause {
	if p == nil {
		all.All = append(all.All, Pause{ID: pauseID(c.ID, scope), Named: c.ID != ""})
		p = &all.All[len(all.All)-1]
	}
	*p = Pause{
		ID: p.ID, Named: p.Named, Sequence: p.Sequence, Scope: scope, Asker: c.Asker,
		Since: c.PublishedAt, Message: c.MessageID,
	}
	return p
}

func (x Rules) forgetLifted(all *Pauses) {
	slices.SortStableFunc(all.All, func(a, b Pause) int { return a.Since.Compare(b.Since) })
	spare := len(all.All) - len(all.InForce()) - maxPauses
	all.All = slices.DeleteFunc(all.All, func(p Pause) bool {
		if !p.Lifted {
			return false
		}
		spare--
		return spare >= 0 || x.reached(p.Since.Add(liftedMemory))
	})
}

func (x Rules) pauseEvent(p *Pause, kind events.Type, message string) events.Event {
	p.Sequence++
	return events.Event{
		ID: Hash(p.ID, p.Message, strconv.Itoa(p.Sequence)), Type: kind, Time: x.Now,
		Control: &events.Control{
			ID: p.ID, Sequence: p.Sequence, Scope: events.Scope(p.Scope), Stop: p.Stop, Message: message,
			RequestedBy: p.RequestedBy, Note: p.Note,
		},
	}
}

// Drain stops the jobs that a pause asks to be stopped, and reports each pause that has no job left
// in its scope. It lists the slots after the pause was stored, so a table that takes one later sees
// the pause before its start call.
type Drain struct{}

// Subject implements Task.
func (Drain) Subject() string { return "pauses" }

func (Drain) decide(d *decision) {
	pauses := d.Pauses()
	if pauses == nil || !pauses.draining() {
		return
	}
	var slots []Slot
	sources, complete := d.Sources(true)
	for _, source := range sources {
		d.checkSlots(source)
		slots = append(slots, source.Slots...)
	}
	for _, slot := range slots {
		if pauses.stops(slot.Target) {
			d.follow(LaneWatch, ReconcileTable{KeyOf(slot.Target)})
		}
	}
	for i := range pauses.All {
		p := &pauses.All[i]
		if complete && !p.Lifted && !p.Drained &&
			!slices.ContainsFunc(slots, func(s Slot) bool { return p.Holds(s.Target) }) {
			p.Drained = true
			drained := d.pauseEvent(p, events.TypeDrained, "")
			d.keepEvents(drained.ID, "", drained)
		}
	}
}
