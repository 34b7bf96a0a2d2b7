package probe

import (
	"context"
	"fmt"

	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// A timestamp as the worker writes one, and a string of the same shape that is no timestamp.
const sampleTime, impossibleTime = "2026-01-02T03:04:05", "2026-13-32T03:04:05"

func (p *Probe) withOffset(ctx context.Context) error {
	return p.timestamp(ctx, WithOffset, "+00:00",
		"The worker writes an instant this way, so a range on a timestamp with a zone will fail. "+
			"Use where, with a timestamp in a form that the source takes.",
		schema.ZonedTimestamp)
}

func (p *Probe) withoutOffset(ctx context.Context) error {
	return p.timestamp(ctx, WithoutOffset, "",
		"The worker writes a clock reading this way, so a range on a timestamp without a zone will fail. "+
			"Use where, with a timestamp in a form that the source takes.",
		schema.Timestamp, schema.ZonedTimestamp)
}

// timestamp compares a column of one of these kinds with a timestamp. The contradiction may let a
// source answer without ever reading the string, so a job that completes counts only if one with
// an impossible date does not.
func (p *Probe) timestamp(ctx context.Context, q Question, offset, advice string, kinds ...schema.Kind) error {
	column := p.columnOfKind(kinds)
	if column == "" {
		f := Finding{
			Question: q, Answer: NotSeen,
			Detail: fmt.Sprintf("The table has no %s whose name the probe can write.", kinds[0].FilterName()),
		}
		if len(p.table.Columns) == 0 {
			f.Detail = "Without discovery, the probe knows of no timestamp column."
		}
		p.add(f)
		return nil
	}
	since := func(time string) string { return fmt.Sprintf("%s >= '%s%s'", column, time, offset) }
	t, err := p.tryIfRoom(ctx, usual("AND "+since(sampleTime)))
	if err != nil {
		return err
	}
	f := tried(q, since(sampleTime), t)
	if !t.completed() {
		f.Advice = advice
		p.add(f)
		return nil
	}
	impossible, err := p.tryIfRoom(ctx, unusual("AND "+since(impossibleTime)))
	if err != nil {
		return err
	}
	if impossible.completed() {
		f.Answer = Unchecked
		f.Detail += " So did one with an impossible date, so the source may not have read either."
	}
	p.add(f)
	return nil
}

// columnOfKind returns a column of the earliest of these kinds that the table has, or "". Its name
// is in a form that is known to work, so that only the value can be to blame for a failure.
func (p *Probe) columnOfKind(kinds []schema.Kind) string {
	for _, kind := range kinds {
		for _, c := range p.table.Columns {
			switch {
			case filter.KindOf(p.table.Dialect, c) != kind || !wordPattern.MatchString(c.Name):
			case p.workerName(c.Name) == c.Name:
				return c.Name
			case p.answer(DoubleQuotes) == NamesColumn:
				return quoted(c.Name)
			}
		}
	}
	return ""
}
