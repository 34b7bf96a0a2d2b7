package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// comparisonsShare is for all comparisons together. They get as much as the look-ups of one stream,
// so they can never keep the worker from starting a job, or from seeing one end.
var comparisonsShare = backfill.Share{Purpose: backfill.ForLookingUp, Stream: "comparisons"}

const (
	// callsPerGrant is enough for a run of one table that matches.
	callsPerGrant = 8
	// quotaPoll is how soon a share that is spent is asked for again.
	quotaPoll = time.Second
)

// Quota draws calls to Datastream from the record that the worker's instances share.
type Quota struct {
	Store    status.Reader
	Settings backfill.Settings
	// OnFailure is told, once, if the record cannot be written. The calls then go uncounted.
	OnFailure func(error)

	mu     sync.Mutex
	grant  backfill.Grant
	failed bool
}

// take waits for one call. Only the context's end is an error.
func (q *Quota) take(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.failed && (q.grant.Calls == 0 || q.Store.Now().After(q.grant.Until)) {
		err := q.draw(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !errors.Is(err, store.ErrConflict):
			q.failed = true
			q.OnFailure(err)
		case err == nil && q.grant.Calls == 0:
			_ = gax.Sleep(ctx, quotaPoll) // The next round sees the context's end.
		}
	}
	q.grant.Calls--
	return nil
}

func (q *Quota) draw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	tx := records.Begin(ctx, q.Store.Store, new(records.Cache), q.Store.Log)
	task := backfill.DrawQuota{Share: comparisonsShare, Needed: 1, Wanted: callsPerGrant}
	result, err := backfill.Decide(backfill.Rules{Settings: q.Settings, Now: q.Store.Now()}, tx, task)
	if err := errors.Join(err, tx.Commit()); err != nil {
		return err
	}
	q.grant = result.Grant
	return nil
}
