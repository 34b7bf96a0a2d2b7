package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/status"
	"github.com/backfiller/backfiller/internal/times"
)

// signalDelay is how late a signal may show. Each survey looks that far back into the time of the last.
const signalDelay = datastream.MaxPointAge

// finding is what a survey has for one table.
type finding struct {
	coverage ledger.Coverage
	paused   bool
	signals  []ledger.Signal
}

// survey brings the ledger up to date with the policy, the streams and their signals.
func (t *task) survey(ctx context.Context) error {
	_, err := t.pauses.Read(ctx) // No table may be read before they are known.
	if err := cmp.Or(err, t.ledger.Refresh(ctx)); err != nil {
		return err
	}
	found := map[ledger.Name]finding{}
	states := map[string]*ledger.Stream{}
	for _, s := range t.Policy.Streams {
		states[s.Name], err = t.surveyStream(ctx, s, found)
		if err != nil {
			return err
		}
	}
	if len(found) > ledger.MaxTables {
		return fmt.Errorf("the streams have %d tables, and one deployment can audit %d", len(found), ledger.MaxTables)
	}
	for table := range t.ledger.Tables() {
		wasSurveyed := t.streams[table.Stream] != nil || states[table.Stream] == nil
		if _, listed := found[table.Name]; !listed && wasSurveyed {
			found[table.Name] = finding{coverage: ledger.Coverage{Since: t.now(), Kind: ledger.Gone}}
		}
	}
	if err := t.enter(ctx, found); err != nil {
		return err
	}
	// Only now, so that a run which is killed before this leaves the signals to the next.
	return t.change(ctx, ledger.NoShard, func(tx *ledger.Tx, _ *ledger.Task) error {
		tx.Streams = states
		return nil
	})
}

// surveyStream adds a stream's tables to found. A stream that cannot be read does not stop the others.
func (t *task) surveyStream(
	ctx context.Context, p *policy.Stream, found map[ledger.Name]finding,
) (*ledger.Stream, error) {
	state := *cmp.Or(t.ledger.Streams[p.Name], &ledger.Stream{})
	state.Hours, state.Problem = p.Hours.String(), ""
	began, since := t.now(), state.SurveyedAt
	if !since.IsZero() {
		since = since.Add(-signalDelay)
	}
	survey, err := t.Outside.Survey(ctx, p, since)
	if err != nil {
		state.Problem = "The stream could not be read: " + err.Error()
		t.errs = append(t.errs, fmt.Errorf("surveying %s: %w", p.Name, err))
		return &state, ctx.Err()
	}
	signals, err := t.readSignals(ctx, survey, since, cmp.Or(state.HealthyAt, state.SurveyedAt))
	if err != nil {
		return nil, err
	}
	s := &stream{Stream: p, targets: map[string]datastream.Target{}, whyNotCompared: survey.WhyNotCompared}
	t.streams[p.Name] = s
	for _, target := range survey.Tables {
		s.targets[target.Table] = target
		found[ledger.Name{Stream: p.Name, Table: target.Table}] = finding{
			coverage: coverageOf(p.RuleFor(target.Table), s.whyNotCompared, began),
			paused:   t.isPaused(ctx, target), signals: signals(target),
		}
	}
	for _, rule := range p.Unused(survey.Tables) {
		t.Log.WarnContext(ctx, "a rule of the policy is no table's", "stream", p.Name, "line", rule.Line, "match", rule.Match)
	}
	if survey.NoMetrics != nil {
		state.Problem = "Dropped events cannot be noticed: " + survey.NoMetrics.Error()
		t.Log.WarnContext(ctx, "dropped events cannot be noticed", "stream", p.Name, "error", survey.NoMetrics.Error())
	}
	if survey.NoMetrics == nil || began.Sub(state.SurveyedAt) > 24*time.Hour {
		state.SurveyedAt = began
	}
	if survey.State == datastream.StreamRunning && !survey.HasErrors {
		state.HealthyAt = began
	}
	return &state, nil
}

func coverageOf(rule *policy.Rule, whyNotCompared string, now time.Time) ledger.Coverage {
	switch {
	case rule == nil:
		return ledger.Coverage{Since: now, Kind: ledger.Uncovered, Why: "No rule of the policy matches it."}
	case rule.Skip != "":
		return ledger.Coverage{Since: now, Kind: ledger.Skipped, Why: rule.Skip}
	case whyNotCompared != "":
		why := "It is only watched for loss: " + whyNotCompared + "."
		return ledger.Coverage{Since: now, Kind: ledger.Watched, Every: rule.Every, Why: why}
	}
	return ledger.Coverage{Since: now, Kind: ledger.Compared, Every: rule.Every}
}

