package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
)

// firstPoll is short, so that a stale read shows and a quick job costs no wait.
const firstPoll = 50 * time.Millisecond

// await reads the table until a trial's job has ended. That also settles a call that had no answer.
func (p *Probe) await(ctx context.Context, t *trial) error {
	clock, end := p.config.Clock, t.calledAt.Add(p.config.JobTimeout)
	for pause := firstPoll; ; pause = min(2*pause, p.config.Poll) {
		if err := p.look(ctx, t); err != nil || !t.open() {
			return err
		}
		if now := clock.Now(); !now.Before(end) || !now.Before(p.deadline) {
			return t.overdue(now)
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return fmt.Errorf("waiting for a job: %w", err)
		}
	}
}

func (t *trial) overdue(now time.Time) error {
	waited := now.Sub(t.calledAt).Round(time.Second)
	if t.callErr != nil && t.last.State == datastream.JobNone {
		return fmt.Errorf("a start had no clear answer, and no job showed within %v: %w", waited, t.callErr)
	}
	return fmt.Errorf("a job had not ended after %v: allow more time, or choose a smaller table", waited)
}

func (p *Probe) look(ctx context.Context, t *trial) error {
	at := p.config.Clock.Now()
	s, err := p.datastream.Job(ctx, p.target.Object)
	switch {
	case err != nil && datastream.AsCallError(err).Passing():
		return nil
	case err != nil:
		return fmt.Errorf("reading the table: %w", err)
	case s.State == datastream.JobUnsupported:
		t.last = s
		return errors.New("this table is one that Datastream cannot backfill: choose another")
	case t.owns(s):
		t.last = s
		return t.failure()
	case p.intrudes(t, s):
		return errors.New("the table shows a job that the probe cannot tell to be its own, and so leaves alone: " +
			"probe a table that nothing else backfills")
	case t.callErr == nil: // Without an answer, the call may just not have landed yet.
		t.staleReads, t.lag = t.staleReads+1, at.Sub(t.calledAt)
	}
	return nil
}

func (t *trial) failure() error {
	switch {
	case t.hidesFilter():
		return errors.New(
			"the job shows no filter, so Datastream may be reading the whole table: do not use Backfiller on this stream")
	case t.last.State == datastream.JobStopped:
		return errors.New("someone stopped the probe's job")
	}
	return nil
}

// ErrJobMayRun is part of Run's error if the probe could not see to it that its job ends.
var ErrJobMayRun = errors.New("a job of the probe may still be running, so look at the table in Datastream")

// leave stops the probe's job, if one runs. A stop ends whichever job runs, so it follows a read
// that shows ours.
func (p *Probe) leave(ctx context.Context) error {
	if !slices.ContainsFunc(p.trials, (*trial).open) {
		return nil
	}
	s, err := p.datastream.Job(ctx, p.target.Object)
	switch {
	case err != nil:
	case p.owns(s) && running(s):
		_, err = p.datastream.Stop(ctx, p.target.Object, callTimeout)
	case !slices.ContainsFunc(p.trials, func(t *trial) bool { return t.open() && t.owns(s) }):
		err = errors.New("the last read did not show it")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrJobMayRun, err)
	}
	return nil
}
