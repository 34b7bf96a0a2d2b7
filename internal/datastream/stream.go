// Package datastream describes what Datastream has: streams, tables, jobs, their names, and failed
// calls. It makes no call itself. Its types with JSON tags are stored, so the tags and the values of
// their constants must not change.
package datastream

import (
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// Ref names a table as a message wrote it. Stream is a full name; one of Table and Object,
// an object's ID, is set.
type Ref struct {
	Stream string `json:"stream,omitzero"`
	Table  string `json:"table,omitzero"`
	Object string `json:"object,omitzero"`
}

// Stream is what seldom changes about a stream.
type Stream struct {
	// Name is the full name with the project written as in Source. Datastream stores that
	// form, so Name is the same whether a message used the project's ID or its number.
	Name string `json:"name"`
	// Source is the full name of the source's connection profile.
	Source string `json:"source"`
	// Database is empty for a kind that this release does not know.
	Database schema.Dialect `json:"database,omitzero"`
	// AppendOnly is true if the destination gets a second copy of each row that is read again.
	AppendOnly bool `json:"appendOnly,omitzero"`
	// Destination is the zero value in records from before it was kept.
	Destination destination.Config `json:"destination,omitzero"`
}

// Target is a table that Datastream has confirmed.
type Target struct {
	Stream Stream `json:"stream"`
	// Object is Stream.Name + "/objects/" + the object's ID.
	Object string `json:"object"`
	// Table is the name that Datastream shows.
	Table string `json:"table"`
	// Schema and Name are the table's at its source. Format 1 has neither.
	Schema string `json:"schema,omitzero"`
	Name   string `json:"name,omitzero"`
}

// FilterTable returns what the filter compiler needs to know of a table, or nil if its kind of
// source is unknown.
func (t Target) FilterTable(columns []schema.Column) *schema.Table {
	if !t.Stream.Database.TakesFilters() {
		return nil
	}
	return &schema.Table{Dialect: t.Stream.Database, Schema: t.Schema, Name: t.Name, Columns: columns}
}

// Candidates returns the names that a table's copy may have in BigQuery: its override, or else those
// that can be derived.
func (t Target) Candidates(overrides destination.Overrides) []destination.TableID {
	if id, named := overrides.Lookup(t.Stream.Name, t.Table); named {
		return []destination.TableID{id}
	}
	return t.Stream.Destination.Candidates(t.Schema, t.Name)
}

// TablePage is a page of a stream's tables. NextToken is empty on the last.
type TablePage struct {
	Names     []string
	NextToken string
}

// StreamState says whether a stream can take a job.
type StreamState int

// The states of a stream, as far as they matter here.
const (
	// StreamNotRunning is every state that the stream can come back from, FAILED included.
	StreamNotRunning StreamState = iota
	StreamRunning
	StreamFailedPermanently
)
