// Package local runs Backfiller on loopback, with no account and no network: the real handler and
// Google's real clients, around a SQLite store, an in-process Pub/Sub and the Datastream emulator.
package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store/sqlitestore"
)

// The stack's resources.
const (
	Project       = emulator.DefaultProject
	Location      = emulator.DefaultLocation
	StreamID      = "shop"
	Stream        = "projects/" + Project + "/locations/" + Location + "/streams/" + StreamID
	RequestsTopic = "projects/" + Project + "/topics/backfiller-requests"
	ControlTopic  = "projects/" + Project + "/topics/backfiller-control"
	EventsTopic   = "projects/" + Project + "/topics/backfiller-events"
)

const (
	sweepEvery   = time.Minute
	captureEvery = 200 * time.Millisecond
	maxPort      = 65535 - 3
)

// Options describe a stack.
type Options struct {
	// Dir holds all that outlives the process.
	Dir string
	// Source is a SQLite file, or the URL of a database server. Default: the sample.
	Source string
	// Destination is a SQLite file. Default: one in Dir. If it is new, it starts filled for a URL, or to Follow.
	Destination string
	// Port is the first of four: HTTP, Pub/Sub, and Datastream's gRPC and REST. Zero takes any free ones.
	Port int
	// JobTime is how long an emulated job runs.
	JobTime time.Duration
	// WriteMode is where the stream says that it writes, and how. Lag is how late BigQuery shows a job's rows.
	WriteMode emulator.Destination
	Lag       time.Duration
	// Follow, unless it is nil, has the copy take each change of the source, this long after it.
	Follow *time.Duration
	// Audit runs one by [Policy] all the time.
	Audit bool
	// Stream, unless it is nil, may change the stream before it is made.
	Stream   func(*emulator.Stream)
	Unknowns emulator.Unknowns
	// Environ gives the BACKFILLER_ settings. Its other variables are ignored.
	Environ []string
	// OnEvent gets each published event, one at a time. The worker waits for it.
	OnEvent func(events.Event)
	Log     *slog.Logger
}

// Stack is a running Backfiller.
type Stack struct {
	// URL takes plain messages, and serves the Status routes.
	URL string
	// PubSubAddr is the value for PUBSUB_EMULATOR_HOST.
	PubSubAddr string
	Datastream *emulator.Emulator
	// BigQuery shows the destination, on any free port.
	BigQuery *bigquery.Server
	// These are absolute paths of SQLite files.
	StoreFile, Destination string
	// Source is such a path too, or a URL without its password.
	Source string

	options Options
	config  config.Config
	store   *sqlitestore.Store
	pusher  *pusher
	closers []func() error
}

// Start starts a stack, which goes on with whatever Dir holds. It runs until it is closed.
func Start(ctx context.Context, options Options) (*Stack, error) {
	cfg, err := options.settings()
	if err != nil {
		return nil, err
	}
	s := &Stack{options: options, config: cfg}
	ctx = context.WithoutCancel(ctx)
	for _, step := range []func(context.Context) error{s.openFolder, s.startDatastream, s.startBigQuery, s.startWorker,
		s.startFront, s.startAudit} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close stops the stack. Unfinished work stays in its folder.
func (s *Stack) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.closers = nil
	return err
}

func (s *Stack) onClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *Stack) openFolder(ctx context.Context) error {
	dir, err := filepath.Abs(s.options.Dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("making the state folder: %w", err)
	}
	unlock, err := lock(ctx, dir)
	if err != nil {
		return err
	}
	s.onClose(unlock)
	if err := s.findData(ctx, dir); err != nil {
		return err
	}
	s.StoreFile = filepath.Join(dir, "store.db")
	s.store, err = sqlitestore.Open(ctx, s.StoreFile)
	if err == nil {
		s.onClose(s.store.Close)
	}
	return err
}

