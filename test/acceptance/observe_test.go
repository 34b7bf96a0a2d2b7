package acceptance

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
)

func TestStatusGivesTheLatestEventWithTheReasonThatHoldsNow(t *testing.T) {
	w := start(t, setup{})
	const id = "orders/2026 #1"
	w.send(ask("running"), ask(id))
	w.wantStatus("running", "pending")
	w.wantStatus(id, "queued(TABLE_BUSY)")
	w.pause(events.Message{})
	w.wantStatus(id, "queued(PAUSED)")
	w.wantStory(id, "queued(TABLE_BUSY)")
	w.resume(events.Message{})
	w.settle()

	spent := w.store.measure(func() {
		status, _ := get[events.Request](w, "/requests/running")
		equal(w, "the status", string(encode(status)), string(encode(w.latest("running"))))
	})
	equal(w, "records written", spent.Written, 0)
}

func TestStatusKnowsOnlyWhatWasAskedFor(t *testing.T) {
	w := start(t, setup{})
	w.send(cancel("early"), events.Message{Action: events.ActionCancel, Batch: "early"})
	for _, path := range []string{"/requests/nothing", "/requests/early", "/batches/nothing", "/batches/early"} {
		_, code := get[struct{}](w, path)
		equal(w, path, code, http.StatusNotFound)
	}
}

func TestStatusCountsABatchByState(t *testing.T) {
	w := start(t, setup{})
	wantBatch := func(want string) {
		b, _ := get[events.Batch](w, "/batches/b")
		equal(w, "the batch", fmt.Sprint(b.Total, b.States, b.Final), want)
	}
	w.send(inBatch("b", ask("a"), ask("b"), ask("c"), ask("d"), askAt("e", "shop", "public.nothing"))...)
	w.send(ask("outside"), cancel("d"))
	wantBatch("5 map[cancelled:1 pending:1 queued:2 rejected:1] false")
	w.settle()
	wantBatch("5 map[cancelled:1 completed:3 rejected:1] true")
}

func TestStatusShowsThePausesInForce(t *testing.T) {
	w := start(t, setup{})
	w.pause(events.Message{ID: "p", Stream: shop, Stop: true, Note: "failover"})
	answer, _ := get[events.Pauses](w, "/pauses")
	want := events.Pause{
		ID: "p", Scope: events.Scope{Stream: shop}, Stop: true, Note: "failover", Since: epoch, Drained: true,
	}
	for _, p := range answer.Pauses {
		p.Since = p.Since.Truncate(time.Second)
		equal(w, "the pause", p, want)
	}
	equal(w, "the pauses", w.pauses(), "p")
}

func TestEachStateChangeIsLoggedOnce(t *testing.T) {
	w := start(t, setup{})
	w.datastream.FailJobs(poison("r3"))
	w.topic.deaf.Store(true)
	w.sendAtOnce(askMany(10)...)
	w.topic.deaf.Store(false)
	w.send(askMany(10)...)
	w.pause(events.Message{ID: "p", Stop: true})
	w.resume(events.Message{ID: "p"})
	w.send(events.Message{ID: "bad"}, cancel("r5"))
	w.settle()

	var logged, published []string
	for _, line := range w.logged("request") {
		logged = append(logged, fmt.Sprintln(line.text("id"), line.text("sequence"), line.text("state"), line.text("reason")))
		w.check((line.text("state") == "failed") == (line.text("severity") == "ERROR"), "the severity of %s", line)
	}
	for _, history := range w.topic.requests {
		for _, e := range history {
			published = append(published, fmt.Sprintln(e.Request.ID, e.Request.Sequence, e.Request.State, e.Request.Reason))
		}
	}
	slices.Sort(logged)
	slices.Sort(published)
	equal(w, "the lines", fmt.Sprint(logged), fmt.Sprint(published))
	equal(w, "control lines", len(w.logged("control")), len(w.topic.controls["p"]))
}

func TestEveryDeployedMetricMatchesRealLogLines(t *testing.T) {
	w := start(t, setup{})
	w.provokeEveryKindOfLine()
	text, err := os.ReadFile("../../deploy/metrics.json")
	w.must(err)
	var metrics map[string]struct {
		Filter string
		Labels map[string]string
	}
	w.must(json.Unmarshal(text, &metrics))
	w.check(len(metrics) > 0, "there are no metrics")
	filter, label := regexp.MustCompile(`^jsonPayload\.kind="(\w+)"$`),
		regexp.MustCompile(`^EXTRACT\(jsonPayload\.(\w+)\)$`)
	for name, metric := range metrics {
		lines := w.logged(filter.ReplaceAllString(metric.Filter, "$1"))
		w.check(len(lines) > 0, "no line matches %s: %s", name, metric.Filter)
		for extractor := range maps.Values(metric.Labels) {
			field := label.ReplaceAllString(extractor, "$1")
			w.check(slices.ContainsFunc(lines, func(l logLine) bool { return l.text(field) != "" }),
				"no line of %s has %s", name, extractor)
		}
	}
}

func (w *world) provokeEveryKindOfLine() {
	w.datastream.Hold(true)
	w.datastream.Inject(emulator.Fault{Method: emulator.GetStreamObject, Code: codes.Unavailable, Times: 1})
	w.topic.down.Store(true)
	w.queue(ask("a"))
	w.topic.down.Store(false)
	w.during(70 * time.Minute)
	w.store.breaking(1, false, w.tick)
	w.datastream.Hold(false)
	w.send(verifyKeys("unchecked", 1)) // BigQuery has no such table.
	w.settle()
	w.rewrite(w.store.records(store.Chores), damages["damaged"])
	w.tick()
}

func TestAHealthyRunLogsNothingAboveInfo(t *testing.T) {
	s, messages := wide("shop", "prod", 10)
	w := start(t, setup{streams: []emulator.Stream{s}})
	w.sendAtOnce(messages...)
	w.settle()
	loud := regexp.MustCompile(`.*"severity":"(WARNING|ERROR)".*`).Find(w.log.text)
	w.check(loud == nil, "the log has %s", loud)
}

func TestATickCountsAJobThatItNeedNotReadYet(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Hold(true)
	w.send(ask("a"))
	w.during(time.Hour)
	for _, line := range w.logged("tick") {
		equal(w, "running", line.text("running"), "1")
	}
	w.datastream.Hold(false)
	w.settle()
}
