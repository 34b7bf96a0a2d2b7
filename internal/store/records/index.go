package records

import (
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

// An index value is a path, such as "watch/2026-12-25T02:00:01.000000000Z". It begins with a group,
// and ends with the order within that group. So one field serves many lists, and no query needs a
// composite index.

// publishGrace gives whoever made an event the time to publish it, before a tick does.
const publishGrace = 2 * time.Second

// Names of groups. The others are lanes and hashes.
const (
	slotQueue  = string(backfill.LaneSlots)
	allSources = "source"
	busy, idle = "busy", "idle"
)

// indexOf returns what a record is found by, and when the store may delete it.
func indexOf(value record) (index store.Index, expires time.Time) {
	switch v := value.(type) {
	case *backfill.Request:
		index = requestIndex(v)
		if v.Finished() {
			expires = v.KeepUntil
		}
	case *backfill.Table:
		index.Due = dueIn(v.Lane(), v.Due)
		if v.Phase == backfill.Waiting {
			index.Queue = path(slotQueue, backfill.SourceKey(v.Target.Stream.Source), backfill.Hash(v.Target.Stream.Name),
				rank(v.Priority), stamp(v.Place()))
		}
	case *backfill.Source:
		index.Queue = path(allSources, idle, "")
		if len(v.Slots) > 0 {
			index.Queue = path(allSources, busy, "")
		}
	case *backfill.Batch:
		index.Due = dueIn(backfill.LaneControl, v.NextDue())
		if index.Due == "" {
			expires = v.KeepUntil
		}
	case *backfill.Receipt:
		index.Due = dueIn(backfill.LaneControl, publishAt(v.Unsent()))
		if index.Due == "" {
			expires = v.KeepUntil
		}
	case *backfill.Verifier:
		index.Due = dueIn(backfill.LaneVerify, v.Due)
		if index.Due == "" {
			expires = v.KeepUntil
		}
	case *backfill.Heartbeat:
		index.Due = dueIn(backfill.LaneControl, v.Upgrade.Due)
	case *backfill.Rows:
		expires = v.KeepUntil
	case *backfill.Lookup:
		expires = v.KeepUntil
	}
	return index, expires
}

func requestIndex(r *backfill.Request) store.Index {
	index := store.Index{Due: dueIn(r.Due()), Unsent: dueIn(backfill.LanePublish, publishAt(r.Outbox.Unsent()))}
	if key := r.QueueKey(); key != "" {
		priority, since := r.QueuePlace()
		index.Queue = path(key, rank(priority), stamp(since))
	}
	if r.Batch != "" {
		index.Batch = path(backfill.Hash(r.Batch), "")
	}
	if r.Phase != backfill.Absent {
		indexHistory(&index, r)
	}
	return index
}

func publishAt(unsent []backfill.Event) time.Time {
	if len(unsent) == 0 {
		return time.Time{}
	}
	return unsent[0].Time.Add(publishGrace)
}

func dueIn(lane backfill.Lane, t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return path(string(lane), stamp(t))
}

// dueAt returns the time in a due value. It is zero for format 1's, whose record is due at once.
func dueAt(value string) time.Time {
	_, text, _ := strings.Cut(value, "/")
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

// stamp writes a time so that text order is time order.
func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000000Z") }

func path(parts ...string) string { return strings.Join(parts, "/") }

// group returns the range of a group's members. "0" is the character after "/".
func group(kind store.Kind, field store.Field, name string) store.Range {
	return store.Range{Scan: store.Scan{Kind: kind, Field: field}, From: name + "/", To: name + "0"}
}

// rank writes a priority so that the highest comes first. Format 1 has a time in its place, whose
// first digit is that of a normal rank.
func rank(p backfill.Priority) string { return strconv.Itoa(2 - int(p)) }

// tally returns what the tally values of a batch's round begin with. The state follows.
func tally(batch string, round int) string {
	if round == 0 { // As in format 1.
		return backfill.Hash(batch) + "-"
	}
	return backfill.Hash(batch, strconv.Itoa(round)) + "-"
}
