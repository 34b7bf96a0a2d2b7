// Package dialect is the interface between the one SQL reader and the kinds of database. Each kind
// has a package below this one, and a line in sqlreader's open.go. Its types are named in package schema.
package dialect

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/schema"
)

// Conn is one connection, for one goroutine at a time.
type Conn interface {
	Dialect() schema.Dialect
	// Query runs a statement in a read-only transaction of its own, and connects first if it must. It
	// ends the statement at the timeout, or at the first error of each. A row is valid only until each returns.
	Query(ctx context.Context, statement string, timeout time.Duration, each func(row [][]byte) error) error
	Classify(error) Failure
	Close() error

	// IdentitySQL selects what tells the database from others, its name, and its default schema.
	IdentitySQL() string
	// Tables lists the user's tables. Find lists the tables and views that have a name in any letter case.
	Tables(ctx context.Context, ask Catalogue) ([]compare.Table, error)
	Find(ctx context.Context, ask Catalogue, wanted compare.Table) ([]compare.Table, error)
	// Describe returns an error that wraps [compare.ErrNoTable] if there is no such table.
	Describe(ctx context.Context, ask Catalogue, found compare.Table) (Table, error)
	Position(ctx context.Context, ask Catalogue, slot string) (compare.Position, error)

	// Beyond compares some columns, taken together, with literals, in a way that can use their index.
	// The operator is < or >, and final is the same or allows equality too.
	Beyond(order []Column, literals []string, operator, final string) string
	// Limit has a SELECT give no more than so many rows, after those that it skips.
	Limit(statement string, rows, skipped int) string
}

// SilenceMargin is how long after its own timeout a server that says nothing is taken for gone.
const SilenceMargin = 15 * time.Second

// Failure is why a statement failed.
type Failure uint8

// The failures.
const (
	Permanent Failure = iota
	// Transient is a broken connection, a lock, or something else that may pass.
	Transient
	// TimedOut is a statement that asks too much at once.
	TimedOut
	// BadLiteral is a literal that is no value of its column's type.
	BadLiteral
)

// Catalogue returns the whole of a small result, and rides out failures that may pass. NULL is the empty string.
type Catalogue func(ctx context.Context, statement string) ([][]string, error)

// Each runs some statements, each of which has a place for the same piece of SQL.
func (ask Catalogue) Each(ctx context.Context, piece string, statements ...string) (results [][][]string, err error) {
	for _, statement := range statements {
		rows, err := ask(ctx, fmt.Sprintf(statement, piece))
		if err != nil {
			return nil, err
		}
		results = append(results, rows)
	}
	return results, nil
}

const maxTables = 100_000

// Relations lists those that meet a condition. The query selects table_schema, table_name and is_table.
func (ask Catalogue) Relations(ctx context.Context, query, where string) (tables []compare.Table, err error) {
	const statement = "SELECT table_schema, table_name FROM (%s) relations WHERE %s ORDER BY 1, 2 LIMIT %d"
	rows, err := ask(ctx, fmt.Sprintf(statement, query, where, maxTables+1))
	if len(rows) > maxTables {
		return nil, fmt.Errorf("there are more than %d; name the tables without a pattern", maxTables)
	}
	for _, row := range rows {
		tables = append(tables, compare.Table{Schema: row[0], Name: row[1]})
	}
	return tables, err
}

// NamedLike is the condition of [Catalogue.Relations] for a name in any letter case.
func NamedLike(t compare.Table, quoteText func(string) string) string {
	const condition = "lower(table_schema) = lower(%s) AND lower(table_name) = lower(%s)"
	return fmt.Sprintf(condition, quoteText(t.Schema), quoteText(t.Name))
}

// LimitClause gives a [Conn] the Limit of a database that has that clause.
type LimitClause struct{}

// Limit implements [Conn].
func (LimitClause) Limit(statement string, rows, skipped int) string {
	if skipped == 0 {
		return fmt.Sprintf("%s LIMIT %d", statement, rows)
	}
	return fmt.Sprintf("%s LIMIT %d OFFSET %d", statement, rows, skipped)
}

// RowComparison is [Conn.Beyond] for a database that can seek to a row of values.
func RowComparison(order []Column, literals []string, final string) string {
	return fmt.Sprintf("(%s) %s (%s)", Operands(order), final, strings.Join(literals, ", "))
}

// ColumnByColumn is [Conn.Beyond] for a database that cannot.
func ColumnByColumn(order []Column, literals []string, operator, final string) string {
	if len(order) == 1 {
		return order[0].Operand + " " + final + " " + literals[0]
	}
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s = %[3]s AND %[4]s)",
		order[0].Operand, operator, literals[0], ColumnByColumn(order[1:], literals[1:], operator, final))
}
