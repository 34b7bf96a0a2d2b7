package cli

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/doctor"
	"github.com/backfiller/backfiller/internal/dev/local"
)

// startCheckedStack starts the stack of backfiller dev, and points the environment at it.
func startCheckedStack(t *testing.T) *local.Stack {
	t.Helper()
	stack, err := local.Start(t.Context(), local.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stack.Close() })
	for _, variable := range describeStack(stack).Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Setenv(firestoreEmulatorVariable, "")
	return stack
}

// runCheck runs a command that must end with a code, and returns its output and its error.
func runCheck(t *testing.T, want exitCode, input string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	p := &program{Console: &console.Console{In: strings.NewReader(input), Out: &out, Err: &errs, Now: time.Now}}
	if code := p.run(t.Context(), args); code != want {
		t.Fatalf("%q ended with %d, want %d:\n%s%s", args, code, want, &out, &errs)
	}
	return out.String(), errs.String()
}

func wantPrinted(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func TestDoctorPassesTheLocalStackAndShowsItsPauses(t *testing.T) {
	stack := startCheckedStack(t)
	for _, message := range []string{`{"action": "tick"}`, `{"action": "pause", "id": "night"}`} {
		if _, err := stack.Publish(t.Context(), local.ControlTopic, []byte(message)); err != nil {
			t.Fatal(err)
		}
	}
	out, _ := runCheck(t, exitDone, "", "doctor")
	wantPrinted(t, out, `The pause "night" has held everything`, "from PostgreSQL, is running",
		"5 ok, 1 warning, 0 problems, 2 not checked")
}

func TestDoctorFailsOnAProblemAndStillPrintsItsJSON(t *testing.T) {
	startCheckedStack(t)
	out, _ := runCheck(t, exitNotDone, "", "doctor", "--json", "--events-topic", "typo")
	var report doctor.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	if f := report.Findings[0]; f.Check != doctor.Topics || f.Level != doctor.Problem || f.Fix == "" {
		t.Errorf("got %+v, want a problem with a topic", f)
	}
}

func TestDoctorLeavesOutTheServicesThatHaveNoEmulator(t *testing.T) {
	startCheckedStack(t)
	t.Setenv(datastreamEmulatorVariable, "")
	out, _ := runCheck(t, exitNotDone, "", "doctor", "--events-topic", "typo")
	wantPrinted(t, out, "There is no emulator for Datastream", "Set DATASTREAM_EMULATOR_HOST.")
}

func TestDoctorLooksInBigQueryOnlyThroughItsEmulator(t *testing.T) {
	stack := startCheckedStack(t)
	args := []string{"doctor", "--events-topic", "typo", "--verify-stream", local.StreamID}
	t.Setenv(bigQueryEmulatorVariable, stack.BigQuery.Addr())
	out, _ := runCheck(t, exitNotDone, "", args...)
	wantPrinted(t, out, "BigQuery has the copies of")
	t.Setenv(bigQueryEmulatorVariable, "")
	out, _ = runCheck(t, exitNotDone, "", args...)
	wantPrinted(t, out, "Set BIGQUERY_EMULATOR_HOST.")
}
