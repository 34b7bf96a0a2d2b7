package records

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

// Outcome is a class of states.
type Outcome string

// The outcomes. Their values are stored, in an index.
const (
	Unfinished Outcome = "unfinished"
	Completed  Outcome = "completed"
	Cancelled  Outcome = "cancelled"
	// Failed is any other end: failed, stopped, unsupported, expired or rejected.
	Failed Outcome = "failed"
)

// OutcomeOf returns the class of a state.
func OutcomeOf(state events.State) Outcome {
	switch {
	case !state.Final():
		return Unfinished
	case state == events.StateCompleted:
		return Completed
	case state == events.StateCancelled:
		return Cancelled
	default:
		return Failed
	}
}

// History names a list of requests. Unless it says otherwise, the latest to change comes first.
type History struct {
	field store.Field
	group string
}

// AllHistory has every request.
func AllHistory() History { return History{store.Changed, "all"} }

// StateHistory has the requests in a state.
func StateHistory(state events.State) History { return History{store.ByState, string(state)} }

// OutcomeHistory has the requests with an outcome.
func OutcomeHistory(outcome Outcome) History { return History{store.ByOutcome, string(outcome)} }

// TableHistory has the requests for the tables of a name, in any letter case and any stream.
func TableHistory(table string) History {
	return History{store.ByTable, backfill.Hash(strings.ToLower(table))}
}

// NameHistory is TableHistory for a name without its schema.
func NameHistory(name string) History {
	return History{store.ByName, backfill.Hash(strings.ToLower(name))}
}

// BareName returns a table's name without its schema.
func BareName(table string) string {
	_, name, found := strings.Cut(table, ".")
	if !found {
		return table
	}
	return name
}

// RoundHistory has the requests of one round of a batch that are in a state.
func RoundHistory(batch string, round int, state events.State) History {
	return History{store.Tally, tally(batch, round) + string(state)}
}

// manyLabels has the requests with more labels than there are fields for.
var manyLabels = History{store.ByLabel[store.LabelFields-1], "many"}

// LabelHistories together have the requests with a label, which is written key=value. They may have others too.
func LabelHistories(label string) []History {
	all := []History{manyLabels}
	for _, field := range store.ByLabel {
		all = append(all, History{field, backfill.Hash(label)})
	}
	return all
}

// labelHistories gives each of a request's labels a field.
func labelHistories(labels map[string]string) (all []History) {
	if len(labels) > store.LabelFields {
		return []History{manyLabels}
	}
	for i, key := range slices.Sorted(maps.Keys(labels)) {
		all = append(all, History{store.ByLabel[i], backfill.Hash(key + "=" + labels[key])})
	}
	return all
}

// WaitingHistory has the requests that wait for something other than their own job. The most urgent come first, and of
// those the oldest. Those that are being verified come last, since nothing holds them up.
func WaitingHistory() History { return History{store.ByUrgency, "waiting"} }

// RunningHistory has the other unfinished requests, in the same order.
func RunningHistory() History { return History{store.ByUrgency, "running"} }

// urgency returns an unfinished request's value in one of those two. Its end has the form of an age.
func urgency(r *backfill.Request) string {
	h, first := WaitingHistory(), rank(r.Priority)
	switch r.Phase {
	case backfill.Running, backfill.Collecting:
		h = RunningHistory()
	case backfill.Verifying:
		first = "9"
	}
	return path(h.group, fmt.Sprintf("%s%018d", first, max(0, r.AcceptedAt.UnixMicro())))
}

// BatchHistory has the requests of a batch, in any round.
func BatchHistory(batch string) History { return History{store.ByBatch, backfill.Hash(batch)} }

// ResultHistory has the requests whose verification has a result.
func ResultHistory(result events.VerificationResult) History {
	return History{store.ByResult, string(result)}
}

func indexHistory(index *store.Index, r *backfill.Request) {
	histories := []History{AllHistory(), StateHistory(r.State()), OutcomeHistory(OutcomeOf(r.State()))}
	if r.TableName() != "" {
		histories = append(histories, TableHistory(r.TableName()), NameHistory(BareName(r.TableName())))
	}
	if r.Batch != "" {
		histories = append(histories, BatchHistory(r.Batch), RoundHistory(r.Batch, r.InBatch.Round, r.State()))
	}
	histories = append(histories, labelHistories(r.Labels)...)
	if result := r.VerificationResult(); result != "" {
		histories = append(histories, ResultHistory(result))
	}
	for _, h := range histories {
		*index.Member(h.field) = path(h.group, Age(r.ChangedAt()))
	}
	if r.Phase != backfill.Ended {
		index.ByUrgency = urgency(r)
	}
}

// Age writes a time so that the latest comes first, since the store lists in one direction only.
func Age(t time.Time) string { return fmt.Sprintf("%019d", math.MaxInt64/2-t.UnixMicro()) }

// between returns the range of the changes at or after one time, and before another. Either may be zero. A history in
// another order is returned whole.
func (h History) between(since, until time.Time) store.Range {
	in := group(store.Requests, h.field, h.group)
	if h.field == store.ByUrgency {
		return in
	}
	if !since.IsZero() {
		in.To = path(h.group, Age(since.Add(-time.Microsecond)))
	}
	if !until.IsZero() {
		in.From = path(h.group, Age(until.Add(-time.Microsecond)))
	}
	return in
}

// CountHistory counts the requests whose latest change was at or after one time, and before another.
// Either may be zero. Firestore bills a read for each 1,000 that it counts.
func (tx *Tx) CountHistory(h History, since, until time.Time) int {
	return tx.count(h.between(since, until))
}

// Position is a place in any history. The zero value is the beginning.
type Position struct{ Age, Key string }

// Time returns that of the change at a position.
func (p Position) Time() time.Time {
	n, err := strconv.ParseInt(p.Age, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(math.MaxInt64/2 - n).UTC()
}

// Before reports whether p comes first in a history.
func (p Position) Before(other Position) bool {
	return p.Age < other.Age || p.Age == other.Age && p.Key < other.Key
}

// Change is an entry of a history. Request is nil if its record cannot be read.
type Change struct {
	Position
	Request *backfill.Request
}

// Changes returns the next entries of a history, as far back as a time, which may be zero. It
// returns fewer than limit only at the end.
func (tx *Tx) Changes(h History, since time.Time, after Position, limit int) (changes []Change) {
	query := store.Query{Range: h.between(since, time.Time{}), Limit: limit}
	if after != (Position{}) {
		query.After = store.Cursor{Value: path(h.group, after.Age), ID: after.Key}
	}
	if tx.err != nil {
		return nil
	}
	found, err := tx.store.List(tx.ctx, query)
	if err != nil {
		tx.fail(fmt.Errorf("listing %s by %s: %w", query.Kind, query.Field, err))
	}
	for _, stored := range found {
		at := Position{strings.TrimPrefix(stored.Index.Value(h.field), h.group+"/"), stored.Key.ID}
		changes = append(changes, Change{at, valueOf[backfill.Request](tx, tx.add(stored))})
	}
	return changes
}
