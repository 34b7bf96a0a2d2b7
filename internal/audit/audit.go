// Package audit runs the comparisons that a policy makes due, within its bounds, and keeps their results.
//
// It is level-triggered: each run reads the policy, the streams, their signals and the ledger, and works out what is
// due. So a run may be missed, doubled or killed, and any number may run at once. They share only the ledger, in
// which each holds a lease. The rules about rows are all package compare's.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Config is one run's.
type Config struct {
	Policy  *policy.Policy
	Store   status.Reader
	Outside Outside
	// Demand, unless it is nil, makes the tables due that it is true of.
	Demand func(table string) bool
	// Retention is how long rows' keys are kept.
	Retention time.Duration
	// Lease is how long a task that has died keeps its work from the others.
	Lease time.Duration
	// Version names this program in each result.
	Version string
	Random  *rand.Rand
	Log     *slog.Logger
	// Finished, unless it is nil, is told of each result.
	Finished func(events.Comparison)
}

// DefaultLease outlasts a few failed renewals.
const DefaultLease = time.Minute

const (
	// linger is the longest that a task waits for work. What is further off is left to the next run.
	linger = 30 * time.Second
	// refreshEvery is how long a task goes by the ledger that it has read, before it looks at the others' work again.
	refreshEvery = time.Minute
	// pausesMaxAge is how soon a pause is noticed.
	pausesMaxAge = 5 * time.Second
	// cleanUpTime is what is allowed for saving and leaving once a run has been ended. Cloud Run allows 10 seconds.
	cleanUpTime = 8 * time.Second
)

// task is one run.
type task struct {
	Config
	id     string
	ledger *ledger.Ledger
	saver  ledger.Saver
	// demandedAt is when Demand was made. Tables that fall due after cutOff are left to the next run, so that this ends.
	demandedAt, cutOff time.Time
	// streams has those that could be surveyed, by their names.
	streams map[string]*stream
	// reading is the source that the task holds readers of, if any.
	reading *reading

	pauses *runner.Pauses
	// errs are the errors that did not stop the run, and still make it a failure.
	errs []error
}

// stream is one of the policy's, as this run found it.
type stream struct {
	*policy.Stream
	targets map[string]datastream.Target
	// whyNotCompared is set if the stream is only watched.
	whyNotCompared string
	// unreachable is why its source could not be opened, so that each table does not wait to learn that anew.
	unreachable error
}

// Run does what is due, and returns how the tables then stand. Its error is about its own work: a table without a
// verdict is none. If the context ends, it saves what it can, and that is an error only before the streams have been
// surveyed.
func Run(ctx context.Context, c Config) ([]events.TableStanding, error) {
	t := &task{
		Config: c, ledger: &ledger.Ledger{Store: c.Store.Store}, saver: ledger.Saver{Store: c.Store.Store},
		streams: map[string]*stream{}, pauses: runner.NewPauses(&c.Store, pausesMaxAge),
	}
	t.id = t.newID()
	hasSurveyed := false
	err := t.withLease(ctx, func(ctx context.Context) error {
		if err := t.survey(ctx); err != nil {
			return err
		}
		hasSurveyed = true
		return t.work(ctx)
	})
	if hasSurveyed && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) { // A long scan outlasts its run.
		err = nil
	}
	hasWorked := len(t.errs) == 0 && err == nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	standings := t.ledger.Standings(t.now())
	t.logStandings(ctx, standings, hasWorked)
	return standings, errors.Join(append(t.errs, err, t.publish(ctx))...)
}

func (t *task) now() time.Time { return t.Store.Now().UTC() }

// newID returns one that sorts by time.
func (t *task) newID() string {
	return fmt.Sprintf("%s-%012x", t.now().Format("20060102-150405"), t.Random.Uint64()>>16)
}

func (t *task) publish(ctx context.Context) error {
	return ledger.Results{Store: t.Store.Store}.Publish(ctx, t.Outside.Publish)
}

// work serves the tables that are ready, until none is and none soon will be.
func (t *task) work(ctx context.Context) error {
	t.cutOff = t.now()
	// A holder that renews its lease is alive, and will do its work itself.
	firstSeen := map[string]time.Time{}
	for {
		served, err := t.serveReady(ctx)
		if err != nil {
			return err
		}
		if !served {
			wake, soon := t.nextWake(firstSeen)
			if !soon {
				return nil
			}
			if err := cmp.Or(t.stopReading(ctx), gax.Sleep(ctx, wake.Sub(t.now()))); err != nil {
				return err
			}
		}
		if err := t.ledger.Refresh(ctx); err != nil {
			return err
		}
	}
}

// serveReady goes through the ready tables, the most overdue first, for as long as what it has read is fresh.
func (t *task) serveReady(ctx context.Context) (served bool, _ error) {
	began := t.now()
	var queue []job
	for table := range t.ledger.Tables() {
		if j, due := t.jobOf(table); due && t.isReady(&t.ledger.Shared, table, j) {
			queue = append(queue, j)
		}
	}
	slices.SortFunc(queue, func(a, b job) int { return cmp.Or(a.turn.Compare(b.turn), cmp.Compare(a.Table, b.Table)) })
	for _, j := range queue {
		if served && t.now().Sub(began) > refreshEvery {
			break
		}
		if !t.hasReader(&t.ledger.Shared, j) || t.whyHeld(ctx, j) != "" {
			continue
		}
		switch err := t.serve(ctx, j); {
		case err == nil:
			served = true
		case !errors.Is(err, errTaken):
			return served, fmt.Errorf("%s in %s: %w", j.Table, j.Stream, err)
		}
	}
	if !served {
		return false, nil
	}
	_ = t.publish(ctx) // What fails stays in the ledger, and the run's end reports it.
	return true, nil
}

// nextWake returns when there may be more to do: a wait ends, or a lease that holds work up runs out.
func (t *task) nextWake(firstSeen map[string]time.Time) (wake time.Time, soon bool) {
	now := t.now()
	wake = now.Add(linger)
	var heldUp bool
	for table := range t.ledger.Tables() {
		j, due := t.jobOf(table)
		switch w := table.Work; {
		case !due || !j.stream.Hours.Contain(now):
		case w != nil && w.Task == "" && w.WakeAt.After(now) && !w.WakeAt.After(wake):
			wake, soon = w.WakeAt, true
		case w != nil && w.Task != "", t.isReady(&t.ledger.Shared, table, j) && !t.hasReader(&t.ledger.Shared, j):
			heldUp = true
		}
	}
	for id, other := range t.ledger.Tasks {
		if firstSeen[id].IsZero() {
			firstSeen[id] = other.Until
		}
		if heldUp && id != t.id && other.Readers > 0 && other.Until.Equal(firstSeen[id]) && now.Before(other.Until) {
			wake, soon = slices.MinFunc([]time.Time{wake, now.Add(t.Lease / 12), other.Until}, time.Time.Compare), true
		}
	}
	return wake, soon
}
