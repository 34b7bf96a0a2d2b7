package compare

import (
	"bytes"
	"encoding/binary"
)

// record is what is known of one row that differed, or that serves as a control. It is stored.
type record struct {
	status status
	flags  flags
	// source is the source's row before the wait, and copied the copy's from Rereading until Judging.
	source, copied snapshot
	// copyDigest and stamp are from the read of the copy before that. The digest is nil if it had no such row.
	copyDigest []byte
	stamp      int64
	// moved has the fields that have changed at the source during this wait. staleBefore has those that
	// rested during the wait before, and were different in the copy after it.
	moved, staleBefore fieldSet
	// finding says how the row is wrong, or was before its repair.
	finding finding
	// address is a column's place in [Table.Indexed] and its value, if a repair cannot name the row by its key.
	address cells
}

type status byte

const (
	// suspect has yet to be judged, or to be judged again.
	suspect status = iota
	wrong
	changing
	undecided
	repaired
	// right is kept only for a control.
	right
)

type flags uint16

const (
	// marked is set once the source has been asked for the row by its key.
	marked flags = 1 << iota
	// seenInSource is set if any read of the source has given the row. It is then never extra.
	seenInSource
	// sourceMoved is set if the source's row has been written during this wait.
	sourceMoved
	// copyUnseen is set while the copy's row may only be outside the condition.
	copyUnseen
	// copyMoved is set once the copy's row has been seen to change.
	copyMoved
	// control is a live row that can be backfilled along with extra rows, to show that a backfill works.
	control
	// chosen is set for a row that the repair names, and sent once that has been published.
	chosen
	sent
	// unwritable is a wrong row that no filter can select.
	unwritable
	// returned is set once a backfill has been seen to write the row.
	returned
	// unhealed is a wrong row that an earlier repair has not healed.
	unhealed
)

func (r *record) has(f flags) bool { return r.flags&f != 0 }

func (r *record) set(f flags, on bool) {
	r.flags &^= f
	if on {
		r.flags |= f
	}
}

// open reports whether the next round looks at a row. An extra row is never closed, so that none
// which the source has gained is deleted.
func (r *record) open() bool {
	return r.status == suspect || r.status == right || r.status == wrong && r.finding.kind() == Extra
}

const recordHeader = 11

func (r *record) append(dst []byte) []byte {
	dst = append(dst, byte(r.status))
	dst = binary.LittleEndian.AppendUint16(dst, uint16(r.flags))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(r.stamp))
	return cells(dst).add(r.source).add(r.copied).add(r.copyDigest).
		add(r.moved).add(r.staleBefore).add(r.finding).add(r.address)
}

// decodeRecord returns a record that shares the data's bytes.
func decodeRecord(data []byte) record {
	rest := cells(data[recordHeader:])
	return record{
		status: status(data[0]),
		flags:  flags(binary.LittleEndian.Uint16(data[1:])),
		stamp:  int64(binary.LittleEndian.Uint64(data[3:])),
		source: rest.next(), copied: rest.next(), copyDigest: rest.next(),
		moved: rest.next(), staleBefore: rest.next(), finding: rest.next(), address: rest.next(),
	}
}

// snapshot is a row as a lookup gave it, and nil if there was none. It has these cells:
//
//   - the digest of its values, as the scan computes it
//   - its version, or in the copy its stamp
//   - its key, as its own side writes it
//   - for each other field, nil or else the value's digest, perhaps followed by the value's beginning
type snapshot []byte

func (s snapshot) digest() []byte {
	all := cells(s)
	return all.next()
}

func (s snapshot) parts() (version []byte, key, values cells) {
	values = cells(s)
	values.next()
	version = values.next()
	key = values.next()
	return version, key, values
}

func (s snapshot) stamp() int64 {
	version, _, _ := s.parts()
	stamp, _ := binary.Varint(version) // It is 0 if there is none.
	return stamp
}

// sameValues is also true if neither has the row.
func (s snapshot) sameValues(other snapshot) bool { return bytes.Equal(s.digest(), other.digest()) }

// unwrittenSince compares two snapshots of one side. A version also shows a change that was undone.
func (s snapshot) unwrittenSince(earlier snapshot) bool { return bytes.Equal(s, earlier) }

// differences returns the fields in which two snapshots differ. If only one has the row, that is all of them.
func (s snapshot) differences(other snapshot, values int) (fields fieldSet) {
	if s.sameValues(other) {
		return nil
	}
	oneLacksIt := s == nil || other == nil
	fields = fields.with(presence, oneLacksIt)
	_, _, own := s.parts()
	_, _, others := other.parts()
	for i := range values {
		fields = fields.with(firstValue+i, !bytes.Equal(own.next(), others.next()) || oneLacksIt)
	}
	return fields
}

// fieldSet has a bit for whether the row is there at all, and then one for each value. Its methods
// leave their receiver as it is, but for with.
type fieldSet []byte

const (
	presence   = 0
	firstValue = 1
)

func (f fieldSet) has(i int) bool { return i/8 < len(f) && f[i/8]&(1<<(i%8)) != 0 }

func (f fieldSet) with(i int, on bool) fieldSet {
	if !on {
		return f
	}
	f = append(f, make([]byte, max(0, i/8+1-len(f)))...)
	f[i/8] |= 1 << (i % 8)
	return f
}

// combine returns the fields for which keep is true. That is nil if there are none.
func (f fieldSet) combine(g fieldSet, keep func(inF, inG bool) bool) (result fieldSet) {
	for i := range 8 * max(len(f), len(g)) {
		result = result.with(i, keep(f.has(i), g.has(i)))
	}
	return result
}

func (f fieldSet) or(g fieldSet) fieldSet {
	return f.combine(g, func(a, b bool) bool { return a || b })
}

func (f fieldSet) and(g fieldSet) fieldSet {
	return f.combine(g, func(a, b bool) bool { return a && b })
}

func (f fieldSet) without(g fieldSet) fieldSet {
	return f.combine(g, func(a, b bool) bool { return a && !b })
}
