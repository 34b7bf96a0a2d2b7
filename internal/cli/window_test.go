package cli

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/cli/console"
)

func TestARerunKeepsItsWindowOnlyWhileTheTwoOverlap(t *testing.T) {
	startCheckedStack(t)
	began := time.Now()
	submit := func(after time.Duration, line string) (exitCode, string) {
		var said strings.Builder
		p := &program{Console: &console.Console{Out: &said, Err: &said, Now: func() time.Time { return began.Add(after) }}}
		return p.run(t.Context(), strings.Fields("submit --wait --column updated_at "+line)), said.String()
	}
	const one, several = "--table public.orders --id one --last 3h",
		"--table *.orders --id several --last 3h --step 2h --time-zone Asia/Tokyo"
	const long = "--table public.orders --id long --last 7d"
	for _, line := range []string{one, several, long} {
		if code, said := submit(0, line); code != exitDone {
			t.Fatalf("%s: exit %d, %s", line, code, said)
		}
	}
	const seconds = "2006-01-02T15:04:05"
	window := regexp.MustCompile("fixed the window: " + began.UTC().Add(-3*time.Hour).Format(seconds) + `\S* to ` +
		began.UTC().Format(seconds) + `\S* UTC`)
	if _, said := submit(time.Hour, one); !window.MatchString(said) || strings.Contains(said, "Warning") {
		t.Errorf("want %s in:\n%s", window, said)
	}
	for _, c := range []struct {
		after    time.Duration
		line     string
		attaches bool
	}{
		{179 * time.Minute, one, true}, {-time.Minute, one, true}, {time.Hour, several, true}, {12 * time.Hour, long, true},
		{3 * time.Hour, one, false}, {24 * time.Hour, one, false}, {24 * time.Hour, several, false},
		{23 * time.Hour, long, false},
		{time.Minute, one + " --where id=1", false}, {time.Minute, strings.Replace(one, "3h", "4h", 1), false},
	} {
		wantCode, wantSaid := exitNotDone, "is taken"
		if c.attaches {
			wantCode, wantSaid = exitDone, "Attached to 1 request"
		}
		if code, said := submit(c.after, c.line); code != wantCode || !strings.Contains(said, wantSaid) {
			t.Errorf("%s after %s: exit %d, %s", c.line, c.after, code, said)
		}
	}
}

func TestARerunSaysThatAMessagesOwnTimeHasNoEffect(t *testing.T) {
	startCheckedStack(t)
	const message = `{"id": "m", "table": "public.orders", "where": "id = 1", "observedAt": "2026-01-01T00:00:00Z"}`
	runCheck(t, exitDone, message, "submit", "--messages=-", "--wait")
	_, errs := runCheck(t, exitDone, message, "submit", "--messages=-")
	wantPrinted(t, errs, "observed-at has no effect on 1 request")
}
