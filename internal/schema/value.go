package schema

import (
	"encoding/json"
	"strings"

	"github.com/backfiller/backfiller/events"
)

// UTCOffset ends a timestamp with a zone in a message. MySQL does not read Z.
const UTCOffset = "+00:00"

// Value returns a value of the type as a message writes it. The text may be canonical, or the
// database's own. What Datastream would change, such as an infinity, stays as it is.
func (t Type) Value(text []byte) events.Value {
	if text == nil {
		return events.Value{}
	}
	canonical, isNull := t.Kind.Append(nil, text)
	alias, _ := t.Alias(string(canonical))
	if isNull || alias != "" && alias == string(text) || t.Kind.in(ZonedTime, BitString) {
		return events.Text(string(text))
	}
	value := string(canonical)
	_, isDecimal := parseDecimal(canonical)
	switch {
	case t.Kind == Bool && (value == "0" || value == "1"):
		return events.Bool(value == "1")
	case t.Kind.in(Integer, Decimal, Money) && isDecimal && json.Valid(canonical):
		return events.Number(json.Number(value))
	case t.Kind == ZonedTimestamp && !strings.Contains(value, "+"): // A year outside 1 to 9999 keeps its own offset.
		return events.Text(value + UTCOffset)
	case t.Kind == Binary && t.Dialect == MySQL:
		return events.Text("0x" + value)
	case t.Kind == Binary:
		return events.Text(`\x` + value)
	}
	return events.Text(value)
}
