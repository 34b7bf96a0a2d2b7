package audit

import (
	"context"
	"errors"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// shortWait is the longest that a comparison waits in memory. For any longer, it is stored.
	shortWait = 250 * time.Millisecond
	// turnTime is how long a scan keeps its readers before the tables that have fallen due meanwhile get theirs.
	turnTime = 15 * time.Minute
	// A comparison is saved every saveEvery at most, and so seldom that saving takes a twentieth of its time.
	saveEvery = 10 * time.Second
	saveShare = 20
	// After maxSetbacks a comparison is given up, since it may be what kills its tasks.
	maxSetbacks  = 6
	setbackDelay = 10 * time.Minute
)

// comparison is a job that this task has claimed.
type comparison struct {
	*task
	job
	work     ledger.Work
	table    Table
	unhealed *ledger.Keys
	// charged is the open table's result when its cost was last added to the work.
	charged events.Comparison
	// claimedAt is when its turn began, and saveAt when it is next to be saved.
	claimedAt, saveAt time.Time
	// endStep ends the step that is running.
	endStep context.CancelFunc
}

// serve takes a job as far as it can go without waiting.
func (t *task) serve(ctx context.Context, j job) (err error) {
	if j.stream.whyNotCompared != "" {
		return t.reportLoss(ctx, j)
	}
	c := &comparison{task: t, job: j}
	if err := c.claim(ctx); err != nil {
		return err
	}
	defer func() { c.table.close() }()
	if c.work.Setbacks >= maxSetbacks {
		return c.giveUp(ctx, events.Cause{
			Reason:  events.ComparisonInterrupted,
			Message: "it was cut short again and again. Look for a task that ran out of memory or time, or give it longer hours",
		})
	}
	cause, err := c.open(ctx)
	switch {
	case err != nil:
		return err
	case cause != nil:
		return c.fail(ctx, *cause)
	}
	return c.advance(ctx)
}

// claim takes the table's work, and one of its source's readers.
func (c *comparison) claim(ctx context.Context) error {
	if r := c.reading; r != nil && (r.stream != c.stream || r.readers > 1) {
		c.disconnect()
	}
	id := c.newID()
	c.claimedAt = c.now()
	c.saveAt = c.claimedAt.Add(saveEvery)
	return c.change(ctx, c.Shard(), func(tx *ledger.Tx, own *ledger.Task) error {
		table := tx.Table(c.Name)
		if table == nil {
			return errTaken
		}
		j, due := c.jobOf(table)
		if !due || !c.isReady(tx.Shared, table, j) || !c.hasReader(tx.Shared, j) {
			return errTaken
		}
		own.Stream, own.Readers = j.Stream, 1
		if table.Work == nil {
			table.Work = &ledger.Work{ID: id, Trigger: j.trigger, StartedAt: c.now(), Turn: j.turn}
		}
		if w := table.Work; w.Task != "" && w.Task != c.id {
			w.Setbacks++
		}
		table.Work.Task, table.Work.Why = c.id, ""
		c.work = *table.Work
		return nil
	})
}

// changeWork is for work that the task has claimed. It returns errTaken if the task has lost it since.
func (c *comparison) changeWork(ctx context.Context, decide func(*ledger.Tx, *ledger.Task, *ledger.Work) error) error {
	return c.change(ctx, c.Shard(), func(tx *ledger.Tx, own *ledger.Task) error {
		table := tx.Table(c.Name)
		if !c.owns(table) {
			return errTaken
		}
		err := decide(tx, own, table.Work)
		c.work = *table.Work
		return err
	})
}

func (c *comparison) owns(table *ledger.Table) bool {
	return table != nil && table.Work != nil && table.Work.ID == c.work.ID && table.Work.Task == c.id
}

// open opens the table where its work stood. A scan by sums takes every reader that is free.
func (c *comparison) open(ctx context.Context) (cause *events.Cause, err error) {
	c.unhealed, err = ledger.ReadKeys(ctx, c.Store.Store, ledger.UnhealedKeys(c.Name), c.now())
	if err != nil {
		return nil, err
	}
	for readers := 1; ; {
		if err := c.connect(ctx, c.stream, readers); err != nil {
			return new(compare.CauseOf(err)), ctx.Err()
		}
		c.table, err = c.reading.Open(ctx, c.assignment())
		if err != nil || !c.table.isOpen() {
			return c.whyNotOpen(), err
		}
		c.table.Readers = readers
		if err := c.resume(ctx); err != nil {
			return nil, err
		}
		s := c.table.State()
		isScanning := s.Phase == compare.Opening || s.Phase == compare.Scanning
		if readers > 1 || c.stream.Readers == 1 || s.Method() != compare.BySums || !isScanning {
			return nil, nil
		}
		readers, err = c.takeFreeReaders(ctx, c.stream)
		if err != nil || readers == 1 {
			return nil, err
		}
		c.table.close()
	}
}

