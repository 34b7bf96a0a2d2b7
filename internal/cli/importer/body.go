package importer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxFooters = 8

var (
	countFooter = regexp.MustCompile(`(?i)^\(?(\d+) rows?(\)| affected\)?| selected\.?| in set.*)$`)
	totalFooter = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum)(:.*| \d+| rows.*)?$`)
)

// body tells rows of data from empty rows, repeated headers and footers.
type body struct {
	header  []string
	width   int
	each    func(row) error
	warn    func(line int, text string)
	isData  func(row) bool // may be nil
	count   int
	footers []row // held back: they are data after all if data follows them
}

func (b *body) add(r row) error {
	switch {
	case r.isBlank() && (b.width > 1 || !r.cells[0].quoted): // in one column, "" is the empty string
		return nil
	case b.isHeader(r):
		return atLine(r.line, b.skipHeader(r))
	case isFooter(r.first()) && len(b.footers) < maxFooters && (b.isData == nil || !b.isData(r)):
		b.footers = append(b.footers, row{r.line, slices.Clone(r.cells)})
		return nil
	}
	for _, held := range b.footers {
		if countFooter.MatchString(held.first().text) {
			return atLine(held.line, errors.New("more rows follow this footer: remove it, or split the file"))
		}
		if err := b.emit(held); err != nil {
			return err
		}
	}
	b.footers = nil
	return b.emit(r)
}

// isHeader holds for the header's names in any order, as in files that were joined.
func (b *body) isHeader(r row) bool {
	return r.width() == b.width && !slices.ContainsFunc(r.cells[:b.width], func(c cell) bool {
		return !slices.Contains(b.header, trim(c.text))
	})
}

func (b *body) skipHeader(r row) error {
	if !slices.Equal(r.texts()[:b.width], b.header[:b.width]) {
		return errors.New("the header comes again with its columns in another order: give them one order, or split the file")
	}
	if b.width == 1 {
		b.warn(r.line,
			fmt.Sprintf("skipped %s as a repeat of the header: if it is a key, use JSON Lines", quote(b.header[0])))
	}
	return nil
}

func isFooter(c cell) bool {
	// Such characters in a single word spare most keys the regular expressions.
	if c.quoted || strings.ContainsAny(c.text, "_0123456789") && !strings.Contains(c.text, " ") {
		return false
	}
	return totalFooter.MatchString(c.text) || countFooter.MatchString(c.text) || ruleLine.MatchString(c.text)
}

func (b *body) emit(r row) error {
	b.count++
	switch {
	case len(r.cells) < b.width:
		return atLine(r.line,
			fmt.Errorf(
				"the row that begins %s has %d of %d columns: complete or remove it, or export the file again if it is cut short",
				quote(r.cells[0].text), len(r.cells), b.width))
	case r.width() > max(b.width, len(b.header)):
		return atLine(r.line, fmt.Errorf("the row %s has %d columns, not %d: "+
			"put quotes around a value that holds the separator, and write numbers without separators",
			quoteAll(r.texts()), r.width(), b.width))
	}
	return atLine(r.line, b.each(r))
}

func (b *body) explainFooters() {
	for _, r := range b.footers {
		text := r.first().text
		if match := countFooter.FindStringSubmatch(text); match != nil && match[1] != strconv.Itoa(b.count) {
			b.warn(r.line, fmt.Sprintf("the footer says %s, but the file has %d: check that it is whole", quote(text), b.count))
		} else if totalFooter.MatchString(text) {
			b.warn(r.line, fmt.Sprintf("skipped %s as a row of totals: put it in quotes if it is a key", quote(text)))
		}
	}
}
