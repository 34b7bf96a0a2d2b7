// Package runner takes the comparisons of any number of tables from their names to their results. It
// opens each table and its copy, keeps the time, and respects pauses. No table waits for another's verdict.
package runner

import (
	"context"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Config says where the tables and their copies are.
type Config struct {
	Source *sqlreader.Database
	// The copies are in CopyDatabase, or else in BigQuery.
	CopyDatabase    *sqlreader.Database
	BigQuery        *gcp.BigQuery
	BigQueryOptions bqreader.Options
	Overrides       destination.Overrides
	// CopyName names the copy of a run's one table, if it cannot be derived.
	CopyName string

	// Catalog is nil if there is no stream to ask after. Pauses then go by any name that Stream has.
	Catalog *client.Catalog
	Stream  datastream.Description
	Metrics func(ctx context.Context, stream string) (datastream.Metrics, error)
	// Store has the deployment's pauses and jobs. It is nil if there is none to be read.
	Store *status.Reader
	// Repairs is needed only for [compare.Rules.Repair].
	Repairs Repairs

	// Options are for every table. The runner adds what the stream says, and the seed.
	Options compare.Options
	// Readers is how many ranges of a table are scanned at once. The databases need as many connections.
	Readers int
	// Exclude has names and patterns of tables to leave out.
	Exclude []string
	// Hold, unless it is nil, takes the place of waiting out pauses. It and Yield are for [compare.Ports].
	Hold  func(context.Context) error
	Yield func() bool
	// DryRun only opens the tables.
	DryRun   bool
	Now      func() time.Time
	Seed     func() uint64
	Reporter Reporter
}

// Reporter is told how the tables get on. Its methods are called from any goroutine, but for one table
// they are called one after another, and may read that table.
type Reporter interface {
	// Listed comes first, with all the tables of the run.
	Listed([]*Table)
	// Opened comes before any row is read.
	Opened(*Table)
	// Stepping comes before each step, and Stepped after it, with the state from before it.
	Stepping(*Table)
	Stepped(t *Table, before compare.State)
	// Finished comes last, also for a table that could not be opened. The reporter must close the table.
	Finished(*Table)

	// These may read only the table's Target. A warning may be for no table.
	Held(*Table, events.Pause)
	Warning(t *Table, text string)
	RequestFailed(*Table, events.Request)
}

const (
	// A scan takes 16 MiB or so, and one by sums up to 130. Large tables have slots of their own, so that they hold up no
	// small one.
	largeSlots, smallSlots = 2, 8
)

// Runner compares the tables of one source.
type Runner struct {
	Config
	large, small slots
	watcher      *watcher
	pauses       *Pauses
	// polls bounds the reads of the store for repairs.
	polls slots
}

// New makes no call.
func New(c Config) *Runner {
	r := &Runner{
		Config: c, large: make(slots, largeSlots), small: make(slots, max(smallSlots, c.Readers)),
		polls: make(slots, smallSlots),
	}
	r.watcher = newWatcher(&r.Config)
	r.pauses = NewPauses(c.Store, pauseCheckInterval)
	return r
}

// Run reads the stream, if there is a Catalog, and compares the tables with these names and patterns. It returns them
// once all have been finished. If the context ends first, the rest are finished as they stand. An error means that no
// table was begun.
func (r *Runner) Run(ctx context.Context, names []string) (tables []*Table, err error) {
	if r.Catalog != nil {
		r.Stream, err = r.Catalog.Describe(ctx, r.Stream.Name)
		if err != nil {
			return nil, err
		}
	}
	tables, err = r.Tables(ctx, names)
	if err != nil {
		return nil, err
	}
	r.Reporter.Listed(tables)
	if len(tables) > maxLookUps {
		r.watcher.serveMany()
	}
	mismatch := r.CheckSource(ctx)
	var running sync.WaitGroup
	for _, t := range tables {
		if mismatch != nil {
			t.fail(mismatch)
		}
		running.Go(func() {
			if r.DryRun {
				_ = r.Open(ctx, t) // Its error is the context's.
				return
			}
			r.run(ctx, t)
			r.Reporter.Finished(t)
		})
	}
	running.Wait()
	return tables, nil
}

func (r *Runner) run(ctx context.Context, t *Table) {
	err := r.Open(ctx, t)
	for err == nil && !t.IsDone() {
		err = gax.Sleep(ctx, t.State().Due.Sub(r.Now()))
		if err == nil {
			err = r.Step(ctx, t)
		}
	}
	if err != nil {
		t.Fail(compare.Interrupted)
	}
}

// Step takes an open table's next step, once it has a slot for that and no pause holds it. Only the
// context's end is an error.
func (r *Runner) Step(ctx context.Context, t *Table) error {
	before := t.State()
	if pool := r.poolFor(t, before); pool != nil {
		if err := t.takeSlot(ctx, pool); err != nil {
			return err
		}
		defer t.freeSlot()
		if err := r.hold(ctx, t); err != nil {
			return err
		}
	}
	r.Reporter.Stepping(t)
	err := t.Advance(ctx)
	r.Reporter.Stepped(t, before)
	return err
}

// poolFor returns nil for a step that reads no rows.
func (r *Runner) poolFor(t *Table, s compare.State) slots {
	switch s.Phase {
	case compare.Opening, compare.Waiting, compare.Confirming, compare.Repairing:
		return nil
	case compare.Scanning, compare.Summing:
		if max(s.Subject.Estimate, t.Copy.Rows) > compare.LargeRows {
			return r.large
		}
	}
	if s.Tally.Suspects > compare.LargeRows {
		return r.large
	}
	return r.small
}

// slots bounds how many do something at once.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case s <- struct{}{}:
		return nil
	}
}

func (s slots) free() { <-s }
