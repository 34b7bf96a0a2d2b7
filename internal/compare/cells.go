package compare

import (
	"encoding/binary"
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
