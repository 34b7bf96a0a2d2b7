package audit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/status"
	"github.com/backfiller/backfiller/internal/test/copysim"
)

var (
	errDown = errors.New("a simulated outage")
	noLog   = slog.New(slog.DiscardHandler)
)

// task is one run's store, and all else that it reaches. Once it is killed, nothing that it does has any effect.
type task struct {
	*world
	random  *rand.Rand
	killed  atomic.Bool
	commits atomic.Uint64
}

func (t *task) run(killAfter time.Duration) {
	// Cloud Run ends a task after its time-out, with a warning.
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	defer time.AfterFunc(killAfter, func() {
		t.killed.Store(true)
		t.note("kill")
		cancel()
	}).Stop()
	// Its failures show in the checks of what the tasks have done together.
	_, _ = audit.Run(ctx, audit.Config{
		Policy: t.policy, Store: status.Reader{Store: t, Now: time.Now, Log: noLog}, Outside: t, Retention: 90 * day,
		Lease: audit.DefaultLease, Version: "simulated", Random: t.random, Log: noLog,
	})
}

func (t *task) reach(down spans) error {
	if t.killed.Load() || down.contain(time.Now()) {
		return errDown
	}
	return nil
}

func (t *task) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if err := t.reach(t.storeDown); err != nil {
		return nil, err
	}
	t.reads.Add(int64(len(keys)))
	return t.store.Get(ctx, keys...)
}

func (t *task) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	if err := t.reach(t.storeDown); err != nil {
		return nil, err
	}
	found, err := t.store.List(ctx, q)
	t.reads.Add(int64(max(1, len(found))))
	return found, err
}

func (t *task) Count(ctx context.Context, r store.Range) (int, error) { return t.store.Count(ctx, r) }

// Commit loses the answer now and then.
func (t *task) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	if err := t.reach(t.storeDown); err != nil {
		return nil, err
	}
	t.writes.Add(int64(len(writes)))
	versions, err := t.store.Commit(ctx, writes...)
	if err == nil && t.commits.Add(1)%53 == 0 {
		return nil, errDown
	}
	return versions, err
}

func (t *task) Survey(_ context.Context, p *policy.Stream, since time.Time) (audit.Survey, error) {
	s, now := t.streams[p.Name], time.Now()
	survey := audit.Survey{Tables: s.targets, Dropped: map[string]time.Time{}}
	survey.Name, survey.State = p.Name, datastream.StreamRunning
	for _, at := range s.recoveries {
		if at.Before(now) {
			survey.RecoveredAt = at
		}
	}
	for _, target := range s.targets {
		for _, at := range t.tables[ledger.Name{Stream: p.Name, Table: target.Table}].dropped {
			if !since.IsZero() && at.After(since) && at.Before(now) && at.After(survey.Dropped[target.Table]) {
				survey.Dropped[target.Table] = at
			}
		}
	}
	return survey, t.reach(s.apiDown)
}

func (t *task) Send(context.Context, events.Message) error {
	t.Error("a window was backfilled on a stream that can be compared")
	return nil
}

func (t *task) Publish(_ context.Context, batch []events.Event) []error {
	if err := t.reach(t.topicDown); err != nil {
		return []error{err}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, e := range batch {
		t.published[e.ID] = true
	}
	return nil
}

type source struct {
	*task
	stream     *stream
	disconnect func()
}

func (t *task) Connect(_ context.Context, p *policy.Stream, readers int) (audit.Source, error) {
	s := t.streams[p.Name]
	if err := t.reach(s.sourceDown); err != nil {
		return nil, err
	}
	count := func(n int) {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		s.connections += n
		if s.connections > s.Readers {
			t.Errorf("%s has %d connections at %s", p.Name, s.connections, time.Now())
		}
	}
	count(readers)
	return source{t, s, sync.OnceFunc(func() { count(-readers) })}, nil
}

func (s source) Close() error {
	s.disconnect()
	return nil
}

func (s source) Open(_ context.Context, a audit.Assignment) (audit.Table, error) {
	t := s.tables[ledger.Name{Stream: a.Stream.Name, Table: a.Table}]
	var allowed int64
	access := &copysim.Access{
		Table: t.Table, Now: time.Now, Sleep: s.statement, ChunkRows: chunkRows, ChunkTime: 10 * time.Second, FailRate: 0.01,
		Random: rand.New(rand.NewPCG(s.random.Uint64(), 0)), CopyRandom: rand.New(rand.NewPCG(s.random.Uint64(), 1)),
		OnQuery:  func() { s.bill(&allowed) },
		OnRepair: func(row int) { s.repair(t, row, a.ID) },
	}
	a.Options.Slot = "slot"
	if a.Table == "public.huge" {
		access.ChunkTime = time.Minute
		a.Options.Method, a.Options.Shape = compare.BySums, sketch.Shape{Bits: 7}
	}
	ports := access.Ports()
	ports.Hold, ports.Yield = a.Hold, a.Yield
	c, err := compare.New(ports, a.Options)
	s.must(err)
	result := func() events.Comparison {
		r := c.State().Result()
		r.Queries, r.BytesBilled = access.Queries, int64(access.Queries)*queryBytes
		return r
	}
	return audit.Table{Comparison: c, Result: result, QueryBytes: queryBytes,
		Allow: func(bytes int64) { allowed = bytes }}, nil
}

// statement checks the bounds on reading a source, and takes its time.
func (s source) statement(ctx context.Context, takes time.Duration) error {
	// A task that cannot read the store does not learn of a pause, and ends with its lease.
	const pauseReaches = audit.DefaultLease
	now := time.Now()
	if ctx.Err() == nil && !s.stream.Hours.Contain(now) {
		s.Errorf("%s is read at %s, outside its hours", s.stream.Name, now.UTC())
	}
	if ctx.Err() == nil && s.stream.paused.contain(now) && s.stream.paused.contain(now.Add(-pauseReaches)) {
		s.Errorf("%s is read at %s, in a pause", s.stream.Name, now.UTC())
	}
	return cmp.Or(gax.Sleep(ctx, takes), s.reach(s.stream.sourceDown))
}

func (s source) bill(allowed *int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	*allowed -= queryBytes
	today := time.Now().UTC().Truncate(day)
	s.billed[today] += queryBytes
	if *allowed < 0 || s.billed[today] > s.policy.MaxBytesPerDay {
		s.Errorf("at %s a query passes its allowance by %d, and the day has billed %d GiB", time.Now(),
			-*allowed, s.billed[today]>>30)
	}
}

func (s source) repair(t *table, row int, comparison string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !t.rule.Repair || !t.Tainted[row] {
		s.Errorf("%v: row %d is sent for repair, though it is right or its rule has no repair", t.name, row)
	}
	if t.repairs[row] == nil {
		t.repairs[row] = map[string]bool{}
	}
	t.repairs[row][comparison] = true
}
