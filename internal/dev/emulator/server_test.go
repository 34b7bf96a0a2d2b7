package emulator_test

import (
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// database is a new database on a real server, with an owner who may write to it.
type database struct {
	t      *testing.T
	kind   emulator.Database
	url    *url.URL
	schema string
	owner  *sql.DB
}

var (
	servers   = map[string]emulator.Database{"PostgreSQL": emulator.PostgreSQL, "MySQL": emulator.MySQL}
	databases atomic.Int64
)

func newDatabase(t *testing.T, kind emulator.Database, script string) database {
	t.Helper()
	name := fmt.Sprint("shop", databases.Add(1))
	d := database{t: t, kind: kind, schema: name}
	var err error
	if kind == emulator.PostgreSQL {
		must(t, testenv.Psql(t, "-c", "CREATE DATABASE "+name).Run())
		d.url, err = url.Parse(testenv.Postgres(t))
		must(t, err)
		d.url.Path, d.schema = "/"+name, "public"
		d.owner, err = sql.Open("pgx", d.url.String())
	} else {
		must(t, testenv.MySQLClient(t, "-e", "CREATE DATABASE "+name).Run())
		d.url, err = url.Parse(testenv.MySQLURL(t))
		must(t, err)
		d.url.Path = "/" + name
		d.owner, err = sql.Open("mysql", strings.TrimSuffix(testenv.MySQL(t), "test")+name+"?multiStatements=true")
	}
	must(t, err)
	t.Cleanup(func() { d.owner.Close() })
	d.exec(script)
	return d
}

func (d database) exec(script string) {
	d.t.Helper()
	_, err := d.owner.ExecContext(d.t.Context(), script)
	must(d.t, err)
}

// serve starts an emulator on the database, and returns it with its destination file.
func (d database) serve() (*fixture, string) {
	d.t.Helper()
	s := emulator.Stream{ID: "shop", SourceURL: d.url.String(), DestinationFile: filepath.Join(d.t.TempDir(), "copy.db")}
	f := start(d.t, emulator.Config{Streams: []emulator.Stream{s}})
	f.orders = f.Object("shop", d.schema+".orders")
	return f, s.DestinationFile
}

// copied runs a job, and returns the values of the column that it copied, or how it failed.
func (d database) copied(filter, column string) string {
	d.t.Helper()
	f, destination := d.serve()
	must(d.t, f.start(filter))
	if job := f.orders.Job(); job.State != pb.BackfillJob_COMPLETED {
		return fmt.Sprint(job.State, job.Errors)
	}
	return query(d.t, destination,
		fmt.Sprintf("SELECT group_concat(coalesce(%s, 'NULL'), '|' ORDER BY rowid) FROM orders", column))
}

func TestKeysOfEveryKindAreCopiedAsText(t *testing.T) {
	type key struct{ sqlType, rows, filter, want string }
	const uuid = "123e4567-e89b-12d3-a456-42661417400"
	for name, keys := range map[string][]key{
		"PostgreSQL": {
			{"bigint", "(9007199254740992), (9007199254740993)", "k = 9007199254740993", "9007199254740993"},
			{"text", "('7'), ('007'), ('é😀?$1'), ('')", "k != '7'", "007|é😀?$1|"},
			{"char(4)", "('a'), ('b')", "k = 'a'", "a   "},
			{"uuid", "('" + uuid + "0'), ('" + uuid + "1')", "k = '" + uuid + "1'", uuid + "1"},
			{"size", "('5'), ('3'), ('1')", "k = '1'", "1"},
			{"boolean", "(true), (false)", "k = TRUE", "t"},
			{"numeric(30,2)", "(12345678901234567890.1), (12345678901234567890.11)", "k = 12345678901234567890.10",
				"12345678901234567890.10"},
			{"date", "('2026-01-01'), ('2026-01-02')", "k > '2026-01-01'", "2026-01-02"},
			{"timestamp", "('2026-01-01 00:00:00.000001'), ('2026-01-01')", "k > '2026-01-01T00:00:00'",
				"2026-01-01 00:00:00.000001"},
			{"timestamptz", "('2026-11-01 08:30Z'), ('2026-11-01 09:30Z'), ('2026-11-01 07:30Z')",
				"k >= '2026-11-01T08:00:00+00:00'", "2026-11-01 01:30:00-07|2026-11-01 01:30:00-08"},
			{"bytea", `('\x00ff'), ('00ff')`, `k = '\x00ff'`, `\x00ff`},
		},
		"MySQL": {
			{"bigint unsigned", "(18446744073709551614), (18446744073709551615)", "k = 18446744073709551615",
				"18446744073709551615"},
			{"varchar(9)", "('7'), ('007'), ('é😀?$1')", "k != '7'", "007|é😀?$1"},
			{"varchar(9) CHARSET latin1", "('a'), ('é')", "k = 'é'", "é"},
			{"char(4)", "('a'), ('b')", "k = 'a'", "a"},
			{"enum('5','3','1')", "('5'), ('3'), ('1')", "k = '1'", "1"},
			{"boolean", "(true), (false)", "k = TRUE", "1"},
			{"decimal(30,2)", "(12345678901234567890.1), (12345678901234567890.11)", "k = 12345678901234567890.10",
				"12345678901234567890.10"},
			{"date", "('2026-01-01'), ('2026-01-02')", "k > '2026-01-01'", "2026-01-02"},
			{"datetime(6)", "('2026-01-01 00:00:00.000001'), ('2026-01-01')", "k > '2026-01-01T00:00:00'",
				"2026-01-01 00:00:00.000001"},
			{"timestamp(1)", "('2026-11-01 08:30:00.5'), ('2026-11-01 09:30:00.5'), ('2026-11-01 06:30:00')",
				"k >= '2026-11-01T07:00:00+00:00'", "2026-11-01 08:30:00.5+00:00|2026-11-01 09:30:00.5+00:00"},
			{"varbinary(4)", "(x'00ff'), ('00ff')", "k != '00ff'", "0x00FF"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setup := map[string]string{
				"PostgreSQL": "CREATE TYPE size AS ENUM ('5', '3', '1')", "MySQL": "SET time_zone = '+00:00'",
			}
			d := newDatabase(t, servers[name], setup[name])
			for _, k := range keys {
				d.exec(fmt.Sprintf(
					"DROP TABLE IF EXISTS orders; CREATE TABLE orders (k %s PRIMARY KEY); INSERT INTO orders VALUES %s", k.sqlType,
					k.rows))
				equal(t, k.sqlType, d.copied(k.filter, "k"), k.want)
			}
		})
	}
}

// The wrong rows here are the point: the emulator must not mend what a real source would misread.
func TestFiltersReachTheServerAsTheyStand(t *testing.T) {
	t.Setenv("PGTZ", "UTC")
	const rows = "; INSERT INTO orders VALUES (1, 1, '2026-01-01 10:00:00+00:00'), (2, 2, '2026-01-01 18:00:00+00:00'), " +
		"(3, 3, NULL)"
	for name, c := range map[string]struct {
		table string
		want  map[string]string
	}{
		"PostgreSQL": {`CREATE TABLE orders ("orderId" int PRIMARY KEY, "order" int, at timestamptz)`, map[string]string{
			`"order" < 2`: "1", `"orderId" = 2`: "2", "orderId = 2": `column "orderid" does not exist`,
			`"order" = 'x'`: "invalid input syntax",
		}},
		"MySQL": {"CREATE TABLE orders (orderId int PRIMARY KEY, `order` int, at timestamp)", map[string]string{
			`"order" < 2`: "1|2|3", "ORDERID = 2": "2", "missing = 2": "Unknown column 'missing'",
			`"orders"."order" = 1`: "error in your SQL syntax",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, servers[name], c.table+rows)
			for filter, want := range map[string]string{
				"": "1|2|3", "orders.order < 2": "1", d.schema + ".orders.order = 2": "2", "t.order = 3": "3", "at IS NULL": "3",
				"at = '2026-01-01T10:00:00+00:00'": "1", "at = '2026-01-01T10:00:00'": "2",
			} {
				equal(t, filter, d.copied(filter, "orderId"), want)
			}
			for filter, want := range c.want {
				got := d.copied(filter, "orderId")
				if refused := strings.Contains(want, " ") && strings.HasPrefix(got, "FAILED") &&
					strings.Contains(got, want); !refused {
					equal(t, filter, got, want)
				}
			}
			equal(t, "a missing value", d.copied("t.order = 3", "at"), "NULL")
		})
	}
}

