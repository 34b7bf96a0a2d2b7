package filter

import (
	"cmp"
	"slices"
	"strings"
)

// draft joins what the parser has read, and folds constants away. The result must go through
// canonical before any other use.
func draft(joiner op, kids ...*node) *node {
	for _, kid := range kids {
		if kid.isConstant() && kid.op != joiner {
			return kid
		}
	}
	kids = slices.DeleteFunc(kids, (*node).isConstant)
	if len(kids) == 1 {
		return kids[0]
	}
	return unmeasured(joiner, kids...)
}

// negation drafts a NOT.
func negation(n *node) *node {
	if n.isConstant() {
		return constant(n.op == or)
	}
	return unmeasured(not, n)
}

// canonical returns the one form that a tree shares with its equivalents. It has no NOT,
// and no constant unless it is one. It takes the given tree apart as it goes, so that memory never
// holds both.
func canonical(n *node, negated bool) *node {
	switch {
	case n.op == not:
		return canonical(n.kids[0], !negated)
	case n.isLeaf() && negated:
		return n.testedBy(n.op.opposite())
	case n.isLeaf():
		return n
	}
	joiner := n.op.oppositeIf(negated)
	return combine(joiner, gather(make([]*node, 0, len(n.kids)), joiner, n, negated)...)
}

// gather looks through nested uses of one joiner, so that their terms are sorted only once.
func gather(terms []*node, joiner op, n *node, negated bool) []*node {
	switch {
	case n.op == not:
		return gather(terms, joiner, n.kids[0], !negated)
	case n.op.oppositeIf(negated) != joiner:
		return append(terms, canonical(n, negated))
	}
	for i, kid := range n.kids {
		n.kids[i] = nil
		terms = gather(terms, joiner, kid, negated)
	}
	return terms
}

// combine joins canonical trees, none of which decides the result alone, into a canonical tree.
// It may reuse the slice.
func combine(joiner op, kids ...*node) *node {
	kids = flatten(joiner, kids)
	slices.SortFunc(kids, compareNodes)
	kids = slices.CompactFunc(kids, func(a, b *node) bool { return compareNodes(a, b) == 0 })
	return branch(joiner, foldLists(joiner, kids)...)
}

func flatten(joiner op, kids []*node) []*node {
	if !slices.ContainsFunc(kids, func(kid *node) bool { return kid.op == joiner }) {
		return kids
	}
	flat := make([]*node, 0, len(kids))
	for _, kid := range kids {
		if kid.op == joiner {
			flat = append(flat, kid.kids...)
		} else {
			flat = append(flat, kid)
		}
	}
	return flat
}

// foldLists turns sorted neighbours into one IN under OR, and into one NOT IN under AND.
func foldLists(joiner op, kids []*node) []*node {
	folded := kids[:0]
	for len(kids) > 0 {
		first, n := kids[0], 1
		for first.op.listJoiner() == joiner && n < len(kids) && sameList(first, kids[n]) {
			n++
		}
		if n > 1 {
			var values []literal
			for _, kid := range kids[:n] {
				values = append(values, kid.values...)
			}
			first = lists(first.column, first.op, values)[0]
		}
		folded, kids = append(folded, first), kids[n:]
	}
	return folded
}

func sameList(a, b *node) bool {
	return a.op == b.op && a.column == b.column && a.values[0].kind == b.values[0].kind
}

// listJoiner returns what joins the values of an IN or a NOT IN, and 0 for other ops.
func (o op) listJoiner() op {
	switch o {
	case equal:
		return or
	case unequal:
		return and
	default:
		return 0
	}
}

// lists returns one canonical leaf for each kind of value. It reuses the slice.
func lists(column string, test op, values []literal) []*node {
	slices.SortFunc(values, compareLiterals)
	values = slices.Compact(values)
	var leaves []*node
	for len(values) > 0 {
		n := 1
		for n < len(values) && values[n].kind == values[0].kind {
			n++
		}
		if values[0].kind == kindNone {
			leaves = append(leaves, leaf(column, isNull))
		} else {
			leaves = append(leaves, leaf(column, test, values[:n:n]...))
		}
		values = values[n:]
	}
	return leaves
}

// compareNodes is the canonical order: leaves by column, then branches.
func compareNodes(a, b *node) int {
	switch {
	case a == b:
		return 0
	case a.isLeaf() && b.isLeaf() && a.column != b.column:
		return strings.Compare(a.column, b.column)
	case a.op != b.op:
		return cmp.Compare(a.op, b.op)
	case a.isLeaf():
		return slices.CompareFunc(a.values, b.values, compareLiterals)
	}
	return slices.CompareFunc(a.kids, b.kids, compareNodes)
}
