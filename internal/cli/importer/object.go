package importer

import (
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
)

// object is a JSON object that holds a key. One is used again for row after row.
type object struct {
	names     []string
	fields    []field
	bare      bool // a value that stood alone, and took its name from --key-columns
	positions []int
	key       []events.Value
}

// read takes the members of the object that r has entered.
func (o *object) read(r *jsonReader) error {
	o.names, o.fields = o.names[:0], o.fields[:0]
	return r.members(func(name []byte) error {
		if len(o.names) == maxColumns {
			return errWideRow
		}
		o.names = append(o.names, string(name))
		f, err := r.field()
		o.fields = append(o.fields, f)
		return err
	})
}

// addObject records the object's key, and returns its position. Without --key-columns, a table's
// first object names the key columns. One that passed does so only until one that failed has others.
func (c *collector) addObject(table string, line int, o *object, seen evidence) (position int, err error) {
	set := c.byName[table]
	if set == nil || seen&failed != 0 && !set.anyFailed && c.pickKey(set, o) != nil {
		columns := c.KeyColumns
		if len(columns) == 0 {
			columns = o.names
		}
		set, err = c.addTable(table, columns)
		if err != nil {
			return 0, err
		}
	}
	if err := c.pickKey(set, o); err != nil {
		return 0, err
	}
	return c.add(set, line, o.key, seen)
}

func (c *collector) pickKey(set *keySet, o *object) error {
	if len(c.KeyColumns) == 0 && len(o.names) != len(set.names) {
		return fmt.Errorf("this key has the columns %s, but earlier ones have %s: "+
			"write a missing value as null, or choose with --key-columns",
			quoteAll(o.names), quoteAll(set.names))
	}
	return o.pick(set.names)
}

// pick sets the key to the values of those columns.
func (o *object) pick(columns []string) error {
	o.positions = slices.Grow(o.positions[:0], len(columns))[:len(columns)]
	if err := findNames(o.positions, o.names, columns); err != nil {
		return err
	}
	o.key = o.key[:0]
	for _, i := range o.positions {
		if o.fields[i].nested {
			return fmt.Errorf("%s holds an object or an array, which cannot be a key: "+
				"write one flat object a row, and choose with --key-columns",
				quote(o.names[i]))
		}
		o.key = append(o.key, o.fields[i].Value)
	}
	return nil
}
