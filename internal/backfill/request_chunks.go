package backfill

import (
	"slices"
	"sort"
	"strconv"
)

const chunkBytes = 256 << 10

// ChunkRef names the chunk whose texts begin at position First of some list.
type ChunkRef struct {
	Key   string `json:"key"`
	First int    `json:"first"`
}

func keysOf(refs []ChunkRef) (keys []string) {
	for _, ref := range refs {
		keys = append(keys, ref.Key)
	}
	return keys
}

// storeTexts cuts a list into chunks, under keys that are made from a name. It reports false, and
// stores none, if they do not fit in a commit.
func (d *decision) storeTexts(name string, texts []string) (refs []ChunkRef, ok bool) {
	var chunks [][]string
	size := chunkBytes
	for at, text := range texts {
		size += len(text)
		if size > chunkBytes {
			refs = append(refs, ChunkRef{Hash(name, strconv.Itoa(at)), at})
			chunks, size = append(chunks, nil), len(text)
		}
		chunks[len(chunks)-1] = append(chunks[len(chunks)-1], text)
	}
	if !d.PutChunks(keysOf(refs), chunks) {
		return nil, false
	}
	return refs, true
}

// loadChunks reports false if a chunk cannot be read.
func (d *decision) loadChunks(keys []string) (chunks [][]string, ok bool) {
	for _, key := range keys {
		chunk := d.Chunk(key)
		if len(chunk) == 0 {
			return nil, false
		}
		chunks = append(chunks, chunk)
	}
	return chunks, true
}

// loadTexts returns a whole list. It reports false if a chunk cannot be read.
func (d *decision) loadTexts(refs []ChunkRef) (texts []string, ok bool) {
	chunks, ok := d.loadChunks(keysOf(refs))
	return slices.Concat(chunks...), ok
}

// loadText returns one text of a list. It reports false if its chunk cannot be read.
func (d *decision) loadText(refs []ChunkRef, at int) (string, bool) {
	ref := refs[sort.Search(len(refs), func(i int) bool { return refs[i].First > at })-1]
	chunk := d.Chunk(ref.Key)
	if at-ref.First >= len(chunk) {
		return "", false
	}
	return chunk[at-ref.First], true
}

// filterChunkKeys returns the keys of the chunks that hold the request's filter.
func (r *Request) filterChunkKeys() (keys []string) {
	for _, s := range r.selections() {
		keys = append(keys, s.Chunks...)
	}
	return append(keys, keysOf(r.Work.Chunks)...)
}

// chunkKeys returns the keys of all the request's chunks.
func (r *Request) chunkKeys() []string {
	if r.Fanout != nil {
		return append(r.filterChunkKeys(), keysOf(r.Fanout.Names)...)
	}
	return r.filterChunkKeys()
}

func (d *decision) dropChunks(r *Request) {
	d.DropChunks(r.chunkKeys())
	r.Selection, r.VerifyRows, r.Work.Chunks = nil, nil, nil
	if r.Fanout != nil {
		r.Fanout.Names = nil
	}
}

// chunksMemory is about what it takes to read some chunks, and to write them again. It is more than
// a task may use without setting it aside, which also gives each request's chunks a commit of their own.
func chunksMemory(chunks int) int64 { return smallMemory + 3*chunkBytes*int64(chunks) }
