package bqreader_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
)

// These tests spell out BigQuery's answers, and so share no code with the stand-in.

const idField = `{"name": "id", "type": "INTEGER"}`

// wire is a BigQuery with one table, whose every job succeeds.
type wire struct {
	fields string
	pages  http.HandlerFunc
	// inserted and polled, if they are set, answer in place of the usual success.
	inserted, polled http.HandlerFunc
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func refuse(status int, reason string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, fmt.Sprintf(`{"error": {"code": %d, "message": "because %s", "errors": [{"reason": %[2]q}]}}`,
			status, reason), status)
	}
}

// breakOff sends the start of an answer, and drops the connection.
func breakOff(start string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100000")
		_, _ = io.WriteString(w, start)
	}
}

// inTurn gives each call the next answer, and repeats the last.
func inTurn(answers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) { answers[min(int(calls.Add(1)), len(answers))-1](w, r) }
}

// page has a row for each digit.
func page(total int, next, ids string) string {
	var rows []string
	for _, id := range ids {
		rows = append(rows, fmt.Sprintf(`{"f": [{"v": "%c"}]}`, id))
	}
	return fmt.Sprintf(`{"jobComplete": true, "totalRows": "%d", "pageToken": %q, "rows": [%s]}`, total, next,
		strings.Join(rows, ","))
}

const jobDone = `{"status": {"state": "DONE"}, "statistics": {"query": {"totalBytesBilled": "10485760"}}}`

func (w wire) open(t testing.TB, o bqreader.Options) *bqreader.Reader {
	t.Helper()
	if w.inserted == nil {
		w.inserted = answer("{}")
	}
	if w.polled == nil {
		w.polled = answer(jobDone)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /bigquery/v2/projects/acme/datasets/shop/tables/public_orders",
		answer(`{"location": "EU", "schema": {"fields": [`+w.fields+
			`, {"name": "datastream_metadata", "type": "RECORD", "fields": [{"name": "source_timestamp"}]}]}}`))
	routes.Handle("POST /bigquery/v2/projects/{project}/jobs", w.inserted)
	routes.Handle("GET /bigquery/v2/projects/{project}/jobs/{job}", w.polled)
	routes.Handle("GET /bigquery/v2/projects/{project}/queries/{job}", w.pages)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return open(t, gcp.NewBigQuery(t.Context(), server.Listener.Addr().String()), o)
}

func TestEveryTypeIsSpeltAsItsKindSays(t *testing.T) {
	for _, c := range []struct {
		typ, sent string
		kind      schema.Kind
		// same is the value as a source spells it.
		same string
	}{
		{"STRING", `""`, schema.Text, ""},
		{"STRING", `"é \"\u0000 "`, schema.Text, "é \"\x00 "},
		{"INTEGER", `"-9223372036854775808"`, schema.Integer, "-9223372036854775808"},
		{"NUMERIC", `"0.000000001"`, schema.Decimal, "0.0000000010"},
		{"BIGNUMERIC", `"12345678901234567890123456789012345678.5"`, schema.Decimal,
			"12345678901234567890123456789012345678.50"},
		{"FLOAT", `"1.0E-5"`, schema.Float64, "0.00001"},
		{"FLOAT", `"NaN"`, schema.Float64, "NaN"},
		{"FLOAT", `"-Infinity"`, schema.Float64, "-inf"},
		{"BOOLEAN", `"true"`, schema.Bool, "t"},
		{"BYTES", `"AP/+"`, schema.Binary, `\x00fffe`},
		{"BYTES", `""`, schema.Binary, `\x`},
		{"DATE", `"0001-01-01"`, schema.Date, "-infinity"},
		{"DATETIME", `"2026-03-08T02:30:00.120000"`, schema.Timestamp, "2026-03-08 02:30:00.12"},
		{"TIMESTAMP", `"-1"`, schema.ZonedTimestamp, "1970-01-01 00:59:59.999999+01"},
		{"TIMESTAMP", `"-62135596800000000"`, schema.ZonedTimestamp, "0001-01-01 00:00:00"},
		{"TIMESTAMP", `"253402300799999000"`, schema.ZonedTimestamp, "infinity"},
		{"TIME", `"23:59:59.000001"`, schema.Time, "23:59:59.000001"},
		{"INTERVAL", `"0-0 0 -838:5:9.500"`, schema.Interval, "-838:05:09.5"},
		{"JSON", `"{\"a\":null,\"b\":1}"`, schema.BigQueryJSON, `{"b": 1.0, "a": null}`},
		{"JSON", `"null"`, schema.BigQueryJSON, "null"},
		{"GEOGRAPHY", `"POINT(1 2)"`, schema.Unknown, "POINT(1 2)"},
		{"RECORD", `{"f": [{"v": "1"}]}`, schema.Unknown, `{"f":[{"v":"1"}]}`},
		{`STRING", "mode": "REPEATED`, `[{"v": "a"}]`, schema.Unknown, `[{"v":"a"}]`},
	} {
		r := wire{
			fields: idField + `, {"name": "x", "type": "` + c.typ + `"}`,
			pages: answer(`{"jobComplete": true, "totalRows": "2", "rows": [{"f": [{"v": "1"}, {"v": ` + c.sent +
				`}]}, {"f": [{"v": "2"}, {"v": null}]}]}`),
		}.open(t, options())
		if kind := r.Table().Columns[1].Type.Kind; kind != c.kind {
			t.Errorf("%s is of kind %d, want %d", c.typ, kind, c.kind)
		}
		q := everything(r)
		want, _ := c.kind.Append(nil, []byte(c.same))
		wantRows(t, canonical{r}, q, "1|"+string(want), "2|NULL")
	}
}

