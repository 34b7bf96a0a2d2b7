package filter

import (
	"time"

	"github.com/backfiller/backfiller/internal/schema"
)

// MariaDB, and MySQL before 8.0.19, ignore the offset of a literal, and read the rest in the session's zone. Neither
// the version nor that zone is known. So a lower bound is written as the earliest clock on Earth shows it, and an upper
// bound as the latest does. A server that reads offsets sees the same instants. Any other selects more rows, never
// fewer.
var (
	earliestClock = time.FixedZone("", -12*60*60)
	latestClock   = time.FixedZone("", +14*60*60)
)

// instant is a value of MySQL's TIMESTAMP.
type instant struct {
	time.Time
	ambiguity time.Duration
}

func (i instant) lowerBound() literal { return clockLiteral(i.Add(-i.ambiguity).In(earliestClock)) }

func (i instant) upperBound() literal { return clockLiteral(i.Add(i.ambiguity).In(latestClock)) }

// instant returns a typed value that needs widening. One in the first or the last year is far from any row, and on
// another clock might have no year of four digits.
func (c *tableColumn) instant(v literal) (instant, bool) {
	if c.Dialect != schema.MySQL || c.Kind != schema.ZonedTimestamp || v.kind != kindText {
		return instant{}, false
	}
	t, hasOffset, ok := schema.ParseTime(v.text())
	return instant{t, ambiguity(t)}, ok && hasOffset && t.Year() > 1 && t.Year() < 9999
}

// widened returns a test that selects at least the rows that the given one means, or nil if that needs no help.
func (c *tableColumn) widened(v literal, test op) *node {
	i, ok := c.instant(v)
	switch {
	case !ok:
		return nil
	case test == equal:
		return draft(and, leaf(c.sql, atLeast, i.lowerBound()), leaf(c.sql, atMost, i.upperBound()))
	case test == unequal:
		return draft(or, c.widened(v, less), c.widened(v, greater))
	case i.ambiguity > 0:
		test |= equal
	}
	if test&less != 0 {
		return leaf(c.sql, test, i.upperBound())
	}
	return leaf(c.sql, test, i.lowerBound())
}

// widenedEdges moves the ends of a range outward, and leaves out the cuts that are ambiguous. A server that shifts the
// other cuts shifts them all, so its parts still meet.
func (c *tableColumn) widenedEdges(edges []literal) (widened []literal) {
	for at, edge := range edges {
		i, ok := c.instant(edge)
		switch {
		case ok && at == 0:
			widened = append(widened, i.lowerBound())
		case ok && at == len(edges)-1:
			widened = append(widened, i.upperBound())
		case !ok || i.ambiguity == 0:
			widened = append(widened, edge)
		}
	}
	return widened
}
