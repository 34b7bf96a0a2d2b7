// Package compare finds the rows in which a table and its copy differ, while both are being written,
// and has them repaired.
//
// One table's comparison is a [State] with one [Phase]. [Comparison.Advance] takes that phase's step,
// which reads or sends but never waits, and hands what it saw to [State.Next], which only decides.
// So a comparison can be stored between any two steps, and its caller keeps the time.
package compare

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/compare/spill"
	"github.com/backfiller/backfiller/internal/filter"
)

// Options say what to compare.
type Options struct {
	Rules
	Method Method
	// Key replaces the catalogue's key, and Skip names columns to leave out.
	Key, Skip []string
	// Where, Range and RangeColumns are as in a message, but the range has fixed bounds.
	Where        string
	Range        *events.Range
	RangeColumns []string
	// Earlier, unless it is nil, takes the place of a scan.
	Earlier *Earlier
	// Unhealed has the IDs of rows that no repair is to name, since one has not healed them. With AllUnhealed, that
	// is every row.
	Unhealed    [][]byte
	AllUnhealed bool
	// KeepValues keeps the beginning of each value of a wrong row. Otherwise only keys reach the disk.
	KeepValues bool

	// Streamed reports whether the stream copies a column of the source. Nil means that it copies all.
	Streamed func(column string) bool
	// Slot is the name of the stream's replication slot, if it has one.
	Slot string
	// Seed should be random.
	Seed uint64
	// Memory is what each sort may hold, in bytes, if that is not the default.
	Memory int
	// Shape replaces that of the first sketch, if it is set.
	Shape sketch.Shape
}

// Earlier is the rows that a comparison has left wrong.
type Earlier struct {
	Comparison string
	// IDs are those of its [WrongRow]s. It must have had the same key.
	IDs [][]byte
}

// Comparison compares one table with its copy. It must be closed. Only RowsRead may be called while
// another method runs.
type Comparison struct {
	// Readers is how many ranges of a side are summed at once. It may be changed between steps.
	Readers int

	state State
	// sums is nil unless a scan by sums is under way.
	sums *sums
	// records has a [record] for each row that the state tallies, by its canonical key.
	records *spill.Set

	ports          Ports
	options        Options
	source, copied side
	where          filter.Condition
}

// side is the source or the copy.
type side struct {
	Reader
	// name is for errors.
	name             string
	fields, identity []Field
	hold             func(context.Context) error
	read             atomic.Int64
}

// New reads no rows. Its error says why the options do not fit the tables.
func New(p Ports, o Options) (*Comparison, error) {
	source, copied := p.Source.Table(), p.Copy.Table()
	paired, err := pair(source, copied, o)
	if err != nil {
		return nil, err
	}
	where, scope, err := resolve(source, o)
	if err != nil {
		return nil, err
	}
	if o.Earlier != nil {
		scope, o.Method = &events.ComparisonScope{Comparison: o.Earlier.Comparison}, ByRows
	}
	o.MaxLag = cmp.Or(o.MaxLag, DefaultMaxLag)
	o.MaxListed = cmp.Or(o.MaxListed, DefaultMaxListed)
	c := &Comparison{
		Readers: 1, ports: p, options: o, where: where,
		source: side{Reader: p.Source, name: "the source", fields: paired.source, hold: p.Hold},
		copied: side{Reader: p.Copy, name: "the copy", fields: paired.copied, identity: paired.identity},
	}
	c.records = c.newSet()
	c.state = State{
		Rules: o.Rules, Seed: o.Seed, Phase: Opening, StartedAt: p.Now(), Due: p.Now(),
		Subject: Subject{
			Fields: namesOf(paired.source), Key: paired.key, OwnKey: paired.ownKey, Skipped: paired.skipped,
			Scope: scope, Estimate: source.Rows, Stamped: copied.Stamped, Staleness: copied.Staleness,
		},
	}
	if paired.key == 0 {
		if err := c.countOccurrences(); err != nil {
			return nil, err
		}
	}
	if c.canSum() {
		c.state.Sums = firstSums(o.Method, c.Rows())
	}
	if c.state.Method() == BySums {
		c.state.Sums.Shape = cmp.Or(o.Shape, c.state.Sums.Shape)
	}
	return c, nil
}

// selectScope goes back to the rows that a saved comparison selected.
func (c *Comparison) selectScope(scope *events.ComparisonScope) (err error) {
	var o Options
	if scope != nil {
		o = Options{Where: scope.Where, Range: scope.Range}
	}
	c.where, _, err = resolve(c.Source(), o)
	return err
}

func namesOf(fields []Field) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

// Close gives back the temporary files, and the memory of the sums.
func (c *Comparison) Close() {
	c.records.Clear()
	c.sums = nil
}

// State returns where the comparison stands.
func (c *Comparison) State() State { return c.state }

// Fail ends the comparison early.
func (c *Comparison) Fail(cause events.Cause) { c.state = c.state.Fail(cause) }

// Source describes the source.
func (c *Comparison) Source() Table { return c.ports.Source.Table() }

// Rows estimates the table's size.
func (c *Comparison) Rows() int64 { return max(c.Source().Rows, c.copied.Table().Rows) }

// KeyColumns names the source's columns that tell rows apart.
func (c *Comparison) KeyColumns() []string { return c.state.Subject.Fields[:c.state.Subject.Key] }

// CopyQuery is what the scan asks of the copy.
func (c *Comparison) CopyQuery() Query {
	q := c.query(&c.copied, nil)
	if m, counted := c.copied.Reader.(multiset); counted {
		return m.query(q)
	}
	return q
}

// ownFields leaves out those that the side lacks.
func (s *side) ownFields() []Field {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f Field) bool { return f.Name == "" })
}

// RowsRead counts the rows that each side has given during the current step.
func (c *Comparison) RowsRead() (source, copied int64) {
	return c.source.read.Load(), c.copied.read.Load()
}

// query has no condition if it has keys: a row that has left the condition is still there.
func (c *Comparison) query(s *side, keys *Keys) Query {
	q := Query{
		Source: c.Source(), Key: c.state.Subject.Key, Identity: s.identity, Keys: keys, Hold: s.hold,
		Fields: s.ownFields(),
	}
	if keys == nil {
		q.Where = c.where
	}
	return q
}

func (c *Comparison) newEncoder(s *side) *encoder {
	return &encoder{side: s, key: c.state.Subject.Key, prefix: c.state.digestPrefix()}
}

func (c *Comparison) newSet() *spill.Set {
	return spill.New(cmp.Or(c.options.Memory, spill.DefaultMemory))
}

// values counts the fields after the key.
func (c *Comparison) values() int { return len(c.source.fields) - c.state.Subject.Key }
