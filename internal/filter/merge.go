package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MergeOverhead is the most that [Merge] adds to the length of each filter.
const MergeOverhead = len("() OR ")

// Merge returns the exact union of filters that this package printed.
func Merge(filters []string) (string, error) {
	if len(filters) == 0 {
		return "", errors.New("merging filters: there are none")
	}
	trees := make([]*node, len(filters))
	for i, filter := range filters {
		var err *Error
		trees[i], err = parsePrinted(filter)
		if err != nil {
			return "", fmt.Errorf("merging filters: %w", err.in(fmt.Sprintf("filters[%d]", i)))
		}
	}
	if len(filters) == 1 {
		return filters[0], nil
	}
	return combine(or, trees...).String(), nil
}

// Halve cuts a filter that this package printed into two whose union is exactly that filter.
// It succeeds only if each is at most three quarters as long, so repeated halving ends soon.
func Halve(filter string) (a, b string, ok bool) {
	tree, err := parsePrinted(filter)
	if err != nil {
		return "", "", false
	}
	left, right := divide(tree, tree.size()/2)
	if left == nil || right == nil || 4*max(left.size(), right.size()) > 3*len(filter) {
		return "", "", false
	}
	return left.String(), right.String(), true
}

// divide cuts n about at bytes from its start. A side is nil if it gets nothing.
func divide(n *node, at int) (left, right *node) {
	switch {
	case n.floor() == n.size() && at > n.size()/2:
		return n, nil
	case n.floor() == n.size():
		return nil, n
	case n.op == or:
		return divideOr(n, at)
	case n.op == and:
		return divideAnd(n, at)
	}
	count, used := 1, n.overhead(2)/2+len(n.values[0].sql)
	for ; count < len(n.values)-1 && used+len(n.values[count].sql)/2 < at; count++ {
		used += len(n.values[count].sql) + len(comma)
	}
	return leaf(n.column, equal, n.values[:count]...), leaf(n.column, equal, n.values[count:]...)
}

func divideOr(n *node, at int) (left, right *node) {
	// With the largest first, the kid that straddles the cut is as small as it can be.
	kids := slices.SortedStableFunc(slices.Values(n.kids), func(a, b *node) int { return cmp.Compare(b.size(), a.size()) })
	i := 0
	for ; i < len(kids)-1 && kids[i].size() <= at; i++ {
		at -= kids[i].sizeIn(or) + len(or.separator())
	}
	if at <= 0 {
		return union(kids[:i], nil), union(kids[i:], nil)
	}
	left, right = divide(kids[i], at)
	return union(kids[:i], left), union(kids[i+1:], right)
}

func union(kids []*node, extra *node) *node {
	if len(kids) == 0 {
		return extra
	}
	if extra != nil {
		kids = append(slices.Clip(kids), extra)
	}
	return branch(or, kids...)
}

// divideAnd divides the kid with the most to give. Both sides carry the others.
func divideAnd(n *node, at int) (left, right *node) {
	widest := slices.MaxFunc(n.kids, func(a, b *node) int { return cmp.Compare(a.slack(), b.slack()) })
	with := func(side *node) *node {
		if side == nil {
			return nil
		}
		kids := slices.Clone(n.kids)
		kids[slices.Index(kids, widest)] = side
		return branch(and, kids...)
	}
	left, right = divide(widest, at-(n.size()-widest.size())/2)
	return with(left), with(right)
}

// Fingerprint identifies a filter however Datastream reformats it when it echoes it.
// It is empty for a blank filter, which is a full backfill. It is stored, so it must not change.
func Fingerprint(filter string) string {
	if strings.TrimSpace(filter) == "" {
		return ""
	}
	tree, err := parsePrinted(filter)
	if err != nil || tree.size() > maxPlanBytes {
		return hash(filter)
	}
	return tree.digest()
}
