package cli

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func TestWatchingRedrawsATerminalAndGivesAPipeEachChange(t *testing.T) {
	for name, c := range map[string]struct {
		console console
		want    string
	}{
		"terminal": {console{outIsScreen: true}, "\x1b[H\x1b[Ja\n\x1b[H\x1b[Ja\n\x1b[H\x1b[Jb\n"},
		"pipe":     {console{}, "a\n\n--- 2000-01-01T00:00:00Z\nb\n"},
		"JSON":     {console{outIsScreen: true, json: true}, "\"a\"\n\"b\"\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var shown strings.Builder
			p, looks := quietProgram(&shown), []string{"a", "a", "b"}
			p.outIsScreen, p.json = c.console.outIsScreen, c.console.json
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			err := p.show(ctx, true, func(context.Context) (view, error) {
				text := looks[0]
				looks = looks[1:]
				if len(looks) == 0 {
					interrupt()
				}
				return view{value: text, say: func(p *program) { p.say("%s", text) }}, nil
			})
			if err != nil || shown.String() != c.want {
				t.Errorf("%s: got %q, %v", name, &shown, err)
			}
		})
	}
}

func TestAViewThatIsTooLargeKeepsItsFirstAndLastLines(t *testing.T) {
	if got, want := fit([]string{"héadline", "b", "c", "d", "last"}, 5, 4),
		[]string{"héad…", "b", "…", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
