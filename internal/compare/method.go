package compare

import (
	"time"

	"github.com/backfiller/backfiller/internal/compare/sketch"
)

// Method is how a scan finds its suspects.
type Method string

// The methods.
const (
	// Automatic takes a large table by its sums.
	Automatic Method = ""
	// ByRows fetches every row of both sides, and sorts their digests on the disk.
	ByRows Method = "rows"
	// BySums has BigQuery send only sums. It takes fixed memory, and can be resumed.
	BySums Method = "sums"
)

const (
	// LargeRows is the size beyond which a table is compared by its sums.
	LargeRows = 100_000
	// A first sketch holds one differing row in inFlightShare, up to maxInFlight: half a million changed rows.
	inFlightShare = 32
	maxInFlight   = 1_000_000
	// DefaultMaxListed is about as many wrong rows as can be looked up and listed in a minute.
	DefaultMaxListed = 1_000_000
	// leastSampled is the fewest rows of a sample that are taken to say anything about the rest.
	leastSampled = 10
)

// SumsState says how a scan goes by sums. It is zero for one that goes by rows.
type SumsState struct {
	Shape sketch.Shape `json:"shape"`
	// Overflowed is set once a sketch has been too small. The next that is leads to a scan by rows.
	Overflowed bool `json:"overflowed,omitzero"`
	// Sampled is true while the records are those of the sample, so that each stands for many.
	Sampled  bool  `json:"sampled,omitzero"`
	CopyRows int64 `json:"copyRows,omitzero"`
}

// SumsOutcome is what a step has seen of the sums.
type SumsOutcome struct {
	RangesLeft int
	// Complete is true if the suspects are all the rows that differ. Otherwise they are those of the sample.
	Complete bool
	// Unreadable is true if the sums cannot name some row that differs.
	Unreadable bool
	CopyRows   int64
}

// Method returns the one that the scan uses.
func (s State) Method() Method {
	if s.Sums == (SumsState{}) {
		return ByRows
	}
	return BySums
}

func firstSums(method Method, rows int64) SumsState {
	if method == ByRows || method == Automatic && rows <= LargeRows {
		return SumsState{}
	}
	bits := sketch.BitsFor(min(rows/inFlightShare, maxInFlight))
	return SumsState{Shape: sketch.Shape{Bits: bits, SampleBits: sketch.SampleBitsFor(rows)}}
}

func (s State) afterSumming(o Observation) State {
	if o.Sums.Unreadable {
		return s.scanAgain(0)
	}
	s.Sums.CopyRows = o.Sums.CopyRows
	s.Sums.Sampled = !o.Sums.Complete
	s = s.afterScan(o)
	if s.Sums.Sampled && !s.tooManyToList(s.Tally.Suspects) {
		return s.scanAgain(s.Tally.Suspects)
	}
	return s
}

// tooManyToList reports whether some rows of the sample stand for more than would be listed or repaired.
func (s State) tooManyToList(sampled int64) bool {
	return sampled >= leastSampled && s.scaled(sampled) > max(s.Rules.MaxListed, s.allowance())
}

// scaled returns the rows that some records stand for.
func (s State) scaled(records int64) int64 {
	if s.Sums.Sampled {
		return records << s.Sums.Shape.SampleBits
	}
	return records
}

// afterJudgingSample ends with the sample's verdict if that is beyond doubt. Otherwise most of the rows that
// differed were only late, and the wrong ones are still to be found.
func (s State) afterJudgingSample() State {
	wrong := s.Tally.wrong()
	switch {
	case s.tooManyToList(wrong):
		if s.Rules.Repair {
			s.Repair.Withheld = s.whyNotRepair()
		}
		return s.enter(Done)
	case s.Tally.Suspects > 0:
		return s.enter(Marking)
	}
	return s.scanAgain(max(wrong, 1))
}

// scanAgain tries one larger sketch, if a sample of so many rows shows that it would do, and otherwise goes by rows.
func (s State) scanAgain(sampled int64) State {
	const sides, margin = 2, 2
	shape := s.Sums.Shape
	shape.Bits = max(shape.Bits+1, sketch.BitsFor(sides*margin*s.scaled(sampled)))
	fits := shape.Bits <= sketch.MaxBits && int64(sketch.Parts)<<shape.Bits < s.Scan.Rows
	next := SumsState{}
	if fits && sampled > 0 && !s.Sums.Overflowed {
		next = SumsState{Shape: shape, Overflowed: true}
	}
	s.Sums = next
	s.Scan, s.Tally, s.Wait, s.Round = ScanCounts{}, Tally{}, Wait{}, 0
	s.ObservedAt = time.Time{}
	return s.enter(Scanning)
}
