package compare

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/spill"
	"github.com/backfiller/backfiller/internal/filter"
)

// Options say what to compare.
type Options struct {
	// Key replaces the catalogue's key, and Skip names columns to leave out.
	Key, Skip []string
	// Streamed reports whether the stream copies a column of the source. Nil means that it copies all.
	Streamed func(column string) bool
	// Where, Range and RangeColumns are as in a message, but the range has fixed bounds.
	Where        string
	Range        *events.Range
	RangeColumns []string
	// KeepValues keeps the beginning of each value of a wrong row. Otherwise only keys reach the disk.
	KeepValues bool
	// Dir is a private folder for temporary files, which the caller removes.
	Dir string
	// Memory is what each sort may hold, in bytes, if that is not the default.
	Memory int
}

// Comparison compares one table with its copy. The caller keeps the time:
//
//	Scan
//	while there are Suspects: let the copy settle, then Recheck
//	perhaps repair the Wrong rows, call Reopen, and settle and Recheck as before
//	if much time has passed since: ConfirmExtra
//
// Only RowsRead may be called while another method runs. After an error, only Revert is of use.
type Comparison struct {
	// table is the source, with the key of the comparison.
	table          Table
	source, copied side
	skipped        []Skipped
	where          filter.Condition
	options        Options
	seed           maphash.Seed

	// suspects holds a [suspect] for each key.
	suspects *spill.Set
	// rechecks counts since Scan or Reopen.
	rechecks int
	// paired counts the keys that the scan found on both sides.
	paired int64

	findings
	// beforeRepair is what Reopen has set aside.
	beforeRepair *findings
}

// findings are the rows that have been judged.
type findings struct {
	// These hold a [suspect] for each key.
	wrong, repaired *spill.Set
	counts          Counts
	// differing and differingNotNull count the wrong rows by their fields. The latter leaves out NULLs in the copy.
	differing, differingNotNull []int64
}

type side struct {
	Reader
	// name is for errors.
	name   string
	fields []Field
	read   atomic.Int64
}

// New reads no rows. Its error says why the options do not fit the tables.
func New(source, copied Reader, o Options) (*Comparison, error) {
	table := source.Table()
	p, err := pair(table, copied.Table(), o.Key, o.Skip, o.Streamed)
	if err != nil {
		return nil, err
	}
	table.Key = p.key
	where, err := resolve(table, o.Where, o.Range, o.RangeColumns)
	if err != nil {
		return nil, fmt.Errorf("selecting the rows of %s: %w", table, err)
	}
	c := &Comparison{
		table: table, skipped: p.skipped, where: where, options: o, seed: maphash.MakeSeed(),
		source: side{Reader: source, name: "the source", fields: p.source},
		copied: side{Reader: copied, name: "the copy", fields: p.copied},
	}
	c.suspects, c.findings = c.newSet(), c.newFindings()
	return c, nil
}

func (c *Comparison) newFindings() findings {
	fields := len(c.source.fields)
	return findings{wrong: c.newSet(), repaired: c.newSet(), differing: make([]int64, fields), differingNotNull: make([]int64, fields)}
}

func (c *Comparison) newSet() *spill.Set {
	return spill.New(c.options.Dir, cmp.Or(c.options.Memory, spill.DefaultMemory))
}

// Source describes the source, with the key that rows are compared by.
func (c *Comparison) Source() Table { return c.table }

// Skipped names the columns that are not compared.
func (c *Comparison) Skipped() []Skipped { return c.skipped }

// OnlyKeys reports whether the source has values that were meant to be compared, and none of them can be.
func (c *Comparison) OnlyKeys() bool {
	return len(c.source.fields) == len(c.table.Key) &&
		slices.ContainsFunc(c.skipped, func(s Skipped) bool { return s.Reason != skippedOnRequest && s.Reason != onlyInCopy })
}

// CopyQuery is what Scan asks of the copy.
func (c *Comparison) CopyQuery() Query { return c.query(&c.copied, nil) }

// query has no condition if it has keys: a row that has left the condition is still there.
func (c *Comparison) query(s *side, keys *Keys) Query {
	if keys != nil {
		return Query{Source: c.table, Fields: s.fields, Keys: keys}
	}
	return Query{Source: c.table, Fields: s.fields, Where: c.where}
}

// Conditional reports whether only some of the rows are compared.
func (c *Comparison) Conditional() bool { return c.where.Test != nil || len(c.where.Terms) > 0 }

// RowsRead counts the rows that each side has given so far.
func (c *Comparison) RowsRead() (source, copied int64) {
	return c.source.read.Load(), c.copied.read.Load()
}

// Suspects counts the rows that differed when last seen, and are neither known to be wrong nor given up.
func (c *Comparison) Suspects() int64 { return c.suspects.Len() }
