// Package deletes writes a BigQuery script that removes the rows which only the destination has.
// The script is for a person to review and run. Backfiller never runs it.
package deletes

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
)

// Table holds the keys of the rows to delete from one table.
type Table struct {
	// Name is the source's table, such as public.orders, and Columns are those of its key.
	Name    string
	Columns []string
	// Types are those of the copy's key columns, as far as they are known. A value of a known type
	// is text, in any form that package compare allows for the type.
	Types []destination.Type
	// Count is the number of Keys, which are ranged over once, and not at all if it is 0.
	Count int64
	Keys  iter.Seq2[[]events.Value, error]
	// Target is its copy. If that is not known, the script has a name for the reader to complete.
	Target destination.TableID
	// UpTo is the latest source_timestamp that a row may have. One that has been written since stays.
	UpTo   int64
	Origin Origin
	// Warning is for whoever reviews the script, even if Count is 0. It is not quoted, so it must hold no text of a
	// user's.
	Warning string
}

// Origin says where and when the rows were seen to be extra, as far as that is known.
type Origin struct {
	// Source has no password.
	Source, Stream string
	At             time.Time
}

// stampError is how much earlier than its write a row can be stamped. MySQL's stamps are in whole seconds.
const stampError = 2 * time.Second

// Before returns the [Table.UpTo] that spares every row which was written at or after a time.
func Before(t time.Time) int64 { return t.Add(-stampError).UnixMilli() }

// TableOf returns a Table for keys that are in memory.
func TableOf(name string, keys events.Keys, target destination.TableID) Table {
	all := func(yield func([]events.Value, error) bool) {
		for _, key := range keys.Values {
			if !yield(key, nil) {
				return
			}
		}
	}
	return Table{Name: name, Columns: keys.Columns, Count: int64(len(keys.Values)), Keys: all, Target: target}
}

//go:embed steps.txt
var steps string

// keyTypeHint is the line of steps that is of no use where the types are known.
const keyTypeHint = "--    If BigQuery cannot compare a key's type, cast it, or give submit or plan --key-type.\n"

const (
	// maxListBytes keeps a statement well below the 1 MB that BigQuery takes.
	maxListBytes = 500_000
	// maxOpenLists bounds the memory for keys that have their NULLs in many different places.
	maxOpenLists = 64
)

// WriteFile replaces a file with the script. The earlier file goes even if there is nothing to
// delete, or if writing fails, so that nobody runs it by mistake. Every name and key in the script
// is quoted, in its comments too.
func WriteFile(path string, tables []Table) error {
	if err := replaceFile(path, func(w io.Writer) error { return writeScript(w, tables) }); err != nil {
		return fmt.Errorf("writing the script of deletes to %s: %w", path, err)
	}
	return nil
}

