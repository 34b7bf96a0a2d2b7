package doctor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

const (
	// sampleSize is how many records of each lane are read, the longest due first.
	sampleSize = 50
	// maxNamed is how many unreadable records of each kind get a finding.
	maxNamed     = 3
	overdueAfter = 15 * time.Minute
	// silentAfter allows for two lost ticks.
	silentAfter = 4 * time.Minute
)

func (d Deployment) reader() status.Reader {
	return status.Reader{Store: d.Store, Now: d.Now, Log: slog.New(slog.DiscardHandler)}
}

func failedRecord(what string, err error) []Finding {
	if errors.Is(err, backfill.ErrUnreadable) {
		return []Finding{Problem.say("The worker skips a record: %v.", err).
			fix("If the record is from a newer release, use that release. Otherwise restore or delete its document.")}
	}
	return []Finding{failed(what, storeRole, err)}
}

func (d Deployment) records(ctx context.Context) (found []Finding) {
	tx := records.View(ctx, d.Store, slog.New(slog.DiscardHandler))
	if tx.Quota() == nil && tx.Err() == nil {
		found = failedRecord("the API quota", tx.Why(records.QuotaKey()))
	}
	samples, seen := map[store.Kind][]records.Sampled{}, map[store.Key]bool{}
	for _, lane := range backfill.Lanes() {
		for _, r := range tx.Sample(lane, sampleSize) {
			if !seen[r.Key] {
				samples[r.Key.Kind], seen[r.Key] = append(samples[r.Key.Kind], r), true
			}
		}
	}
	if err := tx.Err(); err != nil {
		return append(found, failed("the store's records", storeRole, err))
	}
	for _, kind := range store.Kinds() {
		found = append(found, d.judge(kind, samples[kind])...)
	}
	return orOK(found, "No record is unreadable or overdue, in a sample of %d.", len(seen))
}

func (d Deployment) judge(kind store.Kind, sample []records.Sampled) (found []Finding) {
	var late []time.Duration
	for _, r := range sample {
		if r.Unreadable != nil {
			found = append(found, failedRecord(string(kind), r.Unreadable)...)
		} else if !r.Due.IsZero() && d.Now().Sub(r.Due) > overdueAfter {
			late = append(late, d.Now().Sub(r.Due))
		}
	}
	if unnamed := len(found) - maxNamed; unnamed > 0 {
		found = append(found[:maxNamed], Problem.say("At least %d more of %s are unreadable.", unnamed, kind).
			fix(`The worker's log names each one, with the kind "unreadable".`))
	}
	if len(late) > 0 {
		found = append(found,
			Warning.say("At least %d of %s are overdue, by up to %v.", len(late), kind, slices.Max(late).Round(time.Minute)).
				fix("If ticks arrive, look for errors in the worker's log. With many jobs running, raise BACKFILLER_API_BUDGET."))
	}
	return found
}

func (d Deployment) ticks(ctx context.Context) []Finding {
	const fix = "Check that the Cloud Scheduler job is enabled and that the control function is deployed, " +
		"then read that function's log."
	lastTick, err := d.reader().LastTick(ctx)
	if err != nil {
		return failedRecord("the time of the last tick", err)
	}
	switch age := max(0, d.Now().Sub(lastTick)).Round(time.Second); {
	case lastTick.IsZero():
		return []Finding{Problem.say("No tick has ever reached this store, so no job would be seen to end.").fix(fix)}
	case age > silentAfter:
		return []Finding{Problem.say("The last tick was %v ago, so no job is seen to end.", age).fix(fix)}
	default:
		return []Finding{OK.say("A tick arrived %v ago.", age)}
	}
}

func (d Deployment) pauses(ctx context.Context) (found []Finding) {
	pauses, err := d.reader().Pauses(ctx)
	if err != nil {
		return failedRecord("the pauses", err)
	}
	for _, p := range pauses.Pauses {
		scope := cmp.Or(strings.TrimSpace(p.Source+" "+p.Stream+" "+cmp.Or(p.Table, p.Object)), "everything")
		f := Warning.say("The pause %q has held %s since %s.", p.ID, scope, p.Since.UTC().Format(time.RFC3339))
		if p.Note != "" {
			f.Summary += " Its note: " + p.Note
		}
		found = append(found, f.fix("If it is no longer needed, lift it with backfiller resume and its ID."))
	}
	return orOK(found, "No pause is in force.")
}
