package mysql

import (
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// IdentitySQL gives no name for the database, since a stream reads a whole server.
func (Conn) IdentitySQL() string {
	return "SELECT CONCAT(@@server_uuid, ' ', DATABASE()), '', DATABASE()"
}

const relationsSQL = `
	SELECT table_schema AS table_schema, table_name AS table_name, table_type IN ('BASE TABLE',
		'SYSTEM VERSIONED') AS is_table
	FROM information_schema.tables
	WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')`

// Tables implements [dialect.Conn].
func (Conn) Tables(ctx context.Context, ask dialect.Catalogue) ([]compare.Table, error) {
	return ask.Relations(ctx, relationsSQL, "is_table")
}

// Find implements [dialect.Conn].
func (Conn) Find(ctx context.Context, ask dialect.Catalogue, wanted compare.Table) ([]compare.Table, error) {
	return ask.Relations(ctx, relationsSQL, dialect.NamedLike(wanted, quoteText))
}

// Each of these takes the condition that selects the table.
const (
	tableSQL   = `SELECT table_rows FROM information_schema.tables WHERE %s`
	columnsSQL = `
		SELECT column_name, is_nullable, data_type FROM information_schema.columns WHERE %s
		ORDER BY ordinal_position`
	// A server runs the text of a /*!VERSION comment only if it is that version or later. /*M! is for MariaDB alone.
	indexesSQL = `
		SELECT index_name, index_name = 'PRIMARY', non_unique = 0, column_name, '',
			sub_part IS NOT NULL /*!80000 OR is_visible = 'NO' */ /*M!100600 OR ignored = 'YES' */
				/*!80000 OR collation != FIRST_VALUE(collation) OVER (PARTITION BY index_name ORDER BY seq_in_index) */
				/*M!100800 OR collation != FIRST_VALUE(collation) OVER (PARTITION BY index_name ORDER BY seq_in_index) */
				OR index_type != 'BTREE'
		FROM information_schema.statistics
		WHERE %s AND (non_unique = 0 OR index_type IN ('BTREE', 'HASH')
			/*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */)
		ORDER BY 2 DESC, 3 DESC, 1, seq_in_index`
)

// Describe implements [dialect.Conn].
func (Conn) Describe(ctx context.Context, ask dialect.Catalogue, found compare.Table) (dialect.Table, error) {
	return Describe(ctx, ask, found, schema.MySQL.TypeOf)
}

// Describe is for a server that may have types of its own.
func Describe(
	ctx context.Context, ask dialect.Catalogue, found compare.Table, typeOf func(string) schema.Type,
) (t dialect.Table, err error) {
	isTable := "table_schema = " + quoteText(found.Schema) + " AND table_name = " + quoteText(found.Name)
	results, err := ask.Each(ctx, isTable, tableSQL, columnsSQL, indexesSQL)
	if err != nil {
		return t, err
	}
	if len(results[0]) == 0 {
		return t, compare.ErrNoTable
	}
	t.From = backquote(found.Schema) + "." + backquote(found.Name) + " AS " + dialect.Alias
	t.Rows, _ = strconv.ParseInt(results[0][0][0], 10, 64)
	for _, row := range results[1] {
		c := column(row[0], typeOf(row[2]))
		c.Nullable = row[1] == "YES"
		t.Columns = append(t.Columns, c)
	}
	t.AddIndexes(results[2])
	return t, nil
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// cast is for times, which MySQL may compare with a string in an IN list as text.
func cast(to string) dialect.Literal {
	return func(text string) (string, bool) {
		return "CAST(" + quoteText(strings.TrimSuffix(text, schema.UTCOffset)) + " AS " + to + ")", utf8.ValidString(text)
	}
}

func column(name string, typ schema.Type) dialect.Column {
	quoted := dialect.Alias + "." + backquote(name)
	c := dialect.Column{
		Column:  compare.Column{Name: name, Type: typ},
		Operand: quoted, Value: quoted,
		Literal: func(text string) (string, bool) { return quoteText(text), utf8.ValidString(text) },
	}
	switch typ.Kind {
	case schema.Integer, schema.Decimal:
		c.Literal = dialect.NumberLiteral
		if typ.Name == "bit" || typ.Name == "year" {
			c.Value += " + 0"
		}
	case schema.Float32, schema.Float64:
		c.Value += " + 0E0" // MySQL prints a FLOAT with six digits, which do not tell neighbours apart.
		c.Literal = dialect.NumberLiteral
	case schema.Date:
		c.Literal = cast("DATE")
	case schema.Timestamp, schema.ZonedTimestamp:
		c.Literal = cast("DATETIME(6)")
	case schema.Interval:
		c.Literal = cast("TIME(6)")
	case schema.Binary, schema.Unknown, schema.NotCopied:
		c.Value = "HEX(" + quoted + ")"
		c.Literal = dialect.BlobLiteral
		c.Unsearchable = typ.Kind != schema.Binary
	}
	c.Cursor, c.CursorLiteral = c.Value, c.Literal
	// These are ordered by number, and not as text. MySQL does not seek to such a cursor, but walks
	// the index. A list of the later members would let it seek, but would miss any that are added.
	// A CAST would do, but in a view MySQL 5.7 casts the text.
	if typ.Kind == schema.Label {
		c.Cursor, c.CursorLiteral = "("+quoted+" | 0)", dialect.NumberLiteral
	}
	return c
}
