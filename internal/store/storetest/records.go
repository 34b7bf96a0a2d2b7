package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/internal/store"
)

func recordsReadBackAsWritten(s subject) {
	for i, kind := range store.Kinds() {
		full := store.Record{
			Key: store.Key{Kind: kind, ID: "Same-1"}, Format: i + 1, Data: []byte(`{"text":"né 😀 '\u0000"}`),
			Index: store.Index{Due: "d", Queue: "q", Batch: "007", Tally: "t", Unsent: "u"},
		}
		if slices.Contains(store.Expiring(), kind) {
			full.Expires = time.Date(2999, 1, 2, 3, 4, 5, 6000, time.FixedZone("east", 3600))
		}
		saved := s.save(store.Write{Record: full})[0]
		s.wantStored(saved)

		bare := store.Record{Key: full.Key, Version: saved.Version, Format: 1, Data: []byte("{}")}
		s.wantStored(s.save(store.Write{Record: bare})...)
	}
}

func getAnswersEveryKeyInOrder(s subject) {
	saved := s.save(put("a", 0, "1"), put("b", 0, "2"))
	s.wantStored(saved[1], store.Record{Key: key("absent")}, saved[0], saved[1])
}

func callersShareNoMemory(s subject) {
	w := put("a", 0, "1")
	s.commit(w)
	w.Data[0] = '2'
	s.get(w.Key)[0].Data[0] = '3'
	equal(s, "1", string(s.get(w.Key)[0].Data))
}

func emptyCallsDoNothing(s subject) {
	equal(s, nil, s.get())
	equal(s, nil, s.commit())
	equal(s, []store.Version{0}, s.commit(remove("absent", 0)))
}

func cancelledCallsFail(s subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, get := s.store.Get(ctx, key("a"))
	_, list := s.store.List(ctx, store.Query{Range: due("", "z"), Limit: 1})
	_, count := s.store.Count(ctx, due("", "z"))
	_, commit := s.store.Commit(ctx, put("a", 0, "1"))
	if slices.Contains([]error{get, list, count, commit}, nil) || errors.Is(commit, store.ErrConflict) {
		s.Errorf("Get: %v; List: %v; Count: %v; Commit: %v", get, list, count, commit)
	}
}

func oneStaleVersionStopsTheCommit(s subject) {
	old := s.commit(put("changed", 0, "1"), put("gone", 0, "1"))
	kept := s.save(put("changed", old[0], "2"), put("edited", 0, "1"), put("deleted", 0, "1"))
	s.commit(remove("gone", old[1]))
	for name, stale := range map[string]store.Write{
		"creating what exists":     put("changed", 0, "3"),
		"replacing what changed":   put("changed", old[0], "3"),
		"replacing what is gone":   put("gone", old[1], "3"),
		"deleting what changed":    remove("changed", old[0]),
		"deleting what is gone":    remove("gone", old[1]),
		"deleting what was absent": remove("changed", 0),
	} {
		_, err := s.store.Commit(s.Context(), put("new", 0, "1"), put("edited", kept[1].Version, "2"), stale,
			remove("deleted", kept[2].Version))
		s.wantError(name, err, store.ErrConflict)
		s.wantStored(kept[0], kept[1], kept[2], store.Record{Key: key("new")}, store.Record{Key: key("gone")})
	}
}

func versionsNeverReturn(s subject) {
	seen := []store.Version{0}
	for range 3 {
		created := s.commit(put("a", 0, "1"))[0]
		for _, earlier := range seen {
			_, err := s.store.Commit(s.Context(), put("a", earlier, "2"))
			s.wantError("writing at a version from before the delete", err, store.ErrConflict)
		}
		changed := s.commit(put("a", created, "2"))[0]
		seen = append(seen, created, changed)
		equal(s, []store.Version{0}, s.commit(remove("a", changed)))
	}
	if len(slices.Compact(slices.Sorted(slices.Values(seen)))) != len(seen) {
		s.Errorf("a version was used twice: %v", seen)
	}
}

func concurrentWritersLoseNoUpdate(s subject) {
	const writers, each = 6, 4
	var group errgroup.Group
	for range writers {
		group.Go(func() error { return Increment(s.Context(), s.store, each) })
	}
	if err := group.Wait(); err != nil {
		s.Fatal(err)
	}
	for _, record := range s.get(Counter, twin) {
		equal(s, strconv.Itoa(writers*each), string(record.Data))
	}
}

// Counter is the record that Increment counts in.
var Counter = key("counter")

var twin = key("twin")

// Increment adds one to Counter, so many times, and copies it to a twin in the same commit.
// It does not compare the two: one Get need not read all its records at the same instant.
func Increment(ctx context.Context, s store.Store, times int) error {
	for times > 0 {
		pair, err := s.Get(ctx, Counter, twin)
		if err != nil {
			return err
		}
		count, _ := strconv.Atoi(string(pair[0].Data)) // Absent is zero.
		next := strconv.Itoa(count + 1)
		if _, err := s.Commit(ctx, put(Counter.ID, pair[0].Version, next), put(twin.ID, pair[1].Version, next)); err == nil {
			times--
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// bulk returns writes of the given size, which are due at the prefix and in order.
func bulk(prefix string, count, size int) []store.Write {
	writes := make([]store.Write, count)
	for i := range writes {
		writes[i] = put(fmt.Sprintf("%s-%03d", prefix, i), 0, strings.Repeat(strconv.Itoa(1+i%9), size))
		writes[i].Index.Due = prefix
	}
	return writes
}

func manyWritesCommitTogether(s subject) { s.wantReadBack(s.save(bulk("many", 500, 10)...)) }

func largeRecordsReadBack(s subject, commitBytes int) {
	var saved []store.Record
	for writes := range slices.Chunk(Largest(), commitBytes/store.MaxRecordBytes) {
		saved = append(saved, s.save(writes...)...)
	}
	s.wantReadBack(saved)
}

// Largest returns as many of the largest records as one commit may hold.
func Largest() []store.Write {
	return bulk("large", store.MaxCommitBytes/store.MaxRecordBytes, store.MaxRecordBytes)
}

func (s subject) wantReadBack(saved []store.Record) {
	s.Helper()
	s.wantStored(saved...)
	equal(s, saved, s.list(store.Query{Range: due("", "z"), Limit: 1000}))
}

func badCommitsAreRefusedWhole(s subject) {
	for name, writes := range map[string][]store.Write{
		"a record too large":    bulk("a", 1, store.MaxRecordBytes+1),
		"a commit too large":    bulk("a", 16, store.MaxCommitBytes/16),
		"a record twice":        {put("a", 0, "1"), remove("a", 0)},
		"an empty ID":           {put("", 0, "1")},
		"a path as ID":          {put("a/b/c", 0, "1")},
		"a reserved ID":         {put("__a__", 0, "1")},
		"an unknown kind":       {{Record: store.Record{Key: store.Key{Kind: "other", ID: "a"}}}},
		"data that is not text": {put("a", 0, "\xff")},
		"an expiry with no TTL": {{Record: store.Record{
			Key: store.Key{Kind: store.Shared, ID: "a"}, Expires: time.Unix(4e9, 0),
		}}},
		"a value too long": {dueAt("a", strings.Repeat("x", 1501))},
	} {
		_, err := s.store.Commit(s.Context(), append(writes, put("good", 0, "1"))...)
		s.wantError(name, err, store.ErrInvalid)
	}
	s.wantStored(store.Record{Key: key("good")})
}
