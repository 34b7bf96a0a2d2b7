package sqlreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

const (
	maxBatchKeys = 500
	// maxBatchBytes keeps a statement of long keys below MySQL's smallest usual max_allowed_packet.
	maxBatchBytes = 1 << 20
)

var errNoLookUp = errors.New("the keys cannot be searched for")

// readKeys reads the whole table if it cannot ask for every key. A key that it left out would pass
// for a row that is gone.
func (p *pass) readKeys(ctx context.Context, key []compare.Field, keys *compare.Keys) error {
	if slices.ContainsFunc(p.key, func(c dialect.Column) bool { return c.Unsearchable }) || p.scanIsCheaper(keys.Count) {
		return p.scan(ctx, "")
	}
	err := errNoLookUp
	if !slices.ContainsFunc(key, eludesLiterals) && (keys.Count <= maxBatchKeys || p.keyIsIndexed()) {
		err = p.lookUp(ctx, keys)
	}
	if !errors.Is(err, errNoLookUp) {
		return err
	}
	p.warnOnce(fmt.Sprintf("%s in %s is read whole again, since not every suspect's key can be searched for there",
		p.description, p.db))
	return p.scan(ctx, "")
}

// scanIsCheaper goes by a lookup's costing the database about six times as much as a row of a scan.
func (p *pass) scanIsCheaper(keys int64) bool {
	const manyKeys, lookUpCost = 20_000, 6
	return keys >= manyKeys && p.table.Rows > 0 && keys*lookUpCost > p.table.Rows && p.table.Inherited == ""
}

// keyIsIndexed is false if each batch of keys may cost a scan of the table.
func (p *pass) keyIsIndexed() bool {
	return slices.ContainsFunc(p.table.Unique, func(i dialect.Index) bool {
		return slices.Contains(dialect.Names(p.key), i.Columns[0].Name)
	})
}

// eludesLiterals reports whether a row can compare equal to a key, and yet not be found by its literal.
func eludesLiterals(f compare.Field) bool {
	own := f.Type.Kind
	switch {
	case !own.IsExact():
		return true
	case f.As == schema.Text, f.As == schema.Bool && own.Like(schema.Integer):
		return false
	case f.As == schema.ZonedTime: // It has lost its offset, unless it had none.
		return own != schema.Time
	}
	return !f.As.Like(own)
}

func (p *pass) lookUp(ctx context.Context, keys *compare.Keys) error {
	var batch [][]string
	bytes := 0
	for key, err := range keys.All {
		if err != nil {
			return err
		}
		literals, ok := p.keyLiterals(key)
		if !ok {
			return errNoLookUp
		}
		batch = append(batch, literals)
		for _, literal := range literals {
			bytes += len(literal)
		}
		if len(batch) >= p.batchSize() || bytes >= maxBatchBytes {
			if err := p.readBatch(ctx, batch); err != nil {
				return err
			}
			batch, bytes = batch[:0], 0
		}
	}
	return p.readBatch(ctx, batch)
}

// batchSize allows a composite key two operators for each column, and one to join them.
func (p *pass) batchSize() int {
	size := min(maxBatchKeys, p.db.options.MaxChunkRows)
	if p.table.MaxOperators > 0 && len(p.key) > 1 {
		return min(size, p.table.MaxOperators/(2*len(p.key)+1))
	}
	return size
}

func searched(c dialect.Column) string { return cmp.Or(c.Searched, c.Operand) }

// keyLiterals returns for each column of a key the list of literals that it may equal.
func (p *pass) keyLiterals(key []events.Value) ([]string, bool) {
	literals := make([]string, len(p.key))
	for i, c := range p.key {
		literal, ok := c.Literal(literalText(key[i]))
		if !ok || key[i].Kind() == events.KindNull {
			return nil, false
		}
		if alias, ok := c.Type.Alias(strings.TrimSuffix(key[i].String(), schema.UTCOffset)); ok {
			other, _ := c.Literal(alias)
			literal += ", " + other
		}
		literals[i] = literal
	}
	return literals, true
}

// readRows gives the rows of tables that inherit from this one too, since a backfill may have put
// them in its copy. The table's own rows come last, and so are the ones that count.
func (p *pass) readRows(ctx context.Context, batch [][]string) error {
	for _, from := range []string{p.table.Inherited, p.table.From} {
		if from == "" {
			continue
		}
		lookUp := chunk{statement: selection(p.selected, from, p.anyOf(batch)), rows: len(batch), each: p.give}
		if _, err := p.run(ctx, lookUp); err != nil {
			return err
		}
	}
	return nil
}

// readBatch halves a batch that is too slow.
func (p *pass) readBatch(ctx context.Context, batch [][]string) error {
	for len(batch) > 0 {
		err := p.readRows(ctx, batch)
		if err == nil {
			p.retry.reset()
			return nil
		}
		if failureOf(err) == dialect.BadLiteral {
			return errNoLookUp
		}
		if err := p.retry.wait(ctx, err); err != nil {
			return err
		}
		if half := len(batch) / 2; failureOf(err) == dialect.TimedOut {
			if err := p.readBatch(ctx, batch[:half]); err != nil {
				return err
			}
			batch = batch[half:]
		}
	}
	return nil
}

func (p *pass) anyOf(batch [][]string) string {
	if len(p.key) == 1 {
		return searched(p.key[0]) + " IN (" + strings.Join(slices.Concat(batch...), ", ") + ")"
	}
	return strings.Join(each(batch, func(literals []string) string {
		tests := make([]string, len(literals))
		for i, c := range p.key {
			tests[i] = searched(c) + " IN (" + literals[i] + ")"
		}
		return strings.Join(tests, " AND ")
	}), " OR ")
}
