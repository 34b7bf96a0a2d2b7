package compare

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Advance takes the step of the current phase, which should be due. If the context ends first, the
// comparison stays as it was, but for the chunks that it has summed, and Advance returns the context's error. Any other
// error goes into the state.
func (c *Comparison) Advance(ctx context.Context) error {
	c.source.read.Store(0)
	c.copied.read.Store(0)
	o := Observation{Began: c.ports.Now()}
	o.Err = c.step(ctx, &o)
	if o.Tally != nil { // The records have changed, whether or not the rest of the step has failed.
		c.state.Tally = *o.Tally
	}
	if o.Err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	o.At = c.ports.Now()
	c.state = c.state.Next(o)
	return nil
}

// step changes the rows' records all at once or not at all, and then sets o.Tally.
func (c *Comparison) step(ctx context.Context, o *Observation) (err error) {
	switch c.state.Phase {
	case Opening:
		return c.checkStream(ctx, o, c.state.StartedAt.Add(-maxPoll))
	case Scanning:
		if c.options.Earlier != nil {
			return c.suspectEarlier(ctx, o)
		}
		if c.state.Method() == BySums {
			return c.sumRanges(ctx, o)
		}
		return c.scanRows(ctx, o)
	case Summing:
		return c.subtractSums(ctx, o)
	case Marking:
		return c.mark(ctx, o)
	case Waiting:
		return c.gatherEvidence(ctx, o)
	case Sampling:
		o.Tally, err = c.lookUp(ctx, &c.source, isSuspect, func(r *record, row snapshot) { r.sample(row, c.values()) })
	case Rereading:
		return c.reread(ctx, o)
	case Confirming:
		return c.confirm(ctx, o)
	case Judging:
		isLast := c.state.Round+1 >= maxRounds
		o.Tally, err = c.lookUp(ctx, &c.source, (*record).open, func(r *record, row snapshot) {
			r.judge(row, c.values(), isLast)
		})
	case Planning:
		o.Tally, err = c.planRepair(ctx)
	case Sending:
		return c.send(ctx, o)
	case Repairing:
		o.Repair, err = c.ports.Repairer.Poll(ctx, c.state.Repair.Requests)
	}
	return err
}

func isSuspect(r *record) bool { return r.status == suspect }

func (c *Comparison) checkStream(ctx context.Context, o *Observation, since time.Time) (err error) {
	o.Stream = StreamStatus{Running: true}
	if c.ports.Stream != nil {
		o.Stream, err = c.ports.Stream.Status(ctx, since)
	}
	return err
}

// position asks even if no evidence is needed, since the slot may prove the source. It can be done without then.
func (c *Comparison) position(ctx context.Context, o *Observation) error {
	o.Position = &Position{}
	settles := c.state.Rules.Settle != nil
	if settles && c.options.Slot == "" {
		return nil
	}
	position, err := c.ports.Source.Position(ctx, c.options.Slot)
	switch {
	case err == nil:
		o.Position = &position
	case !settles:
		return Errorf(events.ComparisonLagUnknown, "asking the source how far it has come: %w", err)
	}
	return nil
}

// mark asks the source by key, which the scan cannot replace: under a condition, a row that it did not
// give may still exist. The position comes last, so that it is beyond all that was read.
func (c *Comparison) mark(ctx context.Context, o *Observation) error {
	if err := c.findNewColumns(ctx); err != nil {
		return err
	}
	tally, err := c.lookUp(ctx, &c.source, func(r *record) bool { return !r.has(marked) }, (*record).mark)
	if err != nil {
		return err
	}
	o.Tally = tally
	return c.position(ctx, o)
}

func (c *Comparison) gatherEvidence(ctx context.Context, o *Observation) (err error) {
	w := c.state.Wait
	if err := c.checkStream(ctx, o, o.Began.Add(-maxPoll)); err != nil || w.Evidence == events.EvidenceSettle {
		return err
	}
	if w.Evidence == events.EvidenceSlot && w.ReadAt.IsZero() {
		if err := c.position(ctx, o); err != nil {
			return err
		}
	}
	o.Metrics, err = c.ports.Stream.Metrics(ctx)
	switch {
	case datastream.AsCallError(err).HasKind(datastream.Denied):
		return Errorf(events.ComparisonLagUnknown, "the stream's metrics cannot be read, so late rows cannot be told "+
			"from wrong ones. That takes %s, as in roles/monitoring.viewer (%w)", datastream.MetricsPermission, err)
	case err != nil:
		return Errorf(events.ComparisonLagUnknown, "reading the stream's metrics: %w", err)
	}
	return nil
}

func (c *Comparison) reread(ctx context.Context, o *Observation) (err error) {
	if err := c.findNewColumns(ctx); err != nil {
		return err
	}
	o.Tally, err = c.lookUp(ctx, &c.copied, (*record).open, func(r *record, row snapshot) { r.copied = row })
	return err
}

func (c *Comparison) confirm(ctx context.Context, o *Observation) error {
	if err := c.checkStream(ctx, o, c.state.CopyReadAt); err != nil || !c.state.hasWaited() {
		return err
	}
	o.Began = c.ports.Now() // A replica's lag is reckoned from here.
	return c.position(ctx, o)
}

// findNewColumns looks for those that the copy has lacked. A change or a repair brings them.
func (c *Comparison) findNewColumns(ctx context.Context) error {
	if !slices.Contains(namesOf(c.copied.fields), "") {
		return nil
	}
	if err := c.copied.Refresh(ctx); err != nil {
		return fmt.Errorf("describing the copy again: %w", err)
	}
	paired, err := pair(c.Source(), c.copied.Table(), c.options)
	if err != nil {
		return err
	}
	if !slices.Equal(namesOf(paired.source), c.state.Subject.Fields) {
		return Errorf(events.ComparisonColumnsNotCompared, "the copy's columns changed during the run. Compare again")
	}
	c.source.fields, c.copied.fields = paired.source, paired.copied
	return nil
}
