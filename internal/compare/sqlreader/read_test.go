package sqlreader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/readertest"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// recording returns a reader that notes how many rows each statement cost.
func (f fixture) recording(name string, o Options, counts *[]int) *reader {
	r := f.reader(name, o).(*reader)
	r.db.pace.onChunk = func(rows int) { *counts = append(*counts, rows) }
	return r
}

func TestThePaceSpansTablesAndEarnsNoBurst(t *testing.T) {
	p := pace{perSecond: 1000}
	now := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, chunk := range []struct {
		after time.Duration
		want  time.Duration
		rows  int
	}{
		{0, 0, 1000},
		{100 * time.Millisecond, 900 * time.Millisecond, 500},
		{0, 500 * time.Millisecond, 1000},
		{time.Hour, 0, 1000},
		{0, time.Second, 0},
	} {
		now = now.Add(chunk.after)
		if got := p.reserve(now, 300); got != chunk.want {
			t.Errorf("%+v waits for %s", chunk, got)
		}
		now = now.Add(chunk.want)
		p.correct(300, chunk.rows)
	}
}

func TestChunksFollowTheClock(t *testing.T) {
	f := newFixture(t, schema.PostgreSQL)
	name := f.create("CREATE TABLE @ (id int PRIMARY KEY); INSERT INTO @ SELECT generate_series(1, 20000)")
	var counts []int
	var now time.Time
	r := f.recording(name, Options{MaxChunkRows: 6000, Now: func() time.Time {
		if len(counts) >= 2 {
			now = now.Add(2 * chunkTime)
		}
		return now
	}}, &counts)
	f.sorted(r, query(r, "id"))
	if want := []int{1000, 4000, 6000, 3000, 1500, 1000, 1000, 1000, 1000, 500}; !slices.Equal(counts, want) {
		t.Errorf("the chunks had %v rows, want %v", counts, want)
	}
}

func TestNoTransactionIsOpenBetweenChunks(t *testing.T) {
	forEach(t, engines, func(t *testing.T, f fixture) {
		name, _ := f.numbers(5)
		enough, calls := errors.New("enough"), 0
		r := f.reader(name, Options{MaxChunkRows: 2})
		q := query(r, "id")
		q.Hold = func(context.Context) error {
			calls++
			if calls == 3 {
				return enough
			}
			// This would wait for a transaction that had read the table.
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			_, err := f.admin.ExecContext(ctx, fmt.Sprintf("ALTER TABLE %s ADD c%d int", name, calls))
			return err
		}
		if rows, err := read(t.Context(), r, q); len(rows) != 4 || !errors.Is(err, enough) {
			t.Errorf("read %q: %v", rows, err)
		}
	})
}

func TestKeysThatAreNone(t *testing.T) {
	forEach(t, engines, func(t *testing.T, f fixture) {
		text := map[schema.Dialect]string{schema.PostgreSQL: "text", schema.MySQL: "varchar(9)",
			schema.SQLite: "text COLLATE NOCASE"}[f.engine]
		name := f.create(`CREATE TABLE @ (id int PRIMARY KEY, code ` + text + `, serial int UNIQUE);
			INSERT INTO @ VALUES (1, 'a', 1), (2, 'A', 2), (3, 'a', 3), (4, 'a', NULL), (5, 'b', 5), (6, NULL, 6), (7, 'b', 7);
			CREATE VIEW @_view AS SELECT * FROM @`)
		var warnings []string
		for _, name := range []string{name, name + "_view"} {
			r := f.reader(name, Options{MaxChunkRows: 2, Warn: func(w string) { warnings = append(warnings, w) }})
			f.equal(name, []string{"A", "NULL", "a", "a", "a", "b", "b"}, f.sorted(r, query(r, "code")))
			f.equal(name, []string{"1", "2", "3", "5", "6", "7", "NULL"}, f.sorted(r, query(r, "serial")))
			f.equal(name, []string{"5", "6", "7"}, f.sorted(r, f.where(query(r, "serial"), "id > 4")))
		}
		if len(warnings) != 2 || !strings.Contains(warnings[0], "_view") {
			t.Errorf("want a warning for each key of the view, got %q", warnings)
		}
	})
}

