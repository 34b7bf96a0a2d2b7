package cli

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/time/rate"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/gcp"
)

// Discovery reaches the source, and all calls come out of the quota that the worker lives on. Five
// a second are a quarter of a project's default.
const (
	callsPerSecond = 5
	callBurst      = 10
)

// catalog asks Datastream about streams, tables and columns, one paced call at a time.
type catalog struct {
	datastream *gcp.Datastream
	pace       *rate.Limiter
}

func (p *program) openCatalog(ctx context.Context) (*catalog, error) {
	host := os.Getenv(datastreamEmulatorVariable)
	if host == "" && anyEmulator() {
		return nil, misuse("other services are local, but this would ask the real Datastream: set %s, or unset the other emulators' variables", datastreamEmulatorVariable)
	}
	return p.catalogAt(ctx, host)
}

// catalogAt reaches an emulator or, given no host, Datastream itself.
func (p *program) catalogAt(ctx context.Context, host string) (*catalog, error) {
	datastream, err := gcp.NewDatastream(context.WithoutCancel(ctx), p.now, gcp.ClientOptions(host)...)
	if err != nil {
		return nil, withLoginHint(err)
	}
	p.clients = append(p.clients, datastream)
	return &catalog{datastream, paceFor(host)}, nil
}

// paceFor limits calls to Datastream itself. An emulator has no quota, so calls to one never wait.
func paceFor(emulatorHost string) *rate.Limiter {
	if emulatorHost != "" {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(callsPerSecond, callBurst)
}

// stream returns the worker's *backfill.Refusal if there is no such stream.
func (c *catalog) stream(ctx context.Context, name string) (datastream.Stream, error) {
	if err := c.pace.Wait(ctx); err != nil {
		return datastream.Stream{}, err
	}
	stream, err := c.datastream.Stream(ctx, name)
	if err != nil {
		if refusal := backfill.StreamRefusal(datastream.Ref{Stream: name}, datastream.AsCallError(err)); refusal != nil {
			return stream, refusal
		}
	}
	return stream, failedCall(err, "reading the stream "+name, "datastream.streams.get")
}

// table returns the worker's *backfill.Refusal if there is no such table.
func (c *catalog) table(ctx context.Context, stream datastream.Stream, ref datastream.Ref) (datastream.Target, error) {
	if err := c.pace.Wait(ctx); err != nil {
		return datastream.Target{}, err
	}
	target, err := c.datastream.Table(ctx, stream, ref, c.pace.Wait)
	if err != nil {
		if refusal := backfill.TableRefusal(ref, datastream.AsCallError(err)); refusal != nil {
			return target, refusal
		}
	}
	return target, failedCall(err, "looking up "+ref.Table+ref.Object, "datastream.objects.get and datastream.objects.list")
}

func (c *catalog) tables(ctx context.Context, stream datastream.Stream) ([]gcp.ListedTable, error) {
	tables, err := c.datastream.Tables(ctx, stream)
	return tables, failedCall(err, "listing the tables of "+stream.Name, "datastream.objects.list")
}

// states reads a stream's state, and its table's latest job. Its error is Datastream's own.
func (c *catalog) states(ctx context.Context, target datastream.Target) (stream datastream.StreamState, job datastream.JobSnapshot, err error) {
	if err = c.pace.WaitN(ctx, 2); err == nil {
		stream, err = c.datastream.StreamState(ctx, target.Stream.Name)
	}
	if err == nil {
		job, err = c.datastream.Job(ctx, target.Object)
	}
	return stream, job, err
}

// columns returns none if the source is not a SQL database, or does not show the table.
func (c *catalog) columns(ctx context.Context, target datastream.Target) (columns []backfill.Column, err error) {
	table := target.FilterTable(nil)
	if table == nil {
		return nil, nil
	}
	if err := c.pace.Wait(ctx); err != nil {
		return nil, err
	}
	discovered, err := c.datastream.Columns(ctx, target.Stream.Source, *table)
	for _, column := range discovered {
		columns = append(columns, backfill.Column(column))
	}
	return columns, failedCall(err, "asking for the columns of "+target.Table, "datastream.connectionProfiles.discover")
}

// failedCall adds to an error, unless it is nil, what was being done and what to do about it.
func failedCall(err error, doing, permission string) error {
	switch fault := datastream.AsCallError(err); {
	case fault == nil:
		return nil
	case fault.Kind == datastream.Denied:
		return fmt.Errorf("%s: %w. Your own account needs %s", doing, err, permission)
	case fault.Passing():
		return fmt.Errorf("%s: %w. Try again in a while", doing, err)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
}
