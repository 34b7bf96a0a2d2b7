// Package ledger is what an audit stores: how each table stands, the work in progress, and every result.
//
// The tables are spread over a fixed number of records, so that all of them can be read at a fixed cost. One more
// record has what the tasks share: their leases, the readers that they hold, and the day's bytes.
package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

const (
	// Shards is part of the format.
	Shards = 32
	// MaxTables is what they hold with room to spare.
	MaxTables = 25_000
	// maxAttempts bounds the tries of one change. Tasks conflict often, but only for moments.
	maxAttempts = 50
	// maxFailures bounds those that the store fails.
	maxFailures = 5
)

// Name identifies a table. Stream is the stream's full name.
type Name struct {
	Stream string `json:"stream"`
	Table  string `json:"table"`
}

func (n Name) key() string { return n.Stream + "/" + n.Table }

// Shard returns the number of the record that has the table.
func (n Name) Shard() int { return int(crc32.ChecksumIEEE([]byte(n.key())) % Shards) }

type shard struct {
	Tables []*Table       `json:"tables,omitzero"`
	Extra  backfill.Extra `json:",embed"`
}

func shardKey(i int) store.Key {
	return store.Key{Kind: store.Audit, ID: fmt.Sprintf("tables-%02d", i)}
}

var sharedKey = store.Key{Kind: store.Audit, ID: "shared"}

// Ledger has the records as they were when it last read or changed them. It is for one goroutine at a time.
type Ledger struct {
	Store store.Store
	Shared
	shards [Shards]shard
}

// Read returns the whole ledger. Where no audit has run, that takes one read.
func Read(ctx context.Context, s store.Store) (*Ledger, error) {
	l := &Ledger{Store: s}
	return l, l.Refresh(ctx)
}

// Refresh reads every record again. It is no snapshot of one moment.
func (l *Ledger) Refresh(ctx context.Context) error {
	l.Shared, l.shards = Shared{}, [Shards]shard{}
	err := get(ctx, l.Store, []store.Key{sharedKey}, func(_ int, r store.Record) error {
		return records.Decode(r, &l.Shared)
	})
	if err != nil || l.LastRun.IsZero() {
		return err
	}
	keys := make([]store.Key, Shards)
	for i := range keys {
		keys[i] = shardKey(i)
	}
	return get(ctx, l.Store, keys, func(i int, r store.Record) error { return records.Decode(r, &l.shards[i]) })
}

func get(ctx context.Context, s store.Store, keys []store.Key, use func(int, store.Record) error) error {
	found, err := s.Get(ctx, keys...)
	if err != nil {
		return fmt.Errorf("reading the audit's records: %w", err)
	}
	for i, r := range found {
		if err := use(i, r); err != nil {
			return fmt.Errorf("reading %s/%s: %w", r.Key.Kind, r.Key.ID, err)
		}
	}
	return nil
}

