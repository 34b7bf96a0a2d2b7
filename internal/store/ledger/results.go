package ledger

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// The sizes of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 200
)

// ErrPageToken is returned for a token that no list has made.
var ErrPageToken = errors.New("the page token is not one that an earlier page gave")

// result is a stored comparison.
type result struct {
	// Comparison is the data of its event, which is public and so can only gain fields.
	Comparison json.RawMessage `json:"comparison"`
	Unsent     bool            `json:"unsent,omitzero"`
	Extra      backfill.Extra  `json:",embed"`
}

const (
	allResults = "all/"
	unsent     = "unsent"
)

func tableResults(n Name) string { return backfill.Hash(n.Stream, n.Table) + "/" }

// beginningWith selects the results whose value of a field has a prefix.
func beginningWith(field store.Field, prefix string) store.Range {
	return store.Range{Scan: store.Scan{Kind: store.Comparisons, Field: field}, From: prefix, To: prefix + "~"}
}

// Finish stores a table's result, with its event still to be published.
func (tx *Tx) Finish(t *Table, c events.Comparison, keep time.Duration) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	r, err := records.Encode(store.Key{Kind: store.Comparisons, ID: c.ID}, &result{Comparison: data, Unsent: true})
	if err != nil {
		return err
	}
	r.Index = store.Index{
		Changed: allResults + records.Age(c.FinishedAt),
		ByTable: tableResults(t.Name) + records.Age(c.FinishedAt), Unsent: unsent,
	}
	r.Expires = c.FinishedAt.Add(keep)
	tx.writes = append(tx.writes, store.Write{Record: r})
	t.Record(c)
	t.Work = nil
	return nil
}

// Results reads the stored comparisons, but not those that have expired by Now.
type Results struct {
	Store store.Store
	Now   time.Time
}

func decodeResult(stored store.Record) (r result, c events.Comparison, err error) {
	err = records.Decode(stored, &r)
	if err == nil {
		err = json.Unmarshal(r.Comparison, &c)
	}
	if err != nil {
		return r, c, fmt.Errorf("reading the comparison %s: %w", stored.Key.ID, err)
	}
	return r, c, nil
}

var idForm = regexp.MustCompile(`^[0-9a-z][0-9a-z-]{0,99}$`)

// Get returns one result.
func (r Results) Get(ctx context.Context, id string) (c events.Comparison, found bool, err error) {
	if !idForm.MatchString(id) {
		return c, false, nil
	}
	stored, err := r.Store.Get(ctx, store.Key{Kind: store.Comparisons, ID: id})
	if err != nil || !r.Now.Before(stored[0].Expires) {
		return c, false, err
	}
	_, c, err = decodeResult(stored[0])
	return c, err == nil, err
}

// ResultQuery selects the results of a table, or of all, that ended from Since up to Until. Either may be zero.
type ResultQuery struct {
	Name
	Since, Until time.Time
	PageSize     int
	PageToken    string
}

var tokenForm = regexp.MustCompile(`^([0-9]{19}) ([0-9a-z-]{1,100})$`)

// List returns a page of results, the latest first. It takes a read for each, and one more.
func (r Results) List(ctx context.Context, q ResultQuery) (events.ComparisonList, error) {
	field, prefix := store.Changed, allResults
	if q.Name != (Name{}) {
		field, prefix = store.ByTable, tableResults(q.Name)
	}
	size := min(cmp.Or(q.PageSize, DefaultPageSize), MaxPageSize)
	query := store.Query{Range: beginningWith(field, prefix), Limit: size + 1}
	if !q.Until.IsZero() {
		query.From = prefix + records.Age(q.Until)
	}
	if !q.Since.IsZero() {
		query.To = prefix + records.Age(q.Since.Add(-time.Microsecond))
	}
	if q.PageToken != "" {
		token, _ := base64.RawURLEncoding.DecodeString(q.PageToken) // A malformed token fails the match below.
		parts := tokenForm.FindStringSubmatch(string(token))
		if parts == nil {
			return events.ComparisonList{}, ErrPageToken
		}
		query.After = store.Cursor{Value: prefix + parts[1], ID: parts[2]}
	}
	found, err := r.Store.List(ctx, query)
	list := events.ComparisonList{Comparisons: []events.Comparison{}}
	if len(found) > size {
		found = found[:size]
		last := found[size-1].Position(field)
		list.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(last.Value[len(prefix):] + " " + last.ID))
	}
	for _, stored := range found {
		_, c, unreadable := decodeResult(stored)
		err = cmp.Or(err, unreadable)
		if r.Now.Before(stored.Expires) {
			list.Comparisons = append(list.Comparisons, c)
		}
	}
	return list, err
}

// Latest returns the ID of the last result to be stored, if there is one. It takes one read.
func (r Results) Latest(ctx context.Context) (string, error) {
	found, err := r.Store.List(ctx, store.Query{Range: beginningWith(store.Changed, allResults), Limit: 1})
	if err != nil || len(found) == 0 {
		return "", err
	}
	return found[0].Key.ID, nil
}

// Publish hands the events that are unsent to publish, which returns an error or nil for each, until none is left.
func (r Results) Publish(ctx context.Context, publish func(context.Context, []events.Event) []error) error {
	const maxPages = 1000
	for range maxPages {
		found, err := r.Store.List(ctx, store.Query{Range: beginningWith(store.Unsent, unsent), Limit: DefaultPageSize})
		if err == nil && len(found) > 0 {
			err = r.publish(ctx, found, publish)
		}
		if err != nil || len(found) < DefaultPageSize {
			return err
		}
	}
	return nil
}

func (r Results) publish(
	ctx context.Context, found []store.Record, publish func(context.Context, []events.Event) []error,
) error {
	var batch []events.Event
	var sent []store.Write
	for _, stored := range found {
		value, c, err := decodeResult(stored)
		if err != nil {
			return err
		}
		value.Unsent = false
		encoded, err := records.Encode(stored.Key, &value)
		if err != nil {
			return err
		}
		stored.Data, stored.Index.Unsent = encoded.Data, ""
		sent = append(sent, store.Write{Record: stored})
		batch = append(batch, events.Event{ID: c.ID, Type: events.TypeComparisonFinished, Time: c.FinishedAt, Comparison: &c})
	}
	if err := cmp.Or(publish(ctx, batch)...); err != nil {
		return err
	}
	// After a conflict, another task has sent some of them too. Any others are sent again.
	if _, err := r.Store.Commit(ctx, sent...); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("noting that events were published: %w", err)
	}
	return nil
}
