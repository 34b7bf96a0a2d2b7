package compare

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/spill"
)

const (
	// maxControls is enough for one of them to rest, and to have a key that a filter can name.
	maxControls = 8
	// maxNamedKeys bounds the keys in a warning.
	maxNamedKeys = 20
)

// scanned is one side's rows.
type scanned struct {
	// digests has the digest of each row's values, by its key.
	digests *spill.Set
	// nullKeys counts the rows that have a NULL in their key, by their key and digest together.
	// ownKeys has some of those keys as the reader gave them.
	nullKeys map[string]int
	nullRows int
	ownKeys  []cells
}

func (c *Comparison) newScanned() *scanned {
	return &scanned{digests: c.newSet(), nullKeys: map[string]int{}}
}

var errManyNullKeys = Errorf(events.ComparisonNoKey,
	"the key does not tell the rows apart: it is NULL in over %d", MaxNullKeys)

// add needs only the row's key.
func (s *scanned) add(e *encoder, row Row, digest []byte) error {
	key, hasNull := e.canonicalKey(row)
	if !hasNull {
		return s.digests.Add(key, digest)
	}
	s.nullKeys[string(key)+string(digest)]++
	s.nullRows++
	if len(s.ownKeys) < maxNamedKeys {
		s.ownKeys = append(s.ownKeys, e.ownKey(nil, row))
	}
	if s.nullRows > MaxNullKeys {
		return errManyNullKeys
	}
	return nil
}

// scanRows reads both sides once, at the same time.
func (c *Comparison) scanRows(ctx context.Context, o *Observation) error {
	source := c.newScanned()
	defer source.digests.Clear()
	copied := c.newScanned()
	defer copied.digests.Clear()
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() error { return c.digestRows(bothCtx, &c.source, source) })
	both.Go(func() error { return c.digestRows(bothCtx, &c.copied, copied) })
	if err := both.Wait(); err != nil {
		return err
	}
	return c.findSuspectsIn(ctx, source, copied, o)
}

func (c *Comparison) digestRows(ctx context.Context, s *side, into *scanned) error {
	e := c.newEncoder(s)
	var digest []byte
	err := s.Read(ctx, c.query(s, nil), func(row Row) error {
		s.read.Add(1)
		digest = e.appendRowDigest(digest[:0], row)
		return into.add(e, row, digest)
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.name, err)
	}
	return into.digests.Flush()
}

// findSuspectsIn replaces the records by those of the rows that differ.
func (c *Comparison) findSuspectsIn(ctx context.Context, source, copied *scanned, o *Observation) (err error) {
	o.Scan.Rows = source.digests.Len() + int64(source.nullRows)
	o.Scan.NullKeys = c.compareNullKeys(source, copied)
	w := c.newRecordWriter()
	o.Scan.Paired, err = c.findSuspects(ctx, source.digests, copied.digests, w)
	o.Tally, err = c.replaceRecords(w, err)
	return err
}

// compareNullKeys counts the rows with a NULL in their key that the other side does not have. Nothing
// can ask for such a row again, so this one look is all that they get.
func (c *Comparison) compareNullKeys(source, copied *scanned) int64 {
	for _, key := range source.ownKeys {
		c.ports.Warn(fmt.Sprintf("the row with the key %s cannot be looked up or repaired, since its key is NULL in the copy",
			c.keyText(key)))
	}
	matched := 0
	for row := range maps.Keys(source.nullKeys) {
		matched += min(source.nullKeys[row], copied.nullKeys[row])
	}
	return int64(max(source.nullRows, copied.nullRows) - matched)
}

// findSuspects walks both sides in the order of the keys' own bytes, which no collation has a say in.
func (c *Comparison) findSuspects(
	ctx context.Context, source, copied *spill.Set, w *recordWriter,
) (paired int64, err error) {
	inSource, inCopy := newUniqueKeys(source), newUniqueKeys(copied)
	controls := 0
	for err == nil && (inSource.valid || inCopy.valid) {
		order := inSource.compare(inCopy)
		differs := order != 0 || !bytes.Equal(inSource.Value(), inCopy.Value())
		// Only a backfill that is to prove the source has any use for a control.
		isControl := !differs && controls < maxControls && c.state.Rules.Repair && c.state.Subject.Stamped
		if differs || isControl {
			key, r := c.firstSeen(order, inSource, inCopy)
			if isControl {
				r.status, r.flags = right, r.flags|control
				controls++
			}
			err = cmp.Or(w.write(key, &r), ctx.Err())
		}
		if order == 0 {
			paired++
		}
		if order <= 0 {
			inSource.advance()
		}
		if order >= 0 {
			inCopy.advance()
		}
	}
	return paired,
		cmp.Or(err, inSource.Err(), inCopy.Err(), c.checkRepeats(&c.source, inSource), c.checkRepeats(&c.copied, inCopy))
}

// firstSeen describes a row that only the source has if order is negative, and only the copy if it is positive.
func (c *Comparison) firstSeen(order int, source, copied *uniqueKeys) (key cells, r record) {
	if order >= 0 {
		key = copied.Key()
		r.copyDigest = copied.Value()
	}
	if order <= 0 {
		key = source.Key()
	}
	r.set(seenInSource, order <= 0)
	r.set(copyUnseen, order < 0 && c.state.Subject.Scope != nil)
	return key, r
}

// uniqueKeys is a cursor that ends at a key which it has had before.
type uniqueKeys struct {
	*spill.Cursor
	last            cells
	valid, repeated bool
}

func newUniqueKeys(set *spill.Set) *uniqueKeys {
	u := &uniqueKeys{Cursor: set.Cursor()}
	u.advance()
	return u
}

func (u *uniqueKeys) advance() {
	u.valid = u.Next()
	if u.valid {
		u.repeated = bytes.Equal(u.Key(), u.last)
		u.valid = !u.repeated
		u.last = append(u.last[:0], u.Key()...)
	}
}

// compare puts a cursor that has ended after one that has not.
func (u *uniqueKeys) compare(other *uniqueKeys) int {
	switch {
	case !other.valid:
		return -1
	case !u.valid:
		return 1
	}
	return bytes.Compare(u.Key(), other.Key())
}

func (c *Comparison) checkRepeats(s *side, keys *uniqueKeys) error {
	if !keys.repeated {
		return nil
	}
	return c.repeatedKey(s, slices.Clone(keys.last))
}

func (c *Comparison) repeatedKey(s *side, key cells) error {
	c.ports.Warn(fmt.Sprintf("%s has several rows with the key %s", s.name, c.keyText(key)))
	return Errorf(events.ComparisonNoKey, "the key does not tell the rows apart: %s has several rows with one", s.name)
}

func (c *Comparison) keyText(key cells) string {
	text, _ := json.Marshal(c.keyValues(key)) // Without it, the message still holds.
	return string(text)
}
