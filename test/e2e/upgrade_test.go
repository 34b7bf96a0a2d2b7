package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func TestUpgradeLosesNothingAndKeepsCapsAndPauses(t *testing.T) {
	const tables = 4
	r := newReleases(t, streamOf("shop", "big", tables), streamOf("stock", "small", tables))
	paused, key := tableName(tables-1), 0
	repair := func(stream, table string) events.Message {
		key++
		return r.repair(stream, table, key)
	}
	wave := func() (requests []events.Message) {
		for i := range tables {
			requests = append(requests, repair("shop", tableName(i)), inBatch("night", repair("stock", tableName(i))))
		}
		return requests
	}
	// These wait on the paused table until they are cancelled, so none of them may ever run.
	doomed := func(batch string) []events.Message {
		return []events.Message{
			repair("shop", paused), inBatch(batch, repair("shop", paused)), inBatch(batch, repair("shop", paused)),
		}
	}

	// Release 1 alone fills both caps, and has more waiting.
	r.send(r.old, events.Message{
		Action: events.ActionPause, ID: "upkeep", Stream: r.datastream.StreamName("shop"), Table: paused,
	})
	first, doomedEarly := wave(), doomed("early")
	r.send(r.old, slices.Concat(first, doomedEarly)...)
	equal(t, "jobs under release 1", 3, len(r.datastream.Running()))

	// Both releases. While the jobs are held, the current one must count them against the caps.
	stopOldTicks := r.keepTicking(r.old)
	second, doomedLate := wave(), doomed("late")
	r.sendToBoth(slices.Concat(second, first, doomedLate)...)
	r.send(r.current, tick)
	equal(t, "jobs while the caps are full", 3, len(r.datastream.Jobs()))
	r.keepTicking(r.current)
	r.datastream.Hold(false)
	r.sendToBoth(cancelOf(doomedEarly[0].ID), cancelOf(doomedLate[0].ID), cancelOfBatch("late"), cancelOfBatch("early"))
	r.sendToBoth(events.Message{Action: events.ActionPause, ID: "audit", Source: "small"})
	r.feed.awaitType("audit", events.TypeDrained)
	drainedAt := r.jobsOn("stock")
	for _, table := range r.datastream.Running() {
		if table.Job().Stream == "stock" {
			t.Errorf("a job runs after its pause was drained: %+v", table.Job())
		}
	}
	third := wave()
	slices.Reverse(third) // So that each stream's requests go to the other release this time.
	r.sendToBoth(slices.Concat(third, second)...)
	requests := slices.Concat(first, second, third)
	for _, m := range requests {
		if m.Batch == "" && m.Table != paused {
			r.feed.awaitCompleted(m.ID)
		}
	}
	for _, m := range slices.Concat(doomedEarly, doomedLate) {
		r.awaitEnd(m.ID, events.StateCancelled)
	}
	equal(t, "jobs on the table that release 1 paused", 0, r.jobsOn("shop", paused))
	equal(t, "jobs on the paused source", drainedAt, r.jobsOn("stock"))
	equal(t, "release 1 logged unreadable records", true, r.logged("unreadable"))

	// The current release alone.
	stopOldTicks()
	r.old.kill()
	r.send(r.current, resumeOf("upkeep"), resumeOf("audit"))
	for _, m := range requests {
		r.feed.awaitCompleted(m.ID)
	}
	equal(t, "the sequence number of the resume", 3, r.feed.awaitType("upkeep", events.TypeResumed).Control.Sequence)
	r.feed.checkAll()
	r.checkEachRanOnce(requests)
	equal(t, "the most jobs at once on each source", []int{2, 1}, []int{
		r.datastream.Peak("big"), r.datastream.Peak("small"),
	})
	equal(t, "a message was taken for a conflict", false, r.logged("conflict"))
}

// Release 1 skips a member that it cannot read. If it could still end the job, that request would run again.
func TestUpgradeThatBeginsWithADuplicateRepeatsNoJob(t *testing.T) {
	r := newReleases(t, streamOf("shop", "big", 1))
	request := r.repair("shop", tableName(0), 1)
	r.send(r.old, request)
	r.send(r.current, request)
	check(t, r.datastream.Object("shop", tableName(0)).Complete())
	r.keepTicking(r.old)
	r.send(r.old, tick)
	r.datastream.Hold(false)
	r.keepTicking(r.current)
	r.feed.awaitCompleted(request.ID)
	r.feed.checkAll()
	r.checkEachRanOnce([]events.Message{request})
}

