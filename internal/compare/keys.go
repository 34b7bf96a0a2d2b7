package compare

import (
	"encoding/json"
	"hash/maphash"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
)

const utcOffset = "+00:00"

// keyValues spells a key as a message for the source does.
func (c *Comparison) keyValues(key cells) []events.Value {
	values := make([]events.Value, len(c.table.Key))
	for i, f := range c.source.fields[:len(values)] {
		var cell []byte
		cell, key = key.cut()
		text := string(cell)
		switch _, isNumber := parseDecimal(cell); {
		case f.Kind == Bool && (text == "0" || text == "1"):
			values[i] = events.Bool(text == "1")
		case f.Kind == Number && isNumber && json.Valid(cell):
			values[i] = events.Number(json.Number(text))
		case f.Kind == Date && strings.HasSuffix(text, " 00:00:00"):
			values[i] = events.Text(text[:min(len(text), len(time.DateOnly))])
		case f.Kind == Timestamp && f.Zoned && !strings.Contains(text, "+"): // A year outside 1 to 9999 keeps its own offset.
			values[i] = events.Text(text + utcOffset)
		case f.Kind == Bytes && c.table.Engine == MySQL:
			values[i] = events.Text("0x" + text)
		case f.Kind == Bytes:
			values[i] = events.Text(`\x` + text)
		default:
			values[i] = events.Text(text)
		}
	}
	return values
}

// keyFilter may hold any key, and certainly holds those that were added. It keeps most rows off the
// disk when a reader answers a lookup with its whole table.
type keyFilter struct {
	seed maphash.Seed
	bits []byte
}

const keyFilterBytes = 1 << 20

func newKeyFilter(seed maphash.Seed) keyFilter { return keyFilter{seed, make([]byte, keyFilterBytes)} }

func (f keyFilter) add(key []byte) {
	h := maphash.Bytes(f.seed, key)
	f.bits[h/8%keyFilterBytes] |= 1 << (h % 8)
}

func (f keyFilter) mayHold(key []byte) bool {
	h := maphash.Bytes(f.seed, key)
	return f.bits[h/8%keyFilterBytes]&(1<<(h%8)) != 0
}
