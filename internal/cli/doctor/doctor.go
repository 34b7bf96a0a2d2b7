// Package doctor examines a deployment and says how to fix what it finds. It only reads.
package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/store"
)

// Deployment is what to examine.
type Deployment struct {
	Project, Database string
	// The topics' full names.
	RequestTopic, ControlTopic, EventsTopic string
	// FunctionTimeout is the worker's. The ack deadlines must be above it.
	FunctionTimeout time.Duration
	// StreamProjects hold the streams to be backfilled.
	StreamProjects []string
	// Account is the service account whose permissions are tested. Empty means the caller.
	Account string
	// VerifyStreams are the IDs or full names of the streams whose repairs are to be confirmed in
	// BigQuery, and VerifyTables is the worker's BACKFILLER_VERIFY_TABLES.
	VerifyStreams []string
	VerifyTables  destination.Overrides

	// HasAudit is true if an audit should be running.
	HasAudit bool

	// Store is nil if it is out of reach.
	Store store.Store
	Services
	Now func() time.Time
	// Timeout bounds each check.
	Timeout time.Duration
}

// Examine runs the checks side by side, so that one service that hangs delays no other.
func Examine(ctx context.Context, d Deployment) Report {
	checks := []struct {
		name Check
		run  func(context.Context) []Finding
	}{
		{Topics, d.topics}, {Indexes, d.withStore(d.indexes)}, {Records, d.withStore(d.records)}, {TTL, d.ttl},
		{Ticks, d.withStore(d.ticks)}, {Pauses, d.withStore(d.pauses)}, {Permissions, d.permissions}, {Streams, d.streams},
		{Destinations, d.destinations}, {Audit, d.audit},
	}
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	found := make([][]Finding, len(checks))
	var group sync.WaitGroup
	for i, check := range checks {
		group.Go(func() {
			for _, f := range check.run(ctx) {
				f.Check, f.Summary, f.Fix = check.name, printable(f.Summary), printable(f.Fix)
				found[i] = append(found[i], f)
			}
		})
	}
	group.Wait()
	return Report{Findings: slices.Concat(found...)}
}

func (d Deployment) withStore(check func(context.Context) []Finding) func(context.Context) []Finding {
	if d.Store != nil {
		return check
	}
	return func(context.Context) []Finding { return noEmulator("the store", "FIRESTORE_EMULATOR_HOST") }
}
