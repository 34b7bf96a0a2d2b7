// Package selection makes checked requests of what a command line says about tables and rows, in flags and in a file.
// It prints nothing, and every error is a mistake in that input.
package selection

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Format is a kind of file, by the name of its flag.
type Format string

// The formats.
const (
	Keys     Format = "keys"
	Diff     Format = "diff"
	DVT      Format = "dvt"
	Reladiff Format = "reladiff"
	Messages Format = "messages"
)

// Flags is what the flags say.
type Flags struct {
	// Message has the flags that stand for its fields. Its range is in Span, and its ID is the submission's.
	events.Message
	Span events.Range

	// File is "-" for standard input. It has no Format if there is none.
	File   string
	Format Format
	// These say how to read a report. They are as they were typed.
	KeyColumns, KeyTypes, RunIDs []string
	KeepSpaces, Insist           bool
	MaxRepairPercent             float64
	// Deletes is the script to write.
	Deletes string
}

// Tidy checks the flags, and tells one table or column from several, which a message has other fields for.
func (f *Flags) Tidy() error {
	if !(f.MaxRepairPercent >= 0 && f.MaxRepairPercent <= 100) { // NaN is neither.
		return errors.New("--max-repair-percent must be from 0 to 100")
	}
	if f.Deletes == "-" {
		return errors.New("--deletes takes the name of a file, so that the script can be reviewed")
	}
	f.Tables = Distinct(f.Tables)
	if len(f.Tables) == 1 && !datastream.IsPattern(f.Tables[0]) {
		f.Table, f.Tables = f.Tables[0], nil
	}
	if len(f.Tables) > 0 && f.reportNamesTables() {
		return errors.New("with --diff or --dvt, --table picks one table of the report. Leave it out to repair them all")
	}
	if len(f.Tables) > 0 && f.Object != "" {
		return errors.New("--table and --object both name the table: give one of them")
	}
	return f.splitColumns()
}

func (f *Flags) splitColumns() (err error) {
	var columns []string
	for _, text := range f.RangeColumns {
		names := []string{text}
		if strings.Contains(text, ",") {
			names, err = importer.ParseKeyColumns(text)
		}
		if err != nil {
			return fmt.Errorf(
				"--column is %q: write names with commas between them, and double quotes around one that holds a comma", text)
		}
		columns = append(columns, names...)
	}
	f.RangeColumns = Distinct(columns)
	if len(f.RangeColumns) == 1 {
		f.Span.Column, f.RangeColumns = f.RangeColumns[0], nil
	}
	return nil
}

// Names returns what --table said.
func (f *Flags) Names() []string {
	if f.Table != "" {
		return []string{f.Table}
	}
	return f.Tables
}

// reportNamesTables reports whether the file says which table each key belongs to.
func (f *Flags) reportNamesTables() bool { return f.Format == Diff || f.Format == DVT }

// Distinct leaves out repeats, and keeps the order.
func Distinct(texts []string) (kept []string) {
	for _, text := range texts {
		if !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}

// Defaults is what a message gets if neither it nor a flag says otherwise.
type Defaults struct{ Project, Stream, Location, RequestedBy string }

// Complete gives a message the defaults that it lacks. They never go beside a full name, which they might contradict.
func (d Defaults) Complete(m events.Message) events.Message {
	m.RequestedBy = cmp.Or(m.RequestedBy, d.RequestedBy)
	if m.RetryOf != "" {
		return m
	}
	if !strings.Contains(m.Object, "/") && namesTable(m) {
		m.Stream = cmp.Or(m.Stream, d.Stream)
	}
	if m.Stream != "" && !strings.Contains(m.Stream+m.Object, "/") {
		m.Location, m.Project = cmp.Or(m.Location, d.Location), cmp.Or(m.Project, d.Project)
	}
	return m
}

// namesTable reports whether a message says which table or tables it is for, in any way.
func namesTable(m events.Message) bool {
	return m.Table != "" || m.Object != "" || len(m.Tables) > 0 || m.RetryOf != ""
}
