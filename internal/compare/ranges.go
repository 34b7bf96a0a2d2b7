package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/internal/compare/sketch"
)

// MaxReaders bounds the connections to a source.
const MaxReaders = 64

// rangeScan sums the ranges that one side has left, with some readers at once. A chunk's rows reach the sketch
// together with their range's new start, so the sums are whole whenever the scan ends, and for whatever cause.
type rangeScan struct {
	*Comparison
	side     *side
	progress *summedSide
	sign     int64
	// mu is held for the sums, which both sides share, and for taken.
	mu    *sync.Mutex
	taken map[*Range]bool
	// taking lets one reader at a time look for a range. holding does the same for pauses.
	taking, holding sync.Mutex
}

// errYield ends a read because the caller wants the step to end.
var errYield = errors.New("the step has had its time")

// sumRanges goes on with a scan by sums.
func (c *Comparison) sumRanges(ctx context.Context, o *Observation) error {
	if c.sums == nil {
		c.sums = c.newSums()
	}
	var mu sync.Mutex
	readers, ctx := errgroup.WithContext(ctx)
	for _, s := range []*rangeScan{
		{side: &c.source, progress: &c.sums.Source, sign: 1},
		{side: &c.copied, progress: &c.sums.Copy, sign: -1},
	} {
		s.Comparison, s.mu, s.taken = c, &mu, map[*Range]bool{}
		s.side.read.Store(s.progress.Rows)
		for range c.Readers {
			readers.Go(func() error { return s.run(ctx) })
		}
	}
	err := readers.Wait()
	o.Scan.Rows = c.sums.Source.Rows
	o.Sums.RangesLeft = len(c.sums.Source.Left) + len(c.sums.Copy.Left)
	return err
}

func (s *rangeScan) run(ctx context.Context) error {
	for {
		r, err := s.take(ctx)
		if r != nil {
			err = s.sum(ctx, r)
		}
		switch {
		case errors.Is(err, errYield), r == nil && err == nil:
			return nil
		case err != nil:
			return fmt.Errorf("reading %s: %w", s.side.name, err)
		}
	}
}

// take returns a range that no reader has, or nil. Where there are several readers, it cuts a piece off the rest of
// the table. So no key needs to be of a type that can be divided, and no reader is left with more than a piece.
func (s *rangeScan) take(ctx context.Context) (*Range, error) {
	s.taking.Lock()
	defer s.taking.Unlock()
	r := s.takeFree()
	if r == nil || s.Readers == 1 || !r.UpTo.IsZero() {
		return r, nil
	}
	end, err := s.side.Reader.(Source).Cut(ctx, s.queryOf(r))
	if err != nil {
		return nil, err
	}
	if !end.IsZero() {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.UpTo = end
		s.progress.Left = append(s.progress.Left, &Range{After: end})
	}
	return r, nil
}

func (s *rangeScan) takeFree() *Range {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := slices.IndexFunc(s.progress.Left, func(r *Range) bool { return !s.taken[r] })
	if free < 0 {
		return nil
	}
	s.taken[s.progress.Left[free]] = true
	return s.progress.Left[free]
}

func (s *rangeScan) queryOf(r *Range) Query {
	q := s.query(s.side, nil)
	q.Range = *r
	if hold := q.Hold; hold != nil {
		q.Hold = func(ctx context.Context) error {
			s.holding.Lock()
			defer s.holding.Unlock()
			return hold(ctx)
		}
	}
	return q
}

// chunk is the rows that a reader has been given since it last reached a cursor.
type chunk struct {
	batch    sketch.Batch
	rows     int64
	nullKeys int
	controls []summedRow
}

func (s *rangeScan) sum(ctx context.Context, r *Range) error {
	var c chunk
	q := s.queryOf(r)
	q.Reached = func(cursor Cursor) error { return s.commit(&c, func() { r.After = cursor }) }
	e := s.newEncoder(s.side)
	err := s.side.Read(ctx, q, func(row Row) error {
		key, digest, keyHasNull := e.sum(row)
		c.batch.Add(key, digest)
		c.rows++
		if keyHasNull {
			c.nullKeys++
		} else if len(c.controls) < maxControls && len(key) < sketch.MaxKeyBytes && s.sign > 0 {
			c.controls = append(c.controls, summedRow{slices.Clone(key), digest})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.commit(&c, func() {
		s.progress.Left = slices.DeleteFunc(s.progress.Left, func(other *Range) bool { return other == r })
		delete(s.taken, r)
	})
}

// commit empties a chunk into the sums, and has its range brought up to date.
func (s *rangeScan) commit(c *chunk, advance func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	advance()
	s.sums.sketch.Add(&c.batch, s.sign)
	s.sums.Controls = append(s.sums.Controls, c.controls[:min(len(c.controls), maxControls-len(s.sums.Controls))]...)
	s.progress.Rows += c.rows
	s.progress.NullKeys += c.nullKeys
	s.side.read.Store(s.progress.Rows)
	*c = chunk{batch: c.batch}
	switch {
	case s.progress.NullKeys > MaxNullKeys:
		return errManyNullKeys
	case s.ports.Yield != nil && s.ports.Yield():
		return errYield
	}
	return nil
}
