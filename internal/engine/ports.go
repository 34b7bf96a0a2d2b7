package engine

import (
	"context"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// Datastream is what the engine needs of Datastream. Every error is a *datastream.CallError, and
// every call ends in bounded time.
type Datastream interface {
	// Table may need more calls than one. Before each of those it calls pay, and it gives up if that fails.
	Table(ctx context.Context, stream datastream.Stream, ref datastream.Ref,
		pay func(context.Context) error) (datastream.Target, error)

	// These make one call each. Columns returns none if the source does not have the table, and
	// CheckSource reads a connection profile, to see that it exists.
	Stream(ctx context.Context, name string) (datastream.Stream, error)
	TablePage(ctx context.Context, stream datastream.Stream, token string) (datastream.TablePage, error)
	Columns(ctx context.Context, source string, table schema.Table) ([]schema.Column, error)
	CheckSource(ctx context.Context, name string) error
	StreamState(ctx context.Context, stream string) (datastream.StreamState, error)
	Job(ctx context.Context, object string) (datastream.JobSnapshot, error)

	// Start and Stop make at most one call each, and give up after the timeout.
	Start(ctx context.Context, call datastream.StartCall, timeout time.Duration) (datastream.JobSnapshot, error)
	Stop(ctx context.Context, object string, timeout time.Duration) (datastream.JobSnapshot, error)
}

// BigQuery is what the engine needs to verify a repair. Every error is a *datastream.CallError, and every
// call ends within destination.QueryTimeout.
type BigQuery interface {
	Find(ctx context.Context, candidates []destination.TableID) (destination.Table, *destination.Unverifiable, error)
	// Start succeeds if the job already exists.
	Start(ctx context.Context, job destination.Job, query destination.Query, maxBytes int64) error
	Result(ctx context.Context, job destination.Job) (destination.Result, error)
}

// Monitoring reads a stream's metrics, within destination.QueryTimeout. Every error is a *datastream.CallError.
type Monitoring interface {
	Metrics(ctx context.Context, stream string) (datastream.Metrics, error)
}

// Publisher sends events to the events topic, and ticks to the control topic.
type Publisher interface {
	// Publish sends the events, in order for each subject, and waits a bounded time for the
	// answers. It returns one result for each. An event that failed may still be published.
	Publish(ctx context.Context, batch []events.Event) []error
	// SendTick publishes a tick with an ID.
	SendTick(ctx context.Context, id string) error
}

// Memory sets bytes aside for a task, waiting until they are free or the context ends.
type Memory interface {
	Acquire(ctx context.Context, bytes int64) (release func(), err error)
}

// Runtime is the engine's only source of time, randomness and concurrency, so that a simulation can
// own all three.
type Runtime interface {
	Now() time.Time
	// Sleep returns early, with the context's error, if the context ends.
	Sleep(ctx context.Context, d time.Duration) error
	// Jitter returns a random duration from 0 to d.
	Jitter(d time.Duration) time.Duration
	NewTasks() Tasks
}

// Tasks runs functions side by side. A task may start others.
type Tasks interface {
	Go(task func())
	Wait()
}
