package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/times"
)

// nextLook looks less often the longer a wait of unknown length has lasted, since each look opens the table.
func nextLook(s compare.State, now time.Time) time.Time {
	since := s.Wait.Since
	if s.Phase == compare.Repairing {
		since = s.Repair.SentAt
	} else if s.Phase != compare.Confirming && !s.Wait.VisibleAt.IsZero() || since.IsZero() {
		return s.WakeAt()
	}
	return times.Later(s.WakeAt(), now.Add(min(now.Sub(since)/2, setbackDelay)))
}

func whyWaiting(s compare.State) string {
	switch {
	case !s.FailingSince.IsZero():
		return "A call has failed, and will be tried again."
	case s.Phase == compare.Repairing:
		return "Its repair is running."
	}
	return fmt.Sprintf("It waits for the copy to catch up with %s.", s.Wait.Since.UTC().Format(time.RFC3339))
}

// save stores the comparison, and makes another change of its work along with that.
func (c *comparison) save(ctx context.Context, also func(*ledger.Work)) error {
	began, before := c.now(), c.work
	saved, err := c.saver.Save(ctx, c.newID(), began, c.table.Save)
	if err != nil {
		return err
	}
	err = c.changeWork(ctx, func(_ *ledger.Tx, _ *ledger.Task, w *ledger.Work) error {
		w.Saved, w.Setbacks, w.Turn = saved, before.Setbacks, before.Turn
		also(w)
		return nil
	})
	if err == nil {
		c.saver.Delete(ctx, before.Saved)
	}
	c.saveAt = c.now().Add(max(saveEvery, saveShare*c.now().Sub(began)))
	return err
}

// putBack saves the comparison for whichever task comes by at or after a time.
func (c *comparison) putBack(ctx context.Context, wakeAt time.Time, why string) error {
	return c.save(ctx, func(w *ledger.Work) { w.Task, w.WakeAt, w.Why = "", wakeAt, why })
}

// stop saves what it can once the run has been ended.
func (c *comparison) stop(ctx context.Context) error {
	ended := ctx.Err()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return cmp.Or(ended, c.putBack(ctx, c.now(), "Its run was ended, and the next goes on with it."))
}

// fail ends the comparison, unless its source or stream may only be down for a while. It then tries again later
// from the last save, a few times, since that may hold several nights of work.
func (c *comparison) fail(ctx context.Context, cause events.Cause) error {
	mayPass := cause.Reason == events.ComparisonReadFailed || cause.Reason == events.ComparisonStreamNotRunning
	if !mayPass || c.work.Saved.ID == "" || c.work.Setbacks+1 >= maxSetbacks {
		return c.giveUp(ctx, cause)
	}
	setbacks := c.work.Setbacks + 1
	return c.changeWork(ctx, func(_ *ledger.Tx, _ *ledger.Task, w *ledger.Work) error {
		w.Task, w.WakeAt, w.Setbacks = "", c.now().Add(setbackDelay<<(setbacks-1)), setbacks
		w.Why = "It will be tried again: " + cause.Message + "."
		return nil
	})
}

func (c *comparison) giveUp(ctx context.Context, cause events.Cause) error {
	if c.table.Result != nil {
		return c.finish(ctx, c.table.Result())
	}
	return c.finish(ctx, events.Comparison{Result: events.VerdictUnknown, Reason: cause.Reason, Message: cause.Message})
}
