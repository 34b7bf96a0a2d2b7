package filter

import (
	"slices"
	"strings"
)

var comparisons = map[string]op{
	"=": equal, "!=": unequal, "<>": unequal, "<": less, "<=": atMost, ">": greater, ">=": atLeast,
}

func (p *parser) predicate() operand {
	left := p.operand()
	negated := p.accept("NOT")
	var tree *node
	switch comparison := comparisons[p.tok.key]; {
	case p.accept("IN"):
		tree = p.in(left)
	case p.accept("BETWEEN"):
		low := p.compare(left, atLeast, p.operand())
		p.expect("AND")
		tree = draft(and, low, p.compare(left, atMost, p.operand()))
	case p.tok.key == "LIKE":
		tree = p.like(left)
	case negated:
		p.unexpected("IN, BETWEEN or LIKE")
		return left
	case p.accept("IS"):
		negated = p.accept("NOT")
		tree = p.is(left)
	case comparison != 0:
		p.next()
		tree = p.comparison(left, comparison)
	default:
		return left
	}
	if negated {
		tree = negation(tree)
	}
	return operand{at: left.at, condition: tree}
}

// comparison reads what follows a comparison's symbol.
func (p *parser) comparison(left operand, comparison op) *node {
	quantifier := p.tok
	if quantifier.key != "ANY" && quantifier.key != "ALL" || !p.nextIs("(") {
		return p.compare(left, comparison, p.operand())
	}
	if quantifier.key == "ANY" && comparison != equal || quantifier.key == "ALL" && comparison != unequal {
		p.refuse(quantifier.at, refuseArray)
	}
	p.next()
	tree := p.anyOf(left, p.array)
	if comparison == unequal {
		return negation(tree)
	}
	return tree
}

// like reads a pattern that holds no wildcard and no escape.
func (p *parser) like(left operand) *node {
	at := p.next().at
	pattern := p.operand().value
	if left.column == "" || pattern.kind != kindText || strings.ContainsAny(pattern.sql, `%_\`) {
		p.refuse(at, refusals["LIKE"])
	}
	return leaf(left.column, equal, pattern.deferredAs(kindPattern))
}

func (p *parser) compare(left operand, comparison op, right operand) *node {
	switch {
	case left.dateOf != "" && right.value.kind == kindText && isDate(right.value.text()):
		return leaf(left.dateOf, comparison, right.value.deferredAs(kindDay))
	case left.dateOf != "":
		p.refuse(right.at, "a column that is cast to a date can be compared only with a date; write 'YYYY-MM-DD'")
	case right.dateOf != "":
		return p.compare(right, comparison.mirrored(), left)
	case left.column != "" && right.isValue():
		return p.leaves.leaf(left.column, comparison, right.value)
	case left.isValue() && right.column != "":
		return p.leaves.leaf(right.column, comparison.mirrored(), left.value)
	case left.isValue() && right.isValue():
		return p.compareValues(left, comparison, right)
	case left.isTuple() && len(left.tuple) == len(right.tuple) && !slices.ContainsFunc(left.tuple, operand.isTuple):
		return p.compareTuples(left.tuple, comparison, right.tuple)
	case left.isNull():
		p.refuse(left.at, refuseNull)
	case right.isNull():
		p.refuse(right.at, refuseNull)
	case left.column != "" && right.column != "":
		p.refuse(right.at, refuseColumns)
	default:
		p.refuse(left.at,
			"a condition, or tuples that nest or differ in length, cannot be compared; compare each column with a literal")
	}
	return constant(false)
}

// compareTuples lets the first pair that differs decide, as SQL does.
func (p *parser) compareTuples(left []operand, comparison op, right []operand) *node {
	first := func(test op) *node { return p.compare(left[0], test, right[0]) }
	if len(left) == 1 {
		return first(comparison)
	}
	rest := p.compareTuples(left[1:], comparison, right[1:])
	switch comparison {
	case equal:
		return draft(and, first(equal), rest)
	case unequal:
		return draft(or, first(unequal), rest)
	default:
		return draft(or, first(comparison&^equal), draft(and, first(equal), rest))
	}
}

// compareValues decides only what every database decides alike.
func (p *parser) compareValues(left operand, comparison op, right operand) *node {
	a, b, outcome := left.value.standard(), right.value.standard(), equal
	switch {
	case a == b:
	case a.kind == kindExact && b.kind == kindExact:
		outcome = [...]op{less, equal, greater}[a.rat().Cmp(b.rat())+1]
	default:
		p.refuse(left.at, "two literals are compared, and the result depends on the database; remove the comparison. "+
			"A column takes double quotes or none")
	}
	return constant(comparison&outcome != 0)
}

func (p *parser) is(left operand) *node {
	switch {
	case left.isTuple() || left.condition != nil || left.dateOf != "":
		p.refuse(left.at, "IS applies only to a column; test each column by itself")
	case p.accept("NULL"):
		if left.column == "" {
			return constant(left.isNull())
		}
		return leaf(left.column, isNull)
	case left.column != "" && p.accept("TRUE"):
		// Not "= TRUE": in MySQL, every number but 0 is true.
		return draft(and, leaf(left.column, unequal, literalFalse), leaf(left.column, isNotNull))
	case left.column != "" && p.accept("FALSE"):
		return draft(and, leaf(left.column, equal, literalFalse), leaf(left.column, isNotNull))
	default:
		p.unexpected("NULL")
	}
	return constant(false)
}