// readSignals returns the function that gives a table's signals.
func (t *task) readSignals(
	ctx context.Context, survey Survey, since, healthyAt time.Time,
) (func(datastream.Target) []ledger.Signal, error) {
	partial, err := t.partialSince(ctx, survey.Name, since)
	now := t.now()
	return func(target datastream.Target) (signals []ledger.Signal) {
		add := func(trigger events.Trigger, at, healthyAt time.Time) {
			if !at.IsZero() {
				signals = append(signals, ledger.Signal{
					Trigger: trigger, At: times.Earlier(at, now), SeenAt: now, HealthyAt: healthyAt,
				})
			}
		}
		// It is not known which of these two names the metrics have.
		dropped := times.Later(survey.Dropped[target.Table], survey.Dropped[strings.Replace(target.Table, ".", "_", 1)])
		add(events.TriggerDropped, dropped, times.Earlier(healthyAt, dropped))
		add(events.TriggerPartial, partial[target.Table], time.Time{})
		add(events.TriggerRecovery, survey.RecoveredAt, times.Earlier(healthyAt, survey.RecoveredAt))
		if t.Demand != nil && t.Demand(target.Table) && survey.WhyNotCompared == "" {
			add(events.TriggerManual, t.demandedAt, time.Time{})
		}
		return signals
	}, err
}

// partialSince returns when each table's last verification ended as partial, if one has since a time.
func (t *task) partialSince(ctx context.Context, stream string, since time.Time) (map[string]time.Time, error) {
	const maxPages = 50
	found := map[string]time.Time{}
	q := status.Query{Verification: events.VerificationPartial, Since: since, Stream: stream, PageSize: status.MaxListSize}
	for page := 0; page < maxPages && !since.IsZero() && (page == 0 || q.PageToken != ""); page++ {
		list, err := t.Store.List(ctx, q)
		if err != nil {
			return nil, fmt.Errorf("looking for partial verifications: %w", err)
		}
		for _, r := range list.Requests {
			found[r.Table] = times.Later(found[r.Table], r.ChangedAt)
		}
		q.PageToken = list.NextPageToken
	}
	return found, nil
}

// enter changes only the shards in which something is news.
func (t *task) enter(ctx context.Context, found map[ledger.Name]finding) error {
	var news [ledger.Shards][]ledger.Name
	for name, f := range found {
		known := t.ledger.Table(name)
		if known == nil || t.apply(known, f) || t.isForgotten(known) {
			news[name.Shard()] = append(news[name.Shard()], name)
		}
	}
	for shard, names := range news {
		if len(names) == 0 {
			continue
		}
		slices.SortFunc(names, func(a, b ledger.Name) int { return cmp.Compare(a.Stream+a.Table, b.Stream+b.Table) })
		err := t.change(ctx, shard, func(tx *ledger.Tx, _ *ledger.Task) error {
			for _, name := range names {
				table := tx.Table(name)
				if table == nil {
					table = tx.Add(name)
				}
				t.apply(table, found[name])
				if t.isForgotten(table) {
					tx.Forget(name)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// apply reports whether it has changed the table.
func (t *task) apply(table *ledger.Table, f finding) bool {
	before, wasCovered := *table, table.IsCovered(f.coverage)
	table.Cover(f.coverage)
	table.Paused = f.paused
	if kind := f.coverage.Kind; kind == ledger.Compared || kind == ledger.Watched {
		for _, signal := range f.signals {
			raise(table, signal)
		}
		s := t.streams[table.Stream]
		table.DueAt, _ = Next(table, s.RuleFor(table.Table), s.Hours)
	}
	return !wasCovered || table.Paused != before.Paused || table.Signal != before.Signal ||
		!table.DueAt.Equal(before.DueAt)
}

// isForgotten is true once a table that is gone has no results left.
func (t *task) isForgotten(table *ledger.Table) bool {
	return table.Covered().Kind == ledger.Gone && t.now().Sub(table.Covered().Since) > t.Policy.KeepResults
}
