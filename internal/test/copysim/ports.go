package copysim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/schema"
)

// Access is how one comparison reaches a table.
type Access struct {
	*Table
	Now func() time.Time
	// Sleep takes the time of a statement at the source. Nothing else takes any.
	Sleep     func(context.Context, time.Duration) error
	ChunkRows int
	ChunkTime time.Duration
	// Random is for all but the copy, which is read beside the source and has CopyRandom.
	Random, CopyRandom *rand.Rand
	// FailRate is the share of calls that fail for a passing cause.
	FailRate float64
	// The database that is read is a replica if it has a ReplicaLag, and a restored copy if it has a RestoredAt.
	ReplicaLag time.Duration
	RestoredAt time.Time
	// Queries counts those of the copy.
	Queries int
	// OnQuery and OnRepair, unless they are nil, are told of each query and of each row that is sent for repair.
	OnQuery  func()
	OnRepair func(id int)
}

// Ports lacks only Yield and Hold.
func (a *Access) Ports() compare.Ports {
	return compare.Ports{
		Source: source{a}, Copy: copied{a}, Stream: stream{a}, Repairer: repairer{a}, Now: a.Now, Warn: func(string) {},
	}
}

func (a *Access) call(random *rand.Rand) error {
	if random.Float64() < a.FailRate {
		return &datastream.CallError{Kind: datastream.Unavailable, Code: "UNAVAILABLE", Message: "a simulated outage"}
	}
	return nil
}

func (a *Access) describe(d schema.Dialect, integer string) compare.Table {
	t := compare.Table{Dialect: d, Schema: "public", Name: "t", Key: []string{"id"}, Rows: int64(len(a.source))}
	for _, name := range []string{"id", "a", "b"} {
		t.Columns = append(t.Columns, compare.Column{Name: name, Type: d.TypeOf(integer)})
	}
	return t
}

func rowOf(id int, v Version) compare.Row {
	row := compare.Row{Values: [][]byte{[]byte(strconv.Itoa(id)), nil, nil}}
	for i, value := range v.Values {
		if value != 0 {
			row.Values[1+i] = []byte(strconv.Itoa(value))
		}
	}
	return row
}

// ID returns the row that a key names.
func ID(key []events.Value) int {
	id, _ := strconv.Atoi(key[0].String()) // Every key is an integer.
	return id
}

func (a *Access) selected(q compare.Query) (ids []int, _ error) {
	if q.Keys == nil {
		return a.IDs(), nil
	}
	for key, err := range q.Keys.All {
		if err != nil {
			return nil, err
		}
		ids = append(ids, ID(key))
	}
	return ids, nil
}

type source struct{ *Access }

func (s source) Table() compare.Table        { return s.describe(schema.PostgreSQL, "bigint") }
func (source) Refresh(context.Context) error { return nil }

func (source) Cut(context.Context, compare.Query) (compare.Cursor, error) {
	return compare.Cursor{}, nil
}

func (source) Count(context.Context, string, events.Value, int) (int, error) { return 1, nil }

// shows returns the moment whose commits the database has.
func (s source) shows() time.Time {
	if !s.RestoredAt.IsZero() {
		return s.RestoredAt
	}
	return s.Now().Add(-s.ReplicaLag)
}

func (s source) Read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	ids, err := s.selected(q)
	if after := q.Range.After; !after.IsZero() {
		last, _ := strconv.Atoi(string(after.Values[0]))
		ids = slices.DeleteFunc(ids, func(id int) bool { return id <= last })
	}
	for chunk := range slices.Chunk(ids, s.ChunkRows) {
		if err == nil {
			err = s.readChunk(ctx, q, chunk, emit)
		}
	}
	return err
}

