package compare

import (
	"fmt"
	"slices"
)

// Skipped is a column that is not compared.
type Skipped struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
	// Blocks is true if the stream copies the column and nobody asked to skip it, so the table cannot be said to match.
	Blocks bool `json:"-"`
}

const (
	skippedOnRequest = "--skip-columns names it"
	onlyInCopy       = "the source has no such column"
	notStreamed      = "the stream leaves it out"
)

// pairing says what is compared with what. The two lists of fields have the same order, with the key first.
type pairing struct {
	source, copied []Field
	key            []string
	skipped        []Skipped
}

// pair matches the columns of two tables. Its error tells why there is no key to compare by.
func pair(source, copied Table, key, skip []string, streamed func(column string) bool) (p pairing, err error) {
	if len(key) == 0 {
		key = source.Key
	}
	if len(key) == 0 {
		return p, fmt.Errorf("%s has no primary key, so its rows cannot be told apart. If some columns are unique together, name them with --key-columns", source)
	}
	partners := partnersOf(source, copied)
	for _, name := range key {
		c, found := source.Column(name)
		if !found {
			return p, fmt.Errorf("%s has no column %q for its key", source, name)
		}
		if slices.Contains(p.key, c.Name) {
			return p, fmt.Errorf("the key of %s names %q twice", source, name)
		}
		reason := p.add(source, copied, c, partners)
		if reason == "" && (isInexact(p.copied[len(p.key)].As) || isInexact(p.copied[len(p.key)].Kind)) {
			reason = "its values are not exact enough to name a row"
		}
		if reason != "" {
			return p, fmt.Errorf("the column %q cannot be the key of %s: %s. --key-columns can name another key", c.Name, source, reason)
		}
		p.key = append(p.key, c.Name)
	}
	for _, c := range source.Columns {
		var reason string
		var blocks bool
		switch {
		case slices.Contains(p.key, c.Name):
		case slices.ContainsFunc(skip, func(name string) bool { named, _ := source.Column(name); return named == c }):
			reason = skippedOnRequest
		case streamed != nil && !streamed(c.Name):
			reason = notStreamed
		default:
			reason = p.add(source, copied, c, partners)
			blocks = true
		}
		if reason != "" {
			p.skipped = append(p.skipped, Skipped{Column: c.Name, Reason: reason, Blocks: blocks})
		}
	}
	for _, c := range copied.Columns {
		if !slices.Contains(partners, c) {
			p.skipped = append(p.skipped, Skipped{Column: c.Name, Reason: onlyInCopy})
		}
	}
	return p, nil
}

func isInexact(k Kind) bool { return k == Float32 || k == Float64 || k == JSON || k == RoundedJSON }

// partnersOf returns the copy of each source column, or else the zero Column. If two columns lead to
// one copy, it is that of the one with its very name, or else of the first.
func partnersOf(source, copied Table) []Column {
	partners := make([]Column, len(source.Columns))
	for _, exactly := range []bool{true, false} {
		for i, c := range source.Columns {
			if partner, found := copied.Column(c.Name); found && (partner.Name == c.Name) == exactly && !slices.Contains(partners, partner) {
				partners[i] = partner
			}
		}
	}
	return partners
}

// add returns the reason why a source column cannot be compared, or else adds it.
func (p *pairing) add(source, copied Table, c Column, partners []Column) (reason string) {
	partner := partners[slices.Index(source.Columns, c)]
	as, fits := commonKind(c.Kind, partner.Kind)
	if c.Type == "money" && partner.Kind == Float64 { // It is the only exact type that Datastream rounds.
		as = Float64
	}
	switch {
	case partner == Column{}:
		return "the copy has no such column"
	case c.Kind == Other && (source.Engine != copied.Engine || c.Type != partner.Type):
		return fmt.Sprintf("it is not known how the type %s is copied", c.Type)
	case !fits:
		return fmt.Sprintf("its type is %s, but %s in the copy", c.Type, partner.Type)
	}
	p.source, p.copied = append(p.source, Field{c, as}), append(p.copied, Field{partner, as})
	return ""
}

// commonKind returns what a source's value and its copy are compared as.
func commonKind(source, copied Kind) (as Kind, fits bool) {
	among := func(kinds ...Kind) bool { return slices.Contains(kinds, source) && slices.Contains(kinds, copied) }
	switch {
	case source == copied, copied == Text: // Datastream writes many types as STRING.
		return source, true
	case source == Text && slices.Contains([]Kind{Padded, UUID, JSON, RoundedJSON}, copied):
		return copied, true
	case among(Padded, UUID):
		return UUID, true
	case source == Text:
		return Text, copied != Other
	case among(JSON, RoundedJSON):
		return RoundedJSON, true
	case among(Number, Bool):
		return Bool, true
	case among(Date, Timestamp):
		return Timestamp, true
	default:
		return source, among(Number, Float32, Float64)
	}
}
