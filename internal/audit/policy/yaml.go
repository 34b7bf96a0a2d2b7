package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// maxMistakes bounds those that are reported, and maxNodes the work that aliases can make of a small file.
const (
	maxMistakes = 20
	maxNodes    = 200_000
)

// decoder walks a document, and collects every mistake with its line.
type decoder struct {
	mistakes []error
	visited  int
}

func (d *decoder) failf(n *yaml.Node, format string, args ...any) {
	if len(d.mistakes) < maxMistakes {
		d.mistakes = append(d.mistakes, fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...)))
	}
}

// A setter takes the value of the field with a name.
type setter func(name string, value *yaml.Node)

// resolve follows an alias. It returns nil once the document has proved too large.
func (d *decoder) resolve(n *yaml.Node) *yaml.Node {
	d.visited++
	if d.visited > maxNodes {
		d.mistakes = []error{errors.New("its aliases make the policy too large")}
		return nil
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// object sets the fields of a mapping, and returns those that it has.
func (d *decoder) object(what string, n *yaml.Node, fields map[string]setter) (given map[string]bool) {
	given = map[string]bool{}
	n = d.resolve(n)
	if n != nil && n.Kind != yaml.MappingNode {
		d.failf(n, "%s must have fields, such as %s", what, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		return nil
	}
	for i := 0; n != nil && i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], d.resolve(n.Content[i+1])
		switch set := fields[key.Value]; {
		case value == nil:
		case key.Tag == "!!merge":
			d.failf(key, "merging with << is not supported: write the fields out")
		case set == nil:
			d.failf(key, "%s has no field %.64q. %s", what, key.Value, suggestion(key.Value, fields))
			given[nearest(key.Value, fields)] = true // One mistake is enough.
		case given[key.Value]:
			d.failf(key, "%s is given twice", key.Value)
		case value.Tag == "!!null":
			d.failf(key, "%s has no value", key.Value)
			given[key.Value] = true
		default:
			set(key.Value, value)
			given[key.Value] = true
		}
	}
	return given
}

// nearest returns no name if none is near.
func nearest(name string, fields map[string]setter) string {
	fold := strings.NewReplacer("_", "", "-", "", " ", "")
	distance := func(field string) int {
		return levenshtein.ComputeDistance(strings.ToLower(fold.Replace(name[:min(len(name), 64)])), strings.ToLower(field))
	}
	best := slices.MinFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int {
		return cmp.Compare(distance(a), distance(b))
	})
	if distance(best) > max(2, len(best)/3) {
		return ""
	}
	return best
}

func suggestion(name string, fields map[string]setter) string {
	if best := nearest(name, fields); best != "" {
		return "Did you mean " + best + "?"
	}
	return "Its fields are " + strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
}

// require reports missing fields. given is nil if the node was no mapping, which has been reported already.
func (d *decoder) require(what string, n *yaml.Node, given map[string]bool, names ...string) {
	for _, name := range names {
		if given != nil && !given[name] {
			d.failf(n, "%s needs %s", what, name)
		}
	}
}

// list visits the entries of a list that is not empty.
func (d *decoder) list(visit func(*yaml.Node)) setter {
	return func(name string, n *yaml.Node) {
		if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
			d.failf(n, `%s must be a list, with "- " before each entry`, name)
			return
		}
		for _, entry := range n.Content {
			visit(entry)
		}
	}
}

// scalar reads one value. No mistake quotes it, since a URL with its password may have been put there.
func (d *decoder) scalar(parse func(text string) error) setter {
	return func(name string, n *yaml.Node) {
		text := strings.TrimSpace(n.Value)
		if n.Kind != yaml.ScalarNode || text == "" {
			d.failf(n, "%s must be a single value", name)
		} else if err := parse(text); err != nil {
			d.failf(n, "%s: %v", name, err)
		}
	}
}

// names reads a list, or names with commas between them.
func (d *decoder) names(into *[]string) setter {
	return func(name string, n *yaml.Node) {
		if n.Kind == yaml.SequenceNode {
			add := d.scalar(func(text string) error {
				*into = append(*into, text)
				return nil
			})
			for _, entry := range n.Content {
				add(name, entry)
			}
			return
		}
		d.scalar(func(text string) error {
			for entry := range strings.SplitSeq(text, ",") {
				*into = append(*into, strings.TrimSpace(entry))
			}
			return nil
		})(name, n)
	}
}
