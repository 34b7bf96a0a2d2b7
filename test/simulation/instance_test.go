package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/engine"
)

// instance is one copy of the function. It is the engine's runtime, store and publisher.
type instance struct {
	*world
	name   string
	skew   time.Duration
	engine *engine.Engine
	tasks  []*task
}

// task is one call of the function, or a task that such a call has started.
type task struct {
	coroutine
	name  string
	began time.Time
	// died is called if the instance crashes first.
	died func()
	// committedAt is when its latest commit took effect, and read the job that it last saw on each table.
	committedAt time.Time
	read        map[*table]*job
}

func (w *world) addInstance(skew time.Duration) {
	in := &instance{world: w, name: fmt.Sprint("i", len(w.instances)), skew: skew}
	in.boot()
	w.instances = append(w.instances, in)
}

func (in *instance) boot() {
	in.engine = &engine.Engine{
		Settings: in.settings, Store: in, Datastream: fakeDatastream{in}, BigQuery: bigQuery{in}, Publisher: in,
		Runtime: in, Memory: in,
		Log: slog.New(errorCheck{slog.DiscardHandler, in.world}),
	}
}

// errorCheck is a log that lets no error pass but those which the world has caused. Any other, such as a
// record that cannot be encoded, would hold its work up for good.
type errorCheck struct {
	slog.Handler
	*world
}

func (errorCheck) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (c errorCheck) Handle(_ context.Context, line slog.Record) error {
	line.Attrs(func(a slog.Attr) bool {
		err, _ := a.Value.Any().(error)
		c.require(err == nil || errors.Is(err, errLost) ||
			errors.Is(err, backfill.ErrUnreadable), 3, "the engine logs: %v", err)
		return true
	})
	return nil
}

func (in *instance) start(name string, body, died func()) {
	t := &task{name: name, began: in.now, died: died, read: map[*table]*job{}}
	in.tasks = append(in.tasks, t)
	in.spawn(t, func() {
		body()
		in.tasks = slices.DeleteFunc(in.tasks, func(other *task) bool { return other == t })
	})
}

func (in *instance) handle(c backfill.Command, done func(acknowledged bool)) {
	name, began := in.name+"/"+c.MessageID, in.now
	in.start(name, func() {
		err := in.engine.Handle(context.Background(), c)
		in.used.busy += in.now.Sub(began)
		in.tracef("%s answers: %v", name, outcome(err))
		done(err == nil)
	}, func() { done(false) })
}

func (in *instance) crash() {
	in.tracef("%s crashes", in.name)
	dead := in.tasks
	in.tasks = nil
	for _, t := range dead {
		t.kill()
		t.died()
	}
	in.boot()
}

// taskGroup is an engine.Tasks.
type taskGroup struct {
	in      *instance
	running int
	waiter  *task
}

func (in *instance) NewTasks() engine.Tasks { return &taskGroup{in: in} }

func (g *taskGroup) Go(body func()) {
	g.running++
	g.in.start(g.in.current.name, func() {
		body()
		g.running--
		if g.running == 0 && g.waiter != nil {
			g.in.after(0, g.waiter.resume)
			g.waiter = nil
		}
	}, func() {})
}

func (g *taskGroup) Wait() {
	if g.running > 0 {
		g.waiter = g.in.current
		g.waiter.wait(untilResumed)
	}
}

func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	return err.Error()
}

func (in *instance) Now() time.Time                       { return in.now.Add(in.skew) }
func (in *instance) Jitter(d time.Duration) time.Duration { return in.upTo(d) }

// Acquire finds no memory free as often as a call is slow.
func (in *instance) Acquire(context.Context, int64) (release func(), err error) {
	if in.chance(in.faults.slow) {
		return nil, errLost
	}
	return func() {}, nil
}

func (in *instance) Sleep(_ context.Context, d time.Duration) error {
	in.current.wait(max(d, 0))
	return nil
}
