package sqlreader

import "time"

// pace spaces the statements of all the tables.
type pace struct {
	// perSecond is 0 for no limit.
	perSecond int
	// free is when the rows that have been read have had their time.
	free time.Time
	// onChunk, unless it is nil, is told of each statement's rows.
	onChunk func(rows int)
}

func (p *pace) delay(now time.Time) time.Duration { return max(0, p.free.Sub(now)) }

// spend counts the rows of a statement. Time in which nothing was read earns no burst.
func (p *pace) spend(began time.Time, rows int) {
	if p.onChunk != nil {
		p.onChunk(rows)
	}
	if p.perSecond > 0 {
		p.free = began.Add(time.Duration(rows) * time.Second / time.Duration(p.perSecond))
	}
}
