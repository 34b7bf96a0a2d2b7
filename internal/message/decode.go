package message

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
)

const (
	// root is what refusals call the outermost object.
	root = "the message"
	// maxWordBytes bounds the strings that have no limit of their own.
	maxWordBytes = 1024
	// unknownAction marks a message whose action could not be read, so that it is no backfill.
	unknownAction events.Action = "unknown"
)

// fieldsOf lists what each action takes, beside "action".
var fieldsOf = map[events.Action][]string{
	events.ActionBackfill: {
		"id", "stream", "location", "project", "table", "object", "where", "keys", "range", "full",
		"batch", "labels", "observedAt", "expiresAt", "force",
		"tables", "rangeColumns", "retryOf", "batchSize", "priority", "requestedBy", "note", "verify",
	},
	events.ActionCancel: {"id", "batch", "requestedBy", "note"},
	events.ActionPause: {"id", "stream", "location", "project", "table", "object", "source", "stop",
		"requestedBy", "note"},
	events.ActionResume: {"id", "stream", "location", "project", "table", "object", "source", "requestedBy", "note"},
	events.ActionTick:   {"id"},
}

// Decode reads one plain message strictly: its syntax, fields, types and limits. It drops
// nothing, so the result means the same when it is encoded again. [Read] also checks the names
// and the rows. The error is a *backfill.Refusal.
func Decode(data []byte) (events.Message, error) {
	if len(data) > events.MaxDataBytes {
		return events.Message{}, tooLarge()
	}
	m, r := decode(document(data), nil)
	if r != nil {
		return events.Message{}, r
	}
	return m, nil
}

// decode returns what it could read even with a refusal. If the message is already refused,
// that refusal stands, and no work goes into the rows.
func decode(v value, refused *refusal) (events.Message, *refusal) {
	var m events.Message
	if refused == nil {
		refused = v.checkSyntax()
	}
	fields := headerFields(&m)
	if refused == nil {
		fields = append(fields, rowFields(&m)...)
	}
	present, r := readObject(root, v, fields)
	return m, cmp.Or(refused, r, checkBelonging(m, present), checkTogether(m, present))
}

func headerFields(m *events.Message) []field {
	return []field{
		{name: "action", read: action(&m.Action)},
		{name: "id", read: word(&m.ID, events.MaxIDBytes)},
		{name: "stream", read: word(&m.Stream, maxWordBytes)},
		{name: "location", read: word(&m.Location, maxWordBytes)},
		{name: "project", read: word(&m.Project, maxWordBytes)},
		{name: "table", read: word(&m.Table, events.MaxTableBytes)},
		{name: "object", read: word(&m.Object, maxWordBytes)},
		{name: "batch", read: word(&m.Batch, events.MaxBatchBytes)},
		{name: "batchSize", read: count(&m.BatchSize, events.MaxBatchSize)},
		{name: "tables", read: words(&m.Tables, events.MaxTableNames, events.MaxTableBytes)},
		{name: "retryOf", read: word(&m.RetryOf, events.MaxIDBytes)},
		{name: "priority", read: priority(&m.Priority)},
		{name: "labels", read: labels(&m.Labels)},
		{name: "observedAt", read: timestamp(&m.ObservedAt)},
		{name: "expiresAt", read: timestamp(&m.ExpiresAt)},
		{name: "force", read: flag(&m.Force)},
		{name: "verify", read: choice(&m.Verify)},
		{name: "source", read: word(&m.Source, maxWordBytes)},
		{name: "stop", read: flag(&m.Stop)},
		{name: "requestedBy", read: text(&m.RequestedBy, events.MaxRequestedByBytes)},
		{name: "note", read: text(&m.Note, events.MaxNoteBytes)},
	}
}

func rowFields(m *events.Message) []field {
	return []field{
		{name: "where", synonym: "sqlWhereClause", read: condition(&m.Where)},
		{name: "keys", read: keys(&m.Keys)},
		{name: "range", read: rowRange(&m.Range)},
		{name: "rangeColumns", read: words(&m.RangeColumns, events.MaxRangeColumns, maxWordBytes)},
		{name: "full", read: flag(&m.Full)},
	}
}

func action(into *events.Action) reader {
	return func(path string, v value) *refusal {
		written, _ := v.text()
		if fieldsOf[events.Action(written)] == nil {
			*into = unknownAction
			return invalid("%s must be one of backfill, cancel, pause, resume and tick", path)
		}
		*into = events.Action(written)
		return nil
	}
}

// checkBelonging refuses a field that the action would ignore. A flag that is false is absent.
func checkBelonging(m events.Message, present []string) *refusal {
	action := cmp.Or(m.Action, events.ActionBackfill)
	exempt := map[string]bool{
		"action": true, "full": !m.Full, "force": !m.Force, "stop": !m.Stop, "verify": m.Verify != nil && !*m.Verify,
	}
	for _, name := range present {
		if !exempt[name] && !slices.Contains(fieldsOf[action], name) {
			return invalid("%s does not go with the action %s, which takes: %s", name, action,
				strings.Join(fieldsOf[action], ", "))
		}
	}
	return nil
}
