package client

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
)

// Discovery reaches the source, and all calls come out of the quota that the worker lives on. Five
// a second are a quarter of a project's default.
const (
	callsPerSecond = 5
	callBurst      = 10
)

// Catalog asks Datastream about streams, tables and columns, in paced calls. It may be used from any goroutine.
type Catalog struct {
	// Quota, unless it is nil, counts the calls against the deployment's.
	Quota *Quota

	datastream *gcp.Datastream
	pace       *rate.Limiter
}

// OpenCatalog reaches an emulator or, given no host, Datastream itself. It makes no call. The catalog outlives the
// context, and must be closed.
func OpenCatalog(ctx context.Context, now func() time.Time, emulatorHost string) (*Catalog, error) {
	api, err := gcp.NewDatastream(context.WithoutCancel(ctx), now, gcp.ClientOptions(emulatorHost)...)
	if err != nil {
		return nil, err
	}
	return &Catalog{datastream: api, pace: pace(emulatorHost)}, nil
}

// Close closes the catalog's client.
func (c *Catalog) Close() error { return c.datastream.Close() }

// pace limits calls to Datastream itself. An emulator has no quota, so calls to one never wait.
func pace(emulatorHost string) *rate.Limiter {
	if emulatorHost != "" {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(callsPerSecond, callBurst)
}

// pay waits until one more call may be made.
func (c *Catalog) pay(ctx context.Context) error {
	if err := c.pace.Wait(ctx); err != nil || c.Quota == nil {
		return err
	}
	return c.Quota.take(ctx)
}

// Stream returns the worker's *backfill.Refusal if there is no such stream.
func (c *Catalog) Stream(ctx context.Context, name string) (datastream.Stream, error) {
	description, err := c.Describe(ctx, name)
	return description.Stream, err
}

// Describe is Stream with all that a comparison needs.
func (c *Catalog) Describe(ctx context.Context, name string) (datastream.Description, error) {
	if err := c.pay(ctx); err != nil {
		return datastream.Description{}, err
	}
	stream, err := c.datastream.Describe(ctx, name)
	if err == nil {
		return stream, nil
	}
	if refusal := backfill.StreamRefusal(datastream.Ref{Stream: name}, datastream.AsCallError(err)); refusal != nil {
		return stream, refusal
	}
	return stream, failedCall(err, "reading the stream "+name, "datastream.streams.get")
}

// Profile reads a source's connection profile.
func (c *Catalog) Profile(ctx context.Context, name string) (datastream.Profile, error) {
	if err := c.pay(ctx); err != nil {
		return datastream.Profile{}, err
	}
	profile, err := c.datastream.Profile(ctx, name)
	return profile, failedCall(err, "reading the source's connection profile", "datastream.connectionProfiles.get")
}

// Table returns the worker's *backfill.Refusal if there is no such table.
func (c *Catalog) Table(ctx context.Context, stream datastream.Stream, ref datastream.Ref) (datastream.Target, error) {
	if err := c.pay(ctx); err != nil {
		return datastream.Target{}, err
	}
	target, err := c.datastream.Table(ctx, stream, ref, c.pay)
	if err == nil {
		return target, nil
	}
	if refusal := backfill.TableRefusal(ref, datastream.AsCallError(err)); refusal != nil {
		return target, refusal
	}
	return target,
		failedCall(err, "looking up "+ref.Table+ref.Object, "datastream.objects.get and datastream.objects.list")
}

// Tables lists all the tables of a stream, with their latest jobs.
func (c *Catalog) Tables(ctx context.Context, stream datastream.Stream) ([]gcp.ListedTable, error) {
	tables, err := c.datastream.Tables(ctx, stream, c.pay)
	return tables, failedCall(err, "listing the tables of "+stream.Name, "datastream.objects.list")
}

// Job reads a table's latest job.
func (c *Catalog) Job(ctx context.Context, target datastream.Target) (datastream.JobSnapshot, error) {
	if err := c.pay(ctx); err != nil {
		return datastream.JobSnapshot{}, err
	}
	job, err := c.datastream.Job(ctx, target.Object)
	return job, failedCall(err, "reading the job of "+target.Table, "datastream.objects.get")
}

// Columns returns none if the source is not a SQL database, or does not show the table.
func (c *Catalog) Columns(ctx context.Context, target datastream.Target) ([]schema.Column, error) {
	table := target.FilterTable(nil)
	if table == nil {
		return nil, nil
	}
	if err := c.pay(ctx); err != nil {
		return nil, err
	}
	columns, err := c.datastream.Columns(ctx, target.Stream.Source, *table)
	return columns, failedCall(err, "asking for the columns of "+target.Table, "datastream.connectionProfiles.discover")
}

// failedCall adds to an error, unless it is nil, what was being done and what to do about it.
func failedCall(err error, doing, permission string) error {
	callErr := datastream.AsCallError(err)
	switch {
	case callErr == nil:
		return nil
	case callErr.Kind == datastream.Denied:
		return fmt.Errorf("%s: %w. Your own account needs %s", doing, err, permission)
	case callErr.Passing():
		return fmt.Errorf("%s: %w. Try again in a while", doing, err)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
}
