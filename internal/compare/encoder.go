package compare

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/schema"
)

// A digest has 63 bits, so the chance of overlooking a wrong row is 1 in 2^63. Digests are compared only under the
// same key, so that does not grow with the table.
const digestBytes = 8

// NullText stands for NULL in the text of a row.
const NullText = "-;"

// digestPrefix begins the text of every digest.
func (s State) digestPrefix() string { return strconv.FormatUint(s.Seed, 36) + ";" }

// encoder writes one side's rows in the form in which they are compared. Each method's results are valid until its
// next call.
type encoder struct {
	side   *side
	key    int
	prefix string

	keyCells, valueCells cells
	value, text          []byte
	parsed               [][]byte
}

// sum returns the text of a row's key, and the digest of the prefix, that and its values. Each value is followed by a
// colon, its length and a semicolon, so no two rows have one text. A column that the copy lacks is NULL there.
func (e *encoder) sum(row Row) (key []byte, digest uint64, keyHasNull bool) {
	text := e.text[:0]
	text = append(text, e.prefix...)
	values := row.Values
	keyEnd := len(e.prefix)
	for i := range e.side.fields {
		f := &e.side.fields[i]
		start, isNull := len(text), true
		if f.Name != "" {
			text, isNull = f.As.AppendSummed(text, values[0])
			values = values[1:]
		}
		if isNull {
			text = append(text, NullText...)
		} else {
			text = appendLength(text, len(text)-start)
		}
		if i < e.key {
			keyEnd = len(text)
			keyHasNull = keyHasNull || isNull
		}
	}
	e.text = text
	return text[len(e.prefix):keyEnd], sketch.Hash(text), keyHasNull
}

func appendLength(text []byte, length int) []byte {
	switch {
	case length < 10:
		return append(text, ':', '0'+byte(length), ';')
	case length < 100:
		return append(text, ':', '0'+byte(length/10), '0'+byte(length%10), ';')
	}
	return append(strconv.AppendInt(append(text, ':'), int64(length), 10), ';')
}

// parseKey returns a row that has only the key whose text sum gave. It reads from the end.
func (e *encoder) parseKey(text []byte) (_ Row, ok bool) {
	e.parsed = append(e.parsed[:0], make([][]byte, e.key)...)
	for i := e.key - 1; i >= 0; i-- {
		if before, isNull := bytes.CutSuffix(text, []byte(NullText)); isNull {
			text = before
			continue
		}
		end := bytes.LastIndexByte(text, ':')
		length, err := strconv.Atoi(string(bytes.TrimSuffix(text[end+1:], []byte(";"))))
		if err != nil || length < 0 || length > end {
			return Row{}, false
		}
		e.parsed[i] = text[end-length : end]
		text = text[:end-length]
	}
	return Row{Values: e.parsed}, len(text) == 0
}

// appendRowDigest appends the digest that sum gives.
func (e *encoder) appendRowDigest(dst []byte, row Row) []byte {
	_, digest, _ := e.sum(row)
	return binary.LittleEndian.AppendUint64(dst, digest)
}

// appendDigest appends the digest of one canonical value.
func (e *encoder) appendDigest(dst, value []byte) []byte {
	e.text = append(e.text[:0], e.prefix...)
	e.text = append(e.text, value...)
	return binary.LittleEndian.AppendUint64(dst, sketch.Hash(e.text))
}

// canonicalKey returns the key by which a row's record is kept.
func (e *encoder) canonicalKey(row Row) (key cells, hasNull bool) {
	key = e.keyCells[:0]
	for i, text := range row.Values[:e.key] {
		value := e.canonical(e.side.fields[i].As, text)
		key = key.add(value)
		hasNull = hasNull || value == nil
	}
	e.keyCells = key
	return key, hasNull
}

// canonicalValues returns those of the fields after the key.
func (e *encoder) canonicalValues(row Row) cells {
	values := e.valueCells[:0]
	texts := row.Values[e.key:]
	for _, f := range e.side.fields[e.key:] {
		var value []byte
		if f.Name != "" {
			value = e.canonical(f.As, texts[0])
			texts = texts[1:]
		}
		values = values.add(value)
	}
	e.valueCells = values
	return values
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
