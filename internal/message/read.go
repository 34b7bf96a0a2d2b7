// Package message turns the data of a Pub/Sub message into a command, or into a refusal.
//
// It is strict, because a field that is ignored widens a backfill or a pause. A refusal names
// the field and the cause, and never a value from the filter.
package message

import (
	"cmp"
	"time"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/filter"
)

// Delivery is one Pub/Sub message as it arrived.
type Delivery struct {
	ID          string
	PublishedAt time.Time
	// Control is true if the message came by the control topic.
	Control    bool
	Attributes map[string]string
	Data       []byte
	// TooLarge is true if the data was over the limit. Data then holds at most its beginning.
	TooLarge bool
}

// Options are the settings that reading depends on.
type Options struct {
	// Project completes the names that give none.
	Project        string
	MaxFilterBytes int
}

// Read checks a delivery as far as is possible without the operator's rules and Datastream.
// It never fails: a bad message gives a command with a Refusal, and with whatever could be made
// out of who sent it.
func Read(d Delivery, opts Options) backfill.Command { return Parse(d, opts).Compile() }

// Parsed is a message whose filter is yet to be compiled. Compiling can take far more memory than
// the message does, so a server may want to wait between the two halves of [Read].
type Parsed struct{ command backfill.Command }

// Parse is the first half of [Read].
func Parse(d Delivery, opts Options) Parsed {
	wrapped, refused := unwrap(d)
	m, refused := decode(wrapped.data, refused)
	c := newCommand(d, m)
	var badName, badID *refusal
	c.Ref, c.Source, badName = locate(m, opts.Project)
	if c.ID == "" && (c.Action == events.ActionBackfill || c.Action == "") {
		c.ID, c.Anonymous, badID = defaultID(wrapped.id, d.ID)
	}
	c.Refusal = cmp.Or(refused, badID, badName, checkRequired(c))
	if c.Refusal == nil && c.Action == events.ActionBackfill && c.RetryOf == "" {
		c.Rows, c.Refusal = rows(m, d, opts)
	}
	c.Full = m.Full && c.Refusal == nil
	return Parsed{c}
}

func (p Parsed) hasFilter() bool {
	return p.command.Action == events.ActionBackfill && p.command.Refusal == nil && !p.command.Full &&
		p.command.RetryOf == ""
}

// Memory returns an upper estimate of the bytes that [Parsed.Compile] takes. It is 0 if the
// message has no filter, or is already refused.
func (p Parsed) Memory() int64 {
	if !p.hasFilter() {
		return 0
	}
	return p.command.Rows.Memory()
}

// Compile is the second half of [Read].
func (p Parsed) Compile() backfill.Command {
	c := p.command
	if !p.hasFilter() {
		return c
	}
	var err error
	c.Plan, err = filter.Compile(c.Rows)
	if err != nil {
		c.Rows, c.Refusal = filter.Spec{}, badFilter(err)
	}
	return c
}

func newCommand(d Delivery, m events.Message) backfill.Command {
	action := cmp.Or(m.Action, events.ActionBackfill)
	if action == unknownAction {
		action = ""
	}
	return backfill.Command{
		MessageID: d.ID, PublishedAt: d.PublishedAt, Control: d.Control,
		Action: action, ID: m.ID, Batch: m.Batch, Labels: m.Labels,
		Force: m.Force, Verify: m.Verify, ObservedAt: m.ObservedAt, ExpiresAt: m.ExpiresAt,
		Tables: m.Tables, RetryOf: m.RetryOf, BatchSize: m.BatchSize, Priority: m.Priority,
		Stop: m.Stop, Asker: backfill.Asker{RequestedBy: m.RequestedBy, Note: m.Note},
	}
}

func defaultID(eventID, messageID string) (id string, anonymous bool, r *refusal) {
	switch {
	case eventID == "":
		return messageID, true, nil
	case len(eventID) > events.MaxIDBytes:
		return messageID, true,
			overLimit("%s's id is over %d bytes: shorten it, or give the message an id", envelopePath, events.MaxIDBytes)
	case !utf8.ValidString(eventID):
		return messageID, true, invalid("%s's id is not valid Unicode", envelopePath)
	default:
		return eventID, false, nil
	}
}

func checkRequired(c backfill.Command) *refusal {
	switch {
	case c.Action == events.ActionCancel && (c.ID == "") == (c.Batch == ""):
		return invalid("a cancel needs exactly one of id and batch")
	case c.Action != events.ActionBackfill || c.RetryOf != "":
		return nil
	case c.Ref.Stream == "":
		return invalid("stream is missing: give stream and table, or an object's full name")
	case c.Ref.Table == "" && c.Ref.Object == "" && len(c.Tables) == 0:
		return invalid("table is missing: give table, tables or object")
	default:
		return nil
	}
}
