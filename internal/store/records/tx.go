// Package records reads and writes Backfiller's records in a store: their format, the values that
// they are found by, and a transaction that commits whichever of them a decision has changed.
package records

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/backfiller/backfiller/internal/store"
)

// Tx is the store as one decision sees it. It implements [backfill.Snapshot], and is for one goroutine.
//
// It takes no locks. Instead, Commit holds every record that the decision used to one rule: it is
// either written on condition that it has not changed, or was read from the store after the
// transaction began. So a copy from the cache can cost a second try, but never a wrong decision.
//
// After a read has failed, every later one finds nothing, and Commit returns the error.
type Tx struct {
	ctx   context.Context
	store store.Store
	log   *slog.Logger
	// cache is nil if the transaction only reads.
	cache   *Cache
	entries map[store.Key]*entry
	order   []*entry
	err     error
	wrote   bool
}

type entry struct {
	stored store.Record
	// value is set once the record has been decoded, and unreadable if that has failed.
	value      record
	unreadable error
	// cached is true if stored came from the cache, and may be out of date.
	cached  bool
	deleted bool
}

// Begin starts a transaction, which logs each unreadable record that it meets.
func Begin(ctx context.Context, s store.Store, cache *Cache, log *slog.Logger) *Tx {
	return &Tx{ctx: ctx, store: s, log: log, cache: cache, entries: map[store.Key]*entry{}}
}

// View starts a transaction that is never committed.
func View(ctx context.Context, s store.Store, log *slog.Logger) *Tx { return Begin(ctx, s, nil, log) }

// Err returns the error of the first read that failed.
func (tx *Tx) Err() error { return tx.err }

// Why returns why a record that was asked for has not been given, or nil if it has.
func (tx *Tx) Why(key store.Key) error {
	if e := tx.entries[key]; e != nil && e.unreadable != nil {
		return fmt.Errorf("reading %s/%s: %w", key.Kind, key.ID, e.unreadable)
	}
	return tx.err
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// load reads, in one call, those of the records that neither the transaction nor the cache has.
func (tx *Tx) load(keys ...store.Key) {
	var missing []store.Key
	for _, key := range keys {
		if tx.entries[key] != nil || slices.Contains(missing, key) {
			continue
		}
		if stored, ok := tx.cache.get(key); ok {
			tx.add(stored).cached = true
		} else {
			missing = append(missing, key)
		}
	}
	for _, stored := range tx.fetch(missing) {
		tx.add(stored)
	}
}

func (tx *Tx) fetch(keys []store.Key) []store.Record {
	if len(keys) == 0 || tx.err != nil {
		return nil
	}
	found, err := tx.store.Get(tx.ctx, keys...)
	if err != nil {
		tx.fail(fmt.Errorf("reading %s: %w", keys[0].Kind, err))
		return nil
	}
	tx.cache.Put(found...)
	return found
}

// add returns the entry of a record that has just been read. If the decision already has another
// version of it, then it has acted on a stale one.
func (tx *Tx) add(stored store.Record) *entry {
	e := tx.entries[stored.Key]
	switch {
	case e == nil:
		e = &entry{stored: stored}
		tx.entries[stored.Key], tx.order = e, append(tx.order, e)
	case e.stored.Version == stored.Version:
		e.cached = false
	case tx.cache != nil:
		tx.fail(store.ErrConflict)
	}
	return e
}

// Commit writes every record that has changed, all or none. It returns [store.ErrConflict] if the
// decision must be made again.
func (tx *Tx) Commit() error {
	var writes []store.Write
	var unchecked []store.Key
	for _, e := range tx.order {
		if write, changed := tx.change(e); changed {
			writes = append(writes, write)
		} else if e.cached {
			unchecked = append(unchecked, e.stored.Key)
		}
	}
	for _, stored := range tx.fetch(unchecked) {
		tx.add(stored)
	}
	if tx.err == nil && len(writes) > 0 {
		tx.write(writes)
	}
	if tx.err != nil {
		tx.Abandon()
	}
	return tx.err
}

// Wrote reports whether Commit has changed the store.
func (tx *Tx) Wrote() bool { return tx.wrote }

// Abandon ends a transaction that has failed. The next one reads its records anew.
func (tx *Tx) Abandon() {
	for _, e := range tx.order {
		tx.cache.evict(e.stored.Key)
	}
}

func (tx *Tx) write(writes []store.Write) {
	versions, err := tx.store.Commit(tx.ctx, writes...)
	if err != nil {
		tx.fail(fmt.Errorf("writing %s: %w", writes[0].Key.Kind, err))
		return
	}
	tx.wrote = true
	for i, write := range writes {
		write.Version = versions[i]
		tx.cache.Put(write.Record)
	}
}
