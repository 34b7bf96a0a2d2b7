package sqlreader

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/readertest"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestOpenHidesPasswords(t *testing.T) {
	const password = "hunter2"
	urls := map[string]bool{ // Whether each is malformed.
		"postgres://me:hunter2%@127.0.0.1/shop":            true,
		"postgres://me:1/hunter2@127.0.0.1/shop":           true,
		"postgres://me:hunter2@127.0.0.1/shop?sslmode=odd": true,
		"mysql://me:hunter2@127.0.0.1/shop?password=x":     true,
		"oracle://me:hunter2@127.0.0.1/shop":               true,
		"host=127.0.0.1 password=hunter2":                  true,
		"me:hunter2@tcp(127.0.0.1)/shop":                   true,
		"Host=127.0.0.1;Uid=me;Pwd=hunter2":                true,
		"mysql://me:hunter2@127.0.0.1/shop?tls=true;a":     true,
	}
	forEach(t, servers, func(_ *testing.T, f fixture) {
		scheme, _, _ := strings.Cut(f.url, "://")
		_, rest, _ := strings.Cut(f.url, "@")
		urls[scheme+"://nobody:hunter2@"+rest] = false
	})
	for url, malformed := range urls {
		if _, err := Open(t.Context(), url, Options{}); err == nil || errors.Is(err, ErrURL) != malformed ||
			strings.Contains(err.Error(), password) {
			t.Errorf("%s: %v", url, err)
		}
	}
	f := newFixture(t, schema.PostgreSQL)
	f.url = strings.Replace(f.url, "@", ":hunter2@", 1) + "&password=hunter2"
	if name := f.open(Options{}).String(); strings.Contains(name, password) {
		t.Errorf("the database is called %s", name)
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	if _, err := Open(t.Context(), "sqlite:"+path, Options{}); !errors.Is(err, ErrURL) {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, []byte("These are notes, and no database."), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path, Options{}); err == nil || !strings.Contains(err.Error(), "not a database") {
		t.Errorf("a text file: %v", err)
	}
}

func TestSame(t *testing.T) {
	forEach(t, engines, func(t *testing.T, f fixture) {
		f.create("CREATE TABLE @ (id int)")
		alias, other := f, newFixture(t, f.engine)
		if f.engine == schema.SQLite {
			alias.url = "sqlite:" + f.url
			other.create("CREATE TABLE @ (id int)")
		} else {
			alias.url = newProxy(f).url
			other.url = strings.NewReplacer("/postgres?", "/template1?", "/test", "/sys").Replace(f.url)
		}
		db := f.open(Options{})
		if same, differs := db.Same(alias.open(Options{})), !db.Same(other.open(Options{})); !same || !differs {
			t.Errorf("knows its alias: %t; tells another database apart: %t", same, differs)
		}
	})
}

func TestNames(t *testing.T) {
	forEach(t, engines, func(t *testing.T, f fixture) {
		name := f.create(`CREATE TABLE "@ It's ""a"" ` + "`%s`" + `" ("a ""b"" ` + "`%s`" +
			`" int PRIMARY KEY); CREATE VIEW @_view AS SELECT 1 AS id`)
		odd, db := name+` It's "a" `+"`%s`", f.open(Options{})
		r, err := db.Reader(t.Context(), strings.ToUpper(db.DefaultSchema()), strings.ToUpper(odd))
		f.must(err)
		f.equal("the key", []string{`a "b" ` + "`%s`"}, r.Table().Key)
		f.equal("the rows", nil, f.sorted(r, query(r, r.Table().Key...)))
		if _, err := db.Reader(t.Context(), "", name); !errors.Is(err, compare.ErrNoTable) {
			t.Errorf("a missing table: %v", err)
		}
		tables, err := db.Tables(t.Context())
		f.must(err)
		tables = slices.DeleteFunc(tables, func(table compare.Table) bool {
			return !strings.HasPrefix(table.Name, name+" ") && table.Name != name+"_view" && table.Name != "pg_class" &&
				table.Schema != "mysql"
		})
		f.equal("the tables", []string{odd}, each(tables, func(table compare.Table) string { return table.Name }))
	})
	forEach(t, servers, func(t *testing.T, f fixture) {
		name, db := f.create(`CREATE TABLE "@a" (small int); CREATE TABLE "@A" (capital int)`), f.open(Options{})
		r, err := db.Reader(t.Context(), "", name+"A")
		f.must(err)
		f.equal("the columns", []string{"capital"}, each(r.Table().Columns, func(c compare.Column) string { return c.Name }))
		if _, err := db.Reader(t.Context(), "", strings.ToUpper(name)+"a"); !errors.Is(err, compare.ErrNoTable) {
			t.Errorf("an ambiguous name: %v", err)
		}
	})
}

