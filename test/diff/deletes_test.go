package diff

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// scripted is a run of diff with --deletes.
type scripted struct {
	report
	script string
}

func (s streamed) diffWithDeletes(t *testing.T, onNote func(string), args ...string) scripted {
	t.Helper()
	path := filepath.Join(t.TempDir(), "deletes.sql")
	r := watchDiff(t, s.env, onNote, s.line("t", append(args, "--deletes", path)...)...)
	script, err := os.ReadFile(path)
	must(t, err)
	return scripted{r, string(script)}
}

var (
	tableInBigQuery = regexp.MustCompile("`acme\\.shop\\.\\w+_t` AS t")
	statementStart  = regexp.MustCompile(`(?m)^DELETE`)
)

func (s scripted) hasStatement() bool { return statementStart.MatchString(s.script) }

// runOn runs the script on the file that the stand-in shows, and returns how many rows are left.
func (s scripted) runOn(t *testing.T, copied streamed) (rows int) {
	t.Helper()
	inSQLite := strings.ReplaceAll(tableInBigQuery.ReplaceAllString(s.script, "t"),
		"t.datastream_metadata.source_timestamp", "datastream_metadata ->> 'source_timestamp'")
	execute(t, copied.copied, inSQLite)
	must(t, copied.copied.QueryRow("SELECT count(*) FROM t").Scan(&rows))
	return rows
}

func (s scripted) wantMismatch(t *testing.T) {
	t.Helper()
	got := s.tables["t"]
	if s.hasStatement() || s.exitCode != 7 || got.Reason != "SOURCE_MISMATCH" || len(got.Wrong) > 0 ||
		!strings.Contains(got.Message, "not the stream's source") {
		t.Errorf("exit code %d, %+v, and the script:\n%.1000s", s.exitCode, got, s.script)
	}
}

func TestAnotherDatabaseGetsNoStatement(t *testing.T) {
	t.Parallel()
	s := newStreamed(t, postgres, hundredRows[postgres]...)
	for _, kept := range []int{95, 50, 0} {
		restored := newDatabase(t, postgres)
		restored.run(t, append(hundredRows[postgres], fmt.Sprint("DELETE FROM t WHERE id > ", kept))...)
		s.diffWithDeletes(t, nil, "--repair", "--settle=1ms", "--source", restored.url.String()).wantMismatch(t)
	}
	file := filepath.Join(t.TempDir(), "restored.db")
	execute(t, open(t, "sqlite", file), hundredRows[postgres][0])
	s.diffWithDeletes(t, nil, "--repair", "--settle=1ms", "--source", file).wantMismatch(t)
}

func TestAScriptSparesARowThatHasComeBack(t *testing.T) {
	t.Parallel()
	for _, e := range engines {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			s := newStreamed(t, e, hundredRows[e]...)
			s.source.run(t, "DELETE FROM t WHERE id IN (3, 4)")
			unproven := s.diffWithDeletes(t, nil, "--settle=1ms")
			if unproven.hasStatement() || unproven.totals.Extra != 2 || !strings.Contains(unproven.stderr, "add --repair") {
				t.Errorf("without proof, it finds %+v, and writes:\n%s", unproven.totals, unproven.script)
			}
			limited := s.diffWithDeletes(t, nil, "--settle=1ms", "--repair", "--max-repair-percent=1")
			if limited.hasStatement() || !strings.Contains(limited.stderr, "--max-repair-percent 2") {
				t.Errorf("over the limit, it writes:\n%s", limited.script)
			}

			r := s.diffWithDeletes(t, nil, "--settle=1ms", "--repair")
			for _, named := range []string{s.source.url.Host, "streams/shop", "Compared at: 20"} {
				if r.exitCode != 4 || !strings.Contains(r.script, named) {
					t.Errorf("exit code %d, and the script lacks %q:\n%s", r.exitCode, named, r.script)
				}
			}
			s.source.run(t, "INSERT INTO t VALUES (3, 1, 'again')")
			s.backfill(t, "id = 3")
			if left := r.runOn(t, s); left != 99 {
				t.Errorf("the script leaves %d rows, want all but 4", left)
			}
			wantRows(t, s.diff(t, "t"), "match", nil)
		})
	}
}

func TestARowThatComesBackDuringTheLastWaitIsNotExtra(t *testing.T) {
	t.Parallel()
	s := newStreamed(t, postgres, hundredRows[postgres]...)
	s.source.run(t, "DELETE FROM t WHERE id = 3")
	s.keepBusy(t, "id = 7", "n = N - 1")
	waits := 0
	r := s.diffWithDeletes(t, func(note string) {
		if !strings.Contains(note, "letting the copy settle") {
			return
		}
		waits++
		if waits == 2 {
			s.source.run(t, "INSERT INTO t VALUES (3, 0, '3@example.com')")
		}
	}, "--settle=1s", "--repair")
	if waits < 2 || r.totals.Extra > 0 || r.hasStatement() {
		t.Errorf("after %d waits, it finds %+v, and writes:\n%s", waits, r.totals, r.script)
	}
}

// keepBusy counts n up in some rows of t at the source, and sets something in their copies, in which N is that n.
func (s streamed) keepBusy(t *testing.T, where, inCopy string) {
	t.Helper()
	n := 0
	write := func() error {
		n += 2
		if _, err := s.source.Exec(fmt.Sprintf("UPDATE t SET n = %d WHERE %s", n, where)); err != nil {
			return err
		}
		_, err := s.copied.Exec(fmt.Sprintf("UPDATE t SET %s WHERE %s",
			strings.Replace(inCopy, "N", fmt.Sprint(n), 1), where))
		return err
	}
	must(t, write())
	repeat(t, 50*time.Millisecond, write)
}
