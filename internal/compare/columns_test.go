package compare_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
)

// describedTable is never read.
type describedTable struct {
	compare.Reader
	table compare.Table
}

func (d describedTable) Table() compare.Table { return d.table }

var (
	inPostgres = describedTable{table: compare.Table{Schema: "public", Name: "t", Engine: compare.PostgreSQL, Key: []string{"id"}, Columns: []compare.Column{
		{Name: "a-b", Type: "text", Kind: compare.Text}, {Name: "a_b", Type: "text", Kind: compare.Text}, {Name: "id", Type: "bigint", Kind: compare.Number},
		{Name: "2nd Price", Type: "money", Kind: compare.Number}, {Name: "ratio", Type: "real", Kind: compare.Float32},
		{Name: "bare", Type: "numeric", Kind: compare.Number}, {Name: "doc", Type: "jsonb", Kind: compare.JSON},
		{Name: "address", Type: "inet"}, {Name: "retyped", Type: "date", Kind: compare.Date}, {Name: "Secret", Type: "text", Kind: compare.Text},
		{Name: "at", Type: "timestamp with time zone", Kind: compare.Timestamp, Zoned: true}, {Name: "token", Type: "uuid", Kind: compare.UUID},
	}}}
	inBigQuery = describedTable{table: compare.Table{Engine: compare.BigQuery, Columns: []compare.Column{
		{Name: "ID", Type: "INT64", Kind: compare.Number}, {Name: "a_b", Type: "STRING", Kind: compare.Text},
		{Name: "_2nd_Price", Type: "FLOAT64", Kind: compare.Float64}, {Name: "ratio", Type: "FLOAT64", Kind: compare.Float64},
		{Name: "bare", Type: "STRING", Kind: compare.Text}, {Name: "doc", Type: "JSON", Kind: compare.RoundedJSON},
		{Name: "address", Type: "STRING", Kind: compare.Text}, {Name: "retyped", Type: "INT64", Kind: compare.Number},
		{Name: "Secret", Type: "STRING", Kind: compare.Text}, {Name: "dropped", Type: "STRING", Kind: compare.Text},
		{Name: "at", Type: "TIMESTAMP", Kind: compare.Timestamp, Zoned: true}, {Name: "token", Type: "char(36)", Kind: compare.Padded},
	}}}
)

func TestEveryColumnIsComparedOrNamed(t *testing.T) {
	c, err := compare.New(inPostgres, inBigQuery, compare.Options{Skip: []string{"secret"}})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]compare.Kind{}
	for _, f := range c.CopyQuery().Fields {
		got[f.Name] = f.As
	}
	want := map[string]compare.Kind{
		"ID": compare.Number, "a_b": compare.Text, "_2nd_Price": compare.Float64, "ratio": compare.Float32, "bare": compare.Number, "doc": compare.RoundedJSON, "at": compare.Timestamp,
		"token": compare.UUID,
	}
	if d := cmp.Diff(want, got); d != "" || c.CopyQuery().Fields[0].Name != "ID" {
		t.Error(d, c.CopyQuery().Fields[0])
	}
	if d := cmp.Diff([]compare.Skipped{
		{"a-b", "the copy has no such column", true}, {"address", "it is not known how the type inet is copied", true},
		{"retyped", "its type is date, but INT64 in the copy", true}, {"Secret", "--skip-columns names it", false},
		{"dropped", "the source has no such column", false},
	}, c.Skipped()); d != "" {
		t.Error(d)
	}
	if c, err = compare.New(inPostgres, inPostgres, compare.Options{}); err != nil || len(c.Skipped()) > 0 {
		t.Errorf("two tables of the same types leave out %v: %v", c.Skipped(), err)
	}
}

func TestAnUnfitKeyIsRefused(t *testing.T) {
	keyless := inPostgres
	keyless.table.Key = nil
	for key, want := range map[string]string{
		"": "has no primary key", "nope": `no column "nope"`, "id ID": "twice", "ratio": "not exact enough", "doc": "not exact enough", "id address": "type inet",
	} {
		if _, err := compare.New(keyless, inBigQuery, compare.Options{Key: strings.Fields(key)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the key %q gives %v, want %q", key, err, want)
		}
	}
}

func TestBothSidesAreAskedInUTC(t *testing.T) {
	for want, o := range map[string]compare.Options{
		"2026-12-01 00:00:00+00:00":   {Where: "at >= '2026-12-01'"},
		"2026-12-01 09:00:00.5+00:00": {Where: "at >= '2026-12-01T10:00:00.5+01:00'"},
		"2026-11-30 15:00:00+00:00":   {Range: &events.Range{Column: "at", From: events.Text("2026-12-01"), To: events.Text("2026-12-02"), TimeZone: "Asia/Tokyo"}},
	} {
		c, err := compare.New(inPostgres, inBigQuery, o)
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
