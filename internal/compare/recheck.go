package compare

import (
	"bytes"
	"cmp"
	"context"

	"github.com/backfiller/backfiller/internal/compare/spill"
)

// MaxRechecks bounds the rechecks after a scan or a repair. The last leaves no suspects.
const MaxRechecks = 2

// takeBaseline notes how the source has each suspect. The scan cannot tell that: under a condition,
// a row that it did not give may still exist.
func (c *Comparison) takeBaseline(ctx context.Context) error {
	if c.rechecks = 0; c.suspects.Len() == 0 {
		return nil
	}
	source := c.newSet()
	defer source.Clear()
	if err := c.lookUp(ctx, &c.source, c.suspects, source); err != nil {
		return err
	}
	inSource := source.Cursor()
	err := c.sortOut(ctx, func(key cells, s *suspect) verdict {
		s.seeSource(inSource.Find(key))
		return stillSuspect
	})
	return cmp.Or(inSource.Close(), err)
}

// Recheck looks the suspects up on both sides, and judges them. The copy must have had the time to
// catch up with all that the source had when Scan, Reopen or the last Recheck returned.
func (c *Comparison) Recheck(ctx context.Context) error {
	source, copied := c.newSet(), c.newSet()
	defer source.Clear()
	defer copied.Clear()
	// The source comes last, so that its two sightings enclose that of the copy.
	if err := c.lookUp(ctx, &c.copied, c.suspects, copied); err != nil {
		return err
	}
	if err := c.lookUp(ctx, &c.source, c.suspects, source); err != nil {
		return err
	}
	c.rechecks++
	inSource, inCopy := source.Cursor(), copied.Cursor()
	err := c.sortOut(ctx, func(key cells, s *suspect) verdict {
		return s.judge(inSource.Find(key), inCopy.Find(key), c.rechecks == MaxRechecks)
	})
	return cmp.Or(inSource.Close(), inCopy.Close(), err)
}

type verdict uint8

const (
	stillSuspect verdict = iota
	right
	wrong
	changing
	undecided
)

func (s *suspect) seeSource(row sighting) {
	if s.baseline = row; row != nil {
		s.flags |= seenInSource
	}
}

// judge calls a row wrong only if neither side has moved during a whole time to settle. A copy that
// moves is being caught up, however late.
func (s *suspect) judge(source, copied sighting, isLast bool) verdict {
	if copied.sameValues(source) || copied.sameValues(s.baseline) {
		return right
	}
	sourceRests := source.unwrittenSince(s.baseline)
	copyRests := s.flags&copyUnseen != 0 || bytes.Equal(copied.digest(), s.copyDigest)
	s.seeSource(source)
	if s.copyDigest, s.flags = copied.digest(), s.flags&^copyUnseen; !copyRests {
		s.flags |= copyMoved
	}
	// A row that was deleted during the run is not extra: its delete may only be late.
	justDeleted := source == nil && s.flags&seenInSource != 0
	switch {
	case sourceRests && copyRests && !justDeleted:
		s.source, s.copied = source, copied
		return wrong
	case !isLast:
		return stillSuspect
	case !sourceRests && s.flags&copyMoved != 0:
		return changing
	default:
		return undecided
	}
}

// sortOut replaces the suspects with those that still are, and files the others by their verdicts.
func (c *Comparison) sortOut(ctx context.Context, judge func(key cells, s *suspect) verdict) error {
	suspects := c.suspects
	defer suspects.Clear()
	c.suspects = c.newSet()
	err := distribute(ctx, suspects, func(key cells, s *suspect) *spill.Set {
		switch v := judge(key, s); {
		case v == stillSuspect:
			return c.suspects
		case v == wrong:
			s.baseline = nil
			c.count(*s)
			return c.wrong
		case v == changing:
			c.counts.Changing++
		case v == undecided:
			c.counts.Undecided++
		case s.flags&sentForRepair != 0:
			s.baseline = nil
			c.counts.Repaired++
			return c.repaired
		}
		return nil
	})
	return cmp.Or(err, c.suspects.Flush(), c.wrong.Flush(), c.repaired.Flush())
}
