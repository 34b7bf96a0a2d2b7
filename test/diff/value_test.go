package diff

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// value is what a cell holds, whichever server stores it. It has its shortest spelling, as in a key.
type value string

const null value = "\x00"

// form says how a value is written in SQL and in a key.
type form int

const (
	asText form = iota
	asNumber
	asBool
	// asHex is bytes, asInstant a time in UTC, asArray a JSON array, and asSQL an expression.
	asHex
	asInstant
	asArray
	asSQL
)

// columnType is a type of one server, and the type that its copy has on the other.
type columnType struct {
	name string
	// These have a declaration for each collation or character set, with | between them.
	postgres, mysql, spanner string
	// from is the only server whose source has this type, if both do not.
	from engine
	form form
	// values all differ, and neighbours by as little as they can.
	values []value
	// random returns further values, for a type that has enough of them to be a key alone.
	random func(*rand.Rand) value
	// alike are the spellings of a source and its copy that are no difference.
	alike [][2]value
	// copiedAs has the values that Datastream changes, and that the other server cannot hold.
	copiedAs map[value]value
	// folds is true if a collation may take some of the values for equal, so that they cannot all be keys.
	folds bool
	// opaque is true for a type that Datastream does not copy, and that is compared only with the very same type.
	opaque bool
}

func (c *columnType) declarations(e engine) []string {
	return strings.Split(map[engine]string{postgres: c.postgres, mysql: c.mysql, spanner: c.spanner}[e], "|")
}

func (c *columnType) fits(p pair) bool {
	return (c.from == "" || c.from == p[sourceSide]) && c.declarations(p[sourceSide])[0] != "" &&
		c.declarations(p[copySide])[0] != ""
}

func (c *columnType) copied(v value) value {
	if changed, found := c.copiedAs[v]; found {
		return changed
	}
	return v
}

func (c *columnType) same(source, copied value) bool {
	return c.copied(source) == c.copied(copied) || slices.Contains(c.alike, [2]value{source, copied})
}

var arrayBraces = strings.NewReplacer("[", "{", "]", "}")

func (c *columnType) literal(e engine, v value) string {
	if e != c.from {
		v = c.copied(v)
	}
	switch text := string(v); {
	case v == null:
		return "NULL"
	case e == spanner:
		return c.spannerLiteral(text)
	case c.form == asBool, c.form == asNumber && e == mysql, c.form == asSQL && e == c.from:
		return text
	case c.form == asHex && e == mysql:
		return "X'" + text + "'"
	case c.form == asHex:
		return `'\x` + text + "'"
	case c.form == asArray && e == postgres:
		return quoted(e, arrayBraces.Replace(text))
	default:
		return quoted(e, text)
	}
}

func (c *columnType) spannerLiteral(text string) string {
	switch {
	case c.form == asHex:
		return "FROM_HEX('" + text + "')"
	case c.form == asInstant:
		return "TIMESTAMP '" + text + "+00'"
	case c.spanner == "JSON":
		return "JSON " + quoted(spanner, text)
	case c.spanner == "ARRAY<BYTES(MAX)>":
		return "ARRAY<BYTES>" + regexp.MustCompile(`"[^"]*"`).ReplaceAllString(text, "FROM_BASE64($0)")
	case c.form == asArray:
		return sized.ReplaceAllString(c.spanner, "") + text
	}
	return "CAST(" + quoted(spanner, text) + " AS " + sized.ReplaceAllString(c.spanner, "") + ")"
}

var sized = regexp.MustCompile(`\(.*\)`)

// inKey returns a value as a message for a source on this server has it.
func (c *columnType) inKey(source engine, v value) any {
	switch text := string(v); {
	case strings.HasSuffix(text, "infinity"):
		return text
	case c.form == asNumber:
		return json.Number(text)
	case c.form == asBool && source == mysql:
		return map[value]int{"false": 0, "true": 1}[v]
	case c.form == asBool:
		return v == "true"
	case c.form == asHex && source == mysql:
		return "0x" + text
	case c.form == asHex:
		return `\x` + text
	case c.form == asInstant:
		return text + "+00:00"
	default:
		return text
	}
}

func pick[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }

// integersFrom lie close together, so that a key which is misread tends to name another row.
func integersFrom(first int64) func(*rand.Rand) value {
	return func(r *rand.Rand) value { return value(strconv.FormatInt(first+r.Int64N(10_000), 10)) }
}

func largestUnsigned(r *rand.Rand) value { return value(strconv.FormatUint(^r.Uint64N(10_000), 10)) }

func decimalsAfter(start string) func(*rand.Rand) value {
	return func(r *rand.Rand) value {
		return value(pick(r, []string{"", "-"}) + strings.TrimRight(fmt.Sprintf("%s%04d", start, 1+r.IntN(9_999)), "0"))
	}
}

// timesAround come in twos, a microsecond apart.
func timesAround(middle time.Time, step time.Duration, layout string) func(*rand.Rand) value {
	return func(r *rand.Rand) value {
		return value(middle.Add(time.Duration(r.IntN(6_000)-3_000)*step +
			time.Duration(r.IntN(2))*time.Microsecond).Format(layout))
	}
}

func randomUUID(r *rand.Rand) value {
	return value(fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), r.Uint64()>>16))
}

func randomBytes(fewest, most int) func(*rand.Rand) value {
	return func(r *rand.Rand) (digits value) {
		for range fewest + r.IntN(most-fewest+1) {
			digits += pick(r, []value{"00", "20", "27", "41", "5c", "61", "80", "c3", "ff"})
		}
		return digits
	}
}

// serialMark stands before the number that keeps a text apart from all others, under any collation.
const serialMark = "e#"

// textsOf begin with characters that collations put in different orders.
func textsOf(characters string, endings ...string) func(*rand.Rand) value {
	letters := strings.Split(characters, "")
	return func(r *rand.Rand) value {
		return value(pick(r, letters) + pick(r, letters) + serialMark + strconv.Itoa(r.IntN(1e9)) + pick(r, endings))
	}
}

// lookalikes differ only in case, accents and the spaces at their end.
func lookalikes(r *rand.Rand) value {
	return value(pick(r, []string{"a", "A", "á", "Á"}) + strconv.Itoa(r.IntN(400)) + strings.Repeat(" ", r.IntN(3)))
}
