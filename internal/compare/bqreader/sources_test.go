package bqreader_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// copied is a value of a source, and the type and text of its copy in the stand-in.
type copied struct{ declared, literal, typ, text string }

// tableOf returns the script for a table whose one row has the values.
func tableOf(values []copied) string {
	var columns, literals []string
	for i, v := range values {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, v.declared)), append(literals, v.literal)
	}
	return fmt.Sprintf("CREATE TABLE typed (id int PRIMARY KEY, %s); INSERT INTO typed VALUES (1, %s)",
		strings.Join(columns, ", "), strings.Join(literals, ", "))
}

func wantCopies(t *testing.T, s standIn, table string, values []copied) {
	t.Helper()
	r, err := bqreader.Open(t.Context(), s.client, []destination.TableID{{Project: "acme", Dataset: "shop", Table: table}},
		options())
	must(t, err)
	var row []string
	must(t, r.Read(t.Context(), everything(r), func(read compare.Row) error {
		row = textsOf(read)
		return nil
	}))
	for i, v := range values {
		if typ := r.Table().Columns[i+1].Type.Name; !strings.EqualFold(typ, v.typ) || row[i+1] != v.text {
			t.Errorf("%s %s became %s %q, want %s %q", v.declared, v.literal, typ, row[i+1], v.typ, v.text)
		}
	}
}

func copyOfServer(t *testing.T, url, table string) standIn {
	t.Helper()
	return backfilled(t, emulator.Stream{
		ID: "shop", SourceURL: url, Tables: emulator.Tables(table), DestinationFile: filepath.Join(t.TempDir(), "copy.db"),
	})
}

func TestTheStandInCopiesSQLite(t *testing.T) {
	values := []copied{
		{"REAL", "0.1 + 0.2", "FLOAT64", "0.30000000000000004"},
		{"REAL", "-9e999", "FLOAT64", "-Infinity"},
		{"BLOB", `x'5c7800ff'`, "BYTES", "5c7800ff"},
		{"BLOB", "x''", "BYTES", ""},
		{"BLOB", "NULL", "BYTES", "NULL"},
		{"DECIMAL(6, 2)", "19.90", "NUMERIC", "19.9"},
		{"BOOLEAN", "1", "BOOL", "true"},
		{"TIMESTAMP", "'2026-03-08T10:00:00.5Z'", "TIMESTAMP", "2026-03-08 10:00:00.5+00:00"},
	}
	wantCopies(t, copyOf(t, tableOf(values)), "public_typed", values)
}

func TestTheStandInCopiesPostgreSQL(t *testing.T) {
	values := []copied{
		{"bigint", "9223372036854775807", "INT64", "9223372036854775807"},
		{"numeric", "1.50", "STRING", "1.50"},
		{"numeric", "'NaN'", "STRING", "NULL"},
		{"numeric(9, 2)", "'NaN'", "NUMERIC", "NULL"},
		{"numeric(40, 20)", "0.12345678901234567891", "BIGNUMERIC", "0.12345678901234567891"},
		{"numeric(80, 0)", "7", "STRING", "7"},
		{"money", "-1234.5", "FLOAT64", "-1234.5"},
		{"real", "0.1", "FLOAT64", "0.1"},
		{"float8", "'NaN'", "FLOAT64", "NaN"},
		{"float8", "'Infinity'", "FLOAT64", "Infinity"},
		{"boolean", "false", "BOOL", "false"},
		{"char(3)", "'a'", "STRING", "a  "},
		{"text", "'infinity'", "STRING", "infinity"},
		{"bytea", `'\x00ff'`, "BYTES", "00ff"},
		{"date", "'infinity'", "DATE", "9999-12-31"},
		{"timestamp", "'infinity'", "TIMESTAMP", "9999-12-31 23:59:59.999+00:00"},
		{"interval", "'-14 mons 1 day -00:00:00.5'", "INTERVAL", "-1-2 0 23:59:59.5"},
		{"timetz", "'01:00+02'", "TIME", "23:00:00"},
		{"inet", "'10.0.0.1'", "STRING", "10.0.0.1/32"},
		{"point", "'(1,2)'", "STRING", "NULL"},
		{"bytea[]", `ARRAY['\x00ff'::bytea, NULL]`, "JSON", `["AP8=",null]`},
		{"json", `'{"a": 1, "a": 2}'`, "JSON", `{"a":1}`},
		{"timestamp", "'-infinity'", "TIMESTAMP", "0001-01-01 00:00:00+00:00"},
		{"timestamp", "'2026-03-08 02:30:00.000001'", "TIMESTAMP", "2026-03-08 02:30:00.000001+00:00"},
		{"timestamptz", "'1800-01-01 00:00:00+00'", "TIMESTAMP", "1800-01-01 00:00:00+00:00"},
		{"time", "'01:02:03.5'", "TIME", "01:02:03.500000"},
		{"json", `'{"b": 0.12345678901234567890123, "a": ["<", 18446744073709551615]}'`, "JSON",
			`{"a":["<",18446744073709551615],"b":0.12345678901234568}`},
		{"text[]", "'{1,NULL}'", "JSON", `["1",null]`},
		{"jsonb", "'null'", "JSON", "null"},
	}
	must(t, testenv.Psql(t, "-c", "DROP TABLE IF EXISTS typed; "+tableOf(values)).Run())
	wantCopies(t, copyOfServer(t, testenv.Postgres(t), "public.typed"), "public_typed", values)
}

func TestTheStandInCopiesMySQL(t *testing.T) {
	values := []copied{
		{"bigint unsigned", "18446744073709551615", "NUMERIC", "18446744073709551615"},
		{"decimal(65, 10)", "1.5", "STRING", "1.5000000000"},
		{"boolean", "true", "INT64", "1"},
		{"bit(12)", "b'100000001'", "INT64", "257"},
		{"year", "2026", "INT64", "2026"},
		{"float", "1.2345678", "FLOAT64", "1.2345677614212036"},
		{"double", "0.1e0 + 0.2e0", "FLOAT64", "0.30000000000000004"},
		{"binary(3)", "x'00ff'", "STRING", "00FF00"},
		{"blob", "''", "STRING", ""},
		{"time(3)", "'-838:05:09.5'", "INTERVAL", "0-0 0 -838:5:9.5"},
		{"time(3)", "'00:10:00'", "INTERVAL", "0-0 0 0:10:0"},
		{"date", "'0000-00-00'", "DATE", "NULL"},
		{"datetime(6)", "'2026-03-08 02:30:00.000001'", "DATETIME", "2026-03-08T02:30:00.000001"},
		{"timestamp", "'2026-03-08 10:00:00+00:00'", "TIMESTAMP", "2026-03-08 10:00:00+00:00"},
		{"timestamp", "'0000-00-00 00:00:00'", "TIMESTAMP", "NULL"},
		{"enum('a', 'b')", "'b'", "STRING", "b"},
		{"json", `'{"b": 1, "a": 2.5}'`, "JSON", `{"a":2.5,"b":1}`},
	}
	must(t, testenv.MySQLClient(t, "-e", "USE test; SET sql_mode = ''; DROP TABLE IF EXISTS typed; "+
		tableOf(values)).Run())
	wantCopies(t, copyOfServer(t, testenv.MySQLURL(t), "test.typed"), "test_typed", values)
}
