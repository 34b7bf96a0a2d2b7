package gcp_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestStartAnsweredUnavailableIsCalledOnce(t *testing.T) {
	f, orders := withOrders(t)
	f.Inject(emulator.Fault{Times: 1, Code: codes.Unavailable, AfterEffect: true})
	_, err := f.adapter.Start(t.Context(), datastream.StartCall{Object: orders.Name(), Filter: "id = 1"}, time.Minute)
	equal(t, "code", wantCallError(t, err, datastream.Unavailable).Code, "UNAVAILABLE")
	equal(t, "calls", f.Count(emulator.StartBackfillJob), 1)
	equal(t, "jobs", len(f.Jobs()), 1)
}

func TestNoCallIsRetried(t *testing.T) {
	f, orders := withOrders(t)
	ctx, d, stream := t.Context(), f.adapter, f.table("public.orders").Stream
	for _, call := range []func() error{
		func() error { return d.CheckSource(ctx, stream.Source) },
		func() error { _, err := d.StreamState(ctx, stream.Name); return err },
		func() error { _, err := d.Job(ctx, orders.Name()); return err },
		func() error { _, err := d.Stop(ctx, orders.Name(), time.Minute); return err },
		func() error { _, err := d.Table(ctx, stream, datastream.Ref{Table: "looked.up"}, nil); return err },
		func() error { _, err := d.Table(ctx, stream, datastream.Ref{Table: "listed"}, nil); return err },
	} {
		before := f.Count(emulator.AnyMethod)
		f.Inject(emulator.Fault{Times: 1, Code: codes.Unavailable})
		_ = wantCallError(t, call(), datastream.Unavailable)
		equal(t, "calls", f.Count(emulator.AnyMethod)-before, 1)
	}
}

func TestAStreamTellsItsSlotAndItsProfileTheDatabase(t *testing.T) {
	for engine, want := range map[emulator.Database]struct {
		slot    string
		profile datastream.Profile
	}{
		emulator.PostgreSQL: {"shop_slot", datastream.Profile{Engine: schema.PostgreSQL, DatabaseName: "source.db"}},
		emulator.MySQL:      {"", datastream.Profile{Engine: schema.MySQL}},
		emulator.SQLServer:  {"", datastream.Profile{Engine: schema.SQLServer, DatabaseName: "source.db"}},
	} {
		dir := t.TempDir()
		source := filepath.Join(dir, "source.db")
		must(t, os.WriteFile(source, nil, 0o600))
		f := setUp(t, emulator.Stream{
			Database: engine, Slot: "shop_slot", SourceFile: source, DestinationFile: filepath.Join(dir, "copy.db"),
		}, emulator.Unknowns{})
		description, err := f.adapter.Describe(t.Context(), f.StreamName("shop"))
		must(t, err)
		equal(t, "the slot", description.Slot, want.slot)
		profile, err := f.adapter.Profile(t.Context(), description.Source)
		must(t, err)
		profile.DatabaseName = strings.TrimPrefix(profile.DatabaseName, dir+string(filepath.Separator))
		equal(t, "the profile", profile, want.profile)
	}
}

func TestOnlyFullStartsWithoutAFilter(t *testing.T) {
	f, orders := withOrders(t)
	for _, call := range []datastream.StartCall{{}, {Filter: " \t\r\n\u00a0"}, {Filter: "id = 1", Full: true}} {
		call.Object = orders.Name()
		_, err := f.adapter.Start(t.Context(), call, time.Minute)
		_ = wantCallError(t, err, datastream.Invalid)
	}
	equal(t, "calls", f.Count(emulator.AnyMethod), 0)
	seen, err := f.adapter.Start(t.Context(), datastream.StartCall{Object: orders.Name(), Full: true}, time.Minute)
	must(t, err)
	equal(t, "difference",
		cmp.Diff(datastream.JobSnapshot{State: datastream.JobPending, Manual: true, StartedAt: epoch}, seen), "")
}

func TestStartAndStopGiveUpAtTheirTimeout(t *testing.T) {
	f, orders := withOrders(t)
	f.Inject(emulator.Fault{Hang: true})
	_, err := f.adapter.Start(t.Context(), datastream.StartCall{Object: orders.Name(), Filter: "id = 1"},
		20*time.Millisecond)
	_ = wantCallError(t, err, datastream.Unavailable)
	_, err = f.adapter.Stop(t.Context(), orders.Name(), 20*time.Millisecond)
	_ = wantCallError(t, err, datastream.Unavailable)
}

func TestReadThatHangsTimesOut(t *testing.T) {
	t.Parallel()
	f, _ := withOrders(t)
	f.Inject(emulator.Fault{Hang: true})
	_, err := f.adapter.Stream(t.Context(), f.StreamName("shop"))
	_ = wantCallError(t, err, datastream.Unavailable)
}

