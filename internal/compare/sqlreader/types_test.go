package sqlreader

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/readertest"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestTypes(t *testing.T) {
	type sample struct {
		typ, literal string
		kind         schema.Kind
		want         string
	}
	samples := map[schema.Dialect][]sample{
		schema.PostgreSQL: {
			{"smallint", "-1", schema.Integer, "-1"},
			{"numeric", "1.50", schema.Decimal, "1.50"},
			{"money", "1234.5", schema.Money, "1234.50"},
			{"@_cents", "7", schema.Integer, "7"},
			{"real", "16777216", schema.Float32, "1.6777216e+07"},
			{"float8", "0.1::float8 + 0.2", schema.Float64, "0.30000000000000004"},
			{"bool", "true", schema.Bool, "t"},
			{"varchar(9)", "'é '", schema.Text, "é "},
			{"@_mood", "'ok'", schema.Label, "ok"},
			{"char(3)", "'a'", schema.Padded, "a  "},
			{"uuid", "'A0EEBC999C0B4EF8BB6D6BB9BD380A11'", schema.UUID, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
			{"date", "'2026-02-03'", schema.Date, "2026-02-03"},
			{"timestamp", "'infinity'", schema.Timestamp, "infinity"},
			{"timestamptz", "'2026-02-03 01:00:00.5-08'", schema.ZonedTimestamp, "2026-02-03 09:00:00.5+00"},
			{"time", "'24:00'", schema.Time, "24:00:00"},
			{"bytea", `'\x41ff'`, schema.Binary, `\x41ff`},
			{"json", `'{"b": 1.0,"a":2}'`, schema.JSON, `{"b": 1.0,"a":2}`},
			{"jsonb", `'null'`, schema.JSON, `null`},
			{"text[]", `'{a,NULL}'`, schema.JSON, `["a",null]`},
			{"date[]", `'{2026-02-03}'`, schema.NotCopied, `["2026-02-03"]`},
			{"interval", "'1 day 2 hours'", schema.Interval, "1 day 02:00:00"},
			{"timetz", "'01:00+02'", schema.ZonedTime, "01:00:00+02"},
			{"point", "'(1,2)'", schema.NotCopied, "(1,2)"},
			{"int4range", "'[1,2]'", schema.NotCopied, "[1,3)"},
			{"inet", "'10.0.0.1'", schema.Network, "10.0.0.1"},
			{"bit(2)", "'10'", schema.BitString, "10"},
		},
		schema.MySQL: {
			{"tinyint(1)", "2", schema.Integer, "2"},
			{"bigint unsigned", "18446744073709551615", schema.Integer, "18446744073709551615"},
			{"decimal(5,2)", "1.5", schema.Decimal, "1.50"},
			{"bit(64)", "18446744073709551615", schema.Integer, "18446744073709551615"},
			{"year", "0", schema.Decimal, "0"},
			{"float", "16777215", schema.Float32, "1.6777215e+07"},
			{"double", "0.1e0 + 0.2e0", schema.Float64, "0.30000000000000004"},
			{"varchar(9) CHARSET latin1", "'é '", schema.Text, "é "},
			{"enum('no','ok')", "'ok'", schema.Label, "ok"},
			{"set('a','b')", "'b,a'", schema.Label, "a,b"},
			{"char(3)", "'a '", schema.Padded, "a"},
			{"date", "'0000-00-00'", schema.Date, "0000-00-00"},
			{"datetime(3)", "'2026-02-03 01:00:00.5'", schema.Timestamp, "2026-02-03 01:00:00.500"},
			{"timestamp", "'2026-02-03 09:00:00'", schema.ZonedTimestamp, "2026-02-03 09:00:00"},
			{"time", "'-838:59:59'", schema.Interval, "-838:59:59"},
			{"binary(2)", "'A'", schema.Binary, "4100"},
			{"blob", "''", schema.Binary, ""},
			{"json", `'{"b":1,"a":2}'`, schema.RoundedJSON, `{"a": 2, "b": 1}`},
			{"point", "POINT(0, 0)", schema.NotCopied, "000000000101" + strings.Repeat("0", 38)},
		},
		schema.SQLite: {
			{"integer", "9007199254740993", schema.Integer, "9007199254740993"},
			{"decimal(5, 2)", "1.5", schema.Decimal, "1.5"},
			{"real", "0.1 + 0.2", schema.Float64, "0.30000000000000004"},
			{"boolean", "true", schema.Bool, "1"},
			{"", "''", schema.Text, ""},
			{"interval", "'1 day'", schema.Text, "1 day"},
			{"date", "'2026-02-03'", schema.Date, "2026-02-03"},
			{"timestamp", "'2026-02-03T01:00:00.000001-08:00'", schema.Timestamp, "2026-02-03T01:00:00.000001-08:00"},
			{"datetime", "1770080400", schema.Timestamp, "2026-02-03 01:00:00.000"},
			{"blob", "x'41ff'", schema.Binary, "41FF"},
			{"json", `'{"a": 1}'`, schema.JSON, `{"a": 1}`},
		},
	}
	forEach(t, engines, func(t *testing.T, f fixture) {
		script, values := "CREATE TABLE @ (id int PRIMARY KEY, datastream_metadata text", "1, NULL"
		for i, s := range samples[f.engine] {
			script, values = fmt.Sprintf("%s, c%d %s", script, i, s.typ), values+", "+s.literal
		}
		if f.engine == schema.PostgreSQL {
			script = "CREATE TYPE @_mood AS ENUM ('ok'); CREATE DOMAIN @_n AS int; CREATE DOMAIN @_cents AS @_n; " + script
			f.url += "&DateStyle=German&IntervalStyle=iso_8601&bytea_output=escape&extra_float_digits=-3&client_encoding=LATIN1"
		}
		r := f.reader(f.create(script+"); INSERT INTO @ VALUES ("+values+"); INSERT INTO @ (id) VALUES (2)"), Options{})
		for i, s := range samples[f.engine] {
			if s.typ == "json" && f.is(testenv.MariaDB) { // It is another name for LONGTEXT there.
				s.kind, s.want = schema.Text, strings.Trim(s.literal, "'")
			}
			c := r.Table().Columns[i+1]
			got, err := read(t.Context(), r, query(r, "id", c.Name))
			if err != nil || c.Type.Kind != s.kind || !slices.Equal(got, []string{"1|" + s.want, "2|NULL"}) {
				t.Errorf("%s is %+v and gives %q (%v), want the kind %d and %q", s.typ, c, got, err, s.kind, s.want)
			}
		}
	})
}

