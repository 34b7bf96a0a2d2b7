package diff

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	settle = 2 * time.Second
	lag    = settle * 3 / 4
	// hotRows are each written several times in any time to settle.
	hotRows = 5
)

func TestWhileAWriterRunsAndTheCopyLags(t *testing.T) {
	t.Parallel()
	for _, e := range engines {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			// These mostly wait, so they run at once even where tests are limited to one for each core.
			atOnce(t, map[string]func(*testing.T){
				"whole table":       func(t *testing.T) { diffUnderWrites(t, e, nil, "sums") },
				"under a condition": func(t *testing.T) { diffUnderWrites(t, e, whereScope, "rows") },
			})
		})
	}
}

func atOnce(t *testing.T, subtests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, subtest) })
	}
	running.Wait()
}

func diffUnderWrites(t *testing.T, e engine, condition *scope, method string) {
	seed := seeds()[0]
	t.Log("seed", seed)
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), pair: pair{e, e}, scope: whereScope}
	tb := g.table("orders", keyKind{"integer"}, []*columnType{typeNamed("bigint"), typeNamed("varchar")}, 3*firstChunk)
	tb.scope = condition
	w := &writer{generator: g, table: tb}
	for i := range tb.rows {
		switch {
		case i%50 == 0:
			g.plant(tb, i)
		case i%10 == 1:
			w.absent = append(w.absent, tb.rows[i][sourceSide])
			tb.rows[i] = row{}
		default:
			w.present = append(w.present, slices.Clone(tb.rows[i][sourceSide]))
		}
	}
	// The first hot row's copy is wrong in a column that no write touches.
	spoilt := slices.IndexFunc(tb.rows, func(r row) bool { return slices.Equal(r[sourceSide], w.present[0]) })
	for s, note := range []value{"right", "wrong"} {
		tb.rows[spoilt][s][tb.place("a_varchar")] = note
		tb.rows[spoilt][s][tb.place("tier")] = whereScope.inside[0]
	}
	both := newDatabases(t, g.pair, tb)

	s := &stream{source: both[sourceSide].DB, copied: both[copySide].DB, lag: lag}
	both[copySide].url.Host = s.serveCopy(t, both[copySide].url.Host)
	repeat(t, 20*time.Millisecond, s.catchUp)
	const warmUp = 100
	warm := make(chan struct{})
	repeat(t, 5*time.Millisecond, func() error {
		err := s.write(w.next())
		if w.writes == warmUp || w.writes < warmUp && err != nil {
			close(warm)
		}
		return err
	})
	<-warm

	r := both.diff(t, []*table{tb}, append(condition.flags(), "--method", method, "--settle", settle.String())...)
	r.checkTable(t, tb, cmpopts.IgnoreFields(counts{}, "Rows", "Changing"))
	// The other hot rows never rest, and hardly any other row is written in both waits.
	if got := r.totals.Changing; got < hotRows-1 || got > 10*hotRows {
		t.Errorf("%d rows are changing, want the %d hot ones and a few more", got, hotRows-1)
	}
	if r.exitCode != 1 {
		t.Errorf("exit code %d, want 1", r.exitCode)
	}
	inFlight := firstSuspects(r.stderr) - len(tb.planted().Wrong)
	t.Logf("%d rows were planted and %d in flight during the scan; diff counted %+v",
		len(tb.planted().Wrong), inFlight, r.totals)
	if inFlight <= 0 {
		t.Error("the scan met no row in flight, so the test shows nothing")
	}
}

var settling = regexp.MustCompile(`to look at ([\d,]+) rows? again`)

// firstSuspects returns how many rows differed in the scan.
func firstSuspects(stderr string) (rows int) {
	if found := settling.FindStringSubmatch(stderr); found != nil {
		rows, _ = strconv.Atoi(strings.ReplaceAll(found[1], ",", ""))
	}
	return rows
}

// writer changes only rows in which nothing is planted. A key that it has deleted may come back.
type writer struct {
	generator
	table *table
	// present begins with the hot rows, which are never deleted.
	present, absent [][]value
	writes          int
}

func (w *writer) next() string {
	w.writes++
	switch choice := w.IntN(6); {
	case choice == 0 && len(w.absent) > 0:
		values := move(&w.absent, w.IntN(len(w.absent)), &w.present)
		values[w.table.place("a_bigint")] = value(strconv.Itoa(w.writes))
		return w.table.insertSQL(sourceSide, row{values})
	case choice == 1 && len(w.present) > firstChunk:
		values := move(&w.present, hotRows+w.IntN(len(w.present)-hotRows), &w.absent)
		return "DELETE FROM orders WHERE k1 = " + w.key(values)
	case choice == 2:
		return w.update(w.present[:hotRows], whereScope.inside[:1])
	case choice == 3:
		return w.update(w.present[hotRows:], whereScope.outside)
	default:
		return w.update(w.present[hotRows:], whereScope.inside)
	}
}

// update also gives the row a value that it has never had.
func (w *writer) update(rows [][]value, tiers []value) string {
	tier := typeNamed(whereScope.typ).literal(w.pair[sourceSide], pick(w.Rand, tiers))
	return fmt.Sprintf("UPDATE orders SET a_bigint = %d, tier = %s WHERE k1 = %s", w.writes, tier,
		w.key(pick(w.Rand, rows)))
}

func (w *writer) key(values []value) string { return string(values[w.table.place("k1")]) }

func move(from *[][]value, i int, to *[][]value) []value {
	values := (*from)[i]
	*from, *to = slices.Delete(*from, i, i+1), append(*to, values)
	return values
}
