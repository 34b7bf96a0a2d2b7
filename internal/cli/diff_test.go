package cli

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/dev/local"
)

// diffStack is the sample, with the environment pointing at it.
type diffStack struct {
	*local.Stack
	t *testing.T
}

func startDiffStack(t *testing.T, o local.Options) diffStack {
	t.Helper()
	o.Dir, o.Log = t.TempDir(), slog.New(slog.DiscardHandler)
	o.Environ = append(o.Environ, "BACKFILLER_POLL=20ms", "BACKFILLER_MAX_ATTEMPTS=1")
	stack, err := local.Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stack.Close() })
	for _, variable := range append(describeStack(stack).Env, sourceURLVariable+"="+stack.Source,
		destinationURLVariable+"=", verifyTablesVariable+"=") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return diffStack{stack, t}
}

// listener calls a function when a text is first printed.
type listener struct {
	strings.Builder
	text string
	then func()
}

func (l *listener) Write(data []byte) (int, error) {
	if l.then != nil && strings.Contains(string(data), l.text) {
		then := l.then
		l.then = nil
		then()
	}
	return l.Builder.Write(data)
}

// diff checks the exit code, and that the output has each wanted text. It returns both outputs together.
func (s diffStack) diff(ctx context.Context, out *listener, flags string, code exitCode, want ...string) string {
	s.t.Helper()
	p := &program{Console: &console.Console{Out: out, Err: out, Now: time.Now}}
	if got := p.run(ctx, strings.Fields("diff "+flags)); got != code {
		s.t.Errorf("diff %s exits %d, want %d:\n%s", flags, got, code, out)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			s.t.Errorf("diff %s does not print %q:\n%s", flags, text, out)
		}
	}
	return out.String()
}

func (s diffStack) exec(file, statement string) {
	s.t.Helper()
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(5000)")
	if err == nil {
		_, err = db.ExecContext(s.t.Context(), statement)
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// fewOrders has two of the sample's missing rows.
const fewOrders = "--table public.orders --column id --from 1000 --to 1100 "

func TestDiffGivesNoVerdictUnlessTheStreamRuns(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	pause := func() { s.Datastream.SetStreamState(local.StreamID, pb.Stream_PAUSED) }
	printed := s.diff(t.Context(), &listener{text: "letting the copy settle", then: pause},
		fewOrders+"--settle 1s --repair --json", exitUndecided, `"result":"unknown"`, "not running")
	if strings.Contains(printed, `"key"`) || len(s.Datastream.Jobs()) > 0 {
		t.Errorf("rows were named or repaired:\n%s", printed)
	}
	// Not even if the rows match.
	s.diff(t.Context(), &listener{}, "--table public.orders --where id<10", exitUndecided, "not running")

	s.Datastream.SetStreamState(local.StreamID, pb.Stream_RUNNING)
	s.diff(t.Context(), &listener{}, "--table public.orders --where id<10", exitDone)
}

func TestDiffGivesNoVerdictDuringAFullBackfill(t *testing.T) {
	s := startDiffStack(t, local.Options{JobTime: time.Hour, Environ: []string{"BACKFILLER_ALLOW_FULL=true"}})
	if _, err := s.Publish(t.Context(), local.RequestsTopic,
		[]byte(`{"stream": "`+local.Stream+`", "table": "public.orders", "full": true}`)); err != nil {
		t.Fatal(err)
	}
	if err := s.Datastream.Wait(t.Context(), func() bool { return len(s.Datastream.Running()) > 0 }); err != nil {
		t.Fatal(err)
	}
	s.diff(t.Context(), &listener{}, fewOrders, exitUndecided, "a backfill of the whole table is running")
}

func TestARowThatIsNotHealedIsRepairedOnce(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `CREATE TRIGGER spoil AFTER INSERT ON orders WHEN new.id = 1042 BEGIN UPDATE orders SET cents `+
		`= 0 WHERE id = 1042; END`)
	s.diff(t.Context(), &listener{}, fewOrders+"--settle 0s --repair", exitNotDone,
		"1 row repaired. 100 rows compared: 1 changed", "id=1042  cents", "did not heal")
	if jobs := s.Datastream.Jobs(); len(jobs) != 1 || jobs[0].Rows != 2 {
		t.Errorf("the jobs are %+v", jobs)
	}
}

func TestAFailedRepairIsNoSuccess(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.Datastream.FailJobs(func(emulator.Job) error { return errors.New("the source is down") })
	s.diff(t.Context(), &listener{}, fewOrders+"--settle 0s --repair", exitNotDone, "failed",
		"the repair leaves 2 wrong rows")
}

func TestWhatWasFoundOutlastsARepairThatCannotBeChecked(t *testing.T) {
	const flags, unchecked = fewOrders + "--settle 1s --repair --json", "how it stood before the repair"
	for name, c := range map[string]struct {
		jobTime time.Duration
		pause   bool
	}{
		"interrupted during the job": {time.Hour, false}, "interrupted after it": {0, false}, "the stream stops": {0, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := startDiffStack(t, local.Options{JobTime: c.jobTime})
			spill := t.TempDir()
			t.Setenv("TMPDIR", spill)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			code, out := exitInterrupted, &listener{text: "Waiting for the batch"}
			if c.pause {
				code, stop = exitUndecided, func() { s.Datastream.SetStreamState(local.StreamID, pb.Stream_PAUSED) }
			}
			out.then = stop
			if c.jobTime == 0 {
				out.then = func() { out.text, out.then = "letting the copy settle", stop }
			}
			s.diff(ctx, out, flags, code, `{"id":1042},"kind":"missing"}`, `"result":"differ"`, `"missing":2`, unchecked)
			if left, err := os.ReadDir(spill); err != nil || len(left) > 0 {
				t.Errorf("%v are left: %v", left, err)
			}
		})
	}
}

