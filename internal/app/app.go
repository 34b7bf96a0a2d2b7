// Package app wires a worker from its parts. The deployed function and the local stack differ only
// in the store and the addresses that they give it.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/engine"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/memory"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/status"
)

// grace is how long a delivery may take beyond a tick's watch.
const grace = time.Minute

// Worker serves deliveries.
type Worker struct {
	http.Handler
	clients []io.Closer
}

// NewWorker makes a worker's clients. They outlive any delivery, so ctx must too.
func NewWorker(ctx context.Context, cfg config.Config, s store.Store, log *slog.Logger) (*Worker, error) {
	datastream, err := gcp.NewDatastream(ctx, time.Now, gcp.ClientOptions(cfg.DatastreamEmulator)...)
	if err != nil {
		return nil, fmt.Errorf("setting up the worker: %w", err)
	}
	publisher, err := gcp.NewPublisher(ctx, cfg.Topic(), cfg.TickTopic(), gcp.ClientOptions(cfg.PubSubEmulator)...)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("setting up the worker: %w", err), datastream.Close())
	}
	budget := memory.NewBudget()
	cfg.QueryProject = cfg.Project
	e := &engine.Engine{
		Settings: cfg.Settings, Store: s, Datastream: datastream, Publisher: publisher,
		BigQuery: gcp.NewBigQuery(ctx, cfg.BigQueryEmulator),
		Runtime:  engine.System{}, Memory: budget, Log: log,
	}
	// A worker whose stream is emulated must not ask the real Cloud Monitoring after it.
	if cfg.MonitoringEmulator != "" || cfg.DatastreamEmulator+cfg.BigQueryEmulator == "" {
		e.Monitoring = gcp.NewMonitoring(ctx, time.Now, cfg.MonitoringEmulator)
	}
	options := message.Options{Project: cfg.Project, MaxFilterBytes: cfg.MaxFilterBytes}
	return &Worker{handler.Backfill(e, budget, options, cfg.Watch+grace, time.Now, log),
		[]io.Closer{datastream, publisher}}, nil
}

// Close closes the worker's clients, but not its store.
func (w *Worker) Close() (err error) {
	for _, client := range w.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}

// NewStatus returns the handler of the Status function.
func NewStatus(s store.Store, log *slog.Logger) http.Handler {
	return handler.Status(status.Reader{Store: s, Now: time.Now, Log: log}, log)
}
