package client

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"

	"github.com/backfiller/backfiller/events"
)

// Send publishes every request, even one that is stored: that has its latest event published again.
// After an error some may have been published, and it is safe to send them all again.
func (c *Client) Send(ctx context.Context, s *Submission) (Tracked, error) {
	messages := make([]events.Message, len(s.Requests))
	for i, r := range s.Requests {
		messages[i] = r.Message
	}
	messageIDs, err := c.publish(ctx, c.RequestsTopic, messages...)
	if err != nil {
		return nil, err
	}
	sent := make(Tracked, len(messages))
	for i, r := range s.Requests {
		m := r.Message
		sent[i] = &Tracker{
			Request: events.Request{
				ID: m.ID, Digest: r.digest, Batch: m.Batch,
				Stream: m.Stream, Table: m.Table, Tables: m.Tables, RetryOf: m.RetryOf,
			},
			digest: r.digest, message: messageIDs[i], earlierMessage: s.stored[m.ID].MessageID,
		}
		if !r.Uncut() {
			sent[i].Progress.Total = r.Parts()
		}
	}
	return sent, nil
}

// command publishes messages that are no backfills, if the worker's reader accepts them all.
func (c *Client) command(ctx context.Context, topic string, messages ...events.Message) ([]string, error) {
	for _, m := range messages {
		if err := Check(m); err != nil {
			return nil, err
		}
	}
	ids, err := c.publish(ctx, topic, messages...)
	return ids, cmp.Or(context.Cause(ctx), err)
}

func (c *Client) publish(ctx context.Context, topic string, messages ...events.Message) ([]string, error) {
	encoded := make([][]byte, len(messages))
	for i, m := range messages {
		data, err := json.Marshal(m)
		if err != nil {
			return nil, err
		}
		encoded[i] = data
	}
	return c.Sender.Send(ctx, topic, encoded...)
}

// SendKeys holds no more keys than this in memory.
const (
	portionKeys  = 50_000
	portionBytes = 4 << 20
)

// Keys is a request for any number of one table's rows.
type Keys struct {
	// Message has all but the keys. Its ID must be new, or have been used for the very same keys.
	Message events.Message
	Columns []string
	Values  iter.Seq2[[]events.Value, error]
	// MaxFilterBytes is the deployment's setting, or zero for the default.
	MaxFilterBytes int
}

// SendKeys cuts keys into the requests ID/1, ID/2 and so on, in the message's batch, and publishes
// them. Beside an error it returns those that it had sent by then. If the worker would reject a key,
// the error is its *backfill.Refusal.
func (c *Client) SendKeys(ctx context.Context, k Keys) (sent Tracked, err error) {
	for values, err := range portions(k.Values) {
		if err != nil {
			return sent, err
		}
		m := k.Message
		m.ID = ""
		m.Keys = &events.Keys{Columns: k.Columns, Values: values}
		s := Submission{Now: c.Store.Now(), MaxFilterBytes: k.MaxFilterBytes}
		if err := s.Add(m); err != nil {
			return sent, err
		}
		for i := range s.Requests {
			cut := &s.Requests[i].Message
			cut.ID = memberID(k.Message.ID, len(sent)+i+1)
			if err := checkNames(*cut); err != nil {
				return sent, err
			}
		}
		portion, err := c.Send(ctx, &s)
		if err != nil {
			return sent, err
		}
		sent = append(sent, portion...)
	}
	return sent, nil
}

func portions(keys iter.Seq2[[]events.Value, error]) iter.Seq2[[][]events.Value, error] {
	return func(yield func([][]events.Value, error) bool) {
		var portion [][]events.Value
		size := 0
		for key, err := range keys {
			if err != nil {
				yield(nil, err)
				return
			}
			portion = append(portion, key)
			for _, value := range key {
				size += len(value.String())
			}
			if len(portion) < portionKeys && size < portionBytes {
				continue
			}
			if !yield(portion, nil) {
				return
			}
			portion = nil
			size = 0
		}
		if len(portion) > 0 {
			yield(portion, nil)
		}
	}
}