func TestATableIsFinishedWhileAnotherIsHeld(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	p := &program{Console: &console.Console{Out: io.Discard, Err: io.Discard, Now: time.Now}}
	if code := p.run(t.Context(),
		strings.Fields("pause --table public.customers --requested-by on-call")); code != exitDone {
		t.Fatalf("pause exits %d", code)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.diff(ctx, &listener{text: "rows repaired", then: interrupt},
		"--table public.* --where id<1100 --repair", exitInterrupted,
		"public.orders: 2 rows repaired. All 1,099 rows match", "public.customers: No verdict: the run was interrupted")
}

func TestARowThatTheSourceGainsDuringARepairIsNotDeleted(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	script := filepath.Join(t.TempDir(), "deletes.sql")
	gain := func() { s.exec(s.Source, `INSERT INTO customers VALUES (101, 'JP')`) }
	s.diff(t.Context(), &listener{text: "Waiting for the batch", then: gain},
		"--table public.customers --repair --deletes "+script,
		exitDone, "extra  id=101", "All 100 rows match")
	if text, err := os.ReadFile(script); err != nil || strings.Contains(string(text), "DELETE") {
		t.Errorf("the script is %s: %v", text, err)
	}
}

func TestRowsThatWereNotRepairedOutrankATableWithoutAVerdict(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `DELETE FROM customers WHERE id <= 30`)
	s.exec(s.Source, `DROP TABLE orders`)
	s.diff(t.Context(), &listener{}, "--table public.orders --table public.customers --repair", exitNotDone,
		"public.orders: No verdict", "add --max-repair-percent 30", "the repair leaves 31 wrong rows")
}

func TestDiffHoldsThroughTroubleAndGoesOn(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.BigQuery.Set(bigquery.Behaviour{FailJobs: "jobBackendError", FailOnce: true})
	out := &listener{text: "letting the copy settle"}
	out.then = func() {
		out.text = "is being tried again"
		out.then = s.Datastream.Inject(emulator.Fault{Code: codes.Unavailable})
	}
	s.diff(t.Context(), out, fewOrders+"--settle 1s", exitNotDone, "is being tried again", "2 missing", "for 3 scans")
}

func TestARowPolicyOrMaskingGivesNoVerdict(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	for _, b := range []bigquery.Behaviour{{RowPolicy: true}, {Masking: true}} {
		s.BigQuery.Set(b)
		s.diff(t.Context(), &listener{}, fewOrders+"--json", exitUndecided, `"reason":"ROWS_HIDDEN"`)
	}
}

