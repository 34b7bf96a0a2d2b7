package backfill

import (
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
)

const (
	previewBytes = 512
	// minHalvedBytes ends the halving: a filter this short was not refused for its size.
	minHalvedBytes = 256
	// largeFilterBytes is the size above which a filter whose job failed is retried in halves.
	largeFilterBytes = 4 << 10
)

// Work is a request's rows, and how far reading them has come. Only the current part is held
// here; the terms that make the others are in chunks.
type Work struct {
	// Full asks for the whole table. Only then is a part's filter empty.
	Full bool `json:"full,omitzero"`
	// Typed is true if the filter was written for the table's columns.
	Typed bool `json:"typed,omitzero"`
	// These are the [filter.Plan]'s.
	Rows      string           `json:"rows,omitzero"`
	Columns   string           `json:"columns,omitzero"`
	Stepped   bool             `json:"stepped,omitzero"`
	Backslash bool             `json:"backslash,omitzero"`
	Warnings  []events.Warning `json:"warnings,omitempty"`
	Shape     filter.Shape     `json:"shape,omitempty"`
	Chunks    []ChunkRef       `json:"chunks,omitempty"`
	// Preview is the start of the first part's filter, for a person to read.
	Preview string `json:"preview,omitzero"`

	// Skipped counts the parts that were done before this request, which retries the others.
	Skipped  int      `json:"skipped,omitzero"`
	Progress Progress `json:"progress,omitzero"`
	// Todo holds what is left of the current part: the part itself, or pieces if it was halved.
	Todo []string `json:"todo,omitempty"`
	// Attempts counts the failed runs of the current part.
	Attempts int `json:"attempts,omitzero"`
	// Refused is true once a start of the current part, by itself, has been refused.
	Refused bool `json:"refused,omitzero"`
	// Alone keeps a part that has failed by itself out of others' jobs.
	Alone bool `json:"alone,omitzero"`
	// MaxBytes is below a size that Datastream refused for this request.
	MaxBytes int   `json:"maxBytes,omitzero"`
	Extra    Extra `json:",embed"`
}

// plannedWork returns what is known of a message's work before its table is.
func plannedWork(c Command) (Work, *Selection) {
	if c.Full {
		return Work{Full: true, Progress: Progress{Total: 1}, Todo: []string{""}}, nil
	}
	w := Work{Progress: Progress{Total: c.Plan.Shape.Parts()}}
	s := &Selection{Memory: 2 * c.Rows.Memory(), delivered: &c.Rows}
	if !c.Plan.NeedsColumns {
		first := c.Plan.Part(0)
		w.Preview = preview(first)
		// The estimate has to assume the worst, but this filter has been seen to stay small.
		if w.Progress.Total == 1 && len(first)+len(c.Rows.Where) <= maxInlineBytes && c.Rows.Keys == nil {
			s.Memory = 0
		}
	}
	return w, s
}

// storePlan replaces a request's Selection by the work that it has been compiled into.
func (d *decision) storePlan(r *Request, p filter.Plan) *Refusal {
	first := p.Part(0)
	w := Work{
		Typed: !slices.Contains(p.Warnings, events.WarningColumnsUnknown), Warnings: p.Warnings,
		Rows: p.Rows, Columns: p.Columns, Stepped: p.Stepped, Backslash: p.Backslash, Shape: p.Shape,
		Preview: preview(first), Progress: Progress{Total: p.Shape.Parts()}, Todo: []string{first},
	}
	if r.Verify {
		r.VerifyRows = r.Selection
	} else {
		d.DropChunks(r.Selection.Chunks)
	}
	r.Selection = nil
	if w.Progress.Total > 1 {
		var stored bool
		w.Chunks, stored = d.storeTexts(Hash(r.Token, r.Message), p.Terms)
		if !stored {
			return tooLargeToStore()
		}
	}
	r.Work = w
	return nil
}

func preview(text string) string {
	if len(text) <= previewBytes {
		return text
	}
	return strings.ToValidUTF8(text[:previewBytes], "") + "…"
}

// PartPreview returns the start of the filter that is being read, or is next. It is empty between two parts.
func (w *Work) PartPreview() string {
	if len(w.Todo) == 0 {
		return ""
	}
	return preview(w.Todo[0])
}

// loadPart makes the next part current, if the one before is done. It reports false if a chunk
// cannot be read.
func (d *decision) loadPart(w *Work) bool {
	if len(w.Todo) > 0 {
		return true
	}
	var terms []string
	for _, at := range w.Shape.Terms(w.Skipped + w.Progress.Done) {
		term, ok := d.loadText(w.Chunks, at)
		if !ok {
			return false
		}
		terms = append(terms, term)
	}
	w.Todo = []string{filter.Join(terms)}
	return true
}

// halve replaces a piece with its halves, if it is long and can be cut.
func (w *Work) halve(i int) bool {
	if len(w.Todo[i]) <= minHalvedBytes {
		return false
	}
	a, b, ok := filter.Halve(w.Todo[i])
	if ok {
		w.Todo = slices.Replace(w.Todo, i, i+1, a, b)
	}
	return ok
}

// halveAll halves each piece, as long as the pieces together stay small enough for the record.
func (w *Work) halveAll() {
	for i := len(w.Todo) - 1; i >= 0 && len(strings.Join(w.Todo, "")) < chunkBytes; i-- {
		w.halve(i)
	}
}

// fit halves the next piece until it is within a limit, or cannot be halved.
func (w *Work) fit(limit int) {
	for len(w.Todo[0]) > tighter(limit, w.MaxBytes) {
		if !w.halve(0) {
			return
		}
	}
}

// tighter returns the lower of a limit and a learnt one, which is zero if there is none.
func tighter(limit, learnt int) int {
	if learnt == 0 {
		return limit
	}
	return min(limit, learnt)
}

// advance notes that the next piece was read, and reports whether all the work is done.
func (w *Work) advance() bool {
	w.Todo = w.Todo[1:]
	if len(w.Todo) == 0 {
		w.Progress.Done++
		w.Attempts, w.Refused, w.Alone = 0, false, false
	}
	return w.Progress.Done == w.Progress.Total
}

func (w *Work) mergeable() bool { return !w.Full && !w.Stepped && !w.Alone }
