package filter

import "github.com/backfiller/backfiller/events"

// parser reads a SQL condition:
//
//	or        = and {OR and}
//	and       = not {AND not}
//	not       = NOT not | predicate
//	predicate = operand [comparison operand | = ANY array | != ALL array | IS … |
//	            [NOT] IN (…) | [NOT] BETWEEN operand AND operand | [NOT] LIKE operand]
//	operand   = product {("+" | "-") product}
//	product   = cast {"*" cast}
//	cast      = primary {"::" type}
//	primary   = column | literal | CAST(operand AS type) | DATE(operand) | "(" or {"," operand} ")"
type parser struct {
	lexer
	nestingLeft int
	operands    int
	numbers     *numberReader
	leaves      leafPool
}

// parseWhere returns the canonical tree of a request's condition.
func parseWhere(src string, numbers *numberReader) (*node, *Error) {
	p := parser{lexer: lexer{src: src}, nestingLeft: events.MaxNesting, numbers: numbers, leaves: leafPool{}}
	if len(src) > events.MaxDataBytes {
		return nil, tooLarge("the condition is longer than %d MiB; send it as several requests", events.MaxDataBytes>>20)
	}
	p.fail(checkText(src))
	return p.parse()
}

// parsePrinted returns the canonical tree of a filter that this package printed.
func parsePrinted(src string) (*node, *Error) {
	p := parser{
		lexer: lexer{src: src, printed: true}, nestingLeft: maxPrintedNesting, numbers: &numberReader{}, leaves: leafPool{},
	}
	tree, err := p.parse()
	if err == nil && (tree.isConstant() || tree.hasValue(literal.awaitsType)) {
		return nil, invalid("the filter is a constant, or is not in Datastream's grammar")
	}
	return tree, err
}

func (p *parser) parse() (*node, *Error) {
	p.next()
	p.accept("WHERE")
	if p.tok.kind == tokenEnd && p.err == nil {
		return nil, noRows("the condition is blank; say which rows, or leave the field out")
	}
	tree := p.condition(p.or())
	if p.accept(";") && p.tok.kind != tokenEnd {
		p.refuse(p.tok.at, "a second statement is not supported; send one condition")
	}
	if p.tok.kind != tokenEnd {
		p.unexpected("AND, OR or the end of the condition")
	}
	if p.err != nil {
		return nil, p.err
	}
	return canonical(tree, false), nil
}

func (p *parser) accept(key string) bool {
	if p.tok.key != key {
		return false
	}
	p.next()
	return true
}

// nextIs looks one token past the current one.
func (p *parser) nextIs(key string) bool {
	ahead := p.lexer
	ahead.next()
	return ahead.tok.key == key
}

func (p *parser) expect(key string) {
	if !p.accept(key) {
		p.unexpected(key)
	}
}

// unexpected never quotes the token, which may be a value that lacks its quotes.
func (p *parser) unexpected(wanted string) {
	if message := refusals[p.tok.key]; message != "" {
		p.refuse(p.tok.at, message)
	}
	p.refuse(p.tok.at, "expected "+wanted)
}

// nested runs parse one level deeper.
func (p *parser) nested(parse func() operand) operand {
	if p.nestingLeft == 0 {
		p.fail(p.tok.at,
			tooLarge("the condition nests more than %d levels deep; remove parentheses, or use IN or keys", events.MaxNesting))
		return operand{}
	}
	p.nestingLeft--
	defer func() { p.nestingLeft++ }()
	return parse()
}

func (p *parser) or() operand  { return p.series(or, "OR", p.and) }
func (p *parser) and() operand { return p.series(and, "AND", p.not) }

func (p *parser) series(joiner op, keyword string, parse func() operand) operand {
	first := parse()
	if p.tok.key != keyword {
		return first
	}
	kids := []*node{p.condition(first)}
	for p.accept(keyword) {
		kids = append(kids, p.condition(parse()))
	}
	return operand{at: first.at, condition: draft(joiner, kids...)}
}

func (p *parser) not() operand {
	if p.tok.key != "NOT" {
		return p.predicate()
	}
	return p.nested(func() operand {
		return operand{at: p.next().at, condition: negation(p.condition(p.not()))}
	})
}

// condition requires an operand to be true or false by itself.
func (p *parser) condition(o operand) *node {
	switch {
	case o.condition != nil:
		return o.condition
	case o.value.kind == kindBool:
		return constant(o.value == literalTrue)
	case p.tok.kind == tokenEnd || keywords[p.tok.key] || p.tok.key == ")" || p.tok.key == ";":
		p.refuse(o.at, "a column or value alone is not a condition; compare a column with a literal, as in active = TRUE")
	default:
		p.unexpected("a comparison, IN, BETWEEN or IS")
	}
	return constant(false)
}
