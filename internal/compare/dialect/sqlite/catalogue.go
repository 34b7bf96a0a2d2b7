package sqlite

import (
	"cmp"
	"context"
	"fmt"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

// listedSchema is where the emulator lists the tables of a file. They answer to any schema.
const listedSchema = "public"

// IdentitySQL reads the schema, so that a file which is no database is refused at once.
func (c conn) IdentitySQL() string {
	return fmt.Sprintf("SELECT %[1]s, %[1]s, '', count(*) FROM sqlite_schema", quoteText(c.path))
}

func (conn) Tables(ctx context.Context, ask dialect.Catalogue) ([]compare.Table, error) {
	const relationsSQL = "SELECT '" + listedSchema + "' AS table_schema, name AS table_name, type FROM sqlite_schema"
	return ask.Relations(ctx, relationsSQL, "type = 'table' AND table_name NOT GLOB 'sqlite_*'")
}

// Find leaves the looking to Describe, since a file has no schemas and ignores letter case.
func (conn) Find(_ context.Context, _ dialect.Catalogue, wanted compare.Table) ([]compare.Table, error) {
	wanted.Schema = cmp.Or(wanted.Schema, listedSchema)
	return []compare.Table{wanted}, nil
}

// Each of these takes the table's name as a literal. An INTEGER PRIMARY KEY has no index, and is
// the only primary key that cannot be NULL unless it is declared so.
const (
	isRowID    = `pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(%[1]s) WHERE origin = 'pk')`
	columnsSQL = `SELECT name, "notnull" OR ` + isRowID + `, type FROM pragma_table_xinfo(%[1]s) WHERE hidden != 1`
	indexesSQL = `
		SELECT '', 1, 1, name, '', 0, 0 FROM pragma_table_xinfo(%[1]s) WHERE ` + isRowID + `
		UNION ALL
		SELECT i.name, origin = 'pk', "unique", c.name, nullif(coll, ''), 0, seqno
		FROM pragma_index_list(%[1]s) i, pragma_index_xinfo(i.name) c WHERE NOT partial AND "key"
		ORDER BY 2 DESC, 3 DESC, 1, 7`
)

// Describe first tries the name that the emulator gives to its copy of a table outside "public".
func (conn) Describe(ctx context.Context, ask dialect.Catalogue, found compare.Table) (dialect.Table, error) {
	for _, name := range []string{found.String(), found.Name} {
		results, err := ask.Each(ctx, quoteText(name), columnsSQL, indexesSQL)
		if err != nil {
			return dialect.Table{}, err
		}
		t := dialect.Table{From: dialect.QuoteName(name) + " AS " + dialect.Alias}
		for _, row := range results[0] {
			c := column(row[0], schema.SQLite.TypeOf(row[2]))
			c.Nullable = row[1] != "1"
			t.Columns = append(t.Columns, c)
		}
		t.AddIndexes(results[1])
		if len(t.Columns) > 0 {
			return t, nil
		}
	}
	return dialect.Table{}, compare.ErrNoTable
}

// A value is read by an expression, since the driver would parse a bare column of times.
const (
	plainValue     = "iif(typeof(%[1]s) = 'blob', hex(%[1]s), %[1]s)"
	dateValue      = "iif(typeof(%[1]s) IN ('integer', 'real'), date(%[1]s, 'auto'), %[1]s)"
	timestampValue = "iif(typeof(%[1]s) IN ('integer', 'real'), datetime(%[1]s, 'auto', 'subsec'), %[1]s)"
	// A cursor is a literal already. It has text in hexadecimal, because quote stops at a NUL.
	cursorValue = `iif(typeof(%[1]s) = 'text', 'X''' || hex(%[1]s) || ''' || ''''', quote(%[1]s))`
)

func column(name string, typ schema.Type) dialect.Column {
	value := plainValue
	switch {
	case typ.Kind == schema.Integer:
		typ.Name = "bigint" // All of SQLite's integers have 64 bits.
	case typ.Kind == schema.Date:
		value = dateValue
	case typ.Kind.IsTime():
		value = timestampValue
	}
	quoted := dialect.Alias + "." + dialect.QuoteName(name)
	c := dialect.Column{
		Column:  compare.Column{Name: name, Type: typ},
		Operand: quoted, Value: fmt.Sprintf(value, quoted), Cursor: fmt.Sprintf(cursorValue, quoted),
		Literal:       func(text string) (string, bool) { return quoteText(text), true },
		CursorLiteral: func(text string) (string, bool) { return text, true },
		Unsearchable:  true, // It may hold a value in any form.
	}
	c.ComparedAs = func(source schema.Kind) dialect.Column { return comparedAs(c, source) }
	return c
}
