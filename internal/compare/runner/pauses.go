package runner

import (
	"context"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/status"
)

const pauseCheckInterval = 2 * time.Second

// Pauses knows a deployment's pauses as they were a short while ago, or as they last were while its store is down.
type Pauses struct {
	store  *status.Reader
	maxAge time.Duration
	known  shared[[]events.Pause]
}

// NewPauses returns nil, which has no pause, if there is no store.
func NewPauses(store *status.Reader, maxAge time.Duration) *Pauses {
	if store == nil {
		return nil
	}
	return &Pauses{store, maxAge, newShared[[]events.Pause](store.Now)}
}

// Read returns those in force. Beside an error, it returns the last that it has read.
func (p *Pauses) Read(ctx context.Context) ([]events.Pause, error) {
	return p.known.get(ctx, p.store.Now().Add(-p.maxAge), func(ctx context.Context) ([]events.Pause, error) {
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		defer cancel()
		all, err := p.store.Pauses(ctx)
		return all.Pauses, err
	})
}

// Holding returns a pause that holds a table, if there is one.
func (p *Pauses) Holding(ctx context.Context, target datastream.Target) (_ events.Pause, held bool) {
	if p == nil {
		return events.Pause{}, false
	}
	pauses, _ := p.Read(ctx)
	i := slices.IndexFunc(pauses, func(p events.Pause) bool { return backfill.Scope(p.Scope).Holds(target) })
	if i < 0 {
		return events.Pause{}, false
	}
	return pauses[i], true
}

// hold waits while a pause holds a table, and lets another have its slot meanwhile.
func (r *Runner) hold(ctx context.Context, t *Table) error {
	pause, held := r.pauses.Holding(ctx, t.Target)
	if !held {
		return ctx.Err()
	}
	r.Reporter.Held(t, pause)
	pool := t.freeSlot()
	for held {
		if err := gax.Sleep(ctx, pauseCheckInterval); err != nil {
			return err
		}
		_, held = r.pauses.Holding(ctx, t.Target)
	}
	if pool == nil {
		return nil
	}
	return t.takeSlot(ctx, pool)
}