func TestOnlyKnownRefusalsCountAsRefusals(t *testing.T) {
	f, orders := withOrders(t)
	for kind, all := range map[datastream.ErrorKind][]codes.Code{
		datastream.Unavailable: {codes.Canceled, codes.Unknown, codes.DeadlineExceeded, codes.Internal, codes.DataLoss, 99},
		datastream.Throttled:   {codes.ResourceExhausted, codes.Unauthenticated},
		datastream.Denied:      {codes.PermissionDenied},
		datastream.NotFound:    {codes.NotFound},
		datastream.Invalid:     {codes.InvalidArgument, codes.OutOfRange},
		datastream.Refused:     {codes.FailedPrecondition, codes.AlreadyExists, codes.Aborted, codes.Unimplemented},
	} {
		for _, code := range all {
			f.Inject(emulator.Fault{Times: 1, Code: code, Message: strings.Repeat("é", 900)})
			_, err := f.adapter.Job(t.Context(), orders.Name())
			if m := wantCallError(t, err, kind).Message; len(m) > 1000 || !strings.HasSuffix(m, "é…") {
				t.Errorf("%v: the message was not cut cleanly: %q", code, m)
			}
		}
	}
}

func TestEveryJobStateIsMappedAndAnUnknownOneIsNoOutcome(t *testing.T) {
	f, orders := withOrders(t)
	state := func() datastream.JobState {
		seen, err := f.adapter.Job(t.Context(), orders.Name())
		must(t, err)
		equal(t, "manual", seen.Manual, false)
		return seen.State
	}
	equal(t, "absent job", state(), datastream.JobNone)
	for number, want := range []datastream.JobState{"", "", "pending", "active", "stopped", "failed", "completed",
		"unsupported", "unknown"} {
		orders.SetState(pb.BackfillJob_State(number))
		equal(t, pb.BackfillJob_State(number).String(), state(), want)
	}
}

func TestStopAnswersWithTheStoppedJob(t *testing.T) {
	f, orders := withOrders(t)
	must(t, orders.Start("id = 1"))
	f.elapsed.Add(int64(time.Second))
	seen, err := f.adapter.Stop(t.Context(), orders.Name(), time.Minute)
	must(t, err)
	want := datastream.JobSnapshot{
		State: datastream.JobStopped, Manual: true, StartedAt: epoch, EndedAt: epoch.Add(time.Second), Filter: "id = 1",
	}
	equal(t, "difference", cmp.Diff(want, seen), "")
}

func TestJobErrorsAreBounded(t *testing.T) {
	f, orders := withOrders(t)
	must(t, orders.Start("id = 1"))
	must(t, orders.Fail("short", strings.Repeat("€", 5000), "x"+strings.Repeat("€", 5000), "fourth"))
	seen, err := f.adapter.Job(t.Context(), orders.Name())
	must(t, err)
	equal(t, "errors", len(seen.Errors), 3)
	equal(t, "first message", seen.Errors[0].Message, "short")
	for _, e := range seen.Errors {
		if text := e.Reason + e.Message + e.UUID; len(text) > 1000 || !utf8.ValidString(text) ||
			e.UUID == "" || e.Time.IsZero() {
			t.Errorf("error of %d bytes: %+v", len(text), e)
		}
	}
}

func TestStreamStateIsNeverCached(t *testing.T) {
	f, _ := withOrders(t)
	for state, want := range map[pb.Stream_State]datastream.StreamState{
		pb.Stream_RUNNING: datastream.StreamRunning, pb.Stream_FAILED_PERMANENTLY: datastream.StreamFailedPermanently,
		pb.Stream_PAUSED: datastream.StreamNotRunning, pb.Stream_FAILED: datastream.StreamNotRunning,
		99: datastream.StreamNotRunning,
	} {
		f.SetStreamState("shop", state)
		got, err := f.adapter.StreamState(t.Context(), f.StreamName("shop"))
		must(t, err)
		equal(t, state.String(), got, want)
	}
}

func TestCheckSourceTellsWhetherAProfileExists(t *testing.T) {
	f, _ := withOrders(t)
	must(t, f.adapter.CheckSource(t.Context(), f.ProfileName("shop-source")))
	_ = wantCallError(t, f.adapter.CheckSource(t.Context(), f.ProfileName("typo")), datastream.NotFound)
}

func TestConnectionRecoversAfterAnOutage(t *testing.T) {
	t.Parallel()
	f, _ := withOrders(t)
	source := f.table("public.orders").Stream.Source
	must(t, f.Close())
	for range 3 { // The first may only notice the loss; the others fail to connect.
		_ = wantCallError(t, f.adapter.CheckSource(t.Context(), source), datastream.Unavailable)
	}
	again, err := emulator.Start(emulator.Config{Addr: f.Addr(), Streams: []emulator.Stream{{ID: "shop"}}})
	must(t, err)
	defer again.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	// The adapter gives no signal that it has reconnected.
	for poll := time.Tick(10 * time.Millisecond); f.adapter.CheckSource(ctx, source) != nil; <-poll {
		must(t, ctx.Err())
	}
}
