package sketch_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/compare/sketch"
)

// rows has digests by their keys.
type rows map[string]uint64

func (r rows) sketch(shape sketch.Shape) *sketch.Sketch {
	var batch sketch.Batch
	for key, digest := range r {
		batch.Add([]byte(key), digest)
	}
	s := sketch.New(shape)
	s.Add(&batch, 1)
	return s
}

// without returns the rows that others lack, or have otherwise.
func (r rows) without(others rows) rows {
	left := maps.Clone(r)
	maps.DeleteFunc(left, func(key string, digest uint64) bool { return others[key] == digest })
	return left
}

// damaged returns a table, and a copy in which some rows are changed, missing or extra.
func damaged(random *rand.Rand, size, wrong int) (ours, theirs rows) {
	ours, theirs = rows{}, rows{}
	for i := range size {
		key := fmt.Sprint(strings.Repeat("\x00k", random.IntN(1+i%40)), i, ";")
		ours[key] = 1 + random.Uint64()>>2
		theirs[key] = ours[key]
		switch {
		case i >= wrong:
		case i%3 == 0:
			theirs[key]++
		case i%3 == 1:
			delete(theirs, key)
		default:
			delete(ours, key)
		}
	}
	return ours, theirs
}

type decoded struct {
	sketch.Outcome
	ours, theirs rows
	cells        int
}

func decode(t *testing.T, ours, theirs *sketch.Sketch) (d decoded) {
	t.Helper()
	d.ours, d.theirs = rows{}, rows{}
	decoder := ours.NewDecoder(func(r sketch.Row) error {
		map[bool]rows{true: d.ours, false: d.theirs}[r.Ours][string(r.Key)] = r.Digest
		return nil
	})
	var err error
	for cell := range theirs.Cells() {
		err = decoder.Subtract(cell)
		if err != nil {
			break
		}
		d.cells++
	}
	if err == nil || errors.Is(err, sketch.ErrEnough) {
		d.Outcome, err = decoder.Finish()
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestTheDifferencesAreReadExactlyAndFromFewCells(t *testing.T) {
	const size = 30_000
	shape := sketch.Shape{Bits: 14, SampleBits: sketch.SampleBitsFor(size)}
	for seed, wrong := range []int{0, 1, 10, 1500, 2000, 9000, 25_000} {
		ours, theirs := damaged(rand.New(rand.NewPCG(uint64(seed), 0)), size, wrong)
		var stored bytes.Buffer
		if err := ours.sketch(shape).Write(&stored); err != nil {
			t.Fatal(err)
		}
		restored, err := sketch.Read(&stored, shape)
		if err != nil {
			t.Fatal(err)
		}
		d := decode(t, restored, theirs.sketch(shape))
		if !d.Complete || !maps.Equal(d.ours, ours.without(theirs)) || !maps.Equal(d.theirs, theirs.without(ours)) {
			t.Errorf("of %d wrong rows, read %d and %d; complete: %t", wrong, len(d.ours), len(d.theirs), d.Complete)
		}
		if most := max(2*sketch.Parts<<sketch.FirstBits, 4*wrong); d.cells > most || d.OtherRows != int64(len(theirs)) {
			t.Errorf("%d wrong rows took %d cells, and %d rows were counted", wrong, d.cells, d.OtherRows)
		}
	}
}

func TestTooManyDifferencesLeaveASampleOfThem(t *testing.T) {
	const size, wrong = 60_000, 45_000
	shape := sketch.Shape{Bits: 12, SampleBits: sketch.SampleBitsFor(size)}
	ours, theirs := damaged(rand.New(rand.NewPCG(1, 0)), size, wrong)
	d := decode(t, ours.sketch(shape), theirs.sketch(shape))
	keys := map[string]bool{}
	for _, r := range d.Sample {
		keys[string(r.Key)] = true
		if ours[string(r.Key)] == theirs[string(r.Key)] {
			t.Errorf("%q does not differ", r.Key)
		}
	}
	if estimate := len(keys) << shape.SampleBits; d.Complete || estimate < wrong*8/10 || estimate > wrong*12/10 {
		t.Errorf("estimated %d of %d; complete: %t", estimate, wrong, d.Complete)
	}
	if d.cells > 2*sketch.Parts<<sketch.FirstBits {
		t.Errorf("it took %d cells to give up", d.cells)
	}
}

func TestARowThatOneSideHasTwiceDoesNotCancel(t *testing.T) {
	shape := sketch.Shape{Bits: sketch.FirstBits}
	var batch sketch.Batch
	batch.Add([]byte("k"), 1)
	batch.Add([]byte("k"), 1)
	doubled := sketch.New(shape)
	doubled.Add(&batch, 1)
	if d := decode(t, sketch.New(shape), doubled); d.Complete {
		t.Error("the sides pass for equal")
	}
}

func TestAMalformedCellIsRefused(t *testing.T) {
	for _, text := range []string{"", "0 0 1 2", "0 0 1 2 x", "0 0 1 2 -3", "6 0 1 2 3", "0 400 1 2 3",
		"0 0" + strings.Repeat(" 1", 18)} {
		var cell sketch.Cell
		err := cell.Parse(text)
		if err == nil {
			err = sketch.New(sketch.Shape{Bits: sketch.FirstBits}).NewDecoder(nil).Subtract(cell)
		}
		if err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	const rows = 50_000
	s := sketch.New(sketch.Shape{Bits: 19, SampleBits: 20})
	var batch sketch.Batch
	digest := uint64(1) << 62
	for b.Loop() {
		for range rows {
			digest++
			batch.Add([]byte("1234567890:10;"), digest)
		}
		s.Add(&batch, 1)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}
