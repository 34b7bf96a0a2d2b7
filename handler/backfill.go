package handler

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/memory"
	"github.com/backfiller/backfiller/internal/message"
)

const controlPath = "/control"

// Worker carries out commands, refused ones included.
type Worker interface {
	// Handle returns an error only if the delivery must come again.
	Handle(context.Context, backfill.Command) error
}

// Backfill returns the handler of Pub/Sub's and Eventarc's deliveries. It answers 204 once the
// worker has the message, 503 to have it delivered again, and 4xx only for what is no delivery.
// The timeout covers the whole of one delivery, its wait for the budget included. The worker is
// called with the memory for its command already claimed, and must not claim it again.
func Backfill(
	w Worker, budget *memory.Budget, opts message.Options, timeout time.Duration, now func() time.Time, log *slog.Logger,
) http.Handler {
	return &receiver{worker: w, budget: budget, opts: opts, timeout: timeout, now: now, log: log, bodies: newBodies()}
}

type receiver struct {
	worker  Worker
	budget  *memory.Budget
	opts    message.Options
	timeout time.Duration
	now     func() time.Time
	log     *slog.Logger
	bodies  bodies
}

// strayError is a request that Pub/Sub cannot have sent. Its text never quotes the request.
type strayError struct {
	status int
	cause  string
}

func (e strayError) Error() string { return "not a Pub/Sub delivery: " + e.cause }

func (h *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(logging.WithTrace(r.Context(), r.Header), h.timeout)
	defer cancel()
	messageID, err := h.receive(ctx, w, r)
	if stray, ok := errors.AsType[strayError](err); ok {
		h.log.WarnContext(ctx, "turned away a request", "error", stray.Error(), "status", stray.status)
		http.Error(w, stray.Error(), stray.status)
		return
	}
	if err != nil {
		h.log.ErrorContext(ctx, "could not take a delivery; Pub/Sub will send it again", "error", err.Error(),
			"messageId", messageID)
		http.Error(w, "could not take the delivery: send it again", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// receive makes a command of a delivery, and hands it to the worker as memory allows. It can wait
// twice, and always in this order, so that no two deliveries wait for each other:
//
//  1. A large body waits for room among the bodies. That room stands for every copy of the message:
//     as it arrives, decoded, and as the worker stores it.
//  2. A filter waits for the memory that compiling it takes, which can be thousands of times its size.
//
// So a tick, a pause or a cancel does not wait at all.
func (h *receiver) receive(ctx context.Context, w http.ResponseWriter, r *http.Request) (messageID string, err error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return "", strayError{http.StatusMethodNotAllowed, "the method must be POST"}
	}
	body, releaseBody, err := h.bodies.read(ctx, w, r)
	if err != nil {
		return "", err
	}
	defer releaseBody()
	d, err := delivery(ctx, r.Header, body)
	if err != nil {
		return "", err
	}
	d.Control = r.URL.Path == controlPath
	if d.PublishedAt.IsZero() {
		d.PublishedAt = h.now()
	}
	messageID, dataBytes, parsed := d.ID, len(d.Data), message.Parse(d, h.opts)

	// The worker may compile the filter a second time, while the first plan is still in use.
	releaseFilter, err := h.budget.Acquire(ctx, 2*parsed.Memory())
	if err != nil {
		return messageID, err
	}
	defer releaseFilter()
	command := parsed.Compile()

	// The estimate allows for the worst, which most filters are now known not to be. They must not
	// keep others waiting while the worker makes its calls.
	if isLight(command, dataBytes) {
		releaseFilter()
		releaseBody()
	}
	return messageID, h.worker.Handle(ctx, command)
}
