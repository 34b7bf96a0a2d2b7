package client

import (
	"context"
	"fmt"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// MaxFound bounds the requests that one call looks for in the history.
const MaxFound = 100_000

// Find reads pages of the history until it has limit requests. Its cost follows the limit, so it
// may stop with fewer, and a token, if few of the requests that it reads fit the query.
func (c *Client) Find(ctx context.Context, q status.Query, limit int) (events.RequestList, error) {
	all := events.RequestList{Requests: []events.ListedRequest{}}
	for asked := 0; asked < limit && len(all.Requests) < limit; asked += status.DefaultListSize {
		q.PageSize = limit - len(all.Requests)
		ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
		page, err := c.Store.List(ctx, q)
		cancel()
		if err != nil {
			return all, fmt.Errorf("listing requests: %w", err)
		}
		all.Requests = append(all.Requests, page.Requests...)
		all.NextPageToken, all.SearchedTo = page.NextPageToken, page.SearchedTo
		q.PageToken = page.NextPageToken
		if q.PageToken == "" {
			break
		}
	}
	return all, nil
}
