// Package schema is the one model of a table: its dialect, its columns, their types, and the
// canonical form in which values are compared. It also knows what Datastream writes for each type.
//
// To add a type or a dialect, name it in types.go. The filter, verification and the comparison all
// go by the [Kind] that is given there.
package schema

import (
	"cmp"
	"slices"
)

// Dialect is a kind of database. Its values are stored, so they must not change.
type Dialect string

// The sources that take a partial backfill.
const (
	PostgreSQL Dialect = "postgresql"
	MySQL      Dialect = "mysql"
	Oracle     Dialect = "oracle"
	SQLServer  Dialect = "sqlserver"
	Spanner    Dialect = "spanner"
)

// The sources that take none.
const (
	Salesforce Dialect = "salesforce"
	MongoDB    Dialect = "mongodb"
)

// The databases that only a comparison reads.
const (
	BigQuery Dialect = "bigquery"
	SQLite   Dialect = "sqlite"
)

var titles = map[Dialect]string{
	PostgreSQL: "PostgreSQL", MySQL: "MySQL", Oracle: "Oracle", SQLServer: "SQL Server", Spanner: "Spanner",
	Salesforce: "Salesforce", MongoDB: "MongoDB", BigQuery: "BigQuery", SQLite: "SQLite",
}

// Title returns the product's name.
func (d Dialect) Title() string { return cmp.Or(titles[d], "an unknown kind of database") }

// TakesFilters reports whether a source is one of those that have partial backfill.
func (d Dialect) TakesFilters() bool {
	return slices.Contains([]Dialect{PostgreSQL, MySQL, Oracle, SQLServer, Spanner}, d)
}

// Streamed returns the dialect that a stream of such a source has. Only the emulator streams a
// SQLite file, which passes for PostgreSQL there.
func (d Dialect) Streamed() Dialect {
	if d == SQLite {
		return PostgreSQL
	}
	return d
}

// EscapesByBackslash reports whether the database reads a backslash in a string as an escape.
func (d Dialect) EscapesByBackslash() bool { return d == MySQL || d == Spanner }

// Table describes a table.
type Table struct {
	Dialect Dialect
	// Schema is the database on MySQL, and the project and dataset on BigQuery. It may be empty on Spanner.
	Schema, Name string
	// Columns is empty if they could not be learnt. The dialect's rules for names still apply then.
	Columns []Column
}

// Column describes a column. It is stored.
type Column struct {
	// Name and Type are as the database's catalogue, or Datastream's discovery, gives them.
	Name string `json:"name"`
	Type string `json:"type,omitzero"`
	// Length, Precision and Scale are 0 if they are not given.
	Length    int `json:"length,omitzero"`
	Precision int `json:"precision,omitzero"`
	Scale     int `json:"scale,omitzero"`
	// Key is true for a column of the primary key.
	Key bool `json:"key,omitzero"`
}
