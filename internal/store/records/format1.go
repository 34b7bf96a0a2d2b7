package records

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
)

// Format 1 is release 1's. Most of its fields have the names that they have now. The others end up
// in Extra when a record is decoded, and fromFormat1 moves them from there.

// field1 returns one of those fields, or its zero value.
func field1[T any](extra backfill.Extra, name string) (value T) {
	_ = json.Unmarshal(extra[name], &value) // The checksum covers it, so it can only be absent.
	return value
}

func fromFormat1(value record) {
	switch v := value.(type) {
	case *backfill.Request:
		requestFromFormat1(v)
	case *backfill.Table:
		tableFromFormat1(v)
	case *backfill.Batch:
		cancel := field1[struct {
			Batch string    `json:"batch"`
			UpTo  time.Time `json:"upTo"`
		}](v.Extra, "cancel")
		// An unfinished sweep begins again, because release 1 skips the requests that it cannot read.
		v.Name, v.CancelledAt, v.Extra = cancel.Batch, cancel.UpTo, nil
	case *backfill.Receipt:
		v.Sent, v.Extra = field1[time.Time](v.Extra, "due").IsZero(), nil
	case *backfill.Heartbeat:
		v.At, v.Extra = field1[time.Time](v.Extra, "due"), nil
		// The second walk finds what release 1 wrote while both releases ran.
		v.Upgrade = backfill.Upgrade{Walks: 2, Due: v.At}
	case *backfill.Quota:
		for i, g := range v.Grants {
			v.Grants[i] = backfill.Grant{
				Share: backfill.Share{Purpose: backfill.ForWatching},
				Calls: g.Calls, Until: field1[time.Time](g.Extra, "at").Add(3 * time.Second),
			}
		}
	}
}

func requestFromFormat1(r *backfill.Request) {
	switch stage := field1[string](r.Extra, "stage"); stage {
	case "deferred":
		r.Phase, r.WakeAt = backfill.Delayed, field1[time.Time](r.Extra, "notBefore")
		if !r.Resolved() {
			r.Phase, r.LookingUp.FailuresAfter = backfill.Resolving, r.Since
		}
	case "arriving", "queued":
		r.Phase, r.WakeAt, r.MustCheckTable = backfill.Queued, r.Since, true
	case "running": // It is due at once, because release 1 may have stored a cancel and not told the table.
		r.Phase, r.WakeAt = backfill.Running, r.Since
	case "ended":
		r.Phase = backfill.Ended
		if len(r.Work.Chunks) > 0 {
			r.WakeAt = r.Since
		}
	}
	// On an unfinished request, format 1 has only a cancel that counts, whenever it was published.
	if r.Phase != backfill.Ended && !r.CancelledAt.IsZero() && r.CancelledAt.Before(r.PublishedAt) {
		r.CancelledAt = r.PublishedAt
	}
	if r.CancelledAt.IsZero() {
		r.CancelledAt = field1[time.Time](r.Extra, "olderCancel")
	}
	r.Extra, r.Outbox.Extra = nil, nil
}

func tableFromFormat1(t *backfill.Table) {
	t.Generation, t.Bisection = field1[int](t.Extra, "turn"), field1[*backfill.Bisection](t.Extra, "search")
	switch job := t.Job; {
	case job != nil:
		job.Reported, job.Extra = field1[datastream.JobState](job.Extra, "phase"), nil
		t.Phase = backfill.Starting
		if job.Answered || job.Reported != datastream.JobNone {
			t.Phase = backfill.Watching
		}
	case !t.Due.IsZero():
		t.Phase = backfill.Reviewing
	}
	t.Extra = nil
}

// takeOver moves the slots out of format 1's record of the pauses, and into their sources' records.
//
// Release 1 must write that record in order to start or end a job, and cannot once it is in a later
// format. So from this commit on, only this release runs jobs, and it knows of all that are running.
// For the same reason the record is written if it is absent.
//
// This must come before any request is converted. Release 1 would end a job without the members
// that it cannot read, and their rows would be read a second time.
func (tx *Tx) takeOver(gate store.Record) {
	own := Begin(tx.ctx, tx.store, new(Cache), tx.log)
	pauses := valueOf[backfill.Pauses](own, own.add(gate))
	if pauses == nil {
		return
	}
	source := func(name string) *backfill.Source {
		if s := get[backfill.Source](own, sourceKey(backfill.SourceKey(name))); s != nil {
			return s
		}
		own.fail(backfill.ErrUnreadable)
		return &backfill.Source{}
	}
	for _, name := range field1[[]string](pauses.Extra, "sources") {
		source(name).Remember(name)
	}
	for _, slot := range field1[[]backfill.Slot](pauses.Extra, "slots") {
		source(slot.Target.Stream.Source).Hold(slot.Target, slot.Since)
	}
	pauses.Extra = nil
	if err := own.Commit(); err != nil {
		tx.fail(err)
	}
	tx.fail(store.ErrConflict)
}
