package sqlitestore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/backfiller/backfiller/internal/store"
)

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	if err := store.CheckWrites(writes); err != nil || len(writes) == 0 {
		return nil, err
	}
	version, err := s.commit(ctx, writes)
	if err != nil {
		return nil, fmt.Errorf("writing records: %w", err)
	}
	versions := make([]store.Version, len(writes))
	for i, w := range writes {
		if !w.Delete {
			versions[i] = version
		}
	}
	return versions, nil
}

// commit takes its version from one counter for the whole file, so that deletes cannot rewind it.
func (s *Store) commit(ctx context.Context, writes []store.Write) (store.Version, error) {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer rollBack(tx)
	var version store.Version
	if err := tx.QueryRowContext(ctx,
		"UPDATE latest SET version = version + 1 RETURNING version").Scan(&version); err != nil {
		return 0, err
	}
	for _, w := range writes {
		if err := checkVersion(ctx, tx, w); err != nil {
			return 0, err
		}
		if err := apply(ctx, tx, w, version); err != nil {
			return 0, err
		}
	}
	return version, tx.Commit()
}

func checkVersion(ctx context.Context, tx *sql.Tx, w store.Write) error {
	const query = "SELECT ifnull(max(version), 0) FROM records WHERE kind = ? AND id = ?"
	var current store.Version
	err := tx.QueryRowContext(ctx, query, w.Key.Kind, w.Key.ID).Scan(&current)
	if err == nil && current != w.Version {
		return store.ErrConflict
	}
	return err
}

var replaceRecord = "REPLACE INTO records (kind, id, version, format, expires, data" + eachField(", %s") +
	") VALUES (?, ?, ?, ?, ?, ?" + eachField(", nullif(?, '')") + ")"

func apply(ctx context.Context, tx *sql.Tx, w store.Write, version store.Version) error {
	if w.Delete {
		_, err := tx.ExecContext(ctx, "DELETE FROM records WHERE kind = ? AND id = ?", w.Key.Kind, w.Key.ID)
		return err
	}
	expires := sql.NullInt64{Int64: w.Expires.UnixMicro(), Valid: !w.Expires.IsZero()}
	values := []any{w.Key.Kind, w.Key.ID, version, w.Format, expires, string(w.Data)}
	for _, field := range store.Fields() {
		values = append(values, w.Index.Value(field))
	}
	_, err := tx.ExecContext(ctx, replaceRecord, values...)
	return err
}

// Sweep deletes the records that expired before now, as Firestore's TTL policy does.
func (s *Store) Sweep(ctx context.Context, now time.Time) error {
	if _, err := s.writer.ExecContext(ctx, "DELETE FROM records WHERE expires < ?", now.UnixMicro()); err != nil {
		return fmt.Errorf("deleting expired records: %w", err)
	}
	return nil
}

// rollBack ends a transaction, unless it was committed.
func rollBack(tx *sql.Tx) { _ = tx.Rollback() }
