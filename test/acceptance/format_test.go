package acceptance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

var writeFixture = flag.Bool("write-fixture", false, "store a fixture of the current format, if there is none")

// fixture is a store as a release left it, with what Datastream and consumers had seen by then.
// Once released, a fixture is never written again.
type fixture struct {
	Now     time.Time
	Records []storedRecord
	Jobs    []emulator.Job
	Events  []publishedEvent
}

type storedRecord struct {
	Key     store.Key
	Format  int
	Data    string
	Index   store.Index
	Expires time.Time `json:",omitzero"`
}

type publishedEvent struct {
	Attributes map[string]string
	Key, Data  string
}

func fixturePath(format int) string { return fmt.Sprintf("testdata/format-%d.json", format) }

func fixtureSetup() setup {
	one, _ := wide("shop", "prod", 18)
	other, _ := wide("tight", "tight", 2)
	more, _ := wide("more", "more", 4)
	return setup{
		env: "MAX_RUNNING=20,tight=1 MAX_FILTER_BYTES=256 COOLDOWN=1h", streams: []emulator.Stream{one, other, more},
	}
}

// on is ask on one of the fixture's tables.
func on(table int, id string) events.Message { return askAt(id, "shop", fmt.Sprint("public.t", table)) }

func sameRowsAs(m events.Message, id string) events.Message {
	m.ID = id
	return m
}

func TestAStoreInFormat1OpensAndFinishes(t *testing.T) {
	w := start(t, fixtureSetup())
	w.restore(fixturePath(1))
	w.finishFixture()
}

// The fixture of format 2 was written by release 2's own commit, a20eeca.
func TestAStoreInFormat2OpensAndFinishes(t *testing.T) {
	w := start(t, fixtureSetup())
	w.restore(fixturePath(2))
	w.wantEveryPhaseOfFormat2()
	w.must(w.table("public.t14").Complete())
	w.finishFixture()
	added := []string{"blocked", "preparing", "reviewing", "undiscovered"}
	w.wantLatest("completed", added...)
	for _, row := range added {
		equal(w, "reads of "+row, w.reads()[row], 1)
	}
	w.send(retry("again", "stopped"))
	w.send(sized("sized", 2, askAt("second", "more", "public.t1"))...)
	w.settle()
	w.wantLatest("completed", "again", "expanding", "collecting")
	w.wantVerified("verifying", "unchecked DESTINATION_NOT_FOUND")
	w.wantFinished("sized", "2 map[completed:2]")
	w.wantFinished("expanding", "1 map[completed:1]")
}

func TestWhatAnEarlierReleaseStoredIsFoundByEveryIndex(t *testing.T) {
	for _, format := range []int{1, 2} {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			w := start(t, fixtureSetup())
			w.leftUnfinished = true
			w.restore(fixturePath(format))
			equal(w, "before a tick", w.listed("table=t2&stream=shop"), "")
			w.during(2 * time.Minute)
			equal(w, "by its bare name", w.listed("table=t2&stream=shop"), "stopped")
			equal(w, "by why it waits", w.listed("waiting=cooldown"), "cooling")
		})
	}
}

func (w *world) wantEveryPhaseOfFormat2() {
	for kind, want := range map[store.Kind]string{
		store.Requests: "- collecting delayed ended expanding queued resolving running verifying",
		store.Tables:   "- blocked preparing reviewing starting stopping waiting watching",
	} {
		phases := map[string]bool{}
		for _, r := range w.store.records(kind) {
			var sealed struct{ Record struct{ Phase string } }
			w.must(json.Unmarshal(r.Data, &sealed))
			phases[cmp.Or(sealed.Record.Phase, "-")] = true
		}
		equal(w, "the phases in "+string(kind), strings.Join(slices.Sorted(maps.Keys(phases)), " "), want)
	}
}

