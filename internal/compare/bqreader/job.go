package bqreader

import (
	"context"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
)

const (
	// attempts bounds the tries of one call. The waits between them add up to a minute on average.
	attempts = 9
	// openAttempts is lower, since missing credentials look like an outage.
	openAttempts = 3
	// jobAttempts bounds the jobs for one query, each of which may be billed.
	jobAttempts = 4
	// maxQueryTime is BigQuery's own limit.
	maxQueryTime  = 6 * time.Hour
	cancelTimeout = 5 * time.Second
)

// retry repeats a call while it fails for a passing cause. The call must be safe to repeat.
func (r *Reader) retry(ctx context.Context, attempts int, call func() error) error {
	backoff := gax.Backoff{Initial: time.Second, Max: 30 * time.Second}
	for attempt := 1; ; attempt++ {
		err := call()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil || attempt == attempts || !datastream.AsCallError(err).Passing() {
			return err
		}
		if r.options.Sleep(ctx, backoff.Pause()) != nil {
			return context.Cause(ctx)
		}
	}
}

// run runs a query until it has succeeded. Google says to repeat one that fails for a passing cause as a new job.
func (r *Reader) run(ctx context.Context, q destination.Query) (destination.Job, error) {
	backoff := gax.Backoff{Initial: time.Second, Max: 30 * time.Second}
	for attempt := 1; ; attempt++ {
		job := r.job(r.options.NewJobID())
		status, err := r.runJob(ctx, job, q)
		switch {
		case err != nil:
			return job, err
		case status.Filtered:
			return job, errRowsHidden
		case status.Failure == nil:
			return job, nil
		case !status.Failure.Passing() || attempt == jobAttempts:
			return job, r.explainJob(job, status.Failure)
		}
		if r.options.Sleep(ctx, backoff.Pause()) != nil {
			return job, context.Cause(ctx)
		}
	}
}

// runJob starts a job, and waits for its end.
func (r *Reader) runJob(
	ctx context.Context, job destination.Job, q destination.Query,
) (status gcp.JobStatus, err error) {
	err = r.retry(ctx, attempts, func() error { return r.client.StartRead(ctx, job, q, r.maxBytes()) })
	if err == nil {
		r.queries.Add(1)
		status, err = r.await(ctx, job)
	}
	if err != nil {
		// Even a start that failed may have taken effect. If this fails too, the cap bounds the cost.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_ = r.client.Cancel(ctx, job)
		return status, r.explain(err)
	}
	r.bytesBilled.Add(status.BytesBilled)
	return status, nil
}

// await asks the job and not its result, whose errors do not tell a failed job from a failed call.
func (r *Reader) await(ctx context.Context, job destination.Job) (status gcp.JobStatus, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxQueryTime, fmt.Errorf("the query did not end within %v", maxQueryTime))
	defer cancel()
	backoff := gax.Backoff{Initial: 250 * time.Millisecond, Max: 5 * time.Second, Multiplier: 1.5}
	for {
		err := r.retry(ctx, attempts, func() (err error) {
			status, err = r.client.Status(ctx, job)
			return err
		})
		if err != nil || status.Done {
			return status, err
		}
		if r.options.Sleep(ctx, backoff.Pause()) != nil {
			return status, context.Cause(ctx)
		}
	}
}
