package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
)

// How often progress is shown on a terminal, and in a log.
const (
	screenInterval = 200 * time.Millisecond
	logInterval    = 15 * time.Second
)

// diffProgress shows how far the oldest of the running reads is.
type diffProgress struct {
	meter            *meter
	reads            []tableRead
	finished, tables int
}

type tableRead struct {
	table *runner.Table
	doing string
	// expected is the rows of both sides together, or 0 if that is not known.
	expected int64
}

func (p *diffProgress) begin(t *runner.Table) {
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

func (p *diffProgress) end(t *runner.Table) {
	p.reads = slices.DeleteFunc(p.reads, func(r tableRead) bool { return r.table == t })
}

func (p *diffProgress) show() {
	if len(p.reads) == 0 {
		return
	}
	read := p.reads[0]
	source, copied := read.table.RowsRead()
	text := fmt.Sprintf("%s: %s, %s of the source and %s of the copy",
		read.table.Table, read.doing, count(int(source), "row"), grouped(int(copied)))
	if p.tables > 1 {
		text += fmt.Sprintf("; %d of %d tables are done", p.finished, p.tables)
	}
	done, total := int(min(source+copied, read.expected)), int(read.expected)
	if !p.meter.errIsScreen { // A screen's bar has the times.
		text += " (" + p.meter.times(done, total) + ")"
	}
	p.meter.show(done, total, text)
}

// during shows progress while some tables are compared.
func (r *diffReport) during(tables int, run func()) {
	r.progress.tables = tables
	interval := logInterval
	if r.errIsScreen {
		interval = screenInterval
	}
	ticks := time.Tick(interval)
	done := make(chan struct{})
	go func() {
		defer close(done)
		run()
	}()
	for {
		select {
		case <-done:
			r.progress.meter.clear()
			return
		case <-ticks:
			r.mu.Lock()
			r.progress.show()
			r.mu.Unlock()
		}
	}
}
