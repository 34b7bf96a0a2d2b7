// Package readertest has the tests that every [compare.Reader] must pass.
package readertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// Driver makes a new table, and returns its reader. A reader that reads in chunks or pages should
// be given very small ones.
type Driver func(t *testing.T, table Table) compare.Reader

// Run runs the suite.
func Run(t *testing.T, create Driver) { run(t, create, texts) }

// RunPadded is for a database that cannot hold two keys which differ only in trailing spaces.
func RunPadded(t *testing.T, create Driver) {
	padded := texts
	padded.Rows = slices.DeleteFunc(slices.Clone(texts.Rows), func(row []events.Value) bool {
		return row[0].String() == "" || row[0].String() == "a"
	})
	run(t, create, padded)
}

func run(t *testing.T, create Driver, texts Table) {
	for _, table := range []struct {
		name  string
		table Table
		test  func(*testing.T, fixture)
	}{
		{"types", typed, func(t *testing.T, f fixture) {
			t.Run("conditions", f.testConditions)
			t.Run("stopping", f.testStopping)
			f.testKeys(t, events.Int(99), events.Number("99999999999999999999999"), events.Number("1.5"))
		}},
		{"text key", texts, func(t *testing.T, f fixture) {
			f.testKeys(t, events.Text("absent"), events.Text("nul\x00"), events.Text("') OR 1=1 --"), events.Text(`\`))
		}},
		{"composite key", composite, func(t *testing.T, f fixture) { f.testKeys(t, events.Int(99)) }},
		{"empty", Table{Columns: texts.Columns, Key: 1}, func(t *testing.T, f fixture) {
			f.testKeys(t, events.Text("absent"))
		}},
	} {
		t.Run(table.name, func(t *testing.T) {
			f := fixture{table.table, create(t, table.table)}
			t.Run("description", f.testDescription)
			t.Run("whole", func(t *testing.T) { f.equal(t, f.Rows, f.read(t, f.query(t))) })
			table.test(t, f)
		})
	}
}

type fixture struct {
	Table
	reader compare.Reader
}

// source describes the table as a PostgreSQL that it was copied from would.
func (f fixture) source() compare.Table {
	source := compare.Table{Schema: "public", Name: "source", Dialect: schema.PostgreSQL, Key: f.KeyNames()}
	for _, c := range f.Columns {
		source.Columns = append(source.Columns, compare.Column{Name: c.Name, Type: schema.PostgreSQL.TypeOf(string(c.Type))})
	}
	return source
}

func (f fixture) query(t *testing.T) compare.Query {
	t.Helper()
	q := compare.Query{Source: f.source(), Key: f.Key}
	for _, c := range f.Columns {
		own, ok := f.reader.Table().Column(c.Name)
		if !ok {
			t.Fatalf("the reader has no column %q", c.Name)
		}
		q.Fields = append(q.Fields, compare.Field{Column: own, As: kinds[c.Type]})
	}
	return q
}

// canonical returns a row as a line that is the same for every form of its values.
func (f fixture) canonical(values [][]byte) string {
	var line []byte
	for i, value := range values {
		text, isNull := []byte(nil), value == nil
		if !isNull {
			text, isNull = kinds[f.Columns[i].Type].Append(nil, value)
		}
		if isNull {
			line = append(line, "NULL "...)
		} else {
			line = fmt.Appendf(line, "%q ", text)
		}
	}
	return string(line)
}

func (f fixture) lines(rows [][]events.Value) []string {
	var lines []string
	for _, row := range rows {
		values := make([][]byte, len(row))
		for i, value := range row {
			if value.Kind() != events.KindNull {
				values[i] = []byte(value.String())
			}
		}
		lines = append(lines, f.canonical(values))
	}
	slices.Sort(lines)
	return lines
}

func (f fixture) read(t *testing.T, q compare.Query) []string {
	t.Helper()
	var lines []string
	err := f.reader.Read(t.Context(), q, func(row compare.Row) error {
		lines = append(lines, f.canonical(row.Values))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return lines
}

func (f fixture) equal(t *testing.T, want [][]events.Value, got []string) {
	t.Helper()
	if difference := cmp.Diff(f.lines(want), got); difference != "" {
		t.Errorf("rows (-want +got):\n%s", difference)
	}
}

func (f fixture) testDescription(t *testing.T) {
	table := f.reader.Table()
	if len(table.Columns) != len(f.Columns) || !slices.Equal(table.Key, f.KeyNames()) {
		t.Errorf("the columns are %v with the key %q, want %v with %q", table.Columns, table.Key, f.Columns, f.KeyNames())
	}
}

// testConditions wants no more rows than were asked for, as every database can tell these exactly.
func (f fixture) testConditions(t *testing.T) {
	for where, ids := range conditions {
		t.Run(where, func(t *testing.T) {
			q := f.query(t)
			resolved, err := filter.Resolve(filter.Spec{Table: q.Source.ForFilter(), Where: where}, 100)
			if err != nil {
				t.Fatal(err)
			}
			q.Where = resolved.Condition
			var want [][]events.Value
			for _, id := range ids {
				want = append(want, f.Rows[id-1])
			}
			f.equal(t, want, f.read(t, q))
		})
	}
}

// testKeys asks for every other row and then for the rest, among keys that start with absent values.
// The first half has none of those, since they may make a reader give its whole table.
func (f fixture) testKeys(t *testing.T, absent ...events.Value) {
	for half := range 2 {
		t.Run(fmt.Sprint("keys ", half), func(t *testing.T) {
			var keys, want [][]events.Value
			for i := half; i < len(f.Rows); i += 2 {
				keys, want = append(keys, f.Rows[i][:f.Key]), append(want, f.Rows[i])
			}
			for _, value := range absent[:half*len(absent)] {
				key := []events.Value{value}
				if f.Key > 1 {
					key = append(key, f.Rows[0][1:f.Key]...)
				}
				keys = slices.Insert(keys, len(keys)/2, key)
			}
			q := f.query(t)
			q.Keys = Keys(keys...)
			got, all := f.read(t, q), f.lines(f.Rows)
			for _, line := range f.lines(want) {
				if !slices.Contains(got, line) {
					t.Errorf("the row %s was not given", line)
				}
			}
			for _, line := range got {
				if !slices.Contains(all, line) {
					t.Errorf("the table has no row %s", line)
				}
			}
		})
	}
}

// Keys returns keys for a query.
func Keys(keys ...[]events.Value) *compare.Keys {
	return &compare.Keys{Count: int64(len(keys)), All: func(yield func([]events.Value, error) bool) {
		for _, key := range keys {
			if !yield(slices.Clone(key), nil) {
				return
			}
		}
	}}
}

func (f fixture) testStopping(t *testing.T) {
	enough := errors.New("enough")
	byKeys := f.query(t)
	byKeys.Keys = Keys(f.Rows[0][:1], f.Rows[1][:1])
	for name, q := range map[string]compare.Query{"whole": f.query(t), "by keys": byKeys} {
		calls := 0
		err := f.reader.Read(t.Context(), q, func(compare.Row) error {
			calls++
			return enough
		})
		if !errors.Is(err, enough) || calls != 1 {
			t.Errorf("%s: after an error of emit there were %d calls and the error %v", name, calls, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := f.reader.Read(ctx, q, func(compare.Row) error { return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: a cancelled read returned %v", name, err)
		}
	}

	// A read that is cancelled on its way may still finish, but must not pass off a part as the whole.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	err := f.reader.Read(ctx, f.query(t), func(compare.Row) error {
		calls++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) && (err != nil || calls != len(f.Rows)) {
		t.Errorf("a read that was cancelled gave %d rows of %d and returned %v", calls, len(f.Rows), err)
	}
	f.equal(t, f.Rows, f.read(t, f.query(t)))
}
