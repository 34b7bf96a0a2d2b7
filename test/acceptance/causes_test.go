package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// Every world checks that no event, log line or answer holds a filter's value.
func TestAnErrorThatQuotesTheFilterKeepsItsCauseAndLosesTheValues(t *testing.T) {
	quote := func(job emulator.Job) error {
		return grpcstatus.Errorf(codes.InvalidArgument, "disk full near %s, at %.16s...", job.Filter,
			job.Filter[len(job.Filter)/3:])
	}
	for name, fail := range map[string]func(*emulator.Emulator, func(emulator.Job) error){
		"job": (*emulator.Emulator).FailJobs, "start": (*emulator.Emulator).RefuseStarts,
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{})
			fail(w.datastream, quote)
			w.queue(ask("one"), ask("other")) // They share a job, whose error quotes both.
			w.settle()
			for _, id := range []string{"one", "other"} {
				said := w.latest(id).Errors[0].Message
				w.check(strings.Contains(said, "disk full near ref") && strings.Contains(said, "[value]"), "%s has %q", id, said)
			}
		})
	}
}

func TestACorrectedTableTakesItsPlaceInTheMessagesBatch(t *testing.T) {
	for name, c := range map[string]struct{ batch, counts string }{
		"without a batch": {"", "2 2 map[completed:2] true"},
		"in the batch":    {"all", "2 2 map[completed:2] true"},
		"in another":      {"other", "2 2 map[completed:1 rejected:1] true"},
	} {
		for _, wait := range []time.Duration{0, time.Hour} {
			t.Run(fmt.Sprint(name, " after ", wait), func(t *testing.T) {
				w := start(t, setup{})
				w.send(askTables("all", orders, "public.misspelt"))
				w.during(wait)
				w.wantLatest("rejected(TABLE_NOT_FOUND)", "all/public.misspelt")
				corrected := askAt("all/public.misspelt", "shop", customers)
				corrected.Batch = c.batch
				w.send(corrected)
				w.settle()
				w.during(time.Minute)
				w.wantBatch("all", c.counts)
				w.check(w.latest("all").Final, "the message has not ended")
			})
		}
	}
}

func TestABatchsListIsOfTheUseThatItsCountsAreOf(t *testing.T) {
	w := start(t, setup{})
	for _, id := range []string{"monday", "tuesday"} {
		w.send(sized("nightly", 1, ask(id))...)
		w.settle()
		w.after(day)
	}
	batch, _ := get[events.Batch](w, "/batches/nightly")
	equal(w, "its count", batch.Total, 1)
	equal(w, "its pages", fmt.Sprint(w.pages("batch=nightly&pageSize=1")), "[[tuesday]]")
	equal(w, "all its uses", w.listed("batch=nightly&uses=all"), "monday tuesday")
}
