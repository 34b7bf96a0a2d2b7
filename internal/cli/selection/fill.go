package selection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/prose"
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
				prose.Count(o[flag], "message")))
	}
	return texts
}

// fill gives a message what the flags say, where it says nothing itself.
func (f *Flags) fill(m *events.Message, o overruled) error {
	nameless := !namesTable(*m)
	if nameless {
		m.Tables = f.Tables
	} else if len(f.Tables) > 0 && !slices.Equal(f.Tables, m.Tables) {
		o["table"]++
	}
	fillIn(&m.Table, f.Table, nameless, "table", o)
	fillIn(&m.Object, f.Object, nameless, "object", o)
	fillIn(&m.Stream, f.Stream, m.RetryOf == "", "stream", o)
	fillIn(&m.Location, f.Location, m.RetryOf == "", "location", o)

	fillIn(&m.Batch, f.Batch, true, "batch", o)
	fillIn(&m.ObservedAt, f.ObservedAt, true, "observed-at", o)
	fillIn(&m.ExpiresAt, f.ExpiresAt, true, "expires-at", o)
	fillIn(&m.Priority, f.Priority, true, "priority", o)
	fillIn(&m.Note, f.Note, true, "note", o)
	fillIn(&m.RequestedBy, f.RequestedBy, true, "requested-by", o)
	m.Verify = cmp.Or(m.Verify, f.Verify)
	if f.Verify != nil && *f.Verify != *m.Verify {
		o["verify"]++
	}
	if differ(f.Labels, m.Labels) {
		o["label"]++
	}
	if own := m.Labels; len(f.Labels) > 0 {
		m.Labels = maps.Clone(f.Labels)
		maps.Copy(m.Labels, own)
	}

	// Beside a filter, full is then refused. Dropping either would read other rows than were asked for.
	m.Force, m.Full = m.Force || f.Force, m.Full || f.Full
	fillIn(&m.Where, f.Where, true, "where", o)
	return f.fillRange(m, o)
}

// Rows returns a message with what the flags alone say.
func (f *Flags) Rows() (m events.Message, err error) {
	err = f.fill(&m, overruled{})
	return m, err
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

func (f *Flags) fillRange(m *events.Message, o overruled) error {
	flags := f.Span
	if flags == (events.Range{}) && len(f.RangeColumns) == 0 {
		return nil
	}
	hasBounds := func(r *events.Range) bool { return r.From != events.Value{} || r.To != events.Value{} }
	hasColumn := flags.Column != "" || len(f.RangeColumns) > 0
	switch {
	case m.Range == nil && hasColumn:
		m.Range, m.RangeColumns = &flags, f.RangeColumns
		return nil
	case m.Range == nil && (f.Format != Messages || hasBounds(&flags) || flags.Last != ""):
		return errors.New("a range needs --column")
	}
	// The flags go only into a range on their own column, and do not mix with its way to give bounds.
	r := cmp.Or(m.Range, new(events.Range))
	fits := m.Range != nil && (!hasColumn || flags.Column == r.Column && slices.Equal(f.RangeColumns, m.RangeColumns))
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