// TestKeyTypes has each type in both places of a key, with a chunk's edge after every row. It reads
// by the primary key, through a view that has no index, and by each row's key among invalid ones.
func TestKeyTypes(t *testing.T) {
	const words = `'a', 'B', 'é', 'Z', 'it''s', ''`
	keys := map[schema.Dialect]map[string]string{
		schema.PostgreSQL: {
			"int":                  "-1, 2, 10",
			"numeric":              "0.1, 0.10000000000000000001, 10",
			"money":                "-1, 2.5, 1000",
			"real":                 "0.1, 0.7, 'NaN'",
			"bool":                 "true, false",
			"text":                 words + `, '\'`,
			"text COLLATE @_words": words,
			"extensions.citext":    words,
			"char(4)":              words,
			"@_mood":               "'sad', 'ok', 'happy'",
			"@_feeling":            "'sad', 'ok', 'happy'",
			"uuid":                 "md5('a')::uuid, md5('b')::uuid",
			"date":                 "'-infinity', '2026-01-01', 'infinity'",
			"timestamptz":          "'-infinity', '2026-11-01 01:30-07', '2026-11-01 01:30-08', 'infinity'",
			"time":                 "'01:00', '01:00:00.000001', '24:00'",
			"bytea":                `'', '\x00', '\x5c', '\xff'`,
			"inet":                 "'10.0.0.2', '10.0.0.10'",
			"int[]":                "'{2}', '{10}', '{2,1}'",
		},
		schema.MySQL: {
			"bigint unsigned":                       "2, 18446744073709551614, 18446744073709551615",
			"decimal(30,20)":                        "0.1, 0.10000000000000000001, 10",
			"float":                                 "0.1, 0.7, 16777215",
			"bit(9)":                                "0, 2, 49, 256",
			"year":                                  "0, 1999, 2026",
			"varchar(9) COLLATE utf8mb4_0900_ai_ci": words + `, 'a ', '\\'`,
			"varchar(9) CHARSET latin1":             words,
			"varchar(9) CHARSET utf16":              words,
			"char(4) COLLATE utf8mb3_unicode_ci":    words,
			"varchar(9) COLLATE utf8mb4_bin":        words + `, 'A', 'a\t'`,
			"enum('sad','ok','3','happy')":          "'sad', 'ok', '3', 'happy', 'no member'",
			"set('b','a')":                          "'', 'a', 'b', 'a,b'",
			"date":                                  "'2026-02-28', '2026-02-31', '2026-03-01'",
			"datetime(3)":                           "'0000-00-00', '2026-01-01', '2026-01-01 00:00:00.001'",
			"timestamp":                             "'0000-00-00', '2026-11-01 08:30', '2026-11-01 09:30'",
			"time(3)":                               "'-100:00', '-00:00:00.5', '09:00', '100:00'",
			"varbinary(4)":                          "'', x'00', x'0000', x'ff'",
		},
		schema.SQLite: {
			"":                    "1, 1.5, 0.1 + 0.2, '1', x'31', 'a' || char(0) || 'b', 'a' || char(0) || 'c'",
			"text COLLATE NOCASE": words,
			"timestamp":           "'2026-01-01', '2026-01-01T01:00:00Z', 1770080400",
		},
	}
	forEach(t, engines, func(t *testing.T, f fixture) {
		var prefix string
		if f.engine == schema.PostgreSQL {
			prefix = f.create(`CREATE SCHEMA IF NOT EXISTS extensions; CREATE EXTENSION IF NOT EXISTS citext SCHEMA extensions;
				CREATE TYPE @_mood AS ENUM ('sad', 'ok', 'happy'); CREATE DOMAIN @_feeling AS @_mood`)
			// Some builds lack ICU.
			_, err := f.admin.ExecContext(t.Context(), "CREATE COLLATION "+prefix+`_words FROM "und-x-icu"`)
			if err != nil {
				f.exec("CREATE COLLATION " + prefix + "_words (locale = 'C.UTF-8')")
			}
		}
		for typ, list := range keys[f.engine] {
			t.Run(typ, func(t *testing.T) {
				f, values := f.in(t), strings.Split(list, ", ")
				if f.is(testenv.MySQL57) { // Each of its collations takes this for 'a'.
					values = slices.DeleteFunc(values, func(value string) bool { return value == "'a '" })
				}
				var rows []string
				for _, a := range values {
					for _, b := range values {
						rows = append(rows, "("+a+", "+b+")")
					}
				}
				name := f.create(fmt.Sprintf("CREATE TABLE @ (a %[1]s, b %[1]s, PRIMARY KEY (b, a)); INSERT INTO @ VALUES %s; "+
					"CREATE VIEW @_view AS SELECT * FROM @",
					strings.ReplaceAll(typ, "@", prefix), strings.Join(rows, ", ")))
				whole := f.reader(name, Options{})
				want := f.sorted(whole, query(whole, "a", "b"))
				if len(want) != len(rows) {
					t.Fatalf("read %d rows of %d", len(want), len(rows))
				}
				for _, name := range []string{name, name + "_view"} {
					r := f.reader(name, Options{MaxChunkRows: 1})
					f.equal(name, want, f.sorted(r, query(r, "a", "b")))
				}
				f.lookUpEach(whole, "a", "b")
				f.lookUpEach(whole, "b")
			})
		}
	})
}

// lookUpEach asks for all rows by their keys, among others that few types can hold.
func (f fixture) lookUpEach(r compare.Reader, key ...string) {
	f.Helper()
	q := query(r, key...)
	var keys [][]events.Value
	var want []string
	f.must(r.Read(f.Context(), q, func(row compare.Row) error {
		var key []events.Value
		for i, field := range q.Fields {
			text, isNull := field.Type.Kind.Append([]byte{}, row.Values[i])
			if isNull {
				return nil
			}
			key = append(key, field.Type.Value(text))
		}
		keys, want = append(keys, key), append(want, line(row))
		return nil
	}))
	q.Keys = readertest.Keys(keys...)
	got := f.sorted(r, q)
	if missing := slices.DeleteFunc(want, func(row string) bool { return slices.Contains(got, row) }); len(missing) > 0 {
		f.Errorf("by %s, the rows %q were not found", key, missing)
	}
	scanned := false
	for warning := range r.(*reader).warned.Range {
		scanned = scanned || strings.Contains(warning.(string), "read whole")
	}
	if scanned && !slices.ContainsFunc(q.Fields, eludesLiterals) {
		f.Errorf("by %s, the rows were found only by a scan", key)
	}
}
