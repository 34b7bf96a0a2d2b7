package handler_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/status"
)

func TestAListNamesItsBadParameter(t *testing.T) {
	log := logging.New(io.Discard, "")
	h := handler.Status(status.Reader{Store: memstore.New(), Now: time.Now, Log: log}, log)
	for query, want := range map[string]string{
		"state=done":          `"state": "done" is not one of`,
		"since=03/01/2026":    `"since": "03/01/2026" is neither a time`,
		"waiting=soon":        `"waiting": "soon" is not one of`,
		"verification=good":   `"verification": "good" is not one of`,
		"since=-1h":           `"since": "-1h" is neither`,
		"label=team":          `"label": "team" is not of the form key=value`,
		"label=a=1&label=a=2": `"a" is given two values`,
		"pageSize=-1":         `"pageSize": "-1" is not a whole number`,
		"pageSize=many":       `"pageSize": "many" is not a whole number`,
		"pageToken=abc":       `"pageToken": the page token is not one`,
		"table=a&table=b":     `"table": give it once`,
		"table=%ff":           `"table": it is not UTF-8`,
		"page_size=":          `"page_size": it is unknown`,
		"batch=100%":          "percent-encode",
		"batch=a;b":           "percent-encode",
	} {
		if code, a := ask(t, h, http.MethodGet, "/requests?"+query); code != http.StatusBadRequest ||
			!strings.Contains(a.Error.Message, want) {
			t.Errorf("%s: got %d, %+v", query, code, a.Error)
		}
	}
	for _, path := range []string{"/", "/requests"} {
		if code, _ := ask(t, h, http.MethodPost, path); code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: got %d", path, code)
		}
	}
}
