package emulator

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
)

var errSourceUnreadable = errors.New("cannot read the source database")

// source is the database that a stream reads. It is locked only while in use, so its owner may
// change or replace it between jobs. Its methods take no context, because a job outlives the call
// that happens to move it.
type source interface {
	tables() ([]Table, error)
	// columns returns none for a table that the database does not have.
	columns(Table) ([]Column, error)
	// copyName is the name of a table in the destination's file.
	copyName(Table) string
	// copyColumns returns the columns of that table.
	copyColumns([]Column) []Column
	copyRows(copyPlan, destination) (copied int64, err error)
	// readRows gives rows that are the callee's to keep.
	readRows(copyPlan, func(sourceRow) error) error
	close() error
}

// noSource stands in for the database of a stream that has none.
type noSource struct{}

func (noSource) tables() ([]Table, error)                       { return nil, nil }
func (noSource) columns(Table) ([]Column, error)                { return nil, nil }
func (noSource) copyName(t Table) string                        { return t.Name }
func (noSource) copyRows(copyPlan, destination) (int64, error)  { return 0, nil }
func (noSource) copyColumns([]Column) []Column                  { return nil }
func (noSource) readRows(copyPlan, func(sourceRow) error) error { return nil }
func (noSource) close() error                                   { return nil }

// findSource sets the stream's source and, for a server, its kind of database.
func (s *stream) findSource() error {
	switch {
	case s.SourceFile != "" && s.SourceURL != "":
		return errors.New("it cannot have both a source file and a source URL")
	case (s.SourceFile == "" && s.SourceURL == "") != (s.DestinationFile == ""):
		return errors.New("it needs both a source and a destination file, or neither")
	case s.SourceURL != "":
		return s.openServer()
	case s.SourceFile == "":
		s.source = noSource{}
	case s.SourceFile == s.DestinationFile || sameFile(s.SourceFile, s.DestinationFile):
		return errors.New("the destination must be another file than the source")
	default:
		s.source = sqliteSource{s.files, s.SourceFile}
		path, _ := filepath.Abs(s.SourceFile) // A file that cannot be found fails at its first use.
		s.databaseName, _ = filepath.EvalSymlinks(path)
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// copyPlan is what a job reads.
type copyPlan struct {
	table Table
	// columns are the source's, so a table without data has none.
	columns []Column
	// where is the zero condition for a full reload.
	where condition
}

// plan checks a filter against the grammar and against the table as it is now.
func (o *Object) plan(filter string) (copyPlan, error) {
	columns, err := o.stream.source.columns(o.table)
	p := copyPlan{table: o.table, columns: columns}
	if err != nil || filter == "" {
		return p, err
	}
	if len(columns) == 0 {
		columns = o.table.declaredColumns()
	}
	p.where, err = o.translate(filter, columns)
	if o.stream.SourceURL != "" && errors.Is(err, errUnknownColumn) {
		err = nil // What a name means is for the server to say: MySQL may even read it as a string.
	}
	return p, err
}

// querier is a database or one of its connections.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow runs a query, and calls each at every row.
func eachRow(ctx context.Context, db querier, each func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// scanRow returns a row whose values are of the type that is asked for.
func scanRow[T any](rows *sql.Rows, columns int) (sourceRow, error) {
	values, into := make([]T, columns), make([]any, columns)
	for i := range values {
		into[i] = &values[i]
	}
	err := rows.Scan(into...)
	row := make(sourceRow, columns)
	for i, value := range values {
		row[i] = value
	}
	return row, err
}
