package compare

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A saved comparison is JSON Lines: its state, and then each record.

type savedRecord struct {
	Key    []byte `json:"k"`
	Record []byte `json:"r"`
}

// ErrChanged is wrapped by the error of resuming a comparison whose table or options are no longer the same.
var ErrChanged = errors.New("the columns that are compared have changed")

// Save writes all that Resume needs. That holds keys, and values too under Options.KeepValues.
func (c *Comparison) Save(w io.Writer) error {
	lines := json.NewEncoder(w)
	err := lines.Encode(c.state)
	cursor := c.records.Cursor()
	for err == nil && cursor.Next() {
		err = lines.Encode(savedRecord{cursor.Key(), cursor.Value()})
	}
	return cmp.Or(err, cursor.Err())
}

// Resume puts a new comparison where a saved one stood. After an error, it is as it was.
func (c *Comparison) Resume(r io.Reader) error {
	lines := json.NewDecoder(r)
	var state State
	if err := lines.Decode(&state); err != nil {
		return fmt.Errorf("reading a saved comparison: %w", err)
	}
	if !slices.Equal(state.Subject.Fields, c.state.Subject.Fields) || state.Subject.Key != c.state.Subject.Key {
		return ErrChanged
	}
	w := c.newRecordWriter()
	var err error
	for err == nil && lines.More() {
		var saved savedRecord
		err = lines.Decode(&saved)
		if err == nil {
			err = w.set.Add(saved.Key, saved.Record)
		}
	}
	if _, err := c.replaceRecords(w, err); err != nil {
		return fmt.Errorf("reading a saved comparison's rows: %w", err)
	}
	c.state = state
	return nil
}
