package backfill

import (
	"fmt"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// MatchTables is [datastream.MatchTables] for a message, which is refused if a pattern matches
// nothing, or if too many tables match.
func MatchTables(entries, names []string) ([]string, *Refusal) {
	tables, unmatched := datastream.MatchTables(entries, names)
	switch {
	case unmatched != "":
		return nil, &Refusal{events.ReasonTableNotFound, fmt.Sprintf("tables: the stream has no table that matches %q. "+
			"A table is written as Datastream shows it, which is usually schema.table.", unmatched)}
	case len(tables) > events.MaxTables:
		return nil, tooManyTables()
	}
	return tables, nil
}

func tooManyTables() *Refusal {
	return refusef(events.ReasonLimitExceeded, "tables: more than %d tables match, or the stream has too many to list. "+
		"Send several messages, with narrower patterns.", events.MaxTables)
}

// TableRequestID returns the ID of the request that a message with tables makes for one of them.
func TableRequestID(id, table string) string {
	whole := id + "/" + table
	if len(whole) <= events.MaxIDBytes {
		return whole
	}
	hash := "~" + Hash(id, table)
	return strings.ToValidUTF8(whole[:events.MaxIDBytes-len(hash)], "") + hash
}
