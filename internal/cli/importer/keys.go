package importer

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
)

var (
	jsonLine = regexp.MustCompile(`^\s*[{\[]\s*("[^"]*"\s*[:,]|\{|$)`)

	errNoKeys        = errors.New("the file holds no keys: check the query that wrote it")
	errTextAboveJSON = errors.New("JSON follows other text: remove what stands above it")
	errNoObject      = errors.New(
		`a key must be an object such as {"id": 7}, or a bare value with one name in --key-columns`)
)

// Keys reads a key file: delimited text, one key a line, JSON Lines or a JSON array.
// The report has one table, which has no name and at least one key.
func Keys(r io.Reader, options Options) (Report, error) {
	return collect(r, options, errEmpty, func(c *collector, in input) error {
		c.reformatted = reformattedInteger
		if err := in.checkFormat(nil); err != nil {
			return err
		}
		read := readKeySheet
		if in.isJSON() {
			read = readKeyJSON
		}
		if err := read(c, in); err != nil {
			return err
		}
		if c.failedKeys.keys == 0 {
			return errNoKeys
		}
		warnOfExtraColumns(c)
		return nil
	})
}

// warnOfExtraColumns speaks up for "id, note": a stale note in the filter would select no row.
func warnOfExtraColumns(c *collector) {
	names := c.tables[0].names
	last := names[len(names)-1]
	if len(c.KeyColumns) == 0 && slices.ContainsFunc(names, keyName.MatchString) && !keyName.MatchString(last) {
		c.warn(noLine, fmt.Sprintf("a row is repaired only if all of %s match: if %s is no key, choose with --key-columns",
			quoteAll(names), quote(last)))
	}
}

func readKeyJSON(c *collector, in input) error {
	if c.KeepSpaces {
		c.warn(noLine, "--keep-spaces has no effect here: JSON always keeps them")
	}
	r := streamJSON(in)
	var o object
	readKey := func() error {
		if err := readKeyObject(r, &o, c.KeyColumns); err != nil {
			return err
		}
		_, err := c.addObject("", r.line(), &o, toRepair)
		return err
	}
	return r.values(func() error {
		if r.PeekKind() != '[' {
			return readKey()
		}
		if o.bare {
			return errNoObject // rows written as arrays: their cells are not keys each
		}
		if _, err := r.ReadToken(); err != nil {
			return err
		}
		return r.items(readKey)
	})
}

func readKeyObject(r *jsonReader, o *object, columns []string) error {
	if kind := r.PeekKind(); kind != '{' && kind != '[' && len(columns) == 1 {
		f, err := r.field()
		o.names, o.fields, o.bare = append(o.names[:0], columns[0]), append(o.fields[:0], f), true
		return err
	}
	if err := r.enter('{', errNoObject); err != nil {
		return err
	}
	if err := o.read(r); err != nil || len(o.names) > 0 {
		return err
	}
	return errNoObject
}

func readKeySheet(c *collector, in input) error {
	s, err := openSheet(in, c.warn)
	if err != nil {
		return err
	}
	s.keepSpaces = c.KeepSpaces
	if err := checkNoJSON(s.head); err != nil {
		return err
	}
	at, err := s.keyLayout(c.KeyColumns)
	if err != nil {
		return err
	}
	keys, err := newKeyRows(c, at.header)
	if err != nil {
		return atLine(at.header.line, err)
	}
	if err := s.read(at, keys.add); err != nil {
		return err
	}
	for i := range keys.checks {
		keys.checks[i].conclude(c.warn)
	}
	return nil
}

// checkNoJSON keeps JSON below a comment or a log line from being read as text keys.
func checkNoJSON(head []line) error {
	for _, l := range head {
		if jsonLine.MatchString(l.text) {
			return atLine(l.number, errTextAboveJSON)
		}
		if strings.Count(l.text, `"`)%2 == 1 {
			break // a quoted cell goes on, and may well hold JSON
		}
	}
	return nil
}

// keyRows turns a sheet's rows into keys.
type keyRows struct {
	collector *collector
	set       *keySet
	header    []string
	positions []int
	checks    []cellCheck
	key       []events.Value
}

func newKeyRows(c *collector, header row) (*keyRows, error) {
	columns := c.KeyColumns
	if len(columns) == 0 {
		columns = header.filled()
	}
	set, err := c.addTable("", columns)
	if err != nil {
		return nil, err
	}
	k := &keyRows{
		collector: c, set: set, header: header.texts(), positions: make([]int, len(columns)),
		key: make([]events.Value, len(columns)),
	}
	for i := range set.columns {
		k.checks = append(k.checks, cellCheck{column: &set.columns[i]})
	}
	return k, findNames(k.positions, k.header, columns)
}

func (k *keyRows) add(r row) (err error) {
	for i, name := range k.header {
		if name == "" && len(k.collector.KeyColumns) == 0 && i < len(r.cells) && r.cells[i].text != "" {
			return fmt.Errorf("%s is in column %d, which has no name: name it, or choose the keys with --key-columns",
				quote(r.cells[i].text), i+1)
		}
	}
	for i, position := range k.positions {
		k.key[i], err = k.checks[i].value(r.line, r.cells[position])
		if err != nil {
			return err
		}
	}
	_, err = k.collector.add(k.set, r.line, k.key, toRepair)
	return err
}
