package status

import (
	"cmp"
	"context"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/records"
)

// TickOverdue is the age of the last tick at which ticks are taken to have stopped. It is well beyond
// the minute between two.
const TickOverdue = 5 * time.Minute

// Overview is what runs, what waits and what is paused.
type Overview struct {
	// Tables has every table with a job, then the others that have work.
	Tables []Table `json:"tables"`
	// Requests are unfinished, the latest to change first.
	Requests []events.Request `json:"requests"`
	Pauses   []events.Pause   `json:"pauses"`
	// Truncated is true if tables or requests may have been left out.
	Truncated bool `json:"truncated"`
	// LastTick is up to half a minute behind.
	LastTick time.Time `json:"lastTick,omitzero"`
}

// Table is a table that has work.
type Table struct {
	Stream string `json:"stream"`
	Table  string `json:"table"`
	// RunningSince is set if a job of ours runs. Otherwise Reason may say why none does.
	RunningSince time.Time     `json:"runningSince,omitzero"`
	Reason       events.Reason `json:"reason,omitempty"`
	Queued       int           `json:"queued"`
}

// Overview lists up to limit waiting tables, and as many requests.
func (r Reader) Overview(ctx context.Context, limit int) (Overview, error) {
	pauses, pausesErr := r.Pauses(ctx)
	lastTick, tickErr := r.LastTick(ctx)
	if err := cmp.Or(pausesErr, tickErr); err != nil {
		return Overview{}, err
	}
	o, tx := Overview{Tables: []Table{}, Requests: []events.Request{}, Pauses: pauses.Pauses, LastTick: lastTick},
		r.view(ctx)
	tables, moreTables := tx.TablesAtWork(limit)
	for _, t := range tables {
		table := Table{Stream: t.Target.Stream.Name, Table: t.Target.Table, Queued: tx.QueueLength(backfill.KeyOf(t.Target))}
		if t.Job != nil {
			table.RunningSince = t.Job.DecidedAt
		} else {
			table.Reason = backfill.TableStatus(backfill.Rules{Now: r.Now()}, tx, t)
		}
		if table.Queued > 0 || t.Job != nil {
			o.Tables = append(o.Tables, table)
		}
	}
	changes := tx.Changes(records.OutcomeHistory(records.Unfinished), time.Time{}, records.Position{}, limit+1)
	for _, change := range changes[:min(len(changes), limit)] {
		if change.Request != nil {
			o.Requests = append(o.Requests, r.describe(tx, change.Request))
		}
	}
	o.Truncated = moreTables || len(changes) > limit
	return o, tx.Err()
}

// RunsPartialJob reports whether a table has a job of the worker's that reads only some of its rows.
func (r Reader) RunsPartialJob(ctx context.Context, target datastream.Target) (bool, error) {
	tx := r.view(ctx)
	t := tx.Table(backfill.KeyOf(target))
	return t != nil && t.Job != nil && t.Job.Bytes > 0, tx.Err()
}
