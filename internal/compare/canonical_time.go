package compare

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/internal/filter"
)

const (
	timestampLayout = "2006-01-02 15:04:05.999999999"
	// Datastream writes these for PostgreSQL's infinities.
	firstTimestamp = "0001-01-01 00:00:00"
	lastTimestamp  = "9999-12-31 23:59:59.999999"
)

// appendTimestamp writes a time in UTC, without an offset. MySQL's dates with a zero month or day are NULL.
func appendTimestamp(dst, text []byte) (_ []byte, isNull bool) {
	const dateEnd, secondsEnd = len(time.DateOnly), len(time.DateTime)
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
	// Most timestamps are in UTC already, and need no parsing.
	if len(text) >= secondsEnd && (text[dateEnd] == ' ' || text[dateEnd] == 'T') && text[13] == ':' && text[16] == ':' {
		fraction, zone := []byte(nil), text[secondsEnd:]
		if len(zone) > 0 && zone[0] == '.' {
			fraction, zone = cutDigits(zone[1:])
		}
		switch string(zone) {
		case "", "+00", "Z", "+00:00", " UTC":
			dst = append(append(append(dst, text[:dateEnd]...), ' '), text[dateEnd+1:secondsEnd]...)
			return appendFraction(dst, fraction), false
		}
	}
	if t, _, ok := filter.ParseTime(string(text)); ok {
		return t.UTC().AppendFormat(dst, timestampLayout), false
	}
	return append(dst, text...), false
}

func appendFraction(dst, digits []byte) []byte {
	if digits = bytes.TrimRight(digits, "0"); len(digits) > 0 {
		dst = append(append(dst, '.'), digits...)
	}
	return dst
}

func appendDate(dst, text []byte) (_ []byte, isNull bool) {
	if string(text) == "infinity" {
		return append(dst, lastTimestamp[:len(time.DateOnly)]...), false
	}
	start := len(dst)
	dst, isNull = appendTimestamp(dst, text)
	return dst[:start+len(bytes.TrimSuffix(dst[start:], []byte(" 00:00:00")))], isNull
}

// timeForm also matches an INTERVAL of days and hours that have the same sign.
var timeForm = regexp.MustCompile(`^(?:0-0 (-?\d{1,7}) )?(-?)(\d{1,9}):(\d\d?):(\d\d?)(?:\.(\d*))?$`)

func appendTime(dst, text []byte) []byte {
	parts := timeForm.FindSubmatch(text)
	if parts == nil {
		return append(dst, text...)
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(string(parts[i])) // It has only digits, and none mean 0.
		return n
	}
	days, negative := number(1), len(parts[2]) > 0
	if days != 0 && (days < 0) != negative && number(3)+number(4)+number(5)+number(6) > 0 {
		return append(dst, text...)
	}
	if negative || days < 0 {
		dst, days = append(dst, '-'), -days
	}
	return appendFraction(fmt.Appendf(dst, "%02d:%02d:%02d", 24*days+number(3), number(4), number(5)), parts[6])
}
