package sketch

import (
	"errors"
	"iter"
	"strconv"
	"strings"
)

// Cell is one cell of a sketch that has been folded to its first level.
type Cell struct {
	// Part is from 0 to 2, or from 3 to 5 in the sample.
	Part, Position int
	// Words has the count, the checksum, the digest and the key.
	Words []uint64
}

var errMalformed = errors.New("a cell of the sums is malformed")

// Parse reads a cell as SQL writes it: the part, the position and the words, in hexadecimal and with spaces between.
// It uses the cell's memory again.
func (c *Cell) Parse(text string) error {
	c.Words = c.Words[:0]
	fields := 0
	for field := range strings.SplitSeq(text, " ") {
		word, err := strconv.ParseUint(field, 16, 63)
		switch {
		case err != nil, len(c.Words) == maxCellWords:
			return errMalformed
		case fields == 0:
			c.Part = int(min(word, 2*Parts))
		case fields == 1:
			c.Position = int(min(word, 1<<MaxBits))
		default:
			c.Words = append(c.Words, word)
		}
		fields++
	}
	if len(c.Words) < firstKeyWord {
		return errMalformed
	}
	c.trim()
	return nil
}

func (c *Cell) trim() {
	for len(c.Words) > firstKeyWord && c.Words[len(c.Words)-1] == 0 {
		c.Words = c.Words[:len(c.Words)-1]
	}
}

// Cells yields those that are not empty, by their positions, as BigQuery must give them for the same rows.
func (s *Sketch) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		all := s.all.clone()
		all.foldTo(FirstBits)
		for position := range 1 << max(all.bits, FirstBits) {
			for part := range 2 * Parts {
				from := [...]*table{all, s.sample}[part/Parts]
				if position >= 1<<from.bits {
					continue
				}
				c := Cell{Part: part, Position: position, Words: from.cell(part%Parts, position)}
				c.trim()
				if !isZero(c.Words) && !yield(c) {
					return
				}
			}
		}
	}
}
