package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
)

// maxRetryDepth bounds a chain of retries of retries.
const maxRetryDepth = 1000

// Families holds some requests by ID, with all that they retry and all that retry them.
type Families map[string]Detail

// Families reads the requests with these IDs, and their families.
func (r Reader) Families(ctx context.Context, ids []string) (Families, error) {
	return families(ids, func(ids []string) (map[string]Detail, error) { return r.Details(ctx, ids) })
}

func families(ids []string, read func(ids []string) (map[string]Detail, error)) (Families, error) {
	all := Families{}
	asked := map[string]bool{"": true}
	for range maxRetryDepth {
		var fresh []string
		for _, id := range ids {
			if !asked[id] {
				fresh = append(fresh, id)
				asked[id] = true
			}
		}
		if len(fresh) == 0 {
			return all, nil
		}
		found, err := read(fresh)
		if err != nil {
			return nil, fmt.Errorf("reading the requests and their retries: %w", err)
		}
		ids = nil
		for id, d := range found {
			all[id] = d
			ids = append(ids, d.RetryOf)
			ids = append(ids, d.Retries...)
		}
	}
	return nil, fmt.Errorf("a request has been retried %d times in a row. Send its message again with a new ID",
		maxRetryDepth)
}

// linked asks both sides, because an ID can be used again after a rejection or its retention.
func linked(from, retry Detail) bool {
	return retry.RetryOf == from.ID && slices.Contains(from.Retries, retry.ID)
}

// Original returns the request with which a chain of retries began.
func (f Families) Original(d Detail) Detail {
	for linked(f[d.RetryOf], d) {
		d = f[d.RetryOf]
	}
	return d
}

// Retries returns the retries of a request, at any depth. Rejected ones never ran, and are left out.
func (f Families) Retries(d Detail) (all []Detail) {
	for _, retry := range f.direct(d) {
		all = append(all, retry)
		all = append(all, f.Retries(retry)...)
	}
	return all
}

func (f Families) direct(d Detail) (retries []Detail) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(d.Retries))) {
		if linked(d, f[id]) && f[id].State != events.StateRejected {
			retries = append(retries, f[id])
		}
	}
	return retries
}

// Furthest returns the retry of a request, at any depth, that has come furthest, or else the request itself.
func (f Families) Furthest(d Detail) Detail {
	var ends []Detail
	for _, retry := range f.direct(d) {
		ends = append(ends, f.Furthest(retry))
	}
	if len(ends) == 0 {
		return d
	}
	return slices.MinFunc(ends, func(a, b Detail) int { return cmp.Compare(undone(a), undone(b)) })
}

// undone counts the parts that nothing is going to run. It is lowest for a request that has completed.
func undone(d Detail) int {
	switch {
	case d.State == events.StateCompleted:
		return -1
	case !d.Final:
		return 0
	default:
		return max(1, d.Progress.Total-d.Progress.Done)
	}
}

// furthestRetry returns nil if no retry of a request has run, or they cannot be read.
func (r Reader) furthestRetry(tx *records.Tx, id string) *events.Retry {
	all, _ := families([]string{id}, func(ids []string) (map[string]Detail, error) { return r.details(tx, ids) })
	furthest := all.Furthest(all[id])
	if furthest.ID == all[id].ID {
		return nil
	}
	return &events.Retry{ID: furthest.ID, State: furthest.State, RequestedBy: furthest.RequestedBy}
}

// Retried holds the furthest retry of each request that has had one, by the request's ID.
type Retried map[string]events.Request

// Retried looks for the retries of those of the requests that have ended without completing.
func (r Reader) Retried(ctx context.Context, requests ...events.Request) (Retried, error) {
	var ids []string
	for _, request := range requests {
		if request.Retryable() {
			ids = append(ids, request.ID)
		}
	}
	all, err := r.Families(ctx, ids)
	if err != nil {
		return nil, err
	}
	retried := Retried{}
	for _, id := range ids {
		furthest := all.Furthest(all[id])
		if furthest.ID != all[id].ID {
			retried[id] = furthest.Request
		}
	}
	return retried, nil
}

// NeedsRetry reports whether a request has left work undone that no retry has done or is doing.
func (r Retried) NeedsRetry(request events.Request) bool {
	if retry, found := r[request.ID]; found {
		request = retry
	}
	return request.Retryable()
}
