package bqreader_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var ordersID = destination.TableID{Project: "acme", Dataset: "shop", Table: "public_orders"}

func options() bqreader.Options {
	return bqreader.Options{MaxBytes: 1 << 30, Sleep: func(ctx context.Context, _ time.Duration) error {
		return ctx.Err()
	}}
}

// standIn is BigQuery's stand-in, with the real client.
type standIn struct {
	*bigquery.Server
	client *gcp.BigQuery
}

// backfilled starts the stand-in, once the stream's tables have been copied in full.
func backfilled(t *testing.T, stream emulator.Stream) standIn {
	t.Helper()
	datastream, err := emulator.Start(emulator.Config{Streams: []emulator.Stream{stream}})
	must(t, err)
	t.Cleanup(func() { must(t, datastream.Close()) })
	for _, table := range datastream.TableNames(stream.ID) {
		must(t, datastream.Object(stream.ID, table).Start(""))
	}
	must(t, datastream.Wait(t.Context(), func() bool { return len(datastream.Running()) == 0 }))
	server, err := bigquery.Start(datastream)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return standIn{server, gcp.NewBigQuery(t.Context(), server.Addr())}
}

// copyOf backfills the tables that a script makes in SQLite.
func copyOf(t *testing.T, script string) standIn {
	t.Helper()
	stream, err := emulator.Stream{ID: "shop"}.WithData(t.TempDir(), script, "SELECT 1")
	must(t, err)
	return backfilled(t, stream)
}

func open(t testing.TB, client *gcp.BigQuery, o bqreader.Options) *bqreader.Reader {
	t.Helper()
	r, err := bqreader.Open(t.Context(), client, []destination.TableID{ordersID}, o)
	must(t, err)
	return r
}

// everything asks for all rows and columns. The first column is the key.
func everything(r compare.Reader) compare.Query {
	q := compare.Query{Source: r.Table(), Key: 1}
	for _, c := range q.Source.Columns {
		q.Fields = append(q.Fields, compare.Field{Column: c, As: c.Type.Kind})
	}
	return q
}

func keysOf(values ...events.Value) *compare.Keys {
	return &compare.Keys{Count: int64(len(values)), All: func(yield func([]events.Value, error) bool) {
		for _, v := range values {
			if !yield([]events.Value{v}, nil) {
				return
			}
		}
	}}
}

// canonical gives each value in the spelling in which it is compared.
type canonical struct{ compare.Reader }

func (c canonical) Read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	return c.Reader.Read(ctx, q, func(row compare.Row) error {
		values := make([][]byte, len(row.Values))
		for i, v := range row.Values {
			if text, isNull := q.Fields[i].As.Append([]byte{}, v); !isNull {
				values[i] = text
			}
		}
		return emit(compare.Row{Values: values})
	})
}

func textsOf(row compare.Row) []string {
	texts := make([]string, len(row.Values))
	for i, v := range row.Values {
		texts[i] = string(v)
		if v == nil {
			texts[i] = "NULL"
		}
	}
	return texts
}

// read returns the rows in order, each as its values with | between them.
func read(ctx context.Context, r compare.Reader, q compare.Query) (rows []string, err error) {
	err = r.Read(ctx, q, func(row compare.Row) error {
		rows = append(rows, strings.Join(textsOf(row), "|"))
		return nil
	})
	slices.Sort(rows)
	return rows, err
}

func wantRows(t *testing.T, r compare.Reader, q compare.Query, want ...string) {
	t.Helper()
	if got, err := read(t.Context(), r, q); err != nil || !slices.Equal(got, want) {
		t.Errorf("got  %q, %v\nwant %q", got, err, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
	for _, foreign := range []string{"worker", "verify", "VERIFY", "repair checked"} {
		if strings.Contains(err.Error(), foreign) {
			t.Errorf("%q speaks of verification", err)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
