package filter

import (
	"math/big"
	"time"

	"github.com/backfiller/backfiller/events"
)

// span is a parsed range.
type span struct {
	column string
	// edges are the start, the cuts that a step makes, and the end.
	edges   []literal
	stepped bool
	// period is nil for a range of numbers.
	period *period
}

// whole returns the condition for the whole range. Without a range, that is the constant true.
func (s *span) whole() *node {
	if s == nil {
		return constant(true)
	}
	return s.between(s.edges[0], s.edges[len(s.edges)-1])
}

// asWritten is like whole, but its bounds also tell the instants. It is only for hashing.
func (s *span) asWritten() *node {
	if s == nil || s.period == nil {
		return s.whole()
	}
	bound := func(reading, instant time.Time) literal {
		return literal{sql: timeLiteral(reading).sql + " AT " + instantLiteral(instant).sql, kind: kindText}
	}
	readings := s.period.readings
	return s.between(bound(readings[0], s.period.start), bound(readings[len(readings)-1], s.period.end))
}

// steps returns a condition for each slice of a range that has a step.
func (s *span) steps() []*node {
	var steps []*node
	for i := 1; s != nil && s.stepped && i < len(s.edges); i++ {
		steps = append(steps, s.between(s.edges[i-1], s.edges[i]))
	}
	return steps
}

func (s *span) between(from, to literal) *node {
	return branch(and, leaf(s.column, atLeast, from), leaf(s.column, less, to))
}

func parseRange(r *events.Range, now time.Time) (*span, *Error) {
	column, err := columnName(r.Column)
	if err != nil {
		return nil, err.in("range.column")
	}
	if err := checkRangeFields(r); err != nil {
		return nil, err
	}
	s := &span{column: column, stepped: given(r.Step)}
	if r.From.Kind() == events.KindNumber {
		s.edges, err = numberEdges(r)
		return s, err
	}
	s.period, err = parsePeriod(r, now)
	if err != nil {
		return nil, err
	}
	s.edges = literalsOf(s.period.readings, timeLiteral)
	return s, nil
}

func given(v events.Value) bool { return v.Kind() != events.KindNull }

// checkRangeFields refuses fields that do not go together.
func checkRangeFields(r *events.Range) *Error {
	switch {
	case r.Last != "" && (given(r.From) || given(r.To)):
		return invalid("it replaces from and to; give one or the other").in("range.last")
	case r.Last != "":
		return nil
	case !given(r.From) || !given(r.To):
		return invalid("a range needs both from and to, or last; for an open end, use where").in("range")
	case r.Align != "":
		return invalid("it applies only to last; remove it").in("range.align")
	case r.From.Kind() != r.To.Kind() || r.From.Kind() == events.KindBool:
		return invalid("from and to must be two numbers or two timestamps").in("range")
	case r.From.Kind() == events.KindNumber && r.TimeZone != "":
		return invalid("it applies only to timestamps; remove it").in("range.timeZone")
	}
	return nil
}

func emptyRange() *Error {
	return invalid("the range is empty; from must come before to, which is excluded").in("range")
}

func numberEdges(r *events.Range) ([]literal, *Error) {
	from, err := exactNumber(r.From)
	if err != nil {
		return nil, err.in("range.from")
	}
	to, err := exactNumber(r.To)
	if err != nil {
		return nil, err.in("range.to")
	}
	if from.Cmp(to) >= 0 {
		return nil, emptyRange()
	}
	step := new(big.Rat).Sub(to, from)
	if given(r.Step) {
		step, err = exactNumber(r.Step)
		if err != nil || step.Sign() <= 0 {
			return nil, invalid("a range of numbers takes a positive number as its step").in("range.step")
		}
	}
	var points []*big.Rat
	for at := from; at.Cmp(to) < 0; at = new(big.Rat).Add(at, step) {
		points = append(points, at)
		if len(points) > events.MaxParts {
			return nil, tooManyParts().in("range.step")
		}
	}
	return decimals(append(points, to))
}

func exactNumber(v events.Value) (*big.Rat, *Error) {
	if v.Kind() != events.KindNumber {
		return nil, malformedNumber()
	}
	number, err := numberLiteral(v.String())
	if err != nil {
		return nil, err
	}
	return number.rat(), nil
}

// decimals prints numbers without exponents, which would make MySQL round them.
func decimals(points []*big.Rat) ([]literal, *Error) {
	edges := make([]literal, len(points))
	for i, point := range points {
		var err *Error
		edges[i], err = decimalLiteral(point)
		if err != nil {
			return nil, tooLarge("a bound is longer than %d characters when written out; use where", maxNumberBytes).in("range")
		}
	}
	return edges, nil
}
