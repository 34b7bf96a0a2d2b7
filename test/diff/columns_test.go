package diff

import (
	"fmt"
	"strings"
	"testing"
)

// copiedTypes has for each type a value, and then one that is as near to it as can be.
var copiedTypes = map[engine][][3]string{
	postgres: {
		{"inet", "'192.0.2.1'", "'192.0.2.1/31'"},
		{"inet", "'2001:db8::1'", "'2001:db8::2'"},
		{"cidr", "'10.0.0.0/8'", "'10.0.0.0/9'"},
		{"macaddr", "'08:00:2b:01:02:03'", "'08:00:2b:01:02:04'"},
		{"macaddr8", "'08:00:2b:01:02:03:04:05'", "'08:00:2b:01:02:03:04:06'"},
		{"xml", "'<a>1</a>'", "'<a>1 </a>'"},
		{"tsvector", "'cat:1 fat:2'", "'cat:1 fat:3'"},
		{"tsquery", "'cat & fat'", "'cat | fat'"},
		{"interval", "'1 year 2 mons -3 days 04:05:06.5'", "'1 year 2 mons -3 days 04:05:06.500001'"},
		{"interval", "'-1 mon'", "'-30 days'"},
		{"timetz", "'01:00:00+05:30'", "'01:00:00+05'"},
		{"time", "'24:00:00'", "'23:59:59.999999'"},
		{"money", "-1234.5", "-1234.51"},
		{"oid", "4294967295", "4294967294"},
		{"bit(3)", "'101'", "'100'"},
		{"varbit", "'0'", "'00'"},
		{"varbit", "''", "'0'"},
		{"size", "'small'", "'Large'"},
		{"timestamptz", "'infinity'", "'9999-12-31 23:59:59.999999+00'"},
		{"timestamp", "'-infinity'", "'0001-01-01 00:00:00.000001'"},
		{"date", "'infinity'", "'9999-12-30'"},
		{"bytea[]", `'{{"\\x00ff",NULL},{"",a}}'`, `'{{"\\x00fe",NULL},{"",a}}'`},
		{"bit(2)[]", "'{10,01}'", "'{01,10}'"},
		{"varbit[]", `'{1,""}'`, "'{1,NULL}'"},
		{"inet[]", "'{192.0.2.1}'", "'{192.0.2.2}'"},
		{"interval[]", `'{"1 day"}'`, `'{"2 days"}'`},
		{"json", `'{"a":1,"b":[{"c":1,"c":2}],"a":2}'`, `'{"a":2,"b":[{"c":1,"c":2}],"a":2}'`},
	},
	mysql: {
		{"bit(12)", "257", "256"},
		{"bit(64)", "18446744073709551615", "18446744073709551614"},
		{"enum('a','b')", "'a'", "'b'"},
		{"set('a','b')", "'a,b'", "'a'"},
		{"time(6)", "'-100:00:00.5'", "'100:00:00.5'"},
		{"year", "2026", "2027"},
	},
}

// Each row has one column that is not NULL. The copy is right until the source takes the other values.
func TestEveryPlainTypeIsComparedWithBigQuery(t *testing.T) {
	t.Parallel()
	for e, types := range copiedTypes {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			var columns, inserts, updates []string
			var want []wrongRow
			for i, c := range types {
				name := fmt.Sprint("c", i)
				columns = append(columns, name+" "+c[0])
				inserts = append(inserts, fmt.Sprintf("INSERT INTO t (id, %s) VALUES (%d, %s)", name, i, c[1]))
				updates = append(updates, fmt.Sprintf("UPDATE t SET %s = %s WHERE id = %d", name, c[2], i))
				want = append(want, wrongRow{Key: keyOf("id", i), Kind: "changed", Columns: []string{name}})
			}
			create := "CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")"
			s := newStreamed(t, e, append([]string{create}, inserts...)...)
			wantRows(t, s.diff(t, "t"), "match", nil)
			if r := runDiff(t, s.env, s.line("t", "--method=sums")...); r.result != "match" || r.queries != 1 {
				t.Errorf("by sums, got %s after %d queries", r.result, r.queries)
			}
			for _, update := range updates {
				execute(t, s.source.DB, update)
			}
			wantRows(t, s.diff(t, "t"), "differ", want)
			wantRows(t, s.diff(t, "t", "--method=sums"), "differ", want)
		})
	}
}

