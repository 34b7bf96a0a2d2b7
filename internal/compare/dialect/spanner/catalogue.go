package spanner

import (
	"context"
	"errors"
	"fmt"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// IdentitySQL is valid in both of Spanner's languages, so that a database in the other gets its own error later.
func (c *conn) IdentitySQL() string { return fmt.Sprintf("SELECT '%[1]s', '%[1]s', ''", c.database) }

const relationsSQL = `
	SELECT table_schema, table_name, table_type = 'BASE TABLE' AS is_table FROM information_schema.tables
	WHERE table_schema NOT IN ('INFORMATION_SCHEMA', 'SPANNER_SYS')`

func (*conn) Tables(ctx context.Context, ask dialect.Catalogue) ([]compare.Table, error) {
	return relations(ctx, ask, "is_table")
}

func (*conn) Find(ctx context.Context, ask dialect.Catalogue, wanted compare.Table) ([]compare.Table, error) {
	return relations(ctx, ask, dialect.NamedLike(wanted, destination.QuoteText))
}

func relations(ctx context.Context, ask dialect.Catalogue, where string) ([]compare.Table, error) {
	other, err := ask(ctx, "SELECT 1 FROM information_schema.database_options WHERE option_value = 'POSTGRESQL'")
	if len(other) > 0 {
		err = errors.New("the database has the PostgreSQL interface, and only GoogleSQL's can be read")
	}
	if err != nil {
		return nil, err
	}
	return ask.Relations(ctx, relationsSQL, where)
}

// Each of these takes the condition that selects the table.
const (
	columnsSQL = `
		SELECT column_name, is_nullable, spanner_type, is_generated FROM information_schema.columns
		WHERE %s AND spanner_type != 'TOKENLIST' ORDER BY ordinal_position`
	// Spanner uses another index than the key's only when a statement names it, so none counts as ordered.
	indexesSQL = `
		SELECT index_name, IF(i.index_type = 'PRIMARY_KEY', 1, 0), IF(is_unique, 1, 0), column_name, '',
			IF(i.index_type = 'PRIMARY_KEY', 0, 1)
		FROM information_schema.indexes AS i
			JOIN information_schema.index_columns USING (table_schema, table_name, index_name)
		WHERE %s AND i.index_type IN ('PRIMARY_KEY', 'INDEX') AND ordinal_position IS NOT NULL
			AND IFNULL(index_state, 'READ_WRITE') = 'READ_WRITE'
		ORDER BY 2 DESC, 3 DESC, 1, ordinal_position`
)

// maxOperators is below Spanner's limit of 1,000 for a statement.
const maxOperators = 900

func (*conn) Describe(ctx context.Context, ask dialect.Catalogue, found compare.Table) (t dialect.Table, err error) {
	isTable := "table_schema = " + destination.QuoteText(found.Schema) + " AND table_name = " +
		destination.QuoteText(found.Name)
	results, err := ask.Each(ctx, isTable, columnsSQL, indexesSQL)
	if err != nil {
		return t, err
	}
	if len(results[0]) == 0 {
		return t, compare.ErrNoTable
	}
	t.From, t.MaxOperators = destination.QuoteName(found.Name)+" AS "+dialect.Alias, maxOperators
	if found.Schema != "" {
		t.From = destination.QuoteName(found.Schema) + "." + t.From
	}
	for _, row := range results[0] {
		t.Columns = append(t.Columns, column(row))
	}
	t.AddIndexes(results[1])
	return t, nil
}

// column takes a row of columnsSQL.
func column(row []string) dialect.Column {
	quoted, typ := dialect.Alias+"."+destination.QuoteName(row[0]), schema.Spanner.TypeOf(row[2])
	c := dialect.Column{
		Column:   compare.Column{Name: row[0], Type: typ, Generated: row[3] == "ALWAYS"},
		Nullable: row[1] == "YES", Operand: quoted, Value: quoted, Cursor: quoted,
		Literal: literalOf(typ.Kind), CursorLiteral: literalOf(typ.Kind),
	}
	if typ.Kind == schema.ZonedTimestamp { // BigQuery keeps no nanoseconds.
		c.Value = "TIMESTAMP_TRUNC(" + quoted + ", MICROSECOND)"
		c.Searched = c.Value
	}
	return c
}
