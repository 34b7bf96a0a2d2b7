// Package probe finds out, on one table of a real stream, what Datastream's documentation leaves
// open. It starts jobs whose filters can match no row, one at a time, and reports what it saw.
// Given a [Key], it instead backfills that one row, and looks at it in BigQuery.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	api "cloud.google.com/go/datastream/apiv1"
	"google.golang.org/api/option"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
)

// MaxStarts bounds the start calls of one probe.
const MaxStarts = 32

// Config says what to probe, and for how long.
type Config struct {
	// Table is the table, and Column one of its text columns.
	Table  datastream.Ref
	Column string
	// Key, if set, takes the place of Column and of the experiments on it.
	Key *Key
	// JobTimeout bounds the wait for one job, and Timeout the whole probe.
	JobTimeout, Timeout time.Duration
	// Poll is the longest time between two looks at a job.
	Poll  time.Duration
	Clock Clock
	// Nonce is a random number. It marks this probe's filters, and so its jobs.
	Nonce uint32
	// Found, if set, is told each finding as it is made.
	Found func(Finding)
}

// Check refuses a column that could change a filter's meaning, and times that bound nothing.
func (c Config) Check() error {
	if c.Key == nil && !columnPattern.MatchString(c.Column) {
		return fmt.Errorf("the column %q cannot be probed: choose one whose name has only letters, digits and underscores, "+
			"bare or in double quotes", c.Column)
	}
	if c.JobTimeout <= 0 || c.Timeout <= 0 || c.Poll <= 0 {
		return errors.New("the probe's timeouts and poll interval must be positive")
	}
	return nil
}

// Probe is a probe that is ready to run, once.
type Probe struct {
	config     Config
	datastream *gcp.Datastream
	// raw shows the two things that the adapter exists to hide: look-up's case and how the project is named.
	raw    *api.Client
	target datastream.Target
	// table gains its columns if discovery gives them.
	table schema.Table
	// copy is the table in BigQuery, which is sought only for a Key.
	copy destination.Table

	deadline time.Time
	trials   []*trial
	// maxBytes is the size of the longest test filter that worked.
	maxBytes int
	report   Report
}

// Open finds the table and checks that it can be probed. It starts nothing.
func Open(ctx context.Context, config Config, opts ...option.ClientOption) (*Probe, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	p := &Probe{config: config}
	var err error
	p.datastream, err = gcp.NewDatastream(ctx, config.Clock.Now, opts...)
	if err != nil {
		return nil, err
	}
	p.raw, err = api.NewClient(ctx, opts...)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making the Datastream client: %w", err), p.datastream.Close())
	}
	if err := p.find(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close closes the probe's connections.
func (p *Probe) Close() error { return errors.Join(p.datastream.Close(), p.raw.Close()) }

func (p *Probe) find(ctx context.Context) error {
	stream, err := p.datastream.Stream(ctx, p.config.Table.Stream)
	if err != nil {
		return fmt.Errorf("reading the stream %q: %w", p.config.Table.Stream, err)
	}
	if !stream.Database.TakesFilters() {
		return errors.New("the stream's source is not known to take a filter: " +
			"choose a stream from Oracle, MySQL, PostgreSQL, SQL Server or Spanner")
	}
	p.target, err = p.datastream.Table(ctx, stream, p.config.Table, nil)
	if err != nil {
		return fmt.Errorf("finding the table: %w", err)
	}
	p.table = *p.target.FilterTable(nil)
	_, err = p.free(ctx)
	if err != nil || p.config.Key == nil {
		return err
	}
	return p.findCopy(ctx)
}

// Warning says what Run will do, and is safe to print. A person must agree to it first.
func (p *Probe) Warning() string {
	if p.config.Key != nil {
		return p.keyWarning()
	}
	return fmt.Sprintf(`The probe will start up to %d backfill jobs, one at a time and for up to %v, on
  table %q of stream %q.
Each job queries the source database. Its filter can match no row, but the source may scan the
table to find that out. Some jobs may fail on purpose, which can set off your alerts.
It also has Datastream ask the source for the table's columns, once.`,
		MaxStarts, p.config.Timeout, p.target.Table, p.target.Stream.Name)
}

// Run runs the experiments. If it has to end early, it stops its own job and returns both the
// error and what it had found.
func (p *Probe) Run(ctx context.Context) (Report, error) {
	p.deadline = p.config.Clock.Now().Add(p.config.Timeout)
	p.report = Report{Stream: p.target.Stream.Name, Table: p.target.Table}
	err := p.experiment(ctx)
	if err != nil {
		err = errors.Join(err, p.leave(context.WithoutCancel(ctx)))
	}
	p.conclude()
	return p.report, err
}

func (p *Probe) experiment(ctx context.Context) error {
	if p.config.Key != nil {
		return p.sourceTimestamp(ctx)
	}
	for _, run := range []func(context.Context) error{
		p.names, p.types, p.partialBackfill, p.quotes, p.backslash, p.size, p.otherForms, p.mistakes,
		p.tableColumn, p.doubleQuotes, p.withOffset, p.withoutOffset, p.busy,
	} {
		if err := run(ctx); err != nil && !errors.Is(err, errNoRoom) {
			return err
		}
	}
	return nil
}

// Clock is the probe's only source of time.
type Clock interface {
	Now() time.Time
	// Sleep returns early, with the context's error, if the context ends.
	Sleep(ctx context.Context, d time.Duration) error
}
