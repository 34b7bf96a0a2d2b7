package emulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc"
)

// Emulator is a running Datastream emulator. Its methods are safe for concurrent use.
type Emulator struct {
	config         Config
	addr, restAddr string
	grpc           *grpc.Server
	rest           *http.Server
	serving        sync.WaitGroup
	closed         chan struct{}
	shutDown       func() error

	mu      sync.Mutex
	streams []*stream
	running []*Object
	held    bool
	faults  []*injected
	// refuse and fail judge a job as it starts and as it ends.
	refuse, fail func(Job) error

	jobs   []*job
	calls  []Call
	counts map[Method]int
	peaks  map[string]int
	// changed is closed and replaced at every change.
	changed chan struct{}
	unsaved bool
}

// Start starts an emulator. The caller must close it.
func Start(config Config) (*Emulator, error) {
	e := &Emulator{
		config:  config.withDefaults(),
		held:    config.Hold,
		closed:  make(chan struct{}),
		changed: make(chan struct{}),
		counts:  map[Method]int{},
		peaks:   map[string]int{},
	}
	e.shutDown = sync.OnceValue(e.stopServing)
	for _, s := range config.Streams {
		if err := e.AddStream(s); err != nil {
			return nil, err
		}
	}
	if err := e.load(); err != nil {
		return nil, fmt.Errorf("reading the emulator's jobs from %s (delete it to start anew): %w", config.StateFile, err)
	}
	if err := e.serve(); err != nil {
		return nil, fmt.Errorf("starting the Datastream emulator: %w", err)
	}
	return e, nil
}

// Addr is the host and port of the gRPC API: the value for DATASTREAM_EMULATOR_HOST.
func (e *Emulator) Addr() string { return e.addr }

// RESTAddr is the host and port of the REST API, which also serves the streams' metrics: the value
// for MONITORING_EMULATOR_HOST.
func (e *Emulator) RESTAddr() string { return e.restAddr }

// RESTURL is the root of the REST API: the value for CLOUDSDK_API_ENDPOINT_OVERRIDES_DATASTREAM.
func (e *Emulator) RESTURL() string { return "http://" + e.restAddr + "/" }

// Close stops serving. Calls that hang end as UNAVAILABLE. It may be called more than once.
func (e *Emulator) Close() error { return e.shutDown() }

func (e *Emulator) serve() error {
	rpc, err := listen(e.config.Addr)
	if err != nil {
		return err
	}
	rest, err := listen(e.config.RESTAddr)
	if err != nil {
		return errors.Join(err, rpc.Close())
	}
	e.addr, e.restAddr = rpc.Addr().String(), rest.Addr().String()
	api := &service{e: e}
	e.grpc = grpc.NewServer(grpc.WaitForHandlers(true))
	pb.RegisterDatastreamServer(e.grpc, api)
	e.rest = &http.Server{Handler: restHandler(api), ReadHeaderTimeout: 10 * time.Second}
	// Both return only once they are stopped.
	e.serving.Go(func() { _ = e.grpc.Serve(rpc) })
	e.serving.Go(func() { _ = e.rest.Serve(rest) })
	return nil
}

func (e *Emulator) stopServing() error {
	close(e.closed)
	e.grpc.Stop()
	err := e.rest.Close()
	e.serving.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.streams {
		err = errors.Join(err, s.close())
	}
	return errors.Join(err, e.save())
}

// listen keeps to loopback, because the emulator checks no credentials.
func listen(addr string) (net.Listener, error) {
	addr = cmp.Or(addr, "127.0.0.1:0")
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address: use 127.0.0.1", addr)
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
}

// lock takes the lock and brings the jobs up to the clock. Use it as: defer e.lock()().
func (e *Emulator) lock() (unlock func()) {
	e.mu.Lock()
	e.advance()
	return func() {
		// What cannot be saved stays unsaved, and the next API call or Close reports it.
		_ = e.save()
		e.mu.Unlock()
	}
}

func (e *Emulator) notify() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// Changed returns a channel that is closed at the next call or the next change to a job.
func (e *Emulator) Changed() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.changed
}

// Wait returns once done is true, or with an error once ctx ends. It asks again at every
// change; a clock that moves is not one. The function may call the emulator's methods.
func (e *Emulator) Wait(ctx context.Context, done func() bool) error {
	for {
		changed := e.Changed()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("waiting for the Datastream emulator: %w", ctx.Err())
		}
	}
}
