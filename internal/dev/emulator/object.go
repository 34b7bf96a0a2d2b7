package emulator

import (
	"cmp"
	"fmt"
	"slices"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/internal/times"
)

// Object is one table of a stream. Its methods act as an operator, or as Datastream itself,
// would: they are not API calls, so they meet no injected [Fault] and are not counted.
type Object struct {
	e      *Emulator
	stream *stream
	table  Table
	id     string

	// job is the latest job, and previous is what a stale read shows. Either may be nil.
	job, previous *job
	staleReads    int
	// outdated holds what BigQuery shows in place of the destination's file, the oldest first.
	outdated []outdatedCopy
	capture  capture
}

// ID returns the object's ID.
func (o *Object) ID() string { return o.id }

// Name returns the object's full name, with the project's ID.
func (o *Object) Name() string { return o.e.StreamName(o.stream.ID) + "/objects/" + o.id }

// Job returns the latest job, or the zero Job.
func (o *Object) Job() Job {
	defer o.e.lock()()
	if o.job == nil {
		return Job{}
	}
	return o.job.Job
}

// Start starts a job as an operator. It is refused whenever an API call would be.
func (o *Object) Start(filter string) error {
	defer o.e.lock()()
	return o.start(filter, ByOperator)
}

// Stop stops the running job as an operator.
func (o *Object) Stop() error {
	defer o.e.lock()()
	return o.stop(ByOperator)
}

// Activate makes the running job ACTIVE.
func (o *Object) Activate() error {
	return o.step(func() { o.move(pb.BackfillJob_ACTIVE, o.e.now()) })
}

// Complete ends the running job now, as the clock would: it copies the rows, or fails.
func (o *Object) Complete() error {
	return o.step(func() { o.finish(o.e.now()) })
}

// Fail ends the running job as FAILED, with one error for each message.
func (o *Object) Fail(messages ...string) error {
	return o.step(func() {
		o.job.Errors = slices.Clone(messages)
		o.move(pb.BackfillJob_FAILED, o.e.now())
	})
}

func (o *Object) step(change func()) error {
	defer o.e.lock()()
	if !o.busy() {
		return fmt.Errorf("no job is running on %s", o.table.displayName())
	}
	change()
	return nil
}

// SetState puts the latest job in any state, even one that the API does not define, and copies
// nothing. A table without a job gets an automatic one.
func (o *Object) SetState(state pb.BackfillJob_State) {
	defer o.e.lock()()
	if o.job == nil {
		o.replace(o.describe(Job{By: ByStream}))
	}
	o.move(state, o.e.now())
}

// SetJob makes j the latest job without any check, to set up a past such as yesterday's job.
// By defaults to the operator, AcceptedAt to now, and ActiveAt, past PENDING, to AcceptedAt.
func (o *Object) SetJob(j Job) {
	defer o.e.lock()()
	j = o.describe(j)
	j.By = cmp.Or(j.By, ByOperator)
	if j.State != pb.BackfillJob_PENDING {
		j.ActiveAt = times.Later(j.ActiveAt, j.AcceptedAt)
	}
	if !j.Running() {
		j.EndedAt = times.Later(j.EndedAt, j.ActiveAt)
	}
	_ = o.stop(ByOperator) // There may be nothing to stop.
	o.job = nil
	o.replace(j)
}

// SetCatalog replaces the table's [Table.Catalog], as a change to its columns at the source would.
func (o *Object) SetCatalog(columns ...Column) {
	defer o.e.lock()()
	o.table.Catalog = slices.Clone(columns)
	o.e.notify()
}

// Drop removes the table from its stream, and stops its job.
func (o *Object) Drop() {
	defer o.e.lock()()
	o.drop()
}

func (o *Object) drop() {
	_ = o.stop(ByOperator) // There may be nothing to stop.
	delete(o.stream.byID, o.id)
	o.stream.objects = slices.DeleteFunc(o.stream.objects, func(other *Object) bool { return other == o })
	o.e.notify()
}

// Hold stops the clock from moving any job, so that a test can move them through [Object].
// With false, the jobs go on from where they are.
func (e *Emulator) Hold(hold bool) {
	defer e.lock()()
	e.held = hold
	for _, o := range e.running {
		o.job.Due = times.Later(o.job.Due, e.now())
	}
	e.notify()
}
