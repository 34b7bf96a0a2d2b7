package logging_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/internal/app/logging"
)

const (
	traceID = "0af7651916cd43dd8448eb211c80319c"
	google  = "logging.googleapis.com/"
)

type line = map[string]any

func expect(t *testing.T, want line, write func(*slog.Logger)) {
	t.Helper()
	var out bytes.Buffer
	write(logging.New(&out, "acme"))
	var got line
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || strings.Count(out.String(), "\n") != 1 ||
		strings.Count(out.String(), `"kind"`) > 1 {
		t.Fatalf("not one clean line: %q, %v", out.String(), err)
	}
	delete(got, "time")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLinesHaveCloudLoggingsNames(t *testing.T) {
	expect(t, line{"severity": "INFO", "message": "a\nb", "level": "high"}, func(l *slog.Logger) {
		l.Info("a\nb", "level", "high")
	})
	expect(t, line{"severity": "WARNING", "message": "m"}, func(l *slog.Logger) { l.Warn("m") })
}

func TestErrorLinesHaveOneKind(t *testing.T) {
	expect(t, line{"severity": "ERROR", "message": "m", "kind": "error", "a": "1", "b": "2"},
		func(l *slog.Logger) { l.With("a", "1").Error("m", "b", "2") })
	expect(t, line{"severity": "ERROR", "message": "m", "kind": "own"}, func(l *slog.Logger) {
		l.Error("m", "kind", "own")
	})
}

func TestTheTraceComesFromEitherHeader(t *testing.T) {
	for _, c := range []struct {
		w3c, cloud, span string
		traced, sampled  bool
	}{
		{"00-" + traceID + "-b7ad6b7169203331-01", strings.Repeat("1", 32), "b7ad6b7169203331", true, true},
		{"00-" + traceID + "-b7ad6b7169203331-02", "", "b7ad6b7169203331", true, false},
		{"junk", traceID + "/255;o=1", "00000000000000ff", true, true},
		{"", strings.ToUpper(traceID), "", true, false},
		{"00-" + strings.Repeat("0", 32) + "-b7ad6b7169203331-01", `"}`, "", false, false},
	} {
		want := line{"severity": "INFO", "message": "m"}
		if c.traced {
			want[google+"trace"], want[google+"trace_sampled"] = "projects/acme/traces/"+traceID, c.sampled
		}
		if c.span != "" {
			want[google+"spanId"] = c.span
		}
		ctx := logging.WithTrace(t.Context(), http.Header{"Traceparent": {c.w3c}, "X-Cloud-Trace-Context": {c.cloud}})
		expect(t, want, func(l *slog.Logger) { l.InfoContext(ctx, "m") })
	}
}
