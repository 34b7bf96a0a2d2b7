package cli

import (
	"fmt"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
)

func TestTheRetryOfAForgottenRequestIsNotTakenForThatOfANewOne(t *testing.T) {
	s := &billedStore{Store: memstore.New()}
	stored := []events.Request{
		{ID: "x/retry-1", RetryOf: "x", State: events.StateCompleted, Digest: backfill.Command{RetryOf: "x"}.Digest()},
		{ID: "x", State: events.StateFailed},
	}
	s.put(t, len(stored), func(i int) events.Request { return stored[i] },
		func(_ *records.Tx, i int, r *backfill.Request) {
			r.KeepsFilter, r.PublishedAt = true, time.Now().AddDate(0, 0, 30*(i-1))
		})
	_, err := s.client().Retry(t.Context(), client.Retry{Named: []string{"x"}})
	wantPrinted(t, fmt.Sprint(err), "taken by the retry of an earlier request")
}
