package client

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/message"
)

// Request is a message that the worker's own reader accepts.
type Request struct {
	Message events.Message
	Ref     datastream.Ref
	Rows    filter.Spec
	// Plan is Rows compiled without the table's columns, until a [Checker] has compiled them again.
	Plan filter.Plan
	// Only a [Checker] sets these. Matched is true for a table that it found for a message with tables.
	Matched  bool
	Warnings []events.Warning
	Refusal  *backfill.Refusal

	digest string
	// sliding is the range as it was given, if its bounds depend on the very moment.
	sliding *events.Range
}

// Read reads a message as the worker would at a time. A limit of zero is the default one.
// If the worker would reject the message, the error is its *backfill.Refusal.
func Read(m events.Message, now time.Time, maxFilterBytes int) (Request, error) {
	r, _, err := read(m, now, maxFilterBytes)
	return r, err
}

func read(m events.Message, now time.Time, maxFilterBytes int) (r Request, size int, err error) {
	data, err := json.Marshal(m)
	if err != nil {
		return r, 0, err
	}
	c := message.Read(
		message.Delivery{ID: "unsent", PublishedAt: now, Data: data, TooLarge: len(data) > events.MaxDataBytes},
		message.Options{MaxFilterBytes: cmp.Or(maxFilterBytes, config.Defaults().MaxFilterBytes)},
	)
	if c.Refusal != nil {
		return r, len(data), c.Refusal
	}
	// The full names leave nothing to the deployment's defaults.
	m.Stream, m.Object = c.Ref.Stream, c.Ref.Object
	m.Location, m.Project = "", ""
	return Request{Message: m, Ref: c.Ref, Rows: c.Rows, Plan: c.Plan, digest: c.Digest()}, len(data), nil
}

// Check returns the worker's refusal of a message of any action, such as a cancel.
func Check(m events.Message) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if c := message.Read(message.Delivery{ID: "unsent", Control: true, Data: data}, message.Options{}); c.Refusal != nil {
		return c.Refusal
	}
	return nil
}

// Keys counts the request's keys.
func (r Request) Keys() int {
	if r.Message.Keys == nil {
		return 0
	}
	return len(r.Message.Keys.Values)
}

// Uncut reports whether only the worker can tell the request's parts.
func (r Request) Uncut() bool {
	return r.Plan.NeedsColumns || r.Message.RetryOf != "" || len(r.Message.Tables) > 0
}

// Parts is 0 for a request that is refused, a retry, or one that cannot be cut until its columns are
// known. For a message with tables, it counts those of each table.
func (r Request) Parts() int {
	switch {
	case r.Refusal != nil || r.Plan.NeedsColumns || r.Message.RetryOf != "":
		return 0
	case r.Message.Full:
		return 1
	default:
		return r.Plan.Shape.Parts()
	}
}

// IDs returns the requests' IDs.
func IDs(requests []events.Request) (ids []string) {
	for _, r := range requests {
		ids = append(ids, r.ID)
	}
	return ids
}
