package status

import (
	"context"
	"encoding/base64"
	"regexp"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/records"
)

// The sizes of a page of List.
const (
	DefaultListSize = ledger.DefaultPageSize
	MaxListSize     = ledger.MaxPageSize
	// maxListReads is after how many requests one call stops looking for those that fit.
	maxListReads = 240
	// maxReasonReads bounds the tables, sources and batches that one call reads to say why requests wait.
	maxReasonReads = 180
)

// ErrPageToken is returned for a token that List did not make.
var ErrPageToken = ledger.ErrPageToken

// List returns a page of the requests that a query selects, the latest to change first. Its cost
// follows the page. So a page is cut short if few of the requests that it reads fit the query.
func (r Reader) List(ctx context.Context, q Query) (events.RequestList, error) {
	at, err := readToken(q.PageToken)
	if err != nil {
		return events.RequestList{}, err
	}
	size := pageSize(q.PageSize)
	tx, list := r.view(ctx), events.RequestList{Requests: []events.ListedRequest{}}
	s := newSearch(tx, q, size)
	for change, ok := s.after(at); ok; change, ok = s.after(at) {
		if tx.Loaded()-s.read >= maxReasonReads {
			s.unfinished = true
			break
		}
		selected := r.selects(tx, q, change.Request)
		if selected && len(list.Requests) >= size {
			s.unfinished = true
			break
		}
		if selected {
			list.Requests = append(list.Requests, r.listed(tx, change.Request))
		} else {
			s.missed = true
		}
		at = change.Position
	}
	if s.unfinished {
		list.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(at.Age + "/" + at.Key))
	}
	if s.unfinished && q.Waiting == "" {
		list.SearchedTo = at.Time()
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
		listed.RetriedBy, listed.Retry = request.Retries[n-1], r.furthestRetry(tx, request.ID)
	}
	if f := request.Fanout; f != nil {
		listed.TablesNotBegun = f.Progress.Total - f.Made
		if round := viewBatch(tx, request.ID).Round; round.Parent == request.Token {
			listed.Verifications = round.Verified
		}
	}
	return listed
}

var tokenForm = regexp.MustCompile(`^([0-9]{0,19})/([0-9a-zA-Z-]{0,128})$`)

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
