package gcp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
)

// These tests cover what the stand-in neither checks nor has.

func bigQueryServedBy(t *testing.T, serve http.HandlerFunc) *gcp.BigQuery {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return gcp.NewBigQuery(t.Context(), server.Listener.Addr().String())
}

func TestAQueryIsUncachedAndKeepsAnEmptyStringFromBeingNull(t *testing.T) {
	bodies := make(chan string, 1)
	client := bigQueryServedBy(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		http.Error(w, `{"error": {"code": 400, "message": "secret is no value"}}`, http.StatusBadRequest)
	})
	q := destination.Query{
		SQL: "SELECT 1", Parameters: []destination.Parameter{{
			Name: "p", Type: "STRING", Array: true, Values: []string{"", "secret"},
		}},
	}
	if err := client.Start(t.Context(), destination.Job{Project: "acme", ID: "a"}, q, 9); err == nil ||
		strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want a refusal without the value", err)
	}
	body := <-bodies
	for _, want := range []string{`"useQueryCache":false`, `"labels":{"backfiller":"verify"}`,
		`"arrayValues":[{"value":""},{"value":"secret"}]`} {
		if !strings.Contains(body, want) {
			t.Errorf("%s lacks %s", body, want)
		}
	}
}

func TestFindPassesOverWhatIsDeniedOrNotDatastreams(t *testing.T) {
	client := bigQueryServedBy(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/denied"):
			w.WriteHeader(http.StatusForbidden)
		case strings.HasSuffix(r.URL.Path, "/foreign"):
			_, _ = io.WriteString(w, `{"schema": {"fields": [{"name": "id", "type": "INTEGER"}]}}`)
		default:
			_, _ = io.WriteString(w,
				`{"maxStaleness": "0-0 1 0:0:1.5", "requirePartitionFilter": true, "timePartitioning": {"field": "day"},
				"schema": {"fields": [
					{"name": "day", "type": "DATE"}, {"name": "name", "type": "STRING", "collation": "und:ci"}, {"name": "tags",
						"type": "STRING", "mode": "REPEATED"},
					{"name": "datastream_metadata", "type": "RECORD", "fields": [{"name": "SOURCE_TIMESTAMP"},
						{"name": "IS_DELETED"}]}]}}`)
		}
	})
	id := func(table string) destination.TableID {
		return destination.TableID{Project: "p", Dataset: "d", Table: table}
	}
	got, blocked, err := client.Find(t.Context(), []destination.TableID{id("denied"), id("orders"), id("foreign")})
	must(t, err)
	day := destination.Column{Name: "day", Type: destination.Date}
	want := destination.Table{
		ID: id("orders"), MaxStaleness: 24*time.Hour + 1500*time.Millisecond, Versions: destination.ByIsDeleted,
		RequiredPartition: day,
		Columns: []destination.Column{
			day, {Name: "name", Type: destination.String, Collated: true}, {Name: "tags", Type: destination.Array},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || blocked != nil {
		t.Error(diff, blocked)
	}
}
