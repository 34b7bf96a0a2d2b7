package importer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	identifier = regexp.MustCompile(`^[\pL_][\pL\pM\pN_$#]*$`)
	// words could be a column's name, though perhaps as a person would write it.
	words = regexp.MustCompile(`^[\pL_][\pL\pM\pN_$# -]*$`)
	// keyName is a name that hardly any key resembles.
	keyName = regexp.MustCompile(`(^|[_ ])(?i:id|key|pk|uuid|guid|code|sku|name|email|no|number)s?$|\p{Ll}(Id|ID|Key)$`)
	hexKey  = regexp.MustCompile(`^[[:xdigit:]-]{16,}$`)
	letters = regexp.MustCompile(`\pL+`)
	digits  = regexp.MustCompile(`\d+`)
)

// keyLayout finds the table in a key file.
func (s *sheet) keyLayout(columns []string) (layout, error) {
	if len(columns) == 0 {
		return s.guessHeader()
	}
	at, found := s.findHeader(columns)
	if !found {
		return s.withoutHeader(columns)
	}
	return at, checkTitles(at)
}

// guessSeparator returns the separator that cuts the most rows alike, and how many cells they fill.
func (s *sheet) guessSeparator(candidates string) (separator byte, width int) {
	separator, width = candidates[0], 1
	most := 0
	for _, candidate := range []byte(candidates) {
		rowsOfWidth := map[int]int{}
		for _, r := range s.preview(candidate) {
			n := len(r.filled())
			if n == 0 || len(r.cells) == 1 {
				continue
			}
			rowsOfWidth[n]++
			if rowsOfWidth[n] > most || rowsOfWidth[n] == most && n > width {
				separator, width, most = candidate, n, rowsOfWidth[n]
			}
		}
	}
	return separator, width
}

// guessHeader takes the first row that is as wide as the data and reads as names.
func (s *sheet) guessHeader() (layout, error) {
	separator, width := s.guessSeparator(s.separators)
	rows := s.preview(separator)
	i := headerIndex(rows, width)
	if i < 0 || !namesKey(rows[i]) && isOneColumn(rows) { // perhaps one column, whose values or title hold a separator
		separator = s.separators[0]
		rows = s.preview(separator)
		i = headerIndex(rows, 1)
		if i < 0 || slices.ContainsFunc(rows[:i], isLoneData(rows)) {
			return layout{}, errNoHeader(rows)
		}
	}
	at := layout{separator, rows[i], rows[:i]}
	if err := checkTitles(at); err != nil {
		return at, errNoHeader(rows)
	}
	if rival, found := findRival(rows, i); found {
		return at,
			atLine(rival.line, fmt.Errorf("either %s or line %d could be the header: name the key columns with --key-columns",
				quoteAll(rival.filled()), at.header.line))
	}
	return at, s.checkGuess(at.header, rows[i+1:])
}

// isOneColumn holds for a lone name with rows right below it, of which some have no separator. A key
// such as a|b among those must not be taken for a header.
func isOneColumn(rows []row) bool {
	isLone := func(r row) bool { return len(r.cells) == 1 && !r.isBlank() && !isFooter(r.first()) }
	if len(rows) < 2 || !isLone(rows[0]) || !allMatch(identifier, rows[0]) {
		return false
	}
	if end := slices.IndexFunc(rows, row.isBlank); end >= 0 {
		rows = rows[:end]
	}
	return slices.ContainsFunc(rows[1:], isLone)
}

// isLoneData tells rows that cannot be a title, because no empty row follows.
func isLoneData(rows []row) func(row) bool {
	return func(r row) bool {
		return len(r.filled()) > 1 && !slices.ContainsFunc(rows, func(b row) bool { return b.line > r.line && b.isBlank() })
	}
}

// headerIndex takes the first row of words, unless a row below an empty one is more like a header.
func headerIndex(rows []row, width int) int {
	first := slices.IndexFunc(rows, func(r row) bool { return len(r.filled()) >= width && allMatch(words, r) })
	if first < 0 || allMatch(identifier, rows[first]) && namesKey(rows[first]) {
		return first
	}
	for i := first + 1; i < min(len(rows), first+10); i++ {
		better := allMatch(identifier, rows[i]) &&
			(namesKey(rows[i]) || !namesKey(rows[first]) && !allMatch(identifier, rows[first]))
		if better && rows[i-1].isBlank() && len(rows[i].filled()) >= width {
			return i
		}
	}
	return first
}

func allMatch(pattern *regexp.Regexp, r row) bool {
	filled := r.filled()
	return len(filled) > 0 && !slices.ContainsFunc(filled, func(s string) bool { return !pattern.MatchString(s) })
}

