package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// pauses returns the IDs of the pauses that Status shows.
func (w *world) pauses() string {
	answer, _ := get[events.Pauses](w, "/pauses")
	var ids []string
	for _, p := range answer.Pauses {
		ids = append(ids, p.ID)
	}
	return strings.Join(ids, " ")
}

func TestAPauseHoldsItsScopeAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		pause, resume events.Message
		held          string
	}{
		"everything": {events.Message{}, events.Message{}, "[orders customers sibling other]"},
		"source": {events.Message{Source: "prod"}, events.Message{Source: place + "/connectionProfiles/prod"},
			"[orders customers sibling]"},
		"source by number": {events.Message{Source: placeByNumber + "/connectionProfiles/prod"},
			events.Message{Source: place + "/connectionProfiles/prod"}, "[orders customers sibling]"},
		"stream": {events.Message{Stream: shop}, events.Message{Stream: shopByNumber}, "[orders customers]"},
		"stream by number": {events.Message{Stream: shopByNumber},
			events.Message{Stream: "shop", Location: "us-central1"}, "[orders customers]"},
		"table": {events.Message{Stream: shop, Table: orders},
			events.Message{Stream: shopByNumber, Table: orders}, "[orders]"},
		"table by number": {events.Message{Stream: shopByNumber, Table: "public.ORDERS"},
			events.Message{Stream: shop, Table: orders}, "[orders]"},
	} {
		for _, outage := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", Datastream down: ", outage), func(t *testing.T) {
				tables := emulator.Tables(orders, customers)
				w := start(t, setup{streams: []emulator.Stream{
					{ID: "shop", Profile: "prod", Tables: tables}, {ID: "sibling", Profile: "prod", Tables: tables}, {
						ID: "other", Tables: tables,
					},
				}})
				lift := func() {}
				if outage {
					lift = w.datastream.Inject(emulator.Fault{Code: codes.Unavailable})
				}
				w.pause(c.pause)
				lift()
				w.restart("")
				w.send(ask("orders"), askAt("customers", "shop", customers), askAt("sibling", "sibling", orders),
					askAt("other", "other", orders))
				w.during(10 * time.Minute)
				held := slices.DeleteFunc([]string{"orders", "customers", "sibling", "other"}, func(id string) bool {
					return w.story(id) != "queued(PAUSED)"
				})
				equal(w, "the requests held", fmt.Sprint(held), c.held)
				w.wantJobs(4 - len(held))

				w.resume(c.resume)
				w.wantJobs(4)
				w.settle()
			})
		}
	}
}

func TestPromise7APauseWithStopEmptiesTheSourceUntilItsResume(t *testing.T) {
	s, messages := wide("shop", "prod", 12)
	for i := len(messages); i < 214; i++ {
		messages = append(messages, askAt(fmt.Sprint("r", i), "shop", messages[i%12].Table))
	}
	// With one attempt, a stop that used one would fail its request.
	w := start(t, setup{env: "MAX_ATTEMPTS=1", streams: []emulator.Stream{s}})
	w.send(messages[:204]...)
	w.wantRunning(4)
	w.pause(events.Message{ID: "incident", Stop: true})
	w.wantRunning(0)
	w.wantControls("incident", "paused drained")

	w.restart("MAX_ATTEMPTS=1")
	w.send(messages[204:]...)
	w.during(time.Hour)
	w.wantJobs(4)
	w.wantStory("shop0", "queued pending queued(PAUSED)")
	w.wantStatus("r100", "queued(PAUSED)")

	w.resume(events.Message{ID: "incident"})
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 214})
	w.wantEachReadOnce()
	w.wantControls("incident", "paused drained resumed")
	equal(w, "the most jobs at once", w.datastream.Peak("prod"), 4)
}

func TestAPauseWithoutStopLetsTheJobEndAndThenDrains(t *testing.T) {
	w := start(t, setup{})
	w.send(askInParts("a", 2))
	w.pause(events.Message{ID: "p"})
	w.after(pendingFor)
	w.wantControls("p", "paused")
	w.during(5 * time.Minute)
	w.wantControls("p", "paused drained")
	w.wantJobs(1)
	w.wantStatus("a", "active(PAUSED)")
	w.resume(events.Message{ID: "p"})
	w.settle()
	w.wantCalls(emulator.StopBackfillJob, 0)
}

func TestAStopKeepsFinishedParts(t *testing.T) {
	w := start(t, setup{})
	w.send(askInParts("a", 3))
	w.after(time.Minute)
	w.pause(events.Message{Stop: true})
	equal(w, "the progress", w.latest("a").Progress, events.Progress{Done: 1, Total: 3})
	w.resume(events.Message{})
	w.settle()
	w.wantJobs(4)
	equal(w, "reads", w.reads()["a"], 3)
}

func TestPromise7AStartThatRacedAPauseIsStopped(t *testing.T) {
	for _, landed := range []bool{false, true} {
		t.Run(fmt.Sprint("it had landed: ", landed), func(t *testing.T) {
			w := start(t, setup{env: "MAX_ATTEMPTS=1"})
			release := w.hang(emulator.Fault{Method: emulator.StartBackfillJob, AfterEffect: landed}, func() {
				w.send(ask("a"))
			})
			w.pause(events.Message{ID: "p", Stop: true})
			if !landed {
				w.wantControls("p", "paused")
			}
			release()
			w.wantRunning(0)
			w.wantControls("p", "paused drained")
			w.resume(events.Message{ID: "p"})
			w.settle()
			w.wantLatest("completed", "a")
		})
	}
}

