package filter

import (
	"math/big"
	"slices"
	"strings"
	"time"
)

// subject is a column set against one literal, or else one of the aspects below.
type subject struct{ column, against string }

const (
	aspectNull    = "null"
	aspectBool    = "bool"
	aspectText    = "text"
	aspectNumber  = "number"
	aspectClock   = "clock"
	aspectInstant = "instant"
)

type knowledge struct {
	excluded  op
	low, high *big.Rat
	text      string
}

type change struct {
	subject subject
	before  knowledge
}

func (s *search) assumeComparison(column string, test op, value literal) bool {
	switch {
	case value.awaitsType():
		s.budget -= len(value.sql) / bytesPerStep
		return s.narrow(subject{column, value.sql}, test)
	case value.kind == kindBool && !truthWords[strings.ToLower(value.sql)]: // A boolean equals FALSE, or else is greater.
		return s.narrow(subject{column, aspectBool}, test&atLeast)
	case value.kind == kindBool: // Equal to TRUE is greater than FALSE, and less is equal.
		return s.narrow(subject{column, aspectBool}, test>>1)
	case value.isNumber():
		return s.assumeOrdered(subject{column, aspectNumber}, test, value.rat())
	}
	return s.assumeText(column, test, value)
}

// assumeText orders only timestamps, since a collation can order other strings either way.
// It takes two strings for unequal if more than letter case and outer spaces set them apart.
func (s *search) assumeText(column string, test op, value literal) bool {
	s.budget -= len(value.sql) / bytesPerStep
	text := strings.Trim(value.sql, "' ")
	switch stamp, ok := parseTimestamp(text); {
	case ok && stamp.hasOffset:
		return s.assumeOrdered(subject{column, aspectInstant}, test, seconds(stamp.time))
	case ok:
		return s.assumeOrdered(subject{column, aspectClock}, test, seconds(stamp.time))
	}
	return s.narrow(subject{column, value.sql}, test) &&
		(test != equal || s.pin(subject{column, aspectText}, "'"+strings.ToLower(text)))
}

func seconds(t time.Time) *big.Rat {
	fraction := big.NewRat(int64(t.Nanosecond()), int64(time.Second))
	return fraction.Add(fraction, big.NewRat(t.Unix(), 1))
}

func (s *search) assumeOrdered(scale subject, test op, point *big.Rat) bool {
	s.budget -= (point.Num().BitLen() + point.Denom().BitLen()) / 16
	return s.narrow(subject{scale.column, scale.against + point.RatString()}, test) && s.bound(scale, test, point)
}

// narrow keeps only the given outcomes, and reports whether any is left.
func (s *search) narrow(about subject, outcomes op) bool {
	k := s.known[about]
	k.excluded |= outcomes.opposite()
	s.record(about, k)
	return k.excluded != anyOutcome
}

// bound tightens a column's bounds, and reports whether they still leave room.
func (s *search) bound(about subject, test op, point *big.Rat) bool {
	k := s.known[about]
	if test&less == 0 && (k.low == nil || point.Cmp(k.low) > 0) {
		k.low = point
	}
	if test&greater == 0 && (k.high == nil || point.Cmp(k.high) < 0) {
		k.high = point
	}
	s.record(about, k)
	return k.low == nil || k.high == nil || k.low.Cmp(k.high) <= 0
}

// pin fixes a column's text, and reports whether it had no other.
func (s *search) pin(about subject, text string) bool {
	before := s.known[about].text
	s.record(about, knowledge{text: text})
	return before == "" || before == text
}

func (s *search) record(about subject, k knowledge) {
	if len(s.trail) == maxTrail {
		clear(s.known)
		s.trail, s.forgotten = s.trail[:0], s.forgotten+maxTrail
	}
	if before := s.known[about]; before != k {
		s.trail = append(s.trail, change{about, before})
		s.known[about] = k
	}
}

func (s *search) undo(mark int) {
	mark = max(mark-s.forgotten, 0)
	for _, undone := range slices.Backward(s.trail[mark:]) {
		if undone.before == (knowledge{}) {
			delete(s.known, undone.subject)
		} else {
			s.known[undone.subject] = undone.before
		}
	}
	s.trail = s.trail[:mark]
}

// identity is equal for the names of one column: id, ID and "id", but not "ID".
func identity(column string) string {
	if strings.Contains(column, `"`) {
		return strings.ReplaceAll(column, `"`, "")
	}
	return strings.ToLower(column)
}
