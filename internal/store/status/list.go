package status

import (
	"context"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/records"
)

// The sizes of a page of List.
const (
	DefaultListSize = 50
	MaxListSize     = 200
	// maxListReads is after how many requests one call stops looking for those that fit.
	maxListReads = 250
	// maxReasonReads bounds the tables, sources and batches that one call reads to say why requests wait.
	maxReasonReads = 230
)

// ErrPageToken is returned for a token that List did not make.
var ErrPageToken = ledger.ErrPageToken

// Query selects requests. Each field that is set narrows it.
type Query struct {
	// States holds alternatives.
	States []events.State
	// Since is the earliest change.
	Since time.Time
	// Stream is an ID or a full name. Table is in any letter case.
	Stream, Table, Batch string
	Labels               map[string]string
	Verification         events.VerificationResult
	// Reason is the one that holds now.
	Reason events.Reason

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

// histories returns the shortest lists that together hold all that the query selects.
func (q Query) histories() (all []records.History) {
	switch {
	case q.Verification != "" && q.Verification != events.VerificationConfirmed:
		return []records.History{records.ResultHistory(q.Verification)}
	case q.Batch != "":
		return []records.History{records.BatchHistory(q.Batch)}
	case q.Table != "":
		return []records.History{records.TableHistory(q.Table)}
	case len(q.States) == 0:
		return []records.History{records.AllHistory()}
	}
	for _, state := range q.States {
		h, outcome := records.StateHistory(state), records.OutcomeOf(state)
		if !slices.ContainsFunc(StatesOf(outcome), func(s events.State) bool { return !slices.Contains(q.States, s) }) {
			h = records.OutcomeHistory(outcome)
		}
		if !slices.Contains(all, h) {
			all = append(all, h)
		}
	}
	return all
}

func (q Query) selects(r *backfill.Request) bool {
	for key, value := range q.Labels {
		if !hasLabel(r.Labels, key+"="+value) {
			return false
		}
	}
	return (q.Verification == "" || q.Verification == r.VerificationResult()) &&
		(len(q.States) == 0 || slices.Contains(q.States, r.State())) &&
		(q.Stream == "" || r.InStream(q.Stream)) && (q.Table == "" || strings.EqualFold(q.Table, r.TableName()))
}

// List returns a page of the requests that a query selects, the latest to change first. Its cost
// follows the page. So a page is cut short if few of the requests that it reads fit the query.
func (r Reader) List(ctx context.Context, q Query) (events.RequestList, error) {
	at, err := readToken(q.PageToken)
	if err != nil {
		return events.RequestList{}, err
	}
	size := pageSize(q.PageSize)
	tx, list := r.view(ctx), events.RequestList{Requests: []events.ListedRequest{}}
	changes := newMerge(tx, q, at, size)
	for change, ok := changes.next(); ok; change, ok = changes.next() {
		request := change.Request
		if request != nil && request.RememberedAt(r.Now()) && q.selects(request) {
			if len(list.Requests) == size || tx.Loaded()-changes.read >= maxReasonReads {
				changes.unfinished = true
				break
			}
			list.Requests = append(list.Requests, r.listed(tx, request))
		}
		at = change.Position
	}
	if changes.unfinished {
		list.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(at.Age + "/" + at.Key))
	}
	if err := tx.Err(); err != nil {
		return events.RequestList{}, err
	}
	return list, nil
}

func pageSize(asked int) int {
	if asked <= 0 {
		return DefaultListSize
	}
	return min(asked, MaxListSize)
}

func (r Reader) listed(tx *records.Tx, request *backfill.Request) events.ListedRequest {
	listed := events.ListedRequest{Request: r.describe(tx, request), ChangedAt: request.ChangedAt()}
	if n := len(request.Retries); n > 0 {
		listed.RetriedBy = request.Retries[n-1]
	}
	return listed
}

var tokenForm = regexp.MustCompile(`^([0-9]{19})/([0-9a-zA-Z-]{1,128})$`)

func readToken(token string) (at records.Position, _ error) {
	text, err := base64.RawURLEncoding.DecodeString(token)
	if parts := tokenForm.FindStringSubmatch(string(text)); err == nil && parts != nil {
		return records.Position{Age: parts[1], Key: parts[2]}, nil
	}
	if token != "" {
		return at, ErrPageToken
	}
	return at, nil
}

// Count counts the requests with an outcome whose latest change was at or after a time.
func (r Reader) Count(ctx context.Context, outcome records.Outcome, since time.Time) (int, error) {
	tx := r.view(ctx)
	return tx.CountHistory(records.OutcomeHistory(outcome), since, time.Time{}), tx.Err()
}
