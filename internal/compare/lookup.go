package compare

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/spill"
)

// maxKeptBytes bounds what is kept of a value.
const maxKeptBytes = 1000

// lookUp reads some suspects' rows from one side, into a set of sightings that the caller clears.
func (c *Comparison) lookUp(ctx context.Context, s *side, suspects, into *spill.Set) error {
	wanted := newKeyFilter(c.seed)
	if err := eachSuspect(suspects, func(key cells, _ suspect) error { wanted.add(key); return nil }); err != nil {
		return err
	}
	var key, values, ownKey, seen cells
	var speller speller
	var cell []byte
	n := len(c.table.Key)
	err := s.Read(ctx, c.query(s, c.keysOf(suspects)), func(row Row) error {
		s.read.Add(1)
		if key, _ = speller.spell(key[:0], s.fields[:n], row.Values[:n]); !wanted.mayHold(key) {
			return nil
		}
		ownKey = ownKey[:0]
		for _, value := range row.Values[:n] {
			ownKey = ownKey.add(value)
		}
		values, _ = speller.spell(values[:0], s.fields[n:], row.Values[n:])
		cell = c.appendDigest(cell[:0], values)
		seen = seen[:0].add(cell).add(row.Version).add(ownKey)
		for rest := values; len(rest) > 0; {
			var value []byte
			if value, rest = rest.cut(); value != nil {
				cell = c.appendField(cell[:0], value)
				value = cell
			}
			seen = seen.add(value)
		}
		return into.Add(key, seen)
	})
	if err != nil {
		return fmt.Errorf("looking rows up in %s: %w", s.name, err)
	}
	return cmp.Or(into.Flush(), c.checkUnique(s, into))
}

// checkUnique refuses a key that is unique only under the condition. A lookup has none, so it would
// judge another row than the scan saw, and a repair would read them all. A lookup may give one row twice.
func (c *Comparison) checkUnique(s *side, sightings *spill.Set) error {
	declared := s.Table().Key
	inKey := func(name string) bool {
		return slices.ContainsFunc(s.fields[:len(c.table.Key)], func(f Field) bool { return f.Name == name })
	}
	if !c.Conditional() || len(declared) > 0 && !slices.ContainsFunc(declared, func(name string) bool { return !inKey(name) }) {
		return nil
	}
	var key, row []byte
	cursor := sightings.Cursor()
	for cursor.Next() {
		if bytes.Equal(cursor.Key(), key) && !bytes.Equal(cursor.Value(), row) {
			return cmp.Or(cursor.Close(), fmt.Errorf("%w. It must be unique in the whole table, and not only under the condition", c.repeatedKey(s, key)))
		}
		key, row = append(key[:0], cursor.Key()...), append(row[:0], cursor.Value()...)
	}
	return cursor.Close()
}

func (c *Comparison) appendField(dst, value []byte) []byte {
	if dst = c.appendDigest(dst, value); c.options.KeepValues {
		dst = append(dst, value[:min(len(value), maxKeptBytes+1)]...) // The last byte shows that there was more.
	}
	return dst
}

func (c *Comparison) keysOf(suspects *spill.Set) *Keys {
	return &Keys{Count: suspects.Len(), All: eachOf(suspects, func(key cells, _ suspect) []events.Value { return c.keyValues(key) })}
}
