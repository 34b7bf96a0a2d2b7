package cli

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/cli/console"
)

// interrupter is an output that presses Ctrl-C once it has shown a text.
type interrupter struct {
	strings.Builder
	after     string
	interrupt func()
}

func (w *interrupter) Write(text []byte) (int, error) {
	if strings.Contains(string(text), w.after) {
		w.interrupt()
	}
	return w.Builder.Write(text)
}

func TestAnInterruptSaysOnlyWhatIsTrueOfItsCommand(t *testing.T) {
	for _, c := range []struct {
		args          []string
		after, ending string
	}{
		{[]string{"submit", "--table", "public.orders", "--where", "id = 1", "--wait"}, "Sent",
			"interrupted. What was sent goes on.\n"},
		{[]string{"wait", "unknown"}, "not seen yet", "interrupted.\n"},
		{probeArgs("--yes"), "partial-backfill", "The probe leaves no job of its own running.\nbackfiller: interrupted.\n"},
	} {
		t.Run(c.args[0], func(t *testing.T) {
			startCheckedStack(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			screen := &interrupter{after: c.after, interrupt: interrupt}
			p := &program{Console: &console.Console{Out: screen, Err: screen, Now: time.Now}}
			if code := p.run(ctx, c.args); code != exitInterrupted || !strings.HasSuffix(screen.String(), c.ending) {
				t.Errorf("exit code %d after:\n%s", code, screen)
			}
		})
	}
}
