package runner

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
)

// watcher asks after the stream for all the tables, so that 900 of them cost about as many calls as a few.
type watcher struct {
	*Config
	// lists is true if the tables' jobs are read all at once.
	lists bool

	description shared[datastream.Description]
	jobs        shared[map[string]datastream.JobSnapshot]
	metrics     shared[datastream.Metrics]
}

func newWatcher(c *Config) *watcher {
	return &watcher{
		Config:      c,
		description: newShared[datastream.Description](c.Now),
		jobs:        newShared[map[string]datastream.JobSnapshot](c.Now),
		metrics:     newShared[datastream.Metrics](c.Now),
	}
}

// serveMany has many tables wait for one call, and not each make its own.
func (w *watcher) serveMany() {
	w.lists = true
	w.description.pace.SetLimit(rate.Every(fetchInterval))
	w.jobs.pace.SetLimit(rate.Every(fetchInterval))
}

// watchedTable is a [compare.Stream].
type watchedTable struct {
	*watcher
	target datastream.Target
}

func (w watchedTable) Metrics(ctx context.Context) (datastream.Metrics, error) {
	return w.metrics.get(ctx, w.Now().Add(-fetchInterval), func(ctx context.Context) (datastream.Metrics, error) {
		return w.Config.Metrics(ctx, w.Stream.Name)
	})
}

func (w watchedTable) Status(ctx context.Context, since time.Time) (s compare.StreamStatus, err error) {
	description, err := w.description.get(ctx, since, func(ctx context.Context) (datastream.Description, error) {
		return w.Catalog.Describe(ctx, w.Stream.Name)
	})
	if _, gone := errors.AsType[*backfill.Refusal](err); gone {
		return s, nil
	}
	s.Running = description.State == datastream.StreamRunning
	s.HasErrors = description.HasErrors
	if err != nil || !s.Running {
		return s, err
	}
	job, err := w.job(ctx, since)
	if err == nil && mayReload(job) {
		s.Reloading, err = w.isReloading(ctx)
	}
	if datastream.AsCallError(err).HasKind(datastream.NotFound) {
		return s, errLeftStream
	}
	return s, err
}

var errLeftStream = compare.Errorf(events.ComparisonNoTable, "the table is no longer in the stream")

func (w watchedTable) job(ctx context.Context, since time.Time) (datastream.JobSnapshot, error) {
	if !w.lists {
		return w.Catalog.Job(ctx, w.target)
	}
	jobs, err := w.jobs.get(ctx, since, func(ctx context.Context) (map[string]datastream.JobSnapshot, error) {
		tables, err := w.Catalog.Tables(ctx, w.Stream.Stream)
		jobs := map[string]datastream.JobSnapshot{}
		for _, t := range tables {
			jobs[t.Object] = t.Job
		}
		return jobs, err
	})
	job, listed := jobs[w.target.Object]
	if err == nil && !listed {
		return job, errLeftStream
	}
	return job, err
}

func mayReload(job datastream.JobSnapshot) bool {
	return job.Filter == "" && (job.State == datastream.JobPending || job.State == datastream.JobActive)
}

// isReloading tells the worker's own partial job from a reload, since Datastream need not show a filter.
// The store is asked before and after the job, so that one which begins or ends meanwhile is known too.
func (w watchedTable) isReloading(ctx context.Context) (bool, error) {
	if w.runsOwnPart(ctx) {
		return false, nil
	}
	job, err := w.Catalog.Job(ctx, w.target)
	return err == nil && mayReload(job) && !w.runsOwnPart(ctx), err
}

func (w watchedTable) runsOwnPart(ctx context.Context) bool {
	if w.Store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
	defer cancel()
	runs, _ := w.Store.RunsPartialJob(ctx, w.target) // What cannot be read is not known to be ours.
	return runs
}