// Tables yields every table, in no useful order.
func (l *Ledger) Tables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for _, s := range l.shards {
			for _, t := range s.Tables {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// Table returns nil for one that no audit has seen.
func (l *Ledger) Table(n Name) *Table { return l.shards[n.Shard()].find(n) }

func (s *shard) find(n Name) *Table {
	at := slices.IndexFunc(s.Tables, func(t *Table) bool { return t.Name == n })
	if at < 0 {
		return nil
	}
	return s.Tables[at]
}

// Tx is the shared record and perhaps one shard, to be changed together.
type Tx struct {
	*Shared
	shard  *shard
	writes []store.Write
}

// Table returns one of the shard's, or nil.
func (tx *Tx) Table(n Name) *Table { return tx.shard.find(n) }

// Add adds a table to the shard.
func (tx *Tx) Add(n Name) *Table {
	t := &Table{Name: n}
	tx.shard.Tables = append(tx.shard.Tables, t)
	return t
}

// Forget takes a table out of the shard.
func (tx *Tx) Forget(n Name) {
	tx.shard.Tables = slices.DeleteFunc(tx.shard.Tables, func(t *Table) bool { return t.Name == n })
}

// NoShard is for a change of only the shared record.
const NoShard = -1

// Change reads the shared record and a shard, and commits what decide makes of them, unless that returns an error.
// It begins again after a conflict or a failure. A commit that failed may have happened, so decide must be safe to
// apply to its own outcome.
func (l *Ledger) Change(ctx context.Context, shard int, decide func(*Tx) error) error {
	backoff := gax.Backoff{Initial: 5 * time.Millisecond, Max: time.Second}
	for attempt, failures := 1, 0; ; attempt++ {
		refusal, err := l.try(ctx, shard, decide)
		if err == nil {
			return refusal
		}
		if !errors.Is(err, store.ErrConflict) {
			failures++
		}
		if attempt == maxAttempts || failures == maxFailures || gax.Sleep(ctx, backoff.Pause()<<failures) != nil {
			return fmt.Errorf("changing the audit's records: %w", err)
		}
	}
}

func (l *Ledger) try(ctx context.Context, number int, decide func(*Tx) error) (refusal, err error) {
	tx := &Tx{Shared: &Shared{}, shard: &shard{}}
	keys, values := []store.Key{sharedKey}, []records.Value{tx.Shared}
	if number != NoShard {
		keys, values = append(keys, shardKey(number)), append(values, tx.shard)
	}
	stored := make([]store.Record, len(keys))
	err = get(ctx, l.Store, keys, func(i int, r store.Record) error {
		stored[i] = r
		return records.Decode(r, values[i])
	})
	if err != nil {
		return nil, err
	}
	// The ledger keeps these records even after a refusal, so decide must not change them and then refuse.
	refusal = decide(tx)
	if refusal == nil {
		err = l.commit(ctx, tx.writes, stored, values)
	}
	if err != nil {
		return nil, err
	}
	l.Shared = *tx.Shared
	if number != NoShard {
		l.shards[number] = *tx.shard
	}
	return refusal, nil
}

func (l *Ledger) commit(
	ctx context.Context, writes []store.Write, stored []store.Record, values []records.Value,
) error {
	for i, value := range values {
		changed, err := records.Encode(stored[i].Key, value)
		if err != nil {
			return err
		}
		changed.Version = stored[i].Version
		if !bytes.Equal(changed.Data, stored[i].Data) {
			writes = append(writes, store.Write{Record: changed})
		}
	}
	if len(writes) == 0 {
		return nil
	}
	_, err := l.Store.Commit(ctx, writes...)
	return err
}

// Shared is what all tasks and tables have in common.
type Shared struct {
	// LastRun is when a task was last seen alive.
	LastRun time.Time `json:"lastRun,omitzero"`
	// Tasks are by their IDs, and Streams by their full names.
	Tasks   map[string]*Task   `json:"tasks,omitzero"`
	Streams map[string]*Stream `json:"streams,omitzero"`
	// Billed counts BigQuery's bytes on Day, which is a midnight in UTC.
	Day    time.Time      `json:"day,omitzero"`
	Billed int64          `json:"billed,omitzero"`
	Extra  backfill.Extra `json:",embed"`
}

// Task is the lease of a running audit. All that it holds is free once that has ended.
type Task struct {
	Until time.Time `json:"until"`
	// It may have this many connections to the source of Stream.
	Stream  string `json:"stream,omitzero"`
	Readers int    `json:"readers,omitzero"`
	// Reserved is the most that the queries which it is running can bill.
	Reserved int64 `json:"reserved,omitzero"`
	// DemandedAt is when a person made tables due, for a run with --now.
	DemandedAt time.Time      `json:"demandedAt,omitzero"`
	Extra      backfill.Extra `json:",embed"`
}

// Stream is what the latest survey of a stream found.
type Stream struct {
	// SurveyedAt is when its signals were last read, and HealthyAt when it was last running without any.
	SurveyedAt time.Time `json:"surveyedAt,omitzero"`
	HealthyAt  time.Time `json:"healthyAt,omitzero"`
	// Problem is why a survey has failed since, in whole or in part.
	Problem string `json:"problem,omitzero"`
	// Hours are those of its policy, in words.
	Hours string         `json:"hours,omitzero"`
	Extra backfill.Extra `json:",embed"`
}

// Expire ends the leases that have run out, and begins a new day. What such a task had reserved counts as billed.
func (s *Shared) Expire(now time.Time) {
	if today := now.UTC().Truncate(24 * time.Hour); today.After(s.Day) {
		s.Day, s.Billed = today, 0
	}
	maps.DeleteFunc(s.Tasks, func(_ string, t *Task) bool {
		if now.Before(t.Until) {
			return false
		}
		s.Billed += t.Reserved
		return true
	})
}

// IsAlive reports whether a task holds its lease.
func (s *Shared) IsAlive(task string, now time.Time) bool {
	return s.Tasks[task] != nil && now.Before(s.Tasks[task].Until)
}

// ReadersBeside counts the readers of a stream that are held by live tasks other than this one.
func (s *Shared) ReadersBeside(task, stream string, now time.Time) (readers int) {
	for id, t := range s.Tasks {
		if id != task && t.Stream == stream && s.IsAlive(id, now) {
			readers += t.Readers
		}
	}
	return readers
}

// Committed counts the day's bytes, with those that are reserved.
func (s *Shared) Committed() int64 {
	bytes := s.Billed
	for _, t := range s.Tasks {
		bytes += t.Reserved
	}
	return bytes
}
