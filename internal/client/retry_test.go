package client

import (
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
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
		done, err := Retry{}.plan(all, []string{"near", "x", "far"}, false)
		var got []string
		for _, r := range done.Sent.Requests {
			got = append(got, r.Message.ID+" retries "+r.Message.RetryOf)
		}
		for _, w := range done.Earlier {
			got = append(got, "attached to "+w.ID)
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("with another retry that is %s: %q, %v", other, got, err)
		}
	}
}