func TestTheRequestsAskForOneUncachedCappedQueryAndExactTimestamps(t *testing.T) {
	requests := make(chan string, 2)
	record := func(then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			requests <- r.URL.String() + " " + string(body)
			then(w, r)
		}
	}
	o := options()
	o.BillingProject, o.NewJobID = "payer", func() string { return "one" }
	r := wire{fields: idField + `, {"name": "x", "type": "DATE"}`, inserted: record(answer("{}")),
		pages: record(answer(page(0, "", "")))}.open(t, o)
	wantRows(t, r, everything(r))
	for _, wants := range [][]string{
		{"/projects/payer/jobs", `"jobId":"one"`, `"location":"EU"`, `"useQueryCache":false`,
			`"labels":{"backfiller":"diff"}`, `"maximumBytesBilled":"1073741824"`},
		{"/projects/payer/queries/one", "location=EU", "formatOptions.useInt64Timestamp=true", "maxResults=125000"},
	} {
		got := <-requests
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %s", got, want)
			}
		}
	}
}

func TestAPassingFaultCostsOneCallAndGivesNoRowTwice(t *testing.T) {
	second := page(5, "c", "34")
	byPlace := map[string]http.HandlerFunc{
		"":  inTurn(refuse(503, "backendError"), answer(`{"jobComplete": false}`), answer(page(5, "b", "12"))),
		"2": inTurn(breakOff(second[:len(second)-10]), refuse(403, "rateLimitExceeded"), answer(second)),
		"4": answer(page(5, "d", "")),
		"d": inTurn(breakOff(""), answer(page(5, "", "5"))),
	}
	var waits atomic.Int64
	o := options()
	o.Sleep = func(context.Context, time.Duration) error {
		waits.Add(1)
		return nil
	}
	r := wire{
		fields:   idField,
		inserted: inTurn(breakOff("{"), refuse(409, "duplicate")),
		polled:   inTurn(answer(`{"status": {"state": "PENDING"}}`), refuse(500, "internalError"), answer(jobDone)),
		pages: func(w http.ResponseWriter, r *http.Request) {
			byPlace[r.FormValue("startIndex")+r.FormValue("pageToken")](w, r)
		},
	}.open(t, o)
	wantRows(t, r, everything(r), "1", "2", "3", "4", "5")
	if waits.Load() != 8 || r.Queries() != 1 || r.BytesBilled() != 10<<20 {
		t.Errorf("%d waits, %d queries and %d bytes", waits.Load(), r.Queries(), r.BytesBilled())
	}
}

func TestAResultThatIsNotWholeIsAnError(t *testing.T) {
	for want, pages := range map[string]http.HandlerFunc{
		"2 rows of a result that has 3": inTurn(answer(page(3, "", "12")), answer(page(3, "", ""))),
		"4 rows of a result that has 3": answer(page(3, "again", "12")),
		"100 empty pages":               answer(page(3, "again", "")),
		"because backendError":          inTurn(answer(page(3, "b", "12")), refuse(500, "backendError")),
		"because notFound":              inTurn(refuse(404, "notFound"), answer(page(0, "", ""))),
		"a row of 0 values":             answer(`{"jobComplete": true, "totalRows": "1", "rows": [null]}`),
		`"at" that is no TIMESTAMP`:     answer(`{"jobComplete": true, "totalRows": "1", "rows": [{"f": [{"v": "1.7E9"}]}]}`),
	} {
		r := wire{fields: `{"name": "at", "type": "TIMESTAMP"}`, pages: pages}.open(t, options())
		_, err := read(t.Context(), r, everything(r))
		wantError(t, err, want)
	}
}

func TestReadStopsAtTheFirstErrorOfEmit(t *testing.T) {
	r := wire{fields: idField, pages: answer(page(9, "b", "12"))}.open(t, options())
	full, calls := errors.New("the disk is full"), 0
	err := r.Read(t.Context(), everything(r), func(compare.Row) error {
		calls++
		return full
	})
	if !errors.Is(err, full) || calls != 1 {
		t.Errorf("got %v after %d rows", err, calls)
	}
}

// BenchmarkPage fetches a full page of a table with five usual columns.
func BenchmarkPage(b *testing.B) {
	const rows = 50_000
	var body strings.Builder
	for i := range rows {
		fmt.Fprintf(&body, `,{"f":[{"v":"%d"},{"v":"shipped"},{"v":"%d.25"},{"v":"%d"},{"v":null}]}`, 1_000_000+i, i%1000,
			1_790_000_000_000_000+i*1_234_567)
	}
	r := wire{
		fields: idField + `, {"name": "status", "type": "STRING"}, {"name": "price", "type": "NUMERIC"}, {"name": ` +
			`"at", "type": "TIMESTAMP"}, {"name": "note", "type": "STRING"}`,
		pages: answer(fmt.Sprintf(`{"jobComplete":true,"totalRows":"%d","rows":[%s]}`, rows, body.String()[1:])),
	}.open(b, options())
	b.ReportAllocs()
	for b.Loop() {
		must(b, r.Read(b.Context(), everything(r), func(compare.Row) error { return nil }))
	}
	b.ReportMetric(float64(body.Len())/rows, "sent-B/row")
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}
