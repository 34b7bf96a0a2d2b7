package filter

import (
	"cmp"
	"slices"

	"github.com/backfiller/backfiller/events"
)

// split returns pieces of at most room bytes, whose union is n. It needs n.floor() <= room.
func split(n *node, room int) ([]*node, *Error) {
	switch {
	case n.size() <= room:
		return []*node{n}, nil
	case n.op == or:
		return splitOr(n, room)
	case n.op == and:
		factors, err := factorise(n.kids, room)
		return multiply(factors), err
	}
	return splitList(n, room), nil
}

func splitList(n *node, room int) []*node {
	var pieces []*node
	start, total := 0, 0
	for i, value := range n.values {
		total += len(value.sql)
		if n.overhead(i+1-start)+total > room {
			pieces = append(pieces, leaf(n.column, equal, n.values[start:i]...))
			start, total = i, len(value.sql)
		}
	}
	return append(pieces, leaf(n.column, equal, n.values[start:]...))
}

func splitOr(n *node, room int) ([]*node, *Error) {
	var pieces, open []*node
	used := 0
	for _, kid := range n.kids {
		fragments := []*node{kid}
		if kid.size() > room {
			var err *Error
			fragments, err = split(kid, room)
			if err != nil {
				return nil, err
			}
		}
		for _, fragment := range fragments {
			if len(open) > 0 && used+fragment.sizeIn(or) > room {
				pieces, open, used = append(pieces, branch(or, open...)), nil, 0
			}
			open, used = append(open, fragment), used+fragment.sizeIn(or)+len(or.separator())
		}
		if err := checkPieces(len(pieces), room); err != nil {
			return nil, err
		}
	}
	return append(pieces, branch(or, open...)), nil
}

// checkPieces stops a blow-up early. Two neighbouring pieces together exceed their room.
func checkPieces(pieces, room int) *Error {
	switch {
	case pieces > events.MaxParts:
		return tooManyParts()
	case pieces/2*room > maxPlanBytes:
		return planTooLarge()
	}
	return nil
}

// factorise splits conditions so that one piece of each factor, joined by AND, fits in room.
// The conditions that stay whole come first, as one factor with one piece.
func factorise(conditions []*node, room int) ([][]*node, *Error) {
	var whole []*node
	var factors [][]*node
	parts := 1
	for i, share := range shares(conditions, room) {
		if conditions[i].sizeIn(and) <= share {
			whole = append(whole, conditions[i])
			continue
		}
		pieces, err := split(conditions[i], share-parens)
		if err != nil {
			return nil, err
		}
		parts *= len(pieces)
		if parts > events.MaxParts {
			return nil, tooManyParts()
		}
		factors = append(factors, pieces)
	}
	if len(whole) > 0 {
		factors = slices.Insert(factors, 0, []*node{branch(and, whole...)})
	}
	return factors, nil
}

// shares divides room among conditions. Each gets its floor. From the smallest up, one stays
// whole if that leaves a quarter of the spare room, since splitting it multiplies the parts.
func shares(conditions []*node, room int) []int {
	shares, order := make([]int, len(conditions)), make([]int, len(conditions))
	spare := room - (len(conditions)-1)*len(and.separator())
	for i, condition := range conditions {
		shares[i], order[i] = condition.floorInAnd(), i
		spare -= shares[i]
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(conditions[a].slack(), conditions[b].slack()) })
	for done, i := range order {
		extra := conditions[i].slack()
		if extra > spare*3/4 {
			extra = min(extra, spare/(len(order)-done))
		}
		shares[i] += extra
		spare -= extra
	}
	return shares
}

// slack returns how much of n's length splitting can save.
func (n *node) slack() int { return n.sizeIn(and) - n.floorInAnd() }

// multiply returns every way to join one piece of each factor.
func multiply(factors [][]*node) []*node {
	if len(factors) == 0 {
		return nil
	}
	pieces, shape := slices.Concat(factors...), shapeOf(factors)
	products := make([]*node, shape.Parts())
	for part := range products {
		var kids []*node
		for _, at := range shape.Terms(part) {
			kids = append(kids, pieces[at])
		}
		products[part] = branch(and, kids...)
	}
	return products
}

func shapeOf(factors [][]*node) Shape {
	shape := make(Shape, len(factors))
	for i, pieces := range factors {
		shape[i] = len(pieces)
	}
	return shape
}
