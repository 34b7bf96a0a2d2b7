package sketch

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// The words of a cell.
const (
	countWord = iota
	checksumWord
	digestWord
	firstKeyWord

	maxCellWords = firstKeyWord + MaxKeyBytes/WordBytes
)

// table has 2^bits positions in each of its parts.
//
// It can be folded in half, by adding the upper positions to the lower ones, which then make a table of their own:
// the level below. The upper half stays as it is, so the fold can be undone. That is why the other side need send
// only as many levels as the differences call for, and each position only once.
type table struct {
	bits int
	// level is the bits of the table that the lowest positions make.
	level int
	// width is the words of a cell. It grows with the longest key.
	width int
	words []uint64
}

func newTable(bits int) *table {
	const usualWidth = firstKeyWord + 2
	return &table{bits: bits, level: bits, width: usualWidth, words: make([]uint64, Parts<<bits*usualWidth)}
}

func (t *table) clone() *table {
	clone := *t
	clone.words = slices.Clone(t.words)
	return &clone
}

func (t *table) cell(part, position int) []uint64 {
	at := (position*Parts + part) * t.width
	return t.words[at : at+t.width]
}

func (t *table) widen(width int) {
	if width <= t.width {
		return
	}
	words := make([]uint64, Parts<<t.bits*width)
	for i := range Parts << t.bits {
		copy(words[i*width:], t.words[i*t.width:(i+1)*t.width])
	}
	t.words, t.width = words, width
}

// merge adds a count, and the other words of a cell, to a cell.
func merge(cell []uint64, count uint64, sums []uint64) {
	cell[countWord] += count
	into := cell[checksumWord:][:len(sums)]
	for i, word := range sums {
		into[i] ^= word
	}
}

func position(checksum uint64, part, bits int) int {
	return int(checksum >> (part * MaxBits) & (1<<bits - 1))
}

// add takes a row's cell without its count.
func (t *table) add(row []uint64, sign int64) {
	t.widen(checksumWord + len(row))
	for part := range Parts {
		merge(t.cell(part, position(row[0], part, t.level)), uint64(sign), row)
		for bits := t.level + 1; bits <= t.bits; bits++ {
			if at := position(row[0], part, bits); at >= 1<<(bits-1) {
				merge(t.cell(part, at), uint64(sign), row)
			}
		}
	}
}

func (t *table) foldTo(level int) {
	for t.level > level {
		t.level--
		t.mergeHalves(1)
	}
}

func (t *table) unfold() {
	t.mergeHalves(-1)
	t.level++
}

func (t *table) mergeHalves(sign int64) {
	half := Parts << t.level * t.width
	for at := 0; at < half; at += t.width {
		upper := t.words[half+at:][:t.width]
		merge(t.words[at:], upper[countWord]*uint64(sign), upper[checksumWord:])
	}
}

func isZero(words []uint64) bool {
	return !slices.ContainsFunc(words, func(word uint64) bool { return word != 0 })
}

// ioWords bounds the buffer that encoding takes.
const ioWords = 1 << 14

func (t *table) write(w io.Writer) error {
	if _, err := w.Write([]byte{byte(t.width)}); err != nil {
		return err
	}
	for words := range slices.Chunk(t.words, ioWords) {
		if err := binary.Write(w, binary.LittleEndian, words); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) read(r io.Reader) error {
	var width [1]byte
	if _, err := io.ReadFull(r, width[:]); err != nil {
		return err
	}
	if int(width[0]) < t.width || width[0] > maxCellWords {
		return errors.New("the sketch is damaged")
	}
	t.widen(int(width[0]))
	for words := range slices.Chunk(t.words, ioWords) {
		if err := binary.Read(r, binary.LittleEndian, words); err != nil {
			return err
		}
	}
	return nil
}
