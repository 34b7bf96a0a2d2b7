package filter

// The search gives up after this much work, and the filter is then accepted.
const (
	searchBudget    = 400_000
	choiceCost      = 20
	searchListItems = 10_000
	bytesPerStep    = 64
)

// maxTrail bounds the search's memory. Past so many facts it forgets them all and goes on. That
// loses little, because the tests of one column are neighbours in a canonical tree.
const maxTrail = 1 << 15

// checkSelective refuses a tree that selects every row, or none.
func checkSelective(tree *node) *Error {
	switch {
	case !possible(tree, true):
		return invalid(
			"the filter is always true, NULLs aside, so it would reload the whole table; check its ORs, or send full")
	case !possible(tree, false):
		return invalid("the filter is always false, so it would repair nothing; check its bounds and its ANDs")
	}
	return nil
}

// possible reports whether some row may satisfy a tree, or its negation. In doubt, it may.
//
// A column's value and whether it is NULL count as independent. So "x = 1 OR x != 1" has no
// way to be false, while "x IS NOT NULL" has.
func possible(tree *node, negated bool) bool {
	s := search{negated: negated, budget: searchBudget, known: map[subject]knowledge{}}
	return s.satisfy(tree, nil)
}

// search assumes tests one by one, and takes them back when they contradict each other.
type search struct {
	negated bool
	budget  int
	known   map[subject]knowledge
	trail   []change
	// forgotten counts the changes that were dropped from the start of the trail.
	forgotten int
}

// choice is a list of nodes, each of which offers alternatives.
type choice struct {
	node *node
	rest *choice
}

// satisfy reports whether n and all the pending choices can hold beside what is known.
func (s *search) satisfy(n *node, pending *choice) bool {
	s.budget -= choiceCost
	if s.budget < 0 {
		return true
	}
	defer s.undo(s.forgotten + len(s.trail))
	if !s.assume(n, &pending) {
		return false
	}
	if pending == nil {
		return true
	}
	for _, kid := range pending.node.kids {
		if s.satisfy(kid, pending.rest) {
			return true
		}
	}
	for _, value := range pending.node.values {
		if s.satisfy(leaf(pending.node.column, pending.node.op, value), pending.rest) {
			return true
		}
	}
	return false
}

// assume records what n requires for certain, and adds its choices to pending.
func (s *search) assume(n *node, pending **choice) bool {
	s.budget--
	test := n.op.oppositeIf(s.negated)
	switch {
	case test == or || test == equal && len(n.values) > 1:
		*pending = &choice{n, *pending}
	case test == isNull:
		return s.narrow(subject{identity(n.column), aspectNull}, equal)
	case test == isNotNull:
		return s.narrow(subject{identity(n.column), aspectNull}, unequal)
	case test == and:
		for _, kid := range n.kids {
			if !s.assume(kid, pending) {
				return false
			}
		}
	default:
		return s.assumeEach(identity(n.column), test, n.values)
	}
	return true
}

func (s *search) assumeEach(column string, test op, values []literal) bool {
	// One long list must not use up the budget before the tests beside it are seen.
	for _, value := range values[:min(len(values), searchListItems)] {
		s.budget--
		if s.budget > 0 && !s.assumeComparison(column, test, value) {
			return false
		}
	}
	return true
}
