package storetest

import (
	"slices"

	"github.com/backfiller/backfiller/internal/store"
)

func due(from, to string) store.Range {
	return store.Range{Scan: store.Scan{Kind: store.Requests, Field: store.Due}, From: from, To: to}
}

func dueAt(id, value string) store.Write {
	w := put(id, 0, "1")
	w.Index.Due = value
	return w
}

func ids(records []store.Record) []string {
	found := make([]string, len(records))
	for i, record := range records {
		found[i] = record.Key.ID
	}
	return found
}

// wantRange checks List and Count together.
func (s subject) wantRange(r store.Range, want ...string) {
	s.Helper()
	equal(s, want, ids(s.list(store.Query{Range: r, Limit: 100})))
	if count, err := s.store.Count(s.Context(), r); err != nil || count != len(want) {
		s.Errorf("Count(%v) = %d, %v; want %d", r, count, err, len(want))
	}
}

func rangesAreHalfOpen(s subject) {
	s.commit(dueAt("none", ""), dueAt("ten", "10"), dueAt("nine", "9"), dueAt("upper", "B"), dueAt("lower", "b"),
		dueAt("longer", "b/1"), dueAt("last", "c"))
	s.wantRange(due("", "\x7f"), "ten", "nine", "upper", "lower", "longer", "last")
	s.wantRange(due("b", "c"), "lower", "longer")
	s.wantRange(due("b", "b\x00"), "lower")
	s.wantRange(due("b", "b"))
	s.wantRange(due("c", "b"))
	s.wantRange(due("", ""))
}

func pagesCoverEqualValuesOnce(s subject) {
	want := s.save(dueAt("z", "1"), dueAt("-", "2"), dueAt("10", "2"), dueAt("9", "2"), dueAt("B", "2"), dueAt("a", "2"),
		dueAt("a-", "2"), dueAt("0", "3"))
	s.commit(dueAt("beyond", "4"))
	for _, limit := range []int{1, 3, len(want)} {
		q := store.Query{Range: due("1", "4"), Limit: limit}
		for page := range slices.Chunk(want, limit) {
			equal(s, page, s.list(q))
			last := page[len(page)-1]
			q.After = store.Cursor{Value: last.Index.Due, ID: last.Key.ID}
		}
		equal(s, nil, s.list(q))
	}
}

func allRecordsAreListedByID(s subject) {
	want := s.save(dueAt("-", "2"), dueAt("10", ""), dueAt("9", "1"), dueAt("B", ""), dueAt("a", ""))
	other := put("0", 0, "1")
	other.Key.Kind = store.Tables
	s.commit(other)
	q := store.Query{Range: store.All(store.Requests), Limit: 2}
	for page := range slices.Chunk(want, q.Limit) {
		equal(s, page, s.list(q))
		q.After = page[len(page)-1].Position(store.ID)
	}
	equal(s, nil, s.list(q))
}

func cursorsNeedNoRecord(s subject) {
	s.commit(dueAt("a", "1"), dueAt("b", "2"), dueAt("d", "2"), dueAt("e", "3"), dueAt("f", "5"))
	for after, want := range map[store.Cursor][]string{
		{Value: "0", ID: "z"}: {"b", "d", "e"},
		{Value: "2", ID: "c"}: {"d", "e"},
		{Value: "3"}:          {"e"},
		{Value: "4", ID: "a"}: nil,
	} {
		equal(s, want, ids(s.list(store.Query{Range: due("2", "4"), After: after, Limit: 10})))
	}
}

func indexesFollowWrites(s subject) {
	versions := s.commit(dueAt("moved", "1"), dueAt("cleared", "2"), dueAt("deleted", "3"), dueAt("kept", "4"))
	moved := put("moved", versions[0], "2")
	moved.Index.Due = "5"
	deleted := remove("deleted", versions[2])
	deleted.Index.Due = "3" // Callers delete a record as they read it.
	s.commit(moved, put("cleared", versions[1], "2"), deleted)
	s.wantRange(due("", "9"), "kept", "moved")
}

func onlyListedScansWork(s subject) {
	for _, kind := range store.Kinds() {
		w := put("a", 0, "1")
		w.Key.Kind = kind
		for _, field := range store.Fields() {
			*w.Index.Member(field) = string(field)
		}
		s.commit(w)
	}
	for _, kind := range store.Kinds() {
		for _, field := range append(store.Fields(), "data") {
			r := store.Range{Scan: store.Scan{Kind: kind, Field: field}, From: string(field), To: string(field) + "z"}
			if slices.Contains(store.Scans(), r.Scan) {
				s.wantRange(r, "a")
			} else {
				s.wantRefused(r)
			}
		}
	}
}

func (s subject) wantRefused(r store.Range) {
	s.Helper()
	_, err := s.store.List(s.Context(), store.Query{Range: r, Limit: 1})
	s.wantError("List", err, store.ErrInvalid)
	_, err = s.store.Count(s.Context(), r)
	s.wantError("Count", err, store.ErrInvalid)
}

func badReadsAreRefused(s subject) {
	s.wantRefused(due("", "\xff"))
	_, err := s.store.List(s.Context(), store.Query{Range: due("", "z")})
	s.wantError("no limit", err, store.ErrInvalid)
	_, err = s.store.List(s.Context(), store.Query{
		Range: due("", "z"), After: store.Cursor{Value: "a", ID: "a/b"}, Limit: 1,
	})
	s.wantError("a path as cursor", err, store.ErrInvalid)
	_, err = s.store.Get(s.Context(), key("a/b/c"))
	s.wantError("a path as ID", err, store.ErrInvalid)
}
