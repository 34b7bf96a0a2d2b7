package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	firestore "cloud.google.com/go/firestore/apiv1"
	"cloud.google.com/go/firestore/apiv1/firestorepb"
	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// The topics.
const (
	requestTopic = "requests"
	controlTopic = "control"
	eventsTopic  = "events"
)

var tick = events.Message{Action: events.ActionTick}

// stack is one deployment's surroundings: a project of its own on Google's emulators, and a Datastream.
type stack struct {
	t          testing.TB
	project    string
	datastream *emulator.Emulator
	pubsub     *pubsub.Client
	env        []string
	log        *os.File
}

// newStack takes the functions' settings as NAME=value.
func newStack(t testing.TB, config emulator.Config, settings ...string) *stack {
	t.Helper()
	firestoreHost, pubsubHost := testenv.Firestore(t), testenv.PubSub(t)
	s := &stack{t: t, project: "test-" + strings.ToLower(rand.Text()[:12]), log: newLog(t)}
	s.warmFirestore(firestoreHost)
	var err error
	s.datastream, err = emulator.Start(config)
	check(t, err)
	t.Cleanup(func() { _ = s.datastream.Close() })
	s.pubsub, err = pubsub.NewClient(t.Context(), s.project, gcp.ClientOptions(pubsubHost)...)
	check(t, err)
	t.Cleanup(func() { _ = s.pubsub.Close() })
	for _, topic := range []string{requestTopic, controlTopic, eventsTopic} {
		_, err := s.pubsub.TopicAdminClient.CreateTopic(t.Context(), &pubsubpb.Topic{Name: s.topicName(topic)})
		check(t, err)
	}
	s.env = append([]string{
		"GOOGLE_CLOUD_PROJECT=" + s.project, "BACKFILLER_EVENTS_TOPIC=" + eventsTopic,
		"FIRESTORE_EMULATOR_HOST=" + firestoreHost,
		"PUBSUB_EMULATOR_HOST=" + pubsubHost, "DATASTREAM_EMULATOR_HOST=" + s.datastream.Addr(),
	}, settings...)
	return s
}

// warmFirestore makes the emulator's first calls, which on a busy machine can outlast the worker's deadline.
func (s *stack) warmFirestore(host string) {
	s.t.Helper()
	ctx, root := s.t.Context(), "projects/"+s.project+"/databases/(default)/documents"
	c, err := firestore.NewClient(ctx, gcp.ClientOptions(host)...)
	check(s.t, err)
	defer c.Close()
	doc, err := c.CreateDocument(ctx, &firestorepb.CreateDocumentRequest{
		Parent: root, CollectionId: "warm", Document: &firestorepb.Document{},
	})
	check(s.t, err)
	_, err = c.GetDocument(ctx, &firestorepb.GetDocumentRequest{Name: doc.GetName()})
	check(s.t, err)
}

// run serves one of a binary's functions.
func (s *stack) run(binary, target string) *process {
	s.t.Helper()
	return launch(s.t, binary, append(slices.Clone(s.env), "FUNCTION_TARGET="+target), s.log)
}

func (s *stack) topicName(topic string) string { return "projects/" + s.project + "/topics/" + topic }

// subscribe gives a topic its subscription, which lasts as long as the test, and returns its name.
func (s *stack) subscribe(topic string, push *pubsubpb.PushConfig) string {
	s.t.Helper()
	admin, name := s.pubsub.SubscriptionAdminClient, "projects/"+s.project+"/subscriptions/"+topic
	_, err := admin.CreateSubscription(s.t.Context(), &pubsubpb.Subscription{
		Name: name, Topic: s.topicName(topic), PushConfig: push, AckDeadlineSeconds: 10,
	})
	check(s.t, err)
	s.t.Cleanup(func() { // Or the emulator would go on pushing to a port that is no longer ours.
		check(s.t, admin.DeleteSubscription(context.WithoutCancel(s.t.Context()),
			&pubsubpb.DeleteSubscriptionRequest{Subscription: name}))
	})
	return name
}

// pushTo has Pub/Sub deliver the request and control topics to a worker.
func (s *stack) pushTo(url string) {
	s.t.Helper()
	s.subscribe(requestTopic, &pubsubpb.PushConfig{PushEndpoint: url + "/"})
	s.subscribe(controlTopic, &pubsubpb.PushConfig{PushEndpoint: url + "/control"})
}

func (s *stack) publish(topic string, messages ...events.Message) {
	s.t.Helper()
	check(s.t, s.tryPublish(topic, messages...))
}

func (s *stack) tryPublish(topic string, messages ...events.Message) error {
	req := &pubsubpb.PublishRequest{Topic: s.topicName(topic)}
	for _, m := range messages {
		data, err := json.Marshal(m)
		if err != nil {
			return err
		}
		req.Messages = append(req.Messages, &pubsubpb.PubsubMessage{Data: data})
	}
	_, err := s.pubsub.TopicAdminClient.Publish(s.t.Context(), req)
	return err
}

// schedule stands in for Cloud Scheduler: it calls send now, and then regularly until the test ends.
func (s *stack) schedule(every time.Duration, send func() error) {
	ctx, next := s.t.Context(), time.Tick(every)
	background(s.t, func() {
		for ctx.Err() == nil {
			if err := send(); err != nil && ctx.Err() == nil {
				s.t.Errorf("sending a tick: %v", err)
			}
			select {
			case <-next:
			case <-ctx.Done():
			}
		}
	})
}

// background runs a task that ends with the test's context, and has the test wait for that.
func background(t testing.TB, task func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		task()
	}()
	t.Cleanup(func() { <-done })
}

// repair is the request for one row.
func (s *stack) repair(stream, table string, key int) events.Message {
	return events.Message{
		ID: fmt.Sprint("repair-", key), Stream: s.datastream.StreamName(stream), Table: table,
		Keys: &events.Keys{Columns: []string{"id"}, Values: [][]events.Value{{events.Int(int64(key))}}},
	}
}

func tableName(i int) string { return fmt.Sprint("public.t", i) }

// streamOf describes a stream whose n tables have no data.
func streamOf(id, source string, n int) emulator.Stream {
	stream := emulator.Stream{ID: id, Profile: source}
	for i := range n {
		stream.Tables = append(stream.Tables, emulator.Tables(tableName(i))...)
	}
	return stream
}
