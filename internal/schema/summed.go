package schema

import (
	"fmt"
	"math"
	"strconv"
)

// AppendSummed appends the text of a value as a sum takes it. That is the canonical text, unless BigQuery cannot be
// made to print it. Either way, two values have the same text only if they are equal, and [Kind.Append] reads it.
func (k Kind) AppendSummed(dst, text []byte) (_ []byte, isNull bool) {
	switch {
	case text == nil:
		return dst, true
	case k == Float32:
		return appendEveryDigit(dst, text, 32), false
	case k == Float64:
		return appendEveryDigit(dst, text, 64), false
	case k == Bits:
		return appendSigned(dst, text), false
	case k == Interval:
		return appendJustified(dst, text), false
	}
	return k.Append(dst, text)
}

func appendSigned(dst, text []byte) []byte {
	unsigned, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil {
		return append(dst, text...)
	}
	return strconv.AppendInt(dst, int64(unsigned), 10)
}

// appendEveryDigit is FORMAT('%.16e'). BigQuery's shortest form of a float is not always the shortest.
func appendEveryDigit(dst, text []byte, bits int) []byte {
	f, err := strconv.ParseFloat(string(text), bits)
	switch {
	case err != nil:
		return append(dst, text...)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0: // Minus zero, too.
		f = 0
	}
	return strconv.AppendFloat(dst, f, 'e', 16, 64)
}

// appendJustified writes an interval as BigQuery does once it has turned every 24 hours into a day.
func appendJustified(dst, text []byte) []byte {
	months, s, ok := parseInterval(text)
	if !ok {
		return append(dst, text...)
	}
	if months < 0 {
		dst = append(dst, '-')
		months = -months
	}
	dst = fmt.Appendf(dst, "%d-%d %d ", months/12, months%12, s.seconds/secondsPerDay)
	s.seconds %= secondsPerDay
	if s.seconds < 0 || s.nanoseconds < 0 {
		dst = append(dst, '-')
		s = span{-s.seconds, -s.nanoseconds}
	}
	dst = fmt.Appendf(dst, "%d:%d:%d", s.seconds/3600, s.seconds/60%60, s.seconds%60)
	return appendFraction(dst, fmt.Appendf(nil, "%09d", s.nanoseconds))
}
