package spill

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
)

// maxUnfiled is what a storage holds before it takes a file. So a run of many small tables opens none.
const maxUnfiled = 16 << 10

// storage holds bytes that are appended. Its file loses its name as soon as it is made, so that the
// system frees it however the process ends.
type storage struct {
	unfiled []byte
	file    *os.File
	size    int64
}

func (s *storage) Write(data []byte) (int, error) {
	if s.file == nil && len(s.unfiled)+len(data) <= maxUnfiled {
		s.unfiled = append(s.unfiled, data...)
		s.size += int64(len(data))
		return len(data), nil
	}
	if s.file == nil {
		if err := s.moveToFile(); err != nil {
			return 0, err
		}
	}
	n, err := s.file.Write(data)
	s.size += int64(n)
	return n, err
}

func (s *storage) moveToFile() (err error) {
	s.file, err = os.CreateTemp("", "backfiller-")
	if err != nil {
		return err
	}
	_ = os.Remove(s.file.Name()) // Windows refuses, and then close removes it.
	_, err = s.file.Write(s.unfiled)
	s.unfiled = nil
	return err
}

func (s *storage) ReadAt(into []byte, offset int64) (int, error) {
	if s.file == nil {
		return bytes.NewReader(s.unfiled).ReadAt(into, offset)
	}
	return s.file.ReadAt(into, offset)
}

func (s *storage) close() {
	if s.file == nil {
		return
	}
	_ = s.file.Close() // Nothing in it is wanted any more.
	if runtime.GOOS == "windows" {
		_ = os.Remove(s.file.Name())
	}
}

func fileError(err error) error {
	return fmt.Errorf("using a temporary file: %w. TMPDIR can name a folder with more room", err)
}
