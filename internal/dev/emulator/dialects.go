package emulator

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// dialect is what differs between the kinds of database server.
type dialect struct {
	database Database
	// readOnly makes the server refuse every write on a new connection.
	readOnly string
	// tables selects each table's schema and name. Given those two, columns selects each column's
	// name, type, length, precision, scale, nullability, key flag and element type.
	tables, columns string
	// parent, given the same two, selects a row if other tables inherit from that one. It may be empty.
	parent string
	quote  func(name string) string
	// asText is the expression for a column's value as text. Different values get different texts.
	asText func(column, dataType string) string
}

var postgresDialect = dialect{
	database: PostgreSQL,
	// A setting of the session could outlive us in a connection pooler. A transaction cannot.
	readOnly: "BEGIN READ ONLY",
	tables: `
		SELECT table_schema, table_name FROM information_schema.tables
		WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('pg_catalog', 'information_schema')
		ORDER BY 1, 2`,
	// The key comes from pg_constraint, as information_schema hides it from a user who may only read.
	columns: `
		SELECT column_name,
			upper(CASE WHEN t.typtype = 'e' THEN 'enum' WHEN data_type = 'USER-DEFINED' THEN udt_name::text ELSE data_type END),
			coalesce(character_maximum_length, 0), coalesce(numeric_precision, datetime_precision, 0), coalesce(numeric_scale,
				0),
			is_nullable = 'YES',
			EXISTS (
				SELECT FROM pg_constraint
				WHERE contype = 'p' AND conrelid = to_regclass(format('%I.%I', table_schema, table_name))
					AND ordinal_position = ANY (conkey)),
			upper(CASE WHEN element.typtype = 'e' THEN 'enum' ELSE coalesce(element.typname, '') END)
		FROM information_schema.columns
			JOIN pg_namespace ON nspname = udt_schema
			JOIN pg_type t ON t.typnamespace = pg_namespace.oid AND t.typname = udt_name
			LEFT JOIN pg_type element ON element.typarray = t.oid
		WHERE table_schema = $1 AND table_name = $2
		ORDER BY ordinal_position`,
	parent: `
		SELECT FROM pg_class
		WHERE oid = to_regclass(format('%I.%I', $1::text, $2::text)) AND relkind = 'r' AND relhassubclass`,
	quote: func(name string) string { return pgx.Identifier{name}.Sanitize() },
	// concat prints a value as psql does. A cast to text would drop the padding of a char.
	asText: func(column, dataType string) string {
		switch dataType { // Datastream writes these two as JSON and as a number.
		case "ARRAY":
			return "to_json(" + column + ")::text"
		case "MONEY":
			return column + "::numeric::text"
		}
		return fmt.Sprintf("CASE WHEN num_nulls(%[1]s) = 0 THEN concat(%[1]s) END", column)
	},
}

var mysqlDialect = dialect{
	database: MySQL,
	readOnly: "SET SESSION TRANSACTION READ ONLY",
	tables: `
		SELECT table_schema, table_name FROM information_schema.tables
		WHERE table_type = 'BASE TABLE' AND table_schema = DATABASE()
		ORDER BY 2`,
	columns: `
		SELECT column_name,
			upper(concat(data_type, IF(numeric_precision IS NOT NULL AND column_type LIKE '% unsigned%', ' unsigned', ''))),
			coalesce(character_maximum_length, 0), coalesce(numeric_precision, datetime_precision, 0), coalesce(numeric_scale,
				0),
			is_nullable = 'YES', column_key = 'PRI', ''
		FROM information_schema.columns
		WHERE table_schema = ? AND table_name = ?
		ORDER BY ordinal_position`,
	quote:  identifierSQL,
	asText: mysqlText,
}

func mysqlText(column, dataType string) string {
	if dataType == "TIMESTAMP" {
		// In the session's zone, two instants of the night when the clocks go back would print alike.
		return fmt.Sprintf("CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(%s) SECOND, '+00:00')", column)
	}
	if dataType == "BIT" {
		column += " + 0" // Datastream writes it as a number.
	}
	if strings.HasPrefix(dataType, "FLOAT") {
		column += " + 0E0" // MySQL prints a FLOAT with six digits, which do not tell neighbours apart.
	}
	return fmt.Sprintf("IF(CHARSET(CONCAT(%[1]s)) = 'binary', CONCAT('0x', HEX(%[1]s)), CONVERT(%[1]s USING utf8mb4))",
		column)
}
