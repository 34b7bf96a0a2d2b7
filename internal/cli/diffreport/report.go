// Package diffreport prints what diff finds, for a person or as JSON. Each table is printed as soon as it is finished.
package diffreport

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/prose"
)

// Report is a [runner.Reporter].
type Report struct {
	*console.Console
	// KeepsRows leaves every table open until the report is closed.
	KeepsRows bool

	run *runner.Config
	// deletes is the script to write, if any.
	deletes string
	// showing is the goroutine that shows progress, which ends when stop is closed.
	stop    chan struct{}
	showing sync.WaitGroup

	// mu is held for all printing, and for the fields below.
	mu       sync.Mutex
	progress progress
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

// Attach makes a new report the reporter of a run, and begins to show its progress. It must be closed.
func Attach(out *console.Console, run *runner.Config, deletes string) *Report {
	r := &Report{
		Console: out, run: run, deletes: deletes, stop: make(chan struct{}), progress: progress{meter: out.Meter()},
		shown: map[*runner.Table]events.RowCounts{}, toldAt: map[*runner.Table]time.Time{}, skipsUsed: map[string]bool{},
	}
	run.Reporter = r
	r.showing.Go(r.showProgress)
	return r
}

// lock also clears the line of progress. Use it as: defer r.lock()().
func (r *Report) lock() (unlock func()) {
	r.mu.Lock()
	r.progress.meter.Clear()
	return r.mu.Unlock
}

// Close stops showing progress, and closes the tables that were kept.
func (r *Report) Close() {
	close(r.stop)
	r.showing.Wait()
	for _, t := range r.kept {
		t.Close()
	}
}

// tell prints a note on a table.
func (r *Report) tell(t *runner.Table, format string, args ...any) {
	r.Note("%s: %s", t.Table, fmt.Sprintf(format, args...))
}

// Listed implements [runner.Reporter].
func (r *Report) Listed(tables []*runner.Table) {
	defer r.lock()()
	r.progress.tables = len(tables)
}

// Warning implements [runner.Reporter].
func (r *Report) Warning(t *runner.Table, text string) {
	defer r.lock()()
	if t != nil {
		text = t.Table + ": " + text
	}
	r.Warn("%s", text)
}

// Held implements [runner.Reporter].
func (r *Report) Held(t *runner.Table, pause events.Pause) {
	defer r.lock()()
	r.tell(t, "waiting until the pause of %s is lifted.",
		prose.Join(", by ", describe.PauseScope(pause.Scope), pause.RequestedBy))
}

// RequestFailed implements [runner.Reporter].
func (r *Report) RequestFailed(_ *runner.Table, request events.Request) {
	defer r.lock()()
	r.Warn("%s", describe.Request(request, nil))
}

// Opened names the copy, in case a variable chose another than the user thinks, and says what it will cost.
func (r *Report) Opened(t *runner.Table) {
	defer r.lock()()
	switch {
	case r.run.DryRun:
	case t.Copy.Name == "":
		r.tell(t, "it is empty, and has no copy yet.")
	case t.InBigQuery == nil:
		r.tell(t, "its copy is %s in %s.", t.Copy, r.run.CopyDatabase)
	default:
		r.tell(t, "BigQuery will bill about %s for reading %s, and again for each recheck.", prose.Size(t.Estimate), t.Copy)
	}
	if settle := r.run.Options.Settle; settle != nil && *settle < t.Copy.Staleness {
		r.Warn("%s may be %s stale, which is more than --settle. "+
			"A row that is only late can then pass for a wrong one.",
			t.Copy.String(), t.Copy.Staleness)
	}
	for _, name := range r.run.Options.Skip {
		c, found := t.Source().Column(name)
		r.skipsUsed[name] = r.skipsUsed[name] || found && !slices.Contains(t.KeyColumns(), c.Name)
	}
}

// Stepping implements [runner.Reporter].
func (r *Report) Stepping(t *runner.Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.begin(t)
}

// Stepped implements [runner.Reporter].
func (r *Report) Stepped(t *runner.Table, before compare.State) {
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
		r.tell(t, "sent %s. Waiting for the batch %s.", describeRepair(now), r.run.Repairs.Message.Batch)
	case now.Phase != compare.Done:
		r.sayWait(t, before.Wait, now)
	}
}

// IsHeldBack reports whether a table is printed only at the end, since its trouble may be the whole run's.
func IsHeldBack(t *runner.Table) bool {
	result := t.Result()
	return t.Refused || result.Reason == events.ComparisonInterrupted && result.Wrong()+result.Repaired == 0
}

// Finished implements [runner.Reporter].
func (r *Report) Finished(t *runner.Table) {
	defer r.lock()()
	r.progress.finished++
	if !IsHeldBack(t) {
		r.print(t)
	}
	if r.KeepsRows || r.deletes != "" && t.Result().Extra > 0 {
		r.kept = append(r.kept, t)
	} else {
		t.Close()
	}
}

func (r *Report) print(t *runner.Table) {
	if !r.JSON {
		r.sayFinished(t)
	} else if t.Comparison != nil {
		r.err = cmp.Or(r.err, r.printRows(t))
	}
}

// Finish prints what is left once every table is finished, and writes the script of deletes.
func (r *Report) Finish(tables []*runner.Table) (Summary, error) {
	for _, t := range tables {
		if IsHeldBack(t) {
			r.print(t)
		}
	}
	for _, name := range r.run.Options.Skip {
		if used, looked := r.skipsUsed[name]; looked && !used {
			r.Warn("--skip-columns has no effect on %q: no table has it outside its key.", name)
		}
	}
	scriptErr := r.writeDeletes(tables)
	summary := r.summary(tables)
	return summary, cmp.Or(scriptErr, r.err, r.Result(summary, func() { r.sayTotals(summary) }))
}

// Summary is all the tables' results. It is the last line of diff --json.
type Summary struct {
	Result     events.Verdict `json:"result"`
	ObservedAt time.Time      `json:"observedAt,omitzero"`
	events.RowCounts
	// Batch has the requests of --repair.
	Batch  string              `json:"batch,omitzero"`
	Tables []events.Comparison `json:"tables"`
}

func (r *Report) summary(tables []*runner.Table) Summary {
	all := Summary{Result: events.VerdictMatch}
	if r.anySent {
		all.Batch = r.run.Repairs.Message.Batch
	}
	for _, t := range tables {
		result := describe.Advised(t.Result())
		result.Message = prose.Join(". ", result.Message, describe.NotRepaired(result))
		all.Tables = append(all.Tables, result)
		all.RowCounts = all.Plus(result.RowCounts)
		if result.ObservedAt.After(all.ObservedAt) {
			all.ObservedAt = result.ObservedAt
		}
		if result.Result != events.VerdictMatch && all.Result != events.VerdictDiffer {
			all.Result = result.Result
		}
	}
	return all
}
