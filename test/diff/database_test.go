package diff

import (
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

type engine string

const (
	postgres engine = "PostgreSQL"
	mysql    engine = "MySQL"
	// spanner is only ever a source.
	spanner engine = "Spanner"
)

var engines = []engine{postgres, mysql}

// side indexes whatever the source and the copy each have one of.
type side int

const (
	sourceSide side = iota
	copySide
)

type pair [2]engine

var pairs = []pair{{postgres, postgres}, {mysql, mysql}, {postgres, mysql}, {mysql, postgres}, {spanner, postgres}}

func (p pair) String() string { return fmt.Sprintf("%s to %s", p[sourceSide], p[copySide]) }

const postgresTypesSQL = `
	CREATE EXTENSION citext;
	DO $$ BEGIN
		CREATE COLLATION folding (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
	EXCEPTION WHEN feature_not_supported THEN -- This server was built without ICU.
		CREATE COLLATION folding FROM "C";
		CREATE COLLATION "en-US-x-icu" FROM "C";
		CREATE COLLATION "sv-x-icu" FROM "C";
	END $$;
	CREATE TYPE size AS ENUM (` + sizes + `);
	CREATE DOMAIN amount AS numeric(12,2);
	CREATE DOMAIN price AS amount;
	CREATE DOMAIN shirt AS size`

// database is a new one, which lasts for one test. The test's own sessions are in UTC. Those of
// diff begin in the server's zone.
type database struct {
	*sql.DB
	url    url.URL
	schema string
	// spanner takes the place of DB.
	spanner *testenv.SpannerDatabase
}

var databaseCount atomic.Int64

func newDatabase(t *testing.T, e engine) database {
	t.Helper()
	if e == spanner {
		db := testenv.Spanner(t)
		u, err := url.Parse(db.URL)
		must(t, err)
		return database{url: *u, spanner: db}
	}
	if e == mysql {
		name := fmt.Sprint("shop", databaseCount.Add(1))
		server := open(t, "mysql", testenv.MySQL(t))
		execute(t, server, "CREATE DATABASE "+name)
		t.Cleanup(func() { execute(t, server, "DROP DATABASE "+name) })
		u := withDatabase(t, testenv.MySQLURL(t), name)
		// This mode allows zero dates, and still refuses a value that does not fit.
		db := open(t, "mysql", "root@tcp("+u.Host+")/"+name+"?time_zone='%2B00:00'&sql_mode='STRICT_ALL_TABLES'"+
			"&explicit_defaults_for_timestamp=ON")
		return database{DB: db, url: u, schema: name}
	}
	return newPostgres(t, testenv.Postgres(t))
}

func newPostgres(t *testing.T, serverURL string) database {
	t.Helper()
	name := fmt.Sprint("shop", databaseCount.Add(1))
	server := open(t, "pgx", serverURL)
	execute(t, server, "CREATE DATABASE "+name)
	u := withDatabase(t, serverURL, name)
	db := database{DB: open(t, "pgx", u.String()+"&timezone=UTC"), url: u, schema: "public"}
	execute(t, db.DB, postgresTypesSQL)
	return db
}

// env is what the program needs to reach the database.
func (db database) env() []string {
	if db.spanner == nil {
		return nil
	}
	return []string{db.spanner.Env}
}

func (db database) qualified(table string) string {
	return strings.TrimPrefix(db.schema+"."+table, ".")
}

func withDatabase(t *testing.T, address, name string) url.URL {
	t.Helper()
	u, err := url.Parse(address)
	must(t, err)
	u.Path = "/" + name
	return *u
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func execute(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	if _, err := db.Exec(testenv.Collations(statement)); err != nil {
		t.Fatalf("%v\nin %.500s", err, statement)
	}
}

func (db database) load(t *testing.T, s side, tables []*table) {
	t.Helper()
	for _, tb := range tables {
		db.run(t, tb.createSQL(s))
		rows := slices.DeleteFunc(slices.Clone(tb.rows), func(r row) bool { return r[s] == nil })
		for some := range slices.Chunk(rows, 500) {
			db.run(t, tb.insertSQL(s, some...))
		}
	}
}

// databases are a source and its copy.
type databases [2]database

func newDatabases(t *testing.T, p pair, tables ...*table) (both databases) {
	t.Helper()
	for s, e := range p {
		both[s] = newDatabase(t, e)
		both[s].load(t, side(s), tables)
	}
	return both
}

// diff takes the tables to be at rest, unless the arguments have --settle.
func (both databases) diff(t *testing.T, tables []*table, args ...string) report {
	t.Helper()
	line := []string{"--source", both[sourceSide].url.String(), "--destination", both[copySide].url.String()}
	if !slices.Contains(args, "--settle") {
		line = append(line, "--settle=1ms")
	}
	return runDiff(t, both[sourceSide].env(), slices.Concat(line, both[sourceSide].tableFlags(tables), args)...)
}

func (db database) tableFlags(tables []*table) (flags []string) {
	for _, tb := range tables {
		flags = append(flags, "--table", db.qualified(tb.name))
	}
	return flags
}

func quoted(e engine, text string) string {
	if e == spanner {
		return strconv.Quote(text)
	}
	if e == mysql {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// asReader returns the URL of a new user, who has only the grants that docs/sources.md gives.
func (db database) asReader(t *testing.T) url.URL {
	t.Helper()
	name := fmt.Sprint("reader", databaseCount.Add(1))
	u := db.url
	u.User = url.UserPassword(name, "secret")
	if db.schema == "public" {
		db.run(t, "CREATE ROLE "+name+" LOGIN PASSWORD 'secret'", "GRANT USAGE ON SCHEMA public TO "+name,
			"GRANT SELECT ON ALL TABLES IN SCHEMA public TO "+name)
	} else {
		db.run(t, "CREATE USER "+name+" IDENTIFIED BY 'secret'", "GRANT SELECT ON "+db.schema+".* TO "+name)
	}
	return u
}
