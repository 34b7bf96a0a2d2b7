package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/backfiller/backfiller/internal/store"
)

// clockTolerance is how far this instance's clock may be from the store's before it is corrected.
const clockTolerance = 5 * time.Second

// clock holds the correction to this instance's clock. Leases, expiry and every due time are
// compared across instances, so one that is far off would both act early and stall what it stores.
type clock struct {
	offset atomic.Int64
	// checked is true once a read has shown the corrected clock to be right.
	checked atomic.Bool
}

func (e *Engine) now() time.Time {
	return e.Runtime.Now().Add(time.Duration(e.clock.offset.Load())).UTC()
}

// timedStore returns the store for one decision.
func (e *Engine) timedStore() store.Store { return timedStore{e.Store, e, e.clock.offset.Load()} }

// timedStore checks the instance's clock against the store's at each read.
type timedStore struct {
	store.Store
	engine *Engine
	// offset is the correction with which the decision read the clock.
	offset int64
}

// Get reports a conflict if the clock was wrong, so that the decision is made again.
func (s timedStore) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	e := s.engine
	before := e.Runtime.Now().Add(time.Duration(s.offset))
	found, err := s.Store.Get(ctx, keys...)
	if err != nil || len(found) == 0 {
		return found, err
	}
	at, after := found[0].ReadAt, e.Runtime.Now().Add(time.Duration(s.offset))
	if at.IsZero() || at.After(before.Add(-clockTolerance)) && at.Before(after.Add(clockTolerance)) {
		e.clock.checked.Store(true)
		return found, nil
	}
	wrongBy := at.Sub(before.Add(after.Sub(before) / 2))
	if e.clock.offset.CompareAndSwap(s.offset, s.offset+int64(wrongBy)) {
		e.Log.WarnContext(ctx, "this instance's clock differs from the store's, and is corrected", "kind", "clock",
			"by", wrongBy.String())
	}
	return nil, store.ErrConflict
}

// Commit checks the clock first if the decision may have been made without that. A decision that
// writes only records from a list has made no Get of its own.
func (s timedStore) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	if c := &s.engine.clock; !c.checked.Load() || c.offset.Load() != s.offset {
		if _, err := s.Get(ctx, writes[0].Key); err != nil {
			return nil, err
		}
	}
	return s.Store.Commit(ctx, writes...)
}
