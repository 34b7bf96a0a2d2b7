package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Cursor reads a set in order. An error ends the records, and Err returns it. So nothing may be
// concluded from a cursor before that has been asked.
type Cursor struct {
	// heads is a heap. Once started is set, its top is the current record.
	heads   heads
	started bool
	found   []byte
	err     error
}

// Cursor starts before the first record.
func (s *Set) Cursor() *Cursor {
	err := s.Flush()
	if err == nil {
		err = s.reduceRuns()
	}
	if err != nil || s.count == 0 {
		return &Cursor{err: err}
	}
	return open(&s.storage, s.runs)
}

func open(stored *storage, runs []run) *Cursor {
	c := &Cursor{}
	for i, r := range runs {
		section := io.NewSectionReader(stored, r.start, r.end-r.start)
		h := &head{order: i, in: bufio.NewReaderSize(section, int(min(section.Size(), bufferBytes)))}
		if c.advance(h) {
			heap.Push(&c.heads, h)
		}
	}
	return c
}

// Err returns the first error.
func (c *Cursor) Err() error { return c.err }

// Next moves to the next record, and reports whether there is one.
func (c *Cursor) Next() bool {
	switch {
	case !c.started:
		c.started = true
	case len(c.heads) == 0:
	case !c.advance(c.heads[0]):
		heap.Pop(&c.heads)
	case len(c.heads) > 1:
		heap.Fix(&c.heads, 0)
	}
	return c.valid()
}

func (c *Cursor) valid() bool { return c.err == nil && len(c.heads) > 0 }

// Key is valid until the cursor moves.
func (c *Cursor) Key() []byte { return c.heads[0].key }

// Value is valid until the cursor moves.
func (c *Cursor) Value() []byte { return c.heads[0].value }

// Find moves past a key, and returns the value that was added last for it. That is nil if there is
// none, and valid until the next call. Keys must be asked for in order.
func (c *Cursor) Find(key []byte) (value []byte) {
	for more := c.valid() && (c.started || c.Next()); more; more = c.Next() {
		order := bytes.Compare(c.Key(), key)
		if order > 0 {
			break
		} else if order == 0 {
			c.found = append(slices.Grow(c.found[:0], 1), c.Value()...) // Even an empty value is not nil.
			value = c.found
		}
	}
	return value
}

func (c *Cursor) advance(h *head) bool {
	more, err := h.read()
	if err != nil {
		c.err = cmp.Or(c.err, fileError(err))
	}
	return more
}

// head is the next record of a run.
type head struct {
	order              int
	in                 *bufio.Reader
	record, key, value []byte
}

func (h *head) read() (more bool, err error) {
	keyBytes, err := binary.ReadUvarint(h.in)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	valueBytes, valueErr := binary.ReadUvarint(h.in)
	if err != nil || valueErr != nil {
		return false, cmp.Or(err, valueErr)
	}
	h.record = slices.Grow(h.record[:0], int(keyBytes+valueBytes))[:keyBytes+valueBytes]
	h.key, h.value = h.record[:keyBytes], h.record[keyBytes:]
	_, err = io.ReadFull(h.in, h.record)
	return err == nil, err
}

type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }

func (h heads) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), cmp.Compare(h[i].order, h[j].order)) < 0
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
