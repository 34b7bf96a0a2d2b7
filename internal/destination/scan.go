package destination

import (
	"errors"
	"fmt"
	"strings"

	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// Scan asks for a table's rows themselves, where a [Check] asks for their number. Its queries may
// give more rows than were asked for, but never fewer. Of a table that keeps versions, they give each
// key's newest, unless that is a delete, and select among those.
type Scan struct {
	Table Table
	// Columns are the table's own, in the order of the result.
	Columns []Column
	// Computed are expressions on the table t, which follow them.
	Computed []string
	// Key tells rows apart. Identity is the source's own key, if that is another: the versions of one
	// row share only that, and a delete may hold nothing else.
	Key, Identity []KeyColumn
	// stamped adds the Stamp to the result.
	stamped bool
}

// KeyColumn is a column, and how its values are compared.
type KeyColumn struct {
	Column
	Equality Equality
}

// Stamp is the last column in the result of [Scan.Keys]. It is the row's source_timestamp.
var Stamp = Column{Name: "source_timestamp", Type: Int64}

// Sign is the last column in the result of [Scan.Changes]. It is 1 for a change that adds a row, -1 for one that takes
// an equal row away, and 0 for one that has replaced a row without saying which.
var Sign = Column{Name: "sign", Type: Int64}

// Changes returns a scan that gives every version of a table without a key.
func (s Scan) Changes() Scan {
	s.Computed = []string{map[Versions]string{
		NewestOnly:  "1",
		ByIsDeleted: "IF(IFNULL(" + metadata + ".is_deleted, FALSE), -1, 1)",
		ByChangeType: "CASE " + metadata +
			".change_type WHEN 'DELETE' THEN -1 WHEN 'UPDATE-DELETE' THEN -1 WHEN 'UPDATE' THEN 0 ELSE 1 END",
	}[s.Table.Versions]}
	s.Table.Versions = NewestOnly
	return s
}

// Where returns the query for the rows that a condition on a source's columns may select.
func (s Scan) Where(source *schema.Table, where filter.Condition) (Query, error) {
	c, blocked := translator{source: *source, table: s.Table}.condition(where)
	if blocked != nil {
		if finding, cut := strings.CutSuffix(blocked.Message, notComparableAdvice); cut {
			return Query{}, errors.New(finding + " Select the rows by another column, or compare the whole table")
		}
		return Query{}, errors.New(strings.TrimSuffix(blocked.Message, "."))
	}
	q, fits := s.query(c)
	if !fits {
		return Query{}, errors.New("the condition is too large for one BigQuery query: compare the table in parts")
	}
	return q, nil
}

func (s Scan) all() Query {
	q, _ := s.query(condition{}) // A table has too few columns to fill a query.
	return q
}

func (s Scan) query(c condition) (_ Query, fits bool) {
	key := s.Identity
	if len(key) == 0 {
		key = s.Key
	}
	var identity []string
	for _, column := range key {
		identity = append(identity, column.Equality.identity(column.Column))
	}
	b := newBuilder(s.Table, identity)
	b.pairsUpdates = true
	var selected []string
	for _, column := range s.Columns {
		selected = append(selected, column.sql())
	}
	selected = append(selected, s.Computed...)
	for i, sql := range selected {
		selected[i] = fmt.Sprintf("%s AS c%d", b.value(sql), i)
	}
	if s.stamped {
		selected = append(selected, "written")
	}
	_, possibly := b.condition(c)
	b.sqlBytes += len(possibly)
	sql := "SELECT " + strings.Join(selected, ", ") + "\nFROM (" + b.rows() + ")\nWHERE " + possibly
	return Query{SQL: sql, Parameters: b.parameters}, b.fits()
}

func (c Column) sql() string { return "t." + QuoteName(c.Name) }
