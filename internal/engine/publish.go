package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

const (
	// A publish that fails whole after hangsAfter shows the topic to hang. This instance then leaves
	// all events in their outboxes for hangRest, so the hang costs one time-out and not one for each task.
	hangsAfter = time.Second
	hangRest   = 20 * time.Second
)

// topicHealth remembers a hang of the events topic.
type topicHealth struct{ restUntil atomic.Int64 }

func (t *topicHealth) resting(now time.Time) bool { return now.UnixNano() < t.restUntil.Load() }

// publishSoon hands the events that have been committed so far to the publishing lane. Senders that
// wait there together are published, and marked as sent, together.
func (s *scheduler) publishSoon(cache *records.Cache) {
	s.mu.Lock()
	queue := s.queued[backfill.LanePublish]
	for _, sender := range s.unsent {
		if n := len(queue); n > 0 {
			if task, ok := queue[n-1].Task.(backfill.Publish).Add(sender); ok {
				queue[n-1].Task = task
				continue
			}
		}
		queue = append(queue, item{
			backfill.Next{Lane: backfill.LanePublish, Task: backfill.Publish{Senders: []backfill.Sender{sender}}}, cache,
		})
	}
	s.queued[backfill.LanePublish], s.unsent = queue, nil
	s.mu.Unlock()
	s.startAll()
}

// publish sends events, and returns one result for each.
func (e *Engine) publish(ctx context.Context, batch []events.Event) []error {
	began := e.now()
	results := e.Publisher.Publish(ctx, batch)
	failures := slices.DeleteFunc(slices.Clone(results), func(err error) bool { return err == nil })
	if len(failures) == 0 || errors.Is(ctx.Err(), context.Canceled) {
		return results
	}
	if now := e.now(); len(failures) == len(batch) && now.Sub(began) >= hangsAfter {
		e.topic.restUntil.Store(now.Add(hangRest).UnixNano())
	}
	e.Log.ErrorContext(ctx, "could not publish events; a tick will try again", "kind", "unsent", "count",
		len(failures), "error", failures[0])
	return results
}

// answer publishes events that no outbox will publish again.
func (e *Engine) answer(ctx context.Context, batch []events.Event) error {
	if len(batch) == 0 {
		return nil
	}
	if err := errors.Join(e.Publisher.Publish(ctx, batch)...); err != nil {
		return fmt.Errorf("publishing the answer: %w", err)
	}
	return nil
}
