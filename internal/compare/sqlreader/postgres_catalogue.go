package sqlreader

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backfiller/backfiller/internal/compare"
)

// identitySQL tells servers apart by when they started, which any user may ask.
func (*postgres) identitySQL() string {
	return "SELECT pg_postmaster_start_time() || ' ' || current_database(), current_schema()"
}

// relationsSQL does not count a partition as a table, since its rows are read with its parent.
func (*postgres) relationsSQL() string {
	return `
		SELECT nspname AS table_schema, relname AS table_name, relkind IN ('r', 'p') AND NOT relispartition AS is_table
		FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname != 'information_schema'`
}

// Each of these takes the table's name as a literal.
const (
	// A partitioned table's rows are those of its partitions.
	postgresTableSQL = `
		WITH RECURSIVE parts AS (
			SELECT oid, relkind, reltuples FROM pg_class WHERE oid = %[1]s::regclass
			UNION ALL
			SELECT c.oid, c.relkind, c.reltuples
			FROM parts JOIN pg_inherits ON inhparent = parts.oid AND parts.relkind = 'p' JOIN pg_class c ON c.oid = inhrelid)
		SELECT relkind, (SELECT sum(greatest(reltuples, 0)::bigint) FROM parts WHERE relkind != 'p'),
			EXISTS (SELECT FROM pg_inherits WHERE inhparent = pg_class.oid)
		FROM pg_class WHERE oid = %[1]s::regclass`

	// A domain is followed down to its base type.
	postgresColumnsSQL = `
		WITH RECURSIVE columns AS (
			SELECT attnum, attname, attnotnull, atttypid AS type, atttypmod AS modifier, false AS in_domain
			FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
			UNION ALL
			SELECT attnum, attname, attnotnull, typbasetype, typtypmod, true
			FROM columns JOIN pg_type ON pg_type.oid = type AND typtype = 'd')
		SELECT attname, attnotnull, format_type(type, modifier),
			CASE WHEN t.typtype = 'e' THEN 'enum'
				WHEN t.typcategory = 'A' THEN CASE WHEN element.typcategory IN ('D', 'T', 'G', 'R') THEN '' ELSE 'array' END
				WHEN t.typtype = 'b' THEN t.typname::text END,
			in_domain
		FROM columns JOIN pg_type t ON t.oid = type AND t.typtype != 'd' LEFT JOIN pg_type element ON element.oid = t.typelem
		ORDER BY attnum`

	// An index with a collation or an operator class of its own is not unique in the column's order.
	postgresIndexesSQL = `
		SELECT indexrelid, indisprimary::int, CASE WHEN indcollation[n] = attcollation AND opcdefault THEN attname END, '',
			(indoption[n] != indoption[0])::int
		FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) n
			JOIN pg_opclass ON pg_opclass.oid = indclass[n]
			LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n]
		WHERE indrelid = %s::regclass AND indisunique AND indisvalid AND indpred IS NULL
		ORDER BY indisprimary DESC, indisreplident DESC, indnkeyatts, indexrelid, n`
)

func (p *postgres) describe(ctx context.Context, db *Database, schema, name string) (table, error) {
	t := table{from: quoteName(schema) + "." + quoteName(name)}
	results, err := db.catalogues(ctx, p.quoteText(t.from), postgresTableSQL, postgresColumnsSQL, postgresIndexesSQL)
	if err != nil {
		return t, err
	}
	if len(results[0]) == 0 {
		return t, compare.ErrNoTable
	}
	relkind, estimate, hasChildren := results[0][0][0], results[0][0][1], results[0][0][2] == "t"
	t.rows, _ = strconv.ParseInt(estimate, 10, 64)
	if relkind == "r" || relkind == "p" {
		t.version = "xmin"
	}
	// Their changes are published as their own, but a copy of the parent may have been filled with their rows too.
	if relkind == "r" && hasChildren {
		return t, errors.New("other tables inherit from it, and a copy may or may not have their rows; compare those tables, or a view")
	}
	t.from += " AS " + alias
	for _, row := range results[1] {
		c := p.column(row[0], row[2], row[3], row[4] == "t")
		c.nullable = row[1] != "t"
		t.columns = append(t.columns, c)
	}
	t.addIndexes(results[2])
	return t, nil
}

var postgresKinds = kindsByType(map[compare.Kind]string{
	compare.Text:      "text varchar citext name enum",
	compare.Padded:    "bpchar",
	compare.UUID:      "uuid",
	compare.Number:    "int2 int4 int8 numeric money oid",
	compare.Float32:   "float4",
	compare.Float64:   "float8",
	compare.Bool:      "bool",
	compare.Date:      "date",
	compare.Timestamp: "timestamp timestamptz",
	compare.Time:      "time",
	compare.Bytes:     "bytea",
	compare.JSON:      "json jsonb array",
})

func (p *postgres) column(name, spelt, baseType string, inDomain bool) column {
	// A literal without a type takes the column's, and so can use its index.
	untyped := func(text string) (string, bool) {
		return p.quoteText(text), utf8.ValidString(text) && !strings.Contains(text, "\x00")
	}
	quoted := alias + "." + quoteName(name)
	c := column{
		Column:  compare.Column{Name: name, Type: spelt, Kind: postgresKinds[baseType], Zoned: baseType == "timestamptz"},
		operand: quoted, value: quoted, literal: untyped, cursor: quoted, cursorLiteral: untyped,
	}
	switch baseType {
	case "enum":
		c.Type = "enum"
		if inDomain { // A domain over an enum has no operators.
			c.operand += "::" + spelt
		}
	case "citext":
		c.Type = "citext" // Without its schema.
	case "array":
		c.value = "to_json(" + quoted + ")"
	case "money":
		c.value += "::numeric"
		c.literal = func(text string) (string, bool) { return "(" + text + ")::numeric::money", number.MatchString(text) }
	case "bytea":
		c.literal = func(text string) (string, bool) {
			digits, ok := hexDigits(text)
			return p.quoteText(`\x` + digits), ok
		}
	}
	return c
}
