package audit

import (
	"context"

	"github.com/backfiller/backfiller/internal/store/ledger"
)

// reserve takes bytes out of the day's budget before they can be billed.
func (c *comparison) reserve(ctx context.Context, bytes int64) (granted bool, err error) {
	c.table.Allow(bytes)
	if bytes == 0 {
		return true, nil
	}
	err = c.change(ctx, ledger.NoShard, func(tx *ledger.Tx, own *ledger.Task) error {
		granted = tx.Committed()-own.Reserved+bytes <= c.Policy.MaxBytesPerDay
		if granted {
			own.Reserved = bytes
		}
		return nil
	})
	return granted, err
}

// charge replaces a reservation by what was billed. A query whose end was not seen may have billed all of it.
func (c *comparison) charge(ctx context.Context, reserved int64, cutShort bool) error {
	if reserved == 0 {
		return nil
	}
	before := c.charged
	c.charged = c.table.Result()
	billed := c.charged.BytesBilled - before.BytesBilled
	counted := billed
	if s := c.table.State(); c.charged.Queries > before.Queries &&
		(cutShort || s.Failure != nil || !s.FailingSince.IsZero()) {
		counted = reserved
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	setbacks, turn := c.work.Setbacks, c.work.Turn
	return c.changeWork(ctx, func(tx *ledger.Tx, own *ledger.Task, w *ledger.Work) error {
		if own.Reserved > 0 {
			tx.Billed += counted
			w.BytesBilled += billed
			w.Queries += c.charged.Queries - before.Queries
		}
		own.Reserved, w.Setbacks, w.Turn = 0, setbacks, turn
		return nil
	})
}
