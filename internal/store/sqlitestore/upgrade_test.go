package sqlitestore_test

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/internal/store"
)

// release1File is release 1's schema, with one record.
const release1File = `
PRAGMA journal_mode = WAL;
CREATE TABLE records (
	kind TEXT NOT NULL, id TEXT NOT NULL, version INTEGER NOT NULL, format INTEGER NOT NULL,
	due TEXT, queue TEXT, batch TEXT, tally TEXT, expires INTEGER, data TEXT NOT NULL,
	PRIMARY KEY (kind, id)
) STRICT;
CREATE INDEX by_due ON records (kind, due, id) WHERE due IS NOT NULL;
CREATE INDEX by_queue ON records (kind, queue, id) WHERE queue IS NOT NULL;
CREATE INDEX by_batch ON records (kind, batch, id) WHERE batch IS NOT NULL;
CREATE INDEX by_tally ON records (kind, tally, id) WHERE tally IS NOT NULL;
CREATE INDEX by_expires ON records (expires) WHERE expires IS NOT NULL;
CREATE TABLE latest (one INTEGER PRIMARY KEY, version INTEGER NOT NULL) STRICT;
INSERT INTO latest VALUES (1, 41);
INSERT INTO records VALUES ('backfiller_requests', 'a', 41, 1, 'd', 'q', 'b', 't', 4000000000000000, '{"id":"a"}');`

func TestAFileOfRelease1OpensWholeAndGainsTheNewField(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "store.db")
	db, err := sql.Open("sqlite", path)
	must(err)
	_, err = db.ExecContext(t.Context(), release1File)
	must(err)
	must(db.Close())

	wantListed := func(s store.Store, field store.Field, want store.Record) {
		t.Helper()
		got, err := s.List(t.Context(), store.Query{
			Range: store.Range{Scan: store.Scan{Kind: store.Requests, Field: field}, From: "a", To: "z"}, Limit: 2,
		})
		must(err)
		if diff := cmp.Diff([]store.Record{want}, got); diff != "" {
			t.Errorf("listing by %s (-want +got):\n%s", field, diff)
		}
	}
	s, record := open(t, path), store.Record{
		Key: store.Key{Kind: store.Requests, ID: "a"}, Version: 41, Format: 1, Data: []byte(`{"id":"a"}`),
		Index: store.Index{Due: "d", Queue: "q", Batch: "b", Tally: "t"}, Expires: time.Unix(4e9, 0),
	}
	for _, field := range []store.Field{store.Due, store.Queue, store.Batch, store.Tally} {
		wantListed(s, field, record)
	}

	record.Index.Unsent, record.Data = "u", []byte("{}")
	_, err = s.Commit(t.Context(), store.Write{Record: record})
	must(err)
	must(s.Close())
	record.Version = 42
	wantListed(open(t, path), store.Unsent, record)
}
