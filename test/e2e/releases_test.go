package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// releases is release 1's worker and the current one, on one store. A test hands each message to
// the release of its choice. A tick makes a single pass, so a worker acts only during a delivery.
type releases struct {
	*stack
	feed         *feed
	old, current *process
}

// newReleases holds Datastream's jobs until the test lets them go.
func newReleases(t *testing.T, streams ...emulator.Stream) *releases {
	t.Helper()
	if testing.Short() {
		t.Skip("builds release 1")
	}
	old, current := buildRelease1(t), build(t, function)
	s := newStack(t, emulator.Config{
		Streams: streams, Pending: 50 * time.Millisecond, Active: 150 * time.Millisecond, Hold: true,
	},
		"BACKFILLER_MAX_RUNNING=2,small=1", "BACKFILLER_LEASE=8s", "BACKFILLER_POLL=50ms", "BACKFILLER_WATCH=0s",
		"BACKFILLER_RETRY_DELAY=200ms", "BACKFILLER_API_BUDGET=100000")
	return &releases{stack: s, feed: s.newFeed(), old: s.run(old, "Backfill"), current: s.run(current, "Backfill")}
}

// envelope is a published message. Every delivery of it has the same ID and publish time.
type envelope struct {
	path string
	body []byte
}

func (r *releases) wrap(m events.Message) envelope {
	r.t.Helper()
	data, err := json.Marshal(m)
	check(r.t, err)
	e := envelope{path: "/"}
	if slices.Contains([]events.Action{events.ActionPause, events.ActionResume, events.ActionTick}, m.Action) {
		e.path = "/control"
	}
	e.body, err = json.Marshal(map[string]pubsubMessage{"message": {data, rand.Text(), time.Now()}})
	check(r.t, err)
	return e
}

// deliverTo offers a message to one worker after another, for as long as they answer 503.
func (r *releases) deliverTo(e envelope, workers ...*process) (acknowledged bool, err error) {
	for _, worker := range workers {
		_, err := call(r.t.Context(), http.MethodPost, worker.url()+e.path, e.body)
		if err == nil || !strings.Contains(err.Error(), "503 Service Unavailable") {
			return err == nil, err
		}
	}
	return false, nil
}

// offer reports whether one of the workers acknowledged a message.
func (r *releases) offer(e envelope, workers ...*process) bool {
	r.t.Helper()
	acknowledged, err := r.deliverTo(e, workers...)
	check(r.t, err)
	return acknowledged
}

// send has one worker acknowledge each message.
func (r *releases) send(worker *process, messages ...events.Message) {
	r.t.Helper()
	for _, m := range messages {
		if !r.offer(r.wrap(m), worker) {
			r.t.Fatalf("%+v was answered with 503", m)
		}
	}
}

// sendToBoth delivers all the messages at once. They go to the two releases in turn, and each goes
// to the other release after a 503.
func (r *releases) sendToBoth(messages ...events.Message) {
	r.t.Helper()
	workers, outcomes := slices.Repeat([]*process{r.old, r.current}, 5), make(chan error, len(messages))
	for i, m := range messages {
		e := r.wrap(m)
		go func() {
			acknowledged, err := r.deliverTo(e, workers[i%2:]...)
			if err == nil && !acknowledged {
				err = fmt.Errorf("neither release takes %+v", m)
			}
			outcomes <- err
		}()
	}
	for range messages {
		check(r.t, <-outcomes)
	}
}

// keepTicking sends a worker ticks until the test ends, or until stop is called.
func (r *releases) keepTicking(worker *process) (stop func()) {
	allowed := make(chan bool, 1)
	allowed <- true
	r.schedule(100*time.Millisecond, func() error {
		ok := <-allowed
		defer func() { allowed <- ok }()
		if !ok {
			return nil
		}
		return deliver(r.t.Context(), worker.url()+"/control", tick)
	})
	return func() {
		<-allowed
		allowed <- false
	}
}

// awaitEnd waits for a request's final event and all before it, and checks its state.
func (r *releases) awaitEnd(id string, want events.State) {
	r.t.Helper()
	story := inSequence(r.feed.await(id, "a gapless sequence with an end", func(seen []events.Event) bool {
		story := inSequence(seen)
		return len(story) > 0 && story[len(story)-1].Final && story[len(story)-1].Sequence == len(story)
	}))
	equal(r.t, "the end of "+id, want, story[len(story)-1].State)
}

// jobsOn counts the jobs that a stream has had, on all its tables or on some.
func (r *releases) jobsOn(stream string, tables ...string) (n int) {
	for _, job := range r.datastream.Jobs() {
		if job.Stream == stream && (len(tables) == 0 || slices.Contains(tables, job.Table)) {
			n++
		}
	}
	return n
}

func (r *releases) logged(kind string) bool {
	r.t.Helper()
	text, err := os.ReadFile(r.log.Name())
	check(r.t, err)
	return strings.Contains(string(text), `"kind":"`+kind+`"`)
}

func cancelOf(id string) events.Message { return events.Message{Action: events.ActionCancel, ID: id} }

func cancelOfBatch(name string) events.Message {
	return events.Message{Action: events.ActionCancel, Batch: name}
}

func resumeOf(id string) events.Message { return events.Message{Action: events.ActionResume, ID: id} }

func inBatch(name string, m events.Message) events.Message {
	m.Batch = name
	return m
}
