package compare

import (
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// Skipped is a column that is not compared.
type Skipped struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
	// Blocks is true if the stream copies the column and nobody asked to skip it, so the table cannot match.
	Blocks bool `json:"blocks,omitzero"`
}

// SkippedByName is the reason for a column of [Options.Skip].
const SkippedByName = "it was skipped by name"

// pairing says what is compared with what. The two lists of fields have the same order, with the key
// first. A field of the copy has no name if the copy lacks its column.
type pairing struct {
	source, copied []Field
	key            int
	// identity is the copy of the source's own key, if rows are told apart by another.
	identity []Field
	ownKey   bool
	skipped  []Skipped
}

// pair matches the columns of two tables. Its error tells why the key will not do.
func pair(source, copied Table, o Options) (p pairing, err error) {
	partners := partnersOf(source, copied)
	key, err := keyColumns(source, o.Key)
	if err != nil {
		return p, err
	}
	for _, c := range key {
		partner := partners[c]
		as, reason := commonKind(c, partner)
		switch {
		case partner == Column{}:
			reason = "the copy has no such column"
		case reason == "" && (!as.IsExact() || !partner.Type.Kind.IsExact()):
			reason = "its values are not exact enough to name a row"
		}
		if reason != "" {
			return p, Errorf(events.ComparisonNoKey, "the column %q cannot be the key of %s: %s", c.Name, source, reason)
		}
		p.add(c, partner, as)
	}
	p.key = len(key)
	p.findIdentity(source, partners)
	for _, c := range source.Columns {
		if !slices.Contains(key, c) {
			p.addValue(c, partners[c], reasonToSkip(source, copied, c, o))
		}
	}
	p.addUnpaired(copied, partners)
	return p, nil
}

func keyColumns(source Table, names []string) (key []Column, err error) {
	if len(names) == 0 {
		names = source.Key
	}
	for _, name := range names {
		c, found := source.Column(name)
		switch {
		case !found:
			return nil, Errorf(events.ComparisonNoKey, "%s has no column %q for its key", source, name)
		case slices.Contains(key, c):
			return nil, Errorf(events.ComparisonNoKey, "the key of %s names %q twice", source, name)
		}
		key = append(key, c)
	}
	return key, nil
}

func (p *pairing) add(c, partner Column, as schema.Kind) {
	p.source = append(p.source, Field{c, as})
	p.copied = append(p.copied, Field{partner, as})
}

func (p *pairing) findIdentity(source Table, partners map[Column]Column) {
	p.ownKey = len(source.Key) == 0 || len(source.Key) == p.key && hasAll(p.source, source.Key)
	if p.ownKey {
		return
	}
	for _, name := range source.Key {
		c, _ := source.Column(name)
		if partners[c] == (Column{}) {
			p.identity = nil
			return
		}
		as, _ := commonKind(c, partners[c])
		p.identity = append(p.identity, Field{partners[c], as})
	}
}

// hasAll reports whether each of some columns is among the fields.
func hasAll(fields []Field, columns []string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool {
		return !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name })
	})
}

// reasonToSkip says why a column need not be compared, if it need not.
func reasonToSkip(source, copied Table, c Column, o Options) string {
	isNamed := func(name string) bool {
		named, _ := source.Column(name)
		return named == c
	}
	switch {
	case slices.ContainsFunc(o.Skip, isNamed):
		return SkippedByName
	case o.Streamed != nil && !o.Streamed(c.Name):
		return "the stream leaves it out"
	case c.Generated && copied.Stamped:
		return "it is generated, and Datastream does not copy its changes"
	}
	return ""
}

func (p *pairing) addValue(c, partner Column, reasonToSkip string) {
	as, reason := commonKind(c, partner)
	switch {
	case reasonToSkip != "":
		p.skipped = append(p.skipped, Skipped{Column: c.Name, Reason: reasonToSkip})
	case c.Type.Kind == schema.NotCopied && (reason != "" || partner == Column{}):
		p.skipped = append(p.skipped, Skipped{Column: c.Name, Reason: "Datastream does not copy the type " + c.Type.Name})
	case reason != "":
		p.skipped = append(p.skipped, Skipped{Column: c.Name, Reason: reason, Blocks: true})
	default:
		p.add(c, partner, as)
	}
}

func (p *pairing) addUnpaired(copied Table, partners map[Column]Column) {
	paired := map[Column]bool{}
	for _, partner := range partners {
		paired[partner] = true
	}
	for _, c := range copied.Columns {
		if !paired[c] {
			p.skipped = append(p.skipped, Skipped{Column: c.Name, Reason: "the source has no such column"})
		}
	}
}

// commonKind returns what a column and its copy are compared as, or else why they cannot be.
func commonKind(c, partner Column) (as schema.Kind, reason string) {
	if partner == (Column{}) {
		return c.Type.Kind, ""
	}
	as, fits := schema.Common(c.Type, partner.Type)
	switch {
	case fits:
		return as, ""
	case c.Type.Kind == schema.Unknown:
		return as, fmt.Sprintf("it is not known how the type %s is copied", c.Type.Name)
	}
	return as, fmt.Sprintf("its type is %s, but %s in the copy", c.Type.Name, partner.Type.Name)
}

// partnersOf returns the copy of each source column that has one. If two columns lead to one copy, it
// is that of the one with its very name, or else of the first.
func partnersOf(source, copied Table) map[Column]Column {
	partners, taken := map[Column]Column{}, map[Column]bool{}
	for _, exactly := range []bool{true, false} {
		for _, c := range source.Columns {
			partner, found := copied.Column(c.Name)
			if found && (partner.Name == c.Name) == exactly && !taken[partner] {
				partners[c] = partner
				taken[partner] = true
			}
		}
	}
	return partners
}
