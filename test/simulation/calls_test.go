package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/store"
)

// faults holds the chance of each fault at each opportunity. The zero value has none.
type faults struct {
	crash, slow, hang, lostCall, lostReply, lateCall, doubledCall float64
	staleRead, tornRead, quota, jobFails                          float64
	missedTick, doubledDelivery, lateDelivery                     float64
}

// service is something that an instance calls.
type service struct {
	// A call takes from shortest to longest, there and back.
	shortest, longest time.Duration
	// timeout is when the client gives up on a call that hangs.
	timeout time.Duration
	// hangs makes every call do so.
	hangs bool
}

// services has pubSub for the events topic, which can hang while the control topic works.
type services struct{ firestore, pubSub, controlTopic, api, bigQuery service }

// quickServices answer in 2 to 18 ms.
func quickServices() services {
	quick := func(timeout time.Duration) service {
		return service{2 * time.Millisecond, 18 * time.Millisecond, timeout, false}
	}
	return services{
		quick(10 * time.Second), quick(5 * time.Second), quick(5 * time.Second), quick(5 * time.Second),
		quick(destination.QueryTimeout),
	}
}

// realisticServices take as long as we estimate that Google's do.
func realisticServices() services {
	s := quickServices()
	s.firestore.shortest, s.firestore.longest = 10*time.Millisecond, 50*time.Millisecond
	s.pubSub.shortest, s.pubSub.longest = 20*time.Millisecond, 50*time.Millisecond
	s.controlTopic = s.pubSub
	s.api.shortest, s.api.longest = 100*time.Millisecond, 800*time.Millisecond
	return s
}

var errLost = errors.New("no answer")

// travel is one way of a call. Other deliveries run meanwhile, and the instance may crash.
func (in *instance) travel(to *service) {
	if in.chance(in.faults.crash) {
		in.after(0, in.crash)
	}
	latency := (to.shortest + in.upTo(to.longest-to.shortest)) / 2
	if in.chance(in.faults.slow) {
		latency = in.upTo(pick(in.world, time.Second, 5*time.Second, 40*time.Second))
	}
	in.current.wait(latency)
}

// call has effect at most once by itself, and does not always tell.
func (in *instance) call(to *service, effect func() error) error {
	if to.hangs || in.chance(in.faults.hang) {
		in.current.wait(to.timeout)
		return errLost
	}
	in.travel(to)
	err := in.land(effect)
	in.travel(to)
	return err
}

func (in *instance) land(effect func() error) error {
	switch {
	case in.chance(in.faults.lostCall):
		return errLost
	case in.chance(in.faults.lateCall):
		in.after(in.upTo(maxLateness), func() { _ = effect() })
		return errLost
	}
	if err := effect(); !in.chance(in.faults.lostReply) {
		return err
	}
	return errLost
}

// ask is a call that has an answer.
func ask[T any](in *instance, to *service, question func() (T, error)) (T, error) {
	var answer, none T
	if err := in.call(to, func() (err error) { answer, err = question(); return err }); err != nil {
		return none, err
	}
	return answer, nil
}

func (in *instance) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if half := len(keys) / 2; half > 0 && in.chance(in.faults.tornRead) { // One Get is no snapshot.
		last, lastErr := in.Get(ctx, keys[half:]...)
		first, firstErr := in.Get(ctx, keys[:half]...)
		return append(first, last...), errors.Join(firstErr, lastErr)
	}
	in.used.reads += len(keys)
	return ask(in, &in.firestore, func() ([]store.Record, error) {
		found, err := in.store.Get(ctx, keys...)
		for i := range found {
			found[i].ReadAt = in.now
		}
		return found, err
	})
}

func (in *instance) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	found, err := ask(in, &in.firestore, func() ([]store.Record, error) { return in.store.List(ctx, q) })
	in.used.queries++
	in.used.reads += max(1, len(found))
	return found, err
}

func (in *instance) Count(ctx context.Context, r store.Range) (int, error) {
	in.used.queries++
	in.used.reads++ // Firestore bills one for each thousand.
	return ask(in, &in.firestore, func() (int, error) { return in.store.Count(ctx, r) })
}

func (in *instance) Commit(_ context.Context, writes ...store.Write) ([]store.Version, error) {
	d := in.current
	in.awaitTurn(writes)
	return ask(in, &in.firestore, func() ([]store.Version, error) {
		versions, err := in.store.Commit(context.Background(), writes...)
		if in.trace != nil {
			in.tracef("%s commits %s: %s", d.name, in.describe(writes), outcome(err))
		}
		if err != nil {
			return nil, err
		}
		d.committedAt = in.now
		in.committed(writes)
		in.notePlaces(writes, d)
		if in.chance(in.faults.doubledCall) { // The second copy finds the first one's write.
			return nil, store.ErrConflict
		}
		return versions, nil
	})
}

// awaitTurn holds a commit back until each of its documents has rested since its last write. A
// commit that is sent in that time, and wins, makes it a conflict.
func (in *instance) awaitTurn(writes []store.Write) {
	if in.writeEvery == 0 {
		return
	}
	var wait time.Duration
	for _, write := range writes {
		wait = max(wait, in.writtenAt[write.Key].Add(in.writeEvery).Sub(in.now))
	}
	in.current.wait(wait)
}

func (in *instance) SendTick(_ context.Context, id string) error {
	return in.call(&in.controlTopic, func() error {
		in.publish(events.Message{Action: events.ActionTick, ID: id}, func() {})
		return nil
	})
}

// Publish sends the events side by side, as the client does. Once one fails, so do the later ones
// of its subject.
func (in *instance) Publish(_ context.Context, batch []events.Event) []error {
	results, failed := make([]error, len(batch)), map[string]bool{}
	if in.pubSub.hangs || in.chance(in.faults.hang) {
		in.current.wait(in.pubSub.timeout)
		return slices.Repeat([]error{errLost}, len(batch))
	}
	in.travel(&in.pubSub)
	for i, e := range batch {
		results[i] = errLost
		if !failed[e.Subject()] && !in.topicDown {
			results[i] = in.land(func() error { in.published(e); return nil })
		}
		failed[e.Subject()] = results[i] != nil
	}
	in.travel(&in.pubSub)
	return results
}
