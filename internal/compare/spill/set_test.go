package spill_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backfiller/backfiller/internal/compare/spill"
)

type record struct{ key, value string }

func read(t rapid.TB, s *spill.Set) (all []record) {
	c := s.Cursor()
	for c.Next() {
		all = append(all, record{string(c.Key()), string(c.Value())})
	}
	if err := c.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestRecordsComeBackInOrder(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	keys := rapid.StringMatching("(long prefix)?[\x00ab]{0,3}")
	rapid.Check(t, func(t *rapid.T) {
		// With the least memory, each record is a run, and there are too many for one merge.
		s := spill.New(rapid.SampledFrom([]int{1, 200, spill.DefaultMemory}).Draw(t, "memory"))
		var want []record
		for range 2 { // A set that has been read takes more.
			n := rapid.SampledFrom([]int{0, 1, 10, 200}).Draw(t, "records")
			for _, key := range rapid.SliceOfN(keys, n, n).Draw(t, "keys") {
				r := record{key, strings.Repeat(strconv.Itoa(len(want)), len(want)%3*40)}
				if err := s.Add([]byte(r.key), []byte(r.value)); err != nil {
					t.Fatal(err)
				}
				want = append(want, r)
			}
			slices.SortStableFunc(want, func(a, b record) int { return strings.Compare(a.key, b.key) })
			if got := read(t, s); !slices.Equal(got, want) || s.Len() != int64(len(want)) {
				t.Fatalf("got %d: %q, want %q", s.Len(), got, want)
			}
		}
		last := map[string]string{}
		for _, r := range want {
			last[r.key] = r.value
		}
		c := s.Cursor()
		for _, key := range slices.Sorted(slices.Values(rapid.SliceOfDistinct(keys, rapid.ID).Draw(t, "sought"))) {
			value, exists := last[key]
			if got := c.Find([]byte(key)); string(got) != value || exists != (got != nil) {
				t.Fatalf("found %q for %q, want %q, %v", got, key, value, exists)
			}
		}
		if err := c.Err(); err != nil {
			t.Fatal(err)
		}
		if named, _ := os.ReadDir(dir); len(named) > 0 {
			t.Fatalf("a kill would leave %v", named)
		}
		s.Clear()
	})
}

func TestAFileThatCannotBeWrittenIsAnError(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "gone"))
	s := spill.New(spill.DefaultMemory)
	if err := s.Add([]byte("key"), make([]byte, 1<<20)); err != nil {
		t.Fatal(err)
	}
	c := s.Cursor()
	if more, err := c.Next(), c.Err(); more || err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v, %v", more, err)
	}
}
