package schema

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
)

// Append appends the canonical text of a value: the one that all equal values of its kind have. It
// reports NULL for nil, and for the values that Datastream writes as NULL. Text that is no value of
// the kind is appended as it is, so that it equals only itself.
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
	case Integer, Decimal, Money:
		if string(text) == "NaN" {
			return dst, true
		}
		return appendNumber(dst, text), false
	case Bits:
		return appendUnsigned(dst, text), false
	case Float32:
		return appendFloat(dst, text, 32), false
	case Float64:
		return appendFloat(dst, text, 64), false
	case Bool:
		return appendBool(dst, text), false
	case Date:
		return appendDate(dst, text)
	case Timestamp, ZonedTimestamp:
		return appendTimestamp(dst, text)
	case Time, Interval:
		return appendInterval(dst, text), false
	case ZonedTime:
		return appendZonedTime(dst, text), false
	case Binary:
		return appendLower(dst, bareHex(text)), false
	case BitString:
		return appendBits(dst, text), false
	case Network:
		return appendNetwork(dst, text), false
	case JSON, RoundedJSON, BigQueryJSON, BinaryArray, BitArray:
		return appendJSON(dst, text, k), false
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

// HexDigits returns the digits of a value of the kind Binary, in lower case, and reports whether they are whole bytes.
func HexDigits(text string) (string, bool) {
	digits := string(bareHex([]byte(strings.ToLower(text))))
	_, err := hex.DecodeString(digits)
	return digits, err == nil
}

func bareHex(text []byte) []byte {
	return bytes.TrimPrefix(bytes.TrimPrefix(text, []byte(`\x`)), []byte("0x"))
}

func isBits(text []byte) bool { return len(bytes.Trim(text, "01")) == 0 }

// appendBits is never in doubt, since the hexadecimal form of a digit has a 3 in it.
func appendBits(dst, text []byte) []byte {
	digits, err := hex.AppendDecode(nil, text)
	if err != nil || !isBits(digits) {
		return append(dst, text...)
	}
	return append(dst, digits...)
}

// appendNetwork leaves out the length of a prefix that is the whole address.
func appendNetwork(dst, text []byte) []byte {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		return address.AppendTo(dst)
	}
	prefix, err := netip.ParsePrefix(string(text))
	switch {
	case err != nil:
		return append(dst, text...)
	case prefix.IsSingleIP():
		return prefix.Addr().AppendTo(dst)
	}
	return prefix.AppendTo(dst)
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

func appendUnsigned(dst, text []byte) []byte {
	signed, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return append(dst, text...)
	}
	return strconv.AppendUint(dst, uint64(signed), 10)
}

func appendFloat(dst, text []byte, bits int) []byte {
	f, err := strconv.ParseFloat(string(text), bits)
	switch {
	case err != nil:
		return append(dst, text...)
	case f == 0: // Minus zero, too.
		return append(dst, '0')
	default:
		return strconv.AppendFloat(dst, f, 'g', -1, bits)
	}
}
