package compare

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/internal/compare/sketch"
)

// sums is a scan by sums, from its first row until the suspects have been read off. It is stored.
type sums struct {
	sketch *sketch.Sketch
	// Source and Copy say how far each side has been summed. The copy has no ranges if it sums itself.
	Source summedSide `json:"source"`
	Copy   summedSide `json:"copy"`
	// Controls are the first few rows of the source, since the sums name only rows that differ.
	Controls []summedRow `json:"controls,omitzero"`
}

type summedSide struct {
	// Left has the ranges that the sketch lacks. Only the last may be open at its end.
	Left     []*Range `json:"left,omitzero"`
	Rows     int64    `json:"rows,omitzero"`
	NullKeys int      `json:"nullKeys,omitzero"`
}

type summedRow struct {
	Key    []byte `json:"key"`
	Digest uint64 `json:"digest"`
}

// canSum is false if a key may stand for several rows of a database. The sums would show one too many on
// a side only as a suspect, which a lookup then finds right.
func (c *Comparison) canSum() bool {
	_, sumsItself := c.copied.Reader.(Summer)
	_, hasRanges := c.copied.Reader.(Source)
	return c.hasUniqueKey(&c.source) && (sumsItself || hasRanges && c.hasUniqueKey(&c.copied))
}

func (c *Comparison) hasUniqueKey(s *side) bool {
	declared := s.Table().Key
	return len(declared) > 0 && hasAll(s.fields[:c.state.Subject.Key], declared)
}

func (c *Comparison) newSums() *sums {
	s := &sums{sketch: sketch.New(c.state.Sums.Shape)}
	s.Source.Left = []*Range{{}}
	if _, sumsItself := c.copied.Reader.(Summer); !sumsItself {
		s.Copy.Left = []*Range{{}}
	}
	return s
}

// errKeyUnreadable is for a row that differs, and whose key the sums cannot give back.
var errKeyUnreadable = errors.New("a key is too long for the sums")

// subtractSums takes the copy's sums from the source's. The rows that are left become the suspects or, if they are
// too many, a sample of them does.
func (c *Comparison) subtractSums(ctx context.Context, o *Observation) (err error) {
	found := c.newDifferences()
	defer found.close()
	outcome, err := c.decode(ctx, found.add)
	if err == nil && !outcome.Complete {
		found.close()
		*found = *c.newDifferences()
		for i := 0; i < len(outcome.Sample) && err == nil; i++ {
			err = found.add(outcome.Sample[i])
		}
	}
	if errors.Is(err, ErrCannotSum) {
		c.ports.Warn(err.Error())
	}
	if errors.Is(err, errKeyUnreadable) || errors.Is(err, ErrCannotSum) {
		o.Sums = SumsOutcome{Unreadable: true}
		c.sums = nil
		return nil
	}
	if outcome.Complete {
		err = cmp.Or(err, found.addControls())
	}
	if err := cmp.Or(err, found.source.digests.Flush(), found.copied.digests.Flush()); err != nil {
		return err
	}
	if err := c.findSuspectsIn(ctx, found.source, found.copied, o); err != nil {
		return err
	}
	// What the sums leave out is on both sides.
	unpaired := o.Scan.Rows - o.Scan.Paired
	if !outcome.Complete {
		unpaired <<= c.state.Sums.Shape.SampleBits
	}
	o.Scan.Paired = max(0, c.sums.Source.Rows-unpaired)
	o.Scan.Rows = c.sums.Source.Rows
	o.Sums = SumsOutcome{Complete: outcome.Complete, CopyRows: outcome.OtherRows + c.sums.Copy.Rows}
	c.sums = nil
	return nil
}

func (c *Comparison) decode(ctx context.Context, emit func(sketch.Row) error) (sketch.Outcome, error) {
	decoder := c.sums.sketch.NewDecoder(emit)
	if summer, sumsItself := c.copied.Reader.(Summer); sumsItself {
		q := SumQuery{Query: c.CopyQuery(), All: c.copied.fields, Prefix: c.state.digestPrefix(), Shape: c.state.Sums.Shape}
		err := summer.Sum(ctx, q, decoder.Subtract)
		if err != nil && !errors.Is(err, sketch.ErrEnough) {
			return sketch.Outcome{}, fmt.Errorf("summing the copy: %w", err)
		}
	}
	return decoder.Finish()
}

// differences holds the rows that the sums have given, as a scan of just those rows would.
type differences struct {
	source, copied *scanned
	encoder        *encoder
	controls       []summedRow
}

func (c *Comparison) newDifferences() *differences {
	return &differences{
		source: c.newScanned(), copied: c.newScanned(),
		encoder: c.newEncoder(&c.source), controls: slices.Clone(c.sums.Controls),
	}
}

func (d *differences) close() {
	d.source.digests.Clear()
	d.copied.digests.Clear()
}

func (d *differences) add(row sketch.Row) error {
	d.controls = slices.DeleteFunc(d.controls, func(c summedRow) bool { return string(c.Key) == string(row.Key) })
	if row.Ours {
		return d.addTo(d.source, row.Key, row.Digest)
	}
	return d.addTo(d.copied, row.Key, row.Digest)
}

func (d *differences) addTo(side *scanned, summedKey []byte, digest uint64) error {
	row, ok := d.encoder.parseKey(summedKey)
	if !ok || len(summedKey) >= sketch.MaxKeyBytes {
		return errKeyUnreadable
	}
	var buffer [digestBytes]byte
	return side.add(d.encoder, row, binary.LittleEndian.AppendUint64(buffer[:0], digest))
}

func (d *differences) addControls() error {
	for _, c := range d.controls {
		if err := cmp.Or(d.addTo(d.source, c.Key, c.Digest), d.addTo(d.copied, c.Key, c.Digest)); err != nil {
			return err
		}
	}
	return nil
}
