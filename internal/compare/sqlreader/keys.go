package sqlreader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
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
	if p.db.Engine() == compare.SQLite { // Its columns may hold a value in any spelling.
		return p.scan(ctx, "")
	}
	err := errNoLookUp
	if p.canLookUp(key) && (keys.Count <= maxBatchKeys || p.keyIsIndexed()) {
		err = p.lookUp(ctx, keys)
	}
	if !errors.Is(err, errNoLookUp) {
		return err
	}
	p.warnOnce(fmt.Sprintf("%s in %s is read whole again, since not every suspect's key can be searched for there", p.description, p.db))
	return p.scan(ctx, "")
}

// keyIsIndexed is false if each batch of keys may cost a scan of the table.
func (p *pass) keyIsIndexed() bool {
	return slices.ContainsFunc(p.unique, func(i index) bool { return slices.Contains(names(p.key), i.columns[0].Name) })
}

// canLookUp reports whether a literal finds every row whose key compares equal to it.
func (r *reader) canLookUp(key []compare.Field) bool {
	return !slices.ContainsFunc(key, func(f compare.Field) bool {
		switch f.Kind {
		case compare.Float32, compare.Float64, compare.JSON, compare.RoundedJSON:
			return true
		case compare.Other:
			return r.db.Engine() == compare.MySQL
		}
		return f.As != f.Kind && f.As != compare.Text && (f.As != compare.Bool || f.Kind != compare.Number)
	})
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
		if len(batch) >= min(maxBatchKeys, p.db.options.MaxChunkRows) || bytes >= maxBatchBytes {
			if err := p.readBatch(ctx, batch); err != nil {
				return err
			}
			batch, bytes = batch[:0], 0
		}
	}
	return p.readBatch(ctx, batch)
}

// infinities has what PostgreSQL may hold where Datastream writes the first or last moment that it knows.
var infinities = map[string]string{
	"0001-01-01": "-infinity", "0001-01-01 00:00:00": "-infinity",
	"9999-12-31": "infinity", "9999-12-31 23:59:59.999999": "infinity",
}

// keyLiterals returns for each column of a key the list of literals that it may equal.
func (p *pass) keyLiterals(key []events.Value) ([]string, bool) {
	literals := make([]string, len(p.key))
	for i, c := range p.key {
		var ok bool
		if literals[i], ok = c.literal(spelling(key[i])); !ok || key[i].Kind() == events.KindNull {
			return nil, false
		}
		if p.db.Engine() == compare.PostgreSQL && (c.Kind == compare.Date || c.Kind == compare.Timestamp) {
			if infinity, ok := infinities[strings.TrimSuffix(key[i].String(), utcOffset)]; ok {
				literals[i] += ", '" + infinity + "'"
			}
		}
	}
	return literals, true
}

// readBatch halves a batch that is too slow.
func (p *pass) readBatch(ctx context.Context, batch [][]string) error {
	for len(batch) > 0 {
		if err := p.pace(ctx); err != nil {
			return err
		}
		err := p.db.query(ctx, p.selection(p.selected, p.anyOf(batch)), p.give)
		if err == nil {
			p.retry.reset()
			return nil
		}
		if failureOf(err) == badLiteral {
			return errNoLookUp
		}
		if err := p.retry.wait(ctx, err); err != nil {
			return err
		}
		if half := len(batch) / 2; failureOf(err) == timedOut {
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
		return p.key[0].operand + " IN (" + strings.Join(slices.Concat(batch...), ", ") + ")"
	}
	return strings.Join(each(batch, func(literals []string) string {
		tests := make([]string, len(literals))
		for i, c := range p.key {
			tests[i] = c.operand + " IN (" + literals[i] + ")"
		}
		return strings.Join(tests, " AND ")
	}), " OR ")
}
