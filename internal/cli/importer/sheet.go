package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// headLines is how far down a header is looked for.
const headLines = 100

var (
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([[:punct:]\t ])"?[,;\t]*$`)
	// ruleLine is the ruling of psql, mysql, sqlcmd and Markdown, or a code fence.
	ruleLine = regexp.MustCompile("^([-+=|:,; \t]*(--|==)[-+=|:,; \t]*|```\\w*)$")
)

var errRuledSpaces = errors.New("in a ruled table, a key's own spaces cannot be told from those that align it: " +
	"export it as CSV, or leave out --keep-spaces")

// layout is where a table lies in delimited text.
type layout struct {
	separator byte
	header    row   // its line is 0 if the names are not from the file
	titles    []row // what stands above the header
}

// sheet is delimited text, as a person or a spreadsheet saved it.
type sheet struct {
	lines      *lineReader
	head       []line
	separators string // those that it may use, the likeliest first
	warn       func(line int, text string)
	keepSpaces bool
	// isData, if set, knows rows of data that begin like a footer.
	isData func(row) bool
}

func openSheet(in input, warn func(int, string)) (*sheet, error) {
	s := &sheet{lines: newLineReader(in), separators: ",\t;|", warn: warn}
	if first := s.lines.peek(1); len(first) > 0 {
		if match := separatorLine.FindStringSubmatch(first[0].text); match != nil {
			s.separators = match[1]
			s.lines.next()
		}
	}
	s.head = s.lines.peek(headLines)
	return s, s.lines.err()
}

// preview splits the first lines, each by itself, so that a quote in a title spoils nothing.
func (s *sheet) preview(separator byte) []row {
	var rows []row
	for _, l := range s.head {
		cells, err := splitRow(nil, l, separator, noMoreLines)
		if err != nil {
			cells = []cell{{text: l.text}}
		}
		if !ruleLine.MatchString(trim(l.text)) {
			rows = append(rows, row{l.number, cells})
		}
	}
	return rows
}

// findHeader looks for the first row that holds all the names, and for the separator that cuts it finest.
func (s *sheet) findHeader(names []string) (best layout, found bool) {
	for _, separator := range []byte(s.separators) {
		rows := s.preview(separator)
		i := slices.IndexFunc(rows, func(r row) bool { return countNames(r, names) == len(names) })
		if i < 0 {
			continue
		}
		if !found || cmp.Or(best.header.line-rows[i].line, len(rows[i].cells)-len(best.header.cells)) > 0 {
			best, found = layout{separator, rows[i], rows[:i]}, true
		}
	}
	return best, found
}

func countNames(r row, names []string) (n int) {
	for _, name := range names {
		folded := fold(name)
		if slices.ContainsFunc(r.cells, func(c cell) bool { return c.text != "" && fold(c.text) == folded }) {
			n++
		}
	}
	return n
}

// read calls each for every row of data, with at least as many cells as the header is wide.
// The cells are valid only during the call.
func (s *sheet) read(at layout, each func(row) error) error {
	if titles := slices.DeleteFunc(slices.Clone(at.titles), row.isBlank); len(titles) > 0 {
		s.warn(titles[0].line, fmt.Sprintf("skipped %s and all else above the header on line %d",
			quote(titles[0].first().text), at.header.line))
	}
	b := body{header: at.header.texts(), width: at.header.width(), each: each, warn: s.warn, isData: s.isData}
	var cells []cell
	ruled := false
	var quotedInRuled observation
	for l, ok := s.lines.next(); ok; l, ok = s.lines.next() {
		isRule := b.count == 0 && ruleLine.MatchString(trim(l.text))
		ruled = ruled || isRule && !strings.Contains(l.text, "`")
		if ruled && s.keepSpaces {
			return atLine(l.number, errRuledSpaces)
		}
		if l.number <= at.header.line || isRule {
			continue
		}
		var err error
		cells, err = splitRow(cells[:0], l, at.separator, s.lines.next)
		if err != nil {
			return cmp.Or(s.lines.err(), atLine(l.number, err))
		}
		for i, c := range cells {
			switch {
			case ruled: // Its spaces only align the columns.
				cells[i].untrimmed = ""
				if c.quoted {
					quotedInRuled.see(l.number, c.text)
				}
			case s.keepSpaces && c.untrimmed != "":
				cells[i] = cell{text: c.untrimmed}
			}
		}
		if err := b.add(row{l.number, cells}); err != nil {
			return err
		}
	}
	if err := s.lines.err(); err != nil {
		return err
	}
	if quotedInRuled.line > 0 { // psql and mysql add no quotes of their own there.
		s.warn(quotedInRuled.line,
			quote(quotedInRuled.text)+" is read without its quotes: if they belong to the key, export the file as CSV or JSON")
	}
	b.explainFooters()
	return nil
}
