package bqreader_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/readertest"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
)

func TestSuite(t *testing.T) {
	readertest.Run(t, func(t *testing.T, table readertest.Table) compare.Reader {
		s := copyOf(t, scriptFor(table))
		s.Set(bigquery.Behaviour{PageRows: 4})
		return open(t, s.client, options())
	})
}

func scriptFor(table readertest.Table) string {
	var script strings.Builder
	script.WriteString("CREATE TABLE orders (")
	for _, c := range table.Columns {
		fmt.Fprintf(&script, "%q %s, ", c.Name, c.Type)
	}
	fmt.Fprintf(&script, "PRIMARY KEY (%s))", strings.Join(table.KeyNames(), ", "))
	for _, row := range table.Rows {
		literals := make([]string, len(row))
		for i, value := range row {
			literals[i] = "NULL"
			if value.Kind() != events.KindNull {
				literals[i] = "'" + strings.ReplaceAll(value.String(), "'", "''") + "'"
			}
		}
		fmt.Fprintf(&script, "; INSERT INTO orders VALUES (%s)", strings.Join(literals, ", "))
	}
	return script.String()
}
