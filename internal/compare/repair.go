package compare

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/spill"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// maxSharing bounds the rows that a repair reads for the sake of one whose key it cannot name.
const maxSharing = 100

// addresser chooses the rows of a repair, and how its filters name each.
type addresser struct {
	*Comparison
	plan
	canNameKey func([]events.Value) bool
	// indexed are the columns by which a row can be named if its key cannot, and canName has a test for each.
	indexed []Field
	canName []func([]events.Value) bool
	// spare is how many rows may be read beyond the wrong ones.
	spare      int64
	hasControl bool
	isUnhealed map[string]bool
	// counted has the rows that share a value, by its address. It starts again when it is full.
	counted map[string]int
}

const maxCounted = 10_000

// planRepair marks the records of the rows to send.
func (c *Comparison) planRepair(ctx context.Context) (*Tally, error) {
	a := &addresser{
		Comparison: c, plan: c.state.plan(), counted: map[string]int{}, isUnhealed: map[string]bool{},
		canNameKey: c.writable(c.source.fields[:c.state.Subject.Key]...),
		spare:      c.state.allowance() - c.state.Tally.Changed - c.state.Tally.Missing,
	}
	a.hasControl = a.probes == 0
	for _, id := range c.options.Unhealed {
		a.isUnhealed[string(id)] = true
	}
	for _, indexed := range c.Source().Indexed {
		column, _ := c.Source().Column(indexed.Name)
		a.indexed = append(a.indexed, Field{column, column.Type.Kind})
		a.canName = append(a.canName, c.writable(Field{Column: column}))
	}
	values := c.newSet()
	defer values.Clear()
	if err := a.readIndexedValues(ctx, values); err != nil {
		return nil, err
	}
	found := values.Cursor()
	return c.rewrite(ctx, func(key cells, r *record) error { return a.choose(ctx, key, r, found) }, found)
}

func (c *Comparison) writable(columns ...Field) func([]events.Value) bool {
	if slices.ContainsFunc(columns, func(f Field) bool { return f.NeedsCast }) {
		return func([]events.Value) bool { return false }
	}
	return filter.Writable(*c.Source().ForFilter(), namesOf(columns))
}

func (a *addresser) isToRepair(r *record) bool {
	return a.wrongRows && r.status == wrong && r.finding.kind() != Extra
}

// readIndexedValues reads the indexed columns of the rows whose keys no filter can name.
func (a *addresser) readIndexedValues(ctx context.Context, into *spill.Set) error {
	needsThem := func(r *record) bool { return a.isToRepair(r) && !a.canNameKey(a.keyValues(r.finding.key())) }
	keys := &Keys{All: selectRows(a.records, func(key cells, _ *record) []events.Value { return a.keyValues(key) },
		needsThem)}
	for _, err := range keys.All {
		if err != nil {
			return err
		}
		keys.Count++
	}
	if keys.Count == 0 || len(a.indexed) == 0 {
		return nil
	}
	q := a.query(&a.source, keys)
	q.Fields = slices.Concat(q.Fields[:q.Key], a.indexed)
	e := a.newEncoder(&side{fields: q.Fields[:q.Key]})
	var values cells
	err := a.source.Read(ctx, q, func(row Row) error {
		key, _ := e.canonicalKey(row)
		values = values[:0]
		for _, value := range row.Values[q.Key:] {
			values = values.add(value)
		}
		return into.Add(key, values)
	})
	if err != nil {
		return fmt.Errorf("reading the indexed columns of the wrong rows: %w", err)
	}
	return nil
}

func (a *addresser) choose(ctx context.Context, key cells, r *record, indexedValues *spill.Cursor) (err error) {
	switch {
	case a.isToRepair(r) && (a.options.AllUnhealed || a.isUnhealed[string(key)]):
		r.flags |= unhealed
	case a.isToRepair(r) && a.canNameKey(a.keyOf(key, r)):
		r.flags |= chosen
	case a.isToRepair(r):
		r.address, err = a.findAddress(ctx, indexedValues.Find(key))
		r.set(chosen, r.address != nil)
		r.set(unwritable, r.address == nil)
	case r.status == wrong && r.finding.kind() == Extra && a.probes > 0 && a.canProbe(key):
		r.flags |= chosen
		a.probes--
	case r.status == right && !a.hasControl && !r.has(copyMoved) && r.source != nil && a.canNameKey(a.keyOf(key, r)):
		r.flags |= chosen
		a.hasControl = true
	}
	return err
}