func TestUpgradeStopsTheJobsOfCancelsThatRelease1Took(t *testing.T) {
	r := newReleases(t, streamOf("shop", "big", 2), streamOf("stock", "small", 1))
	byID, byBatch := r.repair("shop", tableName(0), 1), inBatch("night", r.repair("shop", tableName(1), 2))
	r.send(r.old, byID, byBatch)
	r.send(r.current, events.Message{
		Action: events.ActionPause, ID: "elsewhere", Stream: r.datastream.StreamName("stock"),
	})
	r.send(r.old, cancelOf(byID.ID), cancelOfBatch("night"))
	r.keepTicking(r.current)
	r.awaitEnd(byID.ID, events.StateCancelled)
	r.awaitEnd(byBatch.ID, events.StateCancelled)
	var ends []pb.BackfillJob_State
	for _, job := range r.datastream.Jobs() {
		ends = append(ends, job.State)
	}
	equal(t, "the jobs' ends", slices.Repeat([]pb.BackfillJob_State{pb.BackfillJob_STOPPED}, 2), ends)
	r.feed.checkAll()
}

func TestUpgradeRolledBackStoresRequestsAndStartsNothing(t *testing.T) {
	r := newReleases(t, streamOf("shop", "big", 3))
	running := r.repair("shop", tableName(0), 1)
	r.send(r.current, running)
	r.current.kill()

	stored := []events.Message{
		r.repair("shop", tableName(0), 2), r.repair("shop", tableName(1), 3),
		inBatch("night", r.repair("shop", tableName(2), 4)),
	}
	r.send(r.old, stored...)
	check(t, r.datastream.Object("shop", tableName(0)).Complete())
	r.datastream.Hold(false)
	r.send(r.old, tick, tick)
	equal(t, "jobs after the rollback", 1, len(r.datastream.Jobs()))
	refused := []envelope{
		r.wrap(running), r.wrap(events.Message{Action: events.ActionPause, ID: "upkeep"}), r.wrap(resumeOf("upkeep")),
		r.wrap(cancelOf(running.ID)),
	}
	for i, e := range refused {
		equal(t, fmt.Sprint("release 1 acknowledged message ", i), false, r.offer(e, r.old))
	}
	_, err := call(t.Context(), http.MethodGet, r.run(buildRelease1(t), "Status").url()+"/requests/"+running.ID, nil)
	if err == nil || !strings.Contains(err.Error(), ": 50") {
		t.Errorf("release 1's status of a request that it cannot read: got %v, want a server error", err)
	}
	r.old.kill()

	r.current = r.run(build(t, function), "Backfill")
	r.keepTicking(r.current)
	requests := append([]events.Message{running}, stored...)
	for _, m := range requests {
		r.feed.awaitCompleted(m.ID)
	}
	for i, e := range refused {
		equal(t, fmt.Sprint("the current release acknowledged message ", i), true, r.offer(e, r.current))
	}
	r.feed.checkAll()
	r.checkEachRanOnce(requests)
}

// The current release writes these filters differently once it knows the columns' types.
func TestUpgradeKnowsRelease1sMessagesAsDuplicates(t *testing.T) {
	var run [][]events.Value
	for id := range int64(50) {
		run = append(run, []events.Value{events.Int(id)})
	}
	requests := []events.Message{
		{Where: "code = 007"},
		{Where: "id = '007'"},
		{Keys: &events.Keys{Columns: []string{"code"}, Values: [][]events.Value{{events.Text("007")}, {events.Int(8)}}}},
		{Keys: &events.Keys{Columns: []string{"id"}, Values: run}},
		{Keys: &events.Keys{Columns: []string{"code"}, Values: run}},
		{Range: &events.Range{
			Column: "at", From: events.Text("2026-03-01T00:00:00+02:00"), To: events.Text("2026-03-02T00:00:00+02:00"),
		}},
	}
	stream := streamOf("shop", "big", len(requests)+1)
	for i := range stream.Tables {
		stream.Tables[i].Catalog = []emulator.Column{
			{Name: "id", Type: "INTEGER", Key: true}, {Name: "code", Type: "TEXT"}, {
				Name: "at", Type: "TIMESTAMP WITH TIME ZONE",
			},
		}
	}
	r := newReleases(t, stream)
	for i := range requests {
		m := &requests[i]
		m.ID, m.Stream, m.Table = fmt.Sprint("spelling-", i), r.datastream.StreamName("shop"), tableName(i)
	}
	r.send(r.old, requests...)
	r.send(r.current, requests...) // Some are running, and the others wait.
	r.datastream.Hold(false)
	r.keepTicking(r.current)
	for _, m := range requests {
		r.feed.awaitCompleted(m.ID)
		before := copiesOfFinal(r.feed.of(m.ID))
		r.send(r.current, m)
		r.feed.await(m.ID, "its final event again", func(seen []events.Event) bool { return copiesOfFinal(seen) > before })
	}
	equal(t, "jobs", len(requests), len(r.datastream.Jobs()))
	equal(t, "a message was taken for a conflict", false, r.logged("conflict"))
	r.feed.checkAll()

	fresh := r.repair("shop", tableName(len(requests)), 1)
	r.send(r.current, fresh)
	equal(t, "warnings that would show discovery to be off", nil, r.feed.awaitCompleted(fresh.ID).Warnings)
}
