package bigquery

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// Behaviour says how BigQuery differs from one that is healthy, quick and nearly empty.
type Behaviour struct {
	// QueryTime is how long a job runs.
	QueryTime time.Duration
	// EmptyPages is the number of pages that come before the one with a result's rows.
	EmptyPages int
	// PageRows is the most rows that a page has, if the caller asks for no fewer.
	PageRows int
	// TableBytes is what a query processes. It bills that, or the minimum.
	TableBytes int64
	// Denied refuses access to every table.
	Denied bool
	// FailJobs is the reason with which new jobs fail, such as "backendError".
	FailJobs string
	// FailOnce makes FailJobs end with the first job that it fails.
	FailOnce bool
	// RowPolicy and Masking make jobs say that such a rule applied. They hide nothing.
	RowPolicy, Masking bool
	// Refuse is the reason with which every call is refused, such as "backendError",
	// "rateLimitExceeded" or "accessDenied".
	Refuse string
	// LoseAnswers lets every call take effect, and then answers it with a backendError.
	LoseAnswers bool
	// Hang keeps every call waiting, until its caller gives up or the server is closed.
	Hang bool
}

// Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	datastream *emulator.Emulator
	config     emulator.Config
	addr       string
	http       *http.Server
	serving    sync.WaitGroup

	mu             sync.Mutex
	behaviour      Behaviour
	jobs           []*job
	calls, queries int
}

// Start serves the destinations of an emulator's streams on a free port. The caller must close it.
func Start(datastream *emulator.Emulator) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the stand-in for BigQuery: %w", err)
	}
	s := &Server{datastream: datastream, config: datastream.Config(), addr: listener.Addr().String()}
	const project = " /bigquery/v2/projects/{project}"
	routes := http.NewServeMux()
	routes.Handle("GET"+project+"/datasets/{dataset}/tables/{table}", route(s, s.getTable))
	routes.Handle("POST"+project+"/jobs", route(s, s.insertJob))
	routes.Handle("GET"+project+"/jobs/{job}", route(s, s.getJob))
	routes.Handle("POST"+project+"/jobs/{job}/cancel", route(s, s.cancelJob))
	routes.Handle("GET"+project+"/queries/{job}", route(s, s.getQueryResults))
	s.http = &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // It returns only once it is closed.
	return s, nil
}

// Addr is the host and port of the API: the value for BIGQUERY_EMULATOR_HOST.
func (s *Server) Addr() string { return s.addr }

// Close stops serving.
func (s *Server) Close() error {
	defer s.serving.Wait()
	return s.http.Close()
}

// Set replaces the behaviour.
func (s *Server) Set(b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = b
}

// Calls counts the calls of every kind, refused ones too.
func (s *Server) Calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// Queries counts the jobs that were made. A dry run is none.
func (s *Server) Queries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queries
}

// Running counts the jobs that have not ended.
func (s *Server) Running() (running int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if s.isRunning(j) {
			running++
		}
	}
	return running
}

// failure is an error as BigQuery gives it.
type failure struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func fail(reason, format string, args ...any) *failure {
	return &failure{reason, fmt.Sprintf(format, args...)}
}

func (f *failure) status() int {
	switch f.Reason {
	case "accessDenied", "rateLimitExceeded", "quotaExceeded":
		return http.StatusForbidden
	case "notFound":
		return http.StatusNotFound
	case "duplicate":
		return http.StatusConflict
	case "backendError", "internalError":
		return http.StatusInternalServerError
	default:
		return http.StatusBadRequest
	}
}

type errorBody struct {
	Error struct {
		Code    int        `json:"code"`
		Message string     `json:"message"`
		Errors  []*failure `json:"errors"`
	} `json:"error"`
}

// route serves a method, which runs under the lock.
func route[Answer any](s *Server, method func(*http.Request) (Answer, *failure)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var answer Answer
		var failed *failure
		s.mu.Lock()
		s.calls++
		b := s.behaviour
		if b.Refuse == "" && !b.Hang {
			answer, failed = method(r)
		}
		s.mu.Unlock()
		switch {
		case b.Hang:
			_, _ = io.Copy(io.Discard, r.Body) // Until then, the server would not notice that the caller has gone.
			<-r.Context().Done()
			return
		case b.Refuse != "":
			failed = fail(b.Refuse, "The stand-in was told to refuse every call")
		case b.LoseAnswers:
			failed = fail("backendError", "The stand-in was told to lose its answers")
		}
		// Only a caller that has gone makes a write fail.
		w.Header().Set("Content-Type", "application/json")
		if failed == nil {
			_ = json.NewEncoder(w).Encode(answer)
			return
		}
		var body errorBody
		body.Error.Code, body.Error.Message, body.Error.Errors = failed.status(), failed.Message, []*failure{failed}
		w.WriteHeader(failed.status())
		_ = json.NewEncoder(w).Encode(body)
	}
}
