package client

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Attach fits a submission to what an earlier run stored under its IDs. If any of them stands for
// other work it returns a [NotDoneError], and nothing may be sent: half of a batch would run beside the
// remains of another. It returns the range whose bounds it took over from that run, if any.
func (c *Client) Attach(ctx context.Context, s *Submission) (kept *events.Range, err error) {
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	ids := slices.Concat(s.foreignIDs(), s.IDs())
	stored, err := c.Store.Details(ctx, ids)
	if err != nil {
		return nil, err
	}
	s.stored = stored
	kept, err = s.keepEarlierWindow()
	if err != nil {
		return nil, err
	}
	digests := map[string]string{}
	for _, r := range s.Requests {
		digests[r.Message.ID] = r.digest
	}
	for _, id := range ids {
		if d, held := s.Stored(id); held && d.Digest != digests[id] {
			return nil, c.taken(d)
		}
	}
	rerun := slices.ContainsFunc(s.IDs(), func(id string) bool { return stored[id].State != "" })
	if !s.ownBatch || rerun {
		return kept, nil
	}
	_, inUse, err := c.Store.Batch(ctx, s.Batch)
	if err == nil && !inUse {
		s.AnnounceSize()
	}
	return kept, err
}

func (c *Client) taken(d status.Detail) error {
	table := cmp.Or(strings.Join(d.Tables, ","), d.Table, d.Object)
	age := max(0, c.Store.Now().Sub(d.PublishedAt)).Round(time.Second)
	return notDone("the ID %q is taken by a request for another table or other rows, so nothing was sent. "+
		"Use a new ID. That request is for %s, and was sent %s ago", d.ID, table, age)
}

// Stored returns the request that Attach found under an ID. A rejected one does not hold its ID, since
// it gives way to another message.
func (s *Submission) Stored(id string) (d status.Detail, held bool) {
	d = s.stored[id]
	return d, d.State != "" && d.State != events.StateRejected
}

// AnnounceSize gives a size to the batch that the submission makes, so that its end is an event. Only a
// first run may do so. A later one would wait for requests that have been counted already, or disagree.
// Attach calls it when it can, so it is for a submission whose ID has just been made up.
func (s *Submission) AnnounceSize() {
	var members []*events.Message
	for i := range s.Requests {
		if m := &s.Requests[i].Message; s.ownBatch && m.Batch == s.Batch {
			members = append(members, m)
		}
	}
	if slices.ContainsFunc(members, func(m *events.Message) bool { return m.BatchSize > 0 }) {
		return
	}
	for _, m := range members {
		m.BatchSize = len(members)
	}
}

// foreignIDs returns the IDs that exist only if the submission's ID was used for more or fewer requests.
func (s *Submission) foreignIDs() []string {
	n := len(s.Requests)
	switch s.Requests[n-1].Message.ID {
	case s.ID:
		return []string{memberID(s.ID, 1)}
	case memberID(s.ID, n):
		return []string{s.ID, memberID(s.ID, n+1)}
	default:
		return nil
	}
}
