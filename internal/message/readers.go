package message

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
)

const firstYear, lastYear = 1970, 9999

// text reads a string, which may be empty.
func text(into *string, maxBytes int) reader {
	return func(path string, v value) *refusal {
		s, ok := v.text()
		switch {
		case !v.startsWith('"'):
			return invalid("%s must be a string", path)
		case !ok:
			return invalid("%s is not valid Unicode: it holds a byte that is not UTF-8, or half of a surrogate pair", path)
		case len(s) > maxBytes:
			return overLimit("%s is over %d bytes", path, maxBytes)
		}
		*into = s
		return nil
	}
}

// word reads a string that is not empty. An empty one is most often a variable that was not
// set, and to ignore it would widen the message.
func word(into *string, maxBytes int) reader {
	return func(path string, v value) *refusal {
		if v.is(`""`) {
			return invalid("%s is empty: give it a value, or leave it out", path)
		}
		return text(into, maxBytes)(path, v)
	}
}

// words reads a list of words that is not empty.
func words(into *[]string, maxCount, maxBytes int) reader {
	return func(path string, v value) *refusal {
		if !v.startsWith('[') {
			return invalid("%s must be a list", path)
		}
		var all []string
		for item := range v.items() {
			if len(all) == maxCount {
				return overLimit("%s has more than %d names", path, maxCount)
			}
			all = append(all, "")
			if r := word(&all[len(all)-1], maxBytes)("a name in "+path, item); r != nil {
				return r
			}
		}
		if len(all) == 0 {
			return invalid("%s is empty: give it a name, or leave it out", path)
		}
		*into = all
		return nil
	}
}

func count(into *int, most int) reader {
	return func(path string, v value) *refusal {
		switch n, err := strconv.Atoi(string(v)); {
		case err != nil || n < 1:
			return invalid("%s must be a whole number from 1 to %d, without quotes", path, most)
		case n > most:
			return overLimit("%s is over %d", path, most)
		default:
			*into = n
			return nil
		}
	}
}

func priority(into *events.Priority) reader {
	return func(path string, v value) *refusal {
		written, _ := v.text()
		p := events.Priority(strings.ToLower(written))
		if p != events.PriorityHigh && p != events.PriorityNormal && p != events.PriorityLow {
			return invalid("%s must be one of high, normal and low", path)
		}
		*into = p
		return nil
	}
}

func condition(into *string) reader {
	return func(path string, v value) *refusal {
		r := text(into, events.MaxDataBytes)(path, v)
		if r == nil && strings.TrimSpace(*into) == "" {
			return emptyFilter(path)
		}
		return r
	}
}

func flag(into *bool) reader {
	return func(path string, v value) *refusal {
		if !v.is("true") && !v.is("false") {
			return invalid("%s must be true or false, without quotes", path)
		}
		*into = v.is("true")
		return nil
	}
}

// choice reads a flag whose false is not the same as its absence.
func choice(into **bool) reader {
	return func(path string, v value) *refusal {
		*into = new(bool)
		return flag(*into)(path, v)
	}
}

func timestamp(into *time.Time) reader {
	return func(path string, v value) *refusal {
		written, _ := v.text()
		// RFC 3339 allows lower case, and a space for the T, as Python and SQL write it.
		t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(written), " ", "T", 1))
		if err != nil {
			return invalid("%s must be an RFC 3339 time with an offset, such as 2026-12-24T00:00:00Z", path)
		}
		t = t.UTC()
		if t.Year() < firstYear || t.Year() > lastYear {
			return invalid("%s must be in the years %d to %d", path, firstYear, lastYear)
		}
		*into = t
		return nil
	}
}

func scalar(into *events.Value) reader {
	return func(path string, v value) *refusal {
		if !v.startsWith('"') {
			if into.UnmarshalJSON(v) != nil {
				return invalid("%s must be a string, a number, a boolean or null", path)
			}
			return nil
		}
		var s string
		r := text(&s, events.MaxDataBytes)(path, v)
		*into = events.Text(s)
		return r
	}
}

// maxLabelsJSON is reached only by escapes. Each unsent event of a request holds a copy of its
// labels, and all must fit in one record.
const maxLabelsJSON = 32 << 10

func labels(into *map[string]string) reader {
	return func(path string, v value) *refusal {
		all, r := members(path, v)
		if r != nil {
			return r
		}
		read := map[string]string{}
		for _, m := range all {
			if r := addLabel(read, m); r != nil {
				return r
			}
		}
		if encoded, err := json.Marshal(read); err != nil || len(encoded) > maxLabelsJSON {
			return overLimit("labels takes more than %d bytes as JSON", maxLabelsJSON)
		}
		// Labels that were cut short are not salvaged.
		if len(read) > 0 && bytes.HasSuffix(v, []byte("}")) {
			*into = read
		}
		return nil
	}
}

func addLabel(into map[string]string, m member) *refusal {
	switch {
	case m.value.is("null"):
		return nil
	case m.name == "":
		return invalid("labels has an empty key")
	case len(m.name) > events.MaxLabelKeyBytes:
		return overLimit("labels has a key over %d bytes", events.MaxLabelKeyBytes)
	case len(into) == events.MaxLabels:
		return overLimit("labels has more than %d entries", events.MaxLabels)
	}
	var s string
	r := text(&s, events.MaxLabelValueBytes)("the value of labels entry "+show(m.name), m.value)
	into[m.name] = s
	return r
}
