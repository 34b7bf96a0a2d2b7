package cli

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
)

// diffReport is the [runner.Reporter] of diff. It prints each table as soon as that is finished.
type diffReport struct {
	*program
	flags *diffFlags
	// batch has the requests of --repair, and copyDatabase is that of --destination.
	batch, copyDatabase string

	// mu is held for all printing, and for the fields below.
	mu       sync.Mutex
	progress diffProgress
	// shown has the counts that were printed of a table before its repair.
	shown map[*runner.Table]events.RowCounts
	// toldAt is when a table last said how far behind its copy is.
	toldAt map[*runner.Table]time.Time
	// kept are finished, and stay open for the script of deletes.
	kept []*runner.Table
	// skipsUsed has those of --skip-columns that have had an effect.
	skipsUsed map[string]bool
	anySent   bool
	err       error
}

func newDiffReport(p *program, f *diffFlags) *diffReport {
	return &diffReport{
		program: p, flags: f, progress: diffProgress{meter: p.meter()},
		shown: map[*runner.Table]events.RowCounts{}, toldAt: map[*runner.Table]time.Time{}, skipsUsed: map[string]bool{},
	}
}

// lock also clears the line of progress. Use it as: defer r.lock()().
func (r *diffReport) lock() (unlock func()) {
	r.mu.Lock()
	r.progress.meter.clear()
	return r.mu.Unlock
}

func (r *diffReport) close() {
	for _, t := range r.kept {
		t.Close()
	}
}

// tell prints a note on a table.
func (r *diffReport) tell(t *runner.Table, format string, args ...any) {
	r.note("%s", safe(t.Table+": "+fmt.Sprintf(format, args...)))
}

func (r *diffReport) Warn(t *runner.Table, text string) {
	defer r.lock()()
	if t != nil {
		text = t.Table + ": " + text
	}
	r.note("Warning: %s", safe(text))
}

func (r *diffReport) Held(t *runner.Table, pause events.Pause) {
	defer r.lock()()
	r.tell(t, "waiting until the pause of %s is lifted.", words(", by ", scopeOf(pause.Scope), pause.RequestedBy))
}

func (r *diffReport) RequestFailed(_ *runner.Table, request events.Request) {
	defer r.lock()()
	r.note("Warning: %s", standing(request))
}

// Opened names the copy, in case a variable chose another than the user thinks, and says what it will cost.
func (r *diffReport) Opened(t *runner.Table) {
	defer r.lock()()
	switch {
	case r.flags.dryRun:
	case t.Copy.Name == "":
		r.tell(t, "it is empty, and has no copy yet.")
	case t.InBigQuery == nil:
		r.tell(t, "its copy is %s in %s.", t.Copy, r.copyDatabase)
	default:
		r.tell(t, "BigQuery will bill about %s for reading %s, and again for each recheck.", sizeText(t.Estimate), t.Copy)
	}
	if r.flags.settleGiven && r.flags.settle < t.Copy.Staleness {
		r.note("Warning: %s may be %s stale, which is more than --settle. "+
			"A row that is only late can then pass for a wrong one.",
			safe(t.Copy.String()), t.Copy.Staleness)
	}
	for _, name := range r.flags.skipNames {
		c, found := t.Source().Column(name)
		r.skipsUsed[name] = r.skipsUsed[name] || found && !slices.Contains(t.KeyColumns(), c.Name)
	}
}

func (r *diffReport) Stepping(t *runner.Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.begin(t)
}

func (r *diffReport) Stepped(t *runner.Table, before compare.State) {
	defer r.lock()()
	r.progress.end(t)
	now := t.State()
	switch {
	case before.FailingSince.IsZero() && !now.FailingSince.IsZero():
		r.tell(t, "a call has failed, and is being tried again.")
	case now.Phase == compare.Scanning && before.Phase != compare.Scanning && before.Phase != compare.Opening:
		r.tell(t, "the sums could not name every row that differs. Scanning again, by %s.", now.Method())
	case now.Phase == compare.Sending && before.Phase == compare.Planning:
		r.sayBeforeRepair(t)
	case now.Phase == compare.Repairing && before.Phase == compare.Sending:
		r.anySent = true
		r.tell(t, "sent %s. Waiting for the batch %s.", describeRepair(now), r.batch)
	case now.Phase != compare.Done:
		r.sayWait(t, before.Wait, now)
	}
}

