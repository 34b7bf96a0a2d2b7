package sketch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// Row is one that only one side has, as it is there.
type Row struct {
	// Key may have been cut off, if it has MaxKeyBytes.
	Key    []byte
	Digest uint64
	// Ours is false for a row of the side that was subtracted.
	Ours bool
}

// Outcome is what a decoder has found.
type Outcome struct {
	// Complete is true if every row that differs has been given. Otherwise those that were are to be discarded.
	Complete bool
	// Sample has the differing rows of the sample, unless the outcome is complete or even they are too many.
	Sample []Row
	// OtherRows counts the rows of the cells that were subtracted.
	OtherRows int64
}

// Decoder finds the rows in which a sketch and the other side's cells differ.
type Decoder struct {
	shape       Shape
	all, sample *table
	emit        func(Row) error
	outcome     Outcome
	// level is the one whose cells are arriving.
	level      int
	sampleRead bool
	decided    bool
}

// NewDecoder leaves the sketch as it is. A key is valid only until emit returns.
func (s *Sketch) NewDecoder(emit func(Row) error) *Decoder {
	d := &Decoder{shape: s.shape, all: s.all.clone(), sample: s.sample.clone(), emit: emit}
	d.all.foldTo(FirstBits)
	d.level = d.all.level
	return d
}

// ErrEnough is what Subtract returns once no more cells are needed.
var ErrEnough = errors.New("no more cells are needed")

// Subtract takes the other side's cells, level by level.
func (d *Decoder) Subtract(c Cell) error {
	from := d.all
	if c.Part >= Parts {
		from = d.sample
	}
	if c.Part >= 2*Parts || c.Position >= 1<<from.bits {
		return errMalformed
	}
	for !d.decided && c.Part < Parts && c.Position >= 1<<d.level {
		if err := d.tryLevel(); err != nil {
			return err
		}
	}
	if d.decided {
		return ErrEnough
	}
	if c.Part == 0 && c.Position < 1<<FirstBits {
		d.outcome.OtherRows += int64(c.Words[countWord])
	}
	from.widen(len(c.Words))
	merge(from.cell(c.Part%Parts, c.Position), -c.Words[countWord], c.Words[checksumWord:])
	return nil
}

// Finish is for when the other side has no more cells, or no more are needed.
func (d *Decoder) Finish() (Outcome, error) {
	for !d.decided {
		if err := d.tryLevel(); err != nil {
			return Outcome{}, err
		}
	}
	return d.outcome, nil
}

// tryLevel reads what it can of a level that has all its cells, and goes on to the next if that is of any use.
func (d *Decoder) tryLevel() (err error) {
	if d.all.level < d.level {
		d.all.unfold()
	}
	d.outcome.Complete, err = d.all.peel(d.emit)
	if err != nil {
		return err
	}
	if d.outcome.Complete {
		d.outcome.Sample = nil
	} else if !d.sampleRead {
		d.readSample()
	}
	// The sample tells early that the largest level would not do either.
	const leastTelling = 50
	sampled := len(d.outcome.Sample)
	hopeless := sampled >= leastTelling && sampled<<d.shape.SampleBits > 2*Parts<<d.shape.Bits
	d.decided = d.outcome.Complete || hopeless || d.all.level == d.all.bits
	d.level++
	return nil
}

func (d *Decoder) readSample() {
	d.sampleRead = true
	complete, _ := d.sample.peel(func(r Row) error {
		r.Key = slices.Clone(r.Key)
		d.outcome.Sample = append(d.outcome.Sample, r)
		return nil
	})
	if !complete {
		d.outcome.Sample = nil
	}
}

// peel takes out each row that is alone in a cell of the level, which may leave others alone. It reports whether
// that emptied the level.
func (t *table) peel(emit func(Row) error) (empty bool, err error) {
	var row []uint64
	var key, text []byte
	var pending []int
	cells := Parts << t.level
	// Each row empties a cell, unless the cells are not the sums of any rows.
	for next, peeled := 0, 0; (next < cells || len(pending) > 0) && peeled <= cells; {
		if len(pending) == 0 {
			pending = append(pending, next)
			next++
		}
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		cell := t.cell(at%Parts, at/Parts)
		sign := int64(cell[countWord])
		if sign != 1 && sign != -1 {
			continue
		}
		key = appendKey(key[:0], cell[firstKeyWord:])
		text = checksumText(text[:0], key, cell[digestWord])
		if Hash(text) != cell[checksumWord] {
			continue
		}
		if err := emit(Row{Key: key, Digest: cell[digestWord], Ours: sign == 1}); err != nil {
			return false, err
		}
		row = append(row[:0], cell[checksumWord:]...)
		t.add(row, -sign)
		peeled++
		for part := range Parts {
			pending = append(pending, position(row[0], part, t.level)*Parts+part)
		}
	}
	return isZero(t.words[:cells*t.width]), nil
}

func appendKey(dst []byte, words []uint64) []byte {
	var buffer [8]byte
	for _, word := range words {
		binary.BigEndian.PutUint64(buffer[:], word)
		dst = append(dst, buffer[1:]...)
	}
	return bytes.TrimRight(dst, "\x00")
}
