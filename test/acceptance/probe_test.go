package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/sqlitestore"
)

// cost is what the store was asked to do: calls of each kind, and records read and written.
type cost struct{ Gets, Queries, Commits, Read, Written int }

func (c cost) calls() int { return c.Gets + c.Queries + c.Commits }

// probe is a store that counts what it is asked, and can break.
type probe struct {
	store.Store

	mu   sync.Mutex
	cost cost
	// breaksAt is the number of the first call that fails. Zero means none.
	breaksAt int
	// lands lets a commit that is that first call take effect all the same.
	lands bool
}

var errStoreDown = errors.New("the store is down")

// note counts a call, and returns how many calls ago the store broke: less than zero if it works.
func (p *probe) note(count func(*cost)) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	count(&p.cost)
	if p.breaksAt == 0 {
		return math.MinInt
	}
	return p.cost.calls() - p.breaksAt
}

func (p *probe) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if p.note(func(c *cost) { c.Gets++; c.Read += len(keys) }) >= 0 {
		return nil, errStoreDown
	}
	return p.Store.Get(ctx, keys...)
}

func (p *probe) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	found, err := p.Store.List(ctx, q)
	if p.note(func(c *cost) { c.Queries++; c.Read += len(found) }) >= 0 {
		return nil, errStoreDown
	}
	return found, err
}

func (p *probe) Count(ctx context.Context, r store.Range) (int, error) {
	n, err := p.Store.Count(ctx, r)
	if p.note(func(c *cost) { c.Queries++; c.Read += n }) >= 0 {
		return 0, errStoreDown
	}
	return n, err
}

func (p *probe) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	switch broke := p.note(func(c *cost) { c.Commits++; c.Written += len(writes) }); {
	case broke < 0:
		return p.Store.Commit(ctx, writes...)
	case broke == 0 && p.lands:
		_, _ = p.Store.Commit(ctx, writes...)
	}
	return nil, errStoreDown
}

// measure returns the cost of act.
func (p *probe) measure(act func()) cost { return p.breaking(0, false, act) }

// breaking runs act with a store that fails from its nth call on.
func (p *probe) breaking(n int, lands bool, act func()) cost {
	p.cost, p.breaksAt, p.lands = cost{}, n, lands
	act()
	p.breaksAt = 0
	return p.cost
}

// records returns all the stored records of a kind. The store must be in memory.
func (p *probe) records(kind store.Kind) (found []store.Record) {
	for _, r := range p.Store.(*memstore.Store).All() {
		if r.Key.Kind == kind {
			found = append(found, r)
		}
	}
	return found
}

func onDisk(t *testing.T) store.Store {
	t.Helper()
	s, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return clockless{s}
}

// clockless hides a store's clock, which the worker would prefer to the fake one.
type clockless struct{ store.Store }

func (s clockless) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	found, err := s.Store.Get(ctx, keys...)
	for i := range found {
		found[i].ReadAt = time.Time{}
	}
	return found, err
}

type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, line...)
	return len(line), nil
}

// logLine is a line's fields, each as JSON.
type logLine map[string]json.RawMessage

// text returns a field without its quotes.
func (l logLine) text(field string) string { return string(bytes.Trim(l[field], `"`)) }

// logged returns the log lines of one kind.
func (w *world) logged(kind string) (lines []logLine) {
	for text := range bytes.Lines(w.log.text) {
		var line logLine
		w.must(json.Unmarshal(text, &line))
		if line.text("kind") == kind {
			lines = append(lines, line)
		}
	}
	return lines
}
