package status

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/backfiller/backfiller/events"
)

// This file has what the command line and the page both say.

// Elapsed gives a duration's two largest units.
func Elapsed(d time.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := max(0, int64(d/time.Second)); {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm %02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh %02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd %dh", s/day, s%day/hour)
	}
}

// StandingName returns a standing in words.
func StandingName(s events.Standing) string {
	if s == events.StandingNotCovered {
		return "not covered"
	}
	return string(s)
}

// StandingNote says what there is to know of a table beside its standing.
func StandingNote(s events.TableStanding) string {
	var notes []string
	if s.Standing == events.StandingDiffer {
		notes = append(notes, fmt.Sprintf("Wrong rows: %d.", s.WrongRows))
	}
	if s.Overdue && s.Standing != events.StandingOverdue {
		notes = append(notes, "It is overdue.")
	}
	if s.Reason != "" {
		notes = append(notes, fmt.Sprintf("%s: %s.", s.Reason, s.Message))
	} else if s.Message != "" {
		notes = append(notes, s.Message)
	}
	if s.Recurring && len(s.RecurringColumns) > 0 {
		notes = append(notes, "It needs repair again and again, in "+strings.Join(s.RecurringColumns, ", ")+".")
	} else if s.Recurring {
		notes = append(notes, "It loses rows again and again.")
	}
	return strings.Join(notes, " ")
}

// ScopeName says what a pause covers. It passes the names of resources through short.
func ScopeName(s events.Scope, short func(name string) string) string {
	switch {
	case s.Source != "":
		return "source " + short(s.Source)
	case s.Table != "":
		return s.Table + " in " + short(s.Stream)
	case s.Object != "":
		return "object " + short(s.Object)
	case s.Stream != "":
		return short(s.Stream)
	default:
		return "everything"
	}
}

// ShellQuote writes text as one word of a shell's command, on one line.
func ShellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=@+,"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// Within $'…', a shell reads Go's escapes.
	quoted := strconv.QuoteToGraphic(text)
	return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
}

// CommandLine writes a command to paste into a shell.
func CommandLine(args []string) string {
	words := []string{"backfiller"}
	for _, arg := range args {
		words = append(words, ShellQuote(arg))
	}
	return strings.Join(words, " ")
}
