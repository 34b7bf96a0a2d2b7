// Package sketch sums any number of rows in a fixed number of cells. The rows that two sides share cancel when one
// sketch is taken from the other, and the rest can be read off again, if they are not too many. The structure is
// known as an invertible Bloom lookup table.
//
// Each row goes into one cell of each of three parts. A cell counts its rows, and has the XOR of their keys, their
// digests and their checksums. Sketches add up, so rows may be summed in any order and by any number of readers.
//
// BigQuery sums a copy in just this way: package bqreader has the SQL.
package sketch

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"math/bits"
	"strconv"

	"github.com/dgryski/go-farm"
)

const (
	// Parts is the number of cells that a row goes into. As many more make up the sample.
	Parts = 3
	// FirstBits is the size of the sample, and of a part's first level. A part has 2^bits cells.
	FirstBits = 10
	// MaxBits is how many bits a checksum has for each part.
	MaxBits = 21
	// WordBytes is the size of the words that hold a key, since SQL has no unsigned integers.
	WordBytes = 7
	// MaxKeyBytes is where a key is cut off.
	MaxKeyBytes = 14 * WordBytes
)

// Shape is what two sketches must share to be compared. It is stored.
type Shape struct {
	Bits int `json:"bits"`
	// One key in 2^SampleBits is also summed in the sample, which can still be read when too many rows differ.
	SampleBits int `json:"sampleBits"`
}

const (
	// Reading fails when there are more than 0.81 rows for each cell.
	rowsPerCell = 0.75
	// sampleRows leaves room in the sample for each of them to have changed.
	sampleRows = 800
)

// BitsFor returns the size that holds some differing rows. A changed row counts once for each side.
func BitsFor(rows int64) int {
	return max(FirstBits, bits.Len64(uint64(float64(rows)/rowsPerCell/Parts)))
}

// SampleBitsFor returns the sparseness of the sample for a table of some rows.
func SampleBitsFor(rows int64) int { return bits.Len64(uint64(rows / sampleRows)) }

// Hash is BigQuery's FARM_FINGERPRINT without its sign.
func Hash(text []byte) uint64 { return farm.Fingerprint64(text) & math.MaxInt64 }

// Sketch is for one goroutine at a time.
type Sketch struct {
	shape       Shape
	all, sample *table
	// loaded only keeps the compiler from dropping what prefetch does.
	loaded uint64
}

// New returns an empty sketch.
func New(shape Shape) *Sketch {
	return &Sketch{shape: shape, all: newTable(shape.Bits), sample: newTable(FirstBits)}
}

// Batch holds rows until they are added. Filling one is most of the work, and needs no lock on the sketch.
type Batch struct {
	// words has for each row the hash of its key, the number of words that follow, and its cell without the count.
	words []uint64
	text  []byte
}

// Add takes a row's key, which must not end in a zero byte, and a [Hash] of that key and its values.
func (b *Batch) Add(key []byte, digest uint64) {
	key = key[:min(len(key), MaxKeyBytes)]
	b.text = checksumText(b.text[:0], key, digest)
	keyWords := (len(key) + WordBytes - 1) / WordBytes
	b.words = append(b.words, Hash(key), uint64(firstKeyWord-checksumWord+keyWords), Hash(b.text), digest)
	for len(key) > 0 {
		var word [8]byte
		key = key[copy(word[1:], key):]
		b.words = append(b.words, binary.BigEndian.Uint64(word[:]))
	}
}

// checksumText makes a checksum depend on a key and its digest together, so that no XOR of rows passes for a row.
func checksumText(dst, key []byte, digest uint64) []byte {
	return hex.AppendEncode(strconv.AppendUint(dst, digest, 10), key)
}

// Add empties a batch into the sketch. The sign is 1 for rows of this side, and -1 for those of the other.
func (s *Sketch) Add(b *Batch, sign int64) {
	sampleMask := uint64(1)<<s.shape.SampleBits - 1
	for rest := b.words; len(rest) > 0; {
		for range s.prefetch(rest) {
			keyHash, row := rest[0], rest[2:2+rest[1]]
			s.all.add(row, sign)
			if keyHash&sampleMask == 0 {
				s.sample.add(row, sign)
			}
			rest = rest[2+len(row):]
		}
	}
	b.words = b.words[:0]
}

// prefetch loads the cells of the next few rows of a batch, and counts those rows. A large sketch is not in the
// processor's cache, and only so tight a loop lets it wait for many cells at once. That halves the time of adding.
func (s *Sketch) prefetch(batch []uint64) (rows int) {
	const most = 64
	var at [most * Parts]int
	t := s.all
	for ; rows < most && len(batch) > 0; rows++ {
		for part := range Parts {
			at[rows*Parts+part] = (position(batch[2], part, t.bits)*Parts + part) * t.width
		}
		batch = batch[2+batch[1]:]
	}
	var loaded uint64
	for _, first := range at[:rows*Parts] {
		loaded += t.words[first] + t.words[first+t.width-1]
	}
	s.loaded = loaded
	return rows
}

// Write stores the sketch's cells, but not its shape.
func (s *Sketch) Write(w io.Writer) error {
	if err := s.all.write(w); err != nil {
		return err
	}
	return s.sample.write(w)
}

// Read returns a sketch that was written with this shape.
func Read(r io.Reader, shape Shape) (*Sketch, error) {
	if shape.Bits < 1 || shape.Bits > MaxBits {
		return nil, fmt.Errorf("a sketch cannot have %d bits", shape.Bits)
	}
	s := New(shape)
	if err := s.all.read(r); err != nil {
		return nil, err
	}
	return s, s.sample.read(r)
}
