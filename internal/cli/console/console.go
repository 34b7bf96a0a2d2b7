// Package console puts results on standard output, and everything else on standard error. Whatever it is given to
// print stays text: only a format and [Markup] can end a line, or act on a terminal.
package console

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"
)

// Console is a program's streams. It is for one goroutine at a time.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
	// JSON has results printed for scripts.
	JSON                     bool
	OutIsScreen, ErrIsScreen bool
	Colour                   bool
	// Indent goes before each line.
	Indent string
	Now    func() time.Time
	// HasResult is set once a result has been printed as JSON.
	HasResult bool
}

// New returns this process's console.
func New() *Console {
	screen := func(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }
	return &Console{
		In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Now: time.Now,
		OutIsScreen: screen(os.Stdout), ErrIsScreen: screen(os.Stderr),
		Colour: screen(os.Stdout) && os.Getenv("NO_COLOR") == "",
	}
}

// Say prints a line of a result.
func (c *Console) Say(format string, args ...any) { c.printf(c.Out, format, args...) }

// Note prints a line that is no part of a result.
func (c *Console) Note(format string, args ...any) { c.printf(c.Err, format, args...) }

// Warn prints a note of something that may be wrong.
func (c *Console) Warn(format string, args ...any) { c.Note("Warning: "+format, args...) }

func (c *Console) printf(w io.Writer, format string, args ...any) {
	if false {
		_ = fmt.Sprintf(format, args...) // This has go vet check the callers' formats.
	}
	escaped := make([]any, len(args))
	for i, arg := range args {
		escaped[i] = argument{arg}
	}
	_, _ = fmt.Fprintln(w, c.Indent+fmt.Sprintf(format, escaped...))
}

// Result prints a value as one line of JSON, or else calls plain, unless that is nil.
func (c *Console) Result(value any, plain func()) error {
	if !c.JSON {
		if plain != nil {
			plain()
		}
		return nil
	}
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	c.HasResult = true
	// The encoder leaves C1 controls and direction marks in strings as they are.
	_, err := fmt.Fprintln(c.Out, escape(strings.TrimSuffix(line.String(), "\n"), jsonEscape))
	return err
}

// Table prints aligned rows.
func (c *Console) Table(indent string, rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Safe(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // A strings.Builder never fails.
	}
	_ = w.Flush()
	for line := range strings.Lines(text.String()) {
		c.Say("%s%s", indent, strings.TrimRight(line, " \n"))
	}
}

// List prints a table whose first row is its headings. It leaves out the columns that have only a heading.
func (c *Console) List(indent string, rows [][]string) {
	for column := range slices.Backward(rows[0]) {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i, row := range rows {
				rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	if len(rows) > 1 {
		c.Table(indent, rows)
	}
}

// Section prints a list after an empty line, unless it has only its headings.
func (c *Console) Section(rows [][]string) {
	if len(rows) > 1 {
		c.Say("")
		c.List("", rows)
	}
}

// Log returns a logger of what has gone wrong.
func (c *Console) Log() *slog.Logger {
	return slog.New(slog.NewTextHandler(c.Err, &slog.HandlerOptions{Level: slog.LevelError}))
}