func TestKeyOfTheCatalogue(t *testing.T) {
	forEach(t, engines, func(_ *testing.T, f fixture) {
		scripts := map[string][]string{
			"; CREATE UNIQUE INDEX @_i ON @ (b, a)":                                     {"b", "a"},
			"; CREATE UNIQUE INDEX @_i ON @ (a, c); CREATE INDEX @_j ON @ (a)":          nil,
			"; CREATE UNIQUE INDEX @_i ON @ (c); CREATE UNIQUE INDEX @_j ON @ (b DESC)": {"b"},
		}
		if f.indexesExpressions() {
			scripts["; CREATE UNIQUE INDEX @_i ON @ (a, (b + 1))"] = nil
		}
		if f.engine != schema.MySQL {
			scripts["; CREATE UNIQUE INDEX @_i ON @ (a) WHERE b > 0"] = nil
		}
		if f.engine == schema.PostgreSQL {
			scripts["; CREATE UNIQUE INDEX ON @ (a); ALTER TABLE @ ADD PRIMARY KEY (b) INCLUDE (c)"] = []string{"b"}
		}
		for script, want := range scripts {
			f.equal(script, want, f.reader(f.create("CREATE TABLE @ (a int NOT NULL, b int NOT NULL, c int)"+script),
				Options{}).Table().Key)
		}
	})
}

func TestPartitionsAreReadButNotTheTablesThatInherit(t *testing.T) {
	f := newFixture(t, schema.PostgreSQL)
	name := f.create(`
		CREATE TABLE @ (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE @_low PARTITION OF @ FOR VALUES FROM (0) TO (2); CREATE TABLE @_high PARTITION OF @ DEFAULT;
		INSERT INTO @ VALUES (1), (2), (3); ANALYZE @;
		CREATE TABLE @_parent (id int PRIMARY KEY); CREATE TABLE @_child () INHERITS (@_parent);
		INSERT INTO @_parent VALUES (1); INSERT INTO @_child VALUES (1), (2)`)
	partitioned := f.reader(name, Options{MaxChunkRows: 2})
	f.equal("partitioned", []string{"1", "2", "3"}, f.sorted(partitioned, query(partitioned, "id")))
	if rows := partitioned.Table().Rows; rows != 3 {
		t.Errorf("the estimate is %d rows", rows)
	}
	parent := f.reader(name+"_parent", Options{})
	q := query(parent, "id")
	f.equal("a parent", []string{"1"}, f.sorted(parent, q))
	q.Keys = readertest.Keys([]events.Value{events.Int(2)})
	f.equal("a child's row, which a backfill may have copied", []string{"2"}, f.sorted(parent, q))
}

func TestIndexedColumns(t *testing.T) {
	forEach(t, engines, func(t *testing.T, f fixture) {
		script := `CREATE TABLE @ (a int, b int, c int, d int UNIQUE, e int, PRIMARY KEY (a, b));
			CREATE INDEX @_i ON @ (c, e);
			INSERT INTO @ VALUES (1, 1, 7, 1, 0), (1, 2, 7, 2, 0), (1, 3, 7, 3, 0), (2, 1, 8, 4, 0)`
		if f.indexesExpressions() {
			script += "; CREATE INDEX @_j ON @ ((e + 1))"
		}
		r := f.reader(f.create(script), Options{}).(*reader)
		want := []compare.IndexedColumn{{Name: "d", Unique: true}, {Name: "a"}, {Name: "c"}}
		if got := r.Table().Indexed; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		for limit, want := range map[int]int{2: 2, 10: 3} {
			if got, err := r.Count(t.Context(), "c", events.Int(7), limit); got != want || err != nil {
				t.Errorf("up to %d, it counts %d rows: %v", limit, got, err)
			}
		}
	})
}

func TestRowSecurityIsAnError(t *testing.T) {
	f := newFixture(t, schema.PostgreSQL)
	name := f.create(`CREATE TABLE @ (id int PRIMARY KEY); INSERT INTO @ VALUES (1);
		ALTER TABLE @ ENABLE ROW LEVEL SECURITY; CREATE USER @; GRANT SELECT ON @ TO @`)
	f.url = strings.Replace(f.url, "postgres@", name+"@", 1)
	r := f.reader(name, Options{})
	if _, err := read(t.Context(), r, query(r, r.Table().Key...)); err == nil ||
		!strings.Contains(err.Error(), "row-level security") {
		t.Errorf("reading past a policy: %v", err)
	}
}

func TestNothingCanBeWritten(t *testing.T) {
	forEach(t, engines, func(t *testing.T, f fixture) {
		name, _ := f.numbers(1)
		err := f.open(Options{}).query(t.Context(), "DELETE FROM "+name, nil)
		if err == nil ||
			!strings.Contains(strings.NewReplacer("-", "", " ", "").Replace(strings.ToLower(err.Error())), "readonly") {
			t.Errorf("deleting: %v", err)
		}
	})
}
