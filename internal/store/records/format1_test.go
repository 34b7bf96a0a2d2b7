package records

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
)

// moved1 says where format 2 keeps the fields that format 1 had under other names.
var moved1 = map[string]string{
	"Request.notBefore":  "Request.wakeAt",
	"Table.turn":         "Table.generation",
	"Table.search":       "Table.bisection",
	"Table.job.phase":    "Table.job.reported",
	"Batch.cancel.batch": "Batch.name",
	"Batch.cancel.upTo":  "Batch.cancelledAt",
	"Heartbeat.due":      "Heartbeat.at",
}

// spent1 lists format 1's fields that are not carried over as they are.
var spent1 = []string{
	// These become a phase, a flag or another time.
	"Request.stage", "Receipt.due", "Quota.grants.at",
	// These go to the sources' records.
	"Pauses.slots", "Pauses.sources",
	// These only told release 1 when to look again, and every converted record is looked at anew.
	"Request.auditAt", "Request.outbox.failures", "Pauses.releases", "Quota.grants.waiting",
	"Table.knocked", "Table.claimed", "Table.claimedAt", "Table.wait", "Table.holdUntil", "Table.setbacks",
}

func TestEveryRecordOfTheFormat1FixtureOpensWhole(t *testing.T) {
	db := newDatabase(t)
	text, err := os.ReadFile("../../../test/acceptance/testdata/format-1.json")
	db.must(err)
	var fixture struct {
		Records []struct {
			Key  store.Key
			Data string
		}
	}
	db.must(json.Unmarshal(text, &fixture))
	compared := 0
	for _, r := range fixture.Records {
		name, value := blank1(r.Key, r.Data)
		db.must(decode(store.Record{Key: r.Key, Version: 1, Format: 1, Data: []byte(r.Data)}, value))
		tx := db.begin()
		write, _ := tx.change(&entry{stored: store.Record{Key: r.Key}, value: value})
		after := db.leaves(name, write.Data)
		for path, want := range db.leaves(name, []byte(r.Data)) {
			if slices.ContainsFunc(spent1,
				func(field string) bool { return within(position.ReplaceAllString(path, ""), field) }) {
				continue
			}
			for from, to := range moved1 {
				if within(path, from) {
					path = to + strings.TrimPrefix(path, from)
				}
			}
			equal(t, r.Key.ID+": "+path, want, after[path])
			compared++
		}
	}
	equal(t, "the fixture has fields to compare", true, compared > 1000)
}

var position = regexp.MustCompile(`\.\d+`)

func within(path, field string) bool { return path == field || strings.HasPrefix(path, field+".") }

func blank1(key store.Key, data string) (name string, value record) {
	switch {
	case key.Kind == store.Requests:
		return "Request", new(backfill.Request)
	case key.Kind == store.Tables:
		return "Table", new(backfill.Table)
	case key.Kind == store.Rows:
		return "Rows", new(backfill.Rows)
	case key.Kind == store.Chunks:
		return "chunk", new(chunk)
	case key == PausesKey():
		return "Pauses", new(backfill.Pauses)
	case key == QuotaKey():
		return "Quota", new(backfill.Quota)
	case key == HeartbeatKey():
		return "Heartbeat", new(backfill.Heartbeat)
	case strings.Contains(data, `"cancel":{`):
		return "Batch", new(backfill.Batch)
	default:
		return "Receipt", new(backfill.Receipt)
	}
}

// leaves returns a record's values by their paths. It leaves out false, which is the same as absent.
func (db database) leaves(name string, data []byte) map[string]string {
	found := map[string]string{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		var text string
		switch {
		case json.Unmarshal(value, &object) == nil:
			for name, member := range object {
				walk(path+"."+name, member)
			}
		case json.Unmarshal(value, &list) == nil:
			for i, item := range list {
				walk(fmt.Sprint(path, ".", i), item)
			}
		case json.Unmarshal(value, &text) == nil:
			found[path] = text
		case string(value) != "false":
			found[path] = string(value)
		}
	}
	body, _ := unseal(data)
	walk(name, body)
	return found
}

const (
	source1 = "projects/p/locations/l/connectionProfiles/db"
	gate1   = `{"slots":[{"target":{"stream":{"name":"s","source":"` + source1 +
		`"},"object":"o","table":"t"},"since":"2026-03-01T12:00:00Z"}],` +
		`"pauses":[{"id":"upkeep","since":"2026-03-01T12:00:00Z","drained":false,"message":"m","sequence":1}],` +
		`"sources":["idle"],"releases":4}`
	running1 = `{"id":"a","stage":"running","since":"2026-03-01T12:00:00Z","publishedAt":"2026-03-01T12:00:00Z",` +
		`"olderCancel":"2026-03-01T11:00:00Z"}`
)

// Release 1 would end a job without the members that it cannot read, and they would run again.
func TestNoRecordIsConvertedWhileRelease1CanEndAJob(t *testing.T) {
	db := newDatabase(t)
	db.put(PausesKey(), 1, gate1)
	db.put(RequestKey("a"), 1, running1)
	tx := db.begin()
	tx.Request("a")
	if err := tx.Commit(); !errors.Is(err, store.ErrConflict) {
		t.Fatalf("got %v, want the decision to be made again", err)
	}
	equal(t, "the formats of the pauses and the request", []int{Format, 1}, []int{
		db.stored(PausesKey()).Format, db.stored(RequestKey("a")).Format,
	})

	tx = db.begin()
	tx.Request("a")
	db.must(tx.Commit())
	equal(t, "the request's format", Format, db.stored(RequestKey("a")).Format)
	equal(t, "pauses in force", 1, len(tx.Pauses().InForce()))
	slots := tx.Source(backfill.SourceKey(source1)).Slots
	equal(t, "the slots",
		[]backfill.Slot{{Target: datastream.Target{Stream: datastream.Stream{Name: "s", Source: source1}, Object: "o",
			Table: "t"}, Since: noon}}, slots)
	equal(t, "the names of a source without a job", []string{"idle"}, tx.Source(backfill.SourceKey("idle")).Names)
}

func TestReadingAloneConvertsNothing(t *testing.T) {
	db := newDatabase(t)
	db.put(PausesKey(), 1, gate1)
	db.put(RequestKey("a"), 1, running1)
	view := db.beginWith(nil)
	equal(t, "the phase", backfill.Running, view.Request("a").Phase)
	equal(t, "pauses in force", 1, len(view.Pauses().InForce()))
	equal(t, "the format of the pauses", 1, db.stored(PausesKey()).Format)
}

// Release 1 may have stored a cancel for the request, without being able to tell its table.
func TestARunningRequestInFormat1IsDueAtOnce(t *testing.T) {
	db := newDatabase(t)
	db.put(RequestKey("a"), 1, running1)
	r := db.beginWith(nil).Request("a")
	_, due := r.Due()
	equal(t, "when it is due", noon, due)
	equal(t, "the cancel from before it", noon.Add(-time.Hour), r.CancelledAt)
}