func (s source) readChunk(ctx context.Context, q compare.Query, ids []int, emit func(compare.Row) error) error {
	if q.Hold != nil {
		if err := q.Hold(ctx); err != nil {
			return err
		}
	}
	if err := s.Sleep(ctx, Within(s.Random, s.ChunkTime)); err != nil {
		return err
	}
	for _, id := range ids {
		v, found := s.AtSource(id, s.shows())
		if !found {
			continue
		}
		row := rowOf(id, v)
		if q.Keys != nil && s.HasSlot { // Only PostgreSQL keeps versions.
			row.Version = strconv.AppendInt(nil, v.At.UnixNano(), 10)
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	// A statement may fail after it has given its rows.
	if err := s.call(s.Random); err != nil || q.Reached == nil {
		return err
	}
	return q.Reached(compare.Cursor{Values: [][]byte{[]byte(strconv.Itoa(ids[len(ids)-1]))}})
}

func (s source) Position(context.Context, string) (compare.Position, error) {
	p := compare.Position{Log: uint64(s.shows().UnixNano())}
	switch {
	case s.ReplicaLag > 0:
		p.Replica = &compare.Replica{Behind: s.ReplicaLag}
	case s.HasSlot && s.RestoredAt.IsZero():
		p.Slot = &compare.Slot{Confirmed: uint64(s.readUpTo(s.Now()).UnixNano()), Active: !s.stalled(s.Now())}
	case s.HasSlot: // The restore has brought the slot along, and nothing reads it.
		p.Slot = &compare.Slot{Confirmed: p.Log}
	}
	return p, s.call(s.Random)
}

type copied struct{ *Access }

func (c copied) Table() compare.Table {
	t := c.describe(schema.BigQuery, "int64")
	t.Stamped, t.Staleness = true, c.Staleness
	return t
}

func (copied) Refresh(context.Context) error { return nil }

func (c copied) Read(_ context.Context, q compare.Query, emit func(compare.Row) error) error {
	c.Queries++
	if c.OnQuery != nil {
		c.OnQuery()
	}
	shows := c.Now().Add(-Within(c.CopyRandom, c.Staleness))
	ids, err := c.selected(q)
	for _, id := range ids {
		if v, found := c.InCopy(id, shows); found && err == nil {
			row := rowOf(id, v)
			row.Stamp = v.At.UnixMilli()
			err = emit(row)
		}
	}
	if err != nil {
		return err
	}
	return c.call(c.CopyRandom)
}

// Sum writes each row's text by itself, as BigQuery would.
func (c copied) Sum(ctx context.Context, q compare.SumQuery, emit func(sketch.Cell) error) error {
	var batch sketch.Batch
	err := c.Read(ctx, q.Query, func(row compare.Row) error {
		texts := []string{compare.NullText, compare.NullText, compare.NullText}
		for i, value := range row.Values {
			if value != nil {
				texts[i] = fmt.Sprintf("%s:%d;", value, len(value))
			}
		}
		batch.Add([]byte(texts[0]), sketch.Hash([]byte(q.Prefix+texts[0]+texts[1]+texts[2])))
		return nil
	})
	sums := sketch.New(q.Shape)
	sums.Add(&batch, 1)
	for cell := range sums.Cells() {
		if err == nil {
			err = emit(cell)
		}
	}
	return err
}

type stream struct{ *Access }

func (s stream) Status(context.Context, time.Time) (compare.StreamStatus, error) {
	return compare.StreamStatus{Running: true}, s.call(s.Random)
}

func (s stream) Metrics(context.Context) (datastream.Metrics, error) {
	const longestDelay = 3 * time.Minute
	at := s.Now().Add(-Within(s.Random, longestDelay))
	return datastream.Metrics{MeasuredAt: at, Freshness: at.Sub(s.readUpTo(at)), WriteTime: s.WriteTime}, s.call(s.Random)
}

// repairer names a request for when it ends, and for whether it completes.
type repairer struct{ *Access }

func (r repairer) Send(_ context.Context, repair compare.Repair) (requests []string, _ error) {
	const longestQueue = 10 * time.Minute
	at := r.Now().Add(time.Millisecond + Within(r.Random, longestQueue))
	completes := r.Random.Float64() >= r.FailRate
	for key, err := range repair.Keys {
		if err != nil {
			return nil, err
		}
		if r.OnRepair != nil {
			r.OnRepair(ID(key))
		}
		if completes {
			r.Backfill(ID(key), at)
		}
		requests = []string{fmt.Sprint(at.UnixNano(), " ", completes)}
	}
	return requests, r.call(r.Random)
}

func (r repairer) Poll(_ context.Context, requests []string) (compare.RepairStatus, error) {
	s := compare.RepairStatus{Ended: true, Completed: true}
	for _, request := range requests {
		var end int64
		var completes bool
		if _, err := fmt.Sscan(request, &end, &completes); err != nil {
			return s, err
		}
		s.Ended = s.Ended && r.Now().UnixNano() >= end
		s.Completed = s.Completed && completes
	}
	return s, r.call(r.Random)
}
