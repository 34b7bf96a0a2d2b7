package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
)

const (
	minChunkRows = 1_000
	maxChunkRows = 50_000
	chunkTime    = 250 * time.Millisecond
	// searchTime is how long a page may search for rows that meet a condition.
	searchTime = 4 * chunkTime
	// firstDetour is how many windows follow the first page that takes longer.
	firstDetour = 4
	// chunksPerPiece is how much of a table one of several readers takes at a time.
	chunksPerPiece = 8
)

// scanner reads a table in chunks, in the database's own order of some columns.
//
// A chunk is usually a page: the next rows after the cursor, up to a limit. That needs a unique
// order, and may search far for rows that meet a condition. The other kind is a window: all rows
// between two cursors, of which the second is found first. It takes two statements, but it never
// parts rows that are equal in the order, and its cost does not depend on the condition. So a scan
// turns to windows when a page has searched for too long. The cause may have been only a lock, so it
// tries a page again later, each time after twice as many windows.
type scanner struct {
	*pass
	where string
	order []dialect.Column
	// cursorAt has the place in a selected row of each cursor of the order.
	cursorAt []int
	// notNull leaves out the rows that have no place in the order.
	notNull string
	// inRange leaves out those beyond the end of the range.
	inRange        string
	unique, window bool
	size           int
	// detour is the number of windows after the last slow page, and windowsLeft counts them down.
	detour, windowsLeft int
	// cursor is the place up to which every row has been given. It is nil at the start.
	cursor [][]byte
	// given counts by their places the rows that were given of windows that did not finish.
	given map[string]int
}

func (p *pass) newScanner(where string) (s *scanner, err error) {
	s = &scanner{pass: p, where: where, given: map[string]int{}, cursor: cloneRow(p.within.After.Values)}
	s.size = cmp.Or(int(p.chunkRows.Load()), min(minChunkRows, p.db.options.MaxChunkRows))
	s.chooseOrder()
	var notNull []string
	for _, c := range s.order {
		if !slices.Contains(s.selected, c.Cursor) {
			s.selected = append(s.selected, c.Cursor)
		}
		s.cursorAt = append(s.cursorAt, slices.Index(s.selected, c.Cursor))
		if c.Nullable {
			notNull = append(notNull, c.Operand+" IS NOT NULL")
		}
	}
	s.notNull = strings.Join(notNull, " AND ")
	for _, c := range []compare.Cursor{p.within.After, p.within.UpTo} {
		if !c.IsZero() && !slices.Equal(c.Order, dialect.Names(s.order)) {
			return nil, compare.ErrChanged
		}
	}
	s.inRange, err = s.beyond(p.within.UpTo.Values, "<", "<=")
	return s, err
}

func (p *pass) scan(ctx context.Context, where string) error {
	s, err := p.newScanner(where)
	if err != nil {
		return err
	}
	if s.notNull != "" && s.cursor == nil {
		if err := s.repeat(ctx, s.readNull); err != nil {
			return err
		}
	}
	return s.repeat(ctx, s.readChunk)
}

func (s *scanner) readChunk(ctx context.Context) (last bool, err error) {
	if s.window {
		last, err = s.readWindow(ctx)
	} else {
		last, err = s.readPage(ctx)
	}
	if err != nil || last || s.reached == nil || len(s.given) > 0 {
		return last, err
	}
	s.chunkRows.Store(int64(s.size))
	return false, s.reached(s.cursorOf(s.cursor))
}

func (s *scanner) cursorOf(values [][]byte) compare.Cursor {
	return compare.Cursor{Order: dialect.Names(s.order), Values: cloneRow(values)}
}

// cut walks the order's index, which costs the database far less than the rows will.
func (p *pass) cut(ctx context.Context) (compare.Cursor, error) {
	s, err := p.newScanner("")
	if err != nil {
		return compare.Cursor{}, err
	}
	s.size = chunksPerPiece * p.db.options.MaxChunkRows
	var end [][]byte
	err = s.repeat(ctx, func(ctx context.Context) (bool, error) {
		after, err := s.beyond(s.cursor, ">", ">")
		if err == nil {
			end, _, err = s.windowEnd(ctx, after)
		}
		return err == nil, err
	})
	return s.cursorOf(end), err
}

// chooseOrder prefers the comparison's key, since in any other order an update could move a row
// past the cursor, to be given twice or not at all.
func (s *scanner) chooseOrder() {
	key := slices.Sorted(slices.Values(dialect.Names(s.key)))
	ordered := slices.DeleteFunc(slices.Clone(s.table.Unique), func(i dialect.Index) bool { return i.Unordered })
	at := slices.IndexFunc(ordered, func(i dialect.Index) bool {
		return slices.Equal(key, slices.Sorted(slices.Values(dialect.Names(i.Columns))))
	})
	if at < 0 {
		at = slices.IndexFunc(ordered, dialect.Index.CoversEveryRow)
	}
	if at >= 0 {
		s.order, s.unique = ordered[at].Columns, true
		return
	}
	s.order, s.window, s.size = s.key, true, s.db.options.MaxChunkRows
	s.warnOnce(fmt.Sprintf("%s in %s has no unique index that gives its rows in order; "+
		"without a plain index on %s, each chunk scans the whole table",
		s.description, s.db, strings.Join(dialect.Names(s.key), ", ")))
}

// repeat reads chunks until one is the last.
func (s *scanner) repeat(ctx context.Context, read func(context.Context) (last bool, err error)) error {
	for {
		last, err := read(ctx)
		if err == nil || s.emitted > 0 {
			s.retry.reset()
		}
		if failureOf(err) == dialect.TimedOut {
			s.slowDown()
		}
		if err != nil {
			err = s.retry.wait(ctx, err)
		}
		if err != nil || last {
			return err
		}
	}
}

