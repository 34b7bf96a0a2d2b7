package page_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/memstore"
)

func TestTablesThatHaveNoRequestYetAreWaiting(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		r := b.request(target("shop", ""), time.Minute, events.Request{
			ID: "all", State: events.StateActive, Tables: []string{"*"},
		})
		r.Phase, r.Fanout = backfill.Expanding, &backfill.Fanout{Made: 50, Progress: backfill.Progress{Total: 600}}
	})
	wantText(t, statusOf(s), "/", http.StatusOK, "active all * · shop 550 tables not yet begun")
}

func TestWhatNeedsAPersonComesFirstAndKeepsItsBatchOnThePage(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		b.Pauses().All = []backfill.Pause{{ID: "p", Scope: backfill.Scope{
			Stream: target("shop", "").Stream.Name, Table: "public.payments", Object: target("shop", "public.payments").Object,
		}}}
		urgent := b.request(target("shop", "public.payments"), time.Minute, events.Request{
			ID: "urgent", State: events.StateQueued, Batch: "fix",
		})
		urgent.Priority = backfill.High
		b.wait(urgent)
		for i := range 300 {
			b.wait(b.request(target("shop", fmt.Sprint("t", i)), time.Duration(i)*time.Second, events.Request{
				ID: fmt.Sprint("r", i), State: events.StateQueued,
			}))
		}
		leader := b.request(target("stock", "a"), time.Hour, events.Request{ID: "leader", State: events.StateActive})
		b.run(leader, 1)
		follower := b.request(leader.Target, time.Hour, events.Request{
			ID: "follower", State: events.StateActive, Batch: "shared",
		})
		follower.Phase = backfill.Running
	})
	wantText(t, statusOf(s), "/", http.StatusOK, "Paused: public.payments in shop",
		"Waiting All 301 Held by a pause: 1 or more About to begin: 49 or more among the 50 most urgent queued urgent",
		"fix 0 of 1 ended", "shared 0 of 1 ended")
}

func TestFailuresAreCountedForAWholeDay(t *testing.T) {
	s := memstore.New()
	build(t, s, func(b builder) {
		for _, ago := range []time.Duration{day - time.Minute, day + time.Minute} {
			b.request(target("shop", "a"), ago, events.Request{ID: ago.String(), State: events.StateFailed})
		}
	})
	wantText(t, statusOf(s), "/", http.StatusOK, "Failures, last day 1 Outcomes")
}
