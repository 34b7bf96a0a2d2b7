package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// hoursForm captures a sign, hours, minutes, seconds and their fraction. With so few digits, and
// those of the days before them, the seconds cannot overflow.
const hoursForm = `([-+]?)(\d{1,10}):(\d\d?):(\d\d?)(?:\.(\d{0,9}))?`

// Both of these capture a sign, years, months and days, and then the hoursForm. In BigQuery's
// form, the sign is that of the years and the months.
var (
	bigQueryInterval = regexp.MustCompile(`^(-?)(\d{1,10})-(\d\d?) (-?\d{1,10}) ` + hoursForm + `$`)
	postgresInterval = regexp.MustCompile(
		`^()(?:([-+]?\d{1,10}) years? ?)?(?:([-+]?\d{1,10}) mons? ?)?(?:([-+]?\d{1,10}) days? ?)?(?:` + hoursForm + `)?$`)
	zonedTimeForm = regexp.MustCompile(`^` + hoursForm + `(?:([-+])(\d\d)(?::(\d\d))?(?::(\d\d))?)?$`)
)

const secondsPerDay = 24 * 60 * 60

// span is a length of time. Its nanoseconds have the sign of the whole, and may be all that has one.
type span struct{ seconds, nanoseconds int64 }

// number reads what a pattern has captured. No digits mean 0.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

func signOf(sign string) int64 {
	if sign == "-" {
		return -1
	}
	return 1
}

// spanOf reads the parts of an hoursForm, and adds seconds to it.
func spanOf(parts []string, seconds int64) span {
	sign := signOf(parts[0])
	s := span{
		seconds:     seconds + sign*(3600*number(parts[1])+60*number(parts[2])+number(parts[3])),
		nanoseconds: sign * number(parts[4]+strings.Repeat("0", 9-len(parts[4]))),
	}
	switch {
	case s.seconds > 0 && s.nanoseconds < 0:
		return span{s.seconds - 1, s.nanoseconds + int64(time.Second)}
	case s.seconds < 0 && s.nanoseconds > 0:
		return span{s.seconds + 1, s.nanoseconds - int64(time.Second)}
	}
	return s
}

func (s span) append(dst []byte) []byte {
	if s.seconds < 0 || s.nanoseconds < 0 {
		dst = append(dst, '-')
		s = span{-s.seconds, -s.nanoseconds}
	}
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", s.seconds/3600, s.seconds/60%60, s.seconds%60)
	return appendFraction(dst, fmt.Appendf(nil, "%09d", s.nanoseconds))
}

// appendInterval writes any months, and then hours. PostgreSQL reads that form, and so does MySQL if it has no months.
func appendInterval(dst, text []byte) []byte {
	months, s, ok := parseInterval(text)
	if !ok {
		return append(dst, text...)
	}
	if months != 0 {
		dst = fmt.Appendf(dst, "%d mons ", months)
	}
	return s.append(dst)
}

func parseInterval(text []byte) (months int64, rest span, ok bool) {
	parts := postgresInterval.FindStringSubmatch(string(text))
	if parts == nil {
		parts = bigQueryInterval.FindStringSubmatch(string(text))
	}
	if parts == nil || len(text) == 0 {
		return 0, span{}, false
	}
	months = signOf(parts[1]) * (12*number(parts[2]) + number(parts[3]))
	return months, spanOf(parts[5:], secondsPerDay*number(parts[4])), true
}

func appendZonedTime(dst, text []byte) []byte {
	parts := zonedTimeForm.FindStringSubmatch(string(text))
	if parts == nil || parts[1] != "" {
		return append(dst, text...)
	}
	offset := signOf(parts[6]) * (3600*number(parts[7]) + 60*number(parts[8]) + number(parts[9]))
	const beyondAnyOffset = 5 * secondsPerDay
	s := spanOf(parts[1:], beyondAnyOffset-offset)
	s.seconds %= secondsPerDay
	return s.append(dst)
}