func TestPromise7NoStartIsDecidedOnceAPauseIsStored(t *testing.T) {
	w := start(t, setup{})
	release := w.hang(emulator.Fault{Method: emulator.GetStreamObject}, func() { w.send(ask("a")) })
	w.pause(events.Message{})
	release()
	w.during(5 * time.Minute)
	w.wantCalls(emulator.StartBackfillJob, 0)
	w.send(cancel("a"))
}

func TestPromise7AForeignJobIsNeverStopped(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Hold(true)
	w.send(ask("cancelled"), askAt("paused", "shop", customers))
	for _, table := range []string{orders, customers} {
		w.must(w.table(table).Complete())
		w.must(w.table(table).Start("id = 1"))
	}
	w.send(cancel("cancelled"))
	w.pause(events.Message{ID: "p", Stop: true})
	w.during(5 * time.Minute)
	w.wantCalls(emulator.StopBackfillJob, 0)
	w.wantLatest("cancelled", "cancelled")
	w.wantControls("p", "paused drained")
	w.send(cancel("paused"))
}

func TestAStopGoesOnThroughAnOutage(t *testing.T) {
	for name, fault := range map[string]emulator.Fault{
		"of everything":  {Code: codes.Unavailable},
		"of stops":       {Code: codes.Unavailable, Method: emulator.StopBackfillJob},
		"of the answers": {Code: codes.Unavailable, Method: emulator.StopBackfillJob, AfterEffect: true},
		"of quota":       {Code: codes.ResourceExhausted, Method: emulator.StopBackfillJob},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{env: "MAX_ATTEMPTS=1"})
			w.datastream.Hold(true)
			w.send(ask("a"))
			lift := w.datastream.Inject(fault)
			w.pause(events.Message{ID: "p", Stop: true})
			w.wantControls("p", "paused")
			lift()
			w.during(2 * time.Minute)
			w.wantRunning(0)
			w.wantControls("p", "paused drained")
			w.datastream.Hold(false)
			w.resume(events.Message{ID: "p"})
			w.settle()
			w.wantLatest("completed", "a")
		})
	}
}

func TestAStopDoesNotNeedTheEventsTopic(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"), askAt("b", "shop", customers))
	w.topic.down.Store(true)
	w.pause(events.Message{ID: "p", Stop: true})
	w.wantRunning(0)
	w.topic.down.Store(false)
	w.after(time.Minute)
	w.wantControls("p", "paused drained")
	w.resume(events.Message{ID: "p"})
	w.settle()
}

func TestAMorningResumeCannotLiftAnIncidentsPause(t *testing.T) {
	w := start(t, setup{})
	w.pause(events.Message{ID: "incident", Stream: shop})
	w.pause(events.Message{ID: "night"})
	w.pause(events.Message{Stream: shop})
	w.send(ask("a"))
	w.resume(events.Message{ID: "night"})
	w.resume(events.Message{Stream: shop})
	w.resume(events.Message{})
	w.during(5 * time.Minute)
	equal(w, "the pauses", w.pauses(), "incident")
	w.wantJobs(0)
	w.resume(events.Message{ID: "incident"})
	w.settle()
}

func TestTheLaterPublishTimeWinsAndAPauseWinsATie(t *testing.T) {
	w := start(t, setup{})
	at := func(action events.Action, id string, seconds int) delivery {
		return w.publishAt(epoch.Add(time.Duration(seconds)*time.Second), "/control", encode(events.Message{
			Action: action, ID: id,
		}))
	}
	w.pass(time.Minute)
	redelivered := at("pause", "redelivered", 1)
	for _, d := range []delivery{
		at("resume", "overtaken", 2), at("pause", "overtaken", 1),
		redelivered, at("resume", "redelivered", 2), redelivered,
		at("pause", "old-resume", 2), at("resume", "old-resume", 1),
		at("pause", "tie-1", 3), at("resume", "tie-1", 3),
		at("resume", "tie-2", 4), at("pause", "tie-2", 4),
	} {
		w.ack(d)
	}
	equal(w, "the pauses", w.pauses(), "old-resume tie-1 tie-2")
}

func TestPauseAndResumeCountOnlyOnTheControlPath(t *testing.T) {
	w := start(t, setup{})
	w.pause(events.Message{ID: "operator"})
	w.send(events.Message{Action: events.ActionResume, ID: "operator"}, events.Message{
		Action: events.ActionPause, ID: "publisher",
	})
	w.wantControls("operator", "paused drained rejected")
	w.wantControls("publisher", "rejected")
	equal(w, "the pauses", w.pauses(), "operator")
}

func TestAScopeThatDoesNotExistIsRejected(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"))
	for id, m := range map[string]events.Message{
		"stream":      {Stream: shop + "s"},
		"table":       {Stream: shop, Table: "public.order"},
		"source name": {Source: place + "/connectionProfiles/nothing"},
		"source ID":   {Source: "nothing"},
	} {
		m.ID, m.Stop = id, true
		w.pause(m)
		m.Stop = false
		w.resume(m)
		w.wantControls(id, "rejected rejected")
	}
	equal(w, "the pauses", w.pauses(), "")
	w.settle()
	w.wantJobs(1)
}
