package handler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/backfiller/backfiller/internal/backfill"
)

func request(id, rows string) string {
	return push(`{"id":"` + id + `","stream":"shop","location":"eu","table":"orders",` + rows + `}`)
}

func numbers(count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprint(7 * i)
	}
	return strings.Join(items, ",")
}

// heavy holds the kinds of request of which an instance takes only one at a time.
var heavy = map[string]func(id string) string{
	"a large body": func(id string) string { return request(id, `"where":"a = 1"`+strings.Repeat(" ", 2<<20)) },
	"a small body with a large plan": func(id string) string {
		return request(id, `"where":"c = 1 OR a = '`+strings.Repeat("x", 20_000)+`' AND b IN (`+numbers(100)+`)"`)
	},
	"a filter that has no plan until its columns are known": func(id string) string {
		return request(id, `"where":"DATE(a) = '2026-03-01' AND b IN (`+numbers(200)+`)"`)
	},
	"a body that fits the room with a costly filter": func(id string) string {
		return request(id, `"where":"`+strings.Repeat("a = 1 OR ", 30_000)+`a = 2"`)
	},
}

// instance is a handler whose worker keeps each command until the test lets one go.
type instance struct {
	handler http.Handler
	// results ends one call of the worker.
	results chan error

	mu       sync.Mutex
	handled  []string
	statuses map[int]int
}

func newInstance() *instance {
	in := &instance{results: make(chan error), statuses: map[int]int{}}
	in.handler = newBackfill(func(ctx context.Context, c backfill.Command) error {
		in.mu.Lock()
		in.handled = append(in.handled, c.ID)
		in.mu.Unlock()
		select {
		case err := <-in.results:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, io.Discard)
	return in
}

// send returns once the delivery has reached the worker, or waits.
func (in *instance) send(ctx context.Context, body string) {
	go func() {
		status := serve(in.handler, post(body).WithContext(ctx))
		in.mu.Lock()
		defer in.mu.Unlock()
		in.statuses[status]++
	}()
	synctest.Wait()
}

// expect checks which commands have reached the worker, and how many deliveries must come again.
func (in *instance) expect(t *testing.T, unavailable int, handled ...string) {
	t.Helper()
	synctest.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	if !slices.Equal(in.handled, handled) || in.statuses[http.StatusServiceUnavailable] != unavailable {
		t.Fatalf("the worker got %v, and the answers are %v; want %v, and %d of 503", in.handled,
			in.statuses, handled, unavailable)
	}
}

func forEachHeavyKind(t *testing.T, test func(t *testing.T, in *instance, build func(id string) string)) {
	for name, build := range heavy {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newInstance(), build) })
		})
	}
}

func TestHeavyRequestsTakeTurnsUntilTheWorkerReturnsOrFails(t *testing.T) {
	forEachHeavyKind(t, func(t *testing.T, in *instance, build func(string) string) {
		for _, id := range []string{"a", "b", "c"} {
			in.send(t.Context(), build(id))
		}
		in.expect(t, 0, "a")
		in.results <- nil
		in.expect(t, 0, "a", "b")
		in.results <- errors.New("the store is down")
		in.expect(t, 1, "a", "b", "c")
	})
}

func TestADeliveryThatEndsWhileItWaitsGets503AndKeepsNoMemory(t *testing.T) {
	forEachHeavyKind(t, func(t *testing.T, in *instance, build func(string) string) {
		ctx, cancel := context.WithCancel(t.Context())
		in.send(t.Context(), build("a"))
		in.send(ctx, build("gone"))
		cancel()
		in.expect(t, 1, "a")
		in.results <- nil
		in.send(t.Context(), heavy["a large body"]("b")+strings.Repeat(" ", 4<<20)) // It needs all the room.
		in.expect(t, 1, "a", "b")
		in.results <- nil
		in.send(t.Context(), build("c"))
		in.expect(t, 1, "a", "b", "c")
	})
}

func TestSmallRequestsAndControlMessagesPassHeavyOnes(t *testing.T) {
	forEachHeavyKind(t, func(t *testing.T, in *instance, build func(string) string) {
		in.send(t.Context(), build("a"))
		in.send(t.Context(), build("waiting"))
		in.send(t.Context(), request("key", `"keys":{"columns":["id"],"values":[1]}`))
		for _, action := range []string{"tick", "pause", "resume", "cancel"} {
			in.send(t.Context(), push(`{"action":"`+action+`","id":"`+action+`"}`))
		}
		in.expect(t, 0, "a", "key", "tick", "pause", "resume", "cancel")
	})
}

// Each of these is estimated as costly or has a large body, but leaves a small command.
func TestLightCommandsAreHandledTogetherEvenBesideALargeRequest(t *testing.T) {
	for name, body := range map[string]string{
		"a long where":     request("x", `"where":"id IN (`+numbers(500)+`)"`),
		"steps":            request("x", `"range":{"column":"at","last":"7d","step":"1d"}`),
		"a refused filter": request("x", `"where":"id LIKE `+numbers(5000)+`"`),
		"a padded tick":    push(`{"action":"tick","id":"x"}` + strings.Repeat(" ", 1<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := newInstance()
				in.send(t.Context(), heavy["a body that fits the room with a costly filter"]("a"))
				for range 8 {
					in.send(t.Context(), body)
				}
				in.expect(t, 0, append([]string{"a"}, slices.Repeat([]string{"x"}, 8)...)...)
			})
		})
	}
}
