package message

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

const (
	// maxMembers is far more than any good object has.
	maxMembers    = 256
	maxNameBytes  = 64
	maxShownBytes = 40
)

type member struct {
	name  string
	value value
}

// reader stores a value that is not null. It stores nothing that it refuses.
type reader func(path string, v value) *refusal

// field is a member that an object may have, by its lowerCamelCase name.
type field struct {
	name    string
	synonym string
	read    reader
}

// members returns an object's members, each name once, and the first thing wrong with them.
func members(path string, v value) (all []member, first *refusal) {
	if !v.startsWith('{') {
		return nil, invalid("%s must be an object", path)
	}
	var items []value
	for item := range v.items() {
		if len(items) == 2*maxMembers {
			first = overLimit("%s has more than %d fields", path, maxMembers)
			break
		}
		items = append(items, item)
	}
	for i := 0; i+1 < len(items); i += 2 {
		switch name, ok := items[i].text(); {
		case !ok:
			first = cmp.Or(first, invalid("%s has a field whose name is not valid Unicode", path))
		case find(all, name) != nil:
			first = cmp.Or(first, invalid("%s repeats the field %s", path, show(name)))
		default:
			all = append(all, member{name, items[i+1]})
		}
	}
	return all, first
}

func find(all []member, name string) value {
	if i := slices.IndexFunc(all, func(m member) bool { return m.name == name }); i >= 0 {
		return all[i].value
	}
	return nil
}

// readObject returns the fields that are present, and the first refusal. It carries on past a
// refusal, so that what can be salvaged does not depend on the order of the fields.
func readObject(path string, v value, fields []field) (present []string, first *refusal) {
	all, first := members(path, v)
	for _, m := range all {
		switch f, known := lookUp(fields, m.name); {
		case !known:
			first = cmp.Or(first, invalid("%s has an unknown field %s: the nearest known one is %q", path, show(m.name),
				nearest(fields, m.name)))
		case m.value.is("null"):
		case slices.Contains(present, f.name):
			first = cmp.Or(first, invalid("%s repeats the field %q as %q", path, f.name, m.name))
		default:
			present = append(present, f.name)
			first = cmp.Or(first, f.read(strings.TrimPrefix(path+"."+f.name, root+"."), m.value))
		}
	}
	return present, first
}

func lookUp(fields []field, name string) (field, bool) {
	for _, f := range fields {
		if slices.Contains(f.names(), name) {
			return f, true
		}
	}
	return field{}, false
}

func (f field) names() []string {
	if f.synonym == "" {
		return []string{f.name, snakeCase(f.name)}
	}
	return []string{f.name, snakeCase(f.name), f.synonym, snakeCase(f.synonym)}
}

func snakeCase(name string) string {
	var out strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

func nearest(fields []field, name string) string {
	name = strings.ToLower(name[:min(len(name), maxNameBytes)])
	best, least := "", maxNameBytes+1
	for _, f := range fields {
		for _, known := range f.names() {
			if d := levenshtein.ComputeDistance(name, strings.ToLower(known)); d < least {
				best, least = known, d
			}
		}
	}
	return best
}

// show repeats only a name that looks like words. Any other may be a misplaced filter or key.
func show(name string) string {
	rest := strings.TrimLeftFunc(name, func(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("_ -", r) })
	if len(name) > maxShownBytes || len(rest) > 1 || rest == name || !isNumber(rest) {
		return "(name withheld)"
	}
	return strconv.Quote(name)
}
