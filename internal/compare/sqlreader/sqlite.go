package sqlreader

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
)

// sqliteSchema is where the emulator lists the tables of a file. They answer to any schema.
const sqliteSchema = "public"

type sqliteFile struct {
	pool
	// path is absolute, and has no symbolic links.
	path string
}

func newSQLite(path string) (sqliteFile, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		// It is not quoted, since it may be a connection string of any form, with a password.
		return sqliteFile{}, errors.New("it is neither a SQLite file that exists, nor a postgres:// or mysql:// URL")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return sqliteFile{}, err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=ro&_pragma=busy_timeout(3000)"}
	db, err := sql.Open("sqlite", uri.String())
	return sqliteFile{pool{db}, path}, err
}

func (sqliteFile) kind() compare.Engine { return compare.SQLite }

func (sqliteFile) classify(err error) failure {
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok && refusal.Code()&0xff == sqlite3.SQLITE_BUSY {
		return transient
	}
	return permanent
}

func (sqliteFile) quoteText(text string) string {
	return "('" + strings.NewReplacer("'", "''", "\x00", "' || char(0) || '").Replace(text) + "')"
}

// identitySQL reads the schema, so that a file which is no database is refused at once.
func (f sqliteFile) identitySQL() string {
	return "SELECT " + f.quoteText(f.path) + ", '', count(*) FROM sqlite_schema"
}

func (sqliteFile) relationsSQL() string {
	return "SELECT '" + sqliteSchema + `' AS table_schema, name AS table_name, type = 'table' AS is_table
		FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'`
}

// Each of these takes the table's name as a literal. An INTEGER PRIMARY KEY has no index, and is
// the only primary key that cannot be NULL unless it is declared so.
const (
	sqliteRowID      = `pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(%[1]s) WHERE origin = 'pk')`
	sqliteColumnsSQL = `SELECT name, "notnull" OR ` + sqliteRowID + `, upper(type) FROM pragma_table_xinfo(%[1]s) WHERE hidden != 1`
	sqliteIndexesSQL = `
		SELECT '', 1, name, '', 0, 0 FROM pragma_table_xinfo(%[1]s) WHERE ` + sqliteRowID + `
		UNION ALL
		SELECT i.name, origin = 'pk', c.name, nullif(coll, ''), 0, seqno FROM pragma_index_list(%[1]s) i, pragma_index_xinfo(i.name) c
		WHERE "unique" AND NOT partial AND "key"
		ORDER BY 2 DESC, 1, 6`
)

// describe first tries the name that the emulator gives to its copy of a table outside "public".
func (f sqliteFile) describe(ctx context.Context, db *Database, schema, name string) (table, error) {
	for _, name := range []string{schema + "." + name, name} {
		results, err := db.catalogues(ctx, f.quoteText(name), sqliteColumnsSQL, sqliteIndexesSQL)
		if err != nil {
			return table{}, err
		}
		t := table{from: quoteName(name) + " AS " + alias}
		for _, row := range results[0] {
			c := f.column(row[0], row[2])
			c.nullable = row[1] != "1"
			t.columns = append(t.columns, c)
		}
		if t.addIndexes(results[1]); len(t.columns) > 0 {
			return t, nil
		}
	}
	return table{}, compare.ErrNoTable
}

var (
	sqliteTypeName = regexp.MustCompile(`^\w*`)
	// sqliteKinds go by the first word of a declared type. Any other type is text.
	sqliteKinds = kindsByType(map[compare.Kind]string{
		compare.UUID:      "UUID",
		compare.Number:    "INT INTEGER TINYINT SMALLINT MEDIUMINT BIGINT INT2 INT4 INT8 SERIAL BIGSERIAL UNSIGNED YEAR NUMERIC DECIMAL NUMBER",
		compare.Float64:   "REAL FLOAT FLOAT4 FLOAT8 DOUBLE MONEY",
		compare.Bool:      "BOOL BOOLEAN",
		compare.Date:      "DATE",
		compare.Timestamp: "TIMESTAMP TIMESTAMPTZ DATETIME",
		compare.Time:      "TIME",
		compare.Bytes:     "BLOB BYTEA BYTES BINARY VARBINARY",
		compare.JSON:      "JSON JSONB",
	})
)

