package gcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"google.golang.org/api/option"

	"github.com/backfiller/backfiller/events"
)

const publishTimeout = 5 * time.Second

var topicName = regexp.MustCompile(`^projects/[^/]+/topics/[^/]+$`)

// Publisher sends events to the events topic, and ticks to the control topic.
type Publisher struct {
	client *pubsub.Client
	topic  *pubsub.Publisher
	source string
	// control is nil if there is no control topic.
	control *pubsub.Publisher
}

// NewPublisher makes a publisher for two topics, given by their full names. The control topic may be
// empty. The context must outlive the publisher.
func NewPublisher(ctx context.Context, topic, controlTopic string, opts ...option.ClientOption) (*Publisher, error) {
	if err := checkTopic(topic); err != nil {
		return nil, err
	}
	client, err := newPubSub(ctx, opts)
	if err != nil {
		return nil, err
	}
	p := &Publisher{client: client, topic: client.Publisher(topic), source: "//pubsub.googleapis.com/" + topic}
	p.topic.EnableMessageOrdering = true
	p.topic.PublishSettings.DelayThreshold = 0 // A delivery is waiting for its answer.
	p.topic.PublishSettings.Timeout = publishTimeout
	if controlTopic != "" {
		p.control = client.Publisher(controlTopic)
		p.control.PublishSettings = p.topic.PublishSettings
	}
	return p, nil
}

// SendTick publishes a tick that the worker asks for.
func (p *Publisher) SendTick(ctx context.Context, id string) error {
	if p.control == nil {
		return errors.New("publishing a tick: BACKFILLER_CONTROL_TOPIC is not set")
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	data, err := json.Marshal(events.Message{Action: events.ActionTick, ID: id})
	if err == nil {
		_, err = p.control.Publish(ctx, &pubsub.Message{Data: data}).Get(ctx)
	}
	if err != nil {
		return fmt.Errorf("publishing a tick to %s: %w", p.control, err)
	}
	return nil
}

// Close waits for the events in flight, and closes the connection.
func (p *Publisher) Close() error {
	p.topic.Stop()
	if p.control != nil {
		p.control.Stop()
	}
	return p.client.Close()
}

// Publish sends the events, in order for each subject, and returns one result for each. Once an
// event fails, so do the later ones of its subject. An event that failed may still be published.
func (p *Publisher) Publish(ctx context.Context, batch []events.Event) []error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	results, errs := p.send(ctx, batch)
	failed := map[string]error{}
	for i, e := range batch {
		if errs[i] == nil {
			_, errs[i] = results[i].Get(ctx)
		}
		if errs[i] != nil && failed[e.Subject()] == nil {
			failed[e.Subject()] = fmt.Errorf("publishing event %s to %s: %w", e.ID, p.topic, errs[i])
		}
		errs[i] = failed[e.Subject()]
	}
	// Only after every answer: resuming sooner would let a queued event overtake the failed one.
	for subject := range failed {
		p.topic.ResumePublish(subject)
	}
	return errs
}

// send hands the events to the client, and returns a result or an error for each.
func (p *Publisher) send(ctx context.Context, batch []events.Event) ([]*pubsub.PublishResult, []error) {
	results, errs := make([]*pubsub.PublishResult, len(batch)), make([]error, len(batch))
	blocked := map[string]error{}
	for i, e := range batch {
		subject := e.Subject()
		if _, seen := blocked[subject]; !seen {
			// An earlier publish may have failed, and paused the key, after its caller gave up.
			p.topic.ResumePublish(subject)
		}
		if blocked[subject] == nil {
			results[i], blocked[subject] = p.sendOne(ctx, e)
		}
		errs[i] = blocked[subject]
	}
	return results, errs
}

func (p *Publisher) sendOne(ctx context.Context, e events.Event) (*pubsub.PublishResult, error) {
	e.Source = p.source
	data, err := e.Data()
	if err != nil {
		return nil, err
	}
	return p.topic.Publish(ctx, &pubsub.Message{Data: data, Attributes: e.Attributes(), OrderingKey: e.Subject()}), nil
}

func checkTopic(topic string) error {
	if !topicName.MatchString(topic) {
		return fmt.Errorf("topic %q is not a full name: write projects/PROJECT/topics/TOPIC", topic)
	}
	return nil
}

// newPubSub makes a client for full topic names only, so its own project is never used.
func newPubSub(ctx context.Context, opts []option.ClientOption) (*pubsub.Client, error) {
	client, err := pubsub.NewClient(ctx, "-", reconnecting(opts)...)
	if err != nil {
		return nil, fmt.Errorf("making the Pub/Sub client: %w", err)
	}
	return client, nil
}
