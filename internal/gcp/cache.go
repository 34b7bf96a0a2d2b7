package gcp

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// listLifetime only spares a burst for misspelt tables from listing their stream each time.
	listLifetime = 3 * time.Second
	// cacheSize is small, because one stream's list can have 10,000 tables.
	cacheSize = 16
)

// cache remembers answers, and never failures. Callers that miss together share one load.
type cache[V any] struct {
	now      func() time.Time
	lifetime time.Duration
	loads    singleflight.Group

	mu      sync.Mutex
	entries map[string]entry[V]
}

type entry[V any] struct {
	value   V
	expires time.Time
}

func newCache[V any](now func() time.Time, lifetime time.Duration) *cache[V] {
	return &cache[V]{now: now, lifetime: lifetime, entries: map[string]entry[V]{}}
}

// get returns the key's value. The load outlives a caller that gives up, because others may be
// waiting for it, so it must set its own deadline.
func (c *cache[V]) get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	value, ok := c.fresh(key)
	if ok {
		return value, nil
	}
	loaded := c.loads.DoChan(key, func() (any, error) {
		// Another load may have ended since the miss.
		if value, ok := c.fresh(key); ok {
			return value, nil
		}
		value, err := load(context.WithoutCancel(ctx))
		if err == nil {
			c.put(key, value)
		}
		return value, err
	})
	select {
	case result := <-loaded:
		value, _ = result.Val.(V)
		return value, result.Err
	case <-ctx.Done():
		return value, classify(ctx.Err())
	}
}

func (c *cache[V]) fresh(key string) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries[key]; ok && c.now().Before(e.expires) {
		return e.value, true
	}
	return value, false
}

// put starts anew when the cache is full. That is rare, and costs one look-up for each key in use.
func (c *cache[V]) put(key string, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.entries[key]; !known && len(c.entries) >= cacheSize {
		clear(c.entries)
	}
	c.entries[key] = entry[V]{value: value, expires: c.now().Add(c.lifetime)}
}
