package compare

import (
	"cmp"
	"context"

	"github.com/backfiller/backfiller/internal/compare/spill"
)

// Reopen makes suspects of the changed and missing rows, after a repair of them has ended.
func (c *Comparison) Reopen(ctx context.Context) error {
	before := c.findings
	c.beforeRepair, c.findings = &before, c.newFindings()
	c.counts = before.counts
	c.counts.Changed, c.counts.Missing = 0, 0
	err := distribute(ctx, before.wrong, func(_ cells, s *suspect) *spill.Set {
		if s.fault() == Extra {
			return c.wrong
		}
		s.flags = seenInSource | sentForRepair
		return c.suspects
	})
	if err := cmp.Or(err, c.wrong.Flush()); err != nil {
		return err
	}
	return c.takeBaseline(ctx)
}

// Revert goes back to what had been found before Reopen, if the rows cannot be compared again.
func (c *Comparison) Revert() {
	if c.suspects.Clear(); c.beforeRepair != nil {
		c.findings, c.beforeRepair = *c.beforeRepair, nil
	}
}

// ConfirmExtra looks the extra rows up in the source once more. Those that it has gained become undecided.
// An error changes nothing.
func (c *Comparison) ConfirmExtra(ctx context.Context) error {
	extra, gained, wrong := c.newSet(), c.newSet(), c.newSet()
	defer extra.Clear()
	defer gained.Clear()
	err := distribute(ctx, c.wrong, func(_ cells, s *suspect) *spill.Set {
		if s.fault() != Extra {
			return nil
		}
		return extra
	})
	if err == nil {
		err = c.lookUp(ctx, &c.source, extra, gained)
	}
	if err != nil {
		return err
	}
	inSource := gained.Cursor()
	err = distribute(ctx, c.wrong, func(key cells, s *suspect) *spill.Set {
		if s.fault() == Extra && inSource.Find(key) != nil {
			return nil
		}
		return wrong
	})
	if err := cmp.Or(inSource.Close(), err, wrong.Flush()); err != nil {
		return err
	}
	c.counts.Extra -= c.wrong.Len() - wrong.Len()
	c.counts.Undecided += c.wrong.Len() - wrong.Len()
	c.wrong.Clear()
	c.wrong = wrong
	return nil
}
