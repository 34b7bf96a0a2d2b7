package diff

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/sqlitestore"
)

var auditRows = flag.Int("audit-rows", 150_000, "the size of the large table that three audits share")

// The one that is killed is in the middle of the large table, and has saved its scan unless that is too short.
func TestThreeAuditsShareTheTablesAndOneIsKilled(t *testing.T) {
	t.Parallel()
	const small, readers = 50, 2
	source := newDatabase(t, postgres)
	source.run(t, "CREATE TABLE t25_large (id bigint PRIMARY KEY, v text)",
		fmt.Sprintf("INSERT INTO t25_large SELECT i, md5(i::text) FROM generate_series(1, %d) i", *auditRows))
	for i := range small {
		source.run(t, fmt.Sprintf("CREATE TABLE t%02d (id int PRIMARY KEY, v text)", i),
			fmt.Sprintf("INSERT INTO t%02d SELECT i, 'v' FROM generate_series(1, 200) i", i))
	}
	source.run(t, "ANALYZE")
	reader := source.asReader(t)
	s := startDev(t, source)
	execute(t, s.copied, `DELETE FROM t07 WHERE id = 7`)
	execute(t, s.copied, `UPDATE t25_large SET v = 'wrong' WHERE id = 77777`)

	policy := filepath.Join(t.TempDir(), "audit.yaml")
	must(t, os.WriteFile(policy,
		fmt.Appendf(nil, `streams: [{stream: %s, sourceUrlEnv: SHOP, readers: %d, maxRowsPerSecond: %d,
  settle: 0s, tables: [{match: "*", every: 1d, repair: true}]}]`, local.Stream, readers, max(50_000, *auditRows/25)),
		0o600))
	audit := func(name string) *exec.Cmd {
		own := reader
		own.RawQuery += "&" + url.Values{"application_name": {name}}.Encode()
		cmd := command(t, append(s.env, "SHOP="+own.String()), "audit", "run", "--policy", policy, "--lease=4s")
		cmd.Stderr = t.Output()
		must(t, cmd.Start())
		return cmd
	}
	var most atomic.Int64
	repeat(t, 5*time.Millisecond, func() error {
		var n int64
		err := source.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND state != 'idle'",
			reader.User.Username()).Scan(&n)
		most.Store(max(most.Load(), n))
		return err
	})

	tasks := map[string]*exec.Cmd{"one": audit("one"), "two": audit("two"), "three": audit("three")}
	victim := source.awaitScanOfLargeTable(t)
	must(t, tasks[victim].Process.Kill())
	for name, cmd := range tasks {
		if err := cmd.Wait(); (err != nil) != (name == victim) {
			t.Errorf("%s ended with %v", name, err)
		}
	}
	must(t, audit("next").Wait()) // The others may have left before the victim's lease ran out.

	results := s.results(t)
	for _, c := range results {
		wantRepaired := c.Table == "public.t07" || c.Table == "public.t25_large"
		if c.Result != events.VerdictMatch || (c.Repaired == 1) != wantRepaired {
			t.Errorf("%s: %s %s, %+v", c.Table, c.Result, c.Message, c.RowCounts)
		}
	}
	report, err := command(t, s.env, "audit", "report", "--json").Output()
	must(t, err)
	var standings events.TableList
	must(t, json.NewDecoder(bytes.NewReader(report)).Decode(&standings))
	if len(results) != small+1 || standings.Standings[events.StandingMatch] != small+1 || most.Load() < 1 ||
		most.Load() > readers {
		t.Errorf("%d results, %v, and %d connections at once", len(results), standings.Standings, most.Load())
	}
}

// awaitScanOfLargeTable returns the name of the client that has come to its second half.
func (db database) awaitScanOfLargeTable(t *testing.T) (client string) {
	t.Helper()
	const query = `SELECT application_name FROM pg_stat_activity
		WHERE datname = current_database() AND substring(query from 't25_large.* > \D*(\d+)')::bigint > $1`
	for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); {
		if db.QueryRow(query, *auditRows/2).Scan(&client) == nil {
			return client
		}
		<-time.After(10 * time.Millisecond)
	}
	t.Fatal("nobody scanned the large table")
	return ""
}

func (s streamed) results(t *testing.T) []events.Comparison {
	t.Helper()
	store, err := sqlitestore.Open(t.Context(), filepath.Join(filepath.Dir(s.copyFile), "store.db"))
	must(t, err)
	defer store.Close()
	list, err := ledger.Results{Store: store, Now: time.Now()}.List(t.Context(),
		ledger.ResultQuery{PageSize: ledger.MaxPageSize})
	must(t, err)
	return list.Comparisons
}

func TestAnAuditHealsTheCopyOfEachOtherKindOfSource(t *testing.T) {
	t.Parallel()
	for _, e := range []engine{mysql, spanner} {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			g := generator{Rand: rand.New(rand.NewPCG(1, 0)), pair: pair{e, e}}
			tb := g.numbered(keyKind{"integer"})
			source := newDatabase(t, e)
			source.load(t, sourceSide, []*table{tb})
			s := startDev(t, source)
			execute(t, s.copied, "DELETE FROM "+tb.name+" WHERE rowid = 7")
			policy := filepath.Join(t.TempDir(), "audit.yaml")
			must(t, os.WriteFile(policy, fmt.Appendf(nil, `streams: [{stream: %s, sourceUrlEnv: SHOP, settle: 0s,
  tables: [{match: "*", every: 1d, repair: true}]}]`, local.Stream), 0o600))
			said, err := command(t, append(s.env, "SHOP="+source.url.String()), "audit", "run", "--policy",
				policy).CombinedOutput()
			got := s.results(t)
			if err != nil || len(got) != 1 || got[0].Result != events.VerdictMatch || got[0].Repaired != 1 {
				t.Errorf("got %+v (%v), after\n%s", got, err, said)
			}
		})
	}
}
