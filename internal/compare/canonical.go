package compare

import (
	"bytes"
	"strconv"
)

// Append appends the one spelling that all equal values of a kind have. It reports NULL for nil, and
// for the values that Datastream writes as NULL. Text that is no value of the kind is appended as it
// is, so that it equals only itself.
//
// Datastream's changes are applied to both sides. So a copy that kept the source's own value matches too.
func (k Kind) Append(dst, text []byte) (_ []byte, isNull bool) {
	if text == nil {
		return dst, true
	}
	switch k {
	case Padded:
		return append(dst, bytes.TrimRight(text, " ")...), false
	case UUID:
		return appendLower(dst, bytes.TrimRight(text, " ")), false // A char column may hold it.
	case Number:
		if string(text) == "NaN" {
			return dst, true
		}
		return appendNumber(dst, text), false
	case Float32:
		return appendFloat(dst, text, 32), false
	case Float64:
		return appendFloat(dst, text, 64), false
	case Bool:
		return appendBool(dst, text), false
	case Date:
		return appendDate(dst, text)
	case Timestamp:
		return appendTimestamp(dst, text)
	case Time:
		return appendTime(dst, text), false
	case Bytes:
		return appendLower(dst, bytes.TrimPrefix(bytes.TrimPrefix(text, []byte(`\x`)), []byte("0x"))), false
	case JSON:
		return appendJSON(dst, text, appendNumber), false
	case RoundedJSON:
		return appendJSON(dst, text, appendRounded), false
	default:
		return append(dst, text...), false
	}
}

func appendLower(dst, text []byte) []byte {
	for _, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// appendBool writes 1 or 0, since MySQL's booleans are numbers.
func appendBool(dst, text []byte) []byte {
	switch string(text) {
	case "t", "true":
		return append(dst, '1')
	case "f", "false":
		return append(dst, '0')
	default:
		return append(dst, text...)
	}
}

func appendFloat(dst, text []byte, bits int) []byte {
	switch f, err := strconv.ParseFloat(string(text), bits); {
	case err != nil:
		return append(dst, text...)
	case f == 0: // Minus zero, too.
		return append(dst, '0')
	default:
		return strconv.AppendFloat(dst, f, 'g', -1, bits)
	}
}
