package filter

import (
	"strings"

	"github.com/backfiller/backfiller/events"
)

// Plan is a request's rows as filters that Datastream accepts.
//
// The parts are a product: Shape cuts Terms into factors, and a part is the AND of one term
// from each factor. So a condition that every part carries is held once.
type Plan struct {
	// Digest identifies the request's filter. It ignores how the filter is written and cut, and it
	// is the same with any Table or none, unless that chooses among RangeColumns. It is stored, so it
	// must not change.
	Digest string
	// Literals is a hash of what Digest ignores but a column's type may respect: how numbers are
	// written, and which instants a range means. It does not depend on the Table. Specs with equal
	// Digest and equal Literals have equal Rows on every table.
	Literals string
	// Rows is the digest of the filter as written for the Table, so it stands for the rows that are
	// selected. It equals Digest if the Table changed nothing, or if there is none.
	Rows string
	// NeedsColumns is true if the spec has no Table, and can be put into Datastream's grammar only
	// once its columns' types are known. Only Digest and Literals are set then.
	NeedsColumns bool
	// Warnings are what the columns' types give cause for.
	Warnings []events.Warning
	// Columns is equal for plans on the same set of columns.
	Columns string
	// Stepped is true if a range's step made the parts, which must then run alone.
	Stepped bool
	// Backslash is true if a value or a name holds one. MySQL and Spanner read it as an escape.
	Backslash bool

	Terms []string
	Shape Shape
}

// Shape holds the number of terms in each factor. It is stored, so its meaning must not change.
type Shape []int

// Parts returns the number of parts.
func (s Shape) Parts() int {
	parts := 1
	for _, n := range s {
		parts *= n
	}
	return parts
}

// Terms returns the positions of a part's terms. The first factor varies fastest.
func (s Shape) Terms(part int) []int {
	positions, first := make([]int, len(s)), 0
	for i, n := range s {
		positions[i] = first + part%n
		part, first = part/n, first+n
	}
	return positions
}

// Part returns the filter of one part. It panics if the plan needs columns, since the only other
// answer is an empty filter, which would reload the whole table.
func (p Plan) Part(part int) string {
	if p.NeedsColumns {
		panic("filter: a plan that needs columns has no parts to print")
	}
	var terms []string
	for _, at := range p.Shape.Terms(part) {
		terms = append(terms, p.Terms[at])
	}
	return Join(terms)
}

// Join makes a part's filter from its terms, which already hold any parentheses that they need.
func Join(terms []string) string { return strings.Join(terms, and.separator()) }