func TestAReaderWithAPasswordListsDiscoversAndRepairs(t *testing.T) {
	const password = "p@ss/w?rd#%"
	for name, c := range map[string]struct{ script, tables, columns string }{
		"PostgreSQL": {
			`CREATE TYPE size AS ENUM ('s');
			CREATE TABLE orders (gone int, id bigint, "Code" char(3), total numeric(6,2), at timestamptz(3), size size,
				PRIMARY KEY (id, "Code"));
			ALTER TABLE orders DROP gone; CREATE VIEW recent AS SELECT 1; CREATE SCHEMA old;
				CREATE TABLE old.orders AS SELECT 9 AS id;
			CREATE USER @db PASSWORD '@password' IN ROLE pg_read_all_data`,
			"[old.orders public.orders]",
			"id BIGINT(0,64,0) key; Code CHARACTER(3,0,0) key; total NUMERIC(0,6,2) null; " +
				"at TIMESTAMP WITH TIME ZONE(0,3,0) null; size ENUM(0,0,0) null",
		},
		"MySQL": {
			`CREATE TABLE orders (id bigint unsigned, Code char(3), total decimal(6,2), at timestamp(3), size enum('s'),
				note longtext, PRIMARY KEY (id, Code));
			CREATE VIEW recent AS SELECT 1; CREATE USER @db IDENTIFIED BY '@password'; GRANT SELECT ON @db.* TO @db`,
			"[@db.orders]",
			"id BIGINT UNSIGNED(0,20,0) key; Code CHAR(3,0,0) key; total DECIMAL(0,6,2) null; at TIMESTAMP(0,3,0) null; " +
				"size ENUM(1,0,0) null; note LONGTEXT(2147483647,0,0) null",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDatabase(t, servers[name], "SELECT 1")
			user := strings.TrimPrefix(d.url.Path, "/")
			fill := strings.NewReplacer("@db", user, "@password", password).Replace
			d.exec(fill(c.script) + "; INSERT INTO orders VALUES (1, 'a', 1, NULL, 's'" +
				map[string]string{"MySQL": ", ''"}[name] + ")")
			d.url.User = url.UserPassword(user, password)
			f, destination := d.serve()

			equal(t, "tables", fmt.Sprint(f.TableNames("shop")), fill(c.tables))
			equal(t, "columns", f.discover(d.kind, d.schema, "orders"), c.columns)
			equal(t, "another case", f.discover(d.kind, d.schema, "ORDERS"), "no table")
			stream, err := f.client.GetStream(t.Context(), &pb.GetStreamRequest{Name: f.StreamName("shop")})
			must(t, err)
			equal(t, "shown as MySQL", stream.GetSourceConfig().GetMysqlSourceConfig() != nil, d.kind == emulator.MySQL)

			must(t, f.start("id = 1"))
			equal(t, "rows copied", f.orders.Job().Rows, 1)
			d.exec("UPDATE orders SET total = 2")
			must(t, f.start("id = 1"))
			equal(t, "rows repaired", f.orders.Job().Rows, 1)
			equal(t, "totals", query(t, destination, "SELECT group_concat(total) FROM orders"), "2.00")
			if d.kind == emulator.PostgreSQL {
				old := f.Object("shop", "old.orders")
				must(t, old.Start(""))
				equal(t, "rows of another schema", old.Job().Rows, 1)
				equal(t, "its own table", query(t, destination, `SELECT id FROM "old.orders"`), "9")
			}

			d.exec("DROP TABLE orders")
			must(t, f.start("id = 1"))
			equal(t, "a job on a dropped table", f.orders.Job().State, pb.BackfillJob_FAILED)
			equal(t, "its columns", f.discover(d.kind, d.schema, "orders"), "no table")
		})
	}
}

func TestTheServerRefusesWritesEvenFromItsSuperuser(t *testing.T) {
	for name, kind := range servers {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, kind, "CREATE TABLE orders (id int); INSERT INTO orders VALUES (1)")
			must(t, emulator.QueryServer(d.url.String(), "SELECT id FROM orders"))
			for statement, want := range map[string]string{
				"DELETE FROM orders": "only", "DROP TABLE orders": "only", "CREATE TABLE other (id int)": "only",
				"COMMIT; DELETE FROM orders": "42",
			} {
				if err := emulator.QueryServer(d.url.String(), statement); err == nil ||
					!strings.Contains(strings.ToLower(err.Error()), want) {
					t.Errorf("%s: got %v, want a read-only transaction, or syntax class 42 for a second statement", statement, err)
				}
			}
			equal(t, "rows left", d.copied("", "id"), "1")
		})
	}
}
