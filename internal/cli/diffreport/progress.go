package diffreport

import (
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/prose"
)

// How often progress is shown on a terminal, and in a log.
const (
	screenInterval = 200 * time.Millisecond
	logInterval    = 15 * time.Second
)

// progress shows how far the oldest of the running reads is.
type progress struct {
	meter            *console.Meter
	reads            []tableRead
	finished, tables int
}

type tableRead struct {
	table *runner.Table
	doing string
	// expected is the rows of both sides together, or 0 if that is not known.
	expected int64
}

func (p *progress) begin(t *runner.Table) {
	switch s := t.State(); {
	case s.Phase == compare.Scanning && s.Subject.Scope == nil && s.Method() == compare.BySums && t.InBigQuery != nil:
		p.reads = append(p.reads, tableRead{t, "summing", s.Subject.Estimate})
	case s.Phase == compare.Scanning && s.Subject.Scope == nil:
		p.reads = append(p.reads, tableRead{t, "reading", 2 * s.Subject.Estimate})
	case s.Phase == compare.Scanning:
		p.reads = append(p.reads, tableRead{t, "reading", 0})
	case s.Phase == compare.Marking, s.Phase == compare.Rereading, s.Phase == compare.Judging:
		p.reads = append(p.reads, tableRead{t, "rechecking", s.Tally.Suspects})
	}
}

func (p *progress) end(t *runner.Table) {
	p.reads = slices.DeleteFunc(p.reads, func(r tableRead) bool { return r.table == t })
}

func (p *progress) show(onScreen bool) {
	if len(p.reads) == 0 {
		return
	}
	read := p.reads[0]
	source, copied := read.table.RowsRead()
	text := fmt.Sprintf("%s: %s, %s of the source and %s of the copy",
		read.table.Table, read.doing, prose.Count(source, "row"), prose.Number(copied))
	if p.tables > 1 {
		text += fmt.Sprintf("; %d of %d tables are done", p.finished, p.tables)
	}
	done, total := int(min(source+copied, read.expected)), int(read.expected)
	if !onScreen { // A screen's bar has the times.
		text += " (" + p.meter.Times(done, total) + ")"
	}
	p.meter.Show(done, total, text)
}

// showProgress prints only while a table is being read, and the end of that read clears it.
func (r *Report) showProgress() {
	interval := logInterval
	if r.ErrIsScreen {
		interval = screenInterval
	}
	ticks := time.Tick(interval)
	for {
		select {
		case <-r.stop:
			return
		case <-ticks:
			r.mu.Lock()
			r.progress.show(r.ErrIsScreen)
			r.mu.Unlock()
		}
	}
}
