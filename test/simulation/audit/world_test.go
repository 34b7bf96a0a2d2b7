package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/test/copysim"
)

const (
	day = 24 * time.Hour
	// queryBytes is what each query bills. The budget is for this many a day and table, which a first night exceeds.
	queryBytes, queriesPerDay = 1 << 30, 1.5
	// Row 0 is busy, and the others are quiet.
	rows, chunkRows = 12, 10
	// A scan of a huge table takes hours.
	hugeRows = 3000
)

// Berlin's clocks go forward six days after the start, and New York's a week after that.
var start = time.Date(2000, time.March, 20, 12, 0, 0, 0, time.UTC)

const policyText = `
maxBytesPerDay: %dGiB
streams:
  - stream: projects/p/locations/l/streams/shop
    sourceUrlEnv: SHOP
    readers: 2
    hours: "22:00-06:00"
    timeZone: Europe/Berlin
    tables: &rules
      - {match: public.tmp*, skip: Scratch tables}
      - {match: public.hot*, every: 1d, repair: true}
      - {match: public.kept*, every: 3d}
      - {match: public.t*, every: 3d, repair: true}
      - {match: public.huge, every: 7d, repair: true}
  - stream: projects/p/locations/l/streams/billing
    sourceUrlEnv: BILLING
    tables: *rules
  - stream: projects/p/locations/l/streams/stock
    sourceUrlEnv: STOCK
    readers: 3
    hours: "01:30-09:00"
    timeZone: America/New_York
    tables: *rules
`

// span is a time in which something is so.
type span struct{ from, until time.Time }

type spans []span

func (all spans) contain(t time.Time) bool {
	for _, s := range all {
		if !t.Before(s.from) && t.Before(s.until) {
			return true
		}
	}
	return false
}

type world struct {
	testing.TB
	random  *rand.Rand
	end     time.Time
	policy  *policy.Policy
	store   store.Store
	streams map[string]*stream
	tables  map[ledger.Name]*table

	storeDown, topicDown spans
	// reads and writes are counted as Firestore bills them.
	reads, writes atomic.Int64

	mutex     sync.Mutex
	billed    map[time.Time]int64
	published map[string]bool
	seen      map[string]int
}

type stream struct {
	*policy.Stream
	targets    []datastream.Target
	recoveries []time.Time
	// apiDown is Datastream's.
	apiDown, sourceDown, paused spans
	// connections is guarded by the world's mutex.
	connections int
}

type table struct {
	*copysim.Table
	name   ledger.Name
	rule   *policy.Rule
	faults []fault
	// dropped has the times of the losses that the metrics show.
	dropped []time.Time
	// repairs has the comparisons that sent each row. It is guarded by the world's mutex.
	repairs map[int]map[string]bool
}

// fault is a change that the copy gets wrong.
type fault struct {
	row       int
	at        time.Time
	signalled bool
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) note(what string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.seen[what]++
}

func (w *world) within(limit time.Duration) time.Duration { return copysim.Within(w.random, limit) }

// moment leaves out the first day, in which the tables become known.
func (w *world) moment() time.Time { return start.Add(day + w.within(w.end.Sub(start)-day)) }

func (w *world) spans(n int, longest time.Duration) (all spans) {
	for range n {
		from := w.moment()
		all = append(all, span{from, from.Add(w.within(longest))})
	}
	return all
}

func newWorld(t testing.TB, seed uint64, tables, days int) *world {
	w := &world{
		TB: t, random: rand.New(rand.NewPCG(seed, 0)), end: start.AddDate(0, 0, days), store: memstore.New(),
		streams: map[string]*stream{}, tables: map[ledger.Name]*table{},
		billed: map[time.Time]int64{}, published: map[string]bool{}, seen: map[string]int{},
	}
	var err error
	w.policy, err = policy.Read(strings.NewReader(fmt.Sprintf(policyText, int(queriesPerDay*float64(tables))+20)))
	w.must(err)
	w.storeDown, w.topicDown = w.spans(days/3, time.Hour), w.spans(days/5, 6*time.Hour)
	for i, p := range w.policy.Streams {
		s := &stream{Stream: p, recoveries: []time.Time{w.moment()}}
		s.apiDown, s.sourceDown, s.paused = w.spans(days/5, 2*time.Hour), w.spans(days/5, 2*time.Hour),
			w.spans(2, 3*time.Hour)
		w.streams[p.Name] = s
		flow := copysim.Stream{
			ReadLag: w.within(5 * time.Minute), WriteTime: time.Minute, Staleness: 15 * time.Minute, HasSlot: i != 1,
		}
		flow.StallFrom = w.moment()
		flow.StallUntil = flow.StallFrom.Add(4 * time.Hour)
		w.addTable(s, flow, "public.huge", hugeRows)
		for n := range tables/len(w.policy.Streams) - 1 {
			kinds := []string{"hot", "t", "t", "kept", "t", "t", "t", "t", "tmp", "other"}
			w.addTable(s, flow, fmt.Sprint("public.", kinds[n%len(kinds)], n), rows)
		}
	}
	return w
}

func (w *world) addTable(s *stream, flow copysim.Stream, name string, size int) {
	t := &table{
		Table: copysim.NewTable(rand.New(rand.NewPCG(w.random.Uint64(), 0)), flow, size, start),
		name:  ledger.Name{Stream: s.Name, Table: name}, rule: s.RuleFor(name), repairs: map[int]map[string]bool{},
	}
	w.tables[t.name] = t
	s.targets = append(s.targets, datastream.Target{Stream: datastream.Stream{Name: s.Name}, Table: name})
	for at, n := start, 2; at.Before(w.end); at, n = at.Add(time.Second+w.within(12*time.Hour)), n+1 {
		t.Write(0, copysim.Version{At: at, Values: copysim.Values{n, 1}})
	}
	for row := 1; row < 4; row++ {
		if w.random.IntN(4) == 0 {
			w.plant(s, t, row)
		}
	}
}

func (w *world) plant(s *stream, t *table, row int) {
	f := fault{row: row, at: w.moment()}
	switch w.random.IntN(4) {
	case 0:
		f.at, f.signalled = s.recoveries[0].Add(-time.Minute), true
	case 1:
		f.signalled, t.dropped = true, append(t.dropped, f.at.Add(time.Minute))
	}
	change := copysim.Version{At: f.at, Values: copysim.Values{2, 2}}
	switch w.random.IntN(8) {
	case 0: // No repair heals it.
		t.Miscopied[row] = true
		t.Write(row, change)
	case 1:
		change.Deleted = true
		t.Drop(row, change)
	case 2, 3:
		f.row += hugeRows
		t.Drop(f.row, change)
	default:
		t.Drop(row, change)
	}
	t.faults = append(t.faults, f)
}

// results returns a table's, the earliest first.
func (w *world) results(t *table) []events.Comparison {
	list, err := ledger.Results{Store: w.store, Now: time.Now()}.List(w.Context(), ledger.ResultQuery{
		Name: t.name, PageSize: ledger.MaxPageSize,
	})
	w.must(err)
	slices.Reverse(list.Comparisons)
	return list.Comparisons
}
