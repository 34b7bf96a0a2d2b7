package acceptance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/engine"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/memory"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
)

const (
	day = 24 * time.Hour
	// A job is pending, and then active, for this long.
	pendingFor, activeFor = 4 * time.Second, 12 * time.Second
)

// setup says how a world differs from the default: one PostgreSQL stream, "shop", with the tables
// orders and customers; default settings, but ticks that make a single pass; a store in memory.
type setup struct {
	env      string // Settings without their prefix, such as "MAX_RUNNING=1 COOLDOWN=0s".
	streams  []emulator.Stream
	unknowns emulator.Unknowns
	store    store.Store
}

// world is two instances of the worker on one store, and all that they talk to.
type world struct {
	*testing.T
	*clock
	cfg                  config.Config
	unknowns             emulator.Unknowns
	datastream           *emulator.Emulator
	bigQuery             *bigquery.Server
	topic                *topic
	store                *probe
	log                  logBuffer
	instances            [2]http.Handler
	messages, deliveries atomic.Int64

	// These relax the audit.
	fullAskedFor, leftUnfinished bool
}

// start makes the test parallel, and gives it a world of its own.
func start(t *testing.T, s setup) *world {
	t.Helper()
	t.Parallel()
	if s.streams == nil {
		s.streams = []emulator.Stream{{ID: "shop", Tables: emulator.Tables(orders, customers)}}
	}
	w := &world{T: t, clock: &clock{now: epoch}, unknowns: s.unknowns, topic: startTopic(t)}
	w.store = &probe{Store: cmp.Or[store.Store](s.store, memstore.New())}
	var err error
	w.datastream, err = emulator.Start(emulator.Config{
		Now: w.Now, Pending: pendingFor, Active: activeFor, Streams: s.streams, Unknowns: s.unknowns,
	})
	w.closeLater(w.datastream, err)
	w.bigQuery, err = bigquery.Start(w.datastream)
	w.closeLater(w.bigQuery, err)
	w.restart(s.env)
	t.Cleanup(w.audit)
	return w
}

// restart replaces both instances by new ones with these settings.
func (w *world) restart(env string) {
	environ := []string{"GOOGLE_CLOUD_PROJECT=acme", "BACKFILLER_EVENTS_TOPIC=" + topicName, "BACKFILLER_WATCH=0s"}
	for setting := range strings.FieldsSeq(env) {
		environ = append(environ, "BACKFILLER_"+setting)
	}
	var err error
	w.cfg, err = config.Load(environ)
	w.must(err)
	w.cfg.QueryProject = w.cfg.Project
	for i := range w.instances {
		w.instances[i] = w.newInstance()
	}
}

// newInstance makes an instance, whose engine a test may change first.
func (w *world) newInstance(changes ...func(*engine.Engine)) http.Handler {
	ctx, log := context.WithoutCancel(w.Context()), logging.New(&w.log, w.cfg.Project)
	datastream, err := gcp.NewDatastream(ctx, w.Now, gcp.ClientOptions(w.datastream.Addr())...)
	w.closeLater(datastream, err)
	publisher, err := gcp.NewPublisher(ctx, topicName, w.cfg.TickTopic(), gcp.ClientOptions(w.topic.addr)...)
	w.closeLater(publisher, err)
	budget := memory.NewBudget()
	e := &engine.Engine{
		Settings: w.cfg.Settings, Store: w.store, Datastream: datastream, Publisher: publisher, Memory: budget, Log: log,
		Monitoring: gcp.NewMonitoring(ctx, w.Now, w.datastream.RESTAddr()),
		BigQuery:   gcp.NewBigQuery(ctx, w.bigQuery.Addr()), Runtime: fakeRuntime{w.clock, w.cfg.Watch > 0},
	}
	for _, change := range changes {
		change(e)
	}
	options := message.Options{Project: w.cfg.Project, MaxFilterBytes: w.cfg.MaxFilterBytes}
	return handler.Backfill(e, budget, options, 5*time.Minute, e.Runtime.Now, log)
}

