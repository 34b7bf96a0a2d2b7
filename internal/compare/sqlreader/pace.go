package sqlreader

import (
	"sync"
	"time"
)

// pace spaces the statements of all the tables and connections.
type pace struct {
	// perSecond is 0 for no limit.
	perSecond int
	// onChunk, unless it is nil, is told of each statement's rows.
	onChunk func(rows int)

	mu sync.Mutex
	// free is when the rows that have been reserved have had their time.
	free time.Time
}

// reserve returns how long a statement for some rows must wait. Time in which nothing was read earns no burst.
func (p *pace) reserve(now time.Time, rows int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	delay := max(0, p.free.Sub(now))
	p.free = now.Add(delay + p.timeFor(rows))
	return delay
}

// correct replaces the rows that a statement reserved by those that it read.
func (p *pace) correct(reserved, read int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = p.free.Add(p.timeFor(read - reserved))
	if p.onChunk != nil {
		p.onChunk(read)
	}
}

func (p *pace) timeFor(rows int) time.Duration {
	if p.perSecond == 0 {
		return 0
	}
	return time.Duration(rows) * time.Second / time.Duration(p.perSecond)
}
