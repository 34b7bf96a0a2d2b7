package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

const callTimeout = 30 * time.Second

// trial is one start call and all that was seen of its job.
type trial struct {
	// tag is empty if the filter is that of a [Key].
	tag, filter string
	unusual     bool
	calledAt    time.Time
	// baseline is the table's job before the call.
	baseline datastream.JobSnapshot
	// fault is the call's error, and answer what it showed if there was none.
	callErr *datastream.CallError
	answer  datastream.JobSnapshot
	// last is the latest read of the job.
	last datastream.JobSnapshot
	// staleReads counts the reads that showed an older job, the last of them lag after the call.
	staleReads int
	lag        time.Duration
}

func running(s datastream.JobSnapshot) bool {
	return s.State == datastream.JobPending || s.State == datastream.JobActive || s.State == datastream.JobUnknown
}

// refused reports whether the call is known to have started nothing.
func (t *trial) refused() bool { return t.callErr != nil && t.callErr.Kind != datastream.Unavailable }

// objected reports whether a refusal is about the call, and not about quota or permissions.
func (t *trial) objected() bool {
	return t.callErr.Kind == datastream.Invalid || t.callErr.Kind == datastream.Refused
}

func (t *trial) completed() bool { return t.last.State == datastream.JobCompleted }

// hidesFilter reports whether a read showed the trial's job without any filter.
func (t *trial) hidesFilter() bool {
	return t.last.State != datastream.JobNone && t.last.State != datastream.JobUnsupported &&
		strings.TrimSpace(t.last.Filter) == ""
}

// open reports whether the trial may have a job running.
func (t *trial) open() bool {
	return !t.refused() && (t.last.State == datastream.JobNone || running(t.last))
}

// owns knows a job by its tag or, if the echo hides that, by a start time that the call's answer gave.
func (t *trial) owns(s datastream.JobSnapshot) bool {
	dated := t.answer.StartedAt.After(t.baseline.StartedAt) && s.StartedAt.Equal(t.answer.StartedAt)
	return s.Manual && (t.marks(s) || dated)
}

// marks reports whether a job's filter shows it to be the trial's. One without a tag may have run
// before, so its job must also be newer than the baseline, which had ended.
func (t *trial) marks(s datastream.JobSnapshot) bool {
	if t.tag != "" {
		return strings.Contains(s.Filter, t.tag)
	}
	return filter.Fingerprint(s.Filter) == filter.Fingerprint(t.filter) &&
		(running(s) || s.StartedAt.After(t.baseline.StartedAt))
}

// outcome says what became of a trial, in Datastream's own words.
func (t *trial) outcome() string {
	switch {
	case t.refused():
		return fmt.Sprintf("the start was refused with %s: %q", t.callErr.Code, t.callErr.Message)
	case len(t.last.Errors) > 0:
		return fmt.Sprintf("the job ended as %s: %q", t.last.State, t.last.Errors[0].Message)
	default:
		return fmt.Sprintf("the job ended as %s", t.last.State)
	}
}

func (p *Probe) owns(s datastream.JobSnapshot) bool {
	return slices.ContainsFunc(p.trials, func(t *trial) bool { return t.owns(s) })
}

// try runs one filter to its end. A job that fails is followed by a plain one: only if that
// completes was the failure the filter's.
func (p *Probe) try(ctx context.Context, extra tail) (*trial, error) {
	t, err := p.run(ctx, extra)
	if err != nil || t.refused() || t.completed() {
		return t, err
	}
	control, err := p.run(ctx, tail{})
	if err == nil && !control.completed() {
		err = fmt.Errorf("a filter that worked before no longer does (%s): check the source, and probe again",
			control.outcome())
	}
	return t, err
}

// errNoRoom ends one experiment, whose question is then not seen, and lets the probe go on.
var errNoRoom = errors.New("too few starts are left")

// tryIfRoom is try for the later experiments. MaxStarts has room for them unless many jobs have failed.
func (p *Probe) tryIfRoom(ctx context.Context, extra tail) (*trial, error) {
	const forTry, forBusy = 2, 2
	if len(p.trials)+forTry+forBusy > MaxStarts {
		return nil, errNoRoom
	}
	return p.try(ctx, extra)
}

// run returns without an error only if the filter was refused, or its job completed or failed.
func (p *Probe) run(ctx context.Context, extra tail) (*trial, error) {
	baseline, err := p.free(ctx)
	if err != nil {
		return nil, err
	}
	t, err := p.start(ctx, baseline, extra)
	if err != nil {
		return nil, err
	}
	if t.refused() {
		return t, p.explain(ctx, t)
	}
	return t, p.await(ctx, t)
}

// free returns the table's latest job if a new one can start.
func (p *Probe) free(ctx context.Context) (datastream.JobSnapshot, error) {
	state, streamErr := p.datastream.StreamState(ctx, p.target.Stream.Name)
	s, jobErr := p.datastream.Job(ctx, p.target.Object)
	switch {
	case streamErr != nil:
		return s, fmt.Errorf("reading the stream: %w", streamErr)
	case jobErr != nil:
		return s, fmt.Errorf("reading the table: %w", jobErr)
	case state != datastream.StreamRunning:
		return s, errors.New("the stream is not running: start it, or choose another")
	case running(s) && !p.owns(s): // One of ours has been seen to end, so that read is stale.
		return s, errors.New("the table is busy with another backfill job: wait for it, or choose another table")
	}
	return s, nil
}

// start starts every job but that of a [Key], and so their filters all begin with the contradiction.
func (p *Probe) start(ctx context.Context, baseline datastream.JobSnapshot, extra tail) (*trial, error) {
	t := &trial{tag: tag(p.config.Nonce, len(p.trials)), baseline: baseline}
	head := contradiction(p.config.Column, t.tag)
	t.filter, t.unusual = head+extra.text(p.config.Column, len(head)), extra.unusual
	return t, p.launch(ctx, t)
}

// launch makes a trial's start call, within the probe's limits.
func (p *Probe) launch(ctx context.Context, t *trial) error {
	t.calledAt = p.config.Clock.Now()
	if len(p.trials) == MaxStarts || !t.calledAt.Before(p.deadline) {
		return fmt.Errorf("the probe reached its limit of %d starts or %v: allow more time, or choose a smaller table",
			MaxStarts, p.config.Timeout)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	p.trials = append(p.trials, t)
	// An interrupt waits for the answer: a call that is cut off could land after the probe has gone.
	answer, err := p.datastream.Start(context.WithoutCancel(ctx),
		datastream.StartCall{Object: p.target.Object, Filter: t.filter}, callTimeout)
	t.answer, t.callErr = answer, datastream.AsCallError(err)
	return nil
}

// explain returns an error if anything but the filter can account for a refusal.
func (p *Probe) explain(ctx context.Context, t *trial) error {
	if !t.objected() {
		return fmt.Errorf("starting a job: %w", t.callErr)
	}
	s, err := p.free(ctx)
	if err == nil && p.intrudes(t, s) {
		return errors.New("another backfill job ran on the table meanwhile: probe a table that nothing else backfills")
	}
	return err
}

// intrudes reports whether a read shows a foreign job that is newer than a trial's baseline.
func (p *Probe) intrudes(t *trial, s datastream.JobSnapshot) bool {
	return !p.owns(s) && (s.StartedAt.After(t.baseline.StartedAt) || running(s) && s.Filter != t.baseline.Filter)
}