func writeScript(w io.Writer, tables []Table) error {
	script := bufio.NewWriter(w) // It keeps its first error for Flush.
	nothing := "-- The report has no row that is only in the target, so there is nothing to delete.\n"
	for _, t := range tables {
		if t.Warning != "" {
			fmt.Fprintf(script, "-- Warning for the source table %s: %s\n", destination.QuoteText(t.Name), t.Warning)
			nothing = "-- This script deletes nothing.\n"
		}
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return t.Count == 0 })
	if len(tables) == 0 {
		fmt.Fprint(script, nothing)
		return script.Flush()
	}
	before, after, _ := strings.Cut(steps, "\nSTATEMENTS\n")
	if !slices.ContainsFunc(tables, func(t Table) bool { return len(t.Types) == 0 }) {
		before = strings.Replace(before, keyTypeHint, "", 1)
	}
	fmt.Fprint(script, before)
	for _, t := range tables {
		if err := t.write(script); err != nil {
			return fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	fmt.Fprint(script, after)
	return script.Flush()
}

func (t Table) write(script io.Writer) error {
	fmt.Fprintf(script, "\n-- Source table %s. Keys: %d.\n", destination.QuoteText(t.Name), t.Count)
	t.Origin.write(script)
	target := t.Target
	if target == (destination.TableID{}) {
		fmt.Fprintln(script,
			"-- Fill in PROJECT and DATASET. If each schema has its own dataset, take the schema off the table's name.")
		schema, name, qualified := strings.Cut(t.Name, ".")
		if !qualified {
			schema, name = "", t.Name
		}
		target = destination.Config{Kind: destination.KindBigQuery, Project: "PROJECT",
			Dataset: "DATASET"}.Candidates(schema, name)[0]
	}
	s := statements{
		script: script, table: destination.QuoteName(target.String()), upTo: t.UpTo, lists: map[string][]byte{},
	}
	var n int64
	for key, err := range t.Keys {
		if err != nil {
			return err
		}
		n++
		test, item, err := t.match(key)
		if err != nil {
			return fmt.Errorf("key %d: %w", n, err)
		}
		s.add(test, item)
	}
	if n != t.Count {
		return fmt.Errorf("it has %d keys, where %d were expected", n, t.Count)
	}
	s.endAll()
	return nil
}

func (o Origin) write(script io.Writer) {
	if o.Source != "" {
		fmt.Fprintf(script, "-- Source: %s\n", destination.QuoteText(o.Source))
	}
	if o.Stream != "" {
		fmt.Fprintf(script, "-- Stream: %s\n", destination.QuoteText(o.Stream))
	}
	fmt.Fprintf(script, "-- Compared at: %s\n", o.At.UTC().Format(time.RFC3339))
}

// statements gathers one table's keys, and writes each statement as soon as it is full.
type statements struct {
	script io.Writer
	table  string
	upTo   int64
	// NULL equals nothing, so lists has the keys by the test that their NULLs call for.
	lists map[string][]byte
}

func (s *statements) add(test, item string) {
	list := s.lists[test]
	if len(list) > 0 {
		list = append(list, ",\n  "...)
	}
	s.lists[test] = append(list, item...)
	switch {
	case len(s.lists[test]) >= maxListBytes:
		s.end(test)
	case len(s.lists) > maxOpenLists:
		s.endAll()
	}
}

func (s *statements) end(test string) {
	fmt.Fprintf(s.script, "DELETE FROM %s AS t WHERE %s", s.table, test)
	if list := s.lists[test]; len(list) > 0 { // A key of NULLs alone needs none.
		fmt.Fprintf(s.script, " IN (\n  %s\n)", list)
	}
	fmt.Fprintf(s.script, " AND IFNULL(t.%s.source_timestamp, 0) <= %d;\n", destination.MetadataColumn, s.upTo)
	delete(s.lists, test)
}

func (s *statements) endAll() {
	for _, test := range slices.Sorted(maps.Keys(s.lists)) {
		s.end(test)
	}
}

// match returns the condition for a key up to its IN, and the key's item in the list.
func (t Table) match(key []events.Value) (test, item string, err error) {
	if len(key) == 0 || len(key) != len(t.Columns) {
		return "", "", fmt.Errorf("it has %d values for %d columns", len(key), len(t.Columns))
	}
	var tests, names, literals []string
	for i, v := range key {
		name := "t." + destination.QuoteName(destination.ColumnName(filter.ReadName(t.Columns[i])))
		if v.Kind() == events.KindNull {
			tests = append(tests, name+" IS NULL")
			continue
		}
		var typ destination.Type
		if i < len(t.Types) {
			typ = t.Types[i]
		}
		sql, err := literal(v, typ)
		if err != nil {
			return "", "", err
		}
		names, literals = append(names, name), append(literals, sql)
	}
	if len(names) > 0 {
		tests = append(tests, tuple(names))
	}
	return strings.Join(tests, " AND "), tuple(literals), nil
}

func tuple(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return "(" + strings.Join(items, ", ") + ")"
}