// canProbe reports whether a backfill would surely find an extra row, if the stream's source had it.
func (a *addresser) canProbe(key cells) bool {
	values := a.keyValues(key)
	for _, f := range a.source.fields[:len(values)] {
		if _, ambiguous := f.Type.Alias(string(key.next())); ambiguous || f.As == schema.ZonedTime && f.Type.Kind == f.As {
			return false
		}
	}
	return a.canNameKey(values)
}

// findAddress returns the first indexed column whose value selects few enough rows, or nil.
func (a *addresser) findAddress(ctx context.Context, values cells) (cells, error) {
	for i, column := range a.indexed {
		text := values.next()
		value := column.Type.Value(text)
		if !a.canName[i]([]events.Value{value}) {
			continue
		}
		address := cells{}.add(binary.AppendUvarint(nil, uint64(i))).add(text)
		if a.Source().Indexed[i].Unique {
			return address, nil
		}
		few, err := a.selectsFew(ctx, address, column, value)
		if err != nil || few {
			return address, err
		}
	}
	return nil, nil
}

func (a *addresser) selectsFew(ctx context.Context, address cells, column Field, value events.Value) (bool, error) {
	if rows, known := a.counted[string(address)]; known {
		return rows <= maxSharing, nil
	}
	rows, err := a.ports.Source.Count(ctx, column.Name, value, maxSharing+1)
	if err != nil {
		return false, fmt.Errorf("counting the rows that share a value of %q: %w", column.Name, err)
	}
	if int64(rows-1) > a.spare {
		rows = maxSharing + 1
	}
	if rows <= maxSharing {
		a.spare -= int64(rows - 1)
	}
	if len(a.counted) == maxCounted {
		clear(a.counted)
	}
	a.counted[string(address)] = rows
	return rows <= maxSharing, nil
}

// send keeps the extra keys apart from the wrong rows, since the source may refuse one of them.
func (c *Comparison) send(ctx context.Context, o *Observation) (err error) {
	isProbe := func(r *record) bool { return r.has(chosen) && (r.status == right || r.finding.kind() == Extra) }
	isByKey := func(r *record) bool { return r.has(chosen) && r.address == nil && !isProbe(r) }
	repairs := []Repair{{Columns: c.KeyColumns(), Keys: selectRows(c.records, c.keyOf, isByKey)}}
	if c.state.Tally.Probed > 0 {
		repairs = append(repairs, Repair{Columns: c.KeyColumns(), Keys: selectRows(c.records, c.keyOf, isProbe)})
	}
	for i := range c.Source().Indexed {
		repairs = append(repairs, c.repairByIndexed(i))
	}
	for i, r := range repairs {
		r.Number = i + 1
		r.ObservedAt = c.state.ObservedAt
		requests, err := c.ports.Repairer.Send(ctx, r)
		if err != nil {
			return Errorf(events.ComparisonRepairNotSent, "sending the repair: %w", err)
		}
		o.Requests = append(o.Requests, requests...)
	}
	o.Tally, err = c.rewrite(ctx, func(_ cells, r *record) error {
		r.set(sent, r.has(chosen))
		if r.has(chosen) && !isProbe(r) {
			r.status = suspect
			r.staleBefore = nil
		}
		return nil
	})
	return err
}

func (c *Comparison) repairByIndexed(i int) Repair {
	column, _ := c.Source().Column(c.Source().Indexed[i].Name)
	isByColumn := func(r *record) bool {
		address := r.address
		place, _ := binary.Uvarint(address.next())
		return r.address != nil && int(place) == i
	}
	valueOf := func(_ cells, r *record) []events.Value {
		address := r.address
		address.next()
		return []events.Value{column.Type.Value(address.next())}
	}
	return Repair{Columns: []string{column.Name}, Keys: selectRows(c.records, valueOf, isByColumn)}
}