func TestColumnsAndKeysAgainstBigQuery(t *testing.T) {
	t.Parallel()
	s := newStreamed(t, postgres, `
		CREATE TABLE endless (id int, until timestamptz, at time, v int, PRIMARY KEY (id, until, at));
		INSERT INTO endless VALUES (1, 'infinity', '24:00', 1), (1, '-infinity', '01:00', 1);
		CREATE TABLE hosts (ip inet PRIMARY KEY, v int);
		INSERT INTO hosts VALUES ('192.0.2.1', 1), ('192.0.2.1/24', 2), ('2001:db8::1', 3);
		CREATE TABLE grown (id int PRIMARY KEY);
		INSERT INTO grown VALUES (1), (2);
		CREATE TABLE partly (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED,
			place point, span int4range, days date[], sizes size[]);
		INSERT INTO partly VALUES (1, 1, DEFAULT, '(1,2)', '[1,2)', '{2026-01-01}', '{small}');
		CREATE TABLE parent (id int PRIMARY KEY, v int);
		CREATE TABLE child () INHERITS (parent);
		INSERT INTO parent VALUES (1, 1), (2, 2);
		INSERT INTO child VALUES (2, 3), (3, 3);
		CREATE TABLE strange (id int PRIMARY KEY, at pg_lsn);
		INSERT INTO strange VALUES (1, '0/1');
		CREATE TABLE votes (id int PRIMARY KEY, "+1" int, "-1" int);
		INSERT INTO votes VALUES (1, 2, 3)`)
	repair := []string{"--repair"}

	t.Run("a key that Datastream clamps", func(t *testing.T) {
		wantRows(t, s.diff(t, "endless"), "match", nil)
		execute(t, s.copied, "UPDATE endless SET v = 2 WHERE until = 'infinity'")
		want := []wrongRow{repaired(keyOf("id", 1, "until", "infinity", "at", "24:00:00"), "v")}
		wantRows(t, s.diff(t, "endless", repair...), "match", want)
	})
	t.Run("an inet key", func(t *testing.T) {
		execute(t, s.copied, "UPDATE hosts SET v = 0 WHERE v != 2")
		want := []wrongRow{repaired(keyOf("ip", "192.0.2.1"), "v"), repaired(keyOf("ip", "2001:db8::1"), "v")}
		wantRows(t, s.diff(t, "hosts", repair...), "match", want)
	})
	t.Run("a column that the copy lacks", func(t *testing.T) {
		execute(t, s.source.DB, "ALTER TABLE grown ADD ssn text")
		wantRows(t, s.diff(t, "grown"), "match", nil)
		execute(t, s.source.DB, "UPDATE grown SET ssn = 'x' WHERE id = 2")
		wantRows(t, s.diff(t, "grown"), "differ", []wrongRow{{
			Key: keyOf("id", 2), Kind: "changed", Columns: []string{"ssn"},
		}})
		wantRows(t, s.diff(t, "grown", repair...), "match", []wrongRow{repaired(keyOf("id", 2), "ssn")})
	})
	t.Run("columns that Datastream does not copy", func(t *testing.T) {
		execute(t, s.copied, "UPDATE partly SET twice = NULL; ALTER TABLE partly DROP COLUMN span")
		wantRows(t, s.diff(t, "partly"), "match", nil, "twice", "place", "span", "days", "sizes")
	})
	t.Run("a table that others inherit from", func(t *testing.T) {
		execute(t, s.copied, "UPDATE parent SET v = 0 WHERE id = 2")
		wantRows(t, s.diff(t, "parent", repair...), "match", []wrongRow{repaired(keyOf("id", 2), "v")})
	})
	t.Run("a type of which nothing is known", func(t *testing.T) {
		if got := s.diff(t, "strange"); got.Result != "unknown" || got.Reason != "COLUMNS_NOT_COMPARED" {
			t.Errorf("got %+v", got)
		}
		wantRows(t, s.diff(t, "strange", "--skip-columns=at"), "match", nil, "at")
	})
	t.Run("two columns with one name in BigQuery", func(t *testing.T) {
		if got := s.diff(t, "votes"); got.Result != "unknown" || !strings.Contains(got.Message, `"+1" and "-1"`) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAColumnThatAnotherDatabaseLacksIsNull(t *testing.T) {
	t.Parallel()
	both := newDatabases(t, pair{postgres, mysql})
	execute(t, both[sourceSide].DB, "CREATE TABLE t (id int PRIMARY KEY, ssn text, n int)")
	execute(t, both[sourceSide].DB, "INSERT INTO t VALUES (1, NULL, 1), (2, '', 2)")
	execute(t, both[copySide].DB, "CREATE TABLE t (id int PRIMARY KEY, n int)")
	execute(t, both[copySide].DB, "INSERT INTO t VALUES (1, 1), (2, 2)")
	want := []wrongRow{{Key: keyOf("id", 2), Kind: "changed", Columns: []string{"ssn"}}}
	wantRows(t, both.diff(t, nil, "--table", "public.t").tables["t"], "differ", want)
}
