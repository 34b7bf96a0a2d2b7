package gcp_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

const (
	ordersSQL = `CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, "paid at" TIMESTAMP);
		INSERT INTO orders VALUES (1, 'paid', '2026-01-01 10:00:00'), (2, 'paid', '2026-01-02 10:00:00'), (3, '', NULL);`
	// damagedSQL lacks row 2, and has a row 4 that the source has deleted.
	damagedSQL = ordersSQL + `DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (4, 'paid', NULL)`
	gibibyte   = 1 << 30
)

// warehouse is a fixture whose stream has the table orders, with the stand-in and its client.
type warehouse struct {
	*fixture
	standIn *bigquery.Server
	client  *gcp.BigQuery
	jobs    int
}

func withBigQuery(t *testing.T, s emulator.Stream, destinationSQL string) *warehouse {
	t.Helper()
	s, err := s.WithData(t.TempDir(), ordersSQL, destinationSQL)
	must(t, err)
	w := &warehouse{fixture: setUp(t, s, emulator.Unknowns{})}
	w.standIn, err = bigquery.Start(w.Emulator)
	must(t, err)
	t.Cleanup(func() { must(t, w.standIn.Close()) })
	w.client = gcp.NewBigQuery(t.Context(), w.standIn.Addr())
	return w
}

func (w *warehouse) find() (destination.Table, *destination.Unverifiable, error) {
	target := w.table("public.orders")
	return w.client.Find(w.t.Context(), target.Stream.Destination.Candidates(target.Schema, target.Name))
}

func (w *warehouse) backfill(where string) {
	w.t.Helper()
	orders := w.Object("shop", "public.orders")
	must(w.t, orders.Start(where))
	must(w.t, orders.Complete())
}

// query makes a query for the rows written since the epoch, and names a new job for it.
func (w *warehouse) query(specs ...filter.Spec) (destination.Job, destination.Query) {
	w.t.Helper()
	table, blocked, err := w.find()
	must(w.t, err)
	equal(w.t, "unverifiable", blocked, nil)
	source := schema.Table{Dialect: schema.PostgreSQL, Schema: "public", Name: "orders"}
	source.Columns, err = w.adapter.Columns(w.t.Context(), w.ProfileName("shop-source"), source)
	must(w.t, err)
	checks := make([]destination.Check, len(specs))
	for i, spec := range specs {
		spec.Table = &source
		checks[i], blocked = destination.NewCheck(spec, table, epoch)
		if blocked != nil {
			w.t.Fatal(blocked)
		}
	}
	q, taken := destination.NewQuery(table, checks)
	equal(w.t, "checks taken", taken, len(checks))
	w.jobs++
	return destination.Job{Project: "acme", Location: table.Location, ID: fmt.Sprint("job-", w.jobs)}, q
}

func (w *warehouse) result(job destination.Job) destination.Result {
	w.t.Helper()
	result, err := w.client.Result(w.t.Context(), job)
	must(w.t, err)
	return result
}

func (w *warehouse) wantCounts(specs []filter.Spec, want ...destination.Count) {
	w.t.Helper()
	job, q := w.query(specs...)
	must(w.t, w.client.Start(w.t.Context(), job, q, gibibyte))
	if diff := cmp.Diff(destination.Result{Done: true, Counts: want, BytesBilled: 10 << 20}, w.result(job)); diff != "" {
		w.t.Error(diff)
	}
}

func count(rows, refreshed, missing int64) destination.Count {
	return destination.Count{Rows: rows, Refreshed: refreshed, MissingKeys: missing}
}

func byID(ids ...int64) filter.Spec {
	keys := &events.Keys{Columns: []string{"id"}}
	for _, id := range ids {
		keys.Values = append(keys.Values, []events.Value{events.Int(id)})
	}
	return filter.Spec{Keys: keys}
}

