package emulator

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// sqliteSource is a SQLite file. It has no schemas, so its tables answer to any.
type sqliteSource struct {
	files files
	path  string
}

func (s sqliteSource) tables() ([]Table, error) {
	var tables []Table
	err := s.query(func(rows *sql.Rows) error {
		tables = append(tables, Table{Schema: "public"})
		return rows.Scan(&tables[len(tables)-1].Name)
	}, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name`)
	return tables, err
}

func (s sqliteSource) columns(t Table) ([]Column, error) {
	var columns []Column
	err := s.query(func(rows *sql.Rows) error {
		var c Column
		err := rows.Scan(&c.Name, &c.Type, &c.Key, &c.Nullable)
		columns = append(columns, c)
		return err
	}, `SELECT name, type, pk > 0, pk = 0 AND NOT "notnull" FROM pragma_table_xinfo(?) WHERE hidden != 1 AND name != ?`,
		t.Name, MetadataColumn)
	return columns, err
}

func (s sqliteSource) query(each func(*sql.Rows) error, query string, args ...any) error {
	err := s.files.with(s.path, "ro", func(ctx context.Context, db *sql.DB) error {
		return eachRow(ctx, db, each, query, args...)
	})
	if err != nil {
		return fmt.Errorf("%w %s: %w", errSourceUnreadable, s.path, err)
	}
	return nil
}

func (sqliteSource) copyName(t Table) string { return t.Name }

func (sqliteSource) copyColumns(columns []Column) []Column { return columns }

func (sqliteSource) close() error { return nil }

// readRows reads expressions, since the driver would parse a bare column of times.
func (s sqliteSource) readRows(p copyPlan, each func(sourceRow) error) error {
	var values []string
	for _, c := range p.columns {
		values = append(values, "+"+identifierSQL(c.Name))
	}
	return s.query(func(rows *sql.Rows) error {
		row, err := scanRow[any](rows, len(values))
		if err != nil {
			return err
		}
		return each(row)
	}, "SELECT "+strings.Join(values, ", ")+" FROM "+identifierSQL(p.table.Name))
}

// copyRows copies inside SQLite, so that no value is converted on the way.
func (s sqliteSource) copyRows(p copyPlan, to destination) (copied int64, err error) {
	if len(p.columns) == 0 {
		return 0, nil
	}
	err = to.files.with(to.path, "rwc", func(ctx context.Context, db *sql.DB) error {
		uri, err := fileURI(s.path, "ro")
		if err != nil {
			return err
		}
		insert, err := to.prepare(ctx, db, p.table.Name, p.columns)
		if err != nil {
			return err
		}
		if _, err := db.ExecContext(ctx, "ATTACH "+stringSQL(uri)+" AS source"); err != nil {
			return err
		}
		defer func() { _, _ = db.ExecContext(ctx, "DETACH source") }() // If it stays, the next job says so.
		result, err := db.ExecContext(ctx, fmt.Sprintf("%s SELECT %s, %s FROM source.%s WHERE %s",
			insert, columnList(p.columns), stringSQL(to.metadata(to.sourceTimestamp, false)), identifierSQL(p.table.Name),
			cmp.Or(p.where.sqlite, "1")))
		if err == nil {
			copied, err = result.RowsAffected()
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("copying rows of %s to %s: %w", p.table.Name, to.path, err)
	}
	return copied, nil
}

var sizedType = regexp.MustCompile(`^(.*?)\s*\(\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?\)$`)

// describeSQLiteColumn takes apart a declared type, such as DECIMAL(6, 2), which SQLite keeps as text.
func describeSQLiteColumn(c Column) Column {
	c.Type = strings.ToUpper(c.Type)
	if match := sizedType.FindStringSubmatch(c.Type); match != nil {
		size, _ := strconv.ParseInt(match[2], 10, 32)
		scale, _ := strconv.ParseInt("0"+match[3], 10, 32)
		c.Type = match[1]
		if strings.Contains(c.Type, "CHAR") {
			c.Length = int32(size)
		} else {
			c.Precision, c.Scale = int32(size), int32(scale)
		}
	}
	if c.Type == "INT" || c.Type == "INTEGER" {
		c.Type = "BIGINT" // SQLite's integers have 64 bits.
	}
	return c
}

// hoursOffset matches a timestamp literal that ends in an offset without minutes, as PostgreSQL
// prints it. SQLite reads only offsets with minutes.
var hoursOffset = regexp.MustCompile(`^('.*:[\d.]+ ?[+-]\d\d)'$`)

// comparable wraps a column's name or a literal so that SQLite compares it as the column's declared
// type. SQLite has neither times nor booleans, and holds each in several forms.
func (c Column) comparable(operand string) string {
	switch declared := strings.ToUpper(c.Type); {
	case strings.HasPrefix(declared, "DATE"), strings.HasPrefix(declared, "TIMESTAMP"):
		return "unixepoch(" + hoursOffset.ReplaceAllString(operand, "$1:00'") + ", 'auto', 'subsec')"
	case strings.HasPrefix(declared, "BOOL"):
		return fmt.Sprintf("CASE WHEN lower(%[1]s) IN ('1', 't', 'true') THEN 1 WHEN lower(%[1]s) IN ('0', 'f', "+
			"'false') THEN 0 ELSE %[1]s END", operand)
	}
	return operand
}
