package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The columns of a DVT report that matter.
const (
	dvtStatus = iota
	dvtType
	dvtTable
	dvtSourceColumn
	dvtKey
	dvtAggregation
	dvtRun
	dvtStart
	dvtColumnCount

	// dvtInEveryHeader counts the first columns, without which a CSV report cannot be read.
	dvtInEveryHeader = dvtKey + 1
)

var dvtColumns = [dvtColumnCount]string{
	dvtStatus:       "validation_status",
	dvtType:         "validation_type",
	dvtTable:        "source_table_name",
	dvtSourceColumn: "source_column_name",
	dvtKey:          "group_by_columns",
	dvtAggregation:  "aggregation_type",
	dvtRun:          "run_id",
	dvtStart:        "start_time",
}

// dvtRow has the text of those columns. NULL is empty.
type dvtRow [dvtColumnCount]string

const rerunDVT = "run `data-validation validate row` with --primary-keys and --format csv or json"

var errNotDVT = errors.New("this is not a DVT report: " + rerunDVT + ", or give a list of keys to --keys")

// DVT reads a row validation report of Google's Data Validation Tool, as CSV or JSON.
// If no row failed, the report has no tables.
func DVT(r io.Reader, options Options) (Report, error) {
	return collect(r, options, errEmpty, func(c *collector, in input) error {
		d := &dvtReader{collector: c, chosenRunsSeen: map[string]bool{}}
		if err := in.checkFormat(errIsDVT); err != nil {
			return err
		}
		read := d.readCSV
		if in.isJSON() {
			read = d.readJSON
		}
		if err := read(in); err != nil {
			return err
		}
		return d.conclude()
	})
}

type dvtReader struct {
	*collector
	allRuns        someNames
	chosenRunsSeen map[string]bool
	// hasSourceColumn is set once a header or a row has source_column_name, even as NULL.
	hasSourceColumn bool

	keyJSON jsonReader
	key     object
}

func (d *dvtReader) add(line int, r dvtRow) error {
	d.allRuns.add(r[dvtRun])
	if !d.wantsRun(r[dvtRun]) {
		return nil
	}
	if len(d.RunIDs) > 0 {
		d.chosenRunsSeen[r[dvtRun]] = true
	}
	seen, err := r.evidence()
	if seen&failed != 0 {
		d.failedTables.add(r[dvtTable])
	}
	if !d.wantsTable(r[dvtTable]) {
		d.skippedTables = true
		return nil
	}
	if err != nil {
		return err
	}
	// A row that passed only helps to tell the keys' type and where they are, so its faults stop nothing.
	if err := d.addKey(line, r, seen); seen&failed != 0 {
		return err
	}
	return nil
}

func (d *dvtReader) wantsRun(id string) bool {
	return len(d.RunIDs) == 0 || slices.Contains(d.RunIDs, id)
}

func (d *dvtReader) addKey(line int, r dvtRow, seen evidence) error {
	if !r.hasKey() {
		return fmt.Errorf("a %s validation of %s failed, but names no rows: %s", quote(r[dvtType]),
			quote(cmp.Or(r[dvtTable], d.Table)), rerunDVT)
	}
	if err := cmp.Or(d.readKey(r[dvtKey]), checkEncoding(r[dvtTable])); err != nil {
		return err
	}
	position, err := d.addObject(r[dvtTable], line, &d.key, seen)
	if err != nil {
		return err
	}
	runs := &d.byName[r[dvtTable]].runs
	runs.see(r[dvtRun], position)
	if seen == targetOnly {
		runs.seeStart(r[dvtStart])
	}
	return nil
}

func (r dvtRow) evidence() (seen evidence, err error) {
	if r[dvtSourceColumn] != "" {
		seen = inSource
	}
	switch strings.ToLower(r[dvtStatus]) {
	case "success":
		return seen, nil
	case "fail":
		return seen | failed, nil
	}
	return 0, fmt.Errorf("%s is %s, not success or fail: use the report as DVT wrote it",
		dvtColumns[dvtStatus], quote(r[dvtStatus]))
}

// hasKey is false for a count or a sum by group too, which a custom query shows only by its
// aggregation. A group is no row, and may be a cut-down value, such as a timestamp's date.
func (r dvtRow) hasKey() bool {
	isType := func(name string) bool { return strings.EqualFold(name, r[dvtType]) }
	comparesRows := isType("Row") || r[dvtAggregation] == "" && !isType("Column") &&
		!isType("GroupedColumn") && !isType("Schema")
	return comparesRows && r[dvtKey] != "" && r[dvtKey] != "{}"
}

func (d *dvtReader) readKey(written string) error {
	r, text := &d.keyJSON, escapeControls(written)
	r.restart(text)
	if r.enter('{', errNotDVT) != nil || d.key.read(r) != nil || len(d.key.names) == 0 ||
		r.InputOffset() != int64(len(text)) {
		return fmt.Errorf("%s is %s, not a JSON object of key values: use the report as DVT wrote it",
			dvtColumns[dvtKey], quote(written))
	}
	for i, f := range d.key.fields {
		if f.String() == "null" {
			d.key.fields[i] = field{}
		}
	}
	return nil
}

// escapeControls makes JSON of a key as DVT writes it. DVT escapes only quotes and backslashes, so
// a tab or a line end stands in its string as it is.
func escapeControls(key string) string {
	if !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' }) {
		return key
	}
	var valid []byte
	var at stringTracker
	for _, b := range []byte(key) {
		at.pass(b)
		if at.inString && b < ' ' {
			valid = fmt.Appendf(valid, `\u%04x`, b)
		} else {
			valid = append(valid, b)
		}
	}
	return string(valid)
}

// conclude makes the checks that need the whole report.
func (d *dvtReader) conclude() error {
	if len(d.allRuns) == 0 {
		d.warn(1, "the report has no rows: unless it lists only failures, check that DVT compared any")
		return nil
	}
	if err := cmp.Or(d.pickTable(), d.checkRuns()); err != nil {
		return err
	}
	if len(d.failedTables) > 0 && !d.hasSourceColumn {
		d.warn(noLine, "no row has source_column_name, which marks them all as missing from the source: "+
			"if your query left that column out, delete nothing, and export the report again with it")
	}
	return nil
}
