package diff

import (
	"strings"
	"testing"
)

func TestATableWithoutAKeyIsCountedAndNeverRepaired(t *testing.T) {
	t.Parallel()
	change := func(kind, values string) string {
		return `INSERT INTO t VALUES (` + values + `, '{"source_timestamp": 1, ` + kind + `}')`
	}
	const deleted, updated = `"change_type": "DELETE"`, `"change_type": "UPDATE"`
	for _, e := range engines {
		for mode, cases := range map[string][]struct {
			name, change string
			want         string
			counts       counts
		}{
			"append-only": {
				{"right", "SELECT 1", "match", counts{Rows: 5}},
				{"one of three equal rows is lost", "DELETE FROM t WHERE rowid = 1", "differ", counts{Rows: 5, Missing: 1}},
				{"a row is doubled", change(`"change_type": "INSERT"`, "'2', NULL"), "differ", counts{Rows: 5, Extra: 1}},
				{"a value is wrong", "UPDATE t SET v = 'b' WHERE rowid = 1", "differ", counts{Rows: 5, Missing: 1, Extra: 1}},
				{"a row has come and gone", change(`"change_type": "INSERT"`, "'9', 'z'") + ";" + change(deleted, "'9', 'z'"),
					"match", counts{Rows: 5}},
				{"a delete has no old row", change(`"change_type": "INSERT"`, "'9', 'z'") + ";" + change(deleted, "NULL, NULL"),
					"unknown NO_KEY", counts{}},
				{"a delete has part of its row", change(`"change_type": "INSERT"`, "'9', 'z'") + ";" + change(deleted, "'9', NULL"),
					"unknown NO_KEY", counts{Rows: 5, Undecided: 1}},
				{"an update has no old row", change(updated, "'1', 'a'"), "unknown NO_KEY", counts{}},
			},
			"merge": {
				{"a row has come and gone", change(`"is_deleted": false`, "'9', 'z'") + ";" +
					change(`"is_deleted": true`, "'9', 'z'"), "match", counts{Rows: 5}},
				{"a row is lost", "DELETE FROM t WHERE rowid = 1", "differ", counts{Rows: 5, Missing: 1}},
				{"an update may have left a row", change(`"is_deleted": false`, "'9', 'z'"), "unknown NO_KEY", counts{
					Rows: 5, Undecided: 1,
				}},
			},
		} {
			t.Run(string(e)+"/"+mode, func(t *testing.T) {
				t.Parallel()
				source := newDatabase(t, e)
				source.run(t, "CREATE TABLE t (n int, v text)",
					"INSERT INTO t VALUES (1, 'a'), (1, 'a'), (1, 'a'), (2, NULL), (NULL, NULL)")
				s := startDev(t, source, "--write-mode", mode)
				execute(t, s.copied, "CREATE TABLE whole AS SELECT * FROM t")
				for _, c := range cases {
					execute(t, s.copied, "DELETE FROM t; INSERT INTO t SELECT * FROM whole; "+c.change)
					got := s.diff(t, "t", "--repair", "--settle=1ms")
					if strings.TrimSpace(got.Result+" "+got.Reason) != c.want || got.Counts != c.counts || len(got.Wrong) > 0 {
						t.Errorf("%s: got %+v", c.name, got)
					}
				}
				if sent, err := command(t, s.env, "list").Output(); err != nil || len(sent) > 0 {
					t.Errorf("a repair was sent: %s (%v)", sent, err)
				}
			})
		}
	}
}

func TestALateRowOfATableWithoutAKeyIsNotMissing(t *testing.T) {
	t.Parallel()
	s := newStreamed(t, postgres, "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (1), (2)")
	s.source.run(t, "INSERT INTO t VALUES (1), (3)")
	arrived := false
	r := watchDiff(t, s.env, func(note string) {
		if strings.Contains(note, "to look at") && !arrived {
			arrived = true
			execute(t, s.copied, "INSERT INTO t (n) VALUES ('1')")
		}
	}, s.line("t", "--settle=3s")...)
	if got := r.tables["t"].Counts; got != (counts{Rows: 5, Missing: 1}) || !arrived {
		t.Errorf("got %+v", got)
	}
}