func (f sqliteFile) column(name, declared string) column {
	kind, known := sqliteKinds[sqliteTypeName.FindString(declared)]
	if !known {
		kind = compare.Text
	}
	if declared == "INT" || declared == "INTEGER" {
		declared = "BIGINT" // SQLite's integers have 64 bits.
	}
	zoned := kind == compare.Timestamp && (strings.HasPrefix(declared, "TIMESTAMPTZ") || strings.Contains(declared, "WITH TIME ZONE"))
	quoted := alias + "." + quoteName(name)
	// Each of these is an expression, since the driver would parse a bare column of times.
	value := "iif(typeof(%[1]s) = 'blob', hex(%[1]s), %[1]s)"
	switch kind {
	case compare.Date:
		value = "iif(typeof(%[1]s) IN ('integer', 'real'), date(%[1]s, 'auto'), %[1]s)"
	case compare.Timestamp:
		value = "iif(typeof(%[1]s) IN ('integer', 'real'), datetime(%[1]s, 'auto', 'subsec'), %[1]s)"
	}
	return column{
		Column:  compare.Column{Name: name, Type: declared, Kind: kind, Zoned: zoned},
		operand: quoted, value: fmt.Sprintf(value, quoted),
		literal: func(text string) (string, bool) { return f.quoteText(text), true },
		// The cursor is a literal already. It spells text in hexadecimal, because quote stops at a NUL.
		cursor:        fmt.Sprintf(`iif(typeof(%[1]s) = 'text', 'X''' || hex(%[1]s) || ''' || ''''', quote(%[1]s))`, quoted),
		cursorLiteral: func(text string) (string, bool) { return text, true },
	}
}

// comparedAs makes a column compare as the source's would. The emulator's copy of a server has
// only text, and SQLite holds times and booleans in several forms.
func comparedAs(c column, source compare.Kind) column {
	quote, wrap := c.literal, "%s"
	switch source {
	case compare.Number, compare.Float32, compare.Float64:
		wrap = "CAST(%s AS NUMERIC)"
	case compare.Bool:
		wrap = "(lower(%s) IN ('1', 't', 'true'))"
	case compare.Padded:
		wrap = "rtrim(%s)"
	case compare.UUID:
		wrap = "lower(%s)"
	case compare.Bytes:
		wrap, quote = "iif(typeof(%[1]s) = 'blob', %[1]s, unhex(substr(%[1]s, 3)))", blobLiteral
	case compare.Date, compare.Timestamp:
		c.operand, wrap = c.value, microsecondsFunction+"(%s)"
		quote = func(text string) (string, bool) { return sqliteFile{}.quoteText(text), microseconds(text) != nil }
	}
	c.Kind, c.operand = source, fmt.Sprintf(wrap, c.operand)
	c.literal = func(text string) (string, bool) {
		literal, ok := quote(text)
		return fmt.Sprintf(wrap, literal), ok
	}
	return c
}

// microsecondsFunction stands in for unixepoch, which rounds to milliseconds and does not read
// PostgreSQL's offsets.
const microsecondsFunction = "backfiller_microseconds"

func init() {
	sqlite.MustRegisterDeterministicScalarFunction(microsecondsFunction, 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		text, _ := args[0].(string)
		return microseconds(text), nil
	})
}

// microseconds returns a date or a timestamp as a number, or else nil.
func microseconds(text string) driver.Value {
	switch t, _, ok := filter.ParseTime(text); {
	case ok:
		return t.UnixMicro()
	case text == "infinity":
		return int64(math.MaxInt64)
	case text == "-infinity":
		return int64(math.MinInt64)
	}
	return nil
}
