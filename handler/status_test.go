package handler_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/app/logging"
)

// reader knows every ID but "unknown".
type reader struct {
	handler.Reader
	err error
}

func (r reader) Request(_ context.Context, id string) (events.Request, bool, error) {
	return events.Request{ID: id}, id != "unknown", r.err
}

func (r reader) Batch(_ context.Context, id string) (events.Batch, bool, error) {
	return events.Batch{ID: id, Total: 2}, id != "unknown", r.err
}

func (r reader) Pauses(context.Context) (events.Pauses, error) { return events.Pauses{}, r.err }

type answer struct {
	ID     string
	Total  int
	Pauses json.RawMessage
	Error  struct {
		Code    int
		Message string
	}
}

func ask(t *testing.T, h http.Handler, method, path string) (int, answer) {
	t.Helper()
	server := httptest.NewServer(h)
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for name, want := range map[string]string{"Content-Type": "application/json", "Cache-Control": "no-store",
		"X-Content-Type-Options": "nosniff"} {
		if got := response.Header.Get(name); got != want {
			t.Errorf("%s: %s is %q", path, name, got)
		}
	}
	var a answer
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return response.StatusCode, a
}

func TestStatusTakesAnyID(t *testing.T) {
	h := handler.Status(reader{}, logging.New(io.Discard, ""))
	paths := map[string]string{}
	for _, id := range []string{"a/b", "a//b", "../a/..", "..", "/a/", "run:2026-12-24T00:00:00+00:00"} {
		paths[id], paths[url.QueryEscape(id)] = id, id
	}
	for _, id := range []string{"100%", "a%2Fb", "a b?c#d", "é\n"} {
		paths[url.PathEscape(id)] = id
	}
	for path, id := range paths {
		for route, total := range map[string]int{"/requests/": 0, "/batches/": 2} {
			if status, a := ask(t, h, http.MethodGet, route+path); status != http.StatusOK || a.ID != id || a.Total != total {
				t.Errorf("%s: got %d, %+v", route+path, status, a)
			}
		}
	}
}

func TestNoPausesIsAnEmptyList(t *testing.T) {
	status, a := ask(t, handler.Status(reader{}, logging.New(io.Discard, "")), http.MethodGet, "/pauses")
	if status != http.StatusOK || string(a.Pauses) != "[]" {
		t.Errorf("got %d, %s", status, a.Pauses)
	}
}

func TestStatusErrorsAreJSON(t *testing.T) {
	h := handler.Status(reader{}, logging.New(io.Discard, ""))
	for call, want := range map[string]int{
		"GET /requests/unknown": 404, "GET /batches/unknown": 404, "GET /requests/": 404, "GET /pauses/a": 404,
		"GET /requests/%ff": 404, "GET /requests/" + strings.Repeat("a", 257): 404, "POST /pauses": 405,
		"DELETE /requests/a": 405,
	} {
		method, path, _ := strings.Cut(call, " ")
		if status, a := ask(t, h, method, path); status != want || a.Error.Code != want || a.Error.Message == "" {
			t.Errorf("%s: got %d, %+v", call, status, a)
		}
	}
}

func TestAStoreErrorIsLoggedAndNotShown(t *testing.T) {
	for _, path := range []string{"/requests/unknown", "/batches/a", "/pauses"} {
		var logs bytes.Buffer
		status, a := ask(t, handler.Status(reader{err: errors.New("inner detail")}, logging.New(&logs, "")), http.MethodGet,
			path)
		if status != http.StatusServiceUnavailable || strings.Contains(a.Error.Message, "inner") ||
			!strings.Contains(logs.String(), "inner detail") {
			t.Errorf("%s: got %d, %+v, and logged %s", path, status, a, &logs)
		}
	}
}
