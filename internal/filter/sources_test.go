package filter

import (
	"cmp"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// source is one table in a real database, in its default modes. Its first column is the key, n.
type source struct {
	t     *testing.T
	table *schema.Table
	query func(query string) ([][]string, error)
}

// sqlite is no source of Datastream's, but the emulator runs filters on it.
const sqlite = schema.SQLite

// quote returns a name in the dialect's own quotes.
func quoteIn(d schema.Dialect, name string) string {
	if d == schema.MySQL || d == schema.Spanner {
		return "`" + name + "`"
	}
	return `"` + name + `"`
}

// newSource creates a table from its columns' definitions and its rows, which it numbers from 0.
// The Table that describes it comes from the database's own catalogue.
func newSource(t *testing.T, dialect schema.Dialect, name string, columns, rows []string, setup ...string) source {
	t.Helper()
	s := source{t: t, table: &schema.Table{Dialect: dialect, Name: name}}
	numbered := make([]string, len(rows))
	for n, row := range rows {
		numbered[n] = fmt.Sprintf("(%d, %s)", n, row)
	}
	definitions, values := strings.Join(columns, ", "), " VALUES "+strings.Join(numbered, ", ")
	catalogue := "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = '" + name +
		"' ORDER BY ordinal_position"
	switch dialect {
	case schema.Spanner:
		db := testenv.Spanner(t, "CREATE TABLE "+name+" (n INT64, "+definitions+") PRIMARY KEY (n)")
		s.query = db.Query
		s.describe(strings.Replace(catalogue, "data_type", "spanner_type", 1))
		var names []string
		for _, c := range s.table.Columns {
			names = append(names, quoteIn(dialect, c.Name))
		}
		db.Exec("INSERT INTO " + name + " (" + strings.Join(names, ", ") + ")" + values)
		return s
	case schema.PostgreSQL:
		s.connect("pgx", testenv.Postgres(t))
		s.rows("SET jit = off")
		catalogue = strings.Replace(catalogue, "data_type", "CASE WHEN udt_name LIKE '%_enum' THEN 'enum' ELSE data_type END",
			1)
	case schema.MySQL:
		s.connect("mysql", testenv.MySQL(t))
		// Not every version stores a literal with an offset. The filters run in the server's own zone.
		s.rows("SET time_zone = '+00:00'")
		defer s.rows("SET time_zone = DEFAULT")
		values = strings.ReplaceAll(values, "+00:00'", "'")
	default:
		s.connect("sqlite", ":memory:")
		catalogue = ""
	}
	for _, statement := range append(setup, "DROP TABLE IF EXISTS "+quoteIn(dialect, name),
		"CREATE TABLE "+quoteIn(dialect, name)+" (n int, "+definitions+")", "INSERT INTO "+quoteIn(dialect, name)+values) {
		s.rows(statement)
	}
	if catalogue != "" {
		s.describe(catalogue)
	}
	return s
}

func (s *source) describe(catalogue string) {
	for _, row := range s.rows(catalogue) {
		s.table.Columns = append(s.table.Columns, schema.Column{Name: row[0], Type: row[1]})
	}
}

func (s *source) connect(driver, dsn string) {
	db, err := sql.Open(driver, dsn)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	ctx := s.t.Context()
	s.query = func(query string) (all [][]string, _ error) {
		rows, err := db.QueryContext(ctx, query)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		names, err := rows.Columns()
		for err == nil && rows.Next() {
			row, targets := make([]string, len(names)), make([]any, len(names))
			for i := range row {
				targets[i] = &row[i]
			}
			all, err = append(all, row), rows.Scan(targets...)
		}
		return all, cmp.Or(err, rows.Err())
	}
}

func (s source) rows(query string) [][]string {
	s.t.Helper()
	rows, err := s.query(query)
	if err != nil {
		s.t.Fatalf("%.2000s: %v", query, err)
	}
	return rows
}

// selected returns the rows that any of the filters selects, each run as a query of its own.
func (s source) selected(filters ...string) []int {
	s.t.Helper()
	var selected []int
	for _, filter := range filters {
		for _, row := range s.rows("SELECT n FROM " + quoteIn(s.table.Dialect, s.table.Name) + " WHERE " + filter) {
			n, err := strconv.Atoi(row[0])
			if err != nil {
				s.t.Fatal(err)
			}
			selected = append(selected, n)
		}
	}
	slices.Sort(selected)
	return slices.Compact(selected)
}

func (s source) ignoresOffsetIn(filters []string) bool {
	hasOffset := regexp.MustCompile(`[-+]\d\d:00'`).MatchString(strings.Join(filters, " "))
	return s.table.Dialect == schema.MySQL && testenv.KindOfMySQL() != testenv.MySQL8 && hasOffset
}

func (s source) requireRows(what string, want []int, filters ...string) {
	s.t.Helper()
	got := s.selected(filters...)
	if s.ignoresOffsetIn(filters) { // It may select more.
		got = slices.Compact(slices.DeleteFunc(got, func(n int) bool { return !slices.Contains(want, n) }))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("%s:\n%q\nselects %v\n   want %v", what, filters, got, want)
	}
}
