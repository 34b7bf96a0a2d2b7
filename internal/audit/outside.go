package audit

import (
	"context"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Outside is all that an audit reaches but its store. [Cloud] is the real one.
type Outside interface {
	// Survey describes a stream, and says which events it has dropped since a time, unless that is zero.
	Survey(ctx context.Context, s *policy.Stream, since time.Time) (Survey, error)
	// Connect opens the source of a stream that has been surveyed, for a share of its readers and so of its rate.
	Connect(ctx context.Context, s *policy.Stream, readers int) (Source, error)
	// Send publishes a request, and Publish events. The latter returns an error or nil for each.
	Send(ctx context.Context, m events.Message) error
	Publish(ctx context.Context, batch []events.Event) []error
}

// Survey is how a stream stands.
type Survey struct {
	datastream.Description
	Tables []datastream.Target
	// Dropped has the last time that Datastream dropped events of each object, by its name in the metrics.
	Dropped map[string]time.Time
	// NoMetrics is why that could not be learnt.
	NoMetrics error
	// WhyNotCompared is set for a stream whose source cannot be compared.
	WhyNotCompared string
}

// Source opens one table at a time.
type Source interface {
	// Open reads no rows. Its only error is the context's.
	Open(ctx context.Context, a Assignment) (Table, error)
	Close() error
}

// Assignment says what to compare.
type Assignment struct {
	datastream.Target
	// ID is the comparison's. Its repair's requests are the batch "audit-" and that.
	ID      string
	Options compare.Options
	// CopyName is empty unless the rule gives it.
	CopyName string
	// Hold and Yield are for the comparison's ports.
	Hold  func(context.Context) error
	Yield func() bool
}

// Table is one that a source has tried to open.
type Table struct {
	// Comparison is nil, or done, if that has failed.
	*compare.Comparison
	// Result has the cost since the table was opened.
	Result func() events.Comparison
	// ScanBytes is what a scan is expected to bill, and QueryBytes the most that any query should.
	ScanBytes, QueryBytes int64
	// Allow bounds what the queries bill from now on.
	Allow func(bytes int64)
}

func (t Table) isOpen() bool { return t.Comparison != nil && t.State().Phase != compare.Done }

func (t Table) close() {
	if t.Comparison != nil {
		t.Close()
	}
}
