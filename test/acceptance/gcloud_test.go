package acceptance

import (
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestAJobThatGcloudStartedIsForeign(t *testing.T) {
	w := start(t, setup{})
	m := ask("a")
	gcloud := testenv.Gcloud(t, "datastream", "objects", "start-backfill", w.table(orders).ID(),
		"--project=acme", "--location=us-central1", "--stream=shop", "--sql-where-clause="+m.Where)
	gcloud.Env = append(gcloud.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_DATASTREAM="+w.datastream.RESTURL())
	if out, err := gcloud.CombinedOutput(); err != nil {
		t.Fatalf("gcloud: %v\n%s", err, out)
	}
	w.wantRunning(1)

	w.send(m)
	w.pause(events.Message{Stop: true})
	w.after(5 * time.Second)
	w.wantCalls(emulator.StopBackfillJob, 0)
	w.resume(events.Message{})
	w.settle()
	w.wantStory("a", "queued(TABLE_BUSY) pending completed")
	w.wantCalls(emulator.StartBackfillJob, 2) // Though gcloud's had the same filter.
}
