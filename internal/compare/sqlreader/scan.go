package sqlreader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
)

const (
	minChunkRows = 1_000
	maxChunkRows = 50_000
	chunkTime    = 250 * time.Millisecond
	// searchTime is how long a page may search for rows that meet a condition.
	searchTime = 4 * chunkTime
	// firstDetour is how many windows follow the first page that takes longer.
	firstDetour = 4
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
	order []column
	// cursorAt has the place in a selected row of each cursor of the order.
	cursorAt []int
	// notNull leaves out the rows that have no place in the order.
	notNull        string
	unique, window bool
	size           int
	// detour is the number of windows after the last slow page, and windowsLeft counts them down.
	detour, windowsLeft int
	// cursor is the place up to which every row has been given. It is nil at the start.
	cursor [][]byte
	// given counts by their places the rows that were given of windows that did not finish.
	given map[string]int
}

func (p *pass) scan(ctx context.Context, where string) error {
	s := &scanner{pass: p, where: where, given: map[string]int{}, size: min(minChunkRows, p.db.options.MaxChunkRows)}
	s.chooseOrder()
	var notNull []string
	for _, c := range s.order {
		if !slices.Contains(s.selected, c.cursor) {
			s.selected = append(s.selected, c.cursor)
		}
		s.cursorAt = append(s.cursorAt, slices.Index(s.selected, c.cursor))
		if c.nullable {
			notNull = append(notNull, c.operand+" IS NOT NULL")
		}
	}
	if s.notNull = strings.Join(notNull, " AND "); s.notNull != "" {
		if err := s.repeat(ctx, s.readNull); err != nil {
			return err
		}
	}
	return s.repeat(ctx, func(ctx context.Context) (bool, error) {
		if s.window {
			return s.readWindow(ctx)
		}
		return s.readPage(ctx)
	})
}

// chooseOrder prefers the comparison's key, since in any other order an update could move a row
// past the cursor, to be given twice or not at all.
func (s *scanner) chooseOrder() {
	key := slices.Sorted(slices.Values(names(s.key)))
	ordered := slices.DeleteFunc(slices.Clone(s.table.unique), func(i index) bool { return i.unordered })
	at := slices.IndexFunc(ordered, func(i index) bool { return slices.Equal(key, slices.Sorted(slices.Values(names(i.columns)))) })
	if at < 0 {
		at = slices.IndexFunc(ordered, index.coversEveryRow)
	}
	if at >= 0 {
		s.order, s.unique = ordered[at].columns, true
		return
	}
	s.order, s.window, s.size = s.key, true, s.db.options.MaxChunkRows
	s.warnOnce(fmt.Sprintf("%s in %s has no unique index that gives its rows in order; without a plain index on %s, each chunk scans the whole table",
		s.description, s.db, strings.Join(names(s.key), ", ")))
}

// repeat reads chunks until one is the last.
func (s *scanner) repeat(ctx context.Context, read func(context.Context) (last bool, err error)) error {
	for {
		if err := s.pace(ctx); err != nil {
			return err
		}
		last, err := read(ctx)
		if err == nil || s.emitted > 0 {
			s.retry.reset()
		}
		if failureOf(err) == timedOut {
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
	if s.size = max(1, s.size/2); !s.window && s.where != "" {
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

// readNull gives one row with a NULL in the order, if there is any. One is enough to refuse the key.
func (s *scanner) readNull(ctx context.Context) (last bool, err error) {
	err = s.db.query(ctx, s.selection(s.selected, "NOT ("+s.notNull+")", s.where)+" LIMIT 1", s.give)
	return err == nil || s.emitted > 0, err
}

func (s *scanner) readPage(ctx context.Context) (last bool, err error) {
	after, err := s.beyond(s.cursor, ">", ">")
	if err != nil {
		return false, err
	}
	start, from, timeout := s.db.options.Now(), place(s.cursor), s.db.options.StatementTimeout
	if s.where != "" {
		timeout = min(timeout, searchTime)
	}
	err = s.db.queryWithin(ctx, timeout, s.selection(s.selected, after, s.notNull, s.where)+s.orderBy(s.size), func(row [][]byte) error {
		s.cursor = s.copyCursor(s.cursor, row)
		return s.give(row)
	})
	switch {
	case err != nil:
		return false, err
	case s.emitted < s.size:
		return true, nil
	case place(s.cursor) == from:
		return false, errStuck
	}
	s.resize(s.db.options.Now().Sub(start))
	return false, nil
}

var errStuck = errors.New("the database does not compare the key as it orders it; name other key columns")

func (s *scanner) readWindow(ctx context.Context) (last bool, err error) {
	after, err := s.beyond(s.cursor, ">", ">")
	if err != nil {
		return false, err
	}
	start := s.db.options.Now()
	end, err := s.windowEnd(ctx, after)
	if err != nil {
		return false, err
	}
	upTo, err := s.beyond(end, "<", "<=")
	if err != nil {
		return false, err
	}
	took := s.db.options.Now().Sub(start)
	if err := s.pace(ctx); err != nil {
		return false, err
	}
	start = s.db.options.Now()
	met := map[string]int{}
	var cursor [][]byte
	err = s.db.query(ctx, s.selection(s.selected, after, upTo, s.notNull, s.where), func(row [][]byte) error {
		cursor = s.copyCursor(cursor, row)
		at := place(cursor)
		if met[at]++; met[at] <= s.given[at] {
			return nil
		}
		s.given[at]++
		return s.give(row)
	})
	if err != nil {
		return false, err
	}
	for at := range met {
		delete(s.given, at)
	}
	if s.cursor = end; end != nil {
		s.walked = s.size
	}
	// A page would give again what a window that did not finish has given.
	if s.windowsLeft--; s.unique && s.windowsLeft <= 0 && len(s.given) == 0 {
		s.window = false
	}
	s.resize(took + s.db.options.Now().Sub(start))
	return end == nil, nil
}

// windowEnd returns the place of the next window's last row, or nil if the table ends before it.
func (s *scanner) windowEnd(ctx context.Context, after string) (end [][]byte, err error) {
	statement := s.selection(each(s.order, func(c column) string { return c.cursor }), after, s.notNull)
	err = s.db.query(ctx, fmt.Sprintf("%s%s OFFSET %d", statement, s.orderBy(1), s.size-1), func(row [][]byte) error {
		for _, value := range row {
			end = append(end, slices.Clone(value))
		}
		return nil
	})
	if end != nil && place(end) == place(s.cursor) {
		return nil, errStuck
	}
	return end, err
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

func (s *scanner) operands() string {
	return strings.Join(each(s.order, func(c column) string { return c.operand }), ", ")
}

func (s *scanner) orderBy(limit int) string {
	return fmt.Sprintf(" ORDER BY %s LIMIT %d", s.operands(), limit)
}

// beyond compares the order's columns with a cursor, if there is one. The operator is < or >, and
// final is the same or allows equality too.
func (s *scanner) beyond(cursor [][]byte, operator, final string) (string, error) {
	if cursor == nil {
		return "", nil
	}
	literals := make([]string, len(cursor))
	for i, c := range s.order {
		var ok bool
		if literals[i], ok = c.cursorLiteral(string(cursor[i])); !ok {
			return "", fmt.Errorf("a value of %q cannot be written in SQL; name other key columns", c.Name)
		}
	}
	if s.db.Engine() != compare.MySQL {
		return fmt.Sprintf("(%s) %s (%s)", s.operands(), final, strings.Join(literals, ", ")), nil
	}
	return mysqlBeyond(s.order, literals, operator, final), nil
}
