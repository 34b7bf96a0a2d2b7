package backfill

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// Command is a delivery's message, checked as far as is possible without Datastream.
type Command struct {
	MessageID   string
	PublishedAt time.Time
	// Control is true if the message came by the control topic.
	Control bool

	// Refusal is set if the message is bad. The other fields then hold what could be made
	// out, each within its limits; Action is empty if it was not one of the five.
	Refusal *Refusal

	Action events.Action
	// ID is the request's, with its default applied. For the other actions it is as written.
	ID    string
	Batch string
	// BatchSize is 0, and Priority empty, unless the message gave them.
	BatchSize int
	Priority  events.Priority
	Asker     Asker

	// Ref is the table of a backfill, or the stream or table of a pause or resume.
	Ref datastream.Ref
	// Tables holds names and patterns, and RetryOf an ID. Each stands in for Ref's table.
	Tables  []string
	RetryOf string

	// Anonymous is true if ID is the Pub/Sub message's, for want of any other.
	Anonymous bool
	// Rows is the filter as it was written, and Plan is Rows compiled. Both are zero if Full,
	// RetryOf or Refusal is set.
	Rows  filter.Spec
	Plan  filter.Plan
	Full  bool
	Force bool
	// Verify is nil unless the message gave it.
	Verify *bool
	Labels map[string]string
	// ObservedAt and ExpiresAt are as written, or zero.
	ObservedAt, ExpiresAt time.Time

	// Source is a connection profile's full name, or its bare ID, which stands for any location.
	Source string
	Stop   bool
}

// Asker says who sent a message, and why, in the message's own words.
type Asker struct {
	RequestedBy string `json:"requestedBy,omitzero"`
	Note        string `json:"note,omitzero"`
}

// IsRequest reports whether the message is answered as a backfill request. One that cannot be
// made out is, unless it came by the control topic and names no table.
func (c Command) IsRequest() bool {
	if c.Refusal != nil && c.Control && c.Ref.Table == "" && c.Ref.Object == "" && len(c.Tables) == 0 && c.RetryOf == "" {
		return false
	}
	return c.Action == events.ActionBackfill || c.Action == ""
}

// String describes the command for an error message.
func (c Command) String() string {
	return fmt.Sprintf("the %s %q", cmp.Or(c.Action, "message"), cmp.Or(c.ID, c.Batch, c.MessageID))
}

// origin is the same for all deliveries of one message. Its ID is not enough: that is unique only
// within a topic.
func (c Command) origin() string {
	return Hash(c.MessageID, c.PublishedAt.UTC().Format(time.RFC3339Nano), string(c.Action))
}

// Digest stands for the table, as written, and the rows. It is empty for a refused message.
func (c Command) Digest() string {
	switch {
	case c.Refusal != nil:
		return ""
	case c.RetryOf != "":
		return Hash("retry", c.RetryOf)
	case len(c.Tables) > 0:
		return Hash(digest(c.Ref, c.rowsDigest()), Hash(slices.Sorted(slices.Values(c.Tables))...))
	default:
		return digest(c.Ref, c.rowsDigest())
	}
}

// rowsDigest stands for the rows, in whichever table.
func (c Command) rowsDigest() []string {
	return append([]string{c.Plan.Digest}, c.Rows.RangeColumns...)
}

func digest(ref datastream.Ref, rows []string) string {
	return Hash(append([]string{ref.Stream, ref.Table, ref.Object}, rows...)...)
}
