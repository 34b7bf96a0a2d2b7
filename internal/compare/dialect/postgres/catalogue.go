package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// IdentitySQL tells servers apart by when they started, which any user may ask.
func (*conn) IdentitySQL() string {
	return "SELECT pg_postmaster_start_time() || ' ' || current_database(), current_database(), current_schema()"
}

// relationsSQL does not count a partition as a table, since its rows are read with its parent.
const relationsSQL = `
	SELECT nspname AS table_schema, relname AS table_name, relkind IN ('r', 'p') AND NOT relispartition AS is_table
	FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname != 'information_schema'`

func (*conn) Tables(ctx context.Context, ask dialect.Catalogue) ([]compare.Table, error) {
	return ask.Relations(ctx, relationsSQL, "is_table")
}

func (*conn) Find(ctx context.Context, ask dialect.Catalogue, wanted compare.Table) ([]compare.Table, error) {
	return ask.Relations(ctx, relationsSQL, dialect.NamedLike(wanted, quoteText))
}

// Each of these takes the table's name as a literal.
const (
	// A partitioned table's rows are those of its partitions.
	tableSQL = `
		WITH RECURSIVE parts AS (
			SELECT oid, relkind, reltuples FROM pg_class WHERE oid = %[1]s::regclass
			UNION ALL
			SELECT c.oid, c.relkind, c.reltuples
			FROM parts JOIN pg_inherits ON inhparent = parts.oid AND parts.relkind = 'p' JOIN pg_class c ON c.oid = inhrelid)
		SELECT relkind, (SELECT sum(greatest(reltuples, 0)::bigint) FROM parts WHERE relkind != 'p'),
			EXISTS (SELECT FROM pg_inherits WHERE inhparent = pg_class.oid)
		FROM pg_class WHERE oid = %[1]s::regclass`

	// A domain is followed down to its base type, and an array to its element. PostgreSQL 11 has no attgenerated.
	columnsSQL = `
		WITH RECURSIVE columns AS (
			SELECT attnum, attname, attnotnull, to_jsonb(a) ->> 'attgenerated' AS generated, atttypid AS type,
				false AS in_domain, false AS in_array
			FROM pg_attribute a WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
			UNION ALL
			SELECT attnum, attname, attnotnull, generated, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
				in_domain OR typtype = 'd', in_array OR typtype != 'd'
			FROM columns JOIN pg_type ON pg_type.oid = type AND (typtype = 'd' OR typcategory = 'A'))
		SELECT attname, attnotnull, generated, format_type(type, NULL),
			CASE WHEN typtype = 'e' THEN 'enum' WHEN typtype IN ('r', 'm') THEN 'range' WHEN typtype = 'c' THEN 'record'
				WHEN typnamespace = 'pg_catalog'::regnamespace THEN format_type(type, NULL) ELSE typname::text END,
			in_domain, in_array
		FROM columns JOIN pg_type ON pg_type.oid = type AND typtype != 'd' AND typcategory != 'A'
		ORDER BY attnum`

	// An index with a collation or an operator class of its own is not in the column's order.
	indexesSQL = `
		SELECT indexrelid, indisprimary::int, indisunique::int,
			CASE WHEN indcollation[n] = attcollation AND opcdefault THEN attname END, '', (indoption[n] != indoption[0])::int
		FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) n
			JOIN pg_opclass ON pg_opclass.oid = indclass[n]
			JOIN pg_am ON pg_am.oid = opcmethod AND amname IN ('btree', 'hash')
			LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n]
		WHERE indrelid = %s::regclass AND indisvalid AND indpred IS NULL
		ORDER BY indisprimary DESC, indisreplident DESC, indisunique DESC, indnkeyatts, indexrelid, n`
)

func (*conn) Describe(ctx context.Context, ask dialect.Catalogue, found compare.Table) (t dialect.Table, err error) {
	name := dialect.QuoteName(found.Schema) + "." + dialect.QuoteName(found.Name)
	results, err := ask.Each(ctx, quoteText(name), tableSQL, columnsSQL, indexesSQL)
	if err != nil {
		return t, err
	}
	if len(results[0]) == 0 {
		return t, compare.ErrNoTable
	}
	relkind, estimate, hasChildren := results[0][0][0], results[0][0][1], results[0][0][2] == "t"
	t.Rows, _ = strconv.ParseInt(estimate, 10, 64)
	t.From = name + " AS " + dialect.Alias
	if relkind == "r" || relkind == "p" {
		t.Version = "xmin"
	}
	if relkind == "r" && hasChildren { // Their changes are published as their own.
		t.Inherited = t.From
		t.From = "ONLY " + t.From
	}
	for _, row := range results[1] {
		t.Columns = append(t.Columns, column(row))
	}
	t.AddIndexes(results[2])
	return t, nil
}

// untyped is a literal that takes its column's type, and so can use its index.
func untyped(text string) (string, bool) {
	return quoteText(text), utf8.ValidString(text) && !strings.Contains(text, "\x00")
}

// column takes a row of columnsSQL.
func column(row []string) dialect.Column {
	name, typeInSQL, typeName, inDomain, inArray := row[0], row[3], row[4], row[5] == "t", row[6] == "t"
	if inArray {
		typeName += "[]"
	}
	quoted := dialect.Alias + "." + dialect.QuoteName(name)
	c := dialect.Column{
		Column:   compare.Column{Name: name, Type: schema.PostgreSQL.TypeOf(typeName), Generated: row[2] != ""},
		Nullable: row[1] != "t",
		Operand:  quoted, Value: quoted, Literal: untyped, Cursor: quoted, CursorLiteral: untyped,
	}
	switch {
	case inArray:
		c.Value = "to_json(" + quoted + ")"
	case typeName == "enum" && inDomain: // Such a domain has no operators.
		c.Operand += "::" + typeInSQL
		c.NeedsCast = true
	case c.Type.Kind == schema.Money:
		c.Value += "::numeric"
		c.Literal = func(text string) (string, bool) {
			number, ok := dialect.NumberLiteral(text)
			return fmt.Sprintf("(%s)::numeric::money", number), ok
		}
	case c.Type.Kind == schema.Binary:
		c.Literal = func(text string) (string, bool) {
			digits, ok := schema.HexDigits(text)
			return quoteText(`\x` + digits), ok
		}
	}
	return c
}