// isHeldBack reports whether a table is printed only at the end, since its trouble may be the whole run's.
func isHeldBack(t *runner.Table) bool {
	result := t.Result()
	return t.Refused || result.Reason == events.ComparisonInterrupted && result.Wrong()+result.Repaired == 0
}

func (r *diffReport) Finished(t *runner.Table) {
	defer r.lock()()
	r.progress.finished++
	if !isHeldBack(t) {
		r.print(t)
	}
	if r.flags.keepsRows || r.flags.deletes != "" && t.Result().Extra > 0 {
		r.kept = append(r.kept, t)
	} else {
		t.Close()
	}
}

func (r *diffReport) print(t *runner.Table) {
	if !r.json {
		r.sayFinished(t)
	} else if t.Comparison != nil {
		r.err = cmp.Or(r.err, r.printRows(t))
	}
}

// finish prints what is left once every table is finished, and writes the script of deletes.
func (r *diffReport) finish(tables []*runner.Table) error {
	for _, t := range tables {
		if isHeldBack(t) {
			r.print(t)
		}
	}
	for _, name := range r.flags.skipNames {
		if used, looked := r.skipsUsed[name]; looked && !used {
			r.note("Warning: --skip-columns has no effect on %q: no table has it outside its key.", name)
		}
	}
	scriptErr := r.writeDeletes(tables)
	summary := r.summary(tables)
	return cmp.Or(scriptErr, r.err, r.result(summary, func() { r.sayTotals(summary) }))
}

// exit returns the error that gives the exit code. A wrong row outranks a table without a verdict,
// but 4 promises that all else is well.
func (r *diffReport) exit(tables []*runner.Table) error {
	all := r.summary(tables)
	var incomplete []events.Comparison
	var unconfirmed int64
	var representation bool
	for _, t := range all.Tables {
		if t.Reason == events.ComparisonRepairNotSent {
			return exit(exitServiceError, "%s\nIt is safe to run diff again", t.Message)
		}
		if t.Reason != "" {
			incomplete = append(incomplete, t)
		}
		unconfirmed += t.Unconfirmed
		representation = representation || len(t.Representation) > 0
	}
	repairable := all.Repairable() - unconfirmed
	wrong, extra := count(int(repairable+all.Extra), "wrong row"), count(int(all.Extra), "extra row")
	switch {
	case slices.ContainsFunc(all.Tables, func(t events.Comparison) bool { return t.Estimated }):
		return exit(exitNotDone, "found about %s, which are too many to list or repair by key", wrong)
	case repairable > 0 && r.anySent:
		return exit(exitNotDone, "the repair leaves %s", wrong)
	case repairable > 0 && (r.flags.repair || representation):
		return exit(exitNotDone, "found %s, and repaired none", wrong)
	case repairable > 0:
		return exit(exitNotDone, "found %s. --repair has the changed and missing ones read again", wrong)
	case all.Extra > 0 && !r.flags.repair:
		return exit(exitNotDone, "found %s%s", extra, r.deletesAdvice())
	case len(incomplete) > 0 && len(tables) == 1:
		return exit(exitUndecided, "cannot tell whether %s matches its copy: %s", incomplete[0].Table, incomplete[0].Message)
	case len(incomplete) > 0:
		return exit(exitUndecided, "cannot tell whether %d of the %d tables match their copies", len(incomplete), len(tables))
	case all.Extra > 0:
		return exit(exitTargetOnly, "all matches but for %s%s", extra, r.deletesAdvice())
	}
	return nil
}

func (r *diffReport) deletesAdvice() string {
	if r.flags.deletes != "" || r.flags.destination != "" { // A script is only for BigQuery.
		return ", which a backfill cannot remove"
	}
	return ", which a backfill cannot remove. --deletes FILE writes a script that does"
}
