package console

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const barWidth = 24

// Meter shows progress on standard error: a bar on a terminal, and otherwise a line for each change.
type Meter struct {
	console *Console
	began   time.Time
	last    string
	// The pace is measured from first to latest. It starts anew whenever the total changes.
	first, latest reading
}

// reading is when a meter first showed some progress.
type reading struct {
	at          time.Time
	done, total int
}

// Meter starts a meter, which must be cleared before anything else is printed.
func (c *Console) Meter() *Meter { return &Meter{console: c, began: c.Now()} }

// Show says how much is done.
func (m *Meter) Show(done, total int, text string) {
	text = Safe(text)
	if m.console.ErrIsScreen {
		filled := barWidth * min(done, total) / max(total, 1)
		line := []rune(strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " " +
			m.Times(done, total) + "  " + text)
		// A line that wraps cannot be redrawn.
		if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
			line = line[:min(len(line), width-1)]
		}
		_, _ = fmt.Fprintf(m.console.Err, "\r%s\x1b[K", string(line))
	} else if text != m.last {
		m.console.Note("%s", text)
	}
	m.last = text
}

// Times gives the time so far and, once this meter has seen some progress, an estimate of the rest.
func (m *Meter) Times(done, total int) string {
	now := reading{m.console.Now(), done, total}
	if total != m.first.total {
		m.first, m.latest = now, now
	} else if done != m.latest.done {
		m.latest = now
	}
	text := now.at.Sub(m.began).Round(time.Second).String()
	if seen := done - m.first.done; seen > 0 && done < total { // No pace tells how long a verification takes.
		each := m.latest.at.Sub(m.first.at) / time.Duration(seen)
		// A part that is overdue makes the estimate stand still, and not run down to nothing.
		left := each*time.Duration(total-done) - min(each, now.at.Sub(m.latest.at))
		text += ", about " + max(left, time.Second).Round(time.Second).String() + " left"
	}
	return text
}

// Clear takes the bar off a terminal.
func (m *Meter) Clear() {
	if m.console.ErrIsScreen && m.last != "" {
		_, _ = fmt.Fprint(m.console.Err, "\r\x1b[K")
	}
}
