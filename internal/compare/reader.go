package compare

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// Reader reads one table: a source, or its copy. It never writes.
type Reader interface {
	Table() Table
	// Refresh describes the table anew, since it may have gained a column.
	Refresh(ctx context.Context) error
	// Read calls emit for the rows that a query selects, in any order, and stops at its first error.
	// Without q.Keys, it gives no row twice. It may give more rows than were asked for, but never fewer.
	Read(ctx context.Context, q Query, emit func(Row) error) error
}

// Query selects rows by a condition, or else by their keys. With neither, it selects all.
type Query struct {
	// Source is the table whose column names Where uses.
	Source Table
	// Fields are the columns to read, and Key counts those at their start that tell rows apart. If there are
	// none, Keys only says that this is a second look, and a copy gives every change of its rows.
	Fields []Field
	Key    int
	// Identity is the source's own key, if that is not the Key. A copy that keeps every version of a
	// row tells by it which versions belong together.
	Identity []Field
	// Where has its timestamps in UTC: with the offset +00:00 if their column has a zone, and otherwise without.
	Where filter.Condition
	Keys  *Keys
	// Hold, unless it is nil, is called before each statement, while no transaction is open. It may block.
	Hold func(context.Context) error

	// Range and Reached are for a scan of a [Source], of which several may then run at once. Reached, unless it is
	// nil, is called between statements, when just the rows up to a cursor have been given. Its error ends the read.
	Range   Range
	Reached func(Cursor) error
}

// Range is a stretch of a table, in the order of its reader. The zero Range is all of it. It is stored.
type Range struct {
	After Cursor `json:"after,omitzero"`
	UpTo  Cursor `json:"upTo,omitzero"`
}

// Cursor is a place in a table, which only its reader can interpret.
type Cursor struct {
	// Order names the columns that have the Values.
	Order  []string `json:"order"`
	Values [][]byte `json:"values"`
}

// IsZero reports whether there is no cursor.
func (c Cursor) IsZero() bool { return len(c.Values) == 0 }

// Field is one of the reader's own columns, and what its values are compared as.
type Field struct {
	Column
	As schema.Kind
}

// Keys are the keys of the rows to read, each once, and written as in a message for the source.
type Keys struct {
	Count int64
	// All may be ranged over more than once. Its slices are the caller's to keep.
	All iter.Seq2[[]events.Value, error]
}

// Slice returns up to count of the keys, from the first'th on.
func (k Keys) Slice(first, count int64) *Keys {
	return &Keys{Count: min(count, k.Count-first), All: func(yield func([]events.Value, error) bool) {
		seen := int64(0)
		for key, err := range k.All {
			seen++
			if seen > first+count || (seen > first || err != nil) && !yield(key, err) {
				return
			}
		}
	}}
}

// MaxNullKeys is how many rows with a NULL in their key a table may have. A reader may stop after one more.
const MaxNullKeys = 1000

// Row is valid only until emit returns.
type Row struct {
	// Values has each field as text, in a form that the column's kind describes. NULL is nil.
	Values [][]byte
	// Version changes whenever the row is written, even back to earlier values. Only a read by
	// keys has it, and only in a database that keeps one.
	Version []byte
	// Stamp is the row's source_timestamp, in a read by keys of a table that is Stamped.
	Stamp int64
	// Retracts is true for a change that takes an equal row away.
	Retracts bool
}

// Table describes a table.
type Table struct {
	Dialect schema.Dialect
	// Schema is the database on MySQL, and the project and dataset on BigQuery.
	Schema, Name string
	// Columns leaves out Datastream's metadata.
	Columns []Column
	// Key names the columns that tell rows apart, if the catalogue knows any.
	Key []string
	// Indexed has the columns that lead an index, those that are unique first.
	Indexed []IndexedColumn
	// Rows is an estimate, and 0 if there is none.
	Rows int64
	// Stamped is true for a table that Datastream writes in BigQuery.
	Stamped bool
	// KeepsOldRows is true for a copy without a key that does not tell an update from an insert.
	KeepsOldRows bool
	// Staleness is how far behind its own changes the table may be shown.
	Staleness time.Duration
}

func (t Table) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// Column describes a column.
type Column struct {
	Name string
	Type schema.Type
	// Generated is true if the source computes the column, and does not log its changes.
	Generated bool
	// NeedsCast is true if the source cannot compare the column with a bare literal, as a filter does.
	NeedsCast bool
}

// IndexedColumn is a column by which the source can find rows quickly.
type IndexedColumn struct {
	Name   string
	Unique bool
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

// ForFilter describes a source as Datastream's discovery would.
func (t Table) ForFilter() *schema.Table {
	table := &schema.Table{Dialect: t.Dialect.Streamed(), Schema: t.Schema, Name: t.Name}
	for _, c := range t.Columns {
		table.Columns = append(table.Columns, schema.Column{
			Name: c.Name, Type: c.Type.Name, Key: slices.Contains(t.Key, c.Name),
		})
	}
	return table
}
