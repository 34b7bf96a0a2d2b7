package importer

import (
	"fmt"
	"slices"
	"strings"
)

func (d *dvtReader) readCSV(in input) error {
	s, err := openSheet(in, d.warn)
	if err != nil {
		return err
	}
	at, found := s.findHeader(dvtColumns[:dvtInEveryHeader])
	if !found {
		return explainNoDVTHeader(s.head)
	}
	header := at.header.texts()
	positions := make([]int, dvtColumnCount)
	if err := findNames(positions, header, dvtColumns[:dvtInEveryHeader]); err != nil {
		return atLine(at.header.line, err)
	}
	for i := dvtInEveryHeader; i < dvtColumnCount; i++ {
		positions[i] = slices.IndexFunc(header, func(name string) bool { return fold(name) == fold(dvtColumns[i]) })
	}
	d.hasSourceColumn = true
	// A row starts with its validation's name, which may well be "total".
	s.isData = func(r row) bool { return r.width() > positions[dvtStatus] && r.cells[positions[dvtType]].text != "" }
	return s.read(at, func(r row) error {
		var picked dvtRow
		for i, position := range positions {
			if position >= 0 {
				picked[i] = trim(r.cells[position].text)
			}
		}
		return d.add(r.line, picked)
	})
}

func explainNoDVTHeader(head []line) error {
	for _, l := range head {
		folded := fold(l.text)
		missing := slices.DeleteFunc(slices.Clone(dvtColumns[:dvtInEveryHeader]), func(name string) bool {
			return strings.Contains(folded, fold(name))
		})
		switch {
		case jsonLine.MatchString(l.text):
			return atLine(l.number, errTextAboveJSON)
		case len(missing) > 0 && len(missing) < dvtInEveryHeader:
			return atLine(l.number, fmt.Errorf("the header lacks %s (DVT's table and text formats leave the keys out): %s",
				quoteAll(missing), rerunDVT))
		}
	}
	return errNotDVT
}

// readJSON reads rows that stand alone or in arrays, as BigQuery exports DVT's results table, or in
// objects keyed by row number, as DVT prints them.
func (d *dvtReader) readJSON(in input) error {
	r := streamJSON(in)
	return r.values(func() error {
		if r.PeekKind() != '[' {
			return d.readObject(r, true)
		}
		if _, err := r.ReadToken(); err != nil {
			return err
		}
		return r.items(func() error { return d.readObject(r, false) })
	})
}

// readObject reads a row, or an object of rows if that may stand here.
func (d *dvtReader) readObject(r *jsonReader, mayHoldRows bool) error {
	if err := r.enter('{', errNotDVT); err != nil {
		return err
	}
	var picked dvtRow
	isRow := !mayHoldRows
	err := r.members(func(name []byte) error {
		i := slices.Index(dvtColumns[:], string(name))
		if !isRow && r.PeekKind() == '{' {
			return d.readObject(r, false)
		}
		isRow = true
		if i < 0 {
			return r.SkipValue()
		}
		f, err := r.field()
		picked[i] = trim(f.String())
		d.hasSourceColumn = d.hasSourceColumn || i == dvtSourceColumn
		return err
	})
	switch {
	case err != nil || !isRow:
		return err
	case picked == dvtRow{}:
		return errNotDVT
	}
	// BigQuery leaves out a field that is NULL, which these two never are.
	for _, i := range []int{dvtStatus, dvtType} {
		if picked[i] == "" && d.wantsRun(picked[dvtRun]) && d.wantsTable(picked[dvtTable]) {
			return fmt.Errorf("a row lacks %s: %s", quote(dvtColumns[i]), rerunDVT)
		}
	}
	return d.add(r.line(), picked)
}
