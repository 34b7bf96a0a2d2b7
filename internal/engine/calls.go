package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	// locateTimeout is all that a slow Datastream may delay an emergency stop.
	locateTimeout = 3 * time.Second
	// discoveryInDelivery is all that a slow source may delay a delivery's acknowledgement. A tick
	// tries again, and waits longer.
	discoveryInDelivery = 5 * time.Second
)

var errTooLate = &datastream.CallError{
	Kind: datastream.TooLate, Code: "DEADLINE_EXCEEDED", Message: "the call was not made in time",
}

// call makes the call of a committed decision. It returns the task that acts on the answer, if there
// is one, and the context to go on in.
func (s *scheduler) call(ctx context.Context, call backfill.Call) (context.Context, backfill.Task) {
	switch c := call.(type) {
	case backfill.LookUp:
		return ctx, c.Then(s.lookUp(ctx, c))
	case backfill.ListTables:
		page, err := s.Datastream.TablePage(ctx, c.Stream, c.PageToken)
		return ctx, c.Then(page, s.callError(ctx, "listing a stream's tables", c.Stream.Name, err))
	case backfill.ReadTable:
		return ctx, c.Then(s.readTable(ctx, c))
	case backfill.StartJob:
		// Breaking a start or a stop off would only make its outcome unknown. So it is seen through,
		// and its outcome stored, even if the delivery has ended.
		ctx = context.WithoutCancel(ctx)
		return ctx, c.Then(s.command(ctx, "starting a job", c.Object, c.Deadline,
			func(timeout time.Duration) (datastream.JobSnapshot, error) {
				return s.Datastream.Start(ctx, c.StartCall, timeout)
			}))
	case backfill.StopJob:
		ctx = context.WithoutCancel(ctx)
		return ctx, c.Then(s.command(ctx, "stopping a job", c.Object, c.Deadline,
			func(timeout time.Duration) (datastream.JobSnapshot, error) {
				return s.Datastream.Stop(ctx, c.Object, timeout)
			}))
	case backfill.Locate:
		return ctx, c.Then(s.locate(ctx, c))
	case backfill.FindDestination:
		table, unverifiable, err := s.BigQuery.Find(ctx, c.Candidates)
		return ctx, c.Then(table, unverifiable, s.queryError(ctx, "looking for a table", fmt.Sprint(c.Candidates), err))
	case backfill.ReadMetrics:
		return ctx, c.Then(s.metrics(ctx, c.Stream))
	case backfill.StartQuery:
		return ctx, c.Then(s.queryError(ctx, "starting a query", c.Job.ID, s.BigQuery.Start(ctx, c.Job, c.Query, c.MaxBytes)))
	case backfill.AwaitQuery:
		result, err := s.BigQuery.Result(ctx, c.Job)
		return ctx, c.Then(result, s.queryError(ctx, "reading a query's result", c.Job.ID, err))
	case backfill.SendEvents:
		return ctx, c.Then(s.publish(ctx, c.Events))
	case backfill.SendTick:
		s.logFailure(ctx, "asking for a tick", s.Publisher.SendTick(ctx, requestedTick))
	}
	return ctx, nil
}

func (s *scheduler) lookUp(
	ctx context.Context, c backfill.LookUp,
) (answer backfill.Answer, callErr *datastream.CallError) {
	timeout := backfill.LookUpTimeout
	if c.Topic == backfill.AboutColumns && !s.inTick {
		timeout = discoveryInDelivery
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	switch c.Topic {
	case backfill.AboutStream:
		answer.Target.Stream, err = s.Datastream.Stream(ctx, c.Ref.Stream)
	case backfill.AboutTable:
		share, _ := c.Cost()
		answer.Target, err = s.Datastream.Table(ctx, c.Target.Stream, c.Ref, s.meter(share))
	case backfill.AboutColumns:
		answer.Columns, err = s.Datastream.Columns(ctx, c.Target.Stream.Source, *c.Target.FilterTable(nil))
	}
	return answer, s.callError(ctx, "looking up the "+string(c.Topic), c.Ref.Stream, err)
}

func (e *Engine) readTable(ctx context.Context, c backfill.ReadTable) backfill.Observation {
	o := backfill.Observation{At: e.now(), Stream: datastream.StreamRunning}
	var err error
	if stream := c.Target.Stream.Name; c.Stream {
		o.Stream, err = e.Datastream.StreamState(ctx, stream)
		o.Err, o.OfStream = e.callError(ctx, "reading a stream's state", stream, err), err != nil
	}
	if err == nil && (o.Stream == datastream.StreamRunning || c.EvenIfStopped) {
		o.At = e.now()
		o.Job, err = e.Datastream.Job(ctx, c.Target.Object)
		o.Err = e.callError(ctx, "reading a table's job", c.Target.Object, err)
	}
	return o
}

// command makes a start or a stop call, unless its time has run out.
func (e *Engine) command(
	ctx context.Context, doing, object string, deadline time.Time,
	call func(timeout time.Duration) (datastream.JobSnapshot, error),
) backfill.Observation {
	o := backfill.Observation{At: e.now(), Stream: datastream.StreamRunning}
	if !deadline.After(o.At) {
		e.Log.WarnContext(ctx,
			"storing a decision took half of BACKFILLER_LEASE, so its call was not made; raise that setting if this repeats",
			"kind", "deferred", "doing", doing)
		o.Err = errTooLate
		return o
	}
	var err error
	o.Job, err = call(deadline.Sub(o.At))
	o.Err = e.callError(ctx, doing, object, err)
	return o
}

func (e *Engine) locate(
	ctx context.Context, c backfill.Locate,
) (answer backfill.Answer, callErr *datastream.CallError) {
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	for _, name := range c.Sources {
		callErr = datastream.AsCallError(e.Datastream.CheckSource(ctx, name))
		if callErr == nil || callErr.Kind != datastream.NotFound {
			break
		}
	}
	if len(c.Sources) > 0 {
		return answer, callErr
	}
	stream, err := e.Datastream.Stream(ctx, c.Ref.Stream)
	if err == nil && c.Ref.Table+c.Ref.Object != "" {
		share, _ := c.Cost()
		answer.Target, err = e.Datastream.Table(ctx, stream, c.Ref, e.meter(share))
	}
	answer.Target.Stream = stream
	return answer, datastream.AsCallError(err)
}

// metrics returns nil if they cannot be read.
func (e *Engine) metrics(ctx context.Context, stream string) *datastream.Metrics {
	if e.Monitoring == nil {
		return nil
	}
	metrics, err := e.Monitoring.Metrics(ctx, stream)
	if e.callError(ctx, "its metrics were being read", stream, err) != nil {
		return nil
	}
	return &metrics
}

// callError logs a failed call to Datastream, without its text, which can quote a filter.
func (e *Engine) callError(ctx context.Context, doing, resource string, err error) *datastream.CallError {
	if callErr, ok := errors.AsType[*datastream.CallError](err); ok {
		e.Log.WarnContext(ctx, "Datastream failed while "+doing, "kind", "datastream", "code",
			callErr.Code, "resource", resource)
	}
	return datastream.AsCallError(err)
}

// queryError does the same for BigQuery.
func (e *Engine) queryError(ctx context.Context, doing, resource string, err error) *datastream.CallError {
	callErr := datastream.AsCallError(err)
	if callErr != nil {
		e.Log.WarnContext(ctx, "BigQuery failed while "+doing, "kind", "bigquery", "code", callErr.Code, "resource", resource)
	}
	return callErr
}
