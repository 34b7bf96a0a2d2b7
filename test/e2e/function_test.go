package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func TestPublishedRequestsRepairTheirRows(t *testing.T) {
	source, _ := orders(t, "(1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e')")
	destination, rows := orders(t, "(1, 'a'), (2, 'BAD'), (4, 'BAD'), (5, 'BAD')")
	s := newStack(t, emulator.Config{
		Streams: []emulator.Stream{{ID: "shop", SourceFile: source, DestinationFile: destination}},
		Pending: 100 * time.Millisecond, Active: 200 * time.Millisecond,
	}, "BACKFILLER_POLL=50ms", "BACKFILLER_WATCH=1s")
	binary, feed := build(t, function), s.newFeed()
	status := s.run(binary, "Status")
	s.pushTo(s.run(binary, "Backfill").url())
	s.schedule(500*time.Millisecond, func() error { return s.tryPublish(controlTopic, tick) })

	first := events.Message{
		ID: "first", Batch: "night", Stream: s.datastream.StreamName("shop"), Table: "public.orders",
		Where: "id >= 2 and id < 4",
	}
	s.publish(requestTopic, first)
	final := feed.awaitCompleted(first.ID)
	equal(t, "rows after the first request", "1a 2b 3c 4BAD 5BAD", rows())
	equal(t, "the request's status", final, ask[events.Request](t, status, "/requests/first"))

	before := copiesOfFinal(feed.of(first.ID))
	s.publish(requestTopic, first)
	feed.await(first.ID, "its final event again", func(seen []events.Event) bool { return copiesOfFinal(seen) > before })
	equal(t, "start calls after a duplicate", 1, s.datastream.Count(emulator.StartBackfillJob))

	s.publish(controlTopic, events.Message{Action: events.ActionPause, ID: "upkeep"})
	feed.awaitType("upkeep", events.TypePaused)
	equal(t, "pauses in force", 1, len(ask[events.Pauses](t, status, "/pauses").Pauses))
	second := s.repair("shop", "public.orders", 4)
	second.Batch = "night"
	s.publish(requestTopic, second)
	equal(t, "why the request waits", events.ReasonPaused,
		feed.awaitType(second.ID, events.StateQueued.Type()).Request.Reason)

	resume := events.Message{Action: events.ActionResume, ID: "upkeep"}
	s.publish(requestTopic, resume) // Only the control topic may lift a pause.
	feed.awaitType("upkeep", events.TypeControlRejected)
	equal(t, "start calls during the pause", 1, s.datastream.Count(emulator.StartBackfillJob))

	s.publish(controlTopic, resume)
	feed.awaitType("upkeep", events.TypeResumed)
	feed.awaitCompleted(second.ID)
	equal(t, "rows after the second request", "1a 2b 3c 4d 5BAD", rows())
	equal(t, "start calls in all", 2, s.datastream.Count(emulator.StartBackfillJob))
	equal(t, "pauses in force", 0, len(ask[events.Pauses](t, status, "/pauses").Pauses))
	batch := events.Batch{ID: "night", Total: 2, States: map[events.State]int{events.StateCompleted: 2}, Final: true}
	equal(t, "the batch's status", batch, ask[events.Batch](t, status, "/batches/night"))
	feed.checkAll()
}

func TestConcurrentCopiesOverTwoInstancesStartOneJob(t *testing.T) {
	// Jobs take no time, so a second start would not be hidden by a busy table.
	s := newStack(t, emulator.Config{Streams: []emulator.Stream{streamOf("shop", "db", 1)}}, "BACKFILLER_POLL=50ms")
	binary, feed := build(t, function), s.newFeed()
	workers := []*process{s.run(binary, "Backfill"), s.run(binary, "Backfill")}
	request := s.repair("shop", tableName(0), 7)
	var copies errgroup.Group
	for i := range 200 {
		copies.Go(func() error {
			err := deliver(t.Context(), workers[i%2].url(), request)
			if err != nil { // A busy machine can make the emulators miss a deadline.
				t.Logf("delivering again, as Pub/Sub would: %v", err)
				err = deliver(t.Context(), workers[i%2].url(), request)
			}
			return err
		})
	}
	check(t, copies.Wait())
	s.schedule(100*time.Millisecond, func() error { return deliver(t.Context(), workers[0].url()+"/control", tick) })
	feed.awaitCompleted(request.ID)
	equal(t, "start calls", 1, s.datastream.Count(emulator.StartBackfillJob))
	feed.checkAll()
}

func TestStartUpNamesEveryBadVariable(t *testing.T) {
	bad := []string{
		"BACKFILLER_EVENTS_TOPIC=", "BACKFILLER_MAX_RUNNING=0", "BACKFILLER_LEASE=soon",
		"BACKFILLER_ALLOW_FULL=perhaps", "BACKFILLER_COOL_DOWN=1m", "BACKFILLER_DATABASE=a/b",
	}
	binary := build(t, function)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = append([]string{"FUNCTION_TARGET=Backfill", "PORT=0", "GOOGLE_CLOUD_PROJECT=test-project",
		"BACKFILLER_POLL=1s"}, bad...)
	out, _ := cmd.CombinedOutput()
	equal(t, "exit code", 1, cmd.ProcessState.ExitCode())
	var line struct{ Severity, Message string }
	check(t, json.Unmarshal(out, &line))
	equal(t, "severity", "ERROR", line.Severity)
	for _, setting := range bad {
		if name, _, _ := strings.Cut(setting, "="); !strings.Contains(line.Message, name) {
			t.Errorf("%s is not named in:\n%s", name, line.Message)
		}
	}
	if strings.Contains(line.Message, "BACKFILLER_POLL") {
		t.Errorf("a good variable is blamed in:\n%s", line.Message)
	}
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// orders makes a database with one table, and returns its path and a reader of its rows.
func orders(t *testing.T, values string) (path string, rows func() string) {
	path = filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT); INSERT INTO orders VALUES " + values)
	check(t, err)
	return path, func() (text string) {
		check(t, db.QueryRow("SELECT group_concat(id || item, ' ' ORDER BY id) FROM orders").Scan(&text))
		return text
	}
}

func ask[T any](t *testing.T, status *process, path string) (answer T) {
	t.Helper()
	body, err := call(t.Context(), http.MethodGet, status.url()+path, nil)
	check(t, err)
	check(t, json.Unmarshal(body, &answer))
	return answer
}

func copiesOfFinal(seen []events.Event) (n int) {
	for _, e := range seen {
		if e.Request.Final {
			n++
		}
	}
	return n
}
