package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Every driver makes these checks, so that what works locally also works on Firestore.

// ErrInvalid means that a call broke a rule of the store, and nothing was read or written.
var ErrInvalid = errors.New("the store refused the call")

// maxNameBytes is the most that Firestore keeps of an ID or an indexed value.
const maxNameBytes = 1500

// Kinds lists every kind of record.
func Kinds() []Kind {
	return []Kind{Requests, Chunks, Rows, Tables, Chores, Shared, Sources, Lookups, Audit, Comparisons, Saved}
}

// Fields lists every member of Index.
func Fields() []Field {
	return append([]Field{
		Due, Queue, Batch, Tally, Unsent, Changed, ByState, ByOutcome, ByTable, ByName, ByBatch, ByResult, ByUrgency,
	}, ByLabel[:]...)
}

// Compare orders positions as List does.
func (c Cursor) Compare(other Cursor) int {
	return cmp.Or(strings.Compare(c.Value, other.Value), strings.Compare(c.ID, other.ID))
}

// Start returns the position that the page's records all come after.
func (q Query) Start() Cursor {
	if q.After.Value < q.From {
		return Cursor{Value: q.From}
	}
	return q.After
}

// Check refuses a range that the deployed database could not search.
func (r Range) Check() error {
	if !slices.Contains(Scans(), r.Scan) {
		return invalid("%s has no index on %q", r.Kind, r.Field)
	}
	if !indexable(r.From) || !indexable(r.To) {
		return invalid("a bound on %s is too long or is not UTF-8", r.Field)
	}
	return nil
}

// Check refuses a query with a bad range, cursor or limit.
func (q Query) Check() error {
	if q.Limit <= 0 {
		return invalid("the limit is %d, and must be positive", q.Limit)
	}
	if !utf8.ValidString(q.After.Value) || q.After.ID != "" && !validID(q.After.ID) {
		return invalid("the cursor is no record's position")
	}
	if q.Range == All(q.Kind) && slices.Contains(Kinds(), q.Kind) {
		return nil
	}
	return q.Range.Check()
}

// CheckKeys refuses a key that cannot name a record.
func CheckKeys(keys ...Key) error {
	for _, key := range keys {
		if !slices.Contains(Kinds(), key.Kind) || !validID(key.ID) {
			return invalid("%q in %q cannot name a record", key.ID, key.Kind)
		}
	}
	return nil
}

// CheckWrites refuses a commit that is too large, or writes a record badly or twice.
func CheckWrites(writes []Write) error {
	size, seen := 0, make(map[Key]bool, len(writes))
	for _, w := range writes {
		if err := w.check(); err != nil {
			return err
		}
		if seen[w.Key] {
			return invalid("%v is written twice", w.Key)
		}
		seen[w.Key] = true
		if !w.Delete {
			size += len(w.Data)
		}
	}
	if size > MaxCommitBytes {
		return invalid("the commit has %d bytes, and may have %d", size, MaxCommitBytes)
	}
	return nil
}

func (w Write) check() error {
	if err := CheckKeys(w.Key); err != nil || w.Delete {
		return err
	}
	if len(w.Data) > MaxRecordBytes {
		return invalid("%v has %d bytes, and may have %d", w.Key, len(w.Data), MaxRecordBytes)
	}
	if !utf8.Valid(w.Data) {
		return invalid("the data of %v is not UTF-8", w.Key)
	}
	if !w.Expires.IsZero() && !slices.Contains(Expiring(), w.Key.Kind) {
		return invalid("%v has an expiry, but its kind has no TTL policy", w.Key)
	}
	for _, field := range Fields() {
		if !indexable(w.Index.Value(field)) {
			return invalid("the %s of %v is too long or is not UTF-8", field, w.Key)
		}
	}
	return nil
}

// validID allows all that Firestore does, so that a stray document can be paged past or deleted.
func validID(id string) bool {
	reserved := id == "." || id == ".." || len(id) >= 4 && strings.HasPrefix(id, "__") && strings.HasSuffix(id, "__")
	return id != "" && indexable(id) && !reserved && !strings.Contains(id, "/")
}

func indexable(value string) bool { return len(value) <= maxNameBytes && utf8.ValidString(value) }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
