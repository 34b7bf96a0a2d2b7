package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
)

const rerunReladiff = "run reladiff again as `COLUMNS=1000000 reladiff --json ...`, without --stats"

var (
	errEmptyReladiff = errors.New(
		"the input is empty, which proves nothing: reladiff also prints nothing when a table does not exist; " +
			"if the tables do match, there is nothing to repair")
	errNotReladiff = errors.New(`this is not a row such as ["-", ["7"]]: ` + rerunReladiff)
)

// Reladiff reads the output of reladiff --json, run with the source as its first table.
// That output has no names, so options.KeyColumns must list the key columns in reladiff's order.
func Reladiff(r io.Reader, options Options) (Report, error) {
	return collect(r, options, errEmptyReladiff, func(c *collector, in input) error {
		if err := in.checkFormat(errIsReladiff); err != nil {
			return err
		}
		if len(options.KeyColumns) == 0 {
			return errors.New(
				"reladiff's output names no columns: give --key-columns, in the order of reladiff's own --key-columns")
		}
		set, err := c.addTable("", c.KeyColumns)
		if err != nil {
			return err
		}
		d := reladiffReader{collector: c, set: set}
		if err := d.read(newLineReader(in)); err != nil || c.failedKeys.keys > 0 {
			return err
		}
		return errEmptyReladiff
	})
}

type reladiffReader struct {
	collector *collector
	set       *keySet
	json      jsonReader
	key       []events.Value
}

func (d *reladiffReader) read(lines *lineReader) error {
	for first, ok := lines.next(); ok; first, ok = lines.next() {
		if trim(first.text) == "" {
			continue
		}
		row, err := unwrap(first, lines)
		if err == nil {
			err = d.add(first.number, row)
		}
		if err != nil {
			return cmp.Or(lines.err(), atLine(first.number, explainJSON(err)))
		}
	}
	return lines.err()
}

// reladiffRow is a row whose lines were joined again.
type reladiffRow struct {
	text  []byte
	wraps []int64 // offsets of the joints inside strings, where spaces may have been lost

	depth int
	stringTracker
}

// unwrap joins lines until the brackets close.
func unwrap(first line, lines *lineReader) (reladiffRow, error) {
	var row reladiffRow
	text := strings.TrimLeftFunc(first.text, isSpace)
	if !strings.HasPrefix(text, "[") {
		return row, fmt.Errorf("%s: %w", quote(text), errNotReladiff)
	}
	for row.extend(text); row.depth > 0; row.extend(text) {
		next, ok := lines.next()
		switch {
		case !ok || reladiffStart.MatchString(next.text):
			return row, io.ErrUnexpectedEOF
		case len(row.text)+len(row.wraps) > maxLineBytes:
			return row, errLongLine
		case row.inString:
			row.wraps = append(row.wraps, int64(len(row.text)))
		}
		text = next.text
	}
	return row, nil
}

func (r *reladiffRow) extend(text string) {
	r.text = append(r.text, text...)
	for _, b := range []byte(text) {
		r.pass(b)
		switch {
		case r.inString:
		case b == '[':
			r.depth++
		case b == ']':
			r.depth--
		}
	}
}

func (d *reladiffReader) add(line int, row reladiffRow) error {
	r, text := &d.json, trim(string(row.text))
	r.restart(text)
	seen, err := d.readSign()
	if err != nil {
		return err
	}
	if err := d.readKey(row.wraps); err != nil {
		return err
	}
	if err := r.items(r.SkipValue); err != nil {
		return err
	}
	if err := r.enter(']', errNotReladiff); err != nil || r.InputOffset() != int64(len(text)) {
		return cmp.Or(err, errNotReladiff)
	}
	_, err = d.collector.add(d.set, line, d.key, seen)
	return err
}

// readSign reads up to the row's first value.
func (d *reladiffReader) readSign() (evidence, error) {
	if err := d.json.enter('[', errNotReladiff); err != nil {
		return 0, err
	}
	sign, err := d.json.field()
	switch {
	case err != nil:
		return 0, err
	case sign.String() == "-":
		return toRepair, d.json.enter('[', errNotReladiff)
	case sign.String() == "+":
		return targetOnly, d.json.enter('[', errNotReladiff)
	}
	return 0, errNotReladiff
}

func (d *reladiffReader) readKey(wraps []int64) error {
	d.key = d.key[:0]
	for _, name := range d.set.names {
		if d.json.PeekKind() == ']' {
			return fmt.Errorf("the row has no value for %s: give --key-columns as reladiff had them", quote(name))
		}
		f, err := d.json.field()
		switch end := d.json.InputOffset(); {
		case err != nil:
			return err
		case f.nested:
			return errNotReladiff
		case slices.ContainsFunc(wraps, func(offset int64) bool { return offset < end }):
			return fmt.Errorf("the line was wrapped inside the key %s, which may have altered it: %s",
				quote(f.String()), rerunReladiff)
		}
		d.key = append(d.key, f.Value)
	}
	return nil
}
