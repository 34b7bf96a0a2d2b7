package compare

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/internal/compare/spill"
)

// ErrBadKey is wrapped by the error of finding that the key does not tell rows apart.
var ErrBadKey = errors.New("the key does not tell the rows apart")

// Scan reads both sides once, at the same time. The rows that differ become suspects, and it ends
// by looking those up in the source. Their time to settle starts when it returns.
func (c *Comparison) Scan(ctx context.Context) error {
	source, copied := c.newSet(), c.newSet()
	defer source.Clear()
	defer copied.Clear()
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() error { return c.digestRows(bothCtx, &c.source, source) })
	both.Go(func() error { return c.digestRows(bothCtx, &c.copied, copied) })
	if err := both.Wait(); err != nil {
		return err
	}
	c.counts.Rows = source.Len()
	inSource, inCopy := &uniqueKeys{Cursor: source.Cursor()}, &uniqueKeys{Cursor: copied.Cursor()}
	switch err := cmp.Or(c.findSuspects(ctx, inSource, inCopy), inSource.Close(), inCopy.Close()); {
	case err != nil:
		return err
	case inSource.repeated:
		return c.repeatedKey(&c.source, inSource.last)
	case inCopy.repeated:
		return c.repeatedKey(&c.copied, inCopy.last)
	}
	return c.takeBaseline(ctx)
}

// digestRows keeps each row as its key and a digest of its other values.
func (c *Comparison) digestRows(ctx context.Context, s *side, into *spill.Set) error {
	var key, values cells
	var speller speller
	var digest [digestBytes]byte
	n := len(c.table.Key)
	err := s.Read(ctx, c.query(s, nil), func(row Row) error {
		var isNull bool
		if key, isNull = speller.spell(key[:0], s.fields[:n], row.Values[:n]); isNull {
			return fmt.Errorf("%w: it is NULL in some row", ErrBadKey)
		}
		values, _ = speller.spell(values[:0], s.fields[n:], row.Values[n:])
		s.read.Add(1)
		return into.Add(key, c.appendDigest(digest[:0], values))
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.name, err)
	}
	return into.Flush()
}

// digestBytes makes the chance of overlooking a wrong row 1 in 2^64. Digests are compared only
// under the same key, so it does not grow with the table.
const digestBytes = 8

func (c *Comparison) appendDigest(dst, data []byte) []byte {
	return binary.LittleEndian.AppendUint64(dst, maphash.Bytes(c.seed, data))
}

// findSuspects walks both sides in the order of the keys' own bytes, which no collation has a say in.
func (c *Comparison) findSuspects(ctx context.Context, source, copied *uniqueKeys) error {
	inSource, inCopy := source.Next(), copied.Next()
	var record []byte
	for inSource || inCopy {
		var order int
		switch {
		case !inCopy:
			order = -1
		case !inSource:
			order = 1
		default:
			order = bytes.Compare(source.Key(), copied.Key())
		}
		if order == 0 {
			c.paired++
		}
		if order != 0 || !bytes.Equal(source.Value(), copied.Value()) {
			s, key := c.firstSeen(order, source, copied)
			record = s.append(record[:0])
			if err := cmp.Or(c.suspects.Add(key, record), ctx.Err()); err != nil {
				return err
			}
		}
		if order <= 0 {
			inSource = source.Next()
		}
		if order >= 0 {
			inCopy = copied.Next()
		}
	}
	return nil
}

// firstSeen describes a row that only the source has if order is negative, and only the copy if it is positive.
func (c *Comparison) firstSeen(order int, source, copied *uniqueKeys) (s suspect, key []byte) {
	if order >= 0 {
		key, s.copyDigest = copied.Key(), copied.Value()
	} else if c.Conditional() {
		s.flags |= copyUnseen
	}
	if order <= 0 {
		key, s.flags = source.Key(), s.flags|seenInSource
	}
	return s, key
}

// uniqueKeys is a cursor that ends at a key which it has had before.
type uniqueKeys struct {
	*spill.Cursor
	last     cells
	repeated bool
}

func (u *uniqueKeys) Next() bool {
	if !u.Cursor.Next() {
		return false
	}
	u.repeated = bytes.Equal(u.Key(), u.last)
	u.last = append(u.last[:0], u.Key()...)
	return !u.repeated
}

func (c *Comparison) repeatedKey(s *side, key cells) error {
	text, _ := json.Marshal(c.keyValues(key)) // Without it, the message still holds.
	return fmt.Errorf("%w: %s has several rows with the key %s", ErrBadKey, s.name, text)
}
