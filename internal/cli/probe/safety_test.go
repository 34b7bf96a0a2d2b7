package probe_test

import (
	"context"
	"errors"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func TestOpenRefusesWhatCannotBeProbedSafely(t *testing.T) {
	for why, arrange := range map[string]func(*fixture){
		"busy":             func(f *fixture) { must(f.t, f.orders.Start("id = 0")) },
		"not running":      func(f *fixture) { f.SetStreamState("shop", pb.Stream_PAUSED) },
		"no table":         func(f *fixture) { f.config.Table.Table = "public.other" },
		"cannot be probed": func(f *fixture) { f.config.Column = "id > 0 OR note" },
		"only letters":     func(f *fixture) { f.config.Column = "" },
		"must be positive": func(f *fixture) { f.config.Poll = 0 },
		"take a filter": func(f *fixture) {
			must(f.t, f.AddStream(emulator.Stream{
				ID: "crm", Database: emulator.MongoDB, Tables: emulator.Tables("public.orders"),
			}))
			f.config.Table.Stream = f.StreamName("crm")
		},
	} {
		t.Run(why, func(t *testing.T) {
			f := usualSetUp(t)
			arrange(f)
			_, err := probe.Open(t.Context(), f.config, f.options...)
			wantError(t, err, why)
			equal(t, "starts", f.Count(emulator.StartBackfillJob), 0)
		})
	}
}

func TestATableThatGotBusyDuringTheConfirmationIsLeftAlone(t *testing.T) {
	f := usualSetUp(t)
	p := f.open()
	must(t, f.orders.Start("id = 0"))
	_, err := p.Run(t.Context())
	wantError(t, err, "busy")
	equal(t, "starts and stops", f.Count(emulator.StartBackfillJob)+f.Count(emulator.StopBackfillJob), 0)
}

func TestAStartWhoseAnswerIsLostIsSettledByReading(t *testing.T) {
	f := setUp(t, emulator.Stream{}, emulator.Unknowns{MaxFilterBytes: 256})
	f.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Times: 1, Code: codes.Unavailable, AfterEffect: true})
	equal(t, "answer", finding(f.finish(), probe.PartialBackfill).Answer, probe.Accepted)
}

func TestAStartThatFailsForOtherReasonsIsNotRepeatedOrTakenForAnAnswer(t *testing.T) {
	for code, why := range map[codes.Code]string{
		codes.Unavailable: "no clear answer", codes.PermissionDenied: "PERMISSION_DENIED",
		codes.ResourceExhausted: "RESOURCE_EXHAUSTED",
	} {
		t.Run(why, func(t *testing.T) {
			f := usualSetUp(t)
			f.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: code})
			equal(t, "answer", finding(f.halt(why), probe.PartialBackfill).Answer, probe.NotSeen)
			equal(t, "starts", f.Count(emulator.StartBackfillJob), 1)
		})
	}
}

func TestASourceThatFallsSickIsNotTakenForAnAnswer(t *testing.T) {
	f, jobs := usualSetUp(t), 0
	f.FailJobs(func(emulator.Job) error {
		jobs++
		if jobs > 1 {
			return errors.New("connection refused")
		}
		return nil
	})
	equal(t, "answer", finding(f.halt("check the source"), probe.DoubledQuote).Answer, probe.NotSeen)
	equal(t, "jobs", len(f.Jobs()), 3)
}

func TestAJobThatTakesTooLongIsStopped(t *testing.T) {
	f := usualSetUp(t)
	f.Hold(true)
	f.halt("had not ended after 5m")
	equal(t, "job", f.orders.Job().State, pb.BackfillJob_STOPPED)
	equal(t, "starts", f.Count(emulator.StartBackfillJob), 1)
}

func TestTheWholeProbeEndsInTime(t *testing.T) {
	f := usualSetUp(t)
	f.config.Timeout = 500 * time.Millisecond
	equal(t, "what was found until then", finding(f.halt("allow more time"), probe.PartialBackfill).Answer, probe.Accepted)
	equal(t, "jobs", len(f.Jobs()), 2)
	equal(t, "running", len(f.Running()), 0)
}

func TestAnInterruptStopsTheProbesJob(t *testing.T) {
	f := usualSetUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.onSleep = cancel
	_, err := f.open().Run(ctx)
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "job", f.orders.Job().State, pb.BackfillJob_STOPPED)
}

func TestAForeignJobIsNeverStopped(t *testing.T) {
	for name, startTime := range map[string]emulator.StartTime{
		"new time": emulator.StartTimeAtPending, "old time": emulator.StartTimeAtActiveLeftOver,
		"no time": emulator.StartTimeAtActiveCleared,
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, emulator.Stream{}, emulator.Unknowns{StartTime: startTime})
			f.onSleep = func() {
				must(t, f.orders.Complete())
				must(t, f.orders.Start("id = 0"))
			}
			f.halt("leaves alone")
			equal(t, "stops", f.Count(emulator.StopBackfillJob), 0)
			equal(t, "the stranger's job runs", f.orders.Job().Running(), true)
		})
	}
}

func TestAJobThatNoReadShowsIsReportedAndNotStopped(t *testing.T) {
	f := setUp(t, emulator.Stream{}, emulator.Unknowns{StaleReads: 1000})
	f.halt("may still be running")
	equal(t, "stops", f.Count(emulator.StopBackfillJob), 0)
}

func TestAJobThatShowsNoFilterIsStoppedAtOnce(t *testing.T) {
	f := usualSetUp(t)
	f.rewriteEcho(func(string) string { return "" })
	f.halt("may be reading the whole table")
	equal(t, "job", f.orders.Job().State, pb.BackfillJob_STOPPED)
	equal(t, "jobs", len(f.Jobs()), 1)
}