func (s *scanner) slowDown() {
	s.size = max(1, s.size/2)
	if !s.window && s.where != "" {
		s.detour = max(firstDetour, 2*s.detour)
		s.window, s.windowsLeft = true, s.detour
	}
}

// resize aims the next chunk at chunkTime. Without an index, a smaller one would be no quicker.
func (s *scanner) resize(took time.Duration) {
	if s.unique {
		fitting := int(int64(s.size) * int64(chunkTime) / int64(max(took, chunkTime/4)))
		s.size = min(max(fitting, min(s.size, minChunkRows)), s.db.options.MaxChunkRows)
	}
}

// readNull gives the rows that have a NULL in the order, or enough of them to refuse the key. It gives
// none before it has all, since they have no place to go on from.
func (s *scanner) readNull(ctx context.Context) (last bool, err error) {
	var rows [][][]byte
	statement := selection(s.selected, s.table.From, "NOT ("+s.notNull+")", s.where)
	statement = s.db.conn.Limit(statement, compare.MaxNullKeys+1, 0)
	_, err = s.run(ctx, chunk{statement: statement, each: func(row [][]byte) error {
		rows = append(rows, cloneRow(row))
		return nil
	}})
	for i := 0; i < len(rows) && err == nil; i++ {
		err = s.give(rows[i])
	}
	return err == nil, err
}

func cloneRow(row [][]byte) (clone [][]byte) {
	for _, value := range row {
		clone = append(clone, slices.Clone(value))
	}
	return clone
}

func (s *scanner) readPage(ctx context.Context) (last bool, err error) {
	after, err := s.beyond(s.cursor, ">", ">")
	if err != nil {
		return false, err
	}
	from := place(s.cursor)
	page := chunk{statement: selection(s.selected, s.table.From, after, s.inRange, s.notNull, s.where), rows: s.size}
	page.statement = s.inOrder(page.statement, s.size, 0)
	page.each = func(row [][]byte) error {
		s.cursor = s.copyCursor(s.cursor, row)
		return s.give(row)
	}
	if s.where != "" {
		page.timeout = searchTime
	}
	took, err := s.run(ctx, page)
	switch {
	case err != nil:
		return false, err
	case s.emitted < s.size, place(s.cursor) == place(s.within.UpTo.Values):
		return true, nil
	case place(s.cursor) == from:
		return false, errStuck
	}
	s.resize(took)
	return false, nil
}

var errStuck = errors.New("the database does not compare the key as it orders it; name other key columns")

func (s *scanner) readWindow(ctx context.Context) (last bool, err error) {
	after, err := s.beyond(s.cursor, ">", ">")
	if err != nil {
		return false, err
	}
	end, tookToEnd, err := s.windowEnd(ctx, after)
	if err != nil {
		return false, err
	}
	upTo, err := s.beyond(end, "<", "<=")
	if err != nil {
		return false, err
	}
	met := map[string]int{}
	var cursor [][]byte
	window := chunk{statement: selection(s.selected, s.table.From, after, upTo, s.inRange, s.notNull, s.where)}
	window.rows = s.size
	window.each = func(row [][]byte) error {
		cursor = s.copyCursor(cursor, row)
		at := place(cursor)
		met[at]++
		if met[at] <= s.given[at] {
			return nil
		}
		s.given[at]++
		return s.give(row)
	}
	if end != nil {
		window.walks = s.size
	}
	took, err := s.run(ctx, window)
	if err != nil {
		return false, err
	}
	for at := range met {
		delete(s.given, at)
	}
	s.cursor = end
	s.windowsLeft--
	// A page would give again what a window that did not finish has given.
	if s.unique && s.windowsLeft <= 0 && len(s.given) == 0 {
		s.window = false
	}
	s.resize(tookToEnd + took)
	return end == nil, nil
}

// windowEnd returns the place of the next window's last row, or nil if the table ends before it.
func (s *scanner) windowEnd(ctx context.Context, after string) (end [][]byte, took time.Duration, err error) {
	cursors := each(s.order, func(c dialect.Column) string { return c.Cursor })
	statement := s.inOrder(selection(cursors, s.table.From, after, s.inRange, s.notNull), 1, s.size-1)
	took, err = s.run(ctx, chunk{statement: statement, each: func(row [][]byte) error {
		end = cloneRow(row)
		return nil
	}})
	if end != nil && place(end) == place(s.cursor) {
		return nil, 0, errStuck
	}
	return end, took, err
}

// copyCursor puts a row's place in a cursor, whose memory it uses again.
func (s *scanner) copyCursor(cursor, row [][]byte) [][]byte {
	if cursor == nil {
		cursor = make([][]byte, len(s.order))
	}
	for i, at := range s.cursorAt {
		cursor[i] = append(cursor[i][:0], row[at]...)
	}
	return cursor
}

// place returns a cursor as a string that no other cursor has.
func place(cursor [][]byte) string { return fmt.Sprintf("%q", cursor) }

func (s *scanner) inOrder(statement string, rows, skipped int) string {
	return s.db.conn.Limit(statement+" ORDER BY "+dialect.Operands(s.order), rows, skipped)
}

// beyond compares the order's columns with a cursor, if there is one. The operator is < or >, and
// final is the same or allows equality too.
func (s *scanner) beyond(cursor [][]byte, operator, final string) (string, error) {
	if len(cursor) == 0 {
		return "", nil
	}
	literals := make([]string, len(cursor))
	for i, c := range s.order {
		var ok bool
		literals[i], ok = c.CursorLiteral(string(cursor[i]))
		if !ok {
			return "", fmt.Errorf("a value of %q cannot be written in SQL; name other key columns", c.Name)
		}
	}
	return s.db.conn.Beyond(s.order, literals, operator, final), nil
}
