package compare

import "encoding/binary"

// cells is a list of byte strings, any of which may be nil. Each has its length plus one before it,
// so equal lists have equal bytes, and a table's positive integer keys sort as the table has them.
type cells []byte

func (c cells) add(value []byte) cells {
	if value == nil {
		return append(c, 0)
	}
	return append(binary.AppendUvarint(c, uint64(len(value))+1), value...)
}

// cut returns the first cell and the rest. An empty list has only nil cells.
func (c cells) cut() (first []byte, rest cells) {
	size, n := binary.Uvarint(c)
	if size == 0 {
		return nil, c[n:]
	}
	return c[n:][:size-1], c[n:][size-1:]
}

// speller writes fields as cells in their canonical spelling.
type speller struct{ value []byte }

func (s *speller) spell(dst cells, fields []Field, values [][]byte) (_ cells, anyNull bool) {
	for i, f := range fields {
		value := s.canonical(f.As, values[i])
		dst, anyNull = dst.add(value), anyNull || value == nil
	}
	return dst, anyNull
}

// canonical returns nil for NULL. Its result is valid until the next call.
func (s *speller) canonical(kind Kind, text []byte) []byte {
	if kind == Text {
		return text
	}
	var isNull bool
	switch s.value, isNull = kind.Append(s.value[:0], text); {
	case isNull:
		return nil
	case s.value == nil:
		return []byte{}
	default:
		return s.value
	}
}
