package records

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

// Format is the number that this release writes into a record: the oldest format whose reader can
// safely change it. Readers keep the fields that they do not know, so a new field needs no new number.
// A record needs one only if an older release would do harm by ignoring what is new in it.
const Format = 2

// record is a pointer to one of package backfill's records, or to a chunk.
type record any

// encoding makes equal values into equal bytes, which is how a change is found.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), durations)

var durations = jsonv1.FormatDurationAsNano(true)

// seal wraps a record's JSON with its checksum. So a record that reads is one that a decision
// wrote, and the next decision need not distrust each field.
func seal(body []byte) []byte {
	return slices.Concat(sealOf(body), body, []byte("}"))
}

// sealOf returns what comes before the JSON. Its length is always the same.
func sealOf(body []byte) []byte {
	return fmt.Appendf(make([]byte, 0, sealBytes), `{"crc":"%08x","record":`, crc32.ChecksumIEEE(body))
}

const sealBytes = len(`{"crc":"12345678","record":`)

func unseal(data []byte) (body []byte, ok bool) {
	body, ok = bytes.CutSuffix(data[min(len(data), sealBytes):], []byte("}"))
	return body, ok && bytes.HasPrefix(data, sealOf(body))
}

// decode fills a zero value from a stored record, and leaves it zero for an absent one.
func decode(stored store.Record, value record) error {
	if stored.Version == 0 {
		return nil
	}
	body, ok := unseal(stored.Data)
	switch {
	case stored.Format > Format:
		return fmt.Errorf("%w: it has format %d, and this release reads up to %d; deploy the newer release",
			backfill.ErrUnreadable, stored.Format, Format)
	case stored.Format < 1 || !ok:
		return fmt.Errorf("%w: it is damaged or was edited; restore or delete it", backfill.ErrUnreadable)
	case json.Unmarshal(body, value, durations) != nil: // The error could quote a filter.
		return fmt.Errorf("%w: it is not of its kind; restore or delete it", backfill.ErrUnreadable)
	case stored.Format == 1:
		fromFormat1(value)
	case !inKnownPhase(value):
		return fmt.Errorf("%w: it is in a phase that this release does not know; deploy the newer release",
			backfill.ErrUnreadable)
	}
	return nil
}

// Value is a pointer to a record that another package keeps.
type Value = record

// Decode and Encode give such a record the same seal and format as this package's own.
func Decode(stored store.Record, value Value) error { return decode(stored, value) }

// Encode returns a record that has no version, index or expiry yet.
func Encode(key store.Key, value Value) (store.Record, error) {
	body, err := json.Marshal(value, encoding)
	if err != nil {
		return store.Record{}, fmt.Errorf("encoding %s/%s: %w", key.Kind, key.ID, err)
	}
	return store.Record{Key: key, Format: Format, Data: seal(body)}, nil
}

// inKnownPhase reports whether this release knows what the record is waiting for. So a later
// release can add a phase, and have only the records in that phase left to it.
func inKnownPhase(value record) bool {
	switch v := value.(type) {
	case *backfill.Request:
		return v.Phase.Known()
	case *backfill.Table:
		return v.Phase.Known()
	default:
		return true
	}
}

// valueOf returns an entry's value, or nil if it is unreadable.
func valueOf[T any](tx *Tx, e *entry) *T {
	if e == nil {
		return nil
	}
	if e.value == nil && e.unreadable == nil {
		value, key := new(T), e.stored.Key
		switch err := decode(e.stored, value); {
		case err == nil:
			e.value = value
			if e.stored.Format == 1 && key != PausesKey() && tx.cache != nil {
				tx.Pauses() // They must be converted before any other record. See takeOver.
			}
		case key.Kind == store.Lookups: // It holds nothing that cannot be asked again.
			e.value = new(T)
		default:
			e.unreadable = err
			tx.log.ErrorContext(tx.ctx, "skipping a stored record", "kind", "unreadable", "record",
				string(key.Kind)+"/"+key.ID, "error", err)
		}
	}
	value, _ := e.value.(*T)
	return value
}

// change returns the write that an entry needs, if it needs one. A record in an older format does, and so does one
// that an older release has indexed, so that each is upgraded when it is first used.
func (tx *Tx) change(e *entry) (write store.Write, changed bool) {
	write.Key, write.Version = e.stored.Key, e.stored.Version
	if e.deleted {
		write.Delete = true
		return write, write.Version != 0
	}
	if e.value == nil {
		return write, false
	}
	body, err := json.Marshal(e.value, encoding)
	if err != nil {
		tx.fail(fmt.Errorf("encoding %s/%s: %w", write.Key.Kind, write.Key.ID, err))
		return write, false
	}
	write.Format, write.Data = Format, seal(body)
	write.Index, write.Expires = indexOf(e.value)
	switch {
	case write.Version == 0:
		return write, string(body) != "{}" || write.Key == PausesKey() // See takeOver.
	case write.Key.Kind == store.Chunks:
		return write, false
	default:
		return write, e.stored.Format != Format || e.stored.Index != write.Index || !sameData(e, write.Data)
	}
}

// sameData reports whether a record still holds what was stored. Another release may have put the
// same fields in another order.
func sameData(e *entry, data []byte) bool {
	if len(data) != len(e.stored.Data) || bytes.Equal(data, e.stored.Data) {
		return len(data) == len(e.stored.Data)
	}
	before := reflect.New(reflect.TypeOf(e.value).Elem()).Interface()
	if decode(e.stored, before) != nil {
		return false
	}
	body, err := json.Marshal(before, encoding)
	return err == nil && bytes.Equal(seal(body), data)
}
