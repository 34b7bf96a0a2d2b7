package memstore_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, store.MaxCommitBytes, func(*testing.T) store.Store { return memstore.New() })
}

func TestAllIsOrderedAndOnlyChangesMoveAVersion(t *testing.T) {
	record := func(kind store.Kind, id string, version store.Version) store.Record {
		return store.Record{Key: store.Key{Kind: kind, ID: id}, Version: version, Format: 1, Data: []byte("{}")}
	}
	s := memstore.New()
	for _, r := range []store.Record{record(store.Tables, "a", 0), record(store.Chores, "c", 0),
		record(store.Chores, "b", 0), record(store.Tables, "a", 1)} {
		if _, err := s.Commit(t.Context(), store.Write{Record: r}); err != nil {
			t.Fatal(err)
		}
	}
	want := []store.Record{record(store.Chores, "b", 3), record(store.Chores, "c", 2), record(store.Tables, "a", 1)}
	if diff := cmp.Diff(want, s.All()); diff != "" {
		t.Error(diff)
	}
}
