package page

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// form is a search as it was typed.
type form struct {
	url.Values
	view string
}

func newForm(view string, given url.Values) form {
	given = maps.Clone(given)
	maps.DeleteFunc(given, func(name string, values []string) bool {
		return strings.HasPrefix(name, "utm_") || strings.Join(values, "") == ""
	})
	return form{given, view}
}

// PageLink returns the address of a page of this search. An empty token gives the first.
func (f form) PageLink(token string) string { return f.With("pageToken", token) }

// With returns the address of the first page of a search that differs in one parameter.
func (f form) With(name, value string) string {
	query := maps.Clone(f.Values)
	query.Del("pageToken")
	query.Del(name)
	query.Set("view", f.view)
	if value != "" {
		query.Set(name, value)
	}
	return "?" + query.Encode()
}

// Summary says what is searched for, where the form is folded away.
func (f form) Summary() string {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(f.Values)) {
		if !strings.HasPrefix(name, "page") {
			terms = append(terms, name+" "+strings.Join(f.Values[name], ", "))
		}
	}
	return strings.Join(terms, "; ")
}

type choice struct {
	Value, Label string
	Selected     bool
}

// choices returns the options of a field, which always include the one in use.
func (f form) choices(name string, options []choice) []choice {
	options = slices.Insert(options, 0, choice{Label: "Any"})
	chosen := strings.Join(f.Values[name], ",")
	at := slices.IndexFunc(options, func(c choice) bool { return strings.EqualFold(c.Value, chosen) })
	if at < 0 {
		return append(options, choice{chosen, chosen, true})
	}
	options[at].Selected = true
	return options
}

func choicesOf[Word ~string](words []Word, label func(Word) string) (all []choice) {
	for _, word := range words {
		all = append(all, choice{Value: string(word), Label: label(word)})
	}
	return all
}

func asItIs[Word ~string](word Word) string { return string(word) }
