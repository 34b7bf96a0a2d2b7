package records

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
)

func TestADecisionOnAStaleCopyIsAConflict(t *testing.T) {
	for name, decide := range map[string]func(*Tx){
		"only used":                   func(tx *Tx) { tx.Table("a") },
		"used to change another":      func(tx *Tx) { tx.Table("b").Failures = tx.Table("a").Generation },
		"changed, and so is a second": func(tx *Tx) { tx.Table("a").Failures, tx.Table("b").Failures = 1, 1 },
	} {
		t.Run(name, func(t *testing.T) {
			db, cache := newDatabase(t), new(Cache)
			tx := db.beginWith(cache)
			tx.Table("a").Generation = 1
			db.must(tx.Commit())
			tx = db.begin() // Another instance.
			tx.Table("a").Generation = 2
			db.must(tx.Commit())

			tx = db.beginWith(cache)
			equal(t, "the cached generation", 1, tx.Table("a").Generation)
			decide(tx)
			if err := tx.Commit(); !errors.Is(err, store.ErrConflict) {
				t.Fatalf("got %v, want a conflict", err)
			}
			equal(t, "the other record's version", 0, db.stored(TableKey("b")).Version)

			tx = db.beginWith(cache)
			equal(t, "the generation at the second try", 2, tx.Table("a").Generation)
			decide(tx)
			db.must(tx.Commit())
		})
	}
}

func TestADecisionOnACurrentCopyCommits(t *testing.T) {
	db, cache := newDatabase(t), new(Cache)
	tx := db.beginWith(cache)
	tx.Table("a").Generation = 7
	db.must(tx.Commit())
	tx = db.beginWith(cache)
	tx.Table("b").Failures = tx.Table("a").Generation
	db.must(tx.Commit())
	equal(t, "the other record", 7, db.begin().Table("b").Failures)
}

func TestSlotQueueHasTheHeadOfEveryStream(t *testing.T) {
	db := newDatabase(t)
	sizes := map[string][]int{"first": {1, 5, 2, 3, 1, 7, 4}, "second": {3, 1}}
	tx := db.begin()
	for source, streams := range sizes {
		for stream, tables := range streams {
			for i := range tables {
				target := datastream.Target{
					Stream: datastream.Stream{Name: fmt.Sprint(source, stream), Source: source},
					Object: fmt.Sprint(source, stream, "/", i),
				}
				*tx.Table(backfill.KeyOf(target)) = backfill.Table{
					Target: target, Phase: backfill.Waiting, WaitingSince: noon.Add(time.Duration(i) * time.Second),
				}
			}
		}
	}
	db.must(tx.Commit())
	for key, sources := range map[string][]string{backfill.SourceKey("first"): {"first"}, "": {"first", "second"},
		backfill.SourceKey("third"): nil} {
		for perStream := 1; perStream <= 8; perStream++ {
			want, got := map[string][]string{}, map[string][]string{}
			for _, source := range sources {
				for stream, tables := range sizes[source] {
					name := fmt.Sprint(source, stream)
					for i := range min(tables, perStream) {
						want[name] = append(want[name], fmt.Sprint(name, "/", i))
					}
				}
			}
			for _, table := range db.begin().SlotQueue(key, perStream) {
				got[table.Target.Stream.Name] = append(got[table.Target.Stream.Name], table.Target.Object)
			}
			equal(t, fmt.Sprint(perStream, " of each stream of ", sources), want, got)
		}
	}
}
