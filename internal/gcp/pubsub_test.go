package gcp_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/gcp"
)

const topic = "projects/acme/topics/events"

// refusal refuses the publishes of the subject "bad" with a code, until that is set to OK.
type refusal struct{ code atomic.Uint32 }

func (r *refusal) React(req any) (handled bool, answer any, err error) {
	if publish, ok := req.(*pubsubpb.PublishRequest); ok && publish.GetMessages()[0].GetOrderingKey() == "bad" {
		err = status.Error(codes.Code(r.code.Load()), "refused")
	}
	return err != nil, (*pubsubpb.PublishResponse)(nil), err
}

func startPubSub(t *testing.T) (*pstest.Server, *refusal) {
	t.Helper()
	refuse := &refusal{}
	server := pstest.NewServerWithAddress("127.0.0.1:0", pstest.ServerReactorOption{FuncName: "Publish", Reactor: refuse})
	t.Cleanup(func() { server.Close() })
	_, err := server.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topic})
	must(t, err)
	return server, refuse
}

func newPublisher(t *testing.T, server *pstest.Server) *gcp.Publisher {
	t.Helper()
	p, err := gcp.NewPublisher(t.Context(), topic, "", gcp.ClientOptions(server.Addr)...)
	must(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func newSender(t *testing.T, addr string) *gcp.Sender {
	t.Helper()
	s, err := gcp.NewSender(t.Context(), gcp.ClientOptions(addr)...)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func event(subject string, sequence int) events.Event {
	return events.Event{
		ID: fmt.Sprint(subject, sequence), Type: events.State("queued").Type(), Time: epoch,
		Request: &events.Request{ID: subject, Sequence: sequence, State: "queued"},
	}
}

// outcomes writes each result as + or -.
func outcomes(errs []error) string {
	var out strings.Builder
	for _, err := range errs {
		out.WriteString(map[bool]string{true: "+", false: "-"}[err == nil])
	}
	return out.String()
}

func TestEventsArePublishedInOrderForEachSubject(t *testing.T) {
	server, _ := startPubSub(t)
	var batch []events.Event
	for i := range 300 {
		batch = append(batch, event(fmt.Sprint("request-", i%2), i/2+1))
	}
	equal(t, "outcomes", outcomes(newPublisher(t, server).Publish(t.Context(), batch)), strings.Repeat("+", 300))
	equal(t, "messages", len(server.Messages()), 300)
	latest := map[string]int{}
	for _, m := range server.Messages() {
		e, err := events.Parse(m.Attributes, m.Data)
		must(t, err)
		latest[e.Request.ID]++
		equal(t, "sequence", e.Request.Sequence, latest[e.Request.ID])
		equal(t, "ordering key", m.OrderingKey, e.Request.ID)
		equal(t, "source", e.Source, "//pubsub.googleapis.com/"+topic)
	}
}

func TestFailureBlocksOnlyItsSubjectAndOnlyOnce(t *testing.T) {
	t.Parallel()
	// The client retries UNAVAILABLE, so that publish ends at the timeout.
	for _, code := range []codes.Code{codes.PermissionDenied, codes.Unavailable} {
		t.Run(code.String(), func(t *testing.T) {
			server, refuse := startPubSub(t)
			p := newPublisher(t, server)
			batch := []events.Event{event("bad", 1), event("good", 1), event("bad", 2)}
			refuse.code.Store(uint32(code))
			equal(t, "outcomes", outcomes(p.Publish(t.Context(), batch)), "-+-")
			refuse.code.Store(uint32(codes.OK))
			if code == codes.Unavailable {
				p.Publish(t.Context(), batch) // It may queue behind the publish that is still timing out.
			}
			equal(t, "outcomes afterwards", outcomes(p.Publish(t.Context(), batch)), "+++")
		})
	}
}

func TestNothingOvertakesAnEventThatCannotBeEncoded(t *testing.T) {
	server, _ := startPubSub(t)
	broken := event("a", 2)
	broken.Control = &events.Control{}
	batch := []events.Event{event("a", 1), broken, event("a", 3), event("b", 1)}
	equal(t, "outcomes", outcomes(newPublisher(t, server).Publish(t.Context(), batch)), "+--+")
	equal(t, "messages", len(server.Messages()), 2)
}

func TestSenderPublishesManyMessagesAndLargeOnes(t *testing.T) {
	server, _ := startPubSub(t)
	// pstest's own gRPC server takes only 4 MiB at a time, where Pub/Sub takes 10 MB.
	large := grpc.NewServer(grpc.MaxRecvMsgSize(10_000_000))
	pubsubpb.RegisterPublisherServer(large, &server.GServer)
	listener := httptest.NewUnstartedServer(nil).Listener
	go func() { _ = large.Serve(listener) }()
	defer large.Stop()

	var messages [][]byte
	for i := range 2500 {
		messages = append(messages, fmt.Append(nil, i))
	}
	for i := range byte(3) {
		messages = append(messages, bytes.Repeat([]byte{i}, 4<<20))
	}
	ids, sendErr := newSender(t, listener.Addr().String()).Send(t.Context(), topic, messages...)
	must(t, sendErr)
	for i, id := range ids {
		if m := server.Message(id); m == nil || string(m.Data) != string(messages[i]) {
			t.Fatalf("ID %q is not that of message %d", id, i)
		}
	}
	received := map[string]int{}
	for _, m := range server.Messages() {
		received[string(m.Data)]++
	}
	for _, m := range messages {
		equal(t, "copies", received[string(m)], 1)
	}
}

func TestBadTopicIsReportedByName(t *testing.T) {
	server, _ := startPubSub(t)
	for _, name := range []string{"events", topic + "-typo"} {
		if _, err := newSender(t, server.Addr).Send(t.Context(), name, []byte("{}")); err == nil ||
			!strings.Contains(err.Error(), name) {
			t.Errorf("sending to %s: %v", name, err)
		}
	}
	if _, err := gcp.NewPublisher(t.Context(), "events", "", gcp.ClientOptions(server.Addr)...); err == nil {
		t.Error("a topic's ID was taken for its full name")
	}
}

func TestEmulatorClientsLookForNoCredentials(t *testing.T) {
	metadata := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the metadata server was asked for %s", r.URL)
	}))
	defer metadata.Close()
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	f, _ := withOrders(t)
	f.table("public.orders")
	server, _ := startPubSub(t)
	must(t, newPublisher(t, server).Publish(t.Context(), []events.Event{event("a", 1)})[0])
	equal(t, "options without a host", len(gcp.ClientOptions("")), 0)
}