func TestLookUpsAreInBatches(t *testing.T) {
	forEach(t, servers, func(t *testing.T, f fixture) {
		name, _ := f.numbers(1500)
		var keys [][]events.Value
		for id := range int64(1200) {
			keys = append(keys, []events.Value{events.Int(id + 1)})
		}
		var counts []int
		r := f.recording(name, Options{}, &counts)
		q := query(r, "id")
		q.Keys = readertest.Keys(keys...)
		if rows := f.sorted(r, q); len(rows) != len(keys) || !slices.Equal(counts, []int{500, 500, 200}) {
			t.Errorf("got %d rows, after statements of %v", len(rows), counts)
		}
	})
}

func TestAKeyThatCannotBeAskedForIsNotTakenForAbsent(t *testing.T) {
	f := newFixture(t, schema.MySQL)
	name, _ := f.numbers(1)
	// No literal of ours can be compared with this view's key.
	r := f.reader(f.create(
		"SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci; CREATE VIEW @ AS SELECT CONCAT('o-', id) AS id FROM "+name), Options{})
	q := query(r, "id")
	q.Keys = readertest.Keys([]events.Value{events.Text("o-1")})
	f.equal("the view", []string{"o-1"}, f.sorted(r, q))

	forEach(t, servers, func(_ *testing.T, f fixture) {
		latin := map[schema.Dialect]string{schema.PostgreSQL: "text", schema.MySQL: "varchar(19) CHARSET latin1"}[f.engine]
		for typ, value := range map[string]string{"int": "7", "date": "2026-01-01", latin: "a"} {
			r := f.reader(f.create(fmt.Sprintf("CREATE TABLE @ (id %s PRIMARY KEY); INSERT INTO @ VALUES ('%s')", typ, value)),
				Options{})
			for _, invalid := range []string{"😀", "1e999", "99999999999999999999999", "2026-13-45", "\xff", "\x00"} {
				q := query(r, "id")
				q.Keys = readertest.Keys([]events.Value{events.Text(invalid)}, []events.Value{events.Text(value)})
				f.equal(typ+" beside "+invalid, []string{value}, f.sorted(r, q))
			}
		}
	})
}

func TestManyKeysWithoutAnIndexCostOneScan(t *testing.T) {
	f := newFixture(t, schema.PostgreSQL)
	name, ids := f.numbers(2 * maxBatchKeys)
	var counts []int
	r := f.recording(name, Options{}, &counts)
	q := query(r, "n")
	q.Keys = readertest.Keys(slices.Repeat([][]events.Value{{events.Int(1)}}, 20*maxBatchKeys)...)
	f.equal("rows", ids, f.sorted(r, q))
	if len(counts) > 2 {
		t.Errorf("the statements gave %v rows", counts)
	}
}

func TestAnIndexThatGivesNoOrderIsOnlyAKey(t *testing.T) {
	forEach(t, servers, func(t *testing.T, f fixture) {
		ignoresDesc := f.is(testenv.MySQL57)
		indexes := map[string]bool{"a, b": true, "a DESC, b DESC": true, "a, b DESC": ignoresDesc}
		if f.engine == schema.MySQL {
			indexes["a, b(3)"] = false
		}
		for columns, ordered := range indexes {
			warned := false
			r := f.reader(f.create(
				"CREATE TABLE @ (a int NOT NULL, b varchar(9) NOT NULL); INSERT INTO @ VALUES (1, 'x'), (1, 'y'), (2, 'x');"+
					"CREATE UNIQUE INDEX @_i ON @ ("+columns+")"), Options{MaxChunkRows: 2, Warn: func(string) { warned = true }})
			f.equal(columns, []string{"1|x", "1|y", "2|x"}, f.sorted(r, query(r, r.Table().Key...)))
			if warned == ordered {
				t.Errorf("%s: warned is %t", columns, warned)
			}
		}
	})
}

