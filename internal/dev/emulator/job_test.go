package emulator_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func TestJobFollowsTheClock(t *testing.T) {
	f := setUp(t, emulator.Config{Pending: 2 * time.Second, Active: 14 * time.Second})
	equal(t, "job before any start", f.read(), nil)
	must(t, f.start("id = 1"))
	equal(t, "state at once", f.read().GetState(), pb.BackfillJob_PENDING)
	f.pass(15 * time.Second)
	equal(t, "state at 15 s", f.read().GetState(), pb.BackfillJob_ACTIVE)
	f.pass(time.Hour)
	equal(t, "state later", f.read().GetState(), pb.BackfillJob_COMPLETED)
	equal(t, "end", f.read().GetLastEndTime().AsTime(), epoch.Add(16*time.Second))
	equal(t, "trigger", f.read().GetTrigger(), pb.BackfillJob_MANUAL)
	equal(t, "time of the last call", f.Calls()[f.Count(emulator.AnyMethod)-1].At, epoch.Add(time.Hour+15*time.Second))
}

func TestStartTimesRiseEvenIfTheClockStandsStill(t *testing.T) {
	for _, rule := range []emulator.StartTime{emulator.StartTimeAtPending, emulator.StartTimeAtActiveLeftOver} {
		f := setUp(t, emulator.Config{Unknowns: emulator.Unknowns{StartTime: rule}})
		var last time.Time
		for range 3 {
			must(t, f.start("id = 1"))
			start := f.read().GetLastStartTime().AsTime()
			equal(t, "later than the job before", start.After(last), true)
			last = start
		}
	}
}

func TestStartTimeWhilePendingFollowsTheRule(t *testing.T) {
	yesterday := epoch.AddDate(0, 0, -1)
	for rule, want := range map[emulator.StartTime]int64{
		emulator.StartTimeAtPending:        epoch.Unix(),
		emulator.StartTimeAtActiveLeftOver: yesterday.Unix(),
		emulator.StartTimeAtActiveCleared:  0,
	} {
		f := setUp(t, emulator.Config{Pending: time.Minute, Unknowns: emulator.Unknowns{StartTime: rule}})
		f.orders.SetJob(emulator.Job{State: pb.BackfillJob_COMPLETED, AcceptedAt: yesterday})
		must(t, f.start("id = 1"))
		equal(t, "start time", f.read().GetLastStartTime().GetSeconds(), want)
	}
}

func TestHeldJobsMoveOnlyByHand(t *testing.T) {
	f := setUp(t, emulator.Config{Hold: true})
	must(t, f.start("id = 1"))
	f.pass(time.Hour)
	equal(t, "held", f.read().GetState(), pb.BackfillJob_PENDING)
	must(t, f.orders.Activate())
	equal(t, "activated", f.read().GetState(), pb.BackfillJob_ACTIVE)
	f.orders.SetState(99)
	equal(t, "unknown state", f.read().GetState(), 99)
	equal(t, "start in an unknown state", code(f.start("id = 2")), codes.FailedPrecondition)
	must(t, f.orders.Fail("disk full"))
	equal(t, "error", f.read().GetErrors()[0].GetMessage(), "disk full")
	equal(t, "completing an ended job fails", f.orders.Complete() != nil, true)

	must(t, f.orders.Start("id = 3"))
	f.pass(time.Hour)
	f.Hold(false)
	job := f.orders.Job()
	equal(t, "released", job.State, pb.BackfillJob_COMPLETED)
	equal(t, "end", job.EndedAt, epoch.Add(2*time.Hour))
}

func TestStopEndsWhicheverJobRuns(t *testing.T) {
	f := setUp(t, emulator.Config{Hold: true})
	stop := &pb.StopBackfillJobRequest{Object: f.orders.Name()}
	_, err := f.client.StopBackfillJob(t.Context(), stop)
	equal(t, "stop with no job", code(err), codes.FailedPrecondition)
	must(t, f.orders.Start("id = 1"))
	answer, err := f.client.StopBackfillJob(t.Context(), stop)
	must(t, err)
	equal(t, "state", answer.GetObject().GetBackfillJob().GetState(), pb.BackfillJob_STOPPED)
	equal(t, "started by", f.Jobs()[0].By, emulator.ByOperator)
	equal(t, "stopped by", f.Jobs()[0].StoppedBy, emulator.ByAPI)
}

func TestRefusalsUseTheChosenCodes(t *testing.T) {
	f := setUp(t, emulator.Config{
		Hold: true,
		Streams: []emulator.Stream{{
			ID: "shop", NoPartialBackfill: true, State: pb.Stream_PAUSED, Tables: emulator.Tables("public.orders"),
		}},
		Unknowns: emulator.Unknowns{
			BusyCode: codes.Aborted, NotRunningCode: codes.OutOfRange, NoPartialBackfillCode: codes.Unimplemented,
			StartStates: []pb.Stream_State{pb.Stream_DRAINING},
		},
	})
	equal(t, "paused", code(f.start("")), codes.OutOfRange)
	f.SetStreamState("shop", pb.Stream_DRAINING)
	equal(t, "filter", code(f.start("id = 1")), codes.Unimplemented)
	equal(t, "full reload", code(f.start("")), codes.OK)
	equal(t, "busy", code(f.start("")), codes.Aborted)
	f.orders.Drop()
	equal(t, "dropped", code(f.start("")), codes.NotFound)
	equal(t, "running", len(f.Running()), 0)
}

