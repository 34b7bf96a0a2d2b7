package comparison

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/test/copysim"
)

var start = time.Date(2026, time.December, 24, 18, 0, 0, 0, time.UTC)

// The source is written from lead before the comparison's start until horizon after it.
const lead, horizon = 6 * time.Hour, 18 * time.Hour

// scenario is all that a seed decides.
type scenario struct {
	*rand.Rand
	*copysim.Access
	options compare.Options
	// elapsed is the time since the start.
	elapsed atomic.Int64
	// values makes each written value a new one.
	values int
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *scenario) chance(p float64) bool                    { return s.Float64() < p }
func (s *scenario) within(limit time.Duration) time.Duration { return copysim.Within(s.Rand, limit) }
func (s *scenario) now() time.Time                           { return start.Add(time.Duration(s.elapsed.Load())) }

func newScenario(seed uint64) *scenario {
	s := &scenario{Rand: rand.New(rand.NewPCG(seed, 0)), values: 1}
	stream := copysim.Stream{
		ReadLag:   s.within(oneOf(s.Rand, time.Second, time.Minute, 2*time.Hour)),
		WriteTime: s.within(oneOf(s.Rand, time.Second, 10*time.Minute)),
		Staleness: oneOf(s.Rand, 0, 15*time.Minute), HasSlot: s.chance(0.5),
	}
	if s.chance(0.3) {
		stream.StallFrom = start.Add(s.within(2*time.Hour) - time.Hour)
		stream.StallUntil = stream.StallFrom.Add(s.within(4 * time.Hour))
	}
	rows := 1 + s.IntN(oneOf(s.Rand, 5, 120))
	s.Access = &copysim.Access{
		Table: copysim.NewTable(s.Rand, stream, rows, start), Now: s.now,
		Sleep: func(_ context.Context, d time.Duration) error {
			s.elapsed.Add(int64(d))
			return nil
		},
		ChunkRows: 1 + s.IntN(40), ChunkTime: oneOf(s.Rand, time.Second, time.Minute),
		Random: s.Rand, CopyRandom: rand.New(rand.NewPCG(seed, 1)), FailRate: oneOf(s.Rand, 0, 0, 0.01, 0.05),
	}
	switch s.IntN(6) {
	case 0:
		s.ReplicaLag = time.Second + s.within(time.Hour)
	case 1:
		s.RestoredAt = start.Add(-s.within(lead))
	}
	s.options = compare.Options{
		Rules: compare.Rules{
			Repair: s.chance(0.6), MaxPercent: oneOf(s.Rand, 10.0, 100.0), MaxListed: oneOf[int64](s.Rand, 0, 1),
		},
		Method: oneOf(s.Rand, compare.ByRows, compare.BySums), Slot: "slot", Seed: s.Uint64(),
		Memory: oneOf(s.Rand, 0, 0, 2000),
		// The smallest overflow.
		Shape: sketch.Shape{Bits: oneOf(s.Rand, 2, 4, 7), SampleBits: s.IntN(2)},
	}
	s.writeRows(rows)
	return s
}

// writeRows gives each row its own life. Some of them are inserted only later.
func (s *scenario) writeRows(rows int) {
	damage, activity := oneOf(s.Rand, 0, 0, 0.05, 0.7), oneOf(s.Rand, 0, 0.05, 0.3)
	for id := range rows + s.IntN(5) {
		isBusy := s.chance(activity / 3)
		s.Miscopied[id] = isBusy && s.chance(damage)
		if s.chance(damage) {
			s.Drop(id, s.change(id, start.Add(-lead-time.Hour), 0.3))
		}
		switch {
		case isBusy:
			s.writeRow(id, oneOf(s.Rand, 5*time.Minute, time.Hour), 0, 0)
		case s.chance(activity), id >= rows:
			s.writeRow(id, 12*time.Hour, 0.3, damage/2)
		}
	}
}

func (s *scenario) writeRow(id int, longestRest time.Duration, deletes, drops float64) {
	for at := start.Add(-lead + s.within(longestRest)); at.Before(start.Add(horizon)); {
		if v := s.change(id, at, deletes); s.chance(drops) {
			s.Drop(id, v)
		} else {
			s.Write(id, v)
		}
		at = at.Add(time.Millisecond + s.within(longestRest))
	}
}

// change deletes a row, or gives its column a a new value.
func (s *scenario) change(id int, at time.Time, deletes float64) copysim.Version {
	_, exists := s.AtSource(id, at)
	s.values++
	return copysim.Version{At: at, Values: copysim.Values{s.values, 1}, Deleted: exists && s.chance(deletes)}
}
