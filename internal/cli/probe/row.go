package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
)

// rowState is what BigQuery showed of the row's source_timestamp.
type rowState struct {
	// fresh is true if the worker would take the row for refreshed.
	fresh bool
	// milliseconds is true if, read as those, it lies between 1973 and the year 5138. A recent time in
	// seconds falls before that, and one in microseconds after it.
	milliseconds bool
}

func (r rowState) findings() []Finding {
	const leaveOutVerify = "True repairs will be partial. Leave out verify for this stream."
	unit := Finding{
		Question: TimestampUnit, Answer: Milliseconds,
		Detail: "Read as milliseconds, the row's source_timestamp is a plausible time.",
	}
	switch {
	case !r.milliseconds:
		return []Finding{
			{
				Question: SourceTimestamp, Answer: NotSeen,
				Detail: "The row's source_timestamp cannot be compared with the job's start.",
			},
			{
				Question: TimestampUnit, Answer: NotMilliseconds,
				Detail: "The row's source_timestamp is missing or, read as milliseconds, no plausible time.",
				Advice: leaveOutVerify,
			},
		}
	case r.fresh:
		return []Finding{
			{Question: SourceTimestamp, Answer: Refreshed,
				Detail: "The row was older than the job before it, and is newer now."}, unit,
		}
	}
	return []Finding{{
		Question: SourceTimestamp, Answer: NotRefreshed,
		Detail: fmt.Sprintf("The row was still older than the job %v after the table's staleness had passed.",
			lags[len(lags)-1]),
		Advice: "Check that the source still has this row, and that the stream is not lagging. If so: " + leaveOutVerify,
	}, unit}
}

// readRow asks with the worker's own query, which only counts the rows that are newer than a time.
// One query asks that for two times.
func (p *Probe) readRow(ctx context.Context, spec filter.Spec, since time.Time) (rowState, error) {
	const leastMilliseconds = 1e11
	var checks []destination.Check
	for _, at := range []time.Time{since, time.UnixMilli(leastMilliseconds)} {
		check, unverifiable := destination.NewCheck(spec, p.copy, at)
		if unverifiable != nil {
			return rowState{}, fmt.Errorf("the row cannot be read in BigQuery: %s", unverifiable.Message)
		}
		checks = append(checks, check)
	}
	query, _ := destination.NewQuery(p.copy, checks)
	result, err := p.query(ctx, query)
	p.report.BytesBilled += result.BytesBilled
	switch {
	case err != nil:
		return rowState{}, fmt.Errorf("reading the row in BigQuery: %w", err)
	case result.Unverifiable != nil && result.Unverifiable.Reason == events.ReasonOverMaxBytes:
		return rowState{},
			errors.New(
				"a query would bill more than --max-bytes, so BigQuery did not run it: raise that, or choose a smaller table")
	case result.Unverifiable != nil:
		return rowState{}, fmt.Errorf("reading the row in BigQuery: %s", result.Unverifiable.Message)
	case len(result.Counts) != len(checks):
		return rowState{}, errors.New("a query failed in BigQuery for a passing cause: probe again")
	case result.Counts[0].Rows != 1 || result.Counts[0].MissingKeys > 0:
		return rowState{},
			errors.New("BigQuery does not have exactly one row with this key: choose a row that both it and the source have")
	}
	return rowState{fresh: result.Counts[0].Refreshed > 0, milliseconds: result.Counts[1].Refreshed > 0}, nil
}

// query runs one query to its end. It repeats none, so that the cost stays what the warning said.
func (p *Probe) query(ctx context.Context, q destination.Query) (destination.Result, error) {
	key, clock := p.config.Key, p.config.Clock
	p.report.Queries++
	job := destination.Job{
		Project: key.Project, Location: p.copy.Location,
		ID: fmt.Sprintf("backfiller-probe-%d-%d-%d", clock.Now().Unix(), p.config.Nonce, p.report.Queries),
	}
	if err := key.BigQuery.Start(ctx, job, q, key.MaxBytes); err != nil {
		return destination.Result{}, err
	}
	for {
		result, err := key.BigQuery.Result(ctx, job)
		switch {
		case result.Done, err != nil && !datastream.AsCallError(err).Passing():
			return result, err
		case !clock.Now().Before(p.deadline):
			return result, errors.Join(errors.New("the query had not ended within --timeout"), err)
		}
		if err := clock.Sleep(ctx, p.config.Poll); err != nil {
			return result, err
		}
	}
}
