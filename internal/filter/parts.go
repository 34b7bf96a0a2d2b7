package filter

import (
	"maps"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
)

// cut prints a selection as parts of at most maxBytes.
func (p *Plan) cut(s selection, maxBytes int) *Error {
	factors, err := s.factors(maxBytes)
	if err == nil {
		p.Terms, err = printTerms(factors)
	}
	if err != nil {
		return err.in(s.largestField())
	}
	p.Shape, p.Columns = shapeOf(factors), columnsOf(s.where, s.keys, s.span.whole())
	p.Stepped = s.span != nil && s.span.stepped
	p.Backslash = slices.ContainsFunc(p.Terms, func(term string) bool { return strings.Contains(term, `\`) })
	return nil
}

func (s selection) factors(maxBytes int) ([][]*node, *Error) {
	steps := s.span.steps()
	if len(steps) == 0 {
		return fit(s.whole(), maxBytes)
	}
	longest := slices.MaxFunc(steps, func(a, b *node) int { return a.size() - b.size() }).size()
	rest := combine(and, s.where, s.keys)
	if rest.isConstant() {
		return [][]*node{steps}, checkFits(longest, maxBytes)
	}
	beside := longest + len(and.separator())
	if err := checkFits(beside+rest.floorInAnd(), maxBytes); err != nil {
		return nil, err
	}
	factors, err := factorise(flatten(and, []*node{rest}), maxBytes-beside)
	return append(factors, steps), err
}

// fit returns the factors of a tree that has no steps beside it.
func fit(tree *node, maxBytes int) ([][]*node, *Error) {
	if err := checkFits(tree.floor(), maxBytes); err != nil {
		return nil, err
	}
	if tree.op == and && tree.size() > maxBytes {
		return factorise(tree.kids, maxBytes)
	}
	pieces, err := split(tree, maxBytes)
	return [][]*node{pieces}, err
}

func checkFits(floor, maxBytes int) *Error {
	if floor > maxBytes {
		return tooLarge("a part would need %d bytes, and a filter may have %d; "+
			"only IN, OR and keys can be split, so shorten the other conditions, or raise BACKFILLER_MAX_FILTER_BYTES", floor,
			maxBytes)
	}
	return nil
}

func printTerms(factors [][]*node) ([]string, *Error) {
	if shapeOf(factors).Parts() > events.MaxParts {
		return nil, tooManyParts()
	}
	pieces, total := slices.Concat(factors...), 0
	for _, piece := range pieces {
		total += piece.sizeIn(and)
	}
	if total > maxPlanBytes {
		return nil, planTooLarge()
	}
	terms := make([]string, len(pieces))
	for i, piece := range pieces {
		if len(factors) == 1 {
			terms[i] = piece.String()
		} else {
			terms[i] = piece.stringIn(and)
		}
	}
	return terms, nil
}

func columnsOf(trees ...*node) string {
	columns := map[string]bool{}
	for _, tree := range trees {
		tree.eachLeaf(func(n *node) { columns[n.column] = true })
	}
	return hash(strings.Join(slices.Sorted(maps.Keys(columns)), comma))
}
