package cli

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/backfiller/backfiller/internal/cli/console"
)

func TestWatchingRedrawsATerminalAndGivesAPipeEachChange(t *testing.T) {
	for name, c := range map[string]struct {
		console console.Console
		want    string
	}{
		"terminal": {console.Console{OutIsScreen: true}, "\x1b[H\x1b[Ja\n\x1b[H\x1b[Ja\n\x1b[H\x1b[Jb\n"},
		"pipe":     {console.Console{}, "a\n\n--- 2000-01-01T00:00:00Z\nb\n"},
		"JSON":     {console.Console{OutIsScreen: true, JSON: true}, "\"a\"\n\"b\"\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var shown strings.Builder
			p, looks := quietProgram(&shown), []string{"a", "a", "b"}
			p.OutIsScreen, p.JSON = c.console.OutIsScreen, c.console.JSON
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			err := p.show(ctx, true, func(context.Context) (view, error) {
				text := looks[0]
				looks = looks[1:]
				if len(looks) == 0 {
					interrupt()
				}
				return view{value: text, say: func() { p.Say("%s", text) }}, nil
			})
			if err != nil || shown.String() != c.want {
				t.Errorf("%s: got %q, %v", name, &shown, err)
			}
		})
	}
}