func TestPeakCountsASourceAcrossItsStreams(t *testing.T) {
	tables := emulator.Tables("public.orders", "public.users")
	f := setUp(t, emulator.Config{Active: time.Second, Streams: []emulator.Stream{
		{ID: "shop", Profile: "prod", Tables: tables}, {ID: "audit", Profile: "prod", Tables: tables}, {
			ID: "other", Tables: tables,
		},
	}})
	for _, stream := range []string{"shop", "audit", "other"} {
		must(t, f.Object(stream, "public.orders").Start(""))
	}
	f.pass(time.Second)
	must(t, f.Object("shop", "public.users").Start(""))
	equal(t, "peak", f.Peak("prod"), 2)
	equal(t, "other peak", f.Peak("other-source"), 1)
}

func TestJobsSurviveARestart(t *testing.T) {
	s := withData(t, shop)
	config := emulator.Config{
		Active: time.Minute, StateFile: filepath.Join(t.TempDir(), "jobs.json"), Streams: []emulator.Stream{s},
	}
	must(t, setUp(t, config).start("id = 2")) // Not closed, as if it had been killed.
	f := setUp(t, config)
	equal(t, "filter", f.read().GetEventFilter().GetSqlWhereClause(), "id = 2")
	equal(t, "state", f.read().GetState(), pb.BackfillJob_ACTIVE)
	f.pass(time.Minute)
	equal(t, "state later", f.read().GetState(), pb.BackfillJob_COMPLETED)
	equal(t, "rows", query(t, s.DestinationFile, copiedIDs), "2")
}

func TestFaultStrikesBeforeOrAfterTheEffect(t *testing.T) {
	for afterEffect, jobs := range map[bool]int{false: 0, true: 1} {
		f := setUp(t, emulator.Config{})
		f.Inject(emulator.Fault{Resource: f.StreamName("sho"), Code: codes.DataLoss})
		f.Inject(emulator.Fault{
			Method: emulator.StartBackfillJob, Resource: f.StreamName("shop"), Times: 1, Code: codes.Internal,
			AfterEffect: afterEffect,
		})
		f.read()
		equal(t, "first start", code(f.start("id = 1")), codes.Internal)
		equal(t, "jobs", len(f.Jobs()), jobs)
		equal(t, "second start", code(f.start("id = 1")), codes.OK)
	}
}

func TestHungCallLandsAfterItsCallerGaveUp(t *testing.T) {
	f := setUp(t, emulator.Config{})
	release := f.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Hang: true})
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		_ = f.Wait(ctx, func() bool { return f.Count(emulator.StartBackfillJob) == 1 })
		giveUp()
	}()
	_, err := f.client.StartBackfillJob(ctx, f.startRequest("id = 1"))
	equal(t, "answer", code(err), codes.Canceled)
	equal(t, "job while it hangs", f.read(), nil)
	release()
	must(t, f.Wait(t.Context(), func() bool { return len(f.Jobs()) == 1 }))
}

func TestStaleReadShowsTheJobBefore(t *testing.T) {
	f := setUp(t, emulator.Config{Unknowns: emulator.Unknowns{StaleReads: 1}})
	filter := func() string { return f.read().GetEventFilter().GetSqlWhereClause() }
	must(t, f.start("id = 1"))
	must(t, f.start("id = 2"))
	equal(t, "first read", filter(), "id = 1")
	equal(t, "second read", filter(), "id = 2")
	lift := f.Inject(emulator.Fault{Stale: true})
	equal(t, "read with a fault", filter(), "id = 1")
	lift()
	equal(t, "read after it", filter(), "id = 2")
}

func TestJudgesRefuseAndFailJobsByFilter(t *testing.T) {
	containing := func(text string) func(emulator.Job) error {
		return func(j emulator.Job) error {
			if strings.Contains(j.Filter, text) {
				return errors.New("poisoned")
			}
			return nil
		}
	}
	f := setUp(t, emulator.Config{})
	f.RefuseStarts(containing("13"))
	f.FailJobs(containing("66"))
	equal(t, "refused", code(f.start("id = 13")), codes.InvalidArgument)
	for filter, want := range map[string]pb.BackfillJob_State{"id = 66": pb.BackfillJob_FAILED,
		"id = 1": pb.BackfillJob_COMPLETED} {
		must(t, f.start(filter))
		equal(t, filter, f.read().GetState(), want)
	}
}
