package runner

import (
	"context"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
)

const pauseCheckInterval = 2 * time.Second

// Pause returns a pause that holds a table, if there is one. While the store is down, it goes by the last that it read.
func (r *Runner) Pause(ctx context.Context, t *Table) (_ events.Pause, held bool) {
	if r.Store == nil {
		return events.Pause{}, false
	}
	pauses, _ := r.pauses.get(ctx, r.Now().Add(-pauseCheckInterval), func(ctx context.Context) ([]events.Pause, error) {
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		defer cancel()
		all, err := r.Store.Pauses(ctx)
		return all.Pauses, err
	})
	i := slices.IndexFunc(pauses, func(p events.Pause) bool { return backfill.Scope(p.Scope).Holds(t.Target) })
	if i < 0 {
		return events.Pause{}, false
	}
	return pauses[i], true
}

// hold waits while a pause holds a table, and lets another have its slot meanwhile.
func (r *Runner) hold(ctx context.Context, t *Table) error {
	pause, held := r.Pause(ctx, t)
	if !held {
		return ctx.Err()
	}
	r.Reporter.Held(t, pause)
	pool := t.freeSlot()
	for held {
		if err := gax.Sleep(ctx, pauseCheckInterval); err != nil {
			return err
		}
		_, held = r.Pause(ctx, t)
	}
	if pool == nil {
		return nil
	}
	return t.takeSlot(ctx, pool)
}
