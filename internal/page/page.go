// Package page renders the read-only web page of the Status function.
//
// Every view is at one path, and is chosen by the query. So links are relative, and work under any
// prefix, and an ID never meets a router that would rewrite it.
//
// No view may show a filter's values. Those are in [status.Detail]'s Filter and Part, and in the
// errors that an earlier release stored.
package page

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Reader is the part of [status.Reader] that the page needs.
type Reader interface {
	Time() time.Time
	LastTick(ctx context.Context) (time.Time, error)
	Pulse(ctx context.Context) (string, error)
	Dashboard(ctx context.Context) (status.Dashboard, error)
	List(ctx context.Context, q status.Query) (events.RequestList, error)
	Detail(ctx context.Context, id string) (status.Detail, bool, error)
	Advise(ctx context.Context, d status.Detail, mostTables int) (status.Advice, error)
	BatchProgress(ctx context.Context, name string) (status.Progress, error)
	Tables(ctx context.Context, q status.TableQuery) (events.TableList, error)
	Table(ctx context.Context, stream, table string) (events.TableStanding, error)
	Comparisons(ctx context.Context, q status.ComparisonQuery) (events.ComparisonList, error)
	Comparison(ctx context.Context, id string) (events.Comparison, bool, error)
}

// document is what the templates are given.
type document struct {
	Title         string
	Now, LastTick time.Time
	// Version is the same for two renderings between which nothing is known to have changed.
	Version string
	// At most one of these is set, and Problem may go with History or Tables.
	Overview   *overview
	History    *history
	Request    *request
	Tables     *tables
	Table      *table
	Comparison *events.Comparison
	Problem    *problem
}

// problem is why a view could not be shown.
type problem struct {
	code             int
	Heading, Message string
}

// TicksStopped reports whether nothing moves the work on.
func (d *document) TicksStopped() bool {
	return d.Problem == nil && d.Now.Sub(d.LastTick) > status.TickOverdue
}

// Serve answers a GET or a HEAD of the page.
func Serve(w http.ResponseWriter, r *http.Request, reader Reader, log *slog.Logger) {
	ctx, d := r.Context(), &document{Now: reader.Time()}
	err := d.readVersion(ctx, reader)
	if err == nil && r.Header.Get("If-None-Match") == d.Version {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	if err == nil {
		err = d.read(ctx, reader, r.URL.RawQuery)
	}
	if err != nil {
		if ctx.Err() != context.Canceled { // A browser often leaves a page while it refreshes.
			log.ErrorContext(ctx, "could not read the store", "error", err.Error())
		}
		d = &document{Now: d.Now}
		d.refuse(http.StatusServiceUnavailable, "The store could not be read",
			"This page tries again by itself. The function's log has the cause.")
	}
	var body bytes.Buffer
	if err := render(&body, d); err != nil {
		log.ErrorContext(ctx, "could not render the page", "error", err.Error())
		http.Error(w, "the page could not be rendered; see the function's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", loadAssets().policy)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if d.Problem != nil {
		w.WriteHeader(d.Problem.code)
	}
	_, _ = body.WriteTo(w) // It fails only if the caller has gone.
}

// maxUnchanged is how long an open tab goes without a whole refresh. Some things change with time alone, and a
// request's reason to wait changes without an event.
const maxUnchanged = 10 * time.Minute

// readVersion comes before the other reads, so that a change among them makes the next version differ.
func (d *document) readVersion(ctx context.Context, reader Reader) error {
	pulse, err := reader.Pulse(ctx)
	if err != nil {
		return err
	}
	d.LastTick, err = reader.LastTick(ctx)
	d.Version = fmt.Sprintf(`"%s-%d-%t"`, pulse, d.Now.Truncate(maxUnchanged).Unix(), d.TicksStopped())
	return err
}

// read fills in the view that a query asks for. It returns only the store's errors.
func (d *document) read(ctx context.Context, reader Reader, rawQuery string) error {
	parameters, malformed := url.ParseQuery(rawQuery)
	view := parameters.Get("view")
	parameters.Del("view")
	switch {
	case malformed != nil:
		d.refuse(http.StatusBadRequest, "This address is malformed", "Percent-encode the values in its query.")
	case view == "":
		return d.readOverview(ctx, reader)
	case view == "history":
		return d.readHistory(ctx, reader, parameters)
	case view == "request":
		return d.readRequest(ctx, reader, parameters.Get("id"))
	case view == "tables":
		return d.readTables(ctx, reader, parameters)
	case view == "table":
		return d.readTable(ctx, reader, parameters)
	case view == "comparison":
		return d.readComparison(ctx, reader, parameters.Get("id"))
	default:
		d.refuse(http.StatusNotFound, "There is no such view", "Choose one above.")
	}
	return nil
}

func (d *document) refuse(code int, heading, message string) {
	d.Title, d.Problem = heading, &problem{code, heading, message}
}
