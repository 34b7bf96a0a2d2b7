package cli

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/dev/local"
)

// startProbedStack also checks, at the end of the test, that no row was copied.
func startProbedStack(t *testing.T) *local.Stack {
	t.Helper()
	stack := startCheckedStack(t)
	t.Cleanup(func() {
		for _, job := range stack.Datastream.Jobs() {
			if job.By == emulator.ByAPI && (job.Rows > 0 || job.Filter == "") {
				t.Errorf("the filter %.100q copied %d rows", job.Filter, job.Rows)
			}
		}
	})
	return stack
}

func probeArgs(more ...string) []string {
	return append([]string{"probe", "--table", "public.customers", "--column", "country"}, more...)
}

func TestProbeStartsNothingWithoutAYes(t *testing.T) {
	stack := startProbedStack(t)
	for _, input := range []string{"", "\n", "no\n", "yesterday\n"} {
		_, errs := runCheck(t, exitMisuse, input, probeArgs()...)
		wantPrinted(t, errs, "queries the source database", "nothing was started")
	}
	if n := stack.Datastream.Count(emulator.StartBackfillJob); n > 0 {
		t.Errorf("it made %d start calls", n)
	}
}

func TestProbePrintsItsFindingsAndTheSettings(t *testing.T) {
	startProbedStack(t)
	t.Setenv(defaultLocationVariable, local.Location)
	out, errs := runCheck(t, exitDone, "y\n", probeArgs("--stream", local.StreamID)...)
	wantPrinted(t, out, "partial-backfill  accepted", `BACKFILLER_MAX_FILTER_BYTES: "131072"`)
	wantPrinted(t, out, "types             all recognised", `"BIGINT"                       integer`)
	wantPrinted(t, errs, "This is an emulator")
}

func TestProbeThatEndsEarlyFailsAndStillPrintsItsJSON(t *testing.T) {
	startProbedStack(t)
	out, _ := runCheck(t, exitNotDone, "", "probe", "--table", "public.customers", "--column", "typo", "--yes", "--json")
	var report probe.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Starts != 1 ||
		len(report.Findings) != len(probe.Questions()) {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestProbeRefusesBadFlagsBeforeAnyCall(t *testing.T) {
	stack := startProbedStack(t)
	t.Setenv(bigQueryEmulatorVariable, stack.BigQuery.Addr())
	for why, args := range map[string][]string{
		"give --stream, --table and --column": {"probe", "--yes"},
		"give --project and --location":       probeArgs("--yes", "--stream", local.StreamID),
		"are two probes":                      probeArgs("--yes", "--key", "id=1"),
		"COLUMN=VALUE":                        {"probe", "--table", "public.customers", "--key", "42", "--yes"},
		"give a size such as": {"probe", "--table", "public.customers", "--key", "id=1",
			"--max-bytes", "0", "--yes"},
		"cannot be probed": {"probe", "--table", "public.customers", "--column", "id > 0 OR id", "--yes"},
	} {
		_, errs := runCheck(t, exitMisuse, "", args...)
		wantPrinted(t, errs, why)
	}
	if calls := stack.Datastream.Calls(); len(calls) > 0 {
		t.Errorf("it made the calls %v", calls)
	}
}

func TestProbeOptionsRefuseAHalfLocalEnvironment(t *testing.T) {
	t.Setenv(localStoreVariable, "store.db")
	t.Setenv(datastreamEmulatorVariable, "")
	o := probeOptions{Config: probe.Config{Column: "country"}}
	o.Table.Stream, o.Table.Table = local.Stream, "public.customers"
	wantPrinted(t, fmt.Sprint(o.complete()), "would start real jobs")
}

func TestProbeOfAKeyRefusesAHalfLocalEnvironment(t *testing.T) {
	t.Setenv(localStoreVariable, "store.db")
	t.Setenv(bigQueryEmulatorVariable, "")
	wantPrinted(t, fmt.Sprint(new(probeOptions).completeKey()), "would run real queries")
}

func TestProbeOfAKeySaysWhatItMayCostBeforeItCostsAnything(t *testing.T) {
	stack := startCheckedStack(t)
	t.Setenv(bigQueryEmulatorVariable, stack.BigQuery.Addr())
	args := []string{"probe", "--table", "public.customers", "--key", "id=1", "--max-bytes", "1TiB"}
	_, errs := runCheck(t, exitMisuse, "no\n", args...)
	wantPrinted(t, errs, "up to 4 BigQuery queries", "$25.00 at most")
	if n := stack.BigQuery.Queries() + stack.Datastream.Count(emulator.StartBackfillJob); n > 0 {
		t.Errorf("it made %d queries or starts without a yes", n)
	}
	out, errs := runCheck(t, exitDone, "yes\n", args...)
	wantPrinted(t, out+errs, "source-timestamp  refreshed", "timestamp-unit    milliseconds", "billed 20 MiB")
}
