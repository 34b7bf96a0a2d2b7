// Package status answers questions about stored work. It never writes.
package status

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// PageSize is how many requests are read in one call.
const PageSize = 200

// Reader reads a store. It may be used from any goroutine.
type Reader struct {
	Store store.Store
	Now   func() time.Time
	Log   *slog.Logger
}

func (r Reader) view(ctx context.Context) *records.Tx { return records.View(ctx, r.Store, r.Log) }

func (r Reader) describe(tx *records.Tx, request *backfill.Request) events.Request {
	return backfill.Status(backfill.Rules{Now: r.Now()}, tx, request)
}

// Detail is all that there is to tell of a request.
type Detail struct {
	events.Request
	// Timeline sums up the request's events. Of a long one, it has the first and the last, and
	// TimelineOmitted counts the rest.
	Timeline        []Step `json:"timeline"`
	TimelineOmitted int    `json:"timelineOmitted,omitempty"`
	// Filter is the start of the first part's filter. It holds the filter's values.
	Filter string `json:"filter,omitempty"`
	Full   bool   `json:"full,omitempty"`
	// NotBefore is when a retry or a cool-down ends.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// MessageID is that of the Pub/Sub message that made the request.
	MessageID   string    `json:"messageId"`
	PublishedAt time.Time `json:"publishedAt"`
	// Part is the start of the filter that a job is reading, and RunningSince when that job was started.
	// Part holds the filter's values.
	Part         string    `json:"part,omitempty"`
	RunningSince time.Time `json:"runningSince,omitzero"`
	// Retryable is true if a retry would be accepted, and Retries has the IDs of the latest that were.
	Retryable bool     `json:"retryable,omitempty"`
	Retries   []string `json:"retries,omitempty"`
	// Verify is true if the destination is to be checked after the last job.
	Verify bool `json:"verify,omitempty"`
	// ErrorsHoldValues is true if an earlier release stored the errors, with any values that they quote.
	ErrorsHoldValues bool `json:"-"`
}

// Step is one event in short.
type Step struct {
	Sequence int           `json:"sequence"`
	Time     time.Time     `json:"time"`
	State    events.State  `json:"state"`
	Reason   events.Reason `json:"reason,omitempty"`
	Done     int           `json:"done,omitempty"`
}

// Request returns the data of a request's latest event, with the reason that holds now.
func (r Reader) Request(ctx context.Context, id string) (events.Request, bool, error) {
	detail, found, err := r.Detail(ctx, id)
	return detail.Request, found, err
}

// Detail is Request with the request's history and filter.
func (r Reader) Detail(ctx context.Context, id string) (Detail, bool, error) {
	return r.detail(r.view(ctx), id)
}

// Details returns those of the requests that are stored, by ID.
func (r Reader) Details(ctx context.Context, ids []string) (map[string]Detail, error) {
	all := map[string]Detail{}
	for page := range slices.Chunk(ids, PageSize) {
		found, err := r.details(r.view(ctx), page)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}

func (r Reader) details(tx *records.Tx, ids []string) (map[string]Detail, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = backfill.RequestKey(id)
	}
	tx.Requests(keys) // It reads them all in one call.
	found := map[string]Detail{}
	for _, id := range ids {
		detail, stored, err := r.detail(tx, id)
		if err != nil {
			return nil, err
		} else if stored {
			found[id] = detail
		}
	}
	return found, nil
}

func (r Reader) detail(tx *records.Tx, id string) (Detail, bool, error) {
	key := backfill.RequestKey(id)
	request := tx.Request(key)
	if request == nil || !request.RememberedAt(r.Now()) {
		return Detail{}, false, tx.Why(records.RequestKey(key))
	}
	detail := Detail{
		Request: r.describe(tx, request), TimelineOmitted: request.Outbox.Latest().Sequence - len(request.Outbox.Timeline),
		Filter: request.Work.Preview, Full: request.Work.Full, MessageID: request.Message, PublishedAt: request.PublishedAt,
		Retryable: request.WhyNoRetry() == "", Retries: request.Retries, Verify: request.Verify,
	}
	detail.ErrorsHoldValues = slices.ContainsFunc(request.Errors, func(e datastream.ErrorDetail) bool {
		return !e.Redacted
	})
	if request.Phase == backfill.Running {
		detail.Part, detail.RunningSince = request.Work.PartPreview(), request.TriedAt
	}
	for _, step := range request.Outbox.Timeline {
		detail.Timeline = append(detail.Timeline, Step{step.Sequence, step.Time, step.State, step.Reason, step.Done})
	}
	if request.Why != "" {
		detail.NotBefore = request.WakeAt
	}
	return detail, tx.Err() == nil, tx.Err()
}
