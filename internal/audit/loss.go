package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

// windowMargin goes before a stream's last healthy time, since it may have been that far behind.
const windowMargin = compare.DefaultMaxLag

// reportLoss answers a signal for a table that cannot be compared. It needs no lease on the table, since any task
// would send the same request and store the same result.
func (t *task) reportLoss(ctx context.Context, j job) error {
	signal := *t.ledger.Table(j.Name).Signal
	result := events.Comparison{
		ID:    signal.SeenAt.Format("20060102-150405-") + backfill.Hash(j.Stream, j.Table, signal.At.String())[:12],
		Table: j.Table, Stream: j.Stream, Trigger: signal.Trigger, StartedAt: signal.SeenAt,
		Result: events.VerdictUnknown, Reason: events.ComparisonNoSource,
		Message: "changes may have been lost, and it cannot be compared: " + j.stream.whyNotCompared,
	}
	if j.rule.Repair && j.rule.Recent != nil && !signal.HealthyAt.IsZero() {
		from := signal.HealthyAt.Add(-windowMargin).Truncate(time.Second)
		until := signal.SeenAt.Truncate(time.Second).Add(time.Second)
		m := RepairMessage(result.ID)
		m.ID, m.Batch, m.Stream, m.Table, m.Verify = m.Batch, "", j.Stream, j.Table, new(true)
		m.Range, m.RangeColumns = window(j.rule.Recent, from, until)
		switch err := t.Outside.Send(ctx, m); {
		case err == nil:
			result.Requests = []string{m.ID}
			result.Message += ". The time since " + from.Format(time.RFC3339) + " is being backfilled"
		case errors.As(err, new(*backfill.Refusal)):
			result.Message += ". Its backfill would be rejected: " + err.Error()
		default:
			return fmt.Errorf("sending the backfill of a window: %w", err)
		}
	}
	return t.record(ctx, j, &result, func(_ *ledger.Tx, table *ledger.Table) error {
		if _, pending := signalDue(table); !pending || !table.Signal.At.Equal(signal.At) {
			return errTaken
		}
		return nil
	})
}