func TestFindDescribesTheStreamsTable(t *testing.T) {
	columns := []destination.Column{
		{Name: "id", Type: "INT64"}, {Name: "status", Type: "STRING"}, {Name: "paid_at", Type: "TIMESTAMP"},
	}
	single := destination.TableID{Project: "acme", Dataset: "shop", Table: "public_orders"}
	for _, c := range []struct {
		stream emulator.Stream
		want   destination.Table
	}{
		{emulator.Stream{MaxStaleness: 90 * time.Minute}, destination.Table{
			ID: single, PrimaryKey: []string{"id"}, MaxStaleness: 90 * time.Minute,
		}},
		{emulator.Stream{Destination: emulator.AppendOnly}, destination.Table{
			ID: single, Versions: destination.ByChangeType,
		}},
		{
			emulator.Stream{DatasetPrefix: "cdc", ProfileByNumber: true},
			destination.Table{
				ID: destination.TableID{Project: "acme", Dataset: "cdc_public", Table: "orders"}, PrimaryKey: []string{"id"},
			},
		},
	} {
		got, blocked, err := withBigQuery(t, c.stream, ordersSQL).find()
		must(t, err)
		c.want.Columns, c.want.Location = columns, emulator.DefaultLocation
		if diff := cmp.Diff(c.want, got); diff != "" || blocked != nil {
			t.Error(diff, blocked)
		}
	}
}

func TestFindSaysWhyThereIsNoTable(t *testing.T) {
	w := withBigQuery(t, emulator.Stream{}, "")
	_, blocked, err := w.find()
	must(t, err)
	equal(t, "reason without a table", blocked.Reason, events.ReasonDestinationNotFound)

	w.backfill("")
	other, err := emulator.Stream{ID: "other"}.WithData(t.TempDir(), ordersSQL, ordersSQL)
	must(t, err)
	must(t, w.AddStream(other))
	both := []destination.TableID{
		{Project: "acme", Dataset: "shop", Table: "public_orders"}, {
			Project: "acme", Dataset: "other", Table: "public_orders",
		},
	}
	_, blocked, err = w.client.Find(t.Context(), both)
	must(t, err)
	equal(t, "reason with two", blocked.Reason, events.ReasonDestinationAmbiguous)

	w.standIn.Set(bigquery.Behaviour{Denied: true})
	_, _, err = w.find()
	_ = wantCallError(t, err, datastream.Denied)

	w = withBigQuery(t, emulator.Stream{Destination: emulator.CloudStorage}, ordersSQL)
	equal(t, "destination", w.table("public.orders").Stream.Destination, destination.Config{Kind: destination.KindOther})
}

func TestABackfillShowsOnceItsRowsHaveArrived(t *testing.T) {
	specs := []filter.Spec{
		byID(1, 2), byID(4), {Where: "status = 'paid'"}, {Where: "status = 'piad'"}, {Where: "status = ''"},
		{Range: &events.Range{Column: "paid at", From: events.Text("2026-01-02"), To: events.Text("2026-01-03")}}, {},
	}
	for mode, destinationSQL := range map[emulator.Destination]string{
		emulator.Merge: damagedSQL, emulator.AppendOnly: strings.Replace(damagedSQL, "PRIMARY KEY", "", 1),
	} {
		w := withBigQuery(t, emulator.Stream{Destination: mode, MaxStaleness: time.Minute, Lag: time.Minute}, destinationSQL)
		w.standIn.Set(bigquery.Behaviour{EmptyPages: 2})
		w.backfill("id IN (1, 2, 4)")
		w.elapsed.Add(int64(time.Minute))
		w.wantCounts(specs, count(1, 0, 1), count(1, 0, 0), count(2, 0, 0), count(0, 0, 0), count(1, 0, 0),
			count(0, 0, 0), count(3, 0, 0))
		w.elapsed.Add(int64(time.Minute))
		w.wantCounts(specs, count(2, 2, 0), count(1, 0, 0), count(3, 2, 0), count(0, 0, 0), count(1, 0, 0),
			count(1, 1, 0), count(4, 2, 0))
	}
}

