package compare

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/backfiller/backfiller/internal/schema"
)

// cells is a list of byte strings, any of which may be nil. Each has its length plus one before it,
// so equal lists have equal bytes, and a table's positive integer keys sort as the table has them.
type cells []byte

func (c cells) add(value []byte) cells {
	if value == nil {
		return append(c, 0)
	}
	return append(binary.AppendUvarint(c, uint64(len(value))+1), value...)
}

// next takes the first cell off the list. An empty list has only nil cells.
func (c *cells) next() []byte {
	size, n := binary.Uvarint(*c)
	rest := (*c)[n:]
	if size == 0 {
		*c = rest
		return nil
	}
	*c = rest[size-1:]
	return rest[: size-1 : size-1]
}

// digestBytes makes the chance of overlooking a wrong row 1 in 2^64. Digests are compared only
// under the same key, so it does not grow with the table.
const digestBytes = 8

// encoder writes one side's rows in the form in which they are compared. Its results are valid until its next call.
type encoder struct {
	side *side
	key  int
	seed uint64
	hash xxhash.Digest

	keyCells, valueCells cells
	value                []byte
}

// encode returns a row's canonical key and values. A column that the copy lacks is NULL there.
func (e *encoder) encode(row Row) (key, values cells, keyHasNull bool) {
	key, values = e.keyCells[:0], e.valueCells[:0]
	texts := row.Values
	for i, f := range e.side.fields {
		var value []byte
		if f.Name != "" {
			value = e.canonical(f.As, texts[0])
			texts = texts[1:]
		}
		if i >= e.key {
			values = values.add(value)
			continue
		}
		key = key.add(value)
		keyHasNull = keyHasNull || value == nil
	}
	e.keyCells, e.valueCells = key, values
	return key, values, keyHasNull
}

// canonical returns nil for NULL.
func (e *encoder) canonical(kind schema.Kind, text []byte) []byte {
	if kind == schema.Text {
		return text
	}
	var isNull bool
	e.value, isNull = kind.Append(e.value[:0], text)
	switch {
	case isNull:
		return nil
	case e.value == nil:
		return []byte{}
	default:
		return e.value
	}
}

// ownKey returns a row's key as its reader gave it.
func (e *encoder) ownKey(dst cells, row Row) cells {
	for _, value := range row.Values[:e.key] {
		dst = dst.add(value)
	}
	return dst
}

func (e *encoder) appendDigest(dst, data []byte) []byte {
	e.hash.ResetWithSeed(e.seed)
	_, _ = e.hash.Write(data) // It never fails.
	return binary.LittleEndian.AppendUint64(dst, e.hash.Sum64())
}
