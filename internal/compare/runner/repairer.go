package runner

import (
	"context"
	"fmt"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// Repairs says how repairs are sent.
type Repairs struct {
	Client *client.Client
	// Message has what all their requests share. Their IDs begin with its Batch, which must be new.
	Message events.Message
	// MaxFilterBytes is the deployment's setting, or zero for the default.
	MaxFilterBytes int
}

// repairer is one table's [compare.Repairer].
type repairer struct {
	*Runner
	table   *Table
	tracked client.Tracked
}

// Send leaves out the condition, which a wrong row need not meet. It asks for no verification, since
// the rows will be compared.
func (r *repairer) Send(ctx context.Context, repair compare.Repair) ([]string, error) {
	keys := client.Keys{Message: r.Repairs.Message, Values: repair.Keys, MaxFilterBytes: r.Repairs.MaxFilterBytes}
	for _, name := range repair.Columns {
		keys.Columns = append(keys.Columns, filter.WriteName(name))
	}
	m := &keys.Message
	m.ID = fmt.Sprintf("%s/%d.%d", m.Batch, r.table.number, repair.Number)
	m.Stream, m.Table = r.table.Stream.Name, r.table.Table
	m.ObservedAt = repair.ObservedAt.UTC()
	m.Verify = new(false)
	sent, err := r.Repairs.Client.SendKeys(ctx, keys)
	return client.IDs(sent.Requests()), err
}

func (r *repairer) Poll(ctx context.Context, requests []string) (s compare.RepairStatus, err error) {
	if err := r.polls.take(ctx); err != nil {
		return s, err
	}
	defer r.polls.free()
	if r.tracked == nil {
		r.tracked = client.Track(requests...)
	}
	s.Ended, err = r.Repairs.Client.Refresh(ctx, r.tracked)
	if err != nil { // The repair goes on, so the store is worth waiting for.
		return s, fmt.Errorf("reading the repair's requests: %w", datastream.AsCallError(err))
	}
	s.Completed = s.Ended
	for _, request := range r.tracked.Requests() {
		if s.Ended && request.EndedBadly() {
			s.Completed = false
			r.Reporter.RequestFailed(r.table, request)
		}
	}
	return s, nil
}