func TestAChunkMayEndOnTheEmptyString(t *testing.T) {
	f := newFixture(t, schema.SQLite)
	r := f.reader(f.create("CREATE TABLE @ (id text NOT NULL PRIMARY KEY); INSERT INTO @ VALUES (''), ('a')"),
		Options{MaxChunkRows: 1})
	f.equal("rows", []string{"", "a"}, f.sorted(r, query(r, "id")))
}

func TestMySQLReadsRowsThatItCannotSort(t *testing.T) {
	f := newFixture(t, schema.MySQL)
	numbers, _ := f.numbers(900)
	r := f.reader(f.create(`CREATE TABLE @ (id int PRIMARY KEY, n int, doc json, KEY (n));
		INSERT INTO @ SELECT n, n, JSON_ARRAY(REPEAT('x', IF(n < 3, 600000, 1))) FROM `+numbers+`; ANALYZE TABLE @`),
		Options{})
	q := f.where(query(r, "id", "doc"), "n < 3")
	q.Key = 1
	if rows := f.sorted(r, q); len(rows) != 2 {
		t.Errorf("got %d rows", len(rows))
	}
}

func TestLookUpOfAnotherSpelling(t *testing.T) {
	forEach(t, engines, func(_ *testing.T, f fixture) {
		r := f.reader(f.create("CREATE TABLE @ (id varchar(9) PRIMARY KEY); INSERT INTO @ VALUES ('1.50')"), Options{})
		q := query(r, "id")
		q.Fields[0].As, q.Keys = schema.Integer, readertest.Keys([]events.Value{events.Number("1.5")})
		f.equal("rows", []string{"1.50"}, f.sorted(r, q))
	})
}

func TestVersionChangesWithEveryWrite(t *testing.T) {
	f := newFixture(t, schema.PostgreSQL)
	name, _ := f.numbers(1)
	r := f.reader(name, Options{})
	q := query(r, "id")
	q.Keys = readertest.Keys([]events.Value{events.Int(1)})
	var versions []string
	for _, statement := range []string{"SELECT", "SELECT", "UPDATE " + name + " SET n = n"} {
		f.exec(statement)
		f.must(r.Read(t.Context(), q, func(row compare.Row) error {
			versions = append(versions, string(row.Version))
			return nil
		}))
	}
	if len(versions) != 3 || versions[0] != versions[1] || versions[1] == versions[2] {
		t.Errorf("the versions are %q", versions)
	}
}

func TestAFailingRowIsNotAnAbsentKey(t *testing.T) {
	f := newFixture(t, schema.PostgreSQL)
	name, _ := f.numbers(1)
	r := f.reader(f.create("CREATE VIEW @ AS SELECT id, 1 / (n - 1) AS n FROM "+name), Options{})
	q := query(r, "id", "n")
	q.Key, q.Keys = 1, readertest.Keys([]events.Value{events.Int(1)})
	if _, err := read(t.Context(), r, q); err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("got %v", err)
	}
}

func TestConditionOnAnUnlikeColumn(t *testing.T) {
	source := compare.Table{Dialect: schema.PostgreSQL, Key: []string{"id"}, Columns: []compare.Column{
		{Name: "id", Type: schema.PostgreSQL.TypeOf("integer")},
		{Name: "seen-at", Type: schema.PostgreSQL.TypeOf("timestamptz")},
		{Name: "data", Type: schema.PostgreSQL.TypeOf("bytea")},
		{Name: "new", Type: schema.PostgreSQL.TypeOf("text")},
	}}
	forEach(t, engines, func(t *testing.T, f fixture) {
		// The emulator's copy of a server is spelt like this.
		r := f.reader(f.create(`CREATE TABLE @ (id varchar(9) PRIMARY KEY, seen_at text, data text);
			INSERT INTO @ VALUES ('9', '2026-01-01 15:59:59.9999-08', '0x41'), ('10', '2026-01-01 16:00:00-08', '0x42')`),
			Options{})
		q := query(r, "id")
		q.Source = source
		for where, want := range map[string]string{"id > 9": "10", `"seen-at" < '2026-01-02T00:00:00Z'`: "9",
			"data = 'A'": "9", `data = '\x42'`: "10"} {
			rows, err := read(t.Context(), r, f.where(q, where))
			if f.engine == schema.SQLite {
				f.must(err)
				f.equal(where, []string{want}, rows)
			} else if err == nil || !strings.Contains(err.Error(), "in the source") {
				t.Errorf("%s: %v", where, err)
			}
		}
		if _, err := read(t.Context(), r, f.where(q, `"new" = 'x'`)); err == nil ||
			!strings.Contains(err.Error(), "does not have") {
			t.Errorf("a missing column: %v", err)
		}
	})
}

