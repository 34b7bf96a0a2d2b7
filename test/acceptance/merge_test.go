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

// wantEachReadOnce checks that the completed requests' rows, and no others, were each read once.
func (w *world) wantEachReadOnce() {
	w.Helper()
	reads := w.reads()
	for id := range w.topic.requests {
		if w.latest(id).State == events.StateCompleted {
			reads[id]--
		}
	}
	for row, extra := range reads {
		equal(w, "reads beyond those reported, of "+row, extra, 0)
	}
}

func TestAThousandOneKeyRequestsRunAsAFewJobs(t *testing.T) {
	atScale(t)
	w := start(t, setup{})
	w.send(askMany(1000)...)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 1000})
	w.wantEachReadOnce()
	atMost(w, "jobs", len(w.jobs()), 8)
	atMost(w, "Datastream calls", w.datastream.Count(emulator.AnyMethod), 50)
}

var poisonings = map[string]struct {
	apply func(*emulator.Emulator, func(emulator.Job) error)
	want  string
}{
	"fails the job": {(*emulator.Emulator).FailJobs, "failed(JOB_FAILED)"},
	"is refused":    {(*emulator.Emulator).RefuseStarts, "failed(START_REFUSED)"},
}

func TestOnePoisonedRequestInAThousandFailsAlone(t *testing.T) {
	atScale(t)
	for name, poisoning := range poisonings {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			poisoning.apply(w.datastream, poison("r617"))
			w.send(askMany(1000)...)
			w.settle()
			w.wantOutcomes(map[string]int{"completed": 999, poisoning.want: 1})
			w.wantLatest(poisoning.want, "r617")
			w.wantEachReadOnce()
			atMost(w, "starts", w.datastream.Count(emulator.StartBackfillJob), 20)
		})
	}
}

func TestPoisonedRequestsFailAloneWhereverTheyStand(t *testing.T) {
	for name, poisoning := range poisonings {
		for _, bad := range [][]string{{"r0"}, {"r11"}, {"r0", "r1"}, {"r3", "r9"}} {
			t.Run(fmt.Sprint(bad, " ", name), func(t *testing.T) {
				// With one attempt, an innocent request that is charged one fails.
				w := start(t, setup{env: "MAX_ATTEMPTS=1"})
				poisoning.apply(w.datastream, poison(bad...))
				w.queue(askMany(12)...)
				w.settle()
				w.wantOutcomes(map[string]int{"completed": 12 - len(bad), poisoning.want: len(bad)})
				w.wantLatest(poisoning.want, bad...)
				w.wantEachReadOnce()
				atMost(w, "starts", w.datastream.Count(emulator.StartBackfillJob), 10*len(bad))
			})
		}
	}
}

func TestASickSourceIsNotHammered(t *testing.T) {
	for name, poisoning := range poisonings {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			poisoning.apply(w.datastream, sick)
			w.queue(askMany(25)...)
			w.settle()
			w.wantOutcomes(map[string]int{poisoning.want: 25})
			atMost(w, "starts for 25 requests", w.datastream.Count(emulator.StartBackfillJob), 20)
		})
	}
}

func TestHalvingOneLargeRequestOnASickSourceIsBounded(t *testing.T) {
	for name, poisoning := range poisonings {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			poisoning.apply(w.datastream, sick)
			m := events.Message{ID: "a", Stream: shop, Table: orders, Keys: keys("id")}
			for i := range int64(3000) {
				m.Keys.Values = append(m.Keys.Values, []events.Value{events.Int(7 * i)})
			}
			w.send(m)
			w.settle()
			w.wantLatest(poisoning.want, "a")
			atMost(w, "starts", w.datastream.Count(emulator.StartBackfillJob), 12)
		})
	}
}

func TestASourceThatRecoversLosesNoRequest(t *testing.T) {
	w := start(t, setup{})
	w.datastream.FailJobs(sick)
	w.queue(askMany(20)...)
	w.during(3 * time.Minute)
	w.datastream.FailJobs(nil)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 20})
}

func TestAQuotaErrorHalvesNothing(t *testing.T) {
	w := start(t, setup{})
	w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: codes.ResourceExhausted, Times: 3})
	w.queue(askMany(20)...)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 20})
	w.wantJobs(1)
}

func TestMergedJobsKeepToEitherSizeLimit(t *testing.T) {
	for name, s := range map[string]setup{
		"ours":         {env: "MAX_FILTER_BYTES=500"},
		"Datastream's": {unknowns: emulator.Unknowns{MaxFilterBytes: 500}},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, s)
			w.queue(askMany(40)...)
			w.settle()
			w.wantOutcomes(map[string]int{"completed": 40})
			w.wantEachReadOnce()
			for _, job := range w.jobs() {
				w.check(len(job.Filter) <= 500, "a filter has %d bytes", len(job.Filter))
			}
			atMost(w, "starts", w.datastream.Count(emulator.StartBackfillJob), 15)
		})
	}
}

func TestOnlyRequestsOnTheSameColumnsShareAJob(t *testing.T) {
	w := start(t, setup{})
	onEmail := func(id string) events.Message {
		return events.Message{ID: id, Stream: shop, Table: orders, Keys: keys("email", events.Text(secret+id))}
	}
	w.queue(ask("a"), onEmail("b"), ask("c"), onEmail("d"))
	w.settle()
	w.wantJobs(2)
	equal(w, "the jobs", fmt.Sprint(rowsOf(w.jobs()[0]), rowsOf(w.jobs()[1])), "[a c] [b d]")
}

func TestEachPartIsAJobWithTheOtherConditionsAndAnEvent(t *testing.T) {
	w := start(t, setup{})
	w.send(askInParts("a", 3))
	w.settle()
	var progress []int
	for _, e := range w.topic.history("a") {
		progress = append(progress, e.Request.Progress.Done)
		equal(w, "parts", e.Request.Progress.Total, 3)
	}
	equal(w, "the progress", fmt.Sprint(slices.Compact(progress)), "[0 1 2 3]")
	w.wantStory("a", "queued pending active active completed")
	w.wantJobs(3)
	equal(w, "jobs that carry the where", w.reads()["a"], 3)
}

func TestARetryRepeatsOnlyTheUnfinishedParts(t *testing.T) {
	w := start(t, setup{env: "MAX_ATTEMPTS=2"})
	w.send(askInParts("a", 3))
	for range 3 { // Each part has attempts of its own.
		w.must(w.table(orders).Fail("lost the connection"))
		w.during(3 * time.Minute)
	}
	w.wantLatest("completed", "a")
	var filters []string
	for _, job := range w.jobs() {
		filters = append(filters, job.Filter)
	}
	w.check(len(filters) == 6 && len(slices.Compact(slices.Clone(filters))) == 3, "the jobs were:\n%s",
		strings.Join(filters, "\n"))
}

func TestAFullJobWhoseTableIsDroppedEndsAllItsMembers(t *testing.T) {
	atScale(t)
	w := start(t, setup{})
	w.queue(askMany(241)...)
	w.table(orders).Drop()
	w.settle()
	w.wantOutcomes(map[string]int{"failed(TABLE_GONE)": 241})
}