func (s *Stack) startDatastream(ctx context.Context) (err error) {
	stream := emulator.Stream{
		ID: StreamID, SourceFile: s.Source, DestinationFile: s.Destination,
		Destination: s.options.WriteMode, Lag: s.options.Lag,
	}
	if isURL(s.options.Source) {
		stream.SourceFile, stream.SourceURL = "", s.options.Source
	}
	if s.options.Follow != nil {
		stream.ReadLag = *s.options.Follow
	}
	if s.options.Stream != nil {
		s.options.Stream(&stream)
	}
	_, noCopy := os.Stat(s.Destination)
	s.Datastream, err = emulator.Start(emulator.Config{
		Streams: []emulator.Stream{stream}, Unknowns: s.options.Unknowns,
		Pending: s.options.JobTime / 4, Active: s.options.JobTime * 3 / 4,
		Addr: s.addr(2), RESTAddr: s.addr(3),
		StateFile: filepath.Join(filepath.Dir(s.StoreFile), "jobs.json"),
	})
	if err != nil {
		return err
	}
	s.onClose(s.Datastream.Close)
	return s.startCopy(ctx, noCopy != nil && (isURL(s.options.Source) || s.options.Follow != nil || s.options.Audit))
}

// startCopy reads the source for its changes before the first fill, so that none falls between the two.
func (s *Stack) startCopy(ctx context.Context, fill bool) error {
	capture := func(context.Context) error { return s.Datastream.Capture(StreamID) }
	if s.options.Follow != nil {
		if err := capture(ctx); err != nil {
			return err
		}
	}
	if fill {
		if err := s.Datastream.Fill(StreamID); err != nil {
			s.options.Log.ErrorContext(ctx, "filling the copy", "error", err)
		}
	}
	if s.options.Follow != nil {
		s.every(ctx, captureEvery, "following the source", capture)
	}
	return nil
}

func (s *Stack) startBigQuery(context.Context) (err error) {
	s.BigQuery, err = bigquery.Start(s.Datastream)
	if err == nil {
		s.onClose(s.BigQuery.Close)
	}
	return err
}

// startWorker also starts Pub/Sub and the ticks. The worker and Pub/Sub call each other, so each
// has its address before either serves.
func (s *Stack) startWorker(ctx context.Context) error {
	private, err := s.listen(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.pusher = newPusher("http://" + private.Addr().String())
	if err := s.startPubSub(ctx); err != nil {
		return err
	}
	cfg := s.workerSettings()
	worker, err := app.NewWorker(ctx, cfg, s.store, s.options.Log)
	if err != nil {
		return err
	}
	s.onClose(worker.Close)
	s.serve(ctx, private, worker)
	s.every(ctx, min(cfg.Poll, time.Second), "ticking", func(ctx context.Context) error {
		_, err := s.Publish(ctx, ControlTopic, []byte(`{"action": "tick"}`))
		return err
	})
	s.every(ctx, sweepEvery, "sweeping the store", func(ctx context.Context) error {
		return s.store.Sweep(ctx, time.Now())
	})
	return nil
}

func (s *Stack) workerSettings() config.Config {
	cfg := s.config
	cfg.PubSubEmulator, cfg.BigQueryEmulator = s.PubSubAddr, s.BigQuery.Addr()
	cfg.DatastreamEmulator, cfg.MonitoringEmulator = s.Datastream.Addr(), s.Datastream.RESTAddr()
	return cfg
}

// Check reports what is wrong with the options, without starting anything.
func (o Options) Check() error {
	_, err := o.settings()
	switch {
	case o.Port < 0 || o.Port > maxPort:
		return fmt.Errorf("the port must be from 0 to %d", maxPort)
	case o.Source == "" && o.Destination != "":
		return errors.New("a destination needs a source")
	case isURL(o.Destination):
		return errors.New("the destination must be a SQLite file, not a URL")
	case o.Source != "" && err == nil:
		_, err = locate(o.Source)
	}
	return err
}

// settings shortens the waits that suit a real Datastream, unless the user has set them.
func (o Options) settings() (config.Config, error) {
	environ := []string{
		"BACKFILLER_POLL=200ms", "BACKFILLER_WATCH=0s", "BACKFILLER_RETRY_DELAY=2s", "BACKFILLER_LEASE=10s",
		"BACKFILLER_VERIFY_WAIT=4s",
	}
	for _, variable := range o.Environ {
		if strings.HasPrefix(variable, "BACKFILLER_") && !strings.HasSuffix(variable, "=") {
			environ = append(environ, variable)
		}
	}
	// The stack ticks often enough by itself, so the worker is given no control topic.
	return config.Load(append(environ, "GOOGLE_CLOUD_PROJECT="+Project, "BACKFILLER_EVENTS_TOPIC="+EventsTopic,
		"BACKFILLER_CONTROL_TOPIC="))
}
