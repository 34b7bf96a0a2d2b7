package diff

import (
	"strings"
	"testing"
)

func TestKeysOfMySQLThatNoFilterCanName(t *testing.T) {
	t.Parallel()
	s := newStreamed(t, mysql,
		"CREATE TABLE classes (k varchar(40) PRIMARY KEY, v int)",
		`INSERT INTO classes VALUES ('a', 1), ('b', 1), ('App\\User', 1)`,
		"CREATE TABLE uuids (id binary(16) PRIMARY KEY, n int NOT NULL UNIQUE, v int)",
		"INSERT INTO uuids VALUES (UNHEX(REPEAT('01', 16)), 1, 1), (UNHEX(REPEAT('02', 16)), 2, 1)",
		"CREATE TABLE spaced (`order no` int PRIMARY KEY, shop int, common int, v int, KEY (common), KEY (shop))",
		"INSERT INTO spaced SELECT i, i DIV 2, 0, 1 FROM "+mysqlSeries(200),
		"CREATE TABLE days (id int, d date, v int, PRIMARY KEY (id, d))",
		"INSERT INTO days VALUES (1, '0000-00-00', 1), (2, '2026-01-01', 1)")

	t.Run("a backslash", func(t *testing.T) {
		execute(t, s.copied, "UPDATE classes SET v = 0")
		r := runDiff(t, s.env, s.line("classes", "--repair")...)
		left := changed(keyOf("k", `App\User`), "v")
		left.Unrepairable = true
		wantRows(t, r.tables["classes"], "differ", []wrongRow{
			repaired(keyOf("k", "a"), "v"), repaired(keyOf("k", "b"), "v"), left,
		})
		if named := strings.Index(r.stderr, "no filter can select 1 row"); named < 0 ||
			named > strings.Index(r.stderr, "sent 1 request") {
			t.Error("the row that is left is not named before the repair is sent")
		}
		if again := runDiff(t, s.env, s.line("classes", "--repair")...); strings.Contains(again.stderr, "sent") ||
			again.queries != 2 {
			t.Errorf("for that row alone, it sends a request, or makes %d queries", again.queries)
		}
	})
	t.Run("bytes", func(t *testing.T) {
		execute(t, s.copied, "UPDATE uuids SET v = 0 WHERE n = 2")
		wantRows(t, s.diff(t, "uuids", "--repair"), "match",
			[]wrongRow{repaired(keyOf("id", "0x"+strings.Repeat("02", 16)), "v")})
	})
	t.Run("a name with a space, by a column that selects few", func(t *testing.T) {
		execute(t, s.copied, `UPDATE spaced SET datastream_metadata = NULL; UPDATE spaced SET v = 0 WHERE "order no" = 7`)
		wantRows(t, s.diff(t, "spaced", "--repair"), "match", []wrongRow{repaired(keyOf("order no", 7), "v")})
		var read int
		must(t, s.copied.QueryRow("SELECT count(datastream_metadata) FROM spaced").Scan(&read))
		if read != 2 {
			t.Errorf("the repair read %d rows, want the 2 of one shop", read)
		}
	})
	t.Run("a zero date", func(t *testing.T) {
		execute(t, s.copied, "UPDATE days SET v = 0 WHERE id = 2")
		r := runDiff(t, s.env, s.line("days", "--repair")...)
		wantRows(t, r.tables["days"], "match", []wrongRow{repaired(keyOf("id", 2, "d", "2026-01-01"), "v")})
		if !strings.Contains(r.stderr, `[1,"0000-00-00"]`) {
			t.Error("the row with a zero date is not named")
		}
	})
}

// The server's clock shows the hour from 08:00Z again from 09:00Z.
func TestTheHourThatMySQLsClockRepeats(t *testing.T) {
	t.Parallel()
	const rows = "('2026-11-01 08:00:00', 1), ('2026-11-01 08:30:00', 2), ('2026-11-01 09:30:00', 3), " +
		"('2026-11-03 00:00:00', 4)"
	s := newStreamed(t, mysql,
		"CREATE TABLE z (at timestamp, id int PRIMARY KEY)", "INSERT INTO z VALUES "+rows,
		"CREATE TABLE keyed (at timestamp PRIMARY KEY, id int)", "INSERT INTO keyed VALUES "+rows)

	execute(t, s.copied, "DELETE FROM z WHERE id IN (1, 2, 4)")
	submit := command(t, s.env, "submit", "--wait", "--verify", "--table", s.source.schema+".z",
		"--column=at", "--from=2026-11-01T08:00:00Z", "--to=2026-11-01T09:00:00Z")
	if out, err := submit.CombinedOutput(); err != nil || !strings.Contains(string(out), "confirmed") {
		t.Errorf("%v\n%s", err, out)
	}
	wantRows(t, s.diff(t, "z"), "differ", []wrongRow{{Key: keyOf("id", 4), Kind: "missing"}})

	execute(t, s.copied, "UPDATE keyed SET id = 0 WHERE id = 2")
	wantRows(t, s.diff(t, "keyed", "--repair"), "match",
		[]wrongRow{repaired(keyOf("at", "2026-11-01 08:30:00+00:00"), "id")})
}

func TestAnAppendOnlyCopyIsGroupedByTheSourcesOwnKey(t *testing.T) {
	t.Parallel()
	source := newDatabase(t, postgres)
	source.run(t, hundredRows[postgres]...)
	s := startDev(t, source, "--write-mode=append-only")
	source.run(t, "DELETE FROM t WHERE id = 3", "UPDATE t SET email = 'new@example.com' WHERE id = 4")
	s.backfill(t, "id = 4")
	execute(t, s.copied, `INSERT INTO t (id, datastream_metadata)
		SELECT id, json_object('source_timestamp', (datastream_metadata ->> 'source_timestamp') + 1, 'change_type', 'DELETE')
		FROM t WHERE id = 3`)
	wantRows(t, s.diff(t, "t", "--key-columns=email", "--settle=1ms"), "match", nil)
}
