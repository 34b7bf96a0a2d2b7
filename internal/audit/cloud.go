package audit

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/gcp"
)

// Cloud is the [Outside] of a real deployment, or of a local one.
type Cloud struct {
	// runner has what every stream shares: the clients, the clock and the settings.
	runner     runner.Config
	monitoring *gcp.Monitoring
	publisher  *gcp.Publisher
	clients    []io.Closer
	urls       map[string]string
	log        *slog.Logger
	described  map[string]datastream.Description
}

// Survey implements [Outside].
func (c *Cloud) Survey(ctx context.Context, s *policy.Stream, since time.Time) (found Survey, err error) {
	found.Description, err = c.runner.Catalog.Describe(ctx, s.Name)
	if err != nil {
		return found, err
	}
	tables, err := c.runner.Catalog.Tables(ctx, found.Stream)
	for _, t := range tables {
		found.Tables = append(found.Tables, t.Target)
	}
	if !since.IsZero() {
		found.Dropped, found.NoMetrics = c.monitoring.Dropped(ctx, s.Name, since)
	}
	switch {
	case !sqlreader.CanRead(found.Database):
		found.WhyNotCompared = "Backfiller cannot read " + found.Database.Title()
	case s.SourceURLEnv == "":
		found.WhyNotCompared = "its stream has no sourceUrlEnv"
	}
	if c.described == nil {
		c.described = map[string]datastream.Description{}
	}
	c.described[s.Name] = found.Description
	return found, err
}

// Connect implements [Outside].
func (c *Cloud) Connect(ctx context.Context, s *policy.Stream, readers int) (Source, error) {
	log := c.log.With("stream", s.Name)
	db, err := sqlreader.Open(ctx, c.urls[s.Name], sqlreader.Options{
		Connections: readers, MaxRowsPerSecond: s.MaxRowsPerSecond / s.Readers * readers, Now: c.runner.Now,
		Warn: func(text string) { log.WarnContext(ctx, text) },
	})
	if err != nil {
		return nil, err
	}
	config := c.runner
	config.Source = db
	config.Stream = c.described[s.Name]
	config.Metrics = c.monitoring.Metrics
	config.Reporter = reporter{log: log}
	r := runner.New(config)
	if err := r.CheckSource(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return source{r}, nil
}

// Send implements [Outside].
func (c *Cloud) Send(ctx context.Context, m events.Message) error {
	s := &client.Submission{Now: c.runner.Now(), MaxFilterBytes: c.runner.Repairs.MaxFilterBytes}
	if err := s.Add(m); err != nil {
		return err
	}
	_, err := c.runner.Repairs.Client.Send(ctx, s)
	return err
}

// Publish implements [Outside].
func (c *Cloud) Publish(ctx context.Context, batch []events.Event) []error {
	return c.publisher.Publish(ctx, batch)
}

type source struct{ *runner.Runner }

func (s source) Close() error { return s.Source.Close() }

func (s source) Open(ctx context.Context, a Assignment) (Table, error) {
	s.Options, s.CopyName, s.Hold, s.Yield = a.Options, a.CopyName, a.Hold, a.Yield
	s.Repairs.Message = RepairMessage(a.ID)
	t := s.NewTable(a.Target)
	if err := s.Runner.Open(ctx, t); err != nil {
		t.Close()
		return Table{}, err
	}
	opened := Table{Comparison: t.Comparison, Result: t.Result, Allow: func(int64) {}}
	if t.InBigQuery != nil {
		// A lookup also reads each row's stamp, and the table may grow meanwhile.
		const stampBytes = 8
		opened.QueryBytes = t.Estimate + t.Estimate/4 + stampBytes*t.Copy.Rows
		opened.ScanBytes = t.Estimate
		opened.Allow = t.InBigQuery.Allow
	}
	return opened, nil
}

// reporter logs what a result will not say. It leaves out a comparison's warnings about rows, which hold their keys.
type reporter struct {
	runner.Reporter
	log *slog.Logger
}

func (reporter) Opened(*runner.Table) {}

func (r reporter) Warning(t *runner.Table, text string) {
	if t == nil {
		r.log.Warn(text)
	}
}

func (r reporter) RequestFailed(t *runner.Table, request events.Request) {
	r.log.Warn("a request of a repair did not complete",
		"table", t.Table, "id", request.ID, "state", request.State, "reason", cmp.Or(request.Reason, "none"))
}
