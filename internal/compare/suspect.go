package compare

import (
	"bytes"
	"cmp"
	"context"
	"iter"

	"github.com/backfiller/backfiller/internal/compare/spill"
)

// suspect is what has been seen of a row that differed.
type suspect struct {
	flags flags
	// copyDigest is that of the copy's values when last seen, and nil if it had no such row.
	copyDigest []byte
	// baseline is the source's row before the time to settle.
	baseline sighting
	// source and copy are the rows that were found to be wrong, if they have been.
	source, copied sighting
}

type flags byte

const (
	// seenInSource is set if any read of the source has given the row. It is then never extra.
	seenInSource flags = 1 << iota
	// copyUnseen is set while the copy's row may only be outside the condition.
	copyUnseen
	// copyMoved is set once the copy's row has been seen to change.
	copyMoved
	// sentForRepair is set once the row has been found wrong, and a repair has ended.
	sentForRepair
)

func (s suspect) append(dst []byte) []byte {
	return cells(append(dst, byte(s.flags))).add(s.copyDigest).add(s.baseline).add(s.source).add(s.copied)
}

// decodeSuspect returns a suspect that shares the record's bytes.
func decodeSuspect(record []byte) suspect {
	s, rest := suspect{flags: flags(record[0])}, cells(record[1:])
	s.copyDigest, rest = rest.cut()
	s.baseline, rest = rest.cut()
	s.source, rest = rest.cut()
	s.copied, _ = rest.cut()
	return s
}

// eachSuspect stops at the first error. A suspect and its key are valid until visit returns.
func eachSuspect(set *spill.Set, visit func(key cells, s suspect) error) (err error) {
	cursor := set.Cursor()
	for err == nil && cursor.Next() {
		err = visit(cursor.Key(), decodeSuspect(cursor.Value()))
	}
	return cmp.Or(cursor.Close(), err)
}

// distribute adds each suspect, as choose leaves it, to the set that choose returns, unless that is nil.
func distribute(ctx context.Context, from *spill.Set, choose func(key cells, s *suspect) *spill.Set) error {
	var record []byte
	return eachSuspect(from, func(key cells, s suspect) error {
		into := choose(key, &s)
		if into == nil {
			return nil
		}
		record = s.append(record[:0])
		return cmp.Or(into.Add(key, record), ctx.Err())
	})
}

// eachOf is like eachSuspect, for a consumer that ranges over what convert makes.
func eachOf[T any](set *spill.Set, convert func(key cells, s suspect) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		cursor := set.Cursor()
		defer cursor.Close()
		for cursor.Next() {
			if !yield(convert(cursor.Key(), decodeSuspect(cursor.Value())), nil) {
				return
			}
		}
		if err := cursor.Close(); err != nil {
			yield(*new(T), err)
		}
	}
}

// sighting is a row as a lookup gave it, and nil if there was none. It has these cells:
//
//   - the digest of its values, as the scan computes it
//   - its version
//   - its key, as its own side spells it
//   - for each other field, nil or else the value's digest, perhaps followed by the value's beginning
type sighting []byte

func (s sighting) keyAndFields() (key, fields cells) {
	_, fields = cells(s).cut()
	_, fields = fields.cut()
	return fields.cut()
}

func (s sighting) digest() []byte {
	digest, _ := cells(s).cut()
	return digest
}

// sameValues is also true if neither has the row.
func (s sighting) sameValues(other sighting) bool { return bytes.Equal(s.digest(), other.digest()) }

// unwrittenSince compares two sightings on one side. A version also shows a change that was undone.
func (s sighting) unwrittenSince(earlier sighting) bool { return bytes.Equal(s, earlier) }
