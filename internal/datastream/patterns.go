package datastream

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// IsPattern reports whether an entry of a message's tables can stand for several tables.
func IsPattern(entry string) bool { return strings.Contains(entry, "*") }

// matcher returns a test of whether a name fits a pattern, in which a star stands for any text.
func matcher(pattern string) func(name string) bool {
	if !IsPattern(pattern) {
		return func(name string) bool { return name == pattern }
	}
	compiled, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	return func(name string) bool { return err == nil && compiled.MatchString(name) }
}

// Matcher returns a test of whether a name fits a name or a pattern, in any letter case.
func Matcher(entry string) func(name string) bool {
	fits := matcher(strings.ToLower(entry))
	return func(name string) bool { return fits(strings.ToLower(name)) }
}

// matching returns the names that fit an entry as it is written, and those that fit it in any
// letter case. The names in folded are those in names, in lower case.
func matching(entry string, names, folded []string) (exact, anyCase []string) {
	fits, fitsFolded := matcher(entry), matcher(strings.ToLower(entry))
	for i, name := range names {
		if fitsFolded(folded[i]) {
			anyCase = append(anyCase, name)
			if fits(name) {
				exact = append(exact, name)
			}
		}
	}
	return exact, anyCase
}

func lowerAll(names []string) []string {
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = strings.ToLower(name)
	}
	return folded
}

// MayMatch returns the names on one page that MatchTables might choose once it has every page.
func MayMatch(entries, names []string) []string {
	folded, found := lowerAll(names), map[string]bool{}
	for _, entry := range entries {
		_, anyCase := matching(entry, names, folded)
		for _, name := range anyCase {
			found[name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !found[name] })
}

// MatchTables returns the tables that a message's entries stand for, in order, given the names of
// its stream's tables.
//
// An entry matches as it is written, or else in any letter case. The first pattern that matches
// nothing is returned in place of any table. A name that matches no one table is kept as it is, so
// that its own look-up reports it.
func MatchTables(entries, names []string) (tables []string, unmatched string) {
	folded, found := lowerAll(names), map[string]bool{}
	for _, entry := range entries {
		matches, anyCase := matching(entry, names, folded)
		if len(matches) == 0 {
			matches = anyCase
		}
		switch {
		case !IsPattern(entry) && len(matches) != 1:
			matches = []string{entry}
		case len(matches) == 0:
			return nil, entry
		}
		for _, name := range matches {
			found[name] = true
		}
	}
	return slices.Sorted(maps.Keys(found)), ""
}
