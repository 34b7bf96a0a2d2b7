package importer

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
)

// evidence is what the rows of a file say about one key.
type evidence uint8

const (
	failed evidence = 1 << iota
	inSource

	toRepair   = failed | inSource
	targetOnly = failed
)

// keySet holds one table's keys, each packed into a string, which takes a fraction of the memory.
type keySet struct {
	name    string
	names   []string
	columns []column
	// order and evidence have an entry for each key, and index gives its position in them.
	order      []string
	evidence   []evidence
	index      map[string]int32
	anyFailed  bool
	runs       runLog
	observedAt time.Time
	compared   *events.Comparison
}

// pack appends a value's kind, its text and a NUL, which no admitted text holds.
func pack(packed []byte, v events.Value) []byte {
	return append(append(append(packed, "0123"[v.Kind()]), v.String()...), 0)
}

func unpack(packed string) (v events.Value, rest string) {
	text, rest, _ := strings.Cut(packed[1:], "\x00")
	switch events.Kind(packed[0] - '0') {
	case events.KindNull:
		return events.Value{}, rest
	case events.KindBool:
		return events.Bool(text == "true"), rest
	case events.KindNumber:
		return events.Number(json.Number(text)), rest
	default:
		return events.Text(text), rest
	}
}

// showPacked writes a packed key for a person.
func showPacked(packed string) string {
	var texts []string
	for packed != "" {
		var v events.Value
		v, packed = unpack(packed)
		texts = append(texts, v.String())
	}
	return quoteAll(texts)
}

// keys returns the keys with exactly that evidence.
func (s *keySet) keys(wanted evidence) events.Keys {
	keys := events.Keys{Columns: slices.Clone(s.names)}
	for i, packed := range s.order {
		if s.evidence[i] != wanted {
			continue
		}
		key := make([]events.Value, len(s.columns))
		for j := range key {
			key[j], packed = unpack(packed)
			key[j] = s.columns[j].typed(key[j])
		}
		keys.Values = append(keys.Values, key)
	}
	return keys
}

func (s *keySet) hasTargetOnly() bool { return slices.Contains(s.evidence, targetOnly) }

var padding = regexp.MustCompile(` +\x00`)

func unpadded(packed string) string {
	if !strings.Contains(packed, " \x00") {
		return packed
	}
	return padding.ReplaceAllString(packed, "\x00")
}

// forgetPaddedTwins drops each target-only key that is a key to repair but for its trailing spaces.
// A validator sees two rows where only one side pads a char column, and deleting the target's
// would lose a good row.
func (s *keySet) forgetPaddedTwins(warn func(line int, text string)) {
	if !s.hasTargetOnly() {
		return
	}
	atSource := map[string]string{}
	for i, packed := range s.order {
		if s.evidence[i] == toRepair {
			atSource[unpadded(packed)] = packed
		}
	}
	for i, packed := range s.order {
		if twin, found := atSource[unpadded(packed)]; found && s.evidence[i] == targetOnly {
			s.evidence[i] = 0
			warn(noLine,
				fmt.Sprintf("%s in the source and %s in the target differ only in padding, so they are taken for one row, "+
					"which is repaired: "+
					"trim the keys in the validation to compare such rows", showPacked(twin), showPacked(packed)))
		}
	}
}
