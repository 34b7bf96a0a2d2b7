// Package spill sorts more records than memory holds, in temporary files.
package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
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
// stay in the order in which they were added. It keeps no file open, and is not for concurrent use.
type Set struct {
	dir    string
	memory int
	count  int64

	// records are encoded as in the file. They have not been written yet.
	records []byte
	slots   []slot

	path string
	runs []run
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

// New returns an empty set, whose file will be in dir. It takes about memory bytes, and one record.
func New(dir string, memory int) *Set { return &Set{dir: dir, memory: memory} }

// Len counts the records.
func (s *Set) Len() int64 { return s.count }

// Add copies a record into the set. No cursor may be open.
func (s *Set) Add(key, value []byte) error {
	var prefix [8]byte
	copy(prefix[:], key)
	start := len(s.records)
	s.records = appendRecord(s.records, key, value)
	s.slots = append(s.slots, slot{binary.BigEndian.Uint64(prefix[:]), start, len(s.records)})
	if s.count++; len(s.records)+slotBytes*len(s.slots) < s.memory {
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

// Clear empties the set, and removes its file.
func (s *Set) Clear() {
	if s.path != "" {
		_ = os.Remove(s.path) // Whoever made the folder removes it.
	}
	*s = Set{dir: s.dir, memory: s.memory}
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
	err := s.write(func(w *bufio.Writer) error {
		for _, at := range s.slots {
			_, _ = w.Write(s.records[at.start:at.end]) // Flush reports any error.
		}
		return nil
	})
	if err != nil {
		return err
	}
	if last := len(s.runs) - 1; last > 0 && bytes.Compare(s.lastKey, s.keyAt(s.slots[0])) <= 0 {
		s.runs[last-1].end, s.runs = s.runs[last].end, s.runs[:last]
	}
	s.lastKey = append(s.lastKey[:0], s.keyAt(s.slots[len(s.slots)-1])...)
	s.records, s.slots = s.records[:0], s.slots[:0]
	return nil
}

// write adds a run at the end of the file.
func (s *Set) write(records func(*bufio.Writer) error) error {
	var file *os.File
	var written run
	var err error
	if s.path == "" {
		file, err = os.CreateTemp(s.dir, "")
	} else {
		file, err = os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND, 0)
		written.start = s.runs[len(s.runs)-1].end
	}
	if err != nil {
		return trouble(err)
	}
	w := bufio.NewWriterSize(file, bufferBytes)
	err = cmp.Or(records(w), w.Flush())
	info, statErr := file.Stat()
	if err := errors.Join(err, statErr, file.Close()); err != nil {
		return trouble(err)
	}
	written.end = info.Size()
	s.path, s.runs = file.Name(), append(s.runs, written)
	return nil
}

// reduceRuns merges runs into a new file until one cursor can read them all.
func (s *Set) reduceRuns() error {
	for len(s.runs) > maxMerged {
		merged := Set{dir: s.dir}
		for runs := range slices.Chunk(s.runs, maxMerged) {
			c := open(s.path, runs)
			err := merged.write(func(w *bufio.Writer) error {
				for c.Next() {
					_, _ = w.Write(appendRecord(w.AvailableBuffer(), c.Key(), c.Value())) // Flush reports any error.
					s.lastKey = append(s.lastKey[:0], c.Key()...)
				}
				return nil
			})
			if err := cmp.Or(c.Close(), err); err != nil {
				return err
			}
		}
		_ = os.Remove(s.path) // Whoever made the folder removes it.
		s.path, s.runs = merged.path, merged.runs
	}
	return nil
}

func trouble(err error) error {
	return fmt.Errorf("using a temporary file: %w. TMPDIR can name a folder with more room", err)
}
