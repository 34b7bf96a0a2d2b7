package ledger

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// Saved finds the pieces of a comparison in progress. They hold rows' keys. Each save has pieces of its own, so one
// that is cut short leaves the last whole.
type Saved struct {
	ID string `json:"id"`
	// Versions has one for each piece, with which it can be deleted unread.
	Versions []store.Version `json:"versions"`
}

// ErrSavedGone is wrapped by the error of loading what has expired or been deleted.
var ErrSavedGone = errors.New("the saved comparison is gone")

const (
	// In base64, a piece fits in a record and piecesAtOnce fit in a commit.
	pieceBytes   = 700 << 10
	piecesAtOnce = 8
	maxPieces    = 2000
	// KeepSaved is how long a comparison can rest and still go on.
	KeepSaved = 30 * 24 * time.Hour
)

type piece struct {
	Bytes []byte `json:"bytes"`
}

func (s Saved) key(i int) store.Key {
	return store.Key{Kind: store.Saved, ID: fmt.Sprint(s.ID, "-", i)}
}

// Saver saves comparisons, one at a time.
type Saver struct {
	Store store.Store
	// compressor is kept, since making one takes longer than most saves.
	compressor *flate.Writer
}

// Save stores what write writes, under an ID that nothing has had.
func (s *Saver) Save(ctx context.Context, id string, now time.Time, write func(io.Writer) error) (Saved, error) {
	w := &pieceWriter{ctx: ctx, store: s.Store, saved: Saved{ID: id}, expires: now.Add(KeepSaved)}
	if s.compressor == nil {
		s.compressor, _ = flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	}
	s.compressor.Reset(w)
	if err := errors.Join(write(s.compressor), s.compressor.Close(), w.flush()); err != nil {
		return Saved{}, fmt.Errorf("saving a comparison: %w", err)
	}
	return w.saved, nil
}

type pieceWriter struct {
	ctx     context.Context
	store   store.Store
	saved   Saved
	expires time.Time
	pending bytes.Buffer
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	w.pending.Write(data)
	if w.pending.Len() < (piecesAtOnce-1)*pieceBytes {
		return len(data), nil
	}
	return len(data), w.flush()
}

func (w *pieceWriter) flush() error {
	var writes []store.Write
	for w.pending.Len() > 0 {
		r, err := records.Encode(w.saved.key(len(w.saved.Versions)+len(writes)), &piece{w.pending.Next(pieceBytes)})
		if err != nil {
			return err
		}
		r.Expires = w.expires
		writes = append(writes, store.Write{Record: r})
	}
	if len(w.saved.Versions)+len(writes) > maxPieces {
		return errors.New("it has too many suspects to be stored")
	} else if len(writes) == 0 {
		return nil
	}
	versions, err := w.store.Commit(w.ctx, writes...)
	w.saved.Versions = append(w.saved.Versions, versions...)
	return err
}

// Load returns what was saved. It reads the pieces as they are needed.
func (s *Saver) Load(ctx context.Context, saved Saved) io.Reader {
	return flate.NewReader(&pieceReader{ctx: ctx, store: s.Store, saved: saved})
}

type pieceReader struct {
	ctx     context.Context
	store   store.Store
	saved   Saved
	next    int
	pending bytes.Buffer
}

func (r *pieceReader) Read(into []byte) (int, error) {
	var keys []store.Key
	for ; r.pending.Len() == 0 && r.next < len(r.saved.Versions) && len(keys) < piecesAtOnce; r.next++ {
		keys = append(keys, r.saved.key(r.next))
	}
	if len(keys) == 0 {
		return r.pending.Read(into)
	}
	err := get(r.ctx, r.store, keys, func(_ int, stored store.Record) error {
		var p piece
		if stored.Version == 0 || records.Decode(stored, &p) != nil {
			return ErrSavedGone
		}
		r.pending.Write(p.Bytes)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return r.pending.Read(into)
}

// Delete removes pieces that nothing refers to any more. If that fails, they expire.
func (s *Saver) Delete(ctx context.Context, saved Saved) {
	var writes []store.Write
	for i, version := range saved.Versions {
		writes = append(writes, store.Write{Record: store.Record{Key: saved.key(i), Version: version}, Delete: true})
	}
	if len(writes) > 0 {
		_, _ = s.Store.Commit(ctx, writes...)
	}
}
