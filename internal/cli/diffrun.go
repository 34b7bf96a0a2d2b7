package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/gcp"
)

// diffRun is one run of diff. It works on one table at a time, so the source serves one connection.
type diffRun struct {
	*program
	diffFlags
	options compare.Options

	sourceDB *sqlreader.Database
	// The copies are in one of these.
	copyDB   *sqlreader.Database
	bigQuery *gcp.BigQuery

	deployment deployment
	pace       pace
	progress   progress

	compared []*comparedTable
	// current is the table that is being read.
	current *comparedTable
	// repairBatch has the requests of --repair, once there are any.
	repairBatch string
}

// comparedTable is one table in a run.
type comparedTable struct {
	// Target has only the names that are known without Datastream, if the run has no stream.
	datastream.Target
	// Comparison is nil if it could not be set up.
	*compare.Comparison
	copied compare.Table
	// inBigQuery is the copy's reader, if it is there.
	inBigQuery *bqreader.Reader
	// Datastream makes a copy only for a table's first row. So an empty table may lack one, unless
	// the user has named it.
	mayLackCopy, lacksCopy bool

	settle time.Duration
	// settledAt is when the suspects may be rechecked.
	settledAt time.Time
	// observedAt is no earlier than the last look at any row of the copy.
	observedAt time.Time
	// doubt says why there is no verdict.
	doubt error
	// notRepaired says why --repair left wrong rows alone.
	notRepaired string
	// sentForRepair is true once a request has any of its rows.
	sentForRepair bool
	// outdated says why the findings are still those from before a repair.
	outdated error
}

func (p *program) diff(ctx context.Context, f diffFlags) error {
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not end the process before its folder is removed.
	ctx, cancel := f.limit(ctx)
	defer cancel()
	d, remove, err := p.newDiffRun(f)
	if err != nil {
		return err
	}
	defer remove()
	if err := d.find(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	d.sayFindings(false)
	if err = context.Cause(ctx); err == nil && d.repair {
		err = d.repairAll(ctx)
		d.sayFindings(true)
	}
	return cmp.Or(d.writeDeletes(), d.report(), err, d.conclude())
}

// newDiffRun checks the flags, and makes the folder that its function removes.
func (p *program) newDiffRun(f diffFlags) (d *diffRun, remove func(), err error) {
	d = &diffRun{program: p, diffFlags: f}
	d.progress.meter = p.meter()
	if d.options, err = d.diffFlags.options(p.now()); err != nil {
		return nil, nil, err
	}
	if d.options.Dir, err = os.MkdirTemp("", "backfiller-diff-"); err != nil {
		return nil, nil, fmt.Errorf("making a temporary folder: %w. TMPDIR can name another place", err)
	}
	return d, func() { _ = os.RemoveAll(d.options.Dir) }, nil // Nothing more could be done about it.
}

// find gives each table a verdict or a doubt. Its error means that there is nothing to report. A run
// that is cut short still reports, if any table was finished.
func (d *diffRun) find(ctx context.Context) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	for _, t := range d.compared {
		d.step(ctx, t, "reading", t.Scan)
	}
	d.recheck(ctx)
	if slices.ContainsFunc(d.compared, func(t *comparedTable) bool { return t.doubt == nil }) {
		return nil
	}
	return ctx.Err()
}

// recheck lets all the tables settle at the same time, so that many take little longer than one.
func (d *diffRun) recheck(ctx context.Context) {
	for range compare.MaxRechecks {
		for _, t := range d.compared {
			if t.doubt == nil && t.Suspects() > 0 {
				t.doubt = orCutShort(ctx, d.letSettle(ctx, t))
				d.step(ctx, t, "rechecking", t.Recheck)
			}
		}
	}
}

// step reads a table, unless it is in doubt. The stream must be running before and afterwards.
func (d *diffRun) step(ctx context.Context, t *comparedTable, doing string, read func(context.Context) error) {
	if t.doubt != nil {
		return
	}
	d.current = t
	if t.doubt = d.mayRead(ctx, t, true); t.doubt == nil && !t.lacksCopy {
		t.doubt = d.progress.during(t, doing, func() error { return read(ctx) })
	}
	if t.doubt == nil {
		t.observedAt, t.settledAt = d.now(), d.now().Add(t.settle)
		t.doubt = d.checkStream(ctx, t)
	}
	t.doubt = orCutShort(ctx, t.doubt)
}

// orCutShort replaces an error that only tells where the end of the run was noticed.
func orCutShort(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("the run was interrupted, or timed out")
	}
	return err
}

func (d *diffRun) letSettle(ctx context.Context, t *comparedTable) error {
	if left := t.settledAt.Sub(d.now()); left > time.Second/2 {
		d.note("%s: letting the copy settle for %s, to look at %s again.", safe(t.Table), left.Round(time.Second), count(int(t.Suspects()), "row"))
	}
	for {
		left := t.settledAt.Sub(d.now())
		if err := sleep(ctx, min(left, streamCheckInterval)); err != nil || left <= streamCheckInterval {
			return err
		}
		if err := d.checkStream(ctx, t); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
