package bqreader

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// textOf returns the SQL that prints a column as [schema.Kind.AppendSummed] does.
//
// What keeps the sums true is less than that: each of these prints some form of the value that the kind reads as
// that value. So a row whose text equals the source's is right. Where BigQuery prints otherwise than we think, a
// right row becomes a suspect, and is then judged by its parsed values.
func textOf(c destination.Column, as schema.Kind) string {
	column := "t." + destination.QuoteName(c.Name)
	if c.Collated {
		column = "COLLATE(" + column + ", '')"
	}
	format, known := printers[c.Type]
	switch {
	case c.Type == destination.String && normalisers[as] != "":
		format = normalisers[as]
	case c.Type == destination.Float64 && as == schema.Float32:
		format = roundedFloat
	case c.Type == destination.Bytes && as == schema.BitString:
		format = "SAFE_CONVERT_BYTES_TO_STRING(%s)"
	case !known:
		format = "CAST(%s AS STRING)"
	}
	return fmt.Sprintf(format, column)
}

// printers has the types that a cast to STRING does not print as their kinds do.
var printers = map[destination.Type]string{
	destination.String:    "%s",
	destination.Bool:      "CAST(CAST(%s AS INT64) AS STRING)",
	destination.Bytes:     "TO_HEX(%s)",
	destination.Float64:   "FORMAT('%%.16e', %s)",
	destination.Timestamp: "RTRIM(RTRIM(FORMAT_TIMESTAMP('%%E4Y-%%m-%%d %%H:%%M:%%E6S', %s, 'UTC'), '0'), '.')",
	destination.DateTime:  withoutLastZeros("FORMAT_DATETIME('%%E4Y-%%m-%%d %%H:%%M:%%E6S', %s)"),
	destination.Time:      withoutLastZeros("CAST(%s AS STRING)"),
	destination.Interval:  withoutLastZeros("CAST(JUSTIFY_HOURS(%s) AS STRING)"),
	// BigQuery prints a whole number that it holds as a float with ".0". The first branch passes over strings.
	destination.JSON: `IF(%[1]s IS NULL, NULL, ` +
		`REGEXP_REPLACE(TO_JSON_STRING(%[1]s), r'("(?:[^"\\]|\\.)*")|(\d)\.0\b', r'\1\2'))`,
}

// normalisers has the kinds of which a STRING can hold one value in several forms.
var normalisers = map[schema.Kind]string{
	schema.Padded:  "RTRIM(%s, ' ')",
	schema.UUID:    "LOWER(RTRIM(%s, ' '))",
	schema.Binary:  "LOWER(%s)",
	schema.Decimal: `REGEXP_REPLACE(%s, r'^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$', r'\1\2')`,
	schema.Network: `REGEXP_REPLACE(%s, r'^([\d.]+)/32$|^([0-9a-f.]*:[0-9a-f.:]*)/128$', r'\1\2')`,
}

func withoutLastZeros(format string) string {
	return "REGEXP_REPLACE(" + format + `, r'\.0+$|(\.\d*[1-9])0+$', r'\1')`
}

// roundedFloat rounds to the 24 bits of a 4-byte float by Veltkamp's splitting, since it is not known how Datastream
// widens one. Outside this range, the splitting could overflow, or the float has fewer bits.
const roundedFloat = "FORMAT('%%.16e', IF(ABS(%[1]s) BETWEEN 1.2e-38 AND 3.5e38, " +
	"%[1]s * 536870913 - (%[1]s * 536870913 - %[1]s), %[1]s))"

// maxChecked bounds the rows that Misprinted looks at.
const maxChecked = 10_000

// Misprinted has BigQuery give some rows both as they are and as a sum would take them. It returns the columns in
// which that is not what we make of the value.
func (r *Reader) Misprinted(ctx context.Context, q compare.Query) (rows int, columns []events.ColumnCount, err error) {
	scan, err := scanWithTexts(r.table, q)
	if err != nil {
		return 0, nil, err
	}
	query, err := selectWhere(scan, q)
	if err != nil {
		return 0, nil, err
	}
	query.SQL += fmt.Sprintf(" LIMIT %d", maxChecked)
	texts := slices.Repeat([]destination.Column{{Type: destination.String}}, len(q.Fields))
	misprinted := make([]int64, len(q.Fields))
	err = r.fetchRows(ctx, query, slices.Concat(scan.Columns, texts), func(values [][]byte) error {
		rows++
		for i, f := range q.Fields {
			ours, isNull := f.As.AppendSummed(nil, values[i])
			if theirs := values[len(q.Fields)+i]; isNull != (theirs == nil) || !bytes.Equal(ours, theirs) {
				misprinted[i]++
			}
		}
		return nil
	})
	for i, n := range misprinted {
		if n > 0 {
			columns = append(columns, events.ColumnCount{Column: q.Fields[i].Name, Rows: n})
		}
	}
	return rows, columns, err
}

// scanWithTexts selects the fields, and then the text of each.
func scanWithTexts(table destination.Table, q compare.Query) (destination.Scan, error) {
	scan, err := scanOf(table, q)
	for i, c := range scan.Columns {
		scan.Computed = append(scan.Computed, textOf(c, q.Fields[i].As))
	}
	return scan, err
}