// finishFixture finishes the work that every fixture has.
func (w *world) finishFixture() {
	w.datastream.FailJobs(poison("poisoned"))
	equal(w, "the pauses", w.pauses(), "incident")
	w.wantStatus("paused", "queued(PAUSED)")
	w.wantStatus("cooling", "queued(COOLDOWN)")

	w.send(on(0, "completed"))
	w.send(on(0, "rejected"))
	w.ack(w.publishAt(epoch, "/", encode(on(0, "overtaken"))))
	w.ack(w.publishAt(epoch, "/", encode(inBatch("dropped", on(0, "late"))[0])))
	w.after(w.cfg.Poll) // Or the resume's event would overtake the pause's, which are still unsent.
	w.resume(events.Message{ID: "incident"})
	w.settle()

	w.wantLatest("completed", "completed", "rejected", "cooling", "pending", "active", "behind",
		"follower", "parts", "paused",
		"retrying", "innocent1", "innocent2", "in-line", "slot", "unsettled", "unresolved", "unsent", "arriving")
	w.wantLatest("failed(JOB_FAILED)", "poisoned")
	w.wantLatest("failed(START_REFUSED)", "failed")
	w.wantLatest("cancelled", "cancelled", "overtaken", "late", "stopping")
	w.wantLatest("stopped", "stopped")
	w.wantLatest("expired", "expired")
	w.wantLatest("unsupported", "unsupported")
	w.wantControls("incident", "paused drained resumed")
	equal(w, "follower's duplicateOf", w.latest("follower").DuplicateOf, "active")
	equal(w, "conflicts", len(w.topic.conflicts), 0)
	equal(w, "unreadable records", len(w.logged("unreadable")), 0)
	reads := w.reads()
	for _, row := range []string{"pending", "active", "unsettled", "unsent", "key0", "key39"} {
		equal(w, "reads of "+row, reads[row], 1)
	}
}

func (w *world) restore(path string) {
	text, err := os.ReadFile(path)
	w.must(err)
	var f fixture
	w.must(json.Unmarshal(text, &f))
	w.pass(f.Now.Sub(w.Now()))
	for _, r := range f.Records {
		_, err := w.store.Commit(w.Context(), store.Write{Record: store.Record{
			Key: r.Key, Format: r.Format, Data: []byte(r.Data), Index: r.Index, Expires: r.Expires,
		}})
		w.must(err)
	}
	for _, job := range f.Jobs {
		w.datastream.Object(job.Stream, job.Table).SetJob(job)
	}
	for _, e := range f.Events {
		w.topic.receive(&pubsubpb.PubsubMessage{Attributes: e.Attributes, OrderingKey: e.Key, Data: []byte(e.Data)})
	}
	w.messages.Store(1000) // Beyond the IDs that the fixture used.
}

func TestTheCurrentFormatHasAFixture(t *testing.T) {
	_, err := os.Stat(fixturePath(records.Format))
	if err != nil && !*writeFixture {
		t.Fatalf("%v: run this test with -write-fixture, and add a test that finishes the fixture", err)
	}
	if err != nil {
		w := start(t, fixtureSetup())
		w.leftUnfinished = true
		w.endSomeWork()
		w.leaveWorkInEveryPhase()
		w.wantEveryPhaseOfFormat2()
		if !t.Failed() {
			w.save(fixturePath(records.Format))
		}
	}
}

func (w *world) endSomeWork() {
	w.datastream.FailJobs(poison("poisoned"))
	w.datastream.RefuseStarts(poison("failed"))
	expired := on(0, "expired")
	expired.ExpiresAt = w.Now().Add(time.Second)
	w.send(on(0, "completed"), expired, on(0, "cancelled"), cancel("cancelled"), events.Message{ID: "rejected"})
	w.send(on(1, "failed"), on(2, "stopped"), on(3, "unsupported"))
	w.must(w.table("public.t2").Stop())
	w.table("public.t3").SetState(pb.BackfillJob_UNSUPPORTED)
	w.settle()
}

