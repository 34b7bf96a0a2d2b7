package gcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"google.golang.org/api/option"
)

// Each Send has one window of messages in flight, and gives each window this long.
const (
	windowMessages = 200
	windowBytes    = 8 << 20
	windowTimeout  = 30 * time.Second
)

// Sender publishes messages for the command line. It may be used from any goroutine.
type Sender struct {
	client *pubsub.Client

	mu         sync.Mutex
	publishers map[string]*pubsub.Publisher
}

// NewSender makes a sender. The context must outlive it.
func NewSender(ctx context.Context, opts ...option.ClientOption) (*Sender, error) {
	client, err := newPubSub(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Sender{client: client, publishers: map[string]*pubsub.Publisher{}}, nil
}

// Close closes the connection.
func (s *Sender) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, publisher := range s.publishers {
		go publisher.Stop() // It waits for what is in flight, which a caller that has given up must not.
	}
	return s.client.Close()
}

func (s *Sender) publisher(topic string) *pubsub.Publisher {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.publishers[topic] == nil {
		s.publishers[topic] = s.client.Publisher(topic)
		s.publishers[topic].PublishSettings.Timeout = windowTimeout
	}
	return s.publishers[topic]
}

// Send publishes messages to a topic, given by its full name, and returns their message IDs.
// It stops at the first failure, by when some of the messages may have been published.
func (s *Sender) Send(ctx context.Context, topic string, messages ...[]byte) ([]string, error) {
	if err := checkTopic(topic); err != nil {
		return nil, err
	}
	publisher := s.publisher(topic)
	ids := make([]string, len(messages))
	for sent := 0; sent < len(messages); {
		next := window(messages[sent:])
		if err := sendWindow(ctx, publisher, next, ids[sent:]); err != nil {
			return nil, fmt.Errorf("publishing to %s, with %d of %d messages confirmed: %w", topic, sent, len(messages), err)
		}
		sent += len(next)
	}
	return ids, nil
}

// window returns the first messages that may be in flight together: at least one.
func window(messages [][]byte) [][]byte {
	size := 0
	for i, m := range messages {
		size += len(m)
		if i == windowMessages || i > 0 && size > windowBytes {
			return messages[:i]
		}
	}
	return messages
}

func sendWindow(ctx context.Context, publisher *pubsub.Publisher, messages [][]byte, ids []string) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, windowTimeout)
	defer cancel()
	results := make([]*pubsub.PublishResult, len(messages))
	for i, data := range messages {
		results[i] = publisher.Publish(ctx, &pubsub.Message{Data: data})
	}
	for i, result := range results {
		ids[i], err = result.Get(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}
