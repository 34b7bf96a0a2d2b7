package importer

import (
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/backfiller/backfiller/events"
)

// collector gathers the keys of one input, table by table.
type collector struct {
	Options
	tables []*keySet
	byName map[string]*keySet
	// failedKeys and passedKeys are bounded apart, so that rows which passed never crowd out the others.
	failedKeys, passedKeys usage
	// reformatted matches an integer that whatever wrote the file may have damaged.
	reformatted *regexp.Regexp
	// exact is set if the file gives each key its type and its exact text.
	exact bool
	// failedTables also has those that Table left out.
	failedTables someNames
	// skippedTables is set if Table left rows out.
	skippedTables bool
	warnings      []string
	packed        []byte // scratch space
}

// usage counts keys and their bytes.
type usage struct{ keys, bytes int }

// collect has read gather the keys of a file, and reports them.
func collect(r io.Reader, options Options, ifEmpty error, read func(*collector, input) error) (Report, error) {
	if err := checkNames(options.KeyColumns); err != nil {
		return Report{}, fmt.Errorf("--key-columns: %w", err)
	}
	in, err := open(r)
	if err != nil {
		return Report{}, err
	}
	if in.isEmpty() {
		return Report{}, ifEmpty
	}
	c := &collector{Options: options, byName: map[string]*keySet{}, reformatted: longFloat}
	if err := read(c, in); err != nil {
		return Report{}, err
	}
	return c.report()
}

// noLine is the line of a warning about the file as a whole.
const noLine = 0

func (c *collector) warn(line int, text string) {
	if line != noLine {
		text = fmt.Sprintf("line %d: %s", line, text)
	}
	switch n := len(c.warnings); {
	case n < maxWarnings:
		c.warnings = append(c.warnings, text)
	case n == maxWarnings:
		c.warnings = append(c.warnings, "further warnings are left out")
	}
}

// addTable starts a table's keys. If the table has some already, it forgets them.
func (c *collector) addTable(name string, columns []string) (*keySet, error) {
	if err := checkNames(columns); err != nil {
		return nil, fmt.Errorf("naming the key columns: %w", err)
	}
	set := c.byName[name]
	if set == nil {
		if len(c.tables) == maxTables {
			return nil, errTooManyTables
		}
		set = new(keySet)
		c.tables, c.byName[name] = append(c.tables, set), set
	}
	*set = keySet{name: name, names: slices.Clone(columns), index: map[string]int32{}}
	for _, name := range columns {
		keyType := c.KeyTypes.of(name)
		set.columns = append(set.columns, column{
			name: name, keyType: keyType, exact: c.exact && keyType == Auto, reformatted: c.reformatted,
		})
	}
	return set, nil
}

// add records a key, which has one value for each of the set's columns, and returns its position.
func (c *collector) add(set *keySet, line int, key []events.Value, seen evidence) (int, error) {
	hasFailed := seen&failed != 0
	c.packed = c.packed[:0]
	for i, v := range key {
		v, err := set.columns[i].admit(line, v, hasFailed)
		if err != nil {
			return 0, err
		}
		c.packed = pack(c.packed, v)
	}
	set.anyFailed = set.anyFailed || hasFailed
	if i, ok := set.index[string(c.packed)]; ok {
		set.evidence[i] |= seen
		return int(i), nil
	}
	used := &c.passedKeys
	if hasFailed {
		used = &c.failedKeys
	}
	used.keys, used.bytes = used.keys+1, used.bytes+len(c.packed)
	if used.keys > maxKeys || used.bytes > maxKeyBytes {
		return 0, errTooManyKeys
	}
	packed, position := string(c.packed), len(set.order)
	set.index[packed] = int32(position)
	set.order, set.evidence = append(set.order, packed), append(set.evidence, seen)
	return position, nil
}

var errTooManyTables = fmt.Errorf("there are over %d tables: split the file", maxTables)

var errTooManyKeys = fmt.Errorf("there are over %d keys, or %d GiB of them: split the file, or repair a range instead",
	maxKeys, maxKeyBytes>>30)

// report ends the collection.
func (c *collector) report() (Report, error) {
	var tables []Table
	var names []string
	for _, set := range c.byName {
		names = append(names, set.names...)
		set.index = nil // frees its memory for the values
	}
	for _, set := range c.tables {
		if !set.anyFailed {
			continue
		}
		for i := range set.columns {
			if err := set.columns[i].conclude(c.warn); err != nil {
				return Report{}, err
			}
		}
		if !c.exact {
			set.forgetPaddedTwins(c.warn)
		}
		tables = append(tables, Table{
			Name: set.name, Keys: set.keys(toRepair), TargetOnly: set.keys(targetOnly),
			ObservedAt: set.observedAt, StartedAt: set.runs.startedAt(), Compared: set.compared,
		})
	}
	slices.Sort(names)
	if err := c.KeyTypes.checkUsed(slices.Compact(names)); err != nil && len(tables) > 0 {
		if !c.skippedTables {
			return Report{}, err
		}
		c.warn(noLine, err.Error()) // The column may be another table's.
	}
	return Report{Tables: tables, Warnings: c.warnings}, nil
}
