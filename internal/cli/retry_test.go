package cli

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

func TestARetryGoesOnFromTheBranchThatCameFurthest(t *testing.T) {
	for other, want := range map[events.State]string{
		events.StateFailed: "x/retry-4 retries far", events.StateRejected: "x/retry-3 retries far",
		events.StateQueued: "attached to other", events.StateCompleted: "attached to other",
	} {
		all := status.Families{}
		add := func(id, of string, state events.State, done, total int, retries ...string) {
			r := events.Request{
				ID: id, RetryOf: of, State: state, Final: state.Final(), Progress: events.Progress{Done: done, Total: total},
			}
			all[id] = status.Detail{Request: r, Retryable: r.Retryable(), Retries: retries}
		}
		add("x", "", events.StateFailed, 56, 500, "near", "other")
		add("near", "x", events.StateStopped, 44, 444, "far")
		add("far", "near", events.StateFailed, 100, 400)
		add("other", "x", other, 1, 444)
		done, err := new(retrier).plan(all, []string{"near", "x", "far"}, false)
		var got []string
		for _, r := range done.sent.Requests {
			got = append(got, r.Message.ID+" retries "+r.Message.RetryOf)
		}
		for _, w := range done.retries {
			got = append(got, "attached to "+w.ID)
		}
		if err != nil || words(", ", got...) != want {
			t.Errorf("with another retry that is %s: %q, %v", other, got, err)
		}
	}
}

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
	_, err := quietProgram(io.Discard).sendRetries(t.Context(), &retrier{reader: s.reader()}, []string{"x"}, true)
	wantPrinted(t, fmt.Sprint(err), "taken by the retry of an earlier request")
}
