package audit

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

// OptionsFor returns how a rule has all rows of a table compared.
func OptionsFor(s *policy.Stream, r *policy.Rule) compare.Options {
	return compare.Options{
		Rules: compare.Rules{Settle: s.Settle, Repair: r.Repair, MaxPercent: r.MaxRepairPercent, NoDeletes: true},
		Key:   r.KeyColumns, Skip: r.SkipColumns,
	}
}

// RepairMessage returns what the requests of a comparison's repair have in common.
func RepairMessage(comparison string) events.Message {
	return events.Message{
		Batch: "audit-" + comparison, Priority: events.PriorityLow, RequestedBy: "audit",
		Labels: map[string]string{"comparison": comparison},
	}
}

func window(r *policy.Recent, from, until time.Time) (_ *events.Range, columns []string) {
	span := &events.Range{From: events.Text(from.Format(time.RFC3339)), To: events.Text(until.Format(time.RFC3339))}
	if len(r.Columns) > 1 {
		return span, r.Columns
	}
	span.Column = r.Columns[0]
	return span, nil
}

// finish stores the result, with the keys of the rows that are left wrong.
func (c *comparison) finish(ctx context.Context, result events.Comparison) error {
	result.ID, result.Stream, result.Table, result.Trigger = c.work.ID, c.Stream, c.Table, c.work.Trigger
	result.StartedAt, result.Queries, result.BytesBilled = c.work.StartedAt, c.work.Queries, c.work.BytesBilled
	wrong, unhealed, err := c.keys(&result)
	if err != nil {
		return err
	}
	err = c.record(ctx, c.job, &result, func(tx *ledger.Tx, table *ledger.Table) error {
		if !c.owns(table) {
			return errTaken
		}
		expires := c.now().Add(c.Retention)
		return cmp.Or(tx.Keep(wrong, expires), tx.Keep(unhealed, expires))
	})
	if err == nil {
		c.saver.Delete(ctx, c.work.Saved)
	}
	return err
}

// keys keeps the unhealed rows that were known, unless the comparison has looked at them all.
func (c *comparison) keys(result *events.Comparison) (wrong, unhealed *ledger.Keys, _ error) {
	wrong = ledger.NewKeys(ledger.WrongKeys(result.ID))
	if c.table.Comparison == nil {
		return wrong, ledger.NewKeys(ledger.UnhealedKeys(c.Name)), nil
	}
	unhealed = c.unhealed.Emptied()
	known := map[string]bool{}
	if result.Scope != nil || result.Reason != "" || result.Estimated {
		unhealed.More = c.unhealed.More
		for _, id := range c.unhealed.IDs {
			unhealed.Add(id)
			known[string(id)] = true
		}
	}
	for row, err := range c.table.Wrong() {
		if err != nil {
			return nil, nil, err
		}
		wrong.Add(row.ID)
		if row.Unhealed && !known[string(row.ID)] {
			unhealed.Add(row.ID)
		}
	}
	result.KeysKept = len(wrong.IDs)
	return wrong, unhealed, nil
}

// record stores a result and schedules the table's next comparison, unless check refuses.
func (t *task) record(
	ctx context.Context, j job, result *events.Comparison, check func(*ledger.Tx, *ledger.Table) error,
) error {
	result.FinishedAt, result.Version, result.Every = t.now(), t.Version, config.FormatDuration(j.rule.Every)
	err := t.change(ctx, j.Shard(), func(tx *ledger.Tx, _ *ledger.Task) error {
		table := tx.Table(j.Name)
		if table == nil {
			return errTaken
		}
		if err := check(tx, table); err != nil {
			return err
		}
		reschedule(table, *result)
		table.DueAt, _ = Next(table, j.rule, j.stream.Hours)
		return tx.Finish(table, *result, t.Policy.KeepResults)
	})
	if err != nil {
		return err
	}
	t.Log.InfoContext(ctx, "compared a table", "kind", "comparison", "id", result.ID, "stream", j.Stream, "table", j.Table,
		"result", result.Result, "reason", result.Reason, "trigger", result.Trigger,
		"rows", result.Rows, "wrong", result.Wrong(), "repaired", result.Repaired, "bytesBilled", result.BytesBilled)
	if t.Finished != nil {
		t.Finished(*result)
	}
	return nil
}

// logStandings writes the lines that the alerts go by.
func (t *task) logStandings(ctx context.Context, all []events.TableStanding, hasWorked bool) {
	const maxNamed = 20
	for kind, is := range map[string]func(events.TableStanding) bool{
		"wrong":   func(s events.TableStanding) bool { return s.Standing == events.StandingDiffer },
		"overdue": func(s events.TableStanding) bool { return s.Overdue || s.Reason == events.ComparisonNoSource },
	} {
		tables := slices.DeleteFunc(slices.Clone(all), func(s events.TableStanding) bool { return !is(s) })
		for _, s := range tables[:min(len(tables), maxNamed)] {
			t.Log.WarnContext(ctx, "a table is "+kind, "kind", kind, "stream", s.Stream, "table", s.Table, "tables", len(tables))
		}
	}
	if hasWorked {
		t.Log.LogAttrs(ctx, slog.LevelInfo, "an audit has run", slog.String("kind", "audit"), slog.Int("tables", len(all)))
	}
}
