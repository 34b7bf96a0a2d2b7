package audit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/audit"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/store/sqlitestore"
	"github.com/backfiller/backfiller/internal/store/status"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is the sample's stack, and an audit of it through the real clients.
type fixture struct {
	*testing.T
	*local.Stack
	config audit.Config
	log    bytes.Buffer
	events chan events.Event
}

func start(t *testing.T, stream string) *fixture {
	t.Parallel()
	f := &fixture{T: t, events: make(chan events.Event, 1000)}
	noLog := slog.New(slog.DiscardHandler)
	var err error
	f.Stack, err = local.Start(t.Context(), local.Options{
		Dir: t.TempDir(), JobTime: 10 * time.Millisecond, Log: noLog, OnEvent: func(e events.Event) { f.events <- e },
		Environ: []string{"BACKFILLER_POLL=20ms", "BACKFILLER_VERIFY_WAIT=200ms"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	s, err := sqlitestore.Open(t.Context(), f.StoreFile)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	settings, err := config.Load([]string{
		"GOOGLE_CLOUD_PROJECT=" + local.Project, "BACKFILLER_EVENTS_TOPIC=" + local.EventsTopic,
	})
	must(t, err)
	settings.PubSubEmulator, settings.BigQueryEmulator = f.PubSubAddr, f.BigQuery.Addr()
	settings.DatastreamEmulator, settings.MonitoringEmulator = f.Datastream.Addr(), f.Datastream.RESTAddr()
	reader := status.Reader{Store: s, Now: time.Now, Log: noLog}
	cloud, err := audit.Connect(t.Context(), audit.Deployment{
		Settings: settings, RequestsTopic: local.RequestsTopic, Store: reader,
		URLs: map[string]string{local.Stream: f.Source}, Log: noLog,
	})
	must(t, err)
	t.Cleanup(func() { must(t, cloud.Close()) })
	rules, err := policy.Read(strings.NewReader(fmt.Sprintf("streams: [{stream: %s, settle: 0s, %s}]",
		local.Stream, stream)))
	must(t, err)
	f.config = audit.Config{
		Policy: rules, Store: reader, Outside: cloud, Retention: time.Hour, Lease: time.Minute,
		Random: rand.New(rand.NewPCG(1, 2)), Log: logging.New(&f.log, ""),
	}
	return f
}

// wantRun runs the audit, and checks the table, trigger and result of each comparison.
func (f *fixture) wantRun(want ...string) (results []events.Comparison) {
	f.Helper()
	var got []string
	f.config.Finished = func(c events.Comparison) {
		results = append(results, c)
		got = append(got, strings.TrimSpace(fmt.Sprintln(c.Table, c.Trigger, c.Result, c.Reason)))
	}
	_, err := audit.Run(f.Context(), f.config)
	must(f, err)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.Fatalf("got %q, want %q", got, want)
	}
	return results
}

func (f *fixture) awaitEnd(id string) *events.Request {
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Minute)
	defer cancel()
	for {
		select {
		case e := <-f.events:
			if e.Request != nil && e.Request.ID == id && e.Request.Final {
				return e.Request
			}
		case <-ctx.Done():
			f.Fatalf("%s did not end", id)
		}
	}
}

func TestEachSignalOfLossMakesOneComparison(t *testing.T) {
	f := start(t, `sourceUrlEnv: A, tables: [{match: "*", every: 7d}]`)
	f.wantRun("public.customers new differ", "public.orders new differ")
	f.wantRun()

	for range 20 {
		f.Datastream.DropEvent(local.StreamID, "public.orders")
	}
	f.wantRun("public.orders dropped differ")
	f.wantRun()

	// Row 101 is only in the copy, so no backfill refreshes it.
	_, err := f.Publish(t.Context(), local.RequestsTopic, fmt.Appendf(nil,
		`{"id": "a", "stream": %q, "table": "public.customers", "where": "id > 90", "verify": true}`, local.Stream))
	must(t, err)
	if v := f.awaitEnd("a").Verification; v.Result != events.VerificationPartial {
		t.Fatalf("got %+v", v)
	}
	f.wantRun("public.customers partial differ")

	f.Datastream.Recover(local.StreamID)
	f.wantRun("public.customers recovery differ", "public.orders recovery differ")
	f.wantRun()
	f.wantMetrics("audits", "wrong")
}

func TestAStreamThatCannotBeComparedGetsTheWindowsBackfillAfterALoss(t *testing.T) {
	f := start(t, `tables: [{match: public.orders, every: 7d, repair: true, recent: {columns: `+
		`[nope, updated_at]}}, {match: "*", every: 7d}]`)
	f.wantRun()
	f.Datastream.Recover(local.StreamID)
	for _, c := range f.wantRun("public.customers recovery unknown SOURCE_NOT_COMPARABLE",
		"public.orders recovery unknown SOURCE_NOT_COMPARABLE") {
		if (len(c.Requests) == 1) != (c.Table == "public.orders") {
			t.Errorf("%s has the requests %q", c.Table, c.Requests)
		}
		for _, id := range c.Requests {
			if r := f.awaitEnd(id); r.State != events.StateCompleted || r.Verification == nil ||
				r.Priority != events.PriorityLow {
				t.Errorf("got %+v", r)
			}
		}
	}
	f.wantRun()
	if jobs := f.Datastream.Jobs(); len(jobs) != 1 || !strings.HasPrefix(jobs[0].Filter, "updated_at >= ") {
		t.Errorf("got the jobs %+v", jobs)
	}
	f.wantMetrics("overdue")
}

// wantMetrics holds some of the deployed metrics against the log.
func (f *fixture) wantMetrics(names ...string) {
	text, err := os.ReadFile("../../deploy/audit-metrics.json")
	must(f, err)
	var metrics map[string]struct {
		Filter string
		Labels map[string]string
	}
	must(f, json.Unmarshal(text, &metrics))
	for _, name := range names {
		kind := strings.Replace(metrics[name].Filter, "jsonPayload.kind=", `"kind":`, 1)
		_, line, found := strings.Cut(f.log.String(), kind)
		line, _, _ = strings.Cut(line, "\n")
		for _, extractor := range metrics[name].Labels {
			found = found &&
				strings.Contains(line, `"`+strings.TrimSuffix(strings.TrimPrefix(extractor, "EXTRACT(jsonPayload."), ")")+`":`)
		}
		if !found || kind == "" {
			f.Errorf("no line fits %s: %s", name, &f.log)
		}
	}
}

func TestARecoveryEndsTheBackOffOfAStreamThatWasDown(t *testing.T) {
	f := start(t, `sourceUrlEnv: A, tables: [{match: public.orders, every: 7d}]`)
	f.Datastream.SetStreamState(local.StreamID, datastreampb.Stream_FAILED)
	f.wantRun("public.orders new unknown STREAM_NOT_RUNNING")
	f.wantRun()
	f.Datastream.SetStreamState(local.StreamID, datastreampb.Stream_RUNNING)
	f.Datastream.Recover(local.StreamID)
	f.wantRun("public.orders new differ")
}

func TestARunHasWorkedIfItsTimeRunsOutButNotIfAStreamCannotBeRead(t *testing.T) {
	const worked = `"kind":"audit"`
	f := start(t, `sourceUrlEnv: A, tables: [{match: "*", every: 7d}]`)
	runOutOfTime := func() error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.log.Reset()
		f.config.Finished = func(events.Comparison) { cancel() }
		_, err := audit.Run(ctx, f.config)
		if ctx.Err() == nil {
			t.Error("the run compared no table")
		}
		return err
	}
	if err := runOutOfTime(); err != nil || !strings.Contains(f.log.String(), worked) {
		t.Errorf("a run that was ended gave %v, and logged %s", err, &f.log)
	}

	misspelt := *f.config.Policy.Streams[0]
	misspelt.Name += "-misspelt"
	f.config.Policy.Streams = append(f.config.Policy.Streams, &misspelt)
	err := runOutOfTime()
	if !strings.Contains(fmt.Sprint(err), "-misspelt") || errors.Is(err, context.Canceled) ||
		strings.Contains(f.log.String(), worked) {
		t.Errorf("a run that was ended without one of its streams gave %v, and logged %s", err, &f.log)
	}
}
