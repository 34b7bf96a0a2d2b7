package records

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

// storedType is a type of record, with a way to read one and change it.
type storedType struct {
	reflect.Type
	key    store.Key
	change func(*Tx)
}

func storedAs[T any](key store.Key, change func(*T)) storedType {
	return storedType{reflect.TypeFor[T](), key, func(tx *Tx) {
		if value := get[T](tx, key); value != nil {
			change(value)
		}
	}}
}

// storedTypes leaves out chunks, which are never written a second time.
func storedTypes() []storedType {
	return []storedType{
		storedAs(RequestKey("a"), func(r *backfill.Request) { r.Setbacks++ }),
		storedAs(TableKey("a"), func(t *backfill.Table) { t.Failures++ }),
		storedAs(sourceKey("a"), func(s *backfill.Source) { s.Cap++ }),
		storedAs(PausesKey(), func(p *backfill.Pauses) { p.All = append(p.All, backfill.Pause{ID: "new"}) }),
		storedAs(QuotaKey(), func(q *backfill.Quota) { q.Drawn++ }),
		storedAs(HeartbeatKey(), func(h *backfill.Heartbeat) { h.At = h.At.Add(time.Hour) }),
		storedAs(ChoreKey("batch"), func(b *backfill.Batch) { b.CancelAfter += "z" }),
		storedAs(ChoreKey("verifier"), func(v *backfill.Verifier) { v.Failures++ }),
		storedAs(ChoreKey("receipt"), func(r *backfill.Receipt) { r.Sent = !r.Sent }),
		storedAs(store.Key{Kind: store.Rows, ID: "a"}, func(r *backfill.Rows) { r.Token += "z" }),
		storedAs(store.Key{Kind: store.Lookups, ID: "a"}, func(l *backfill.Lookup) { l.AskedAt = l.AskedAt.Add(time.Hour) }),
	}
}

const unknownField = `"later":{"big":12345678901234567890,"list":[1.50,null]}`

// fill sets every stored field, at every level, and gives each Extra an unknown field. It notes the
// structs that it meets.
func fill(v reflect.Value, met map[reflect.Type]bool) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = noon
	case *backfill.RequestPhase:
		*p = backfill.Queued
	case *backfill.TablePhase:
		*p = backfill.Watching
	case *backfill.Extra:
		_ = json.Unmarshal([]byte("{"+unknownField+"}"), p)
	default:
		fillByKind(v, met)
	}
}

func fillByKind(v reflect.Value, met map[reflect.Type]bool) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		met[v.Type()] = true
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, met)
			}
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), met)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8: // Raw JSON.
		v.SetBytes([]byte("{" + unknownField + "}"))
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), met)
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	}
}

// example returns the JSON of a record that has every field, and the structs in it.
func (s storedType) example(db database) (string, map[reflect.Type]bool) {
	value, met := reflect.New(s.Type), map[reflect.Type]bool{}
	fill(value.Elem(), met)
	body, err := json.Marshal(value.Interface(), encoding)
	db.must(err)
	return string(body), met
}

func TestUnknownFieldsSurviveAChange(t *testing.T) {
	for _, s := range storedTypes() {
		db := newDatabase(t)
		body, _ := s.example(db)
		db.put(s.key, Format, body)
		tx := db.begin()
		s.change(tx)
		db.must(tx.Commit())
		want := strings.Count(body, unknownField)
		equal(t, s.Name()+" had unknown fields, and was written", true, want > 0 && tx.Wrote())
		equal(t, "unknown fields in "+s.Name(), want, bytes.Count(db.stored(s.key).Data, []byte(unknownField)))
	}
}

func TestStoredStructsKeepUnknownFieldsAndAreNotPublic(t *testing.T) {
	// These are small values that are compared or converted as a whole. A later release must add
	// what it needs beside one of them, and not inside it.
	closed := []string{
		"Answer", "Asker", "CallError", "ChunkRef", "Column", "Config", "Count", "Denial", "ErrorDetail",
		"Inheritance", "Job", "JobTimes", "Metrics", "Progress", "Ref", "Scope",
		"Share", "Stream", "Table", "TableID", "Target", "Turns", "Upgrade",
	}
	without := map[string]bool{}
	for _, s := range storedTypes() {
		_, met := s.example(newDatabase(t))
		for typ := range met {
			if typ.PkgPath() == reflect.TypeFor[events.Event]().PkgPath() {
				t.Errorf("%s holds %s, so a change to that public type would change the format", s.Name(), typ)
			}
			if field, ok := typ.FieldByName("Extra"); !ok || field.Tag.Get("json") != ",embed" {
				without[typ.Name()] = true
			}
		}
	}
	equal(t, "the structs without Extra", closed, slices.Sorted(maps.Keys(without)))
}

func TestARecordWithItsFieldsInAnotherOrderIsNotRewritten(t *testing.T) {
	db := newDatabase(t)
	body := `{"target":{"stream":{"name":"s","source":"p"},"object":"o","table":"t"},"generation":3,"added":1,` +
		`"phase":"waiting"}`
	table, stored := new(backfill.Table), store.Record{
		Key: TableKey("a"), Version: 1, Format: Format, Data: seal([]byte(body)),
	}
	db.must(decode(stored, table))
	stored.Index, _ = indexOf(table)
	db.putRecord(stored)
	tx := db.begin()
	equal(t, "the generation", 3, tx.Table("a").Generation)
	db.must(tx.Commit())
	equal(t, "written after a read", false, tx.Wrote())

	tx = db.begin()
	tx.Table("a").Generation = 4 // The record stays as long as it was.
	db.must(tx.Commit())
	equal(t, "written after a change", true, tx.Wrote())
}

func TestANewerFormatIsNeverOverwritten(t *testing.T) {
	for _, s := range storedTypes() {
		db := newDatabase(t)
		body, _ := s.example(db)
		db.put(s.key, Format+1, body)
		tx := db.begin()
		s.change(tx)
		db.must(tx.Commit())
		if s.key.Kind == store.Lookups { // It only saves a call, and the newer release can make that again.
			equal(t, "the format of a look-up", Format, db.stored(s.key).Format)
			continue
		}
		equal(t, s.Name()+" was written", false, tx.Wrote())
		if err := tx.Why(s.key); !errors.Is(err, backfill.ErrUnreadable) ||
			!strings.Contains(err.Error(), "deploy the newer release") {
			t.Errorf("%s: got %v, want advice to deploy the newer release", s.Name(), err)
		}
	}
}

func TestAnUnknownPhaseIsUnreadable(t *testing.T) {
	db := newDatabase(t)
	db.put(RequestKey("a"), Format, `{"id":"a","phase":"later"}`)
	db.put(TableKey("a"), Format, `{"phase":"later"}`)
	tx := db.begin()
	equal(t, "the request", nil, tx.Request("a"))
	equal(t, "the table", nil, tx.Table("a"))
	for _, key := range []store.Key{RequestKey("a"), TableKey("a")} {
		if err := tx.Why(key); !errors.Is(err, backfill.ErrUnreadable) {
			t.Errorf("%s: got %v, want it to be unreadable", key.Kind, err)
		}
	}
}
