package acceptance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/engine"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/store"
)

const discovery = emulator.DiscoverConnectionProfile

func askWhere(id, where string) events.Message {
	return events.Message{ID: id, Stream: shop, Table: orders, Where: where}
}

func (w *world) wantLastFilter(want string) {
	w.Helper()
	equal(w, "the filter", w.table(orders).Job().Filter, want)
}

func (w *world) wantColumnsUnknown(id string, want bool) {
	w.Helper()
	equal(w, "whether "+id+" has COLUMNS_UNKNOWN", slices.Contains(w.latest(id).Warnings, events.WarningColumnsUnknown),
		want)
}

func TestABurstOnOneTableCausesOneDiscovery(t *testing.T) {
	atScale(t)
	w := start(t, setup{streams: describedShop()})
	w.sendAtOnce(askMany(1000)...)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 1000})
	w.wantCalls(discovery, 1)
	w.wantColumnsUnknown("r999", false)
}

func TestRequestsOnBothInstancesWaitForADiscoveryThatIsUnderWay(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	release := w.hang(emulator.Fault{Method: discovery}, func() { w.send(ask("first")) })
	w.send(askMany(4)...)
	release()
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 5})
	w.wantCalls(discovery, 1)
}

func TestConsecutiveKeysOfAnIntegerColumnRunAsOneJob(t *testing.T) {
	atScale(t)
	w := start(t, setup{streams: describedShop()})
	values := make([]events.Value, 100_000)
	for i := range values {
		values[i] = events.Int(int64(i + 1))
	}
	w.send(events.Message{ID: "a", Stream: shop, Table: orders, Keys: keys("id", values...)})
	w.settle()
	w.wantLatest("completed", "a")
	w.wantJobs(1)
	w.wantLastFilter("id >= 1 AND id <= 100000")
}

func TestAColumnIsMissingOnlyIfAFreshLookSaysSo(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	w.send(askWhere("first", "rfe = 1"))
	w.wantStory("first", "rejected(COLUMN_NOT_FOUND)")
	w.wantCalls(discovery, 1)

	w.send(askWhere("misspelt", "rfe = 1"))
	w.wantStory("misspelt", "rejected(COLUMN_NOT_FOUND)")
	w.wantCalls(discovery, 2)
	w.wantJobs(0)

	w.table(orders).SetCatalog(emulator.Column{Name: "added", Type: "TEXT"})
	w.send(askWhere("added", "added = 7"))
	w.settle()
	w.wantLatest("completed", "added")
	w.wantLastFilter("added = '7'")
}

func TestStoredColumnsRejectNothingWhileAFreshLookFails(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	w.send(ask("warm"))
	w.settle()
	w.table(orders).SetCatalog(emulator.Column{Name: "added", Type: "TEXT"})
	w.datastream.Inject(emulator.Fault{Method: discovery, Code: codes.Unavailable, Times: 1})
	w.send(askWhere("added", "added = 7"))
	w.settle()
	w.wantLatest("completed", "added")
	w.wantLastFilter("added = '7'")
}

func TestColumnsAreRenewedAfterAWhile(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	w.send(askWhere("first", "id = 1"))
	w.settle()
	w.table(orders).SetCatalog(emulator.Column{Name: "id", Type: "TEXT"})
	w.restart("")
	w.send(askWhere("soon", "id = 2"))
	w.settle()
	w.wantCalls(discovery, 1)

	w.pass(time.Hour)
	w.send(askWhere("later", "id = 3"))
	w.settle()
	w.wantCalls(discovery, 2)
	w.wantLastFilter("id = '3'")
}

func TestWithoutDiscoveryARequestRunsAsWrittenAndSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		env    string
		code   codes.Code
		within time.Duration
	}{
		"turned off": {env: "DISCOVER=false"},
		"denied":     {code: codes.PermissionDenied},
		"failing":    {code: codes.Unavailable, within: 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{env: c.env, streams: describedShop()})
			w.datastream.Inject(emulator.Fault{Method: discovery, Code: c.code})
			w.send(askWhere("a", "ref = 7"))
			w.during(c.within)
			w.wantLastFilter("ref = 7")
			w.settle()
			w.wantLatest("completed", "a")
			w.wantColumnsUnknown("a", true)
			equal(w, "whether discovery was tried", w.datastream.Count(discovery) > 0, w.cfg.Discover)
		})
	}
}

