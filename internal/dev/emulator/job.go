package emulator

import (
	"errors"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/internal/times"
)

// Actor is who started or stopped a job.
type Actor string

// The actors. Only a job that the stream started has the trigger AUTOMATIC.
const (
	ByAPI      Actor = "api"
	ByOperator Actor = "operator"
	ByStream   Actor = "stream"
)

// Job is the truth about a job, whatever the API shows of it.
type Job struct {
	// Stream and Source are the IDs of the stream and its connection profile.
	Stream string `json:"stream"`
	Source string `json:"source"`
	Table  string `json:"table"`
	// Filter is as it was sent. It is empty for a full reload.
	Filter    string               `json:"filter,omitempty"`
	By        Actor                `json:"by"`
	StoppedBy Actor                `json:"stoppedBy,omitempty"`
	State     pb.BackfillJob_State `json:"state"`

	AcceptedAt time.Time `json:"acceptedAt"`
	ActiveAt   time.Time `json:"activeAt,omitzero"`
	EndedAt    time.Time `json:"endedAt,omitzero"`

	// Rows counts the rows copied.
	Rows   int64    `json:"rows,omitempty"`
	Errors []string `json:"errors,omitempty"`
}

// Running reports whether the job holds its table. One in an unknown state does.
func (j Job) Running() bool {
	_, known := pb.BackfillJob_State_name[int32(j.State)]
	return !known || j.State == pb.BackfillJob_PENDING || j.State == pb.BackfillJob_ACTIVE
}

type job struct {
	Job
	// Due is when the job leaves PENDING or ACTIVE.
	Due time.Time `json:"due"`
	// OldStart and OldEnd are the times that the object showed before this job.
	OldStart time.Time `json:"oldStart,omitzero"`
	OldEnd   time.Time `json:"oldEnd,omitzero"`
}

func (e *Emulator) now() time.Time { return e.config.Now().UTC() }

// advance makes the changes that have fallen due, each dated when it fell due.
func (e *Emulator) advance() {
	if e.held {
		return
	}
	now := e.now()
	for _, o := range slices.Clone(e.running) {
		if o.job.State == pb.BackfillJob_PENDING && !o.job.Due.After(now) {
			o.move(pb.BackfillJob_ACTIVE, o.job.Due)
		}
		if o.job.State == pb.BackfillJob_ACTIVE && !o.job.Due.After(now) {
			o.finish(o.job.Due)
		}
	}
}

func (o *Object) busy() bool { return o.job != nil && o.job.Running() }

func (o *Object) start(filter string, by Actor) error {
	if strings.TrimSpace(filter) == "" {
		filter = ""
	}
	j := o.describe(Job{Filter: filter, By: by, State: pb.BackfillJob_PENDING})
	if err := o.admit(j); err != nil {
		return err
	}
	o.replace(j)
	o.staleReads = o.e.config.Unknowns.StaleReads
	return nil
}

func (o *Object) describe(j Job) Job {
	j.Stream, j.Source, j.Table = o.stream.ID, o.stream.Profile, o.table.displayName()
	if j.AcceptedAt.IsZero() {
		j.AcceptedAt = o.e.now()
	}
	return j
}

// admit returns the status that refuses a start, if any.
func (o *Object) admit(j Job) error {
	u := o.e.config.Unknowns
	switch {
	case !slices.Contains(u.StartStates, o.stream.State):
		return status.Errorf(u.NotRunningCode, "the stream is %s", o.stream.State)
	case o.busy():
		return status.Error(u.BusyCode, "a backfill job is already running for the object")
	case j.Filter != "" && !o.stream.takesFilters():
		return status.Error(u.NoPartialBackfillCode, "the stream does not support partial backfill")
	case u.MaxFilterBytes > 0 && len(j.Filter) > u.MaxFilterBytes:
		return status.Error(u.BadFilterCode, "the filter is too long")
	}
	_, err := o.plan(j.Filter)
	if errors.Is(err, errSourceUnreadable) || errors.Is(err, errUnknownColumn) && u.UnknownColumnFailsJob {
		err = nil // The job finds out.
	}
	if err == nil && o.e.refuse != nil {
		err = o.e.refuse(j)
	}
	if _, isStatus := status.FromError(err); !isStatus {
		return status.Error(u.BadFilterCode, err.Error())
	}
	return err
}

// replace makes j the latest job.
func (o *Object) replace(j Job) {
	next := &job{Job: j, Due: j.AcceptedAt.Add(o.e.config.Pending)}
	if j.State == pb.BackfillJob_ACTIVE {
		next.Due = j.ActiveAt.Add(o.e.config.Active)
	}
	if o.job != nil {
		next.OldStart, next.OldEnd = o.job.shownTimes(o.e.config.Unknowns.StartTime)
		// A test's clock may stand still, but two jobs never start at the same instant.
		next.AcceptedAt = times.Later(j.AcceptedAt, times.Later(o.job.AcceptedAt, o.job.ActiveAt).Add(time.Microsecond))
	}
	o.previous, o.job = o.job, next
	o.e.jobs = appendBounded(o.e.jobs, next)
	o.e.track(o)
}

func (o *Object) stop(by Actor) error {
	if !o.busy() {
		return status.Error(codes.FailedPrecondition, "no backfill job is running for the object")
	}
	o.job.StoppedBy = by
	o.move(pb.BackfillJob_STOPPED, o.e.now())
	return nil
}

// finish copies the job's rows, and ends it as COMPLETED or FAILED.
func (o *Object) finish(at time.Time) {
	state := pb.BackfillJob_COMPLETED
	if err := o.run(at); err != nil {
		state, o.job.Errors = pb.BackfillJob_FAILED, []string{err.Error()}
	}
	o.move(state, at)
}

func (o *Object) run(at time.Time) error {
	if o.e.fail != nil {
		if err := o.e.fail(o.job.Job); err != nil {
			return err
		}
	}
	p, err := o.plan(o.job.Filter)
	if err != nil {
		return err
	}
	if err := o.delayRows(at); err != nil {
		return err
	}
	o.job.Rows, err = o.stream.source.copyRows(p, o.destination(times.Later(o.job.AcceptedAt, o.job.ActiveAt)))
	return err
}

// move puts the job in a state, and sets the times that the state implies.
func (o *Object) move(state pb.BackfillJob_State, at time.Time) {
	j := o.job
	j.State, j.EndedAt = state, time.Time{}
	shown := times.Later(at, times.Later(j.AcceptedAt, j.ActiveAt))
	hasRead := state == pb.BackfillJob_ACTIVE || state == pb.BackfillJob_COMPLETED || state == pb.BackfillJob_FAILED
	if hasRead && j.ActiveAt.IsZero() {
		j.ActiveAt, j.Due = shown, at.Add(o.e.config.Active)
	}
	if !j.Running() {
		j.EndedAt = shown
	}
	o.e.track(o)
}

// track must follow every change to a job.
func (e *Emulator) track(o *Object) {
	e.running = slices.DeleteFunc(e.running, func(other *Object) bool { return other == o })
	if o.busy() {
		e.running = append(e.running, o)
	}
	count := 0
	for _, other := range e.running {
		if other.stream.Profile == o.stream.Profile {
			count++
		}
	}
	e.peaks[o.stream.Profile] = max(e.peaks[o.stream.Profile], count)
	e.unsaved = true
	e.notify()
}