func TestAColumnThatTheStreamExcludesCanBeVerified(t *testing.T) {
	s := startDiffStack(t, local.Options{Stream: func(s *emulator.Stream) {
		s.Excluded = []emulator.Table{{Schema: "public", Name: "orders", Columns: []string{"status"}}}
	}})
	s.diff(t.Context(), &listener{}, "--table public.orders --where id=2718", exitDone,
		"Not compared: status, because the stream leaves it out")
}

func TestTheWorkersOwnJobIsNoReloadThoughItShowsNoFilter(t *testing.T) {
	s := startDiffStack(t, local.Options{JobTime: time.Hour, Unknowns: emulator.Unknowns{NoEcho: true}})
	request := `{"stream": "` + local.Stream + `", "table": "public.orders", "where": "id = 1"}`
	if _, err := s.Publish(t.Context(), local.RequestsTopic, []byte(request)); err != nil {
		t.Fatal(err)
	}
	if err := s.Datastream.Wait(t.Context(), func() bool { return len(s.Datastream.Running()) > 0 }); err != nil {
		t.Fatal(err)
	}
	s.diff(t.Context(), &listener{}, fewOrders, exitNotDone, "2 missing")
}

func TestDiffWaitsForAStreamThatIsBehind(t *testing.T) {
	s := startDiffStack(t, local.Options{Follow: new(time.Hour)})
	s.exec(s.Source, `UPDATE orders SET cents = 1 WHERE id = 1001`)
	s.diff(t.Context(), &listener{}, fewOrders+"--max-lag 1s --json", exitUndecided,
		`"reason":"COPY_BEHIND"`, `"undecided":3`)

	catchUp := func() { s.Datastream.SetReadLag(local.StreamID, 0) }
	s.diff(t.Context(), &listener{text: "waiting until Datastream has read past", then: catchUp}, fewOrders, exitNotDone,
		"by its metrics, to look at 3 rows again", "100 rows compared: 2 missing.")
}

func TestDiffNamesThePermissionForTheMetrics(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.Datastream.Inject(emulator.Fault{Method: emulator.ListTimeSeries, Code: codes.PermissionDenied})
	s.diff(t.Context(), &listener{}, fewOrders+"--json", exitUndecided, `"reason":"LAG_UNKNOWN"`,
		"monitoring.timeSeries.list")
	s.diff(t.Context(), &listener{}, fewOrders+"--settle 0s", exitNotDone, "2 missing")
	s.diff(t.Context(), &listener{}, "--table public.orders --where id<10", exitDone)
}

func TestDiffsCallsCountAgainstTheDeploymentsQuota(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	t.Setenv("BACKFILLER_API_BUDGET", "10")
	t.Setenv("BACKFILLER_API_QUOTA", "30") // Comparisons get half of what is left.
	const flags = "--table public.orders --where id<10"
	s.diff(t.Context(), &listener{}, flags, exitDone)
	s.diff(t.Context(), &listener{}, flags+" --timeout 3s", exitTimedOut)
	if calls := len(s.Datastream.Calls()); calls != 10 {
		t.Errorf("the two runs made %d calls", calls)
	}
}

func TestARepresentationIsRepairedOnlyOnInsistence(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `UPDATE orders SET status = upper(status) WHERE id <= 1000`)
	const flags = "--table public.orders --where id<=1000 --settle 0s --repair --max-repair-percent 100"
	s.diff(t.Context(), &listener{}, flags, exitNotDone, "difference of representation", "add --insist.")
	if len(s.Datastream.Jobs()) > 0 {
		t.Error("it was repaired")
	}
	s.diff(t.Context(), &listener{}, flags+" --insist", exitDone, "1,000 rows repaired")
}

func TestAnAppendOnlyCopyIsComparedByItsNewestVersions(t *testing.T) {
	s := startDiffStack(t, local.Options{WriteMode: emulator.AppendOnly})
	s.diff(t.Context(), &listener{}, "--table public.orders --column id --from 2700 --to 2800 --settle 0s --repair",
		exitDone, "changed  id=2718", "1 row repaired")
	// The wrong version is still there, and meets this condition.
	s.diff(t.Context(), &listener{}, "--table public.orders --where status='paid' --settle 0s", exitNotDone,
		"compared: 1 changed.", "id=9001")
}
