package sqlitestore_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/sqlitestore"
	"github.com/backfiller/backfiller/internal/store/storetest"
)

func open(t *testing.T, path string) *sqlitestore.Store {
	t.Helper()
	s, err := sqlitestore.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "100% of #1.db") }

func create(t *testing.T, s store.Store, id string, expires time.Time) store.Record {
	t.Helper()
	record := store.Record{Key: store.Key{Kind: store.Rows, ID: id}, Format: 1, Data: []byte("{}"), Expires: expires}
	versions, err := s.Commit(t.Context(), store.Write{Record: record})
	if err != nil {
		t.Fatal(err)
	}
	record.Version = versions[0]
	return record
}

func TestConformance(t *testing.T) {
	storetest.Run(t, store.MaxCommitBytes, func(t *testing.T) store.Store { return open(t, newPath(t)) })
}

func TestProcessesShareANewFile(t *testing.T) {
	const processes, each = 4, 25
	if path := os.Getenv("SHARED_STORE"); path != "" {
		if err := storetest.Increment(t.Context(), open(t, path), each); err != nil {
			t.Fatal(err)
		}
		return
	}
	path := newPath(t)
	var group sync.WaitGroup
	for range processes {
		group.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), "SHARED_STORE="+path)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	group.Wait()
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
	got, err := open(t, path).Get(t.Context(), storetest.Counter)
	if err != nil || string(got[0].Data) != strconv.Itoa(processes*each) {
		t.Errorf("got %v, %v; want a count of %d", got, err, processes*each)
	}
}

func TestSweepDeletesOnlyWhatHasExpired(t *testing.T) {
	s, now := open(t, newPath(t)), time.Unix(1e9, 0)
	past, present, never := create(t, s, "past", now.Add(-time.Second)), create(t, s, "present", now),
		create(t, s, "never", time.Time{})
	if err := s.Sweep(t.Context(), now); err != nil {
		t.Fatal(err)
	}
	got, err := s.Get(t.Context(), past.Key, present.Key, never.Key)
	if err != nil || got[0].Version != 0 || got[1].Version != present.Version || got[2].Version != never.Version {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestVersionsSurviveASweepAndARestart(t *testing.T) {
	path, now := newPath(t), time.Unix(1e9, 0)
	s := open(t, path)
	first := create(t, s, "a", now)
	if err := s.Sweep(t.Context(), now.Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if second := create(t, open(t, path), "a", now); second.Version == first.Version {
		t.Errorf("version %d was used twice", first.Version)
	}
}

func TestAnotherKindOfFileIsRefusedAndKept(t *testing.T) {
	path, text := newPath(t), strings.Repeat("not a database\n", 100)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := sqlitestore.Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	if kept, _ := os.ReadFile(path); string(kept) != text {
		t.Error("the file was changed")
	}
}
