package console

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/backfiller/backfiller/internal/prose"
)

// Redraw replaces the screen with what draw prints, in one write, so that it does not flicker. Unless that is to be
// shown whole, it is cut to the screen.
func (c *Console) Redraw(whole bool, draw func()) error {
	var text strings.Builder
	out, errs := c.Out, c.Err
	c.Out, c.Err = &text, &text
	draw()
	c.Out, c.Err = out, errs
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 1 && height > 3 && !whole {
		lines = fit(lines, width-1, height-1)
	}
	_, err := io.WriteString(c.Out, "\x1b[H\x1b[J"+strings.Join(lines, "\n")+"\n")
	return err
}

// fit cuts lines to a screen, so that its top does not scroll away. It keeps the last line.
func fit(lines []string, width, height int) []string {
	if len(lines) > height {
		lines = append(lines[:height-2], "…", lines[len(lines)-1])
	}
	for i, line := range lines {
		lines[i] = prose.Shorten(line, width)
	}
	return lines
}
