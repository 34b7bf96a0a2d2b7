package datastream

import (
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/schema"
)

// Description is a stream together with what a comparison needs to know of it. The worker stores
// only the Stream.
type Description struct {
	Stream
	State StreamState
	// HasErrors is true if the stream reports any. Its metrics cannot be trusted then.
	HasErrors bool
	// RecoveredAt is when it was last recovered, which may have skipped changes.
	RecoveredAt time.Time
	// Slot is the name of the replication slot that the stream reads, if its source is PostgreSQL.
	Slot string
	// Included and Excluded are the entries of the stream's lists that name columns.
	Included, Excluded []ColumnList
}

// ColumnList names some columns of a table. The table's names may be patterns.
type ColumnList struct {
	Schema, Table string
	Columns       []string
}

// Copies reports whether the stream's lists let a column through.
func (d Description) Copies(t Target, column string) bool {
	isColumn := func(listed string) bool {
		return listed == column || d.Database == schema.MySQL && strings.EqualFold(listed, column)
	}
	included, excluded := columnsOf(d.Included, t), columnsOf(d.Excluded, t)
	return (len(included) == 0 || slices.ContainsFunc(included, isColumn)) && !slices.ContainsFunc(excluded, isColumn)
}

func columnsOf(lists []ColumnList, t Target) (columns []string) {
	for _, list := range lists {
		if matcher(list.Schema)(t.Schema) && matcher(list.Table)(t.Name) {
			columns = append(columns, list.Columns...)
		}
	}
	return columns
}

// Profile is what a connection profile says of a source.
type Profile struct {
	// Engine is empty for a kind that this release does not know.
	Engine schema.Dialect
	// DatabaseName is empty if the profile names none. A MySQL profile is for a whole server.
	DatabaseName string
}