func errNoHeader(rows []row) error {
	const fix = "add a header, or name the columns with --key-columns"
	i := slices.IndexFunc(rows, func(r row) bool { return !r.isBlank() })
	if i < 0 {
		return errors.New("the file has no header and no keys: check the command that wrote it")
	}
	return atLine(rows[i].line,
		fmt.Errorf("%s is not a header that names the key columns: %s", quoteAll(rows[i].filled()), fix))
}

// checkTitles refuses to skip what may be keys: rows as wide as the header, with no empty row below them.
func checkTitles(at layout) error {
	for _, r := range slices.Backward(at.titles) {
		if r.isBlank() {
			break
		}
		if filled := r.filled(); len(filled) >= len(at.header.filled()) && !strings.Contains(filled[0], " ") {
			return atLine(r.line,
				fmt.Errorf("%s stands above the header on line %d and may be a key: remove it, or move the header up",
					quoteAll(filled), at.header.line))
		}
	}
	return nil
}

// findRival returns another row that could as well be the header at i.
func findRival(rows []row, i int) (row, bool) {
	if namesKey(rows[i]) {
		return row{}, false
	}
	for j := max(i-1, 0); j < len(rows); j++ {
		r := rows[j]
		if !allMatch(identifier, r) || slices.Equal(r.texts(), rows[i].texts()) {
			continue
		}
		startsBlock := j > i && rows[j-1].isBlank()
		if namesKey(r) && (startsBlock || j <= i+1) || startsBlock && standsOut(r, rows[j+1:]) {
			return r, true
		}
	}
	return row{}, false
}

// checkGuess makes sure that the header is no key.
func (s *sheet) checkGuess(header row, below []row) error {
	likeData := !namesKey(header) && len(below) > 0 && !standsOut(header, below)
	sameCode := func(r row) bool { return digits.MatchString(shape(r)) && shape(r) == shape(header) }
	switch {
	case likeData && (slices.ContainsFunc(below, sameCode) || slices.ContainsFunc(header.filled(), hexKey.MatchString)):
		return errNoHeader([]row{header})
	case likeData || !allMatch(identifier, header):
		s.warn(header.line, fmt.Sprintf("took %s for the names of the key columns: if they are not, give --key-columns",
			quoteAll(header.filled())))
	}
	return nil
}

func namesKey(r row) bool { return slices.ContainsFunc(r.filled(), keyName.MatchString) }

// shape makes "AB-12" and "C-345" the same.
func shape(r row) string {
	return digits.ReplaceAllString(letters.ReplaceAllString(strings.Join(r.texts(), ","), "a"), "0")
}

// standsOut holds if r has a word above a column of integers, or a word without digits above values with them.
func standsOut(r row, below []row) bool {
	below = slices.DeleteFunc(slices.Clone(below), func(b row) bool { return b.isBlank() || isFooter(b.first()) })
	for i, c := range r.cells {
		alike := func(b row) bool {
			return i >= len(b.cells) ||
				!isDigits(b.cells[i].text) && (digits.MatchString(c.text) || !digits.MatchString(b.cells[i].text))
		}
		if len(below) > 0 && words.MatchString(c.text) && !slices.ContainsFunc(below, alike) {
			return true
		}
	}
	return false
}

// withoutHeader lays out a file whose every row is a key, unless its first row seems to be something else.
func (s *sheet) withoutHeader(columns []string) (layout, error) {
	separator, _ := s.guessSeparator(s.separators)
	rows := slices.DeleteFunc(s.preview(separator), row.isBlank)
	if len(rows) == 0 {
		return layout{}, errNoHeader(nil)
	}
	if err := checkFirstKey(rows, columns); err != nil {
		return layout{}, err
	}
	if first := rows[0]; len(columns) > 1 || allMatch(words, first) && !digits.MatchString(shape(first)) {
		s.warn(first.line,
			fmt.Sprintf("found no header, so read %s as a key of %s", quoteAll(first.texts()), quoteAll(columns)))
	}
	if separator == '|' && len(columns) == 1 { // as in the key auth0|123
		separator = s.separators[0]
	}
	at := layout{separator: separator}
	for _, name := range columns {
		at.header.cells = append(at.header.cells, cell{text: name})
	}
	return at, nil
}

func checkFirstKey(rows []row, columns []string) error {
	first := rows[0]
	if countNames(first, columns) > 0 || namesKey(first) || standsOut(first, rows[1:]) {
		return atLine(first.line,
			fmt.Errorf("%s looks like a header or a title, but no line names %s: check --key-columns, or add a header above it",
				quoteAll(first.filled()), quoteAll(columns)))
	}
	return nil
}
