package records

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/backfiller/backfiller/internal/store"
)

const (
	// maxPackedBytes, in base64, leaves room in a commit for the request's own record.
	maxPackedBytes = (store.MaxCommitBytes - store.MaxRecordBytes) * 2 / 3
	// maxUnpacked is far above what a chunk holds, even with every byte escaped.
	maxUnpacked = 4 << 20
)

// chunk is the record of some texts. It never changes. A filter's terms repeat column names, so
// compressed they are about as large as the message, and all of them fit in one commit.
type chunk struct {
	Packed []byte `json:"packed,omitempty"`

	texts []string
}

func chunkKey(key string) store.Key { return store.Key{Kind: store.Chunks, ID: key} }

// Chunk implements backfill.Snapshot.
func (tx *Tx) Chunk(key string) []string {
	c := get[chunk](tx, chunkKey(key))
	if c == nil {
		return nil
	}
	if zipper, err := gzip.NewReader(bytes.NewReader(c.Packed)); err == nil && c.texts == nil {
		_ = json.NewDecoder(io.LimitReader(zipper, maxUnpacked)).Decode(&c.texts) // Then there are none.
	}
	return c.texts
}

// PutChunks implements backfill.Snapshot.
func (tx *Tx) PutChunks(keys []string, chunks [][]string) bool {
	all, size := make([]chunk, len(keys)), tx.packedBytes()
	zipper := gzip.NewWriter(nil)
	for i, texts := range chunks {
		var packed bytes.Buffer
		zipper.Reset(&packed)
		if err := errors.Join(json.NewEncoder(zipper).Encode(texts), zipper.Close()); err != nil {
			tx.fail(fmt.Errorf("compressing a request's filter: %w", err))
		}
		all[i].Packed = packed.Bytes()
		size += packed.Len()
		if size > maxPackedBytes {
			return false
		}
	}
	for i, key := range keys {
		tx.add(store.Record{Key: chunkKey(key)}).value = &all[i]
	}
	return true
}

// packedBytes returns the size of the chunks that the transaction is already going to write.
func (tx *Tx) packedBytes() (size int) {
	for _, e := range tx.order {
		if c, ok := e.value.(*chunk); ok && e.stored.Version == 0 && !e.deleted {
			size += len(c.Packed)
		}
	}
	return size
}

// DropChunks implements backfill.Snapshot. It leaves an unreadable one.
func (tx *Tx) DropChunks(keys []string) {
	for i, c := range getAll[chunk](tx, store.Chunks, keys) {
		if c != nil {
			tx.entries[chunkKey(keys[i])].deleted = true
		}
	}
}
