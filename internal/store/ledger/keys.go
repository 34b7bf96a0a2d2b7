package ledger

import (
	"context"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// These bound a list of keys, so that it fits in one record.
const (
	MaxKeys     = 10_000
	maxKeyBytes = 700 << 10
)

// Keys names some rows of a table, as package compare does. It is personal data, and expires as a request does.
type Keys struct {
	IDs [][]byte `json:"ids"`
	// More is true if some did not fit.
	More  bool           `json:"more,omitzero"`
	Extra backfill.Extra `json:",embed"`

	bytes  int
	stored store.Record
}

// Add keeps a key if there is room.
func (k *Keys) Add(id []byte) {
	k.bytes += len(id) + len(`"==",`)
	if len(k.IDs) == MaxKeys || k.bytes > maxKeyBytes {
		k.More = true
		return
	}
	k.IDs = append(k.IDs, id)
}

// Emptied returns an empty list that will replace this one in the store, and keep its expiry.
func (k *Keys) Emptied() *Keys { return &Keys{stored: k.stored} }

// WrongKeys names the record of the rows that a comparison has left wrong.
func WrongKeys(comparison string) store.Key {
	return store.Key{Kind: store.Saved, ID: comparison + "-wrong"}
}

// UnhealedKeys names the record of a table's rows that a repair has not healed.
func UnhealedKeys(n Name) store.Key {
	return store.Key{Kind: store.Saved, ID: "unhealed-" + backfill.Hash(n.Stream, n.Table)}
}

// NewKeys returns empty keys for a record that does not exist.
func NewKeys(key store.Key) *Keys { return &Keys{stored: store.Record{Key: key}} }

// ReadKeys returns empty keys if there are none, or they have expired.
func ReadKeys(ctx context.Context, s store.Store, key store.Key, now time.Time) (*Keys, error) {
	k := &Keys{}
	err := get(ctx, s, []store.Key{key}, func(_ int, stored store.Record) error {
		k.stored = store.Record{Key: key, Version: stored.Version}
		if !now.Before(stored.Expires) {
			return nil
		}
		k.stored.Expires, k.stored.Data = stored.Expires, stored.Data
		return records.Decode(stored, k)
	})
	return k, err
}

// Keep stores keys along with the change. Keys that were stored before keep their expiry.
func (tx *Tx) Keep(k *Keys, expires time.Time) error {
	r, err := records.Encode(k.stored.Key, k)
	r.Version, r.Expires = k.stored.Version, k.stored.Expires
	if r.Expires.IsZero() {
		r.Expires = expires
	}
	switch isEmpty := len(k.IDs) == 0; {
	case isEmpty && r.Version == 0, string(r.Data) == string(k.stored.Data):
	default:
		tx.writes = append(tx.writes, store.Write{Record: r, Delete: isEmpty})
	}
	return err
}
