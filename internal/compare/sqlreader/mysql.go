package sqlreader

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"github.com/backfiller/backfiller/internal/compare"
)

type mySQL struct{ pool }

func newMySQL(config *mysql.Config, timeout time.Duration) (mySQL, error) {
	config.ConnectionAttributes = "program_name:backfiller"
	// When rows are left unread, the driver drains them without heeding the context.
	config.ReadTimeout, config.WriteTimeout = timeout+silenceMargin, timeout+silenceMargin
	// The driver sets these on every new connection.
	config.Params = map[string]string{
		"transaction_read_only": "ON",
		"transaction_isolation": "'READ-COMMITTED'",
		"autocommit":            "ON",
		"max_execution_time":    strconv.FormatInt(min(timeout.Milliseconds(), math.MaxUint32), 10),
		"time_zone":             "'" + utcOffset + "'",
		// Any date that a table holds must do as a cursor.
		"sql_mode": "'ALLOW_INVALID_DATES'",
		// The server's own values could cut a result short, or sort by only the start of a long key.
		"sql_select_limit": strconv.FormatUint(math.MaxUint64, 10),
		"max_sort_length":  "4096",
	}
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return mySQL{}, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return mySQL{}, err
	}
	return mySQL{pool{sql.OpenDB(connector)}}, nil
}

func (mySQL) kind() compare.Engine { return compare.MySQL }

// query relies on the session's timeout for a statement that can take no hint.
func (m mySQL) query(ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error) error {
	if rest, ok := strings.CutPrefix(statement, "SELECT "); ok {
		statement = fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ %s", min(timeout.Milliseconds(), math.MaxUint32), rest)
	}
	return m.pool.query(ctx, statement, timeout, each)
}

func (mySQL) classify(err error) failure {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return transient
	}
	switch refusal.Number {
	// The time has run out, or the memory for sorting wide rows.
	case 3024, 1038:
		return timedOut
	// Too many connections, a shutdown, a lock, a deadlock, a KILL, a changed table, and an idle connection.
	case 1040, 1053, 1205, 1213, 1317, 1412, 4031:
		return transient
	// Text that the column's character set lacks, and a number that is too large for any type.
	case 1267, 1270, 1271, 3854, 3988, 1367:
		return badLiteral
	}
	return permanent
}

// quoteText uses a form that does not depend on sql_mode. It takes the collation of the column
// that it is compared with, and so can use that column's index.
func (mySQL) quoteText(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

func (mySQL) identitySQL() string { return "SELECT CONCAT(@@server_uuid, ' ', DATABASE()), DATABASE()" }

func (mySQL) relationsSQL() string {
	return `
		SELECT table_schema AS table_schema, table_name AS table_name, table_type = 'BASE TABLE' AS is_table
		FROM information_schema.tables
		WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')`
}

// Each of these takes the condition that selects the table.
const (
	mysqlTableSQL   = `SELECT table_rows FROM information_schema.tables WHERE %s`
	mysqlColumnsSQL = `
		SELECT column_name, is_nullable, column_type, data_type FROM information_schema.columns WHERE %s
		ORDER BY ordinal_position`
	mysqlIndexesSQL = `
		SELECT index_name, index_name = 'PRIMARY', column_name, '',
			sub_part IS NOT NULL OR is_visible = 'NO' OR collation != FIRST_VALUE(collation) OVER (PARTITION BY index_name ORDER BY seq_in_index)
		FROM information_schema.statistics WHERE %s AND non_unique = 0
		ORDER BY 2 DESC, 1, seq_in_index`
)

func (m mySQL) describe(ctx context.Context, db *Database, schema, name string) (table, error) {
	t := table{from: backquote(schema) + "." + backquote(name) + " AS " + alias}
	results, err := db.catalogues(ctx, "table_schema = "+m.quoteText(schema)+" AND table_name = "+m.quoteText(name),
		mysqlTableSQL, mysqlColumnsSQL, mysqlIndexesSQL)
	if err != nil {
		return t, err
	}
	if len(results[0]) == 0 {
		return t, compare.ErrNoTable
	}
	t.rows, _ = strconv.ParseInt(results[0][0][0], 10, 64)
	for _, row := range results[1] {
		c := m.column(row[0], row[2], row[3])
		c.nullable = row[1] == "YES"
		t.columns = append(t.columns, c)
	}
	t.addIndexes(results[2])
	return t, nil
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var mysqlKinds = kindsByType(map[compare.Kind]string{
	compare.Text:        "varchar tinytext text mediumtext longtext enum set",
	compare.Padded:      "char",
	compare.Number:      "tinyint smallint mediumint int bigint decimal bit year",
	compare.Float32:     "float",
	compare.Float64:     "double",
	compare.Date:        "date",
	compare.Timestamp:   "datetime timestamp",
	compare.Time:        "time",
	compare.Bytes:       "binary varbinary tinyblob blob mediumblob longblob",
	compare.RoundedJSON: "json",
})

func (m mySQL) column(name, spelt, dataType string) column {
	quoted := alias + "." + backquote(name)
	c := column{
		Column:  compare.Column{Name: name, Type: spelt, Kind: mysqlKinds[dataType], Zoned: dataType == "timestamp"},
		operand: quoted, value: quoted,
		literal: func(text string) (string, bool) { return m.quoteText(text), utf8.ValidString(text) },
	}
	// In an IN list, MySQL may compare a time with a string as text.
	cast := func(to string) func(string) (string, bool) {
		return func(text string) (string, bool) {
			return "CAST(" + m.quoteText(strings.TrimSuffix(text, utcOffset)) + " AS " + to + ")", utf8.ValidString(text)
		}
	}
	switch c.Kind {
	case compare.Number:
		c.literal = numberLiteral
		if dataType == "bit" || dataType == "year" {
			c.value += " + 0"
		}
	case compare.Float32, compare.Float64:
		// MySQL prints a FLOAT with six digits, which do not tell neighbours apart.
		c.value, c.literal = quoted+" + 0E0", numberLiteral
	case compare.Date:
		c.literal = cast("DATE")
	case compare.Timestamp:
		c.literal = cast("DATETIME(6)")
	case compare.Time:
		c.literal = cast("TIME(6)")
	case compare.Bytes, compare.Other:
		c.value, c.literal = "HEX("+quoted+")", blobLiteral
	}
	c.cursor, c.cursorLiteral = c.value, c.literal
	// These are ordered by number, and not as text. MySQL does not seek to such a cursor, but walks
	// the index. A list of the later members would let it seek, but would miss any that are added.
	if dataType == "enum" || dataType == "set" {
		c.cursor, c.cursorLiteral = "CAST("+quoted+" AS UNSIGNED)", numberLiteral
	}
	return c
}

// mysqlBeyond spells out an inequality of rows, for which MySQL would use no index.
func mysqlBeyond(order []column, literals []string, operator, final string) string {
	if len(order) == 1 {
		return order[0].operand + " " + final + " " + literals[0]
	}
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s = %[3]s AND %[4]s)",
		order[0].operand, operator, literals[0], mysqlBeyond(order[1:], literals[1:], operator, final))
}
