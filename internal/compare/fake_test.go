package compare_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
)

// fake is a table of an id and a status, which a test changes between the steps of a comparison.
// The only condition that it knows is status = 'open'.
type fake struct {
	rows     map[int]string
	versions map[int]int
	// also are given by every scan, after the rows.
	also [][][]byte
	// whole makes it answer a lookup with all its rows.
	whole bool
}

func newFake(rows map[int]string) *fake {
	return &fake{rows: maps.Clone(rows), versions: map[int]int{}}
}

const absent = "(absent)"

func (f *fake) set(id int, status string) {
	if f.versions[id]++; status == absent {
		delete(f.rows, id)
	} else {
		f.rows[id] = status
	}
}

func (f *fake) Table() compare.Table {
	return compare.Table{Schema: "public", Name: "orders", Engine: compare.PostgreSQL, Key: []string{"id"}, Columns: []compare.Column{
		{Name: "id", Type: "integer", Kind: compare.Number}, {Name: "status", Type: "text", Kind: compare.Text},
	}}
}

func (f *fake) Read(_ context.Context, q compare.Query, emit func(compare.Row) error) (err error) {
	ids := slices.Collect(maps.Keys(f.rows))
	if q.Keys != nil && !f.whole {
		ids = nil
		for key, keyErr := range q.Keys.All {
			id, badKey := strconv.Atoi(key[0].String())
			ids, err = append(ids, id), cmp.Or(err, keyErr, badKey)
		}
	}
	for _, id := range ids {
		status, exists := f.rows[id]
		if !exists || (q.Where.Test != nil || len(q.Where.Terms) > 0) && status != "open" {
			continue
		}
		row := compare.Row{Values: [][]byte{[]byte(strconv.Itoa(id)), append([]byte{}, status...)}}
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

func scanned(t *testing.T, source, copied compare.Reader, o compare.Options) *compare.Comparison {
	t.Helper()
	o.Dir = t.TempDir()
	c, err := compare.New(source, copied, o)
	if err == nil {
		err = c.Scan(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// settle rechecks until there are no suspects. meanwhile is what happens during each time to settle.
func settle(t *testing.T, c *compare.Comparison, meanwhile ...func()) {
	t.Helper()
	for i := 0; c.Suspects() > 0; i++ {
		if i == compare.MaxRechecks {
			t.Fatal("the last recheck has left suspects")
		}
		if i < len(meanwhile) {
			meanwhile[i]()
		}
		if err := c.Recheck(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

// described is such as "1 changed status, 2 missing".
func described(t *testing.T, rows func(func(compare.WrongRow, error) bool)) string {
	t.Helper()
	var all []string
	for row, err := range rows {
		if err != nil || row.Key[0].Kind() != events.KindNumber {
			t.Fatal(row, err)
		}
		words := []string{row.Key[0].String(), string(row.Fault)}
		for _, d := range row.Differences {
			words = append(words, d.Column)
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, ", ")
}
