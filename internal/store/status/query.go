package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

// These stand for a reason in [Query.Waiting].
const (
	AnyReason events.Reason = "ANY"
	// NoReason is that of a request which nothing is known to hold up.
	NoReason events.Reason = "NONE"
)

// Query selects requests. Each field that is set narrows it.
type Query struct {
	// States holds alternatives.
	States []events.State
	// Since is the earliest change.
	Since time.Time
	// Stream is an ID or a full name. Table is in any letter case, and may lack its schema.
	Stream, Table string
	// Batch selects what the batch's counts count: the present use of its name, unless AllUses is set.
	Batch        string
	AllUses      bool
	Labels       map[string]string
	Verification events.VerificationResult
	// Waiting selects the requests that wait for this reason now, the most urgent first.
	Waiting events.Reason
	// PageSize is DefaultListSize if it is 0, and at most MaxListSize.
	PageSize  int
	PageToken string
}

// StatesOf returns the states that make up an outcome.
func StatesOf(outcome records.Outcome) []events.State {
	return slices.DeleteFunc(States(), func(s events.State) bool { return records.OutcomeOf(s) != outcome })
}

// States lists every state: the final ones, and then the others from last to first.
func States() []events.State {
	return []events.State{
		events.StateRejected, events.StateCompleted, events.StateFailed, events.StateStopped, events.StateUnsupported,
		events.StateCancelled, events.StateExpired, events.StateActive, events.StatePending, events.StateQueued,
	}
}

// cover is a set of histories that together have all that a query selects, and may have much else.
type cover []records.History

// covers returns one for each indexed field of the query, those that are likely to be shortest first.
func (q Query) covers(tx *records.Tx) (all []cover) {
	if q.Waiting != "" { // Its order is not that of the others.
		return []cover{{records.WaitingHistory()}}
	}
	inRound := q.Batch != "" && !q.AllUses
	if q.Verification != "" {
		all = append(all, cover{records.ResultHistory(q.Verification)})
	}
	if q.Batch != "" && (q.AllUses || len(q.States) == 0) {
		all = append(all, cover{records.BatchHistory(q.Batch)})
	}
	if inRound {
		all = append(all, viewBatch(tx, q.Batch).cover(q.States))
	}
	if strings.Contains(q.Table, ".") {
		all = append(all, cover{records.TableHistory(q.Table)})
	} else if q.Table != "" {
		all = append(all, cover{records.NameHistory(q.Table)})
	}
	for _, key := range slices.Sorted(maps.Keys(q.Labels)) {
		all = append(all, records.LabelHistories(key+"="+q.Labels[key]))
	}
	if len(q.States) > 0 && !inRound {
		all = append(all, statesCover(q.States))
	}
	if len(all) == 0 {
		return []cover{{records.AllHistory()}}
	}
	return all
}

// statesCover takes an outcome's history in place of those of all its states.
func statesCover(states []events.State) (c cover) {
	left := func(s events.State) bool { return !slices.Contains(states, s) }
	for _, state := range states {
		h, outcome := records.StateHistory(state), records.OutcomeOf(state)
		if !slices.ContainsFunc(StatesOf(outcome), left) {
			h = records.OutcomeHistory(outcome)
		}
		if !slices.Contains(c, h) {
			c = append(c, h)
		}
	}
	return c
}

func (r Reader) selects(tx *records.Tx, q Query, request *backfill.Request) bool {
	if request == nil || !request.RememberedAt(r.Now()) || request.ChangedAt().Before(q.Since) {
		return false
	}
	for key, value := range q.Labels {
		if !hasLabel(request.Labels, key+"="+value) {
			return false
		}
	}
	return (q.Verification == "" || q.Verification == request.VerificationResult()) &&
		(len(q.States) == 0 || slices.Contains(q.States, request.State())) &&
		(q.Stream == "" || request.InStream(q.Stream)) &&
		(q.Table == "" || namesTable(q.Table, request.TableName())) &&
		(q.Batch == "" || request.Batch == q.Batch && (q.AllUses || viewBatch(tx, q.Batch).has(request))) &&
		(q.Waiting == "" || q.Waiting == AnyReason || q.Waiting == waitsFor(r.describe(tx, request)))
}

func waitsFor(r events.Request) events.Reason { return cmp.Or(r.Reason, NoReason) }

// namesTable reports whether what a person has typed is a table's name, with or without its schema.
func namesTable(typed, name string) bool {
	return strings.EqualFold(typed, name) || strings.EqualFold(typed, records.BareName(name))
}

// hasLabel compares whole labels. A key may hold "=" too, so key=value cannot be cut for certain.
func hasLabel(labels map[string]string, label string) bool {
	for key, value := range labels {
		if key+"="+value == label {
			return true
		}
	}
	return false
}
