package compare_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// describedTable is never read.
type describedTable struct {
	compare.Source
	table compare.Table
}

func (d describedTable) Table() compare.Table { return d.table }

// describe takes names and types in turn.
func describe(d schema.Dialect, namesAndTypes ...string) describedTable {
	table := compare.Table{Dialect: d, Schema: "public", Name: "t", Key: []string{"id"}, Stamped: d == schema.BigQuery}
	for pair := range slices.Chunk(namesAndTypes, 2) {
		c := column(pair[0], d, pair[1])
		c.Generated = c.Name == "twice"
		table.Columns = append(table.Columns, c)
	}
	return describedTable{table: table}
}

var (
	inPostgres = describe(schema.PostgreSQL,
		"a-b", "text", "a_b", "text", "id", "bigint", "2nd Price", "money", "ratio", "real", "bare",
		"numeric", "doc", "jsonb",
		"path", "ltree", "retyped", "date", "Secret", "text", "at", "timestamptz", "token", "uuid",
		"place", "point", "twice", "int", "excluded", "text")
	inBigQuery = describe(schema.BigQuery,
		"ID", "INT64", "a_b", "STRING", "_2nd_Price", "FLOAT64", "ratio", "FLOAT64", "bare", "STRING", "doc", "JSON",
		"path", "STRING", "retyped", "INT64", "Secret", "STRING", "dropped", "STRING", "at", "TIMESTAMP", "token", "STRING",
		"twice", "INT64", "excluded", "STRING")
)

func pairUp(source, copied describedTable, o compare.Options) (*compare.Comparison, error) {
	return compare.New(compare.Ports{Source: source, Copy: copied, Now: time.Now}, o)
}

func TestEveryColumnIsComparedOrNamed(t *testing.T) {
	streamed := func(column string) bool { return column != "excluded" }
	c, err := pairUp(inPostgres, inBigQuery, compare.Options{Skip: []string{"secret"}, Streamed: streamed})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]schema.Kind{}
	for _, f := range c.CopyQuery().Fields {
		got[f.Name] = f.As
	}
	want := map[string]schema.Kind{
		"ID": schema.Integer, "a_b": schema.Text, "_2nd_Price": schema.Float64, "ratio": schema.Float32,
		"bare": schema.Decimal, "doc": schema.BigQueryJSON, "at": schema.ZonedTimestamp, "token": schema.UUID,
	}
	if d := cmp.Diff(want, got); d != "" || c.CopyQuery().Fields[0].Name != "ID" {
		t.Error(d, c.CopyQuery().Fields[0])
	}
	if !slices.Contains(c.State().Subject.Fields, "a-b") {
		t.Error("a column that the copy lacks is not compared")
	}
	if d := cmp.Diff([]compare.Skipped{
		{"path", "it is not known how the type ltree is copied", true},
		{"retyped", "its type is date, but int64 in the copy", true},
		{"Secret", "it was skipped by name", false},
		{"place", "Datastream does not copy the type point", false},
		{"twice", "it is generated, and Datastream does not copy its changes", false},
		{"excluded", "the stream leaves it out", false},
		{"dropped", "the source has no such column", false},
	}, c.State().Subject.Skipped); d != "" {
		t.Error(d)
	}
	c, err = pairUp(inPostgres, inPostgres, compare.Options{})
	if err != nil || len(c.State().Subject.Skipped) > 0 {
		t.Errorf("two tables of the same types leave out %v: %v", c.State().Subject.Skipped, err)
	}
}

func TestAnUnfitKeyIsRefused(t *testing.T) {
	keyless := inPostgres
	keyless.table.Key = nil
	for key, want := range map[string]string{
		"nope": `no column "nope"`, "id ID": "twice", "ratio": "not exact enough", "doc": "not exact enough",
		"id path": "type ltree",
	} {
		if _, err := pairUp(keyless, inBigQuery, compare.Options{Key: strings.Fields(key)}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("the key %q gives %v, want %q", key, err, want)
		}
	}
}

func TestBothSidesAreAskedInUTC(t *testing.T) {
	for want, o := range map[string]compare.Options{
		"2026-12-01 00:00:00+00:00":   {Where: "at >= '2026-12-01'"},
		"2026-12-01 09:00:00.5+00:00": {Where: "at >= '2026-12-01T10:00:00.5+01:00'"},
		"2026-11-30 15:00:00+00:00": {Range: &events.Range{
			Column: "at", From: events.Text("2026-12-01"), To: events.Text("2026-12-02"), TimeZone: "Asia/Tokyo",
		}},
	} {
		c, err := pairUp(inPostgres, inBigQuery, o)
		if err != nil {
			t.Fatal(err)
		}
		first := c.CopyQuery().Where
		for first.Test == nil {
			first = first.Terms[0]
		}
		if got := first.Test.Values[0].String(); got != want || first.Test.Operator != filter.AtLeast {
			t.Errorf("%+v gives %s %q, want %q", o, first.Test.Operator, got, want)
		}
	}
}
