package message

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/backfiller/backfiller/events"
)

// value is the text of one JSON value, with no space around it. It may be broken.
//
// Libraries judge its syntax and decode its strings. But they stop at the first syntax error, and
// a refusal must reach its sender even if the ID comes after the fault, such as a line break inside
// a string. So [value.items] finds the items by quotes and brackets alone, and is safe on any bytes.
type value []byte

const (
	space         = " \t\r\n"
	byteOrderMark = "\uFEFF"
)

func document(data []byte) value {
	return bytes.Trim(bytes.TrimPrefix(data, []byte(byteOrderMark)), space)
}

func (v value) startsWith(c byte) bool { return len(v) > 0 && v[0] == c }
func (v value) is(literal string) bool { return string(v) == literal }

// checkSyntax gives only a position for an error, since encoding/json's words quote the input.
func (v value) checkSyntax() *refusal {
	length, depth := v.measure()
	switch {
	case !v.startsWith('{'):
		return invalid("data must be one JSON object, in UTF-8")
	case depth > events.MaxNesting:
		return overLimit("data is nested more than %d levels deep", events.MaxNesting)
	case json.Valid(v):
		return nil
	case json.Valid(v[:length]):
		return invalid("data goes on after its JSON object: send one object in each message")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(v, new(struct{}))); ok &&
		syntax.Offset < int64(len(v)) {
		return invalid("data is not valid JSON at byte %d of the object", syntax.Offset)
	}
	return invalid("data is not valid JSON at its end: it may have been cut short")
}

// measure returns the length and the nesting of the first value in v. A string, array or object
// that is never closed runs to the end of v.
func (v value) measure() (length, deepest int) {
	depth := 0
	for i := 0; i < len(v); i++ {
		switch v[i] {
		case '"':
			i = v.closingQuote(i)
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		default:
			if depth == 0 {
				return v.wordLength(), 0
			}
		}
		if depth <= 0 {
			return min(i+1, len(v)), deepest
		}
	}
	return len(v), deepest
}

func (v value) closingQuote(opening int) int {
	i := opening + 1
	for ; i < len(v) && v[i] != '"'; i++ {
		if v[i] == '\\' {
			i++
		}
	}
	return i
}

func (v value) wordLength() int {
	if end := bytes.IndexAny(v, ",:]}"+space); end >= 0 {
		return end
	}
	return len(v)
}

// items yields an array's elements, or an object's names and values in turn. It stops at a name
// without a colon, so that a piece of a broken filter is not taken for a field.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		rest := v[min(1, len(v)):].trim()
		for i := 0; ; i++ {
			length, _ := rest.measure()
			if length == 0 || rest[0] == '}' || rest[0] == ']' || !yield(rest[:length]) {
				return
			}
			rest = rest[length:].trim()
			switch isName := v[0] == '{' && i%2 == 0; {
			case isName && !rest.startsWith(':'):
				return
			case isName || rest.startsWith(','):
				rest = rest[1:].trim()
			}
		}
	}
}

func (v value) trim() value { return bytes.TrimLeft(v, space) }

// text returns a string's content. It fails on a byte that is not UTF-8 and on half of a surrogate
// pair. For those encoding/json would put in U+FFFD, and a key would then select another row.
func (v value) text() (string, bool) {
	text, err := jsontext.AppendUnquote(nil, v)
	if err != nil {
		return "", false
	}
	return string(text), true
}
