package acceptance

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// mirrored returns the stream shop, over a source that the script makes and an empty destination.
func mirrored(t *testing.T, script string) emulator.Stream {
	t.Helper()
	dir := t.TempDir()
	s := emulator.Stream{
		ID: "shop", SourceFile: filepath.Join(dir, "source.db"), DestinationFile: filepath.Join(dir, "destination.db"),
	}
	if _, err := open(t, s.SourceFile).ExecContext(t.Context(), script); err != nil {
		t.Fatal(err)
	}
	return s
}

func open(t *testing.T, file string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// wantCopied checks that the destination holds the rows marked as asked for, each copied once, and no other.
func (w *world) wantCopied(s emulator.Stream, rows int64) {
	w.Helper()
	var asked, all, copied int64
	w.must(open(w.T, s.DestinationFile).QueryRowContext(w.Context(),
		"SELECT sum(asked), count(*) FROM orders").Scan(&asked, &all))
	for _, job := range w.jobs() {
		copied += job.Rows
	}
	equal(w, "rows asked for, present and copied", [3]int64{asked, all, copied}, [3]int64{rows, rows, rows})
}

func TestPromise2FiftyThousandKeysRepairExactlyTheirRows(t *testing.T) {
	atScale(t)
	const big = 9007199254740993 // As a float, it would be its neighbour.
	for name, c := range map[string]struct{ limit, starts int }{"no size limit": {0, 20},
		"a limit of 20,000 bytes": {20_000, 40}} {
		t.Run(name, func(t *testing.T) {
			s := mirrored(t, fmt.Sprintf(`CREATE TABLE orders (id INTEGER PRIMARY KEY, asked INTEGER);
				WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 49999)
				INSERT INTO orders SELECT 7 * i + i %% 5, 1 FROM n;
				INSERT INTO orders SELECT id + 1, 0 FROM orders WHERE id %% 9 = 0;
				INSERT INTO orders VALUES (%d, 1), (%[1]d - 1, 0), (%[1]d + 1, 0)`, big))
			w := start(t, setup{streams: []emulator.Stream{s}, unknowns: emulator.Unknowns{MaxFilterBytes: c.limit}})
			values := []events.Value{events.Int(big)}
			for i := int64(1); i < 50_000; i++ {
				values = append(values, events.Int(7*i+i%5))
			}
			w.send(events.Message{ID: "a", Stream: shop, Table: orders, Keys: keys("id", values...)})
			w.settle()
			w.wantLatest("completed", "a")
			w.wantCopied(s, 50_000)
			atMost(w, fmt.Sprintf("starts, for %d parts and %d jobs", w.latest("a").Progress.Total, len(w.jobs())),
				w.datastream.Count(emulator.StartBackfillJob), c.starts)
		})
	}
}

func TestPromise2MergedRequestsRepairExactlyTheirRows(t *testing.T) {
	s := mirrored(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, ref TEXT, asked INTEGER);
		INSERT INTO orders (ref, asked) VALUES ('007', 1), ('7', 0), ('O''Brien', 1), ('OBrien', 0), (NULL, 1), ('null', 0),
			('x'' OR ''1''=''1', 1), ('x', 0), ('d', 1), ('e', 0), ('f', 1), ('g', 0)`)
	w := start(t, setup{streams: []emulator.Stream{s}})
	w.queue(
		events.Message{
			ID: "texts", Stream: shop, Table: orders, Keys: keys("ref", events.Text("007"), events.Text("O'Brien")),
		},
		events.Message{
			ID: "odd", Stream: shop, Table: orders, Keys: keys("ref", events.Value{}, events.Text("x' OR '1'='1")),
		},
		events.Message{ID: "where", Stream: shop, Table: orders, Where: "where ref between 'd' and 'f' and not ref = 'e';"},
	)
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 3})
	w.wantJobs(1)
	w.wantCopied(s, 6)
}
