package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"reflect"
	"strings"

	"golang.org/x/term"

	"github.com/backfiller/backfiller/internal/client"
)

// view is one answer of status.
type view struct {
	// value is for --json, and say for a person.
	value   any
	say     func(*program)
	warning string
	// final is true if it will not change again.
	final bool
}

// show prints what look returns. To watch is to do so again and again: in place on a terminal, and
// otherwise after each change. Ctrl-C is a proper end to that.
func (p *program) show(ctx context.Context, watch bool, look func(context.Context) (view, error)) error {
	var shown view
	step := func() (done bool, err error) {
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		defer cancel()
		v, err := look(ctx)
		switch {
		case err != nil:
			_, decided := exitCodeOf(err)
			return decided, err
		case watch && p.outIsScreen && !p.json:
			err = p.redraw(v)
		case !reflect.DeepEqual(v.value, shown.value) || v.warning != shown.warning:
			if shown.say != nil && !p.json {
				p.say("\n--- %s", timestamp(p.now()))
			}
			err = p.sayView(v)
		}
		shown = v
		return v.final, err
	}
	if !watch {
		_, err := step()
		return err
	}
	if err := client.Poll(ctx, step); ctx.Err() == nil {
		return err
	}
	return nil
}

func (p *program) sayView(v view) error {
	if v.warning != "" {
		p.note("%s", v.warning)
	}
	return p.result(v.value, func() { v.say(p) })
}

// redraw replaces the screen in one write, so that it does not flicker.
func (p *program) redraw(v view) error {
	var text strings.Builder
	offScreen := *p
	offScreen.out, offScreen.err = &text, &text
	err := offScreen.sayView(v)
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 1 && height > 3 && !v.final {
		lines = fit(lines, width-1, height-1)
	}
	_, unwritten := io.WriteString(p.out, "\x1b[H\x1b[J"+strings.Join(lines, "\n")+"\n")
	return cmp.Or(err, unwritten)
}

// fit cuts lines to a screen, so that its top does not scroll away. It keeps the last line.
func fit(lines []string, width, height int) []string {
	if len(lines) > height {
		lines = append(lines[:height-2], "…", lines[len(lines)-1])
	}
	for i, line := range lines {
		lines[i] = shorten(line, width)
	}
	return lines
}
