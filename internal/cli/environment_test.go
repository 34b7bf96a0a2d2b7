package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestABadSettingFailsOnlyTheCommandsThatUseIt(t *testing.T) {
	stack := startCheckedStack(t)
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
