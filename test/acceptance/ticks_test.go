package acceptance

import (
	"log/slog"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store/status"
)

const askingForTicks = "WATCH=50s CONTROL_TOPIC=" + controlTopicName

func (w *world) wantTicksAskedFor(n int) {
	w.Helper()
	equal(w, "ticks asked for", len(w.topic.ticks), n)
}

func TestADeliveryThatStartsAJobAsksForOneTick(t *testing.T) {
	w := start(t, setup{env: askingForTicks})
	w.send(ask("a"))
	w.wantTicksAskedFor(1)
	w.send(askAt("b", "shop", customers)) // That tick is on its way.
	w.wantJobs(2)
	w.wantTicksAskedFor(1)

	w.ack(w.publish("/control", w.topic.ticks[0]))
	w.wantOutcomes(map[string]int{"completed": 2})
	w.send(ask("c")) // That tick has stopped watching.
	w.wantTicksAskedFor(2)
	w.settle()
}

func TestNoTickIsAskedForWithoutNeedOrTopic(t *testing.T) {
	for name, c := range map[string]struct {
		env  string
		act  func(*world)
		jobs int
	}{
		"no control topic":   {"WATCH=50s", func(w *world) { w.send(ask("a")) }, 1},
		"ticks do not watch": {"CONTROL_TOPIC=" + controlTopicName, func(w *world) { w.send(ask("a")) }, 1},
		"no job starts": {askingForTicks, func(w *world) { w.pause(events.Message{}); w.send(ask("a"), cancel("a")) },
			0},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{env: c.env})
			c.act(w)
			w.wantJobs(c.jobs)
			w.wantTicksAskedFor(0)
			w.settle()
		})
	}
}

func TestNoTickIsAskedForWhileOneIsWatching(t *testing.T) {
	s, messages := wide("shop", "prod", 2)
	w := start(t, setup{env: "WATCH=50s", streams: []emulator.Stream{s}})
	w.send(messages[0])
	w.restart(askingForTicks)
	w.together(w.tick, func() {
		w.pass(10 * time.Second)
		w.send(messages[1])
	})
	w.wantOutcomes(map[string]int{"completed": 2})
	w.wantTicksAskedFor(0)
}

// Doctor judges the scheduler by LastTick, and the alert on missing ticks by the log's kind.
func TestATickThatWasAskedForDoesNotHideADeadScheduler(t *testing.T) {
	w := start(t, setup{env: askingForTicks})
	wantSchedulerSeen := func(want bool) {
		w.Helper()
		last, err := status.Reader{Store: w.store, Now: w.Now, Log: slog.New(slog.DiscardHandler)}.LastTick(w.Context())
		w.must(err)
		equal(w, "whether a last tick is stored", !last.IsZero(), want)
		equal(w, "whether a tick is logged", len(w.logged("tick")) > 0, want)
	}
	w.send(ask("a"))
	w.ack(w.publish("/control", w.topic.ticks[0]))
	w.wantLatest("completed", "a")
	wantSchedulerSeen(false)
	w.tick()
	wantSchedulerSeen(true)
}
