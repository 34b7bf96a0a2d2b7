// Package spill sorts more records than memory holds, in temporary files.
package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// DefaultMemory is what a set holds before it writes, in bytes.
	DefaultMemory = 8 << 20
	// maxMerged bounds the runs that are read at once, each through a buffer of bufferBytes.
	maxMerged   = 64
	bufferBytes = 64 << 10
	slotBytes   = 24
)

// Set holds records, and gives them back in the order of their keys' bytes. Records with the same key
// stay in the order in which they were added. It is not for concurrent use, and must be cleared in the end.
type Set struct {
	memory int
	count  int64

	// records are encoded as in the file. They have not been written yet.
	records []byte
	slots   []slot

	storage storage
	runs    []run
	// lastKey ends the last run.
	lastKey []byte
}

// slot finds a record in memory. Most comparisons need only the prefix, which is the key's first bytes.
type slot struct {
	prefix     uint64
	start, end int
}

// run is a sorted stretch of the file.
type run struct{ start, end int64 }

// New returns an empty set. It takes about memory bytes, and one record.
func New(memory int) *Set { return &Set{memory: memory} }

// Len counts the records.
func (s *Set) Len() int64 { return s.count }

// Add copies a record into the set. No cursor may be open.
func (s *Set) Add(key, value []byte) error {
	var prefix [8]byte
	copy(prefix[:], key)
	start := len(s.records)
	s.records = appendRecord(s.records, key, value)
	s.slots = append(s.slots, slot{binary.BigEndian.Uint64(prefix[:]), start, len(s.records)})
	s.count++
	if len(s.records)+slotBytes*len(s.slots) < s.memory {
		return nil
	}
	return s.writeRun()
}

// Flush gives back the set's memory. More may be added afterwards.
func (s *Set) Flush() error {
	err := s.writeRun()
	s.records, s.slots = nil, nil
	return err
}

// Clear empties the set, and gives back its file.
func (s *Set) Clear() {
	s.storage.close()
	*s = Set{memory: s.memory}
}

// A record is the lengths of its key and its value, and then those.
func appendRecord(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(key))), uint64(len(value)))
	return append(append(dst, key...), value...)
}

func (s *Set) keyAt(at slot) []byte {
	record := s.records[at.start:at.end]
	keyBytes, n := binary.Uvarint(record)
	_, m := binary.Uvarint(record[n:])
	return record[n+m:][:keyBytes]
}

// writeRun extends the last run if it can. So records that come in order are never merged.
func (s *Set) writeRun() error {
	if len(s.slots) == 0 {
		return nil
	}
	slices.SortFunc(s.slots, func(a, b slot) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(s.keyAt(a), s.keyAt(b)), cmp.Compare(a.start, b.start))
	})
	err := s.write(func(w *bufio.Writer) {
		for _, at := range s.slots {
			_, _ = w.Write(s.records[at.start:at.end]) // Flush reports any error.
		}
	})
	if err != nil {
		return err
	}
	if last := len(s.runs) - 1; last > 0 && bytes.Compare(s.lastKey, s.keyAt(s.slots[0])) <= 0 {
		s.runs[last-1].end = s.runs[last].end
		s.runs = s.runs[:last]
	}
	s.lastKey = append(s.lastKey[:0], s.keyAt(s.slots[len(s.slots)-1])...)
	s.records, s.slots = s.records[:0], s.slots[:0]
	return nil
}

// write adds a run at the end of the storage.
func (s *Set) write(records func(*bufio.Writer)) error {
	start := s.storage.size
	w := bufio.NewWriter(&s.storage)
	if start+int64(len(s.records)) > maxUnfiled {
		w = bufio.NewWriterSize(&s.storage, bufferBytes)
	}
	records(w)
	if err := w.Flush(); err != nil {
		return fileError(err)
	}
	s.runs = append(s.runs, run{start, s.storage.size})
	return nil
}

// reduceRuns merges runs into new storage until one cursor can read them all.
func (s *Set) reduceRuns() error {
	for len(s.runs) > maxMerged {
		var merged Set
		for runs := range slices.Chunk(s.runs, maxMerged) {
			c := open(&s.storage, runs)
			err := merged.write(func(w *bufio.Writer) {
				for c.Next() {
					_, _ = w.Write(appendRecord(w.AvailableBuffer(), c.Key(), c.Value())) // Flush reports any error.
					s.lastKey = append(s.lastKey[:0], c.Key()...)
				}
			})
			if err := cmp.Or(c.Err(), err); err != nil {
				merged.Clear()
				return err
			}
		}
		s.storage.close()
		s.storage, s.runs = merged.storage, merged.runs
	}
	return nil
}
