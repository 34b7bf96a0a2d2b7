package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
)

const (
	// maxDiffValueBytes leaves room for the largest value that BigQuery holds, in hexadecimal digits.
	maxDiffValueBytes = 256 << 20
	maxLinesAboveJSON = 50
)

var errNotDiff = errors.New("this is not the output of `backfiller diff --json`: " +
	"run that and keep its lines whole, or give a list of keys to --keys")

// Diff reads the output of backfiller diff --json: of one run or several, whole or filtered.
// Its keys have the names and types that the file gives them.
func Diff(r io.Reader, options Options) (Report, error) {
	if len(options.KeyColumns) > 0 {
		return Report{}, errors.New("the output of diff names its key columns: leave out --key-columns")
	}
	return collect(r, options, errEmpty, func(c *collector, in input) error {
		if err := in.checkFormat(errIsDiff); err != nil {
			return err
		}
		if !in.isJSON() {
			return cmp.Or(checkNoJSON(newLineReader(in).peek(maxLinesAboveJSON)), errNotDiff)
		}
		c.exact = true
		d := &diffReader{collector: c, json: streamJSON(in), summaries: map[string]*tableSummary{}}
		d.json.limit = maxDiffValueBytes
		if err := d.json.values(d.readValue); err != nil {
			return err
		}
		return d.conclude()
	})
}

type diffReader struct {
	*collector
	json *jsonReader
	key  object
	// summaries has the wanted tables that a summary or a row names.
	summaries map[string]*tableSummary
	// listed counts the wrong rows of the wanted tables, and counted is the summaries' figure for that.
	listed, counted     int64
	anyLine, anySummary bool
}

// diffLine is a row, a summary or an error. A row's key is in diffReader.key.
type diffLine struct {
	hasKey, repaired    bool
	table, kind, result string
	tables              []tableResult
	failure             *struct{ Message string }
}

// readValue reads a line, or an array of them as jq --slurp and PowerShell write it.
func (d *diffReader) readValue() error {
	if d.json.PeekKind() != '[' {
		return d.readLine()
	}
	if _, err := d.json.ReadToken(); err != nil {
		return err
	}
	return d.json.items(d.readLine)
}

func (d *diffReader) readLine() error {
	if err := d.json.enter('{', errNotDiff); err != nil {
		return err
	}
	var l diffLine
	err := d.json.members(func(name []byte) error { return d.readMember(&l, string(name)) })
	d.anyLine = true
	switch {
	case err != nil:
		return err
	case l.hasKey:
		return d.addRow(l)
	case l.failure != nil:
		return fmt.Errorf("diff failed with %.2000q: mend that, and run it again", l.failure.Message)
	case l.result != "":
		return d.addSummary(l)
	}
	return errNotDiff
}

func (d *diffReader) readMember(l *diffLine, name string) error {
	switch name {
	case "key":
		l.hasKey = true
		if err := d.json.enter('{', errNotDiff); err != nil {
			return err
		}
		return d.key.read(d.json)
	case "table":
		return d.decode(name, &l.table)
	case "kind":
		return d.decode(name, &l.kind)
	case "repaired":
		f, err := d.json.field()
		l.repaired = f.Value == events.Bool(true) // A summary has a count here.
		return err
	case "result":
		return d.decode(name, &l.result)
	case "tables":
		return d.decode(name, &l.tables)
	case "error":
		return d.decode(name, &l.failure)
	}
	return d.json.SkipValue()
}

func (d *diffReader) decode(name string, into any) error {
	value, err := d.json.ReadValue()
	if err == nil && json.Unmarshal(value, into) != nil {
		return fmt.Errorf("%q is %s: %w", name, quote(string(value)), errNotDiff)
	}
	return err
}

var evidenceOfKind = map[string]evidence{"changed": toRepair, "missing": toRepair, "extra": targetOnly}

func (d *diffReader) addRow(l diffLine) error {
	seen, known := evidenceOfKind[fold(l.kind)]
	switch {
	case l.table == "":
		return errors.New(`the row has no "table": keep that field when you filter the output`)
	case !known:
		return fmt.Errorf(`the row's "kind" is %s, not changed, missing or extra: keep that field as diff wrote it`,
			quote(l.kind))
	case l.repaired: // It still shows that the source has a row which another run calls extra.
		seen = inSource
	default:
		d.failedTables.add(l.table)
	}
	if !d.wantsTable(l.table) {
		d.skippedTables = d.skippedTables || !l.repaired
		return nil
	}
	summary, err := d.summaryOf(l.table)
	if err := cmp.Or(err, checkEncoding(l.table), d.normaliseKey(l.table)); err != nil {
		return err
	}
	summary.coversRows = false
	if !l.repaired {
		d.listed++
	}
	_, err = d.addObject(l.table, d.json.line(), &d.key, seen)
	return err
}

// normaliseKey gives the key the names and values of a message, and checks it against the table's others.
func (d *diffReader) normaliseKey(table string) error {
	key := &d.key
	if len(key.names) == 0 || slices.ContainsFunc(key.fields, func(f field) bool { return f.nested }) {
		return errors.New(`the row's "key" is not an object of plain values: keep that field as diff wrote it`)
	}
	for i, f := range key.fields {
		key.names[i] = filter.WriteName(key.names[i])
		if f.number {
			key.fields[i].Value = events.Number(json.Number(f.String()))
		}
	}
	set := d.byName[table]
	if set != nil && (len(set.names) != len(key.names) ||
		slices.ContainsFunc(set.names, func(name string) bool { return !slices.Contains(key.names, name) })) {
		return fmt.Errorf(
			"this key of %s has the columns %s, but earlier ones have %s: give each run of diff a file of its own",
			quote(table), quoteAll(key.names), quoteAll(set.names))
	}
	return nil
}
