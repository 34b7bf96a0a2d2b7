package filter

import "strings"

// operand is what a piece of SQL turned out to be. One field beside at is set, or none for NULL.
type operand struct {
	at        int
	column    string
	dateOf    string // a column that is cast to a date
	value     literal
	tuple     []operand
	condition *node
}

func (o operand) isValue() bool { return o.value.kind != kindNone }

func (o operand) isTuple() bool { return o.tuple != nil }

func (o operand) isNull() bool {
	return o.column == "" && o.dateOf == "" && !o.isValue() && o.tuple == nil && o.condition == nil
}

func (p *parser) operand() operand {
	o := p.sum()
	// Refused here, so that the message is about the operator and not about what it left behind.
	if message := refusals[p.tok.key]; message != "" && p.tok.key != "LIKE" {
		p.refuse(p.tok.at, message)
	}
	return o
}

func (p *parser) primary() operand {
	o := operand{at: p.tok.at}
	if p.tok.key == "(" {
		return p.nested(p.parenthesised)
	}
	p.operands++
	if p.operands > maxOperands {
		p.fail(o.at, tooLarge("the condition has more than %d columns and values; send it as several requests", maxOperands))
	}
	switch {
	case p.tok.kind == tokenText:
		o.value = textLiteral(p.next().text)
	case p.tok.kind == tokenNumber || p.tok.key == "-" || p.tok.key == "+":
		o.value = p.number()
	case p.accept("TRUE"):
		o.value = literalTrue
	case p.accept("FALSE"):
		o.value = literalFalse
	case p.accept("NULL"):
	case p.tok.kind == tokenName || p.tok.kind == tokenWord && !keywords[p.tok.key] && refusals[p.tok.key] == "":
		return p.named()
	default:
		p.unexpected("a column or a literal")
	}
	return o
}

func (p *parser) parenthesised() operand {
	at := p.next().at
	inner := p.or()
	if p.tok.key == "," {
		inner = operand{at: at, tuple: append(make([]operand, 0, 4), inner)}
	}
	for p.accept(",") {
		if len(inner.tuple) == MaxKeyColumns {
			p.fail(at, tooLarge("a tuple has more than %d items; use the key's columns only", MaxKeyColumns))
		}
		inner.tuple = append(inner.tuple, p.operand())
	}
	p.expect(")")
	return inner
}

func (p *parser) number() literal {
	at, sign := p.tok.at, ""
	if p.tok.kind == tokenSymbol {
		sign = p.next().key
	}
	if p.tok.kind != tokenNumber {
		p.refuse(at, refusals[sign])
	}
	number, err := p.numbers.read(sign + p.next().text)
	p.fail(at, err)
	return number
}

// named reads what starts with a name: a column, a typed literal or a call.
func (p *parser) named() operand {
	first := p.tok
	parts := append(make([]string, 0, 3), p.namePart())
	if first.kind == tokenWord && p.tok.kind == tokenText {
		return operand{at: first.at, value: p.typedLiteral(first)}
	}
	for p.accept(".") {
		if len(parts) == 3 {
			p.refuse(first.at, "a name has more than three parts; write column, table.column or schema.table.column")
		}
		parts = append(parts, p.namePart())
	}
	if p.tok.key == "(" {
		return p.nested(func() operand { return p.call(first) })
	}
	return operand{at: first.at, column: strings.Join(parts, ".")}
}

func (p *parser) namePart() string {
	part := p.tok
	switch {
	case part.kind == tokenName:
	case part.kind != tokenWord:
		p.unexpected("a column's name")
	case !isPlain(part.text) && !p.printed:
		p.refuse(part.at, "this name needs double quotes, in the letter case that the table uses; text takes single quotes")
	default:
		p.fail(part.at, checkName(part.text))
	}
	p.next()
	return part.text
}

func (p *parser) typedLiteral(prefix token) literal {
	text := p.next().text
	if !timeTypes[prefix.key] {
		p.refuse(prefix.at, "a string follows a word; put an operator between them. "+
			"Of typed literals, only N and those of dates and timestamps are supported")
	}
	return p.timeLiteral(prefix.at, prefix.key, text)
}
