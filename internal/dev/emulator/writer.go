package emulator

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// rowWriter writes rows of one table, within a transaction.
type rowWriter struct {
	destination
	ctx            context.Context
	columns        []Column
	insert, delete *sql.Stmt
	written        int64
}

// write makes the table if it must, and commits what use has written unless that fails.
func (d destination) write(table string, columns []Column, use func(*rowWriter) error) error {
	return d.files.with(d.path, "rwc", func(ctx context.Context, db *sql.DB) error {
		insert, err := d.prepare(ctx, db, table, columns)
		if err != nil {
			return err
		}
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // After a commit it does nothing.
		w := &rowWriter{destination: d, ctx: ctx, columns: columns}
		w.insert, err = tx.PrepareContext(ctx, insert+" VALUES ("+strings.Repeat("?, ", len(columns))+"?)")
		if err != nil {
			return err
		}
		w.delete, err = tx.PrepareContext(ctx, "DELETE FROM main."+identifierSQL(table)+" WHERE "+hasKey(columns))
		if err != nil {
			return err
		}
		if err := use(w); err != nil {
			return err
		}
		return tx.Commit()
	})
}

// hasKey is the condition for a row's key, with a parameter for each of its columns.
func hasKey(columns []Column) string {
	tests := []string{"TRUE"}
	for _, c := range columns {
		if c.Key {
			tests = append(tests, identifierSQL(c.Name)+" IS ?")
		}
	}
	return strings.Join(tests, " AND ")
}

// backfill writes a row as a job does.
func (w *rowWriter) backfill(row sourceRow) error {
	return w.change(change{row: row}, w.sourceTimestamp)
}

func (w *rowWriter) change(c change, stamp int64) (err error) {
	w.written++
	if !c.deleted || !w.merge {
		_, err = w.insert.ExecContext(w.ctx, append(slices.Clone(c.row), w.metadata(stamp, c.deleted))...)
		return err
	}
	var key []any
	for i, column := range w.columns {
		if column.Key {
			key = append(key, c.row[i])
		}
	}
	_, err = w.delete.ExecContext(w.ctx, key...)
	return err
}
