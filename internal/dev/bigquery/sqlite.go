package bigquery

import (
	"context"
	"database/sql"
	"math"
	"strings"

	api "google.golang.org/api/bigquery/v2"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// evaluate runs a translated query on a database in memory, which holds only the table.
func evaluate(ctx context.Context, table emulator.Copy, query *translation) (*result, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // Nothing is kept.
	if err := load(ctx, tx, table, query.showsRows); err != nil {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, query.sql)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	answer := &result{fields: resultFields(names, query.columns, table)}
	for err == nil && rows.Next() {
		row, into := make([]any, len(names)), make([]any, len(names))
		for i := range into {
			into[i] = &row[i]
		}
		answer.rows, err = append(answer.rows, row), rows.Scan(into...)
	}
	if err != nil {
		return nil, err
	}
	return answer, rows.Err()
}

// load makes the table. SQLite has no NaN: it is NULL where rows are counted, and text where they are shown.
func load(ctx context.Context, tx *sql.Tx, table emulator.Copy, showsRows bool) error {
	if err := emulator.CheckNames(table.Columns, columnName); err != nil {
		return err
	}
	var names, types []string
	for _, c := range table.Columns {
		names, types = append(names, sqliteName(columnName(c))), append(types, columnType(table.Database, c))
	}
	fields := metadataFields(table)
	for _, f := range fields {
		names = append(names, sqliteName(emulator.MetadataColumn+"."+f.Name))
	}
	if _, err := tx.ExecContext(ctx, "CREATE TABLE copy ("+strings.Join(names, ", ")+")"); err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO copy VALUES (?"+strings.Repeat(", ?", len(names)-1)+")")
	for i := 0; i < len(table.Rows) && err == nil; i++ {
		row, values := table.Rows[i], make([]any, len(types), len(names))
		for at, text := range row.Values {
			if text.Valid {
				values[at] = written(table.Database, table.Columns[at], types[at], text.String)
			}
			if f, ok := values[at].(float64); ok && math.IsNaN(f) && showsRows {
				values[at] = "NaN"
			}
		}
		_, err = insert.ExecContext(ctx, appendMetadata(values, fields, row.Metadata)...)
	}
	return err
}

func appendMetadata(values []any, fields []*api.TableFieldSchema, m emulator.Metadata) []any {
	for _, f := range fields {
		switch f.Name {
		case "source_timestamp":
			values = append(values, m.SourceTimestamp)
		case "change_type":
			values = append(values, m.ChangeType)
		case "change_sequence_number":
			values = append(values, m.ChangeSequenceNumber)
		case "is_deleted":
			values = append(values, m.IsDeleted)
		}
	}
	return values
}
