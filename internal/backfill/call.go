package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

// Call is something that a decision asks to be done outside the store. Each kind has a method Then,
// which turns its answer into the next task.
type Call interface {
	// Cost returns how many Datastream calls must be drawn from the quota first, and from which share.
	Cost() (share Share, calls int)
}

// ReadTable reads a table's latest job.
type ReadTable struct {
	Target datastream.Target
	// Stream asks for the stream's state to be read first. The table is then read only if the stream
	// runs, or EvenIfStopped is set.
	Stream, EvenIfStopped bool

	purpose Purpose
	next    tableWasRead
}

// Cost implements Call. A read before a start also pays for the start, so that the quota can never
// hold up a start that is already decided.
func (c ReadTable) Cost() (share Share, calls int) {
	calls = 1
	if c.Stream {
		calls++
	}
	if c.purpose == ForStarting {
		calls++
	}
	return Share{Purpose: c.purpose}, calls
}

// Then returns the task that acts on what was read.
func (c ReadTable) Then(o Observation) Task {
	c.next.Observation = o
	return c.next
}

// StartJob is the one start call of an intent. It must not be made, or go on, after Deadline.
type StartJob struct {
	datastream.StartCall
	Deadline time.Time

	table tableRef
}

// Cost implements Call. The read before it has paid.
func (StartJob) Cost() (Share, int) { return Share{}, 0 }

// Then returns the task that acts on the answer, which shows the job as a read would.
func (c StartJob) Then(o Observation) Task { return startWasAnswered{c.table, o} }

// StopJob is the one stop call of a decision to stop. It must not be made, or go on, after Deadline.
type StopJob struct {
	Object   string
	Deadline time.Time

	next stopWasAnswered
}

// Cost implements Call.
func (StopJob) Cost() (Share, int) { return Share{Purpose: ForUrgent}, 1 }

// Then returns the task that acts on the answer, which shows the job as a read would.
func (c StopJob) Then(o Observation) Task {
	c.next.Observation = o
	return c.next
}

// LookUp asks Datastream a question whose answer is stored for all requests to share.
type LookUp struct {
	Question

	next lookUpWasAnswered
}

// Cost implements Call.
func (c LookUp) Cost() (Share, int) { return Share{ForLookingUp, c.Ref.Stream}, 1 }

// Then returns the task that stores the answer, or the fault that kept it from coming.
func (c LookUp) Then(answer Answer, callErr *datastream.CallError) Task {
	c.next.answer, c.next.callErr = answer, callErr
	return c.next
}

// ListTables asks for one page of a stream's tables.
type ListTables struct {
	Stream    datastream.Stream
	PageToken string

	share Share
	next  tablesWereListed
}

// Cost implements Call.
func (c ListTables) Cost() (Share, int) { return c.share, 1 }

// Then returns the task that stores the page, or acts on the fault that kept it from coming.
func (c ListTables) Then(page datastream.TablePage, callErr *datastream.CallError) Task {
	c.next.page, c.next.callErr = page, callErr
	return c.next
}

// Locate confirms the scope of a pause or a resume: either that one of Sources exists, or Ref's
// stream and, if it names one, its table.
type Locate struct {
	Sources []string
	Ref     datastream.Ref

	next Deliver
}

// Cost implements Call.
func (c Locate) Cost() (Share, int) { return Share{Purpose: ForUrgent}, max(2, len(c.Sources)) }

// Then returns the task that stores the message. The answer holds what was found before any fault.
func (c Locate) Then(answer Answer, callErr *datastream.CallError) Task {
	c.next.located = new(c.next.Command.locate(answer, callErr))
	return c.next
}

// FindDestination asks BigQuery which of some tables is the destination.
type FindDestination struct {
	Candidates []destination.TableID

	verifier verifierRef
}

// Cost implements Call.
func (FindDestination) Cost() (Share, int) { return Share{}, 0 }

// Then returns the task that acts on the table, or on why there is none.
func (c FindDestination) Then(
	table destination.Table, unverifiable *destination.Unverifiable, callErr *datastream.CallError,
) Task {
	return destinationWasSought{c.verifier, table, unverifiable, callErr}
}

// ReadMetrics asks Cloud Monitoring how far behind a stream is.
type ReadMetrics struct {
	Stream string

	verifier verifierRef
}

// Cost implements Call.
func (ReadMetrics) Cost() (Share, int) { return Share{}, 0 }

// Then returns the task that stores the metrics, which are nil if they could not be read.
func (c ReadMetrics) Then(metrics *datastream.Metrics) Task {
	return metricsWereRead{c.verifier, metrics}
}

// StartQuery is the one call that starts a stored query.
type StartQuery struct {
	Job      destination.Job
	Query    destination.Query
	MaxBytes int64

	verifier verifierRef
}

// Cost implements Call.
func (StartQuery) Cost() (Share, int) { return Share{}, 0 }

// Then returns the task that acts on the answer.
func (c StartQuery) Then(callErr *datastream.CallError) Task {
	return queryWasAnswered{verifierRef: c.verifier, starting: true, callErr: callErr}
}

// AwaitQuery asks for a query's result.
type AwaitQuery struct {
	Job destination.Job

	verifier verifierRef
}

// Cost implements Call.
func (AwaitQuery) Cost() (Share, int) { return Share{}, 0 }

// Then returns the task that acts on the result.
func (c AwaitQuery) Then(result destination.Result, callErr *datastream.CallError) Task {
	return queryWasAnswered{verifierRef: c.verifier, result: result, callErr: callErr}
}

// SendTick publishes a tick to the control topic. Nothing depends on its arriving.
type SendTick struct{}

// Cost implements Call.
func (SendTick) Cost() (Share, int) { return Share{}, 0 }
