package backfill

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
)

// maxInlineBytes is the size up to which a selection is kept in its request's own record.
const maxInlineBytes = 8 << 10

// Selection is a request's filter as its message wrote it. It is stored only if the request has to
// wait for its table's columns, ends before it knows them, or is to be verified.
type Selection struct {
	// Text is the JSON of a writtenRows. A long one is cut into Chunks instead.
	Text   string   `json:"text,omitzero"`
	Chunks []string `json:"chunks,omitempty"`
	// Bytes is the length of that JSON.
	Bytes int `json:"bytes,omitzero"`
	// Memory is about how many bytes it takes to decode and compile it.
	Memory int64 `json:"memory,omitzero"`
	Extra  Extra `json:",embed"`

	// delivered stands in for the text during the decision that admits the request.
	delivered *filter.Spec
}

// writtenRows has the fields of the message, whose meaning never changes.
type writtenRows struct {
	Where        string        `json:"where,omitempty"`
	Keys         *events.Keys  `json:"keys,omitempty"`
	Range        *events.Range `json:"range,omitempty"`
	RangeColumns []string      `json:"rangeColumns,omitempty"`
	Now          time.Time     `json:"now"`
}

// selections returns the request's Selection or its VerifyRows, if it has one.
func (r *Request) selections() []*Selection {
	return slices.DeleteFunc([]*Selection{r.Selection, r.VerifyRows}, func(s *Selection) bool { return s == nil })
}

// storeSelection keeps the filter of a request that has just been admitted, unless that is done with.
func (d *decision) storeSelection(r *Request) {
	s := cmp.Or(r.Selection, r.VerifyRows)
	if s == nil || s.delivered == nil {
		return
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(writtenRows{s.delivered.Where, s.delivered.Keys, s.delivered.Range, s.delivered.RangeColumns,
		s.delivered.Now}); err != nil {
		d.abort(err)
	}
	text := encoded.String()
	s.Bytes = len(text)
	if s.Bytes <= maxInlineBytes {
		s.Text = text
		return
	}
	var chunks [][]string
	for text != "" {
		size := min(len(text), chunkBytes)
		for size < len(text) && !utf8.RuneStart(text[size]) {
			size--
		}
		s.Chunks = append(s.Chunks, Hash(r.Token, r.Message, "selection", strconv.Itoa(len(chunks))))
		chunks, text = append(chunks, []string{text[:size]}), text[size:]
	}
	switch stored := d.PutChunks(s.Chunks, chunks); {
	case stored && r.Phase == Ended:
		r.WakeAt = d.soon()
	case !stored && s == r.VerifyRows: // The repair can go ahead, unchecked.
		r.VerifyRows = nil
	case !stored && r.Phase == Ended:
		r.Selection, r.KeepsFilter = nil, false
	case !stored:
		r.Selection = nil
		d.reject(r, tooLargeToStore())
	}
}

// loadSelection reports false if a chunk cannot be read.
func (d *decision) loadSelection(s *Selection) (filter.Spec, bool) {
	if s.delivered != nil {
		return *s.delivered, true
	}
	text := []byte(s.Text)
	for _, key := range s.Chunks {
		chunk := d.Chunk(key)
		if len(chunk) != 1 {
			return filter.Spec{}, false
		}
		text = append(text, chunk[0]...)
	}
	var rows writtenRows
	err := json.Unmarshal(text, &rows)
	return filter.Spec{Where: rows.Where, Keys: rows.Keys, Range: rows.Range, RangeColumns: rows.RangeColumns,
		Now: rows.Now}, err == nil
}
