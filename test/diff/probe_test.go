package diff

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestProbeTriesWhatAComparisonReliesOn(t *testing.T) {
	t.Parallel()
	const slot = "probed"
	primary, _ := testenv.PostgresWithStandby(t)
	source := newPostgres(t, primary)
	source.run(t, hundredRows[postgres]...)
	stack, err := local.Start(context.WithoutCancel(t.Context()), local.Options{
		Dir: t.TempDir(), Source: source.url.String(), Log: slog.New(slog.DiscardHandler),
		Stream: func(s *emulator.Stream) { s.Slot = slot },
	})
	must(t, err)
	defer func() { must(t, stack.Close()) }()
	env := []string{
		"BACKFILLER_DEFAULT_STREAM=" + local.Stream, "DATASTREAM_EMULATOR_HOST=" + stack.Datastream.Addr(),
		"BIGQUERY_EMULATOR_HOST=" + stack.BigQuery.Addr(), "MONITORING_EMULATOR_HOST=" + stack.Datastream.RESTAddr(),
		"PUBSUB_EMULATOR_HOST=" + stack.PubSubAddr, "BACKFILLER_LOCAL_STORE=" + stack.StoreFile,
	}
	expect := func(patience string, ofSlot, ofSums probe.Answer) {
		t.Helper()
		cmd := command(t, env, "probe", "--table=public.t", "--source", source.url.String(), "--yes", "--json",
			"--job-timeout", patience)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		must(t, err)
		var report probe.Report
		must(t, json.Unmarshal(out, &report))
		got := map[probe.Question]probe.Answer{}
		for _, f := range report.Findings {
			got[f.Question] = f.Answer
		}
		want := map[probe.Question]probe.Answer{
			probe.Slot: ofSlot, probe.Metrics: probe.Shown, probe.SumTexts: probe.Agree, probe.Sums: ofSums,
		}
		if difference := cmp.Diff(want, got); difference != "" || report.Queries != 2 {
			t.Errorf("after %d queries (-want +got):\n%s", report.Queries, difference)
		}
	}

	expect("1ms", probe.Missing, probe.Agree)

	source.run(t, "SELECT pg_create_logical_replication_slot('"+slot+"', 'test_decoding')", "UPDATE t SET n = 1")
	expect("1ms", probe.Stalls, probe.Disagree)

	execute(t, open(t, "sqlite", stack.Destination+"?_pragma=busy_timeout(10000)"), "UPDATE t SET n = 1")
	repeat(t, 20*time.Millisecond, func() error {
		_, err := source.Exec("SELECT pg_logical_emit_message(true, 'heartbeat', '')")
		if err == nil {
			_, err = source.Exec("SELECT count(*) FROM pg_logical_slot_get_changes($1, NULL, NULL)", slot)
		}
		return err
	})
	expect("1m", probe.Advances, probe.Agree)
	if started := stack.Datastream.Count(emulator.StartBackfillJob); started > 0 {
		t.Errorf("it started %d jobs", started)
	}
}
