package handler_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/memory"
	"github.com/backfiller/backfiller/internal/message"
)

const (
	repair       = `{"stream":"shop","location":"eu","table":"orders","where":"a = '???>>>' "}`
	eventarcType = "google.cloud.pubsub.topic.v1.messagePublished"
)

var (
	published = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
	now       = published.Add(time.Hour)
)

type worker func(context.Context, backfill.Command) error

func (w worker) Handle(ctx context.Context, c backfill.Command) error { return w(ctx, c) }

func newBackfill(w worker, logs io.Writer) http.Handler {
	opts := message.Options{Project: "acme", MaxFilterBytes: 32768}
	return handler.Backfill(w, memory.NewBudget(), opts, time.Minute, func() time.Time { return now },
		logging.New(logs, "acme"))
}

func encode(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

func push(data string) string {
	return `{"message":{"data":"` + encode(data) + `","attributes":{"ce-id":"ce1"},"messageId":"m1","message_id":"m1",` +
		`"publishTime":"2026-12-25T02:00:00Z","publish_time":"2026-12-25T02:00:00Z"},"subscription":"s","deliveryAttempt":2}`
}

func binaryHeader(eventType string) http.Header {
	return http.Header{
		"Ce-Specversion": {"1.0"}, "Ce-Id": {"m1"}, "Ce-Source": {"//pubsub"}, "Ce-Type": {eventType},
		"Ce-Time": {"2026-12-25T02:00:00Z"}, "Content-Type": {"application/json"},
	}
}

var structuredHeader = http.Header{"Content-Type": {"application/cloudevents+json; charset=utf-8"}}

// deliver posts a body to a real server. The command is nil if the worker was not called.
func deliver(t *testing.T, path string, header http.Header, body string) (status int, got *backfill.Command) {
	t.Helper()
	server := httptest.NewServer(newBackfill(func(_ context.Context, c backfill.Command) error { got = &c; return nil },
		io.Discard))
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = header.Clone()
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, got
}

func serve(h http.Handler, r *http.Request) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code
}

func post(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
}

func TestEveryKindOfDeliveryReachesTheWorker(t *testing.T) {
	const envelope = `{"specversion":"1.0","id":"m1","source":"//pubsub","type":"` + eventarcType +
		`","datacontenttype":"application/json",`
	for name, c := range map[string]struct {
		header http.Header
		body   string
	}{
		"push":            {http.Header{}, push(repair)},
		"escaped base64":  {http.Header{}, strings.NewReplacer("=", `\u003d`, "/", `\/`).Replace(push(repair))},
		"URL-safe base64": {http.Header{}, strings.NewReplacer("=", "", "/", "_", "+", "-").Replace(push(repair))},
		"binary":          {binaryHeader(eventarcType), push(repair)},
		"binary, bare message": {binaryHeader(eventarcType), `{"message":{"attributes":{"ce-id":"ce1"},"data":"` +
			encode(repair) + `"}}`},
		"structured":           {structuredHeader, envelope + `"data":` + push(repair) + `}`},
		"structured in base64": {structuredHeader, envelope + `"data_base64":"` + encode(push(repair)) + `"}`},
	} {
		status, got := deliver(t, "/", c.header, c.body)
		if status != http.StatusNoContent || got == nil || got.Refusal != nil || got.Plan.Part(0) != "a = '???>>>'" ||
			got.ID != "ce1" || got.MessageID != "m1" || !got.PublishedAt.Equal(published) {
			t.Errorf("%s: got %d, %+v", name, status, got)
		}
	}
}

func TestOnlyTheControlPathIsControl(t *testing.T) {
	for path, want := range map[string]bool{"/control": true, "/control?a=b": true, "/": false,
		"/x/control": false, "/controls": false} {
		if _, got := deliver(t, path, http.Header{}, push(`{"action":"pause"}`)); got == nil || got.Control != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestAMessageWithoutDataOrTimeIsRefusedNowAndAcknowledged(t *testing.T) {
	for _, body := range []string{`{"message":{"message_id":"m1"}}`, `{"message":{"message_id":"m1","data":null}}`} {
		status, got := deliver(t, "/", http.Header{}, body)
		if status != http.StatusNoContent || got.Refusal == nil || got.ID != "m1" || !got.PublishedAt.Equal(now) {
			t.Errorf("%s: got %d, %+v", body, status, got)
		}
	}
}

func TestOversizedDataIsRefusedUnderItsIDAndAcknowledged(t *testing.T) {
	const cancel = `{"action":"cancel","id":"r1"}`
	for size, refused := range map[int]bool{events.MaxDataBytes: false, events.MaxDataBytes + 1: true, 10 << 20: true} {
		status, got := deliver(t, "/", http.Header{}, push(cancel+strings.Repeat(" ", size-len(cancel))))
		if status != http.StatusNoContent || got.ID != "r1" || (got.Refusal != nil) != refused ||
			refused && got.Refusal.Reason != events.ReasonLimitExceeded {
			t.Errorf("%d bytes: got %d, %+v", size, status, got)
		}
	}
}

func TestWhatIsNoDeliveryGets4xx(t *testing.T) {
	for body, header := range map[string]http.Header{
		``: {}, repair: {}, `{"message":null}`: {}, `{"message":{}}`: {},
		`{"message":{"messageId":"1","data":"!"}}`: {}, `{"message":{"messageId":"1","data":7}}`: {},
		push(repair): binaryHeader("other"), `{`: structuredHeader, `{}`: structuredHeader, `null`: structuredHeader,
	} {
		if status, got := deliver(t, "/", header, body); status != http.StatusBadRequest || got != nil {
			t.Errorf("%s: got %d, %+v", body, status, got)
		}
	}
	h := newBackfill(nil, io.Discard)
	if status := serve(h, httptest.NewRequest(http.MethodGet, "/", nil)); status != http.StatusMethodNotAllowed {
		t.Errorf("GET: got %d", status)
	}
	// The second unannounced body gets in only if the first gave its room back.
	for _, length := range []int64{21 << 20, -1, -1} {
		r := post(strings.Repeat(" ", 21<<20))
		r.ContentLength = length
		if status := serve(h, r); status != http.StatusRequestEntityTooLarge {
			t.Errorf("length %d: got %d", length, status)
		}
	}
}

func TestAWorkerThatRunsOutOfTimeGets503AndATracedLogLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logs bytes.Buffer
		h := newBackfill(func(ctx context.Context, _ backfill.Command) error {
			<-ctx.Done()
			return errors.New("the store is slow")
		}, &logs)
		r, trace, start := post(push(repair)), strings.Repeat("a", 32), time.Now()
		r.Header.Set("X-Cloud-Trace-Context", trace)
		if status := serve(h, r); status != http.StatusServiceUnavailable || time.Since(start) != time.Minute {
			t.Errorf("got %d after %v", status, time.Since(start))
		}
		for _, want := range []string{"the store is slow", `"kind":"error"`,
			"projects/acme/traces/" + trace, `"messageId":"m1"`} {
			if !strings.Contains(logs.String(), want) {
				t.Errorf("%s lacks %s", &logs, want)
			}
		}
	})
}

func BenchmarkRefusingTheLargestDelivery(b *testing.B) {
	h := newBackfill(func(context.Context, backfill.Command) error { return nil }, io.Discard)
	body := push(fmt.Sprintf(`{"id":"r1","where":"%s"}`, strings.Repeat("(", 10_000_000)))
	b.ReportAllocs()
	for b.Loop() {
		if status := serve(h, post(body)); status != http.StatusNoContent {
			b.Fatal(status)
		}
	}
}
