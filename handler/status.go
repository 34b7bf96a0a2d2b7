package handler

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/page"
	"github.com/backfiller/backfiller/internal/store/status"
)

const statusTimeout = 30 * time.Second

// Reader answers questions about what is stored. The boolean is false for an unknown ID.
type Reader interface {
	page.Reader
	Request(ctx context.Context, id string) (events.Request, bool, error)
	Batch(ctx context.Context, id string) (events.Batch, bool, error)
	Pauses(ctx context.Context) (events.Pauses, error)
}

// Status returns the handler of the routes that docs/messages.md lists, and of the web page at /.
//
// The ID is all the rest of the path. It is not routed by http.ServeMux, which would redirect
// an ID that holds "//" or "..".
func Status(r Reader, log *slog.Logger) http.Handler {
	return statusHandler{r, log}
}

type statusHandler struct {
	reader Reader
	log    *slog.Logger
}

// statusError is an answer other than 200, shaped like the errors of Google's APIs.
type statusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (p statusError) Error() string { return p.Message }

func (h statusHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(logging.WithTrace(r.Context(), r.Header), statusTimeout)
	defer cancel()
	w.Header().Set("Allow", "GET, HEAD")
	// The path is empty if the function is served under a prefix, and asked for without a last slash.
	if onlyReads(r) && (r.URL.Path == "/" || r.URL.Path == "") {
		page.Serve(w, r.WithContext(ctx), h.reader, h.log)
		return
	}
	answer, err := h.answer(ctx, r)
	if err == nil {
		writeJSON(w, http.StatusOK, answer)
		return
	}
	p, expected := errors.AsType[statusError](err)
	if !expected {
		h.log.ErrorContext(ctx, "could not read the store", "error", err.Error())
		p = statusError{http.StatusServiceUnavailable, "the store could not be read: try again"}
	}
	writeJSON(w, p.Code, map[string]statusError{"error": p})
}

func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

func (h statusHandler) answer(ctx context.Context, r *http.Request) (any, error) {
	if !onlyReads(r) {
		return nil, statusError{http.StatusMethodNotAllowed, "the method must be GET"}
	}
	if id, ok := strings.CutPrefix(r.URL.Path, "/requests/"); ok {
		return lookUp(ctx, "request", id, events.MaxIDBytes, h.reader.Request)
	}
	if id, ok := strings.CutPrefix(r.URL.Path, "/batches/"); ok {
		return lookUp(ctx, "batch", id, events.MaxBatchBytes, h.reader.Batch)
	}
	if id, ok := strings.CutPrefix(r.URL.Path, "/comparisons/"); ok {
		return lookUp(ctx, "comparison", id, events.MaxIDBytes, h.reader.Comparison)
	}
	switch r.URL.Path {
	case "/pauses":
		return h.pauses(ctx)
	case "/requests":
		return list(ctx, r, h.reader.Time(), status.ParseQuery, h.reader.List)
	case "/tables":
		return list(ctx, r, h.reader.Time(), status.ParseTableQuery, h.reader.Tables)
	case "/comparisons":
		return list(ctx, r, h.reader.Time(), status.ParseComparisonQuery, h.reader.Comparisons)
	}
	return nil, statusError{http.StatusNotFound,
		"the routes are /, /requests, /requests/{id}, /batches/{id}, /pauses, /tables, /comparisons and /comparisons/{id}"}
}

func list[Query, Page any](
	ctx context.Context, r *http.Request, now time.Time,
	parse func(url.Values, time.Time) (Query, error), read func(context.Context, Query) (Page, error),
) (none Page, _ error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return none, statusError{http.StatusBadRequest, "the query is malformed; percent-encode its values: " + err.Error()}
	}
	query, err := parse(parameters, now)
	if err != nil {
		return none, statusError{http.StatusBadRequest, err.Error()}
	}
	found, err := read(ctx, query)
	switch {
	case errors.Is(err, status.ErrPageToken):
		return none, statusError{http.StatusBadRequest, err.Error()}
	case errors.Is(err, status.ErrNoTable):
		return none, statusError{http.StatusNotFound, err.Error()}
	}
	return found, err
}

func (h statusHandler) pauses(ctx context.Context) (events.Pauses, error) {
	pauses, err := h.reader.Pauses(ctx)
	if pauses.Pauses == nil {
		pauses.Pauses = []events.Pause{} // A list, never null.
	}
	return pauses, err
}

func lookUp[T any](
	ctx context.Context, noun, id string, maxBytes int, read func(context.Context, string) (T, bool, error),
) (T, error) {
	if id != "" && len(id) <= maxBytes && utf8.ValidString(id) {
		if answer, found, err := read(ctx, id); found || err != nil {
			return answer, err
		}
	}
	var none T
	return none, statusError{
		http.StatusNotFound, "no " + noun + " has this ID: it may still be on its way, or be past its retention",
	}
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
