package compare

import (
	"context"
	"slices"
	"strconv"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// A table without a key is compared as a multiset. Each row is named by its digest, and by which of the equal rows it
// is: the first, the second, and so on. That name is a key, so every rule for keys holds. But no database can look it
// up, so each look reads the whole table, and no filter can select it.

// MaxKeylessRows bounds such a table, since it has no order to be read by, and so is read in one statement.
const MaxKeylessRows = 1_000_000

// maxKeylessVersions bounds its copy, which keeps every change.
const maxKeylessVersions = 10 * MaxKeylessRows

var (
	errKeylessTooLarge = Errorf(events.ComparisonNoKey,
		"it has no primary key, and is too large to be compared without one. Name columns that tell its rows apart")
	// ErrNoOldRows is for the copy of a table without a key.
	ErrNoOldRows = Errorf(events.ComparisonNoKey, "it has no primary key, and its copy does not say which row each "+
		"change has replaced. Give it a key, or on PostgreSQL REPLICA IDENTITY FULL before it is copied anew")
)

var occurrence = []Field{
	{Column{Name: "digest", Type: schema.Type{Kind: schema.Text}}, schema.Text},
	{Column{Name: "occurrence", Type: schema.Type{Kind: schema.Text}}, schema.Text},
}

// multiset is a reader of the occurrences of one side's rows.
type multiset struct {
	c    *Comparison
	rows *side
}

// countOccurrences makes a comparison, whose sides have no key, one of their occurrences.
func (c *Comparison) countOccurrences() error {
	subject := &c.state.Subject
	switch {
	case len(subject.Fields) == 0:
		return Errorf(events.ComparisonNoKey, "it has no primary key, and no column that can be compared")
	case c.source.Table().Rows > MaxKeylessRows, c.copied.Table().Rows > maxKeylessVersions:
		return errKeylessTooLarge
	}
	subject.Counted, subject.KeepsOldRows = subject.Fields, c.copied.Table().KeepsOldRows
	subject.Fields, subject.Key = namesOf(occurrence), len(occurrence)
	for _, s := range []*side{&c.source, &c.copied} {
		s.Reader = multiset{c, &side{Reader: s.Reader, fields: s.fields}}
		s.fields = occurrence
	}
	return nil
}

func (m multiset) Table() Table { return m.rows.Table() }

func (m multiset) Refresh(ctx context.Context) error { return m.rows.Refresh(ctx) }

// query returns what is asked of the table itself.
func (m multiset) query(q Query) Query {
	q.Fields, q.Key = m.rows.ownFields(), 0
	return q
}

func (m multiset) Read(ctx context.Context, q Query, emit func(Row) error) error {
	counts, err := m.count(ctx, q)
	if err != nil {
		return err
	}
	row := Row{Values: make([][]byte, len(occurrence))}
	for digest, count := range counts {
		// Until the copy has been waited for, a delete may only have overtaken its row.
		if count < 0 && q.Keys != nil {
			return ErrNoOldRows
		}
		row.Values[0] = strconv.AppendUint(row.Values[0][:0], digest, 36)
		for n := range count {
			row.Values[1] = strconv.AppendInt(row.Values[1][:0], n, 10)
			if err := emit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m multiset) count(ctx context.Context, q Query) (map[uint64]int64, error) {
	limit := MaxKeylessRows
	if m.Table().Stamped {
		limit = maxKeylessVersions
	}
	counts, read := map[uint64]int64{}, 0
	e := &encoder{side: m.rows, prefix: m.c.state.digestPrefix()}
	err := m.rows.Read(ctx, m.query(q), func(row Row) error {
		_, digest, _ := e.sum(row)
		switch {
		case !row.Retracts:
			counts[digest]++
		case slices.ContainsFunc(row.Values, func(value []byte) bool { return value != nil }):
			counts[digest]--
		default: // It may stand for a row of NULLs, or for any row.
			return ErrNoOldRows
		}
		if counts[digest] == 0 {
			delete(counts, digest)
		}
		read++
		if read > limit || len(counts) > 2*MaxKeylessRows {
			return errKeylessTooLarge
		}
		return nil
	})
	return counts, err
}

// isKeyless reports whether the rows are counted.
func (s Subject) isKeyless() bool { return len(s.Counted) > 0 }
