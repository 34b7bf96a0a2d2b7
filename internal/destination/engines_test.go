package destination_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	spanner "google.golang.org/api/spanner/v1"

	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	since    = time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC)
	ordersID = destination.TableID{Project: "acme", Dataset: "shop", Table: "public_orders"}
)

const null = "NULL"

// version is a row of the destination: the text of each column, or null.
type version struct {
	values []string
	emulator.Metadata
}

// engine loads a table, and returns what runs queries on it.
type engine func(*testing.T, destination.Table, []version) runner

// runner returns the text of each value in a query's result, or null.
type runner func(destination.Query) [][]string

var engines = map[string]engine{"GoogleSQL": onSpanner, "stand-in": onStandIn}

// onSpanner runs the very text that BigQuery gets. Spanner cannot store a struct, so a WITH before
// it stands for the table.
func onSpanner(t *testing.T, table destination.Table, rows []version) runner {
	var definitions, names, tuples []string
	for _, c := range table.Columns {
		names = append(names, destination.QuoteName(c.Name))
		definitions = append(definitions, destination.QuoteName(c.Name)+" "+
			strings.NewReplacer("STRING", "STRING(MAX)", "BYTES", "BYTES(MAX)").Replace(string(c.Type)))
	}
	db := testenv.Spanner(t, "CREATE TABLE stored (n INT64, source_timestamp INT64, change_type STRING(MAX), "+
		"change_sequence_number STRING(MAX), is_deleted BOOL, "+
		strings.Join(definitions, ", ")+") PRIMARY KEY (n)")
	for n, row := range rows {
		tuple := []string{fmt.Sprintf("%d, %d, '%s', '%s', %t", n, row.SourceTimestamp, row.ChangeType,
			row.ChangeSequenceNumber, row.IsDeleted)}
		for i, text := range row.values {
			if text != null {
				text = destination.QuoteText(text)
			}
			tuple = append(tuple, fmt.Sprintf("CAST(%s AS %s)", text, table.Columns[i].Type))
		}
		tuples = append(tuples, "("+strings.Join(tuple, ", ")+")")
	}
	db.Exec("INSERT INTO stored (n, source_timestamp, change_type, change_sequence_number, is_deleted, " +
		strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", "))
	fields := map[destination.Versions]string{
		destination.ByChangeType: ", change_type, change_sequence_number", destination.ByIsDeleted: ", is_deleted",
	}
	with := fmt.Sprintf("WITH `%s` AS (SELECT %s, STRUCT(source_timestamp%s) AS datastream_metadata FROM stored)\n",
		table.ID, strings.Join(names, ", "), fields[table.Versions])

	return func(q destination.Query) [][]string {
		request := spannerRequest(t, q)
		request.Sql = with + q.SQL
		result, err := db.Run(request)
		if err != nil {
			t.Fatalf("%v\n%s", err, q.SQL)
		}
		return result
	}
}

// counts runs a query of checks.
func (run runner) counts(t *testing.T, q destination.Query) (counts []destination.Count) {
	t.Helper()
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		must(t, err)
		return n
	}
	for c := range slices.Chunk(run(q)[0], destination.CountsPerCheck) {
		counts = append(counts, destination.Count{Rows: number(c[0]), Refreshed: number(c[1]), MissingKeys: number(c[2])})
	}
	return counts
}

// spannerRequest has a query's parameters, in Spanner's encoding.
func spannerRequest(t *testing.T, q destination.Query) *spanner.ExecuteSqlRequest {
	values, types := map[string]any{}, map[string]spanner.Type{}
	for _, p := range q.Parameters {
		var encoded []any
		for _, text := range p.Values {
			switch p.Type {
			case destination.Bool, destination.Float64:
				encoded = append(encoded, json.RawMessage(text))
			case destination.Timestamp:
				instant, _, _ := schema.ParseTime(text)
				encoded = append(encoded, instant.UTC())
			default:
				encoded = append(encoded, text)
			}
		}
		values[p.Name], types[p.Name] = encoded[0], spanner.Type{Code: string(p.Type)}
		if p.Array {
			values[p.Name], types[p.Name] = encoded, spanner.Type{
				Code: "ARRAY", ArrayElementType: &spanner.Type{Code: string(p.Type)},
			}
		}
	}
	params, err := json.Marshal(values)
	must(t, err)
	return &spanner.ExecuteSqlRequest{Params: params, ParamTypes: types}
}

// declaredAs holds a source's type that the stand-in copies as each of BigQuery's.
var declaredAs = map[destination.Type]string{
	destination.String: "TEXT", destination.Int64: "BIGINT", destination.Numeric: "DECIMAL", destination.Float64: "DOUBLE",
	destination.Bool: "BOOLEAN", destination.Date: "DATE", destination.DateTime: "DATETIME",
	destination.Timestamp: "TIMESTAMP",
	destination.Bytes:     "BLOB",
}

func onStandIn(t *testing.T, table destination.Table, rows []version) runner {
	stream := emulator.Stream{ID: "shop", Tables: emulator.Tables("public.orders")}
	if table.Versions == destination.ByChangeType {
		stream.Destination = emulator.AppendOnly
	}
	var script strings.Builder
	script.WriteString("CREATE TABLE orders (datastream_metadata")
	for _, c := range table.Columns {
		fmt.Fprintf(&script, ", %q TEXT", c.Name)
		stream.Tables[0].Catalog = append(stream.Tables[0].Catalog, emulator.Column{Name: c.Name, Type: declaredAs[c.Type]})
	}
	script.WriteString(")")
	for _, row := range rows {
		metadata, err := json.Marshal(row.Metadata)
		must(t, err)
		script.WriteString("; INSERT INTO orders VALUES ('" + string(metadata) + "'")
		for _, text := range row.values {
			script.WriteString(", nullif('" + strings.ReplaceAll(text, "'", "''") + "', 'NULL')")
		}
		script.WriteString(")")
	}
	stream, err := stream.WithData(t.TempDir(), "SELECT 1", script.String())
	must(t, err)
	datastream, err := emulator.Start(emulator.Config{Streams: []emulator.Stream{stream}})
	must(t, err)
	t.Cleanup(func() { must(t, datastream.Close()) })
	standIn, err := bigquery.Start(datastream)
	must(t, err)
	t.Cleanup(func() { must(t, standIn.Close()) })
	client := gcp.NewBigQuery(t.Context(), standIn.Addr())

	return func(q destination.Query) (result [][]string) {
		job := destination.Job{Project: "acme", ID: strconv.Itoa(standIn.Queries())}
		must(t, client.Start(t.Context(), job, q, 1<<30))
		page, err := client.Page(t.Context(), job, gcp.PageRequest{MaxRows: 1000})
		if err != nil {
			t.Fatalf("%v\n%s", err, q.SQL)
		}
		for _, cells := range page.Rows {
			row := make([]string, len(cells))
			for i, cell := range cells {
				row[i] = cell.Text
				if cell.Null {
					row[i] = null
				}
			}
			result = append(result, row)
		}
		return result
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