func TestABriefFailureOfDiscoveryOnlyDelaysARequest(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	lift := w.datastream.Inject(emulator.Fault{Method: discovery, Code: codes.Unavailable})
	w.send(askWhere("a", "ref = 7"))
	w.during(2 * time.Minute)
	w.wantStory("a", "queued(RETRYING)")
	lift()
	w.settle()
	w.wantLatest("completed", "a")
	w.wantLastFilter("ref = '7'")
	w.wantColumnsUnknown("a", false)
}

// timedDiscovery notes for how long the worker was ready to wait for its latest discovery.
type timedDiscovery struct {
	engine.Datastream
	patience *atomic.Int64
}

func (d timedDiscovery) Columns(ctx context.Context, source string, table schema.Table) ([]schema.Column, error) {
	deadline, _ := ctx.Deadline()
	d.patience.Store(int64(time.Until(deadline)))
	return d.Datastream.Columns(ctx, source, table)
}

func TestADeliveryIsAcknowledgedWhileDiscoveryHangs(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	var patience atomic.Int64
	lift := w.datastream.Inject(emulator.Fault{Method: discovery, Hang: true})
	w.on(w.newInstance(func(e *engine.Engine) { e.Datastream = timedDiscovery{e.Datastream, &patience} }), func() {
		w.send(askWhere("a", "ref = 7"))
	})
	atMost(w, "the wait for discovery", time.Duration(patience.Load()), 5*time.Second)
	w.wantCalls(discovery, 1)
	w.wantStory("a", "queued(RETRYING)")
	lift()
	w.settle()
	w.wantLastFilter("ref = '7'")
}

// Of 40 calls a minute, 10 are for watching, and one stream's look-ups get half of the rest.
func TestDiscoveryCountsAgainstTheQuota(t *testing.T) {
	s, messages := wide("shop", "prod", 30)
	w := start(t, setup{env: "API_QUOTA=40 API_BUDGET=10", streams: []emulator.Stream{s}})
	w.send(messages...)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 30})
	w.wantCalls(discovery, 30)

	calls, mostCalls, mostLookUps := w.datastream.Calls(), 0, 0
	for i, first := range calls {
		inMinute := map[emulator.Method]int{}
		for _, c := range calls[i:] {
			if c.At.Sub(first.At) < time.Minute {
				inMinute[c.Method]++
				inMinute[emulator.AnyMethod]++
			}
		}
		mostCalls = max(mostCalls, inMinute[emulator.AnyMethod])
		mostLookUps = max(mostLookUps, inMinute[discovery]+inMinute[emulator.LookupStreamObject])
	}
	atMost(w, "calls in a minute", mostCalls, 40)
	atMost(w, "look-ups and discoveries in a minute", mostLookUps, 15)
}

func TestTheColumnsTypeSaysWhetherTwoSpellingsAreTheSameRows(t *testing.T) {
	for column, same := range map[string]bool{"id": true, "ref": false} {
		padded, plain := column+" = 007", column+" = 7"
		t.Run("one ID on "+column, func(t *testing.T) {
			w := start(t, setup{streams: describedShop()})
			w.send(askWhere("a", padded), askWhere("a", plain))
			equal(w, "whether it is a duplicate", len(w.topic.conflicts) == 0, same)
			w.settle()
			w.wantJobs(1)
		})
		t.Run("one job on "+column, func(t *testing.T) {
			w := start(t, setup{streams: describedShop()})
			w.queue(askWhere("a", padded), askWhere("b", plain))
			w.settle()
			equal(w, "whether one answers the other", w.latest("a").DuplicateOf+w.latest("b").DuplicateOf != "", same)
			if !same {
				filters := fmt.Sprint(w.jobs())
				w.check(strings.Contains(filters, "'007'") && strings.Contains(filters, "'7'"), "a row was not read: %s", filters)
			}
		})
		t.Run("one cool-down on "+column, func(t *testing.T) {
			w := start(t, setup{streams: describedShop()})
			w.send(askWhere("a", padded))
			w.settle()
			w.send(askWhere("b", plain))
			equal(w, "whether it cools down", w.latest("b").Reason == events.ReasonCooldown, same)
			w.settle()
		})
	}
}

