package compare_test

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/schema"
)

const (
	null   = "NULL"
	absent = "(absent)"
)

// fake is a table of an id, a status and an email, which a test changes between the steps of a
// comparison. A row is written as its status, perhaps with a comma and its email. The only condition
// that it knows is status = 'open'.
type fake struct {
	rows     map[int]string
	versions map[int]int
	// also are given by every scan, after the rows.
	also [][][]byte
	// whole makes it answer a lookup with all its rows.
	whole bool
	// err fails every read.
	err error
}

func newFake(rows map[int]string) *fake {
	return &fake{rows: maps.Clone(rows), versions: map[int]int{}}
}

func filled(from, rows int, status string) *fake {
	f := newFake(map[int]string{})
	for id := range rows {
		f.set(from+id, status)
	}
	return f
}

func (f *fake) set(id int, row string) {
	f.versions[id]++
	f.rows[id] = row
	if row == absent {
		delete(f.rows, id)
	}
}

func column(name string, d schema.Dialect, typ string) compare.Column {
	return compare.Column{Name: name, Type: d.TypeOf(typ)}
}

func (f *fake) Table() compare.Table {
	const d = schema.PostgreSQL
	return compare.Table{Dialect: d, Schema: "public", Name: "orders", Key: []string{"id"}, Columns: []compare.Column{
		column("id", d, "integer"), column("status", d, "text"), column("email", d, "text"),
	}}
}

func (*fake) Refresh(context.Context) error { return nil }

func (*fake) Position(context.Context, string) (compare.Position, error) {
	return compare.Position{}, nil
}

func (*fake) Cut(context.Context, compare.Query) (compare.Cursor, error) {
	return compare.Cursor{}, nil
}

func (*fake) Count(context.Context, string, events.Value, int) (int, error) { return 1, nil }

func (f *fake) Read(_ context.Context, q compare.Query, emit func(compare.Row) error) error {
	ids, err := slices.Collect(maps.Keys(f.rows)), f.err
	if q.Keys != nil && !f.whole {
		ids = nil
		for key, keyErr := range q.Keys.All {
			id, badKey := strconv.Atoi(key[0].String())
			ids = append(ids, id)
			err = cmp.Or(err, keyErr, badKey)
		}
	}
	for _, id := range ids {
		text, exists := f.rows[id]
		status, email, _ := strings.Cut(text, ",")
		if !exists || (q.Where.Test != nil || len(q.Where.Terms) > 0) && status != "open" {
			continue
		}
		row := compare.Row{Values: [][]byte{
			[]byte(strconv.Itoa(id)), append([]byte{}, status...), append([]byte{}, email...),
		}}
		if status == null {
			row.Values[1] = nil
		}
		if q.Keys != nil {
			row.Version = []byte(strconv.Itoa(f.versions[id]))
		}
		err = cmp.Or(err, emit(row))
	}
	for _, values := range f.also {
		err = cmp.Or(err, emit(compare.Row{Values: values}))
	}
	return err
}

// run is a comparison of two fakes, on a clock that jumps to whatever is due.
type run struct {
	*compare.Comparison
	t        *testing.T
	now      time.Time
	warnings []string
	// sent has the keys of each repair.
	sent []string
}

func start(t *testing.T, source compare.Source, copied compare.Reader, o compare.Options) *run {
	t.Helper()
	r := &run{t: t, now: time.Date(2026, time.December, 24, 18, 0, 0, 0, time.UTC)}
	o.Settle = new(time.Minute)
	var err error
	r.Comparison, err = compare.New(compare.Ports{
		Source: source, Copy: copied, Repairer: r, Now: func() time.Time { return r.now },
		Warn: func(text string) { r.warnings = append(r.warnings, text) },
	}, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func (r *run) Send(_ context.Context, repair compare.Repair) (requests []string, _ error) {
	for key, err := range repair.Keys {
		if err != nil {
			return nil, err
		}
		r.sent = append(r.sent, key[0].String())
	}
	return []string{"request"}, nil
}

func (*run) Poll(context.Context, []string) (compare.RepairStatus, error) {
	return compare.RepairStatus{Ended: true, Completed: true}, nil
}

// finish takes the comparison to its end. meanwhile is what happens as each wait begins.
func (r *run) finish(meanwhile ...func()) events.Comparison {
	r.t.Helper()
	for r.State().Phase != compare.Done {
		before := r.State()
		if before.Due.After(r.now) {
			r.now = before.Due
		}
		if err := r.Advance(r.t.Context()); err != nil {
			r.t.Fatal(err)
		}
		if before.Phase == compare.Marking && len(meanwhile) > 0 {
			meanwhile[0]()
			meanwhile = meanwhile[1:]
		}
	}
	return r.State().Result()
}

// described is such as "1 changed status, 2 missing".
func described(t *testing.T, rows iter.Seq2[compare.WrongRow, error]) string {
	t.Helper()
	var all []string
	for row, err := range rows {
		if err != nil || row.Key[0].Kind() != events.KindNumber {
			t.Fatal(row, err)
		}
		words := []string{row.Key[0].String(), string(row.Kind)}
		for _, d := range row.Differences {
			words = append(words, d.Column)
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, ", ")
}
