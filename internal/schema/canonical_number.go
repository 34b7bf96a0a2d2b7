package schema

import (
	"bytes"
	"slices"
	"strconv"
)

// maxZeros bounds the zeros that an exponent is written out as.
const maxZeros = 400

// appendNumber writes a decimal with every digit, and without a zero or a sign that it does not need.
func appendNumber(dst, text []byte) []byte {
	digits, rest := cutDigits(text)
	if len(rest) == 0 && (len(digits) < 2 || digits[0] != '0') && len(digits) <= maxZeros {
		return append(dst, text...) // Most numbers are plain integers.
	}
	n, ok := parseDecimal(text)
	if !ok {
		return append(dst, text...)
	}
	if len(n.whole)+len(n.fraction) == 0 {
		return append(dst, '0')
	}
	if n.negative {
		dst = append(dst, '-')
	}
	if n.exponent != 0 || len(n.whole)+len(n.fraction) > maxZeros {
		return n.appendShifted(dst)
	}
	return n.append(dst)
}

// decimal has no zero before its whole part, or after its fraction.
type decimal struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func parseDecimal(text []byte) (n decimal, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	n.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	ok = len(n.whole)+len(n.fraction) > 0
	if len(text) > 0 {
		exponent, err := strconv.ParseInt(string(text[1:]), 10, 24)
		n.exponent, ok = int(exponent), ok && err == nil && (text[0] == 'e' || text[0] == 'E')
	}
	n.whole, n.fraction = bytes.TrimLeft(n.whole, "0"), bytes.TrimRight(n.fraction, "0")
	return n, ok
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && '0' <= text[i] && text[i] <= '9' {
		i++
	}
	return text[:i], text[i:]
}

// append leaves out the sign and the exponent.
func (n decimal) append(dst []byte) []byte {
	dst = append(dst, n.whole...)
	if len(n.whole) == 0 {
		dst = append(dst, '0')
	}
	if len(n.fraction) > 0 {
		dst = append(append(dst, '.'), n.fraction...)
	}
	return dst
}

// appendShifted moves the point by the exponent. The number must not be zero.
func (n decimal) appendShifted(dst []byte) []byte {
	digits := bytes.TrimLeft(slices.Concat(n.whole, n.fraction), "0")
	point := len(digits) - len(n.fraction) + n.exponent // This many digits stand before it.
	digits = bytes.TrimRight(digits, "0")
	zeros := func(count int) []byte { return bytes.Repeat([]byte("0"), count) }
	switch {
	case -point > maxZeros || point-len(digits) > maxZeros:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(point-len(digits)), 10)
	case point < 0:
		return decimal{fraction: slices.Concat(zeros(-point), digits)}.append(dst)
	case point > len(digits):
		return decimal{whole: slices.Concat(digits, zeros(point-len(digits)))}.append(dst)
	default:
		return decimal{whole: digits[:point], fraction: digits[point:]}.append(dst)
	}
}

// appendRounded writes a number of JSON as BigQuery and MySQL keep it.
func appendRounded(dst, text []byte) []byte {
	_, notSigned := strconv.ParseInt(string(text), 10, 64)
	_, notUnsigned := strconv.ParseUint(string(text), 10, 64)
	if notSigned != nil && notUnsigned != nil {
		text = appendFloat(nil, text, 64)
	}
	return appendNumber(dst, text)
}
