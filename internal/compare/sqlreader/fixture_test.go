package sqlreader

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	servers = []schema.Dialect{schema.PostgreSQL, schema.MySQL}
	engines = []schema.Dialect{schema.PostgreSQL, schema.MySQL, schema.SQLite}
)

// fixture is a database that a test may write.
type fixture struct {
	testing.TB
	engine schema.Dialect
	url    string
	admin  *sql.DB
}

func newFixture(t testing.TB, engine schema.Dialect) fixture {
	f := fixture{TB: t, engine: engine}
	var err error
	switch engine {
	case schema.PostgreSQL:
		f.url = testenv.Postgres(t)
		f.admin, err = sql.Open("pgx", f.url)
	case schema.MySQL:
		f.url = testenv.MySQLURL(t)
		f.admin, err = sql.Open("mysql",
			testenv.MySQL(t)+"?multiStatements=true&time_zone='%2B00:00'&sql_mode='ANSI_QUOTES,ALLOW_INVALID_DATES'"+
				"&explicit_defaults_for_timestamp=ON")
	default:
		f.url = filepath.Join(t.TempDir(), "a #1?.db")
		f.admin, err = sql.Open("sqlite", "file:"+strings.NewReplacer("#", "%23", "?", "%3F").Replace(f.url)+
			"?_pragma=synchronous(OFF)")
	}
	f.must(err)
	t.Cleanup(func() { f.admin.Close() })
	return f
}

func forEach(t *testing.T, engines []schema.Dialect, test func(*testing.T, fixture)) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { test(t, newFixture(t, engine)) })
	}
}

// is reports whether the engine is one of some kinds of MySQL.
func (f fixture) is(kinds ...testenv.MySQLKind) bool {
	return f.engine == schema.MySQL && slices.Contains(kinds, testenv.KindOfMySQL())
}

// indexesExpressions reports whether an index can be on more than columns.
func (f fixture) indexesExpressions() bool { return !f.is(testenv.MySQL57, testenv.MariaDB) }

func (f fixture) in(t *testing.T) fixture {
	f.TB = t
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) exec(statement string, args ...any) {
	f.Helper()
	_, err := f.admin.ExecContext(f.Context(), testenv.Collations(statement), args...)
	f.must(err)
}

var tablesMade atomic.Int64

// create runs a script in which @ stands for a new name, and returns that name.
func (f fixture) create(script string) string {
	f.Helper()
	name := fmt.Sprint("t", tablesMade.Add(1))
	f.exec(strings.ReplaceAll(script, "@", name))
	return name
}

func (f fixture) open(o Options) *Database {
	f.Helper()
	db, err := Open(f.Context(), f.url, o)
	f.must(err)
	db.firstBackoff = 0
	f.Cleanup(func() { db.Close() })
	return db
}

func (f fixture) reader(name string, o Options) compare.Reader {
	f.Helper()
	r, err := f.open(o).Reader(f.Context(), "", name)
	f.must(err)
	return r
}

// query reads some columns, all of which are the key.
func query(r compare.Reader, key ...string) compare.Query {
	q := compare.Query{Source: r.Table(), Key: len(key)}
	for _, name := range key {
		c, _ := r.Table().Column(name)
		q.Fields = append(q.Fields, compare.Field{Column: c, As: c.Type.Kind})
	}
	return q
}

// line joins a row's values by bars.
func line(row compare.Row) string {
	return strings.Join(each(row.Values, func(value []byte) string {
		if value == nil {
			return "NULL"
		}
		return string(value)
	}), "|")
}

func read(ctx context.Context, r compare.Reader, q compare.Query) (rows []string, err error) {
	err = r.Read(ctx, q, func(row compare.Row) error {
		rows = append(rows, line(row))
		return nil
	})
	return rows, err
}

func (f fixture) sorted(r compare.Reader, q compare.Query) []string {
	f.Helper()
	rows, err := read(f.Context(), r, q)
	f.must(err)
	slices.Sort(rows)
	return rows
}

func (f fixture) equal(what string, want, got []string) {
	f.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		f.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

// where adds a condition to a query.
func (f fixture) where(q compare.Query, where string) compare.Query {
	f.Helper()
	resolved, err := filter.Resolve(filter.Spec{Table: q.Source.ForFilter(), Where: where}, 100)
	f.must(err)
	q.Where = resolved.Condition
	return q
}

// numbers makes a table whose id and n both count from 1, and returns its name and the IDs, sorted as text.
func (f fixture) numbers(count int) (name string, ids []string) {
	f.Helper()
	for i := range count {
		ids = append(ids, fmt.Sprint(i+1))
	}
	rows := each(ids, func(id string) string { return "(" + id + ", " + id + ")" })
	slices.Sort(ids)
	return f.create("CREATE TABLE @ (id int NOT NULL PRIMARY KEY, n int); INSERT INTO @ VALUES " +
		strings.Join(rows, ", ")), ids
}
