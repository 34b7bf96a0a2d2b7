package message

import (
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// replaces lists, for a field, those that it stands in for or rules out.
var replaces = []struct {
	field  string
	others []string
	advice string
}{
	{
		"retryOf", []string{
			"stream", "location", "project", "table", "object", "tables", "where", "keys", "range", "rangeColumns",
		},
		"a retry has the table and the rows of the request that it names",
	},
	{"tables", []string{"table", "object"}, "give one of them"},
	{"tables", []string{"batch", "batchSize"}, "the message's id names its batch, which has a request for each table"},
}

// checkTogether refuses fields that contradict each other, or that lack one which they depend on.
func checkTogether(m events.Message, present []string) *refusal {
	for _, rule := range replaces {
		for _, other := range rule.others {
			if slices.Contains(present, rule.field) && slices.Contains(present, other) {
				return invalid("%s does not go with %s: %s", other, rule.field, rule.advice)
			}
		}
	}
	switch {
	case m.RetryOf != "" && m.Full:
		return invalid("full does not go with retryOf: a retry has the rows of the request that it names")
	case m.RetryOf != "" && m.RetryOf == m.ID:
		return invalid("id is the same as retryOf: give the retry an ID of its own")
	case m.Full && slices.ContainsFunc(m.Tables, datastream.IsPattern):
		return invalid("full does not go with a pattern in tables: name each table that is to be reloaded")
	case len(strings.Join(m.Tables, "")) > maxTablesBytes:
		return overLimit("tables takes more than %d bytes: use patterns, or send several messages", maxTablesBytes)
	case m.BatchSize > 0 && m.Batch == "":
		return invalid("batchSize needs batch")
	case len(m.RangeColumns) > 0 && m.Range == nil:
		return invalid("rangeColumns needs range, to say which values to read")
	case len(m.RangeColumns) > 0 && m.Range.Column != "":
		return invalid("range.column does not go with rangeColumns: give one of them")
	case len(m.RangeColumns) == 0 && m.Range != nil && m.Range.Column == "":
		return invalid("range.column is missing")
	default:
		return nil
	}
}

// maxTablesBytes keeps the record of the message small.
const maxTablesBytes = 64 << 10
