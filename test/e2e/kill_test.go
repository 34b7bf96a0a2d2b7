package e2e

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

var seedFlag = flag.Uint64("seed", 0, "the kill test's seed; 0 picks one")

func TestKillsLoseNothingAndRepeatNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a minute or two")
	}
	const kills, requestsPerKill, tablesPerStream = 100, 5, 4
	seed := cmp.Or(*seedFlag, rand.Uint64())
	t.Logf("-seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	caps := map[string]int{"big": 3, "small": 1}
	streams := []emulator.Stream{
		streamOf("shop", "big", tablesPerStream), streamOf("billing", "big", tablesPerStream),
		streamOf("stock", "small", tablesPerStream),
	}
	s := newStack(t, emulator.Config{Streams: streams, Pending: 100 * time.Millisecond, Active: 300 * time.Millisecond},
		"BACKFILLER_MAX_RUNNING=3,small=1", "BACKFILLER_LEASE=4s", "BACKFILLER_POLL=200ms", "BACKFILLER_WATCH=1s",
		"BACKFILLER_RETRY_DELAY=200ms", "BACKFILLER_API_BUDGET=100000")
	feed, fleet := s.newFeed(), s.newFleet(build(t, function))
	s.pushTo(fleet.url)
	s.schedule(time.Second, func() error { return s.tryPublish(controlTopic, tick) })

	var requests []events.Message
	for key := range kills * requestsPerKill {
		requests = append(requests,
			s.repair(streams[random.IntN(len(streams))].ID, tableName(random.IntN(tablesPerStream)), key))
	}
	interruptions, began := 0, time.Now()
	for i, wave := range slices.Collect(slices.Chunk(requests, requestsPerKill)) {
		if i%20 == 10 {
			s.killAllDuringStart(fleet, wave[:1])
			wave = wave[1:]
		}
		if s.publishAndKill(fleet, wave, random.Float64()) {
			interruptions++
		}
	}
	t.Logf("%d of %d random kills met a request in flight, in %v", interruptions, kills,
		time.Since(began).Round(time.Second))
	if interruptions < kills/4 {
		t.Error("too few kills met a request in flight to show anything")
	}

	for _, r := range requests {
		feed.awaitCompleted(r.ID)
	}
	feed.checkAll()
	s.checkEachRanOnce(requests)
	for source, limit := range caps {
		if peak := s.datastream.Peak(source); peak > limit {
			t.Errorf("%d jobs ran at once on %s, whose cap is %d", peak, source, limit)
		}
	}
	t.Logf("%d jobs; at most %d at once on the big source", len(s.datastream.Jobs()), s.datastream.Peak("big"))
}

// publishAndKill publishes requests, and kills the next instance to get one, a given fraction of the
// way through a delivery. A start call brings the kill forward, because that is when it hurts most.
func (s *stack) publishAndKill(f *fleet, wave []events.Message, fraction float64) (interrupted bool) {
	s.t.Helper()
	select {
	case <-f.busy: // That delivery may be over.
	default:
	}
	s.publish(requestTopic, wave...)
	select {
	case victim := <-f.busy:
		delay := fraction * float64(min(time.Duration(f.pace.Load()), time.Second))
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Duration(delay))
		defer cancel()
		starts := s.datastream.Count(emulator.StartBackfillJob)
		_ = s.datastream.Wait(ctx, func() bool { return s.datastream.Count(emulator.StartBackfillJob) > starts })
		return victim.replace()
	case <-time.After(patience):
		s.t.Fatal("Pub/Sub delivered no request")
		return false
	}
}

// killAllDuringStart makes sure of the hardest case, which chance may miss: a start has taken effect,
// and its caller dies without the answer. It publishes a wave so that a start is sure to come.
func (s *stack) killAllDuringStart(f *fleet, wave []events.Message) {
	s.t.Helper()
	lift := s.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, AfterEffect: true, Hang: true})
	defer lift()
	jobs := len(s.datastream.Jobs())
	s.publish(requestTopic, wave...)
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	check(s.t, s.datastream.Wait(ctx, func() bool { return len(s.datastream.Jobs()) > jobs }))
	for i := range f.instances {
		f.instances[i].replace()
	}
}

var number = regexp.MustCompile(`\b\d+\b`)

// checkEachRanOnce checks, by Datastream's own history, that the jobs read the key of each one-key
// request once, from its table, and nothing else.
func (s *stack) checkEachRanOnce(requests []events.Message) {
	s.t.Helper()
	want, got, jobs := map[string]int{}, map[string]int{}, s.datastream.Jobs()
	for _, r := range requests {
		want[r.Stream+" "+r.Table+" "+r.Keys.Values[0][0].String()] = 1
	}
	for _, job := range jobs {
		keys := number.FindAllString(job.Filter, -1)
		if len(keys) == 0 || job.State != pb.BackfillJob_COMPLETED {
			s.t.Errorf("a job has no key, or did not complete: %+v", job)
		}
		for _, key := range keys {
			got[s.datastream.StreamName(job.Stream)+" "+job.Table+" "+key]++
		}
	}
	equal(s.t, "jobs for each key", want, got)
	equal(s.t, "refused start calls", 0, s.datastream.Count(emulator.StartBackfillJob)-len(jobs))
}
