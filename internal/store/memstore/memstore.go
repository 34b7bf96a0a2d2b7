// Package memstore keeps records in memory. The same calls always give the same results,
// versions included, so a simulation can be replayed. Records never expire.
package memstore

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/backfiller/backfiller/internal/store"
)

// Store is a store.Store in memory.
type Store struct {
	mu      sync.RWMutex
	records map[store.Key]store.Record
	indexes map[store.Scan]index
	latest  store.Version
}

// New returns an empty store.
func New() *Store {
	return &Store{records: map[store.Key]store.Record{}, indexes: map[store.Scan]index{}}
}

// Close does nothing.
func (*Store) Close() error { return nil }

// All returns every record, ordered by kind and ID.
func (s *Store) All() []store.Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	records := make([]store.Record, 0, len(s.records))
	for key := range s.records {
		records = append(records, s.read(key))
	}
	slices.SortFunc(records, func(a, b store.Record) int {
		return cmp.Or(cmp.Compare(a.Key.Kind, b.Key.Kind), cmp.Compare(a.Key.ID, b.Key.ID))
	})
	return records
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if err := cmp.Or(store.CheckKeys(keys...), ctx.Err()); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	records := make([]store.Record, len(keys))
	for i, key := range keys {
		records[i] = s.read(key)
	}
	return records, nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	if err := cmp.Or(q.Check(), ctx.Err()); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	var records []store.Record
	for position := range s.indexes[q.Scan].between(q.Start(), q.To) {
		records = append(records, s.read(store.Key{Kind: q.Kind, ID: position.ID}))
		if len(records) == q.Limit {
			break
		}
	}
	return records, nil
}

// Count implements store.Store.
func (s *Store) Count(ctx context.Context, r store.Range) (int, error) {
	if err := cmp.Or(r.Check(), ctx.Err()); err != nil {
		return 0, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	count := 0
	for range s.indexes[r.Scan].between(store.Cursor{Value: r.From}, r.To) {
		count++
	}
	return count, nil
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	if err := cmp.Or(store.CheckWrites(writes), ctx.Err()); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range writes {
		if s.records[w.Key].Version != w.Version {
			return nil, store.ErrConflict
		}
	}
	s.latest++
	versions := make([]store.Version, len(writes))
	for i, w := range writes {
		s.apply(w)
		versions[i] = s.records[w.Key].Version
	}
	return versions, nil
}

func (s *Store) read(key store.Key) store.Record {
	record := s.records[key]
	record.Key, record.Data = key, bytes.Clone(record.Data)
	return record
}

func (s *Store) apply(w store.Write) {
	old, record := s.records[w.Key], w.Record
	if w.Delete {
		s.reindex(w.Key, old, store.Record{})
		delete(s.records, w.Key)
		return
	}
	record.ReadAt = time.Time{}
	record.Expires = record.Expires.Truncate(time.Microsecond).UTC()
	if old.Version != 0 && sameContent(old, record) {
		return // Firestore keeps the version too, so a simulation sees what that would break.
	}
	record.Version, record.Data = s.latest, bytes.Clone(record.Data)
	s.reindex(w.Key, old, record)
	s.records[w.Key] = record
}

func sameContent(a, b store.Record) bool {
	return a.Format == b.Format && a.Index == b.Index && a.Expires.Equal(b.Expires) && bytes.Equal(a.Data, b.Data)
}

func (s *Store) reindex(key store.Key, before, after store.Record) {
	for _, field := range append(store.Fields(), store.ID) {
		if from, to := before.Position(field).Value, after.Position(field).Value; from != to {
			scan := store.Scan{Kind: key.Kind, Field: field}
			s.indexes[scan] = s.indexes[scan].move(key.ID, from, to)
		}
	}
}
