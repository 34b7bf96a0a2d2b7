package emulator_test

import (
	"cmp"
	"database/sql"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	datastream "cloud.google.com/go/datastream/apiv1"
	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

var epoch = time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC)

// fixture is an emulator on a clock that the test moves, with the official client.
type fixture struct {
	*emulator.Emulator
	t       *testing.T
	client  *datastream.Client
	orders  *emulator.Object
	elapsed atomic.Int64
}

// setUp needs a stream "shop" with the table public.orders, and adds one if there are no streams.
func setUp(t *testing.T, config emulator.Config) *fixture {
	t.Helper()
	if config.Streams == nil {
		config.Streams = []emulator.Stream{{
			ID: "shop", Tables: []emulator.Table{{Schema: "public", Name: "orders", Columns: []string{"id", "note"}}},
		}}
	}
	f := start(t, config)
	f.orders = f.Object("shop", "public.orders")
	return f
}

func start(t *testing.T, config emulator.Config) *fixture {
	t.Helper()
	f := &fixture{t: t}
	config.Now = func() time.Time { return epoch.Add(time.Duration(f.elapsed.Load())) }
	var err error
	f.Emulator, err = emulator.Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	conn, err := grpc.NewClient(f.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	f.client, err = datastream.NewClient(t.Context(), option.WithGRPCConn(conn))
	must(t, err)
	t.Cleanup(func() { f.client.Close() })
	return f
}

func (f *fixture) pass(d time.Duration) { f.elapsed.Add(int64(d)) }

func (f *fixture) startRequest(filter string) *pb.StartBackfillJobRequest {
	return &pb.StartBackfillJobRequest{
		Object:      f.orders.Name(),
		EventFilter: &pb.EventFilter{Filter: &pb.EventFilter_SqlWhereClause{SqlWhereClause: filter}},
	}
}

func (f *fixture) start(filter string) error {
	_, err := f.client.StartBackfillJob(f.t.Context(), f.startRequest(filter))
	return err
}

func (f *fixture) read() *pb.BackfillJob {
	f.t.Helper()
	o, err := f.client.GetStreamObject(f.t.Context(), &pb.GetStreamObjectRequest{Name: f.orders.Name()})
	must(f.t, err)
	return o.GetBackfillJob()
}

// withData returns a stream whose source is made by the script.
func withData(t *testing.T, script string) emulator.Stream {
	t.Helper()
	dir := t.TempDir()
	s := emulator.Stream{
		ID: "shop", SourceFile: filepath.Join(dir, "it's 100%.db"), DestinationFile: filepath.Join(dir, "copy.db"),
	}
	query(t, s.SourceFile, script+"; SELECT 1")
	return s
}

// query returns the single value that a script ends with.
func query(t *testing.T, file, script string) string {
	t.Helper()
	db, err := sql.Open("sqlite", file)
	must(t, err)
	defer db.Close()
	var value sql.NullString
	must(t, db.QueryRowContext(t.Context(), script).Scan(&value))
	return cmp.Or(value.String, "none")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

var code = status.Code
