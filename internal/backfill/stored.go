package backfill

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Extra holds the fields of a stored object that this release does not know. They are written back
// as they were read, so a later release can add a field while this one is still running.
type Extra map[string]json.RawMessage

// Hash makes a key or an ID from any texts. Its results are stored, so it must never change.
func Hash(texts ...string) string {
	all := make([]byte, 0, 256)
	for _, text := range texts {
		all = append(append(strconv.AppendInt(all, int64(len(text)), 10), ':'), text...)
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:16])
}

// KeyOf returns the key of a table's record.
func KeyOf(t datastream.Target) string { return Hash(t.Object) }

// The types below are the stored twins of types in package events. Keeping them apart lets the
// public types grow without changing what is stored.

// JobTimes are Datastream's times for a job.
type JobTimes struct {
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Progress counts a request's parts.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Scope is what a pause covers. The zero value covers everything.
type Scope struct {
	Source string `json:"source,omitzero"`
	Stream string `json:"stream,omitzero"`
	Table  string `json:"table,omitzero"`
	Object string `json:"object,omitzero"`
}

func publicErrors(details []datastream.ErrorDetail) (public []events.Error) {
	for _, detail := range details {
		public = append(public, events.Error{
			Reason: detail.Reason, Message: detail.Message, UUID: detail.UUID, Time: detail.Time,
		})
	}
	return public
}
