// Package engine runs the decisions of package backfill. It has one loop: load, decide, commit, call.
//
// It is level-triggered. Whatever is stored and unfinished is found by a tick sooner or later, and
// everything else only does the same work sooner. So any instance can die at any point, and any
// trigger can be lost or doubled.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// requestedTick is the ID of the ticks that the worker sends.
const requestedTick = "requested"

const (
	// deliveryTime is for how long a delivery takes up further tasks. What is left then is for a tick.
	deliveryTime = 10 * time.Second
	// maxSteps bounds the decisions that follow from one task. What is left then stays due.
	maxSteps = 64
	// maxTries bounds the tries of one decision. Each conflict is someone else's progress.
	maxTries = 12
)

// Engine is one instance of the worker. Set the exported fields, then use it from any goroutine.
type Engine struct {
	Settings   backfill.Settings
	Store      store.Store
	Datastream Datastream
	BigQuery   BigQuery
	// Monitoring is nil if there is none.
	Monitoring Monitoring
	Publisher  Publisher
	Runtime    Runtime
	Memory     Memory
	Log        *slog.Logger

	clock      clock
	allowances allowances
	topic      topicHealth
}

// Handle carries out a command. It returns an error only if the message must be delivered again.
func (e *Engine) Handle(ctx context.Context, c backfill.Command) error {
	if c.Action == events.ActionTick && c.Refusal == nil {
		e.tick(ctx, c.ID != requestedTick)
		return nil
	}
	s := e.newScheduler(ctx, deliveryTime)
	err := s.run(new(records.Cache), backfill.Deliver{Command: c})
	s.finish()
	return err
}

// run is the loop. It takes a task through its decisions and calls until nothing follows from it.
// It returns an error only if a message could not be stored or answered, and logs any other.
func (s *scheduler) run(cache *records.Cache, task backfill.Task) error {
	ctx := s.ctx
	defer s.publishSoon(cache)
	for step := 0; task != nil && step < maxSteps; step++ {
		result, err := s.decide(ctx, cache, task)
		if err == nil {
			s.logResult(ctx, result)
			s.follow(cache, result)
			err = s.answer(ctx, result.Answer)
		}
		if delivery, ok := task.(backfill.Deliver); ok && err != nil {
			return fmt.Errorf("taking %s: %w", delivery.Command, err)
		} else if err != nil {
			s.logFailure(ctx, fmt.Sprintf("%T", task), err)
			return nil
		}
		task = result.Again
		if result.Call != nil {
			ctx, task = s.call(ctx, result.Call)
		}
	}
	return nil
}

// decide makes one decision and commits it. After a conflict, it decides again on what the store then holds.
func (s *scheduler) decide(
	ctx context.Context, cache *records.Cache, task backfill.Task,
) (result backfill.Result, err error) {
	err = s.retry(ctx, func() error {
		result, err = s.tryToDecide(ctx, cache, task, false)
		if errors.Is(err, errOverQuota) {
			result, err = s.tryToDecide(ctx, cache, task, true)
		}
		return err
	})
	return result, err
}

// tryToDecide pays for a decision's call before the commit, so that a committed call can always be made.
func (s *scheduler) tryToDecide(
	ctx context.Context, cache *records.Cache, task backfill.Task, overQuota bool,
) (backfill.Result, error) {
	tx := records.Begin(ctx, s.timedStore(), cache, s.Log)
	rules := backfill.Rules{Settings: s.Settings, Now: s.now(), Watched: int(s.watched.Load()), OverQuota: overQuota}
	result, err := backfill.Decide(rules, tx, task)
	err = cmp.Or(tx.Err(), err)
	if err != nil {
		tx.Abandon()
		return result, err
	}
	refund := func() {}
	if result.Call != nil {
		share, calls := result.Call.Cost()
		refund, err = s.pay(ctx, share, calls)
		if err != nil {
			return result, err
		}
	}
	if err := tx.Commit(); err != nil {
		refund()
		return result, err
	}
	if tx.Wrote() {
		s.progressed.Store(true)
	}
	return result, nil
}

// retry calls try until it ends in anything but a conflict, and waits a little longer each time.
func (e *Engine) retry(ctx context.Context, try func() error) error {
	for n := 1; ; n++ {
		if err := try(); !errors.Is(err, store.ErrConflict) || n == maxTries {
			return err
		}
		if err := e.Runtime.Sleep(ctx, e.Runtime.Jitter(time.Millisecond<<min(n, 9))); err != nil {
			return fmt.Errorf("waiting to try a commit again: %w", err)
		}
	}
}
