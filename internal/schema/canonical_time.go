package schema

import (
	"bytes"
	"regexp"
	"time"
)

// TimestampLayout is the canonical form of a timestamp, which is in UTC.
const TimestampLayout = "2006-01-02 15:04:05.999999999"

var timestampForm = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(?:([Zz]|UTC)|([+-]\d\d)(?::?(\d\d))?)?)?$`)

// LooksLikeTime reports whether text has the form of an ISO 8601 date or timestamp, valid or not.
func LooksLikeTime(text string) bool { return timestampForm.MatchString(text) }

// ParseTime reads an ISO 8601 date or timestamp. One without an offset comes back as UTC.
func ParseTime(text string) (t time.Time, hasOffset, ok bool) {
	m := timestampForm.FindStringSubmatch(text)
	if m == nil {
		return t, false, false
	}
	hasOffset = m[4] != "" || m[5] != ""
	for i, absent := range [...]string{2: "00:00", 3: ":00", 5: "+00", 6: "00"} {
		if m[i] == "" {
			m[i] = absent
		}
	}
	t, err := time.Parse(time.RFC3339, m[1]+"T"+m[2]+m[3]+m[5]+":"+m[6])
	return t, hasOffset, err == nil
}

const (
	dateEnd    = len(time.DateOnly)
	secondsEnd = len(time.DateTime)
)

// appendTimestamp takes MySQL's dates with a zero month or day for NULL.
func appendTimestamp(dst, text []byte) (_ []byte, isNull bool) {
	switch {
	case string(text) == "-infinity":
		return append(dst, firstTimestamp...), false
	case string(text) == "infinity":
		return append(dst, lastTimestamp...), false
	case len(text) < dateEnd || text[4] != '-' || text[7] != '-':
		return append(dst, text...), false
	case string(text[5:7]) == "00" || string(text[8:10]) == "00":
		return dst, true
	case len(text) == dateEnd:
		return append(append(dst, text...), " 00:00:00"...), false
	}
	if fraction, ok := fractionInUTC(text); ok {
		dst = append(dst, text[:dateEnd]...)
		dst = append(dst, ' ')
		dst = append(dst, text[dateEnd+1:secondsEnd]...)
		return appendFraction(dst, fraction), false
	}
	if t, _, ok := ParseTime(string(text)); ok {
		return t.UTC().AppendFormat(dst, TimestampLayout), false
	}
	return append(dst, text...), false
}

// fractionInUTC returns the digits after the point of a timestamp that is in UTC. Most are, and need no parsing.
func fractionInUTC(text []byte) (digits []byte, ok bool) {
	if len(text) < secondsEnd || text[dateEnd] != ' ' && text[dateEnd] != 'T' || text[13] != ':' || text[16] != ':' {
		return nil, false
	}
	zone := text[secondsEnd:]
	if len(zone) > 0 && zone[0] == '.' {
		digits, zone = cutDigits(zone[1:])
	}
	switch string(zone) {
	case "", "+00", "Z", "+00:00", " UTC":
		return digits, true
	}
	return nil, false
}

func appendFraction(dst, digits []byte) []byte {
	digits = bytes.TrimRight(digits, "0")
	if len(digits) == 0 {
		return dst
	}
	return append(append(dst, '.'), digits...)
}

func appendDate(dst, text []byte) (_ []byte, isNull bool) {
	if string(text) == "infinity" {
		return append(dst, lastDate...), false
	}
	start := len(dst)
	dst, isNull = appendTimestamp(dst, text)
	return dst[:start+len(bytes.TrimSuffix(dst[start:], []byte(" 00:00:00")))], isNull
}
