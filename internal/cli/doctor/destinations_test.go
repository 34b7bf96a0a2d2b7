package doctor_test

import (
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/cli/doctor"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
)

// setUpVerifying adds the stream "sales", whose two tables the worker may read in BigQuery.
func setUpVerifying(t *testing.T) (*fixture, *bigquery.Server) {
	t.Helper()
	const tables = "CREATE TABLE orders (id INTEGER PRIMARY KEY); CREATE TABLE refunds (id INTEGER PRIMARY KEY)"
	f := setUp(t)
	stream, err := emulator.Stream{ID: "sales"}.WithData(t.TempDir(), tables, tables)
	must(t, err)
	must(t, f.streams.AddStream(stream))
	server, err := bigquery.Start(f.streams)
	must(t, err)
	t.Cleanup(func() {
		if n := server.Queries(); n > 0 {
			t.Errorf("doctor ran %d queries", n)
		}
		must(t, server.Close())
	})
	f.VerifyStreams, f.BigQuery = []string{"sales"}, gcp.NewBigQuery(t.Context(), server.Addr())
	f.held["Bearer worker"] = append(f.held["Bearer worker"], "bigquery.jobs.create", "monitoring.timeSeries.list")
	f.heldOnSales = []string{"bigquery.tables.get", "bigquery.tables.getData"}
	return f, server
}

func TestAStreamThatCanBeVerifiedPasses(t *testing.T) {
	f, _ := setUpVerifying(t)
	report := f.examine()
	wantFlaws(t, report)
	var got []string
	for _, found := range report.Findings {
		if found.Check == doctor.Destinations {
			got = append(got, found.Summary)
		}
	}
	want := "BigQuery has the copies of 2 of the 2 tables sought for " + f.streams.StreamName("sales") + ".\n" +
		worker + " may run queries in acme.\n" + worker + " may read the dataset acme.sales.\n" +
		worker + " may read the streams' metrics in acme."
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEachReasonNotToVerifyGivesOneFinding(t *testing.T) {
	for want, spoil := range map[string]func(*fixture, *bigquery.Server){
		"problem*may not run queries in acme": func(f *fixture, _ *bigquery.Server) {
			f.held["Bearer worker"] = append(doctor.WorkerPermissions(), doctor.DiscoverPermission, "monitoring.timeSeries.list")
		},
		"warning*for lack of monitoring.timeSeries.list": func(f *fixture, _ *bigquery.Server) {
			f.held["Bearer worker"] = append(doctor.WorkerPermissions(), doctor.DiscoverPermission, "bigquery.jobs.create")
		},
		"problem*acme.sales, for lack of bigquery.tables.getData": func(f *fixture, _ *bigquery.Server) {
			f.heldOnSales = f.heldOnSales[:1]
		},
		"problem*Cannot find the stream typo": func(f *fixture, _ *bigquery.Server) { f.VerifyStreams = []string{"typo"} },
		"problem*streams/typo": func(f *fixture, _ *bigquery.Server) {
			f.VerifyStreams = []string{f.streams.StreamName("typo")}
		},
		"could not check*Access Denied": func(_ *fixture, s *bigquery.Server) { s.Set(bigquery.Behaviour{Denied: true}) },
		"could not check*no emulator for BigQuery": func(f *fixture, _ *bigquery.Server) {
			f.BigQuery = f.emulators("", f.streams.Addr()).BigQuery
		},
		"warning: Repairs of public.orders*DESTINATION_NOT_FOUND": func(f *fixture, _ *bigquery.Server) {
			f.VerifyTables = destination.Overrides{"public.orders": {Project: "acme", Dataset: "sales", Table: "nothing"}}
		},
	} {
		t.Run(want, func(t *testing.T) {
			f, server := setUpVerifying(t)
			spoil(f, server)
			wantFlaws(t, f.examine(), "destinations "+want)
		})
	}
}

func TestAStreamThatWritesElsewhereCannotBeVerified(t *testing.T) {
	f, _ := setUpVerifying(t)
	must(t, f.streams.AddStream(emulator.Stream{ID: "files", Destination: emulator.CloudStorage}))
	f.VerifyStreams = []string{"files"}
	wantFlaws(t, f.examine(), "streams warning*append-only", "destinations problem*does not write to BigQuery")
}
