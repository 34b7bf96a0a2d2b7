package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
)

// overruled counts, for each flag, the messages that did not take its value.
type overruled map[string]int

// fillIn gives an empty field a flag's value, if the flag fits the message at all. A field that has
// another value keeps it.
func fillIn[T comparable](field *T, value T, fits bool, flag string, o overruled) {
	switch empty := *new(T); {
	case value == empty || value == *field:
	case fits && *field == empty:
		*field = value
	default:
		o[flag]++
	}
}

func (o overruled) warnings() (texts []string) {
	for _, flag := range slices.Sorted(maps.Keys(o)) {
		texts = append(texts,
			fmt.Sprintf("--%s has no effect on %s of the file: flags only fill in what a message leaves out.", flag,
				count(o[flag], "message")))
	}
	return texts
}

// fill gives a message what the flags say, where it says nothing itself.
func (s *selection) fill(m *events.Message, project string, now time.Time, o overruled) error {
	nameless := !namesTable(*m)
	if nameless {
		m.Tables = s.tables
	} else if len(s.tables) > 0 && !slices.Equal(s.tables, m.Tables) {
		o["table"]++
	}
	fillIn(&m.Table, s.table, nameless, "table", o)
	fillIn(&m.Object, s.object, nameless, "object", o)
	fillIn(&m.Stream, s.stream, m.RetryOf == "", "stream", o)
	fillIn(&m.Location, s.location, m.RetryOf == "", "location", o)
	s.place.fill(m, project)

	fillIn(&m.Batch, s.batch, true, "batch", o)
	fillIn(&m.ObservedAt, s.observedAt.at.UTC(), true, "observed-at", o)
	fillIn(&m.ExpiresAt, s.expiresAt.after(now).UTC(), true, "expires-at", o)
	fillIn(&m.Priority, events.Priority(s.priority), true, "priority", o)
	fillIn(&m.Note, s.asker.note, true, "note", o)
	fillIn(&m.RequestedBy, s.asker.requestedBy, true, "requested-by", o)
	*m = s.asker.signed(*m)
	if differ(s.labels, m.Labels) {
		o["label"]++
	}
	if own := m.Labels; len(s.labels) > 0 {
		m.Labels = maps.Clone(s.labels)
		maps.Copy(m.Labels, own)
	}

	// Beside a filter, full is then refused. Dropping either would read other rows than were asked for.
	m.Force, m.Full = m.Force || s.force, m.Full || s.full
	fillIn(&m.Where, s.where, true, "where", o)
	return s.fillRange(m, o)
}

// fillVerify is like fillIn, for a field in which false is not empty.
func fillVerify(m *events.Message, flag *bool, o overruled) {
	m.Verify = cmp.Or(m.Verify, flag)
	if flag != nil && *flag != *m.Verify {
		o["verify"]++
	}
}

// differ reports whether two sets of labels have a key with different values.
func differ(a, b map[string]string) bool {
	for key, value := range a {
		if other, shared := b[key]; shared && other != value {
			return true
		}
	}
	return false
}

func (s *selection) fillRange(m *events.Message, o overruled) error {
	flags := s.span
	flags.From, flags.To, flags.Step = bound(s.from), bound(s.to), bound(s.step)
	if flags == (events.Range{}) && len(s.columns) == 0 {
		return nil
	}
	hasBounds := func(r *events.Range) bool { return r.From != events.Value{} || r.To != events.Value{} }
	hasColumn := flags.Column != "" || len(s.columns) > 0
	switch {
	case m.Range == nil && hasColumn:
		m.Range, m.RangeColumns = &flags, s.columns
		return nil
	case m.Range == nil && (s.file == "" || hasBounds(&flags) || flags.Last != ""):
		return errors.New("a range needs --column")
	}
	// The flags go only into a range on their own column, and do not mix with its way to give bounds.
	r := cmp.Or(m.Range, new(events.Range))
	fits := m.Range != nil && (!hasColumn || flags.Column == r.Column && slices.Equal(s.columns, m.RangeColumns))
	takesBounds, takesLast := fits && r.Last == "", fits && !hasBounds(r)
	if hasColumn && !fits {
		o["column"]++
	}
	fillIn(&r.From, flags.From, takesBounds, "from", o)
	fillIn(&r.To, flags.To, takesBounds, "to", o)
	fillIn(&r.Last, flags.Last, takesLast, "last", o)
	fillIn(&r.Align, flags.Align, takesLast, "align", o)
	fillIn(&r.Step, flags.Step, fits, "step", o)
	fillIn(&r.TimeZone, flags.TimeZone, fits, "time-zone", o)
	return nil
}

func bound(text string) events.Value {
	var number json.Number
	switch {
	case text == "":
		return events.Value{}
	case json.Unmarshal([]byte(text), &number) == nil && number.String() == text:
		return events.Number(number)
	default:
		return events.Text(text)
	}
}
