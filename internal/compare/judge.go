package compare

import "bytes"

// This file judges one row, by its record. That has the source's row from before the wait in source, and the copy's
// from after it in copied. moved has the columns that changed at the source meanwhile, and the flags say which side
// has been seen to change.

// mark notes how the source has a row before its first wait. One that the copy had just so needs no wait: the scan
// had only read the source before a change, and the copy after it.
func (r *record) mark(source snapshot) {
	if !r.has(copyUnseen) && bytes.Equal(source.digest(), r.copyDigest) {
		r.status = right
	}
	r.source = source
	r.flags |= marked
	if source != nil {
		r.flags |= seenInSource
	}
}

// sample notes what has changed at the source since the wait began. A row has this many values.
func (r *record) sample(source snapshot, values int) {
	if source.unwrittenSince(r.source) {
		return
	}
	r.flags |= sourceMoved
	r.moved = r.moved.or(source.differences(r.source, values))
	if source != nil {
		r.flags |= seenInSource
	}
}

// judge gives a row its status. The copy was read after it had passed the moment of r.source, and
// the source after that.
func (r *record) judge(source snapshot, values int, isLast bool) {
	r.sample(source, values)
	copyRests := r.has(copyUnseen) || bytes.Equal(r.copied.digest(), r.copyDigest)
	if !copyRests {
		r.flags |= copyMoved
	}
	// Nothing but a backfill writes the copy of a row that rests at the source.
	if r.has(sent) && !r.has(sourceMoved) && r.copied != nil && r.copied.stamp() != r.stamp {
		r.flags |= returned
	}
	stale := r.staleFields(source, values)
	var wrongIn fieldSet
	switch {
	case r.copied.sameValues(source), r.copied.sameValues(r.source):
		r.status = right
	case source == nil && r.has(seenInSource): // It was deleted during the run, and that may only be late.
		r.status = orElse(isLast, undecided)
	case !r.has(sourceMoved) && copyRests:
		r.status, wrongIn = wrong, stale
	// A busy row's column can change and change back unseen, so it must be stale twice.
	case r.has(sourceMoved) && stale.and(r.staleBefore) != nil:
		r.status, wrongIn = wrong, stale.and(r.staleBefore)
	case r.has(sourceMoved) && r.has(copyMoved) && stale == nil:
		r.status = orElse(isLast, changing)
	default: // A copy that moves is being caught up, however late.
		r.status = orElse(isLast, undecided)
	}
	r.conclude(source, wrongIn)
	r.staleBefore = stale
}

// orElse leaves a row for another round, if there is one.
func orElse(isLast bool, s status) status {
	if isLast {
		return s
	}
	return suspect
}

// staleFields returns those that rested at the source during the wait, and are different in the copy.
func (r *record) staleFields(source snapshot, values int) fieldSet {
	return r.copied.differences(source, values).without(r.moved)
}

// conclude keeps the finding that the status calls for, and makes the record ready for another wait.
func (r *record) conclude(source snapshot, wrongIn fieldSet) {
	wasRepaired := r.has(sent) && r.finding != nil && r.finding.kind() != Extra
	switch {
	case r.has(control) && r.status != right: // The scan found it right, and it is too busy to serve.
		r.status = right
		r.flags &^= control
	case r.status == wrong:
		r.finding = newFinding(source, r.copied, wrongIn)
	case r.status == right && wasRepaired:
		r.status = repaired
	case r.status != suspect || !wasRepaired:
		r.finding = nil
	}
	r.source = source
	r.copyDigest = r.copied.digest()
	r.stamp = r.copied.stamp()
	r.copied = nil
	r.moved = nil
	r.flags &^= copyUnseen | sourceMoved
}

// Tally counts the rows' records.
type Tally struct {
	// Suspects have yet to be judged, or judged again. Unconfirmed are those among them that were
	// wrong and have been sent for repair. They count as wrong too.
	Suspects    int64 `json:"suspects,omitzero"`
	Unconfirmed int64 `json:"unconfirmed,omitzero"`
	// Stale are those with a column that was different after the last wait, and has not been seen to change since.
	Stale int64 `json:"stale,omitzero"`

	Changed   int64 `json:"changed,omitzero"`
	Missing   int64 `json:"missing,omitzero"`
	Extra     int64 `json:"extra,omitzero"`
	Repaired  int64 `json:"repaired,omitzero"`
	Changing  int64 `json:"changing,omitzero"`
	Undecided int64 `json:"undecided,omitzero"`
	// Differing counts the changed rows by their values. DifferingNotNull leaves out NULLs in the copy.
	Differing        []int64 `json:"differing,omitzero"`
	DifferingNotNull []int64 `json:"differingNotNull,omitzero"`

	// Addressed counts the wrong rows that the repair names, and Unwritable those that it cannot.
	Addressed  int64 `json:"addressed,omitzero"`
	Unwritable int64 `json:"unwritable,omitzero"`
	// Unhealed counts those that it leaves out, because an earlier one has not healed them.
	Unhealed int64 `json:"unhealed,omitzero"`
	// Mended counts the repaired rows by the values in which they differed.
	Mended []int64 `json:"mended,omitzero"`
	// Probed counts the extra rows that it names. Revived counts those that it found, and Returned the live rows.
	Probed   int64 `json:"probed,omitzero"`
	Revived  int64 `json:"revived,omitzero"`
	Returned int64 `json:"returned,omitzero"`
	// NewestExtra is the latest stamp of an extra row, and NewestWatched that of any row which the repair names.
	NewestExtra   int64 `json:"newestExtra,omitzero"`
	NewestWatched int64 `json:"newestWatched,omitzero"`
}

func (t Tally) wrong() int64 { return t.Changed + t.Missing + t.Extra }

func newTally(values int) *Tally {
	return &Tally{Differing: make([]int64, values), DifferingNotNull: make([]int64, values), Mended: make([]int64, values)}
}

func (t *Tally) add(r *record) {
	count := func(n *int64, is bool) {
		if is {
			*n++
		}
	}
	count(&t.Suspects, r.status == suspect)
	count(&t.Unconfirmed, r.status == suspect && r.finding != nil)
	count(&t.Stale, r.status == suspect && r.staleBefore.without(r.moved) != nil)
	count(&t.Repaired, r.status == repaired)
	count(&t.Changing, r.status == changing)
	count(&t.Undecided, r.status == undecided)
	count(&t.Revived, r.has(returned) && !r.has(seenInSource))
	count(&t.Returned, r.has(returned) && r.has(seenInSource))
	if r.has(chosen) {
		t.NewestWatched = max(t.NewestWatched, r.stamp)
	}
	if r.status == repaired {
		r.finding.eachDifference(func(value int, _, _ []byte) { t.Mended[value]++ })
	}
	if !r.isWrong() {
		return
	}
	kind := r.finding.kind()
	count(&t.Changed, kind == Changed)
	count(&t.Missing, kind == Missing)
	count(&t.Extra, kind == Extra)
	count(&t.Probed, kind == Extra && r.has(chosen))
	count(&t.Addressed, kind != Extra && r.has(chosen))
	count(&t.Unhealed, r.has(unhealed))
	count(&t.Unwritable, r.has(unwritable))
	if kind == Extra {
		t.NewestExtra = max(t.NewestExtra, r.stamp)
	}
	r.finding.eachDifference(func(value int, _, copied []byte) {
		t.Differing[value]++
		count(&t.DifferingNotNull[value], copied != nil)
	})
}
