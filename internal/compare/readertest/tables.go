package readertest

import (
	"encoding/json"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// Table is a table for a [Driver] to make.
type Table struct {
	Columns []Column
	// Key is how many of the first columns are the primary key.
	Key int
	// Rows are written as [compare.Keys] are for a PostgreSQL source. The zero value is NULL.
	Rows [][]events.Value
}

// KeyNames returns the names of the key's columns.
func (t Table) KeyNames() []string {
	var names []string
	for _, c := range t.Columns[:t.Key] {
		names = append(names, c.Name)
	}
	return names
}

// Column is a column of a [Table]. Its name may be a reserved word.
type Column struct {
	Name string
	Type Type
}

// Type is a column's type, by its name in PostgreSQL.
type Type string

// The types. Text has at most 100 characters, and must tell letter case and trailing spaces apart.
const (
	Integer Type = "bigint"
	Decimal Type = "numeric(12,4)"
	Float   Type = "double precision"
	Text    Type = "text"
	Bool    Type = "boolean"
	Date    Type = "date"
	Instant Type = "timestamptz"
	Bytes   Type = "bytea"
)

var kinds = map[Type]schema.Kind{
	Integer: schema.Integer, Decimal: schema.Decimal, Float: schema.Float64, Text: schema.Text,
	Bool: schema.Bool, Date: schema.Date, Instant: schema.ZonedTimestamp, Bytes: schema.Binary,
}

// row takes nil, an int, a bool, a string or a json.Number for each column.
func row(values ...any) []events.Value {
	row := make([]events.Value, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case int:
			row[i] = events.Int(int64(value))
		case bool:
			row[i] = events.Bool(value)
		case string:
			row[i] = events.Text(value)
		case json.Number:
			row[i] = events.Number(value)
		}
	}
	return row
}

type number = json.Number

var typed = Table{
	Columns: []Column{
		{"id", Integer}, {"order", Text}, {"price", Decimal}, {"ratio", Float}, {"paid", Bool}, {"due", Date},
		{"seen", Instant}, {"data", Bytes},
	},
	Key: 1,
	Rows: [][]events.Value{
		row(1, "", number("0"), number("0"), false, "2026-01-01", "2026-01-01 00:00:00+00:00", `\x`),
		row(2, nil, nil, nil, nil, nil, nil, nil),
		row(3, "it's", number("12345678.0001"), number("0.30000000000000004"), true, "2026-03-08",
			"2026-03-08 09:59:59.999999+00:00", `\x00ff`),
		row(4, `back\slash`, number("-0.5"), number("-1e300"), true, "1999-12-31", "2026-03-08 10:00:00+00:00", `\x27`),
		row(5, "naïve 😀\t\n", number("9.99"), number("1.5"), false, "2026-11-01", "2026-11-01 08:30:00.5+00:00", `\x5c00`),
		row(6, "NULL", number("10"), number("2"), false, "2026-11-02", "2026-11-01 09:30:00+00:00", `\x00`),
	},
}

// conditions has the IDs of the rows of typed that each condition selects.
var conditions = map[string][]int{
	`id > 4`:                              {5, 6},
	`id > 99`:                             {},
	`id IN (1, 3, 99)`:                    {1, 3},
	`id NOT IN (1, 3)`:                    {2, 4, 5, 6},
	`"order" = ''`:                        {1},
	`"order" IS NULL`:                     {2},
	`"order" = 'it''s'`:                   {3},
	`"order" != 'NULL'`:                   {1, 3, 4, 5},
	`price >= 9.99`:                       {3, 5, 6},
	`ratio < 1.75`:                        {1, 3, 4, 5},
	`paid = true`:                         {3, 4},
	`due <= '2026-03-08'`:                 {1, 3, 4},
	`data IS NOT NULL`:                    {1, 3, 4, 5, 6},
	`seen < '2026-03-08 10:00Z'`:          {1, 3},
	`seen >= '2026-11-01T01:30:00-08:00'`: {6},
	`(id < 2 OR id > 4) AND NOT (price = 9.99)`: {1, 6},
}

var texts = Table{
	Columns: []Column{{"name", Text}, {"n", Integer}},
	Key:     1,
	Rows: [][]events.Value{
		row("", 1), row(" ", 2), row("a", 3), row("A", 4), row("a ", 5), row("á", 6), row("it's", 7),
		row(`"`, 8), row(`a\`, 9),
		row(`\'`, 10), row("%", 11), row("?", 12), row("$1", 13), row("😀", 14), row("a\nb", 15), row("1", 16),
		row("01", 17), row("NULL", 18),
	},
}

var composite = Table{
	Columns: []Column{{"shop", Integer}, {"code", Text}, {"seen", Instant}, {"n", Integer}},
	Key:     3,
	Rows: func() (rows [][]events.Value) {
		for _, shop := range []number{"-1", "9007199254740992", "9007199254740993"} {
			for _, code := range []string{"a", "B", "b'"} {
				for _, seen := range []string{"2026-11-01 08:30:00+00:00", "2026-11-01 08:30:00.000001+00:00",
					"2026-11-01 09:30:00+00:00"} {
					rows = append(rows, row(shop, code, seen, len(rows)))
				}
			}
		}
		return rows
	}(),
}
