// Package compare finds the rows in which a table and its copy differ, while both are being written.
package compare

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
)

// Reader reads one table: a source, or its copy. It never writes.
type Reader interface {
	Table() Table
	// Read calls emit for the rows that a query selects, in any order, and stops at its first error.
	// Without q.Keys, it gives no row twice. It may give more rows than were asked for, but never fewer.
	Read(ctx context.Context, q Query, emit func(Row) error) error
}

// ErrNoTable is wrapped by the error of opening a table that does not exist.
var ErrNoTable = errors.New("no such table")

// Query selects rows by a condition, or else by their keys. With neither, it selects all.
type Query struct {
	// Source is the table whose column names Where uses. Its Key is that of the comparison.
	Source Table
	// Fields are the columns to read. The first len(Source.Key) of them are the key.
	Fields []Field
	// Where has its timestamps in UTC: with the offset +00:00 if their column has a zone, and otherwise without.
	Where filter.Condition
	Keys  *Keys
}

// Field is one of the reader's own columns, and what its values are compared as.
type Field struct {
	Column
	As Kind
}

// Keys are the keys of the rows to read, each once, and spelt as in a message for the source.
type Keys struct {
	Count int64
	// All may be ranged over more than once. Its slices are the caller's to keep.
	All iter.Seq2[[]events.Value, error]
}

// Row is valid only until emit returns.
type Row struct {
	// Values has each field as text, in a spelling that the column's Kind describes. NULL is nil.
	Values [][]byte
	// Version changes whenever the row is written, even back to earlier values. Only a read by
	// keys has it, and only in a database that keeps one.
	Version []byte
}

// Table describes a table.
type Table struct {
	// Schema is the database on MySQL, and the project and dataset on BigQuery.
	Schema, Name string
	Engine       Engine
	// Columns leaves out Datastream's metadata.
	Columns []Column
	// Key names the columns that tell rows apart, if the catalogue knows any.
	Key []string
	// Rows is an estimate, and 0 if there is none.
	Rows int64
	// Staleness is how far behind its own changes the table may be shown.
	Staleness time.Duration
}

func (t Table) String() string { return t.Schema + "." + t.Name }

// Engine is a kind of database.
type Engine string

// The engines.
const (
	PostgreSQL Engine = "PostgreSQL"
	MySQL      Engine = "MySQL"
	SQLite     Engine = "SQLite"
	BigQuery   Engine = "BigQuery"
)

// Column describes a column.
type Column struct {
	// Type is as the catalogue spells it.
	Name, Type string
	Kind       Kind
	// Zoned is true for a timestamp that is an instant.
	Zoned bool
}

// Column finds the column that has a source column's name: exactly, or else in another letter case,
// or else as Datastream would write it.
func (t Table) Column(name string) (Column, bool) {
	for _, fits := range []func(string) bool{
		func(own string) bool { return own == name },
		func(own string) bool { return strings.EqualFold(own, name) },
		func(own string) bool { return strings.EqualFold(own, destination.ColumnName(name)) },
	} {
		for _, c := range t.Columns {
			if fits(c.Name) {
				return c, true
			}
		}
	}
	return Column{}, false
}

// ForFilter describes a source as Datastream's discovery would. SQLite passes for PostgreSQL, as it
// does in the emulator.
func (t Table) ForFilter() *filter.Table {
	table := &filter.Table{Dialect: filter.PostgreSQL, Schema: t.Schema, Name: t.Name}
	if t.Engine == MySQL {
		table.Dialect = filter.MySQL
	}
	for _, c := range t.Columns {
		table.Columns = append(table.Columns, filter.Column{Name: c.Name, Type: c.Type, Key: slices.Contains(t.Key, c.Name)})
	}
	return table
}

// KeyColumns returns the key's names as a message writes them.
func (t Table) KeyColumns() []string {
	names := make([]string, len(t.Key))
	for i, name := range t.Key {
		names[i] = filter.WriteName(name)
	}
	return names
}