func (w *world) closeLater(c io.Closer, err error) {
	w.Helper()
	w.must(err)
	w.Cleanup(func() { c.Close() })
}

// delivery is a published message, which can be delivered late, or more than once.
type delivery struct {
	path, body string
}

// publish gives data a message ID and a publish time. The path is "/" or "/control".
func (w *world) publish(path string, data []byte) delivery { return w.publishAt(w.Now(), path, data) }

func (w *world) publishAt(at time.Time, path string, data []byte) delivery {
	type pushed struct {
		ID   string    `json:"messageId"`
		Time time.Time `json:"publishTime"`
		Data []byte    `json:"data"`
	}
	m := pushed{fmt.Sprint("message-", w.messages.Add(1)), at, data}
	return delivery{path, string(encode(map[string]pushed{"message": m}))}
}

// deliver posts to the instances in turn, and returns the HTTP status.
func (w *world) deliver(d delivery) int { return w.deliverTo(w.instances[w.deliveries.Add(1)%2], d) }

func (w *world) deliverTo(instance http.Handler, d delivery) int {
	answer := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(w.Context(), http.MethodPost, d.path, strings.NewReader(d.body))
	instance.ServeHTTP(answer, r)
	return answer.Code
}

// ack delivers a message that must be acknowledged.
func (w *world) ack(d delivery) {
	w.Helper()
	if code := w.deliver(d); code/100 != 2 {
		w.Errorf("a delivery was answered with %d", code)
	}
}

func (w *world) send(messages ...events.Message) {
	w.Helper()
	for _, m := range messages {
		w.ack(w.publish("/", encode(m)))
	}
}

// sendAtOnce makes all the deliveries side by side.
func (w *world) sendAtOnce(messages ...events.Message) {
	var sending sync.WaitGroup
	for _, m := range messages {
		sending.Go(func() { w.send(m) })
	}
	sending.Wait()
}

func (w *world) control(m events.Message) {
	w.Helper()
	w.ack(w.publish("/control", encode(m)))
}

func (w *world) tick() { w.control(events.Message{Action: events.ActionTick}) }

// after lets time pass, and then ticks once.
func (w *world) after(d time.Duration) {
	w.pass(d)
	w.tick()
}

// during ticks once a minute, as the scheduler does.
func (w *world) during(d time.Duration) {
	for range d / time.Minute {
		w.after(time.Minute)
	}
}

// settle ticks once a minute until every request has had its final event.
func (w *world) settle() {
	w.Helper()
	for minutes := 0; len(w.topic.unfinished()) > 0; minutes++ {
		if minutes == 600 {
			w.Fatalf("%q has not ended after ten hours", w.topic.unfinished()[0])
		}
		w.after(time.Minute)
	}
}

// hang makes the next call that meets the fault hang, and returns once act is stuck in it.
// The function that it returns releases the call, and waits for act to end.
func (w *world) hang(f emulator.Fault, act func()) (release func()) {
	w.Helper()
	f.Hang, f.Times = true, 1
	calls, jobs, lift := w.datastream.Count(f.Method), len(w.datastream.Jobs()), w.datastream.Inject(f)
	var acting sync.WaitGroup
	acting.Go(act)
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	w.must(w.datastream.Wait(ctx, func() bool {
		return w.datastream.Count(f.Method) > calls && (!f.AfterEffect || len(w.datastream.Jobs()) > jobs)
	}))
	return func() { lift(); acting.Wait() }
}

// table returns one of shop's tables, to act on as an operator or as Datastream would.
func (w *world) table(name string) *emulator.Object { return w.datastream.Object("shop", name) }

// jobs returns those that the worker started.
func (w *world) jobs() []emulator.Job {
	return slices.DeleteFunc(w.datastream.Jobs(), func(j emulator.Job) bool { return j.By != emulator.ByAPI })
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