func TestALargeRequestThatWaitsForItsColumnsIsStoredWhole(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	values := make([]events.Value, 20_000)
	for i := range values {
		values[i] = events.Text(fmt.Sprintf("%sé%025d", secret, i))
	}
	lift := w.datastream.Inject(emulator.Fault{Method: discovery, Code: codes.Unavailable})
	w.send(events.Message{ID: "a", Stream: shop, Table: orders, Keys: keys("ref", values...)})
	w.wantJobs(0)
	w.check(len(w.store.records(store.Chunks)) > 1, "the request is too small to need several chunks")
	lift()
	w.restart("")
	w.settle()
	w.wantLatest("completed", "a")
	w.wantColumnsUnknown("a", false)

	reads := w.reads()
	equal(w, "rows read", len(reads), len(values))
	for i := range values {
		if row := fmt.Sprintf("é%025d", i); reads[row] != 1 {
			t.Fatalf("%s was read %d times", row, reads[row])
		}
	}
	w.tick()
	equal(w, "chunks left", len(w.store.records(store.Chunks)), 0)
}

func TestARequestThatEndsWhileItWaitsForItsColumnsLeavesNoChunksAfterRetention(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	large := " IN ('" + secret + strings.Repeat("x", 10_000) + "')"
	w.datastream.Inject(emulator.Fault{Method: discovery, Code: codes.Unavailable, Times: 2})
	w.send(askWhere("cancelled", "ref"+large), askWhere("misspelt", "rfe"+large))
	w.check(len(w.store.records(store.Chunks)) > 0, "the requests are too small to need chunks")
	w.send(cancel("cancelled"))
	w.settle()
	w.wantOutcomes(map[string]int{"cancelled": 1, "rejected(COLUMN_NOT_FOUND)": 1})
	w.after(time.Minute)
	equal(w, "chunks kept for a retry", len(w.store.records(store.Chunks)), 1)
	w.after(w.cfg.Retention)
	equal(w, "chunks left", len(w.store.records(store.Chunks)), 0)
}

// The audit looks for the value in every event and log line.
func TestAValueThatDoesNotFitItsColumnIsRejectedWithoutBeingShown(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	w.send(
		askWhere("where", "id = '"+secret+"x'"),
		events.Message{ID: "keys", Stream: shop, Table: orders, Keys: keys("id", events.Text(secret+"x"))},
	)
	for _, id := range []string{"where", "keys"} {
		r := w.latest(id)
		equal(w, "the state of "+id, r.State, events.StateRejected)
		w.check(strings.Contains(r.Message, "id") && strings.Contains(strings.ToLower(r.Message), "integer"),
			"the message lacks the column or its type: %s", r.Message)
		w.wantStatus(id, word(r))
	}
	w.wantJobs(0)
}

func TestEverySQLSourceIsDiscovered(t *testing.T) {
	for name, c := range map[string]struct {
		database emulator.Database
		text     string
	}{
		"PostgreSQL": {emulator.PostgreSQL, "TEXT"}, "MySQL": {emulator.MySQL, "VARCHAR"},
		"Oracle":     {emulator.Oracle, "VARCHAR2"},
		"SQL Server": {emulator.SQLServer, "VARCHAR"}, "Spanner": {emulator.Spanner, "STRING"},
	} {
		t.Run(name, func(t *testing.T) {
			table := emulator.Table{Schema: "public", Name: "orders", Catalog: []emulator.Column{{Name: "ref", Type: c.text}}}
			w := start(t, setup{streams: []emulator.Stream{{ID: "shop", Database: c.database, Tables: []emulator.Table{table}}}})
			w.send(askWhere("a", "ref = 007"))
			w.settle()
			w.wantLatest("completed", "a")
			w.wantCalls(discovery, 1)
			w.wantColumnsUnknown("a", false)
			sent := w.table(orders).Job().Filter
			w.check(strings.HasSuffix(sent, " = '007'"), "the filter is %s", sent)
		})
	}
}