func (c *comparison) whyNotOpen() *events.Cause {
	if c.table.Result == nil {
		return nil
	}
	result := c.table.Result()
	return &events.Cause{Reason: result.Reason, Message: result.Message}
}

func (c *comparison) assignment() Assignment {
	a := Assignment{
		Target: c.target, ID: c.work.ID, CopyName: c.rule.DestinationTable, Options: OptionsFor(c.stream.Stream, c.rule),
		Yield: func() bool { return !c.now().Before(c.saveAt) },
		Hold: func(ctx context.Context) error {
			if c.endStep != nil && c.whyHeld(ctx, c.job) != "" {
				c.endStep()
			}
			return ctx.Err()
		},
	}
	a.Options.Seed = c.Random.Uint64()
	a.Options.Unhealed = c.unhealed.IDs
	a.Options.AllUnhealed = c.unhealed.More
	if r := c.rule.Recent; c.work.Trigger == events.TriggerRecent && r != nil {
		began := c.work.StartedAt.Truncate(time.Second)
		a.Options.Range, a.Options.RangeColumns = window(r, began.Add(-r.Last), began)
	}
	return a
}

// resume begins again if what was saved is gone, or no longer fits the table.
func (c *comparison) resume(ctx context.Context) error {
	if c.work.Saved.ID == "" {
		return nil
	}
	err := c.table.Resume(c.saver.Load(ctx, c.work.Saved))
	if errors.Is(err, compare.ErrChanged) || errors.Is(err, ledger.ErrSavedGone) {
		c.Log.WarnContext(ctx, "a comparison begins again", "stream", c.Stream, "table", c.Table, "cause", err.Error())
		return nil
	}
	return err
}

// advance takes steps until the comparison ends, has to wait, or has had its turn.
func (c *comparison) advance(ctx context.Context) error {
	for {
		s, now := c.table.State(), c.now()
		held := c.whyHeld(ctx, c.job)
		switch {
		case s.Phase == compare.Done:
			return c.finish(ctx, c.table.Result())
		case ctx.Err() != nil:
			return c.stop(ctx)
		case held != "":
			return c.putBack(ctx, now, held)
		case s.WakeAt().Sub(now) > shortWait:
			return c.putBack(ctx, nextLook(s, now), whyWaiting(s))
		case s.Phase == compare.Scanning && now.Sub(c.claimedAt) >= turnTime:
			c.work.Turn = now
			return c.putBack(ctx, now, "Its scan has had a turn, and goes on after the other tables that are due.")
		case !now.Before(c.saveAt):
			if err := c.save(ctx, func(*ledger.Work) {}); err != nil && ctx.Err() == nil {
				return err
			}
		}
		if goesOn, err := c.step(ctx, s); !goesOn || err != nil {
			return err
		}
	}
}

// step returns false once it has put the work back or ended it.
func (c *comparison) step(ctx context.Context, s compare.State) (goesOn bool, _ error) {
	if gax.Sleep(ctx, s.Due.Sub(c.now())) != nil {
		return true, nil
	}
	bytes := s.Queries() * c.table.QueryBytes
	if max(bytes, c.table.QueryBytes) > c.Policy.MaxBytesPerDay {
		c.table.Fail(events.Cause{
			Reason:  events.ComparisonOverBudget,
			Message: "one query of it may bill more than the policy allows in a day. Raise maxBytesPerDay, or skip some columns",
		})
		return true, nil
	}
	if granted, err := c.reserve(ctx, bytes); err != nil {
		return false, err
	} else if !granted {
		tomorrow := c.ledger.Day.Add(24 * time.Hour)
		return false,
			c.putBack(ctx, times.Earlier(tomorrow, c.now().Add(setbackDelay)), "It waits for BigQuery's daily budget.")
	}
	stepping, endStep := context.WithCancel(ctx)
	defer endStep()
	c.endStep = endStep
	cutShort := c.table.Advance(stepping)
	c.endStep = nil
	if err := c.charge(ctx, bytes, cutShort != nil); err != nil {
		return false, err
	}
	if failure := c.table.State().Failure; failure != nil {
		return false, c.fail(ctx, *failure)
	}
	// Only a scan by sums keeps what it has read.
	if cutShort != nil && s.Phase == compare.Scanning && s.Method() == compare.ByRows && !c.stream.Hours.Contain(c.now()) {
		c.work.Setbacks++
	} else if cutShort == nil && s.Phase != compare.Opening {
		c.work.Setbacks = 0
	}
	return true, nil
}