func TestTheLargestQueriesAreAnswered(t *testing.T) {
	if testenv.Racing() {
		t.Skip("with -race, the stand-in takes longer than the client waits")
	}
	w := withBigQuery(t, emulator.Stream{}, damagedSQL)
	w.backfill("id = 1")
	want := slices.Repeat([]destination.Count{count(0, 0, 1)}, destination.MaxChecks)
	want[1], want[3], want[4] = count(1, 1, 0), count(1, 0, 0), count(1, 0, 0)
	specs := make([]filter.Spec, len(want))
	for i := range specs {
		specs[i] = byID(int64(i))
	}
	w.wantCounts(specs, want...)

	keys := &events.Keys{Columns: []string{"id", "status"}, Values: [][]events.Value{{events.Int(1), events.Text("paid")}}}
	for i := range events.MaxKeys - 1 {
		keys.Values = append(keys.Values, []events.Value{events.Int(int64(i)), events.Text(fmt.Sprintf("%036d", i))})
	}
	w.wantCounts([]filter.Spec{{Keys: keys}}, count(1, 1, events.MaxKeys-1))
}

func TestAQueryIsPickedUpByItsJobAndPaidForOnce(t *testing.T) {
	w := withBigQuery(t, emulator.Stream{}, ordersSQL)
	job, q := w.query(byID(1))
	_, err := w.client.Result(t.Context(), job)
	_ = wantCallError(t, err, datastream.NotFound)

	w.standIn.Set(bigquery.Behaviour{LoseAnswers: true, QueryTime: time.Hour})
	calls := w.standIn.Calls()
	_ = wantCallError(t, w.client.Start(t.Context(), job, q, gibibyte), datastream.Unavailable)
	equal(t, "calls", w.standIn.Calls(), calls+1)
	w.standIn.Set(bigquery.Behaviour{})
	must(t, w.client.Start(t.Context(), job, q, gibibyte))
	equal(t, "done early", w.result(job).Done, false)
	w.elapsed.Add(int64(time.Hour))
	equal(t, "count", w.result(job).Counts[0], count(1, 0, 0))
	equal(t, "queries", w.standIn.Queries(), 1)
}

func TestAFailedJobSaysWhetherToAskAgain(t *testing.T) {
	w := withBigQuery(t, emulator.Stream{}, ordersSQL)
	for behaviour, want := range map[bigquery.Behaviour]events.Reason{
		{TableBytes: gibibyte + 1}:      events.ReasonOverMaxBytes,
		{Denied: true}:                  events.ReasonPermissionDenied,
		{FailJobs: "invalidQuery"}:      events.ReasonQueryRefused,
		{FailJobs: "backendError"}:      "",
		{FailJobs: "rateLimitExceeded"}: "",
	} {
		w.standIn.Set(bigquery.Behaviour{})
		job, q := w.query(byID(1))
		w.standIn.Set(behaviour)
		must(t, w.client.Start(t.Context(), job, q, gibibyte))
		result, got := w.result(job), events.Reason("")
		if result.Unverifiable != nil {
			got = result.Unverifiable.Reason
		}
		if !result.Done || result.Counts != nil || result.BytesBilled != 0 || got != want {
			t.Errorf("with %+v: got %+v and reason %q, want %q", behaviour, result, got, want)
		}
	}
}

func TestRefusedCallsAreClassifiedAndNotRepeated(t *testing.T) {
	w := withBigQuery(t, emulator.Stream{}, ordersSQL)
	job, q := w.query(byID(1))
	_ = wantCallError(t, w.client.Start(t.Context(), job, q, 0), datastream.Invalid)
	for reason, kind := range map[string]datastream.ErrorKind{
		"accessDenied": datastream.Denied, "rateLimitExceeded": datastream.Throttled, "quotaExceeded": datastream.Throttled,
		"backendError": datastream.Unavailable, "invalid": datastream.Invalid, "notFound": datastream.NotFound,
	} {
		w.standIn.Set(bigquery.Behaviour{Refuse: reason})
		calls := w.standIn.Calls()
		_ = wantCallError(t, w.client.Start(t.Context(), job, q, gibibyte), kind)
		equal(t, "calls for "+reason, w.standIn.Calls(), calls+1)
		_, err := w.client.Result(t.Context(), job)
		_ = wantCallError(t, err, kind)
	}
	equal(t, "queries", w.standIn.Queries(), 0)

	w.standIn.Set(bigquery.Behaviour{Hang: true})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := w.client.Result(ctx, job)
	_ = wantCallError(t, err, datastream.Unavailable)
}
