package audit

import (
	"context"
	"errors"
	"log/slog"

	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Deployment is where an audit's services are.
type Deployment struct {
	// Settings are the worker's. They name the events topic, any emulators, and the project that pays for queries.
	Settings      config.Config
	RequestsTopic string
	Store         status.Reader
	// URLs has the sources' by the names of their streams.
	URLs map[string]string
	// ReadOnly is for a plan, which neither draws on the deployment's quota nor reads a row.
	ReadOnly bool
	Log      *slog.Logger
}

// Connect makes the clients, which the caller must close. It makes no call.
func Connect(ctx context.Context, d Deployment) (_ *Cloud, err error) {
	ctx, s := context.WithoutCancel(ctx), d.Settings
	c := &Cloud{urls: d.URLs, log: d.Log, monitoring: gcp.NewMonitoring(ctx, d.Store.Now, s.MonitoringEmulator)}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	catalog, err := client.OpenCatalog(ctx, d.Store.Now, s.DatastreamEmulator)
	if err != nil {
		return nil, err
	}
	c.clients = append(c.clients, catalog)
	c.runner = runner.Config{
		Catalog:  catalog,
		BigQuery: gcp.NewBigQuery(ctx, s.BigQueryEmulator), Overrides: s.VerifyTables, Now: d.Store.Now, DryRun: d.ReadOnly,
		// The day's budget is what bounds a query.
		BigQueryOptions: bqreader.Options{BillingProject: s.Project, MaxBytes: 1 << 60},
	}
	if d.ReadOnly {
		return c, nil
	}
	if s.DatastreamEmulator == "" {
		c.runner.Catalog.Quota = &client.Quota{Store: d.Store, Settings: s.Settings, OnFailure: func(err error) {
			d.Log.Warn("the calls to Datastream are not counted against the deployment's quota", "error", err.Error())
		}}
	}
	sender, err := gcp.NewSender(ctx, gcp.ClientOptions(s.PubSubEmulator)...)
	if err != nil {
		return nil, err
	}
	c.clients = append(c.clients, sender)
	c.runner.Store = &d.Store
	c.runner.Repairs = runner.Repairs{
		Client:         &client.Client{Sender: sender, RequestsTopic: d.RequestsTopic, Store: d.Store},
		MaxFilterBytes: s.MaxFilterBytes,
	}
	c.publisher, err = gcp.NewPublisher(ctx, s.EventsTopic, "", gcp.ClientOptions(s.PubSubEmulator)...)
	if err != nil {
		return nil, err
	}
	c.clients = append(c.clients, c.publisher)
	return c, nil
}

// Close closes the clients.
func (c *Cloud) Close() (err error) {
	for _, open := range c.clients {
		err = errors.Join(err, open.Close())
	}
	return err
}
