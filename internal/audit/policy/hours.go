package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

const minutesPerDay = 24 * 60

// Hours are the times of day in which a source may be read. The zero Hours are all of them.
type Hours struct {
	// from and until are minutes after midnight, by the clock on the wall.
	from, until int
	zone        *time.Location
}

var hoursForm = regexp.MustCompile(`^(\d\d?)(?:[:.](\d\d))? *(?:[-–—]|to) *(\d\d?)(?:[:.](\d\d))?$`)

func (h *Hours) parse(text string) error {
	parts := hoursForm.FindStringSubmatch(text)
	if parts == nil {
		return errors.New(`write two times of a 24-hour clock, such as "22:00-06:00"`)
	}
	for i, into := range []*int{&h.from, &h.until} {
		hour, _ := strconv.Atoi(parts[1+2*i]) // They are digits.
		minute, _ := strconv.Atoi(parts[2+2*i])
		if minute > 59 || 60*hour+minute > minutesPerDay {
			return errors.New("a time of day is from 00:00 to 24:00")
		}
		*into = 60*hour + minute
	}
	if h.from == h.until {
		return errors.New("the two times are the same. For all day, leave hours out")
	}
	return nil
}

// PerDay returns how long they usually are.
func (h Hours) PerDay() time.Duration {
	return time.Duration((h.until-h.from+minutesPerDay-1)%minutesPerDay+1) * time.Minute
}

func (h Hours) always() bool { return h.PerDay() == 24*time.Hour }

// Contain reports whether the source may be read at a time.
func (h Hours) Contain(t time.Time) bool {
	if h.always() {
		return true
	}
	hour, minute, _ := t.In(h.zone).Clock()
	sinceOpening := (60*hour + minute - h.from + minutesPerDay) % minutesPerDay
	return time.Duration(sinceOpening)*time.Minute < h.PerDay()
}

// LastOpening returns when the hours last began, at or before a time. Without hours, it is that time.
func (h Hours) LastOpening(t time.Time) time.Time {
	if h.always() {
		return t
	}
	year, month, day := t.In(h.zone).Date()
	opening := time.Date(year, month, day, 0, h.from, 0, 0, h.zone)
	if opening.After(t) {
		return time.Date(year, month, day-1, 0, h.from, 0, 0, h.zone)
	}
	return opening
}

// String is empty for all day.
func (h Hours) String() string {
	if h.always() {
		return ""
	}
	return fmt.Sprintf("%02d:%02d-%02d:%02d %s", h.from/60, h.from%60, h.until/60, h.until%60, h.zone)
}
