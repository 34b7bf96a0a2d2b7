package status

import (
	"time"

	"github.com/backfiller/backfiller/internal/store/records"
)

// search reads the covers of a query, a few entries at a time, until it has read maxListReads.
//
// Each cover has all that the query selects, and all have one order. So the search can go on in any of them from
// where it has come to in another. It does so whenever one has yielded a request that does not fit, and so gets
// about as far as the shortest would take it, without knowing which that is.
type search struct {
	tx     *records.Tx
	since  time.Time
	covers [][]cursor
	// current is the cover that is being read. The caller sets missed when an entry does not fit.
	current int
	missed  bool
	// page is how many entries to read at once from a cover, and read how many have been.
	page, read int
	// unfinished is true if reading has stopped before the end.
	unfinished bool
}

type cursor struct {
	history records.History
	ahead   []records.Change
	ended   bool
}

// newSearch reads one entry more than a page takes, to know whether that page is the last.
func newSearch(tx *records.Tx, q Query, pageSize int) *search {
	s := &search{tx: tx, since: q.Since, page: pageSize + 1}
	for _, c := range q.covers(tx) {
		var cursors []cursor
		for _, h := range c {
			cursors = append(cursors, cursor{history: h})
		}
		s.covers = append(s.covers, cursors)
	}
	return s
}

// after returns the first entry after a position. It reports false at the end, or if it may read no more.
func (s *search) after(at records.Position) (first records.Change, found bool) {
	if mustRead := s.skipTo(at); mustRead && s.missed {
		s.current, s.missed = (s.current+1)%len(s.covers), false
		s.page = max(s.page, DefaultListSize) // Few entries fit, so go on in fewer calls.
		s.skipTo(at)
	}
	cursors := s.covers[s.current]
	for i := range cursors {
		c := &cursors[i]
		if c.mustRead() && s.read >= maxListReads {
			s.unfinished = true
			return records.Change{}, false
		}
		if c.mustRead() {
			s.readAhead(c, at)
		}
		if len(c.ahead) > 0 && (!found || c.ahead[0].Before(first.Position)) {
			first, found = c.ahead[0], true
		}
	}
	return first, found
}

func (c *cursor) mustRead() bool { return len(c.ahead) == 0 && !c.ended }

// skipTo drops what the current cover has read up to a position, and reports whether it must then read on.
func (s *search) skipTo(at records.Position) (mustRead bool) {
	for i := range s.covers[s.current] {
		c := &s.covers[s.current][i]
		for len(c.ahead) > 0 && !at.Before(c.ahead[0].Position) {
			c.ahead = c.ahead[1:]
		}
		mustRead = mustRead || c.mustRead()
	}
	return mustRead
}

// readAhead shares a page among the histories of the current cover that have not ended.
func (s *search) readAhead(c *cursor, at records.Position) {
	open := 0
	for _, other := range s.covers[s.current] {
		if !other.ended {
			open++
		}
	}
	limit := min((s.page+open-1)/open, maxListReads-s.read)
	c.ahead = s.tx.Changes(c.history, s.since, at, limit)
	c.ended = len(c.ahead) < limit
	s.read += max(1, len(c.ahead))
}
