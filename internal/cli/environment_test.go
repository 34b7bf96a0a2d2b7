package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/dev/local"
)

func TestABadSettingFailsOnlyTheCommandsThatUseIt(t *testing.T) {
	stack := startCheckedStack(t)
	// Without a tick, doctor finds a problem.
	if _, err := stack.Publish(t.Context(), local.ControlTopic, []byte(`{"action": "tick"}`)); err != nil {
		t.Fatal(err)
	}
	diff := "diff --table public.orders --dry-run --source " + stack.Source
	for _, c := range []struct {
		variable, line string
		want           exitCode
	}{
		{verifyTablesVariable, "doctor", exitDone},
		{verifyTablesVariable, "doctor --verify-stream shop", exitMisuse},
		{verifyTablesVariable, "plan --check --table public.orders --where id=1", exitDone},
		{verifyTablesVariable, diff, exitMisuse},
		{maxFilterBytesVariable, diff, exitDone},
		{maxFilterBytesVariable, diff + " --repair", exitMisuse},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Setenv(c.variable, "junk")
			runCheck(t, c.want, "", strings.Fields(c.line)...)
		})
	}
}

func TestADemoThatCannotBeginPrintsItsErrorAndNoResult(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	out, _ := runCheck(t, exitServiceError, "", "demo", "--json")
	wantPrinted(t, out, `{"error":{"exitCode":5`)
}
