package compare

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backfiller/backfiller/internal/compare/sketch"
)

// A saved comparison is its header in JSON, the sketch if the header has sums, and then each record's key and value.
// All but the sketch have their length before them.
type savedHeader struct {
	State   State `json:"state"`
	Sums    *sums `json:"sums,omitzero"`
	Records int64 `json:"records"`
}

// maxFrameBytes is far more than a header or a record takes.
const maxFrameBytes = 64 << 20

// ErrChanged is wrapped by the error of resuming a comparison whose table or options are no longer the same.
var ErrChanged = errors.New("the table's columns or indexes have changed")

// Save writes all that Resume needs. That holds keys, and values too under Options.KeepValues.
func (c *Comparison) Save(to io.Writer) error {
	header, err := json.Marshal(savedHeader{c.state, c.sums, c.records.Len()})
	if err != nil {
		return err
	}
	w := bufio.NewWriter(to) // It keeps its first error for Flush.
	writeFrame(w, header)
	if c.sums != nil {
		err = c.sums.sketch.Write(w)
	}
	cursor := c.records.Cursor()
	for cursor.Next() {
		writeFrame(w, cursor.Key())
		writeFrame(w, cursor.Value())
	}
	return cmp.Or(err, cursor.Err(), w.Flush())
}

func writeFrame(w *bufio.Writer, data []byte) {
	_, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(data))))
	_, _ = w.Write(data)
}

// Resume puts a new comparison where a saved one stood. After an error, it is as it was.
func (c *Comparison) Resume(from io.Reader) error {
	r := bufio.NewReader(from)
	var header savedHeader
	text, err := readFrame(r, nil)
	if err == nil {
		err = json.Unmarshal(text, &header)
	}
	if err == nil && header.Sums != nil {
		header.Sums.sketch, err = sketch.Read(r, header.State.Sums.Shape)
	}
	if err != nil {
		return fmt.Errorf("reading a saved comparison: %w", err)
	}
	saved := header.State.Subject
	if !slices.Equal(saved.Fields, c.state.Subject.Fields) || saved.Key != c.state.Subject.Key ||
		!slices.Equal(saved.Counted, c.state.Subject.Counted) {
		return ErrChanged
	}
	if err := c.readRecords(r, header.Records); err != nil {
		return fmt.Errorf("reading a saved comparison's rows: %w", err)
	}
	c.state, c.sums = header.State, header.Sums
	return c.selectScope(saved.Scope)
}

func (c *Comparison) readRecords(r *bufio.Reader, records int64) (err error) {
	w := c.newRecordWriter()
	var key, value []byte
	for ; err == nil && records > 0; records-- {
		var badKey, badValue error
		key, badKey = readFrame(r, key)
		value, badValue = readFrame(r, value)
		err = cmp.Or(badKey, badValue, w.set.Add(key, value))
	}
	_, err = c.replaceRecords(w, err)
	return err
}

func readFrame(r *bufio.Reader, buffer []byte) ([]byte, error) {
	size, err := binary.ReadUvarint(r)
	if err != nil || size > maxFrameBytes {
		return nil, cmp.Or(err, errors.New("it is damaged"))
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err = io.ReadFull(r, buffer)
	return buffer, err
}
