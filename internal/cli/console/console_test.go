package console

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOnlyAFormatAndMarkupCanActOnATerminal(t *testing.T) {
	var screen strings.Builder
	c := Console{Out: &screen, Err: &screen, Colour: true}
	c.Say("%s %s\n%-3s|%q", c.Paint(Red, "a\n"), "\x1b[2J\u202e\x1b[31m\n", "é", "\n")
	c.Warn("%v, %s", errors.New("\u009b\na"), Lines("one\r\nbackfiller: two"))
	want := "\x1b[31m" + `a\n` + "\x1b[0m" + ` \x1b[2J\u202e\x1b[31m\n` + "\n" + `é  |"\n"` + "\n" +
		`Warning: \u009b\na, one\r` + "\n  backfiller: two\n"
	if screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}

func TestATerminalGetsABarThatIsRedrawnAndCleared(t *testing.T) {
	var screen strings.Builder
	now := time.Now()
	m := (&Console{Err: &screen, ErrIsScreen: true, Now: func() time.Time { return now }}).Meter()
	m.Show(1, 4, "a") // That part was done before, so it tells nothing of the pace.
	now = now.Add(90 * time.Second)
	m.Show(2, 4, "b")
	m.Clear()
	if want := "\r██████░░░░░░░░░░░░░░░░░░ 0s  a\x1b[K\r████████████░░░░░░░░░░░░ 1m30s, " +
		"about 3m0s left  b\x1b[K\r\x1b[K"; screen.String() != want {
		t.Errorf("drew %q, want %q", &screen, want)
	}
}

func TestAViewThatIsTooLargeKeepsItsFirstAndLastLines(t *testing.T) {
	if got, want := fit([]string{"héadline", "b", "c", "d", "last"}, 5, 4),
		[]string{"héad…", "b", "…", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
