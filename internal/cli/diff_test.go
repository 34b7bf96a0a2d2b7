package cli

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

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
	for _, variable := range append(describeStack(stack).Env, sourceURLVariable+"="+stack.Source, destinationURLVariable+"=", verifyTablesVariable+"=") {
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
	p := &program{console: console{out: out, err: out}, now: time.Now}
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
	printed := s.diff(t.Context(), &listener{text: "letting the copy settle", then: pause}, fewOrders+"--settle 1s --repair --json", exitUndecided, `"result":"unknown"`, "not running")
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
	if _, err := s.Publish(t.Context(), local.RequestsTopic, []byte(`{"stream": "`+local.Stream+`", "table": "public.orders", "full": true}`)); err != nil {
		t.Fatal(err)
	}
	if err := s.Datastream.Wait(t.Context(), func() bool { return len(s.Datastream.Running()) > 0 }); err != nil {
		t.Fatal(err)
	}
	s.diff(t.Context(), &listener{}, fewOrders, exitUndecided, "a backfill of the whole table is running")
}

func TestARowThatIsNotHealedIsRepairedOnce(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `CREATE TRIGGER spoil AFTER INSERT ON orders WHEN new.id = 1042 BEGIN UPDATE orders SET cents = 0 WHERE id = 1042; END`)
	s.diff(t.Context(), &listener{}, fewOrders+"--settle 0s --repair", exitNotDone, "1 row repaired. 100 rows compared: 1 changed", "id=1042  cents", "did not heal")
	if jobs := s.Datastream.Jobs(); len(jobs) != 1 || jobs[0].Rows != 2 {
		t.Errorf("the jobs are %+v", jobs)
	}
}

func TestAFailedRepairIsNoSuccess(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.Datastream.FailJobs(func(emulator.Job) error { return errors.New("the source is down") })
	s.diff(t.Context(), &listener{}, fewOrders+"--settle 0s --repair", exitNotDone, "failed", "the repair leaves 2 wrong rows")
}

func TestWhatWasFoundOutlastsARepairThatCannotBeChecked(t *testing.T) {
	const flags, unchecked = fewOrders + "--settle 1s --repair --json", "how it stood before the repair"
	for name, c := range map[string]struct {
		jobTime time.Duration
		pause   bool
	}{"interrupted during the job": {time.Hour, false}, "interrupted after it": {0, false}, "the stream stops": {0, true}} {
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
			if out.then = stop; c.jobTime == 0 {
				out.then = func() { out.text, out.then = "letting the copy settle", stop }
			}
			s.diff(ctx, out, flags, code, `{"id":1042},"kind":"missing"}`, `"result":"differ"`, `"missing":2`, unchecked)
			if left, err := os.ReadDir(spill); err != nil || len(left) > 0 {
				t.Errorf("%v are left: %v", left, err)
			}
		})
	}
}

func TestATableThatWasFinishedOutlastsAnInterruption(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `DELETE FROM customers WHERE id = 101`)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.diff(ctx, &listener{text: "letting the copy settle", then: interrupt}, "--table public.* --repair", exitInterrupted,
		"public.customers: All 100 rows match", "public.orders: No verdict: the run was interrupted")
}

func TestARowThatTheSourceGainsDuringARepairIsNotDeleted(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	script := filepath.Join(t.TempDir(), "deletes.sql")
	gain := func() { s.exec(s.Source, `UPDATE customers SET id = 101 WHERE id = 100`) }
	s.diff(t.Context(), &listener{text: "Waiting for the batch", then: gain}, "--table public.* --where id<1100 --settle 0s --repair --deletes "+script, exitUndecided,
		"extra  id=101", "public.customers: No verdict: 1 row changed during the run", "2 rows repaired")
	if text, err := os.ReadFile(script); err != nil || strings.Contains(string(text), "DELETE") {
		t.Errorf("the script is %s: %v", text, err)
	}
}

func TestExtraRowsAreNotAllThatIsLeftIfOnlyKeysWereCompared(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	ids := filepath.Join(t.TempDir(), "ids.db")
	s.exec(ids, `ATTACH '`+s.Destination+`' AS whole; CREATE TABLE main.customers AS SELECT id FROM whole.customers`)
	s.diff(t.Context(), &listener{}, "--table public.customers --settle 0s --repair --destination "+ids, exitUndecided, "1 extra", "no column but its key")
}

func TestRowsThatWereNotRepairedOutrankADoubt(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `DELETE FROM customers WHERE id <= 30`)
	lose := func() { s.exec(s.Source, `DROP TABLE customers`) }
	s.diff(t.Context(), &listener{text: "Waiting for the batch", then: lose}, "--table public.* --where id<1100 --settle 0s --repair", exitNotDone,
		"could not be compared again", "the repair leaves 31 wrong rows")
}

func TestARepresentationIsRepairedOnlyOnInsistence(t *testing.T) {
	s := startDiffStack(t, local.Options{})
	s.exec(s.Destination, `UPDATE orders SET status = upper(status) WHERE id <= 1000`)
	const flags = "--table public.orders --where id<=1000 --settle 0s --repair --max-repair-percent 100"
	if s.diff(t.Context(), &listener{}, flags, exitNotDone, "difference of representation", "add --insist."); len(s.Datastream.Jobs()) > 0 {
		t.Error("it was repaired")
	}
	s.diff(t.Context(), &listener{}, flags+" --insist", exitDone, "1,000 rows repaired")
}

func TestAnAppendOnlyCopyIsComparedByItsNewestVersions(t *testing.T) {
	s := startDiffStack(t, local.Options{WriteMode: emulator.AppendOnly})
	s.diff(t.Context(), &listener{}, "--table public.orders --column id --from 2700 --to 2800 --settle 0s --repair", exitDone, "changed  id=2718", "1 row repaired")
	// The wrong version is still there, and meets this condition.
	s.diff(t.Context(), &listener{}, "--table public.orders --where status='paid' --settle 0s", exitNotDone, "compared: 1 changed.", "id=9001")
}
