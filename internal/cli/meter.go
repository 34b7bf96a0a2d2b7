package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const barWidth = 24

// meter shows progress on standard error: a bar on a terminal, and otherwise a line for each change.
type meter struct {
	*console
	now   func() time.Time
	began time.Time
	last  string
	// The pace is measured from first to latest. It starts anew whenever the total changes.
	first, latest reading
}

// reading is when a meter first showed some progress.
type reading struct {
	at          time.Time
	done, total int
}

func (p *program) meter() *meter { return &meter{console: &p.console, now: p.now, began: p.now()} }

func (m *meter) show(done, total int, text string) {
	text = safe(text)
	if m.errIsScreen {
		filled := barWidth * min(done, total) / max(total, 1)
		line := []rune(strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " " +
			m.times(done, total) + "  " + text)
		// A line that wraps cannot be redrawn.
		if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
			line = line[:min(len(line), width-1)]
		}
		_, _ = fmt.Fprintf(m.err, "\r%s\x1b[K", string(line))
	} else if text != m.last {
		m.note("%s", text)
	}
	m.last = text
}

// times gives the time so far and, once this meter has seen some progress, an estimate of the rest.
func (m *meter) times(done, total int) string {
	now := reading{m.now(), done, total}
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

func (m *meter) clear() {
	if m.errIsScreen && m.last != "" {
		_, _ = fmt.Fprint(m.err, "\r\x1b[K")
	}
}