func TestSQLiteCopyOfAnotherSchema(t *testing.T) {
	f := newFixture(t, schema.SQLite)
	f.exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY); CREATE TABLE "sales.orders" (code TEXT PRIMARY KEY)`)
	for schema, key := range map[string]string{"public": "id", "shop": "id", "sales": "code"} {
		r, err := f.open(Options{}).Reader(t.Context(), schema, "orders")
		f.must(err)
		f.equal(schema, []string{schema + ".orders", key}, append([]string{r.Table().String()}, r.Table().Key...))
	}
}

func BenchmarkScan(b *testing.B) {
	const columns = "(id bigint PRIMARY KEY, customer int, status varchar(20), total decimal(12, 2), note varchar(40), " +
		"seen timestamp(6))"
	for engine, fill := range map[schema.Dialect]string{
		schema.PostgreSQL: `SELECT n, n % 9973, 'shipped', n / 100.0, md5(n::text),
			timestamp '2026-01-01' + n * interval '1 s'
			FROM generate_series(1, 1000000) n; ANALYZE @`,
		schema.MySQL: `WITH RECURSIVE k(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM k WHERE i < 999),
			m(n) AS (SELECT a.i * 1000 + b.i FROM k a, k b)
			SELECT n, n % 9973, 'shipped', n / 100, left(sha2(n, 256), 32), '2026-01-01' + INTERVAL n SECOND FROM m ORDER BY n`,
	} {
		b.Run(string(engine), func(b *testing.B) {
			f := newFixture(b, engine)
			name := f.create("CREATE TABLE @ " + columns + "; INSERT INTO @ " + fill)
			r := f.reader(name, Options{})
			q := query(r, "id", "customer", "status", "total", "note", "seen")
			q.Key = 1
			scan := func() { f.must(r.Read(b.Context(), q, func(compare.Row) error { return nil })) }
			scan() // Warm the database's cache.
			b.ReportAllocs()
			for b.Loop() {
				scan()
			}
		})
	}
}

// TestMySQLSeeksByIndex counts the rows that the server touches. A literal that kept it from the
// index would have it go through the table again for each chunk.
func TestMySQLSeeksByIndex(t *testing.T) {
	const rows = 900
	f := newFixture(t, schema.MySQL)
	numbers, _ := f.numbers(rows)
	for typ, value := range map[string]string{
		"bigint unsigned":                "n",
		"varchar(9) CHARSET latin1":      "CONCAT('é', n)",
		"varchar(9) CHARSET utf8mb3":     "CONCAT('é', n)",
		"varchar(9) COLLATE utf8mb4_bin": "CONCAT('é', n)",
		"varbinary(9)":                   "n",
		"timestamp(3)":                   "'2026-01-01' + INTERVAL n SECOND",
	} {
		r := f.reader(f.create(fmt.Sprintf(`CREATE TABLE @ (a %s, b int, PRIMARY KEY (a, b));
			INSERT INTO @ SELECT %s, n FROM %s; ANALYZE TABLE @`, typ, value, numbers)), Options{MaxChunkRows: 30})
		touched := func() (sum int) {
			counters, err := r.(*reader).db.catalogue(t.Context(), "SHOW SESSION STATUS LIKE 'Handler_read%'")
			f.must(err)
			for _, counter := range counters {
				n, _ := strconv.Atoi(counter[1])
				sum += n
			}
			return sum
		}
		before := touched()
		f.lookUpEach(r, "a", "b") // It reads each row in a scan, and once more by its key.
		if n := touched() - before; n < 2*rows || n > 5*rows {
			t.Errorf("%s: the server touched %d rows to read %d twice", typ, n, rows)
		}
	}
}