func (w *world) leaveWorkInEveryPhase() {
	parts := on(4, "parts")
	parts.Where, parts.Keys = "", keys("ref")
	for i := range 40 {
		parts.Keys.Values = append(parts.Keys.Values, []events.Value{events.Text(fmt.Sprint(secret, "key", i))})
	}
	verifying := withPriority(events.PriorityHigh, askAt("verifying", "more", "public.t0"))
	verifying.Verify, verifying.RequestedBy = new(true), "validator"
	w.send(sized("sized", 2, askAt("first", "more", "public.t1"))[0], verifying)
	w.queue(parts, on(5, "innocent1"), on(5, "poisoned"), on(5, "innocent2"), on(6, "retrying"))
	w.must(w.table("public.t6").Fail("out of memory"))
	follower := sameRowsAs(on(7, "active"), "follower")
	follower.ObservedAt = w.Now()
	w.pass(10 * time.Second)
	w.send(on(7, "active"), on(7, "behind"), follower)
	w.after(8 * time.Second)
	w.must(w.table("public.t14").Start("")) // Someone else's job.
	w.send(on(14, "blocked"))

	w.send(sameRowsAs(on(0, "completed"), "cooling"), on(8, "pending"), on(9, "stopping"))
	w.send(askAt("slot", "tight", "public.t0"), askAt("in-line", "tight", "public.t1"))
	w.send(cancel("overtaken"), events.Message{Action: events.ActionCancel, Batch: "dropped"})
	w.sendWithout(emulator.StopBackfillJob, cancel("stopping"))
	w.sendWithout(emulator.LookupStreamObject, on(10, "unresolved"))
	w.sendWithout(emulator.DiscoverConnectionProfile, on(17, "undiscovered"))
	w.sendWithout(emulator.StartBackfillJob, on(11, "unsettled"))
	w.sendAndDieAfter(`"unconfirmed":true`, on(8, "arriving"))
	w.sendAndDieAfter(`"phase":"preparing"`, on(15, "preparing"))
	expanding, collecting := askTables("expanding", "*.t2"), askTables("collecting", "*.t3")
	expanding.Stream, collecting.Stream = place+"/streams/more", place+"/streams/more"
	w.send(collecting)
	w.sendAndDieAfter(`"phase":"expanding"`, expanding)
	lift := w.datastream.Inject(emulator.Fault{Method: emulator.StartBackfillJob, Code: codes.InvalidArgument})
	w.sendAndDieAfter(`"phase":"reviewing"`, on(16, "reviewing"))
	lift()
	w.topic.down.Store(true)
	w.pause(events.Message{ID: "incident", Stream: shop, Table: "public.t12"})
	w.send(on(12, "paused"), on(13, "unsent"))
}

// sendWithout sends a message while one of Datastream's methods is unavailable.
func (w *world) sendWithout(method emulator.Method, m events.Message) {
	defer w.datastream.Inject(emulator.Fault{Method: method, Code: codes.Unavailable})()
	w.send(m)
}

// sendAndDieAfter sends a message, whose last commit is the first that stores some text.
func (w *world) sendAndDieAfter(text string, m events.Message) {
	healthy := w.store.Store
	w.store.Store = &dyingStore{Store: healthy, last: []byte(text)}
	w.send(m)
	w.store.Store = healthy
}

type dyingStore struct {
	store.Store
	last []byte
	dead atomic.Bool
}

func (s *dyingStore) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	if s.dead.Load() {
		return nil, errStoreDown
	}
	s.dead.Store(slices.ContainsFunc(writes, func(w store.Write) bool { return bytes.Contains(w.Data, s.last) }))
	return s.Store.Commit(ctx, writes...)
}

func (w *world) save(path string) {
	f := fixture{Now: w.Now(), Jobs: w.datastream.Jobs()}
	for _, kind := range store.Kinds() {
		for _, r := range w.store.records(kind) {
			f.Records = append(f.Records, storedRecord{r.Key, r.Format, string(r.Data), r.Index, r.Expires})
		}
	}
	for _, histories := range []map[string][]events.Event{w.topic.requests, w.topic.controls} {
		for _, history := range histories {
			for _, e := range history {
				m := w.topic.firsts[e.ID]
				f.Events = append(f.Events, publishedEvent{m.Attributes, m.OrderingKey, string(m.Data)})
			}
		}
	}
	text, err := json.MarshalIndent(f, "", "\t")
	w.must(errors.Join(err, os.MkdirAll("testdata", 0o755), os.WriteFile(path, append(text, '\n'), 0o644)))
}
