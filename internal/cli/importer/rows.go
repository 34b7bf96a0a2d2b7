package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// cell is a field of delimited text. encoding/csv does not tell whether a field was quoted,
// and that is what parts data from stray spaces, and "NULL" from NULL.
type cell struct {
	text   string
	quoted bool
	// untrimmed is the cell as written, if it has no quotes and text lacks the spaces around it.
	untrimmed string
}

// row is a record of delimited text.
type row struct {
	line  int
	cells []cell
}

func (r row) texts() []string {
	texts := make([]string, len(r.cells))
	for i, c := range r.cells {
		texts[i] = trim(c.text)
	}
	return texts
}

// filled returns the texts that are not empty.
func (r row) filled() []string {
	return slices.DeleteFunc(r.texts(), func(s string) bool { return s == "" })
}

// width counts the cells up to the last that is not empty.
func (r row) width() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1].text == "" {
		n--
	}
	return n
}

// first returns the first cell that is not empty.
func (r row) first() cell {
	for _, c := range r.cells {
		if c.text != "" {
			return c
		}
	}
	return cell{}
}

func (r row) isBlank() bool { return r.width() == 0 }

var (
	errOpenQuote = errors.New("a quote is never closed: the file may be cut short, so export it again")
	errWideRow   = fmt.Errorf("there are over %d columns: put each key on a line of its own", maxColumns)
)

// noMoreLines is for splitRow, where a record must end with its line.
func noMoreLines() (line, bool) { return line{}, false }

// splitRow cuts a line into cells, which it appends. It calls more for the next line of a quoted cell.
func splitRow(cells []cell, l line, separator byte, more func() (line, bool)) ([]cell, error) {
	s := splitter{rest: l.text, end: l.end, separator: separator, more: more}
	for range maxColumns {
		c, err := s.cell()
		if err != nil {
			return nil, err
		}
		cells = append(cells, c)
		if s.rest == "" {
			return cells, nil
		}
		s.rest = s.rest[1:]
	}
	return nil, errWideRow
}

type splitter struct {
	rest, end string // of the current line
	separator byte
	more      func() (line, bool)
	extra     int // bytes in the lines after the first
}

// cell reads up to the next separator.
func (s *splitter) cell() (cell, error) {
	start := s.rest
	text := s.bare()
	if !strings.HasPrefix(text, `"`) {
		c := cell{text: text}
		if written := start[:len(start)-len(s.rest)]; len(written) > len(text) {
			c.untrimmed = written
		}
		return unwrapFormula(c), nil
	}
	s.rest = start[strings.IndexByte(start, '"')+1:]
	text, err := s.quoted()
	if err != nil {
		return cell{}, err
	}
	if stray := s.bare(); stray != "" {
		return cell{}, fmt.Errorf(`%s follows a closing quote: inside quotes, write a quote as ""`, quote(stray))
	}
	return unwrapFormula(cell{text: text, quoted: true}), nil
}

func (s *splitter) bare() string {
	n := strings.IndexByte(s.rest, s.separator)
	if n < 0 {
		n = len(s.rest)
	}
	text := s.rest[:n]
	s.rest = s.rest[n:]
	return trim(text)
}

// quoted reads past the closing quote.
func (s *splitter) quoted() (string, error) {
	var text strings.Builder
	text.Grow(min(len(s.rest), 64))
	for {
		before, after, found := strings.Cut(s.rest, `"`)
		text.WriteString(before)
		if !found {
			text.WriteString(s.end)
			if err := s.nextLine(); err != nil {
				return "", err
			}
			continue
		}
		s.rest, found = strings.CutPrefix(after, `"`)
		if !found {
			return text.String(), nil
		}
		text.WriteByte('"')
	}
}

func (s *splitter) nextLine() error {
	l, ok := s.more()
	if !ok {
		return errOpenQuote
	}
	s.extra += len(l.text) + len(l.end)
	if s.extra > maxLineBytes {
		return errLongLine
	}
	s.rest, s.end = l.text, l.end
	return nil
}

// unwrapFormula reads ="007", which exports write to keep a spreadsheet from dropping the zeros.
func unwrapFormula(c cell) cell {
	if inner, ok := strings.CutPrefix(c.text, `="`); ok {
		if text, after, closed := strings.Cut(inner, `"`); closed && after == "" {
			return cell{text: text, quoted: true}
		}
	}
	return c
}
