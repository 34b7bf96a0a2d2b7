package probe_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
)

// The rows hold the values that the probe's filters name.
const source = `CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT, made TIMESTAMP, paid TIMESTAMPTZ);
	INSERT INTO orders (note) VALUES (NULL), (''), ('0'), ('1'), ('ab'), ('a''b'), ('a\b'), ('10000001'), ('900004200');
	UPDATE orders SET made = '2026-06-01 00:00:00', paid = '2026-06-01 00:00:00+00:00'`

// fixture is an emulator with data, and a clock that moves only when the probe sleeps.
type fixture struct {
	*emulator.Emulator
	t       *testing.T
	orders  *emulator.Object
	config  probe.Config
	options []option.ClientOption
	elapsed atomic.Int64
	onSleep func()
}

func (f *fixture) Now() time.Time {
	return time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC).Add(time.Duration(f.elapsed.Load()))
}

func (f *fixture) Jitter(time.Duration) time.Duration { return 0 }

func (f *fixture) Sleep(ctx context.Context, d time.Duration) error {
	f.elapsed.Add(int64(d))
	f.onSleep()
	return ctx.Err()
}

// setUp also arranges the check that every test shares: the probe copied no row.
func setUp(t *testing.T, s emulator.Stream, unknowns emulator.Unknowns) *fixture {
	t.Helper()
	t.Parallel()
	s.ID, s.DestinationFile = "shop", filepath.Join(t.TempDir(), "copy.db")
	if s.SourceURL == "" {
		s.SourceFile = filepath.Join(t.TempDir(), "source.db")
		db, err := sql.Open("sqlite", s.SourceFile)
		must(t, err)
		_, err = db.ExecContext(t.Context(), source)
		must(t, err)
		must(t, db.Close())
	}

	f := &fixture{t: t, onSleep: func() {}}
	var err error
	f.Emulator, err = emulator.Start(emulator.Config{
		Streams: []emulator.Stream{s}, Unknowns: unknowns, Now: f.Now, Pending: 100 * time.Millisecond,
		Active: 200 * time.Millisecond,
	})
	must(t, err)
	f.orders, f.options = f.Object("shop", f.TableNames("shop")[0]), gcp.ClientOptions(f.Addr())
	f.config = probe.Config{
		Table: datastream.Ref{Stream: f.StreamName("shop"), Table: f.TableNames("shop")[0]}, Column: "note",
		JobTimeout: 5 * time.Minute, Timeout: time.Hour, Poll: 5 * time.Second, Clock: f, Nonce: 42,
	}
	t.Cleanup(func() {
		f.checkNothingCopied()
		must(t, f.Close())
	})
	return f
}

func usualSetUp(t *testing.T) *fixture {
	t.Helper()
	return setUp(t, emulator.Stream{}, emulator.Unknowns{})
}

func (f *fixture) checkNothingCopied() {
	var filters []string
	for _, job := range f.Jobs() {
		if job.By != emulator.ByAPI {
			continue
		}
		if job.Rows != 0 || !strings.Contains(job.Filter, " IS NULL AND ") ||
			strings.Contains(strings.ToUpper(job.Filter), " OR ") {
			f.t.Errorf("the filter %.120q copied %d rows, or could have", job.Filter, job.Rows)
		}
		if slices.Contains(filters, job.Filter) {
			f.t.Errorf("the filter %.120q ran twice", job.Filter)
		}
		filters = append(filters, job.Filter)
	}
}

// rewriteEcho changes the filter in every object that the probe is shown.
func (f *fixture) rewriteEcho(rewrite func(string) string) {
	f.editReplies(func(reply any) {
		object, _ := reply.(*pb.StreamObject)
		if started, ok := reply.(*pb.StartBackfillJobResponse); ok {
			object = started.GetObject()
		}
		if shown := object.GetBackfillJob().GetEventFilter(); shown != nil {
			shown.Filter = &pb.EventFilter_SqlWhereClause{SqlWhereClause: rewrite(shown.GetSqlWhereClause())}
		}
	})
}

func (f *fixture) editReplies(edit func(reply any)) {
	f.options = append(f.options, option.WithGRPCDialOption(grpc.WithChainUnaryInterceptor(
		func(
			ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker,
			opts ...grpc.CallOption,
		) error {
			err := invoke(ctx, method, req, reply, conn, opts...)
			edit(reply)
			return err
		})))
}

func (f *fixture) open() *probe.Probe {
	f.t.Helper()
	p, err := probe.Open(f.t.Context(), f.config, f.options...)
	must(f.t, err)
	f.t.Cleanup(func() { p.Close() })
	return p
}

// finish runs a probe that must get to its end, and leave nothing behind.
func (f *fixture) finish() probe.Report {
	f.t.Helper()
	report, err := f.open().Run(f.t.Context())
	must(f.t, err)
	equal(f.t, "findings", len(report.Findings), len(probe.Questions()))
	equal(f.t, "start calls", f.Count(emulator.StartBackfillJob), report.Starts)
	equal(f.t, "stop calls", f.Count(emulator.StopBackfillJob), 0)
	equal(f.t, "the table's last job", f.orders.Job().State, pb.BackfillJob_COMPLETED)
	return report
}

// halt runs a probe that must end early.
func (f *fixture) halt(why string) probe.Report {
	f.t.Helper()
	report, err := f.open().Run(f.t.Context())
	wantError(f.t, err, why)
	equal(f.t, "findings", len(report.Findings), len(probe.Questions()))
	return report
}

func finding(r probe.Report, q probe.Question) probe.Finding {
	return r.Findings[slices.IndexFunc(r.Findings, func(f probe.Finding) bool { return f.Question == q })]
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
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
