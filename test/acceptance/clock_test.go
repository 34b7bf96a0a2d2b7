package acceptance

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/backfiller/backfiller/internal/engine"
)

// epoch is far ahead, because Status checks retention against the real time.
var epoch = time.Date(2100, time.March, 1, 0, 0, 0, 0, time.UTC)

// fakeRuntime is an engine.Runtime on a fake clock.
type fakeRuntime struct {
	*clock
	// watching runs tasks in turn: the clock would not wait for a watching tick's goroutines.
	watching bool
}

func (r fakeRuntime) NewTasks() engine.Tasks {
	if r.watching {
		return inTurn{}
	}
	return engine.System{}.NewTasks()
}

type inTurn struct{}

func (inTurn) Go(task func()) { task() }
func (inTurn) Wait()          {}

// clock is a fake clock. Each reading moves it by a microsecond, so that what happens
// later also has a later time.
type clock struct {
	mu  sync.Mutex
	now time.Time
	// actors counts the goroutines of together. Time jumps only when all of them sleep.
	actors   int
	sleepers []sleeper
}

type sleeper struct {
	until time.Time
	wake  chan struct{}
}

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(time.Microsecond)
	return c.now
}

func (*clock) Jitter(time.Duration) time.Duration { return 0 }

func (c *clock) Sleep(_ context.Context, d time.Duration) error {
	c.pass(d)
	return nil
}

func (c *clock) pass(d time.Duration) {
	if d <= 0 {
		runtime.Gosched()
		return
	}
	wake := make(chan struct{})
	c.change(func() { c.sleepers = append(c.sleepers, sleeper{c.now.Add(d), wake}) })
	<-wake
}

// together runs the actors side by side in the same fake time.
func (c *clock) together(actors ...func()) {
	c.change(func() { c.actors = len(actors) })
	var running sync.WaitGroup
	for _, act := range actors {
		running.Go(func() {
			defer c.change(func() { c.actors-- })
			act()
		})
	}
	running.Wait()
}

// change makes a change, and then wakes the earliest sleeper if nobody is awake.
func (c *clock) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if len(c.sleepers) == 0 || len(c.sleepers) < c.actors {
		return
	}
	slices.SortStableFunc(c.sleepers, func(a, b sleeper) int { return a.until.Compare(b.until) })
	first := c.sleepers[0]
	c.sleepers = c.sleepers[1:]
	if first.until.After(c.now) {
		c.now = first.until
	}
	close(first.wake)
}
