package local

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Policy is the one that a stack audits by. Each table is compared far more often than a real one would be.
const Policy = `streams:
  - stream: ` + Stream + `
    sourceUrlEnv: SHOP_URL
    tables:
      - match: "*"
        every: 15s
        repair: true
`

const (
	auditEvery = 2 * time.Second
	loseEvery  = 25 * time.Second
)

// startAudit runs the audit as Cloud Scheduler would. Only the sample's source is written, to lose its changes.
func (s *Stack) startAudit(ctx context.Context) error {
	if !s.options.Audit {
		return nil
	}
	s.every(ctx, auditEvery, "auditing", func(ctx context.Context) error { return s.Audit(ctx, nil, nil) })
	if s.options.Source == "" {
		s.every(ctx, loseEvery, "losing a change", func(ctx context.Context) error {
			return s.Lose(ctx, 1+rand.IntN(SampleRows))
		})
	}
	return nil
}

// Audit runs once. Both functions may be nil: they are those of [audit.Config].
func (s *Stack) Audit(ctx context.Context, demand func(string) bool, finished func(events.Comparison)) error {
	rules, err := policy.Read(strings.NewReader(Policy))
	if err != nil {
		return err
	}
	d := audit.Deployment{
		Settings: s.workerSettings(), RequestsTopic: RequestsTopic, Log: slog.New(slog.DiscardHandler),
		Store: status.Reader{Store: s.store, Now: time.Now, Log: s.options.Log}, URLs: map[string]string{Stream: s.Source},
	}
	if isURL(s.options.Source) {
		d.URLs[Stream] = s.options.Source
	}
	cloud, err := audit.Connect(ctx, d)
	if err != nil {
		return err
	}
	_, err = audit.Run(ctx, audit.Config{
		Policy: rules, Store: d.Store, Outside: cloud, Demand: demand, Retention: s.config.Retention, Lease: s.config.Lease,
		Version: "dev", Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: d.Log, Finished: finished,
	})
	return errors.Join(err, cloud.Close())
}

// Lose changes an order of the sample, and has the stream drop that event.
func (s *Stack) Lose(ctx context.Context, order int) error {
	db, err := sql.Open("sqlite", fileURI(s.Source, "rw")+"&_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "UPDATE orders SET cents = cents + 1 WHERE id = ?", order)
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("changing the sample: %w", err)
	}
	s.Datastream.DropEvent(StreamID, SampleTable)
	return nil
}
