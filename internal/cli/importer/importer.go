// Package importer reads the keys of rows to repair from key files and from the reports of
// backfiller diff, DVT and reladiff.
//
// Input is streamed. What is ambiguous or damaged is refused with its line, its cause and
// the fix; what is merely doubtful is read as it stands, with a warning. Errors and warnings
// quote the file's text, so they are safe to print, and they may show key values.
package importer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
)

// Bounds on one input.
const (
	maxLineBytes = 4 << 20 // also bounds a record of several lines, and one JSON value
	maxColumns   = 4096
	maxTables    = 10_000 // as many as a stream can have
	maxKeys      = 10_000_000
	maxKeyBytes  = 1 << 30
	maxWarnings  = 50
	maxQuoted    = 12 // names in one message
)

// Options are the command line's flags that say how to read a file.
type Options struct {
	// KeyColumns picks columns of the file, or names those of a file without a header.
	// The result has this order and these names, double quotes included.
	KeyColumns []string
	KeyTypes   KeyTypes
	// KeepSpaces makes the spaces around an unquoted cell of a key file part of the key.
	KeepSpaces bool
	// Table picks one table of a report by diff or DVT. It may add or leave out a schema, or change the case.
	Table string
	// RunIDs pick runs of a DVT report.
	RunIDs []string
	// Insist takes rows that diff suspects of differing only in representation.
	Insist bool
}

// Table holds one table's keys, each once, in the order of their first appearance.
type Table struct {
	// Name is the source table, if the file names it.
	Name string
	// Keys are the rows to repair. There are none if all the faults are in TargetOnly.
	Keys events.Keys
	// TargetOnly are rows that the source lacks, which no backfill can repair.
	TargetOnly events.Keys
	// ObservedAt is when the rows were seen to be wrong, if the file says so.
	ObservedAt time.Time
	// StartedAt is when a validator began, if all its rows say so.
	StartedAt time.Time
	// Compared is what diff said of the table, if the file has its summary. Of several runs, it has the
	// largest size, and the earliest DeleteUpTo, unless one that found extra rows had none.
	Compared *events.Comparison
}

// Report is what a file asks for. It leaves out tables in which nothing failed.
type Report struct {
	Tables   []Table
	Warnings []string
}

var errEmpty = errors.New("the file is empty: check that the command that wrote it succeeded")

// atLine says where err happened. It keeps nil.
func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// quote makes users' text short, and safe in a terminal.
func quote(s string) string {
	const longest = 60
	if runes := []rune(s); len(runes) > longest {
		return strconv.Quote(string(runes[:longest])) + "..."
	}
	return strconv.Quote(s)
}

// someNames keeps the first few different names: enough for quoteAll to show that there are more.
type someNames []string

func (s *someNames) add(name string) {
	if len(*s) <= maxQuoted && !slices.Contains(*s, name) {
		*s = append(*s, strings.Clone(name))
	}
}

func quoteAll(texts []string) string {
	var quoted []string
	for _, s := range texts[:min(len(texts), maxQuoted)] {
		quoted = append(quoted, quote(s))
	}
	if len(texts) > maxQuoted {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}
