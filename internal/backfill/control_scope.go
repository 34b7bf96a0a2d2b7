package backfill

import (
	"cmp"
	"path"
	"strings"

	"github.com/backfiller/backfiller/internal/datastream"
)

// scope returns what a pause or a resume covers, as the message wrote it.
func (c Command) scope() Scope {
	return Scope{Source: c.Source, Stream: c.Ref.Stream, Table: c.Ref.Table, Object: c.Ref.Object}
}

// pauseID returns the ID that a message gave, or else one that writes out the scope.
func pauseID(id string, s Scope) string {
	switch {
	case id != "":
		return id
	case s.Table != "":
		return s.Stream + "/tables/" + s.Table
	case s.Object != "":
		return s.Stream + "/objects/" + path.Base(s.Object)
	case s.Source != "":
		return "sources/" + s.Source
	default:
		return cmp.Or(s.Stream, "all")
	}
}

// Holds reports whether a scope holds a table. It needs no help from Datastream, so that a
// pause stored during an outage works as written.
func (s Scope) Holds(t datastream.Target) bool {
	table := Scope{Table: t.Table, Object: t.Object}
	return (s.Source == "" || datastream.SameResource(s.Source, t.Stream.Source)) &&
		(s.Stream == "" || datastream.SameResource(s.Stream, t.Stream.Name)) &&
		(s.Table == "" && s.Object == "" || sameTable(s, table))
}

func sameScope(a, b Scope) bool {
	return datastream.SameResource(a.Source, b.Source) && datastream.SameResource(a.Stream, b.Stream) && sameTable(a, b)
}

// sameTable compares the table parts of two scopes. Letter case counts only between confirmed names.
func sameTable(a, b Scope) bool {
	if a.Object != "" && b.Object != "" {
		return path.Base(a.Object) == path.Base(b.Object) || a.Table != "" && a.Table == b.Table
	}
	return strings.EqualFold(a.Table, b.Table) && (a.Table != "" || a.Object == b.Object)
}
