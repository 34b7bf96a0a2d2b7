package filter

import (
	"strings"
	"time"
)

// castPrimary reads a primary, and any of PostgreSQL's casts that follow it.
func (p *parser) castPrimary() operand {
	o := p.primary()
	for p.tok.key == "::" {
		at := p.next().at
		o = p.cast(o, at, p.typeName())
	}
	return o
}

// call reads what follows a function's name. The only functions are casts to a date or a timestamp,
// because sources round or cut the other types in different ways.
func (p *parser) call(name token) operand {
	switch name.key {
	case "CAST", "DATE":
	case "CONVERT":
		p.refuse(name.at, refuseCast)
	default:
		p.refuse(name.at, refuseFunction)
	}
	p.expect("(")
	inner, to := p.operand(), "DATE"
	if name.key == "CAST" {
		p.expect("AS")
		to = p.typeName()
		if !timeTypes[to] {
			p.refuse(name.at, refuseCast)
		}
	}
	p.expect(")")
	inner.at = name.at
	return p.cast(inner, name.at, to)
}

var timeTypes = wordSet("DATE TIMESTAMP DATETIME TIMESTAMPTZ")

// typeName reads a type, and returns it as one word.
func (p *parser) typeName() string {
	name := p.next().key
	switch {
	case name == "CHARACTER" && p.accept("VARYING"):
		name = "VARCHAR"
	case name == "TIMESTAMP" && (p.tok.key == "WITH" || p.tok.key == "WITHOUT"):
		if p.next().key == "WITH" {
			name = "TIMESTAMPTZ"
		}
		p.expect("TIME")
		p.expect("ZONE")
	}
	if p.tok.key == "(" { // A size can round or cut the value.
		p.refuse(p.tok.at, refuseCast)
	}
	return name
}

// cast applies the casts that lose nothing of a literal, and the cast of a column to a date.
func (p *parser) cast(o operand, at int, to string) operand {
	isText := o.value.kind == kindText
	switch {
	case o.column != "" && to == "DATE":
		return operand{at: o.at, dateOf: o.column}
	case isText && timeTypes[to]:
		return operand{at: o.at, value: p.timeLiteral(at, to, o.value.text())}
	case isText && stringTypes[to]:
		return o
	}
	number := o.value.standard()
	if isText {
		number, _ = numberLiteral(strings.TrimSpace(o.value.text()))
	}
	if whole := !strings.Contains(number.sql, "."); !number.isNumber() ||
		to != "NUMERIC" && (!integerTypes[to] || !whole) {
		p.refuse(at, refuseCast)
	}
	if o.value.kind != kindComputed {
		o.value = number
	}
	return o
}

var (
	stringTypes  = wordSet("TEXT VARCHAR UUID")
	integerTypes = wordSet("SMALLINT INT INTEGER BIGINT INT2 INT4 INT8")
)

// timeLiteral reads text as one of timeTypes.
func (p *parser) timeLiteral(at int, typeName, text string) literal {
	if typeName == "DATE" {
		if !isDate(text) {
			p.refuse(at, "a DATE literal is malformed; write DATE 'YYYY-MM-DD'")
		}
		return textLiteral(text)
	}
	stamp, ok := parseTimestamp(strings.TrimSpace(text))
	switch {
	case ok && stamp.hasOffset && typeName == "TIMESTAMPTZ":
		return instantLiteral(stamp.time).deferredAs(kindInstant)
	case !ok || stamp.hasOffset:
		// PostgreSQL ignores an offset in a TIMESTAMP literal, and others apply it.
		p.refuse(at, "a TIMESTAMP literal is malformed or has an offset; "+
			"write TIMESTAMP 'YYYY-MM-DD hh:mm:ss', or use range with timeZone")
	}
	return timeLiteral(stamp.time)
}

func isDate(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}
