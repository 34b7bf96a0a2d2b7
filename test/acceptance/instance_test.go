package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/engine"
	"github.com/backfiller/backfiller/internal/store"
)

// These tests have one instance go wrong while the other works.

// on makes the deliveries of act to one instance alone.
func (w *world) on(instance http.Handler, act func()) {
	usual := w.instances
	w.instances = [2]http.Handler{instance, instance}
	act()
	w.instances = usual
}

// aheadRuntime has a clock that is wrong by a number of nanoseconds.
type aheadRuntime struct {
	engine.Runtime
	by *atomic.Int64
}

func (r aheadRuntime) Now() time.Time { return r.Runtime.Now().Add(time.Duration(r.by.Load())) }

// clockedStore has a clock of its own, as Firestore does.
type clockedStore struct {
	store.Store
	now func() time.Time
}

func (s clockedStore) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	found, err := s.Store.Get(ctx, keys...)
	for i := range found {
		found[i].ReadAt = s.now()
	}
	return found, err
}

func TestAClockThatIsAnHourWrongForAMinuteStallsAndExpiresNothing(t *testing.T) {
	for _, by := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(by.String(), func(t *testing.T) {
			s, messages := wide("shop", "prod", 4)
			w := start(t, setup{env: "MAX_RUNNING=2", streams: []emulator.Stream{s}})
			for i := range messages {
				messages[i].ExpiresAt = epoch.Add(30 * time.Minute)
			}
			var ahead atomic.Int64
			w.instances[0] = w.newInstance(func(e *engine.Engine) {
				e.Runtime, e.Store = aheadRuntime{e.Runtime, &ahead}, clockedStore{e.Store, w.Now}
			})
			w.send(messages[0])

			ahead.Store(int64(by))
			w.on(w.instances[0], func() {
				w.send(messages[1:]...)
				w.after(5 * time.Second)
				w.after(55 * time.Second)
			})
			ahead.Store(0)
			w.during(3 * time.Minute)
			w.wantOutcomes(map[string]int{"completed": 4})
			w.wantJobs(4)
			w.check(len(w.logged("clock")) > 0, "the wrong clock was not reported")
		})
	}
}

// freezingStore stops answering after some commits, until thaw is closed.
type freezingStore struct {
	store.Store
	commitsLeft  atomic.Int64
	frozen, thaw chan struct{}
}

func (s *freezingStore) wait() {
	select {
	case <-s.frozen:
		<-s.thaw
	default:
	}
}

func (s *freezingStore) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	s.wait()
	return s.Store.Get(ctx, keys...)
}

func (s *freezingStore) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	s.wait()
	return s.Store.List(ctx, q)
}

func (s *freezingStore) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	s.wait()
	versions, err := s.Store.Commit(ctx, writes...)
	if err == nil && s.commitsLeft.Add(-1) == 0 {
		close(s.frozen)
	}
	return versions, err
}

// An instance freezes after each of a tick's commits in turn. The other starts the request's next
// part, and that job is over when the first wakes, with its older copy of the request.
func TestAJobEndsWithAMemberOfWhichTheInstanceHeldAnOlderCopy(t *testing.T) {
	for commits := range int64(12) {
		t.Run(fmt.Sprint("after commit ", commits+1), func(t *testing.T) {
			w := start(t, setup{})
			w.send(askInParts("a", 2))
			w.pass(time.Minute)

			s := &freezingStore{Store: w.store, frozen: make(chan struct{}), thaw: make(chan struct{})}
			s.commitsLeft.Store(commits + 1)
			freezing, tick := w.newInstance(func(e *engine.Engine) { e.Store = s }),
				w.publish("/control", []byte(`{"action": "tick"}`))
			ticked := make(chan struct{})
			go func() {
				defer close(ticked)
				equal(w, "the answer to the tick", w.deliverTo(freezing, tick)/100, 2)
			}()
			select {
			case <-s.frozen:
			case <-ticked:
			}
			w.after(time.Minute)
			w.pass(time.Minute)
			w.topic.down.Store(true) // Marking an event as sent would renew the copy.
			close(s.thaw)
			<-ticked
			w.topic.down.Store(false)

			w.during(10 * time.Minute)
			w.wantLatest("completed", "a")
			w.wantJobs(2)
		})
	}
}
