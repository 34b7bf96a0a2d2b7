package schema_test

import (
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestWhatAColumnAndItsCopyAreComparedAs(t *testing.T) {
	pg, my, bq := schema.PostgreSQL.TypeOf, schema.MySQL.TypeOf, schema.BigQuery.TypeOf
	for _, c := range []struct {
		source, copied schema.Type
		want           schema.Kind
	}{
		{pg("numeric"), bq("STRING"), schema.Decimal},
		{pg("integer"), bq("NUMERIC"), schema.Decimal},
		{pg("money"), bq("FLOAT64"), schema.Float64},
		{pg("real"), bq("FLOAT64"), schema.Float32},
		{pg("timestamp(3) without time zone"), bq("TIMESTAMP"), schema.Timestamp},
		{pg("time"), bq("TIME"), schema.ZonedTime},
		{pg("time"), my("time(6)"), schema.Interval},
		{pg("interval"), pg("interval"), schema.Text},
		{pg("bit varying(3)"), bq("BYTES"), schema.BitString},
		{pg("bytea[]"), bq("JSON"), schema.BinaryArray},
		{pg("bit(2)[]"), bq("JSON"), schema.BitArray},
		{pg("jsonb"), bq("JSON"), schema.BigQueryJSON},
		{pg("json"), my("json"), schema.RoundedJSON},
		{pg("uuid"), my("char(36)"), schema.UUID},
		{pg("boolean"), my("tinyint(1)"), schema.Bool},
		{my("bit(64)"), bq("INT64"), schema.Bits},
		{pg("point"), pg("point"), schema.Text},
		{pg("date[]"), bq("JSON"), schema.Unknown},
		{pg("ltree"), bq("STRING"), schema.Unknown},
		{pg("text"), bq("ARRAY"), schema.Unknown},
		{pg("date"), bq("INT64"), schema.Unknown},
	} {
		got, ok := schema.Common(c.source, c.copied)
		if ok != (c.want != schema.Unknown) || ok && got != c.want {
			t.Errorf("%s and %s: got %d (%v), want %d", c.source.Name, c.copied.Name, got, ok, c.want)
		}
	}
}

func TestAKeyKeepsWhatDatastreamWouldChange(t *testing.T) {
	pg, my := schema.PostgreSQL.TypeOf, schema.MySQL.TypeOf
	for _, c := range []struct {
		typ  schema.Type
		text string
		want events.Value
	}{
		{pg("timestamptz"), "infinity", events.Text("infinity")},
		{pg("timestamptz"), "2026-01-01 01:00:00+01", events.Text("2026-01-01 00:00:00+00:00")},
		{pg("date"), "-infinity", events.Text("-infinity")},
		{pg("date"), "2026-01-01 00:00:00", events.Text("2026-01-01")},
		{pg("time"), "24:00:00", events.Text("24:00:00")},
		{pg("timetz"), "01:00:00+01", events.Text("01:00:00+01")},
		{pg("numeric"), "1.50", events.Number("1.5")},
		{pg("bool"), "t", events.Bool(true)},
		{pg("bytea"), `\x00FF`, events.Text(`\x00ff`)},
		{my("binary(2)"), "00FF", events.Text("0x00ff")},
		{my("date"), "0000-00-00", events.Text("0000-00-00")},
	} {
		if got := c.typ.Value([]byte(c.text)); got != c.want {
			t.Errorf("%s %q: got %v, want %v", c.typ.Name, c.text, got, c.want)
		}
	}
}
