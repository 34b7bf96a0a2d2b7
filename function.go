// Package backfiller registers Backfiller's two Cloud Functions: Backfill, the worker, and Status,
// which only reads. Programs that send requests or consume events want package events instead.
package backfiller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/GoogleCloudPlatform/functions-framework-go/functions"

	"github.com/backfiller/backfiller/internal/app"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/memory"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/firestore"
)

func init() {
	register("Backfill",
		&function{load: config.Load, wire: func(cfg config.Config, s store.Store, log *slog.Logger) (http.Handler, error) {
			return app.NewWorker(context.Background(), cfg, s, log)
		}})
	register("Status", &function{load: config.LoadReader,
		wire: func(_ config.Config, s store.Store, log *slog.Logger) (http.Handler, error) {
			return app.NewStatus(s, log), nil
		}})
}

// register uses functions.HTTP because the framework's CloudEvent receiver hangs after a burst.
// Bad settings end the process at once, so that the deployment fails and the old revision serves on.
func register(name string, f *function) {
	functions.HTTP(name, f.ServeHTTP)
	if os.Getenv("FUNCTION_TARGET") != name {
		return
	}
	memory.SetLimit()
	if _, err := f.load(os.Environ()); err != nil {
		logging.New(os.Stderr, "").Error("cannot start: " + err.Error())
		os.Exit(1)
	}
}

// function sets itself up on its first call, and again on the next if that fails.
type function struct {
	load func(environ []string) (config.Config, error)
	wire func(config.Config, store.Store, *slog.Logger) (http.Handler, error)

	mu      sync.Mutex
	handler http.Handler
}

func (f *function) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, err := f.ready()
	if err != nil {
		logging.New(os.Stderr, "").Error("cannot set up: " + err.Error())
		http.Error(w, "the function could not set itself up; see its log", http.StatusServiceUnavailable)
		return
	}
	handler.ServeHTTP(w, r)
}

func (f *function) ready() (http.Handler, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handler != nil {
		return f.handler, nil
	}
	cfg, err := f.load(os.Environ())
	if err == nil && cfg.Project == "" {
		cfg.Project, err = detectProject(cfg)
	}
	if err != nil {
		return nil, err
	}
	s, err := firestore.Open(context.Background(), cfg.Project, cfg.Database,
		gcp.FirestoreOptions(cfg.FirestoreEmulator)...)
	if err != nil {
		return nil, err
	}
	handler, err := f.wire(cfg, s, logging.New(os.Stderr, cfg.Project))
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	f.handler = handler
	return handler, nil
}

func detectProject(cfg config.Config) (string, error) {
	if cfg.FirestoreEmulator+cfg.PubSubEmulator+cfg.DatastreamEmulator+cfg.BigQueryEmulator != "" {
		return "", errors.New("GOOGLE_CLOUD_PROJECT must be set when an emulator is")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	project, err := metadata.ProjectIDWithContext(ctx)
	if err != nil {
		return "", fmt.Errorf("detecting the project, for want of GOOGLE_CLOUD_PROJECT: %w", err)
	}
	return project, nil
}
