package page_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/handler"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

var (
	now   = time.Date(2026, 3, 3, 9, 41, 7, 0, time.UTC)
	noLog = slog.New(slog.DiscardHandler)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func statusOf(s store.Store) http.Handler {
	return handler.Status(status.Reader{Store: s, Now: func() time.Time { return now }, Log: noLog}, noLog)
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
	return answer
}

// builder writes records as the worker would have left them, which is far quicker than running it for a day.
type builder struct {
	*records.Tx
	t testing.TB
}

func build(t testing.TB, s store.Store, fill func(builder)) {
	t.Helper()
	tx := records.Begin(t.Context(), s, new(records.Cache), noLog)
	fill(builder{tx, t})
	must(t, tx.Commit())
}

func target(stream, table string) datastream.Target {
	const parent = "projects/acme-data/locations/us-central1/"
	s := datastream.Stream{Name: parent + "streams/" + stream, Source: parent + "connectionProfiles/" + stream + "-db"}
	return datastream.Target{Stream: s, Object: s.Name + "/objects/" + table, Table: table}
}

// request stores a request whose latest event, some time ago, had this data.
func (b builder) request(on datastream.Target, ago time.Duration, data events.Request) *backfill.Request {
	at, r := now.Add(-ago), b.Request(backfill.RequestKey(data.ID))
	*r = backfill.Request{
		ID: data.ID, Message: "14203958817402651", Batch: data.Batch, Labels: data.Labels, Phase: backfill.Queued, Since: at,
		RetryOf: data.RetryOf, Asker: backfill.Asker{RequestedBy: data.RequestedBy},
		Ref: datastream.Ref{Stream: on.Stream.Name, Table: on.Table}, Target: on,
	}
	steps := []backfill.Step{{State: events.StateQueued}}
	if data.State != events.StateQueued && data.State != events.StateRejected {
		for done := range data.Progress.Done + 1 {
			steps = append(steps, backfill.Step{State: events.StateActive, Done: done})
		}
	}
	data.Final = data.State.Final()
	if data.Final {
		r.Phase, r.KeepUntil, r.KeepsFilter = backfill.Ended, now.Add(24*time.Hour), true
		steps = append(steps, backfill.Step{State: data.State, Reason: data.Reason, Done: data.Progress.Done})
	}
	for i := range steps {
		steps[i].Sequence, steps[i].Time = i+1, at.Add(-time.Duration(len(steps)-1-i)*47*time.Second)
	}
	data.Stream, data.Table, data.Sequence = on.Stream.Name, on.Table, len(steps)
	if len(steps) > 12 {
		steps = append(steps[:4], steps[len(steps)-6:]...)
	}
	for _, e := range data.Errors {
		r.Errors = append(r.Errors, datastream.ErrorDetail{Reason: e.Reason, Message: e.Message, Redacted: true})
	}
	if data.RetryOf != "" {
		from := b.Request(backfill.RequestKey(data.RetryOf))
		from.Retries = append(from.Retries, r.ID)
	}
	r.Verify = data.Verification != nil
	encoded, err := json.Marshal(data)
	must(b.t, err)
	r.PublishedAt, r.AcceptedAt = steps[0].Time, steps[0].Time
	r.Outbox = backfill.Outbox{
		Events: []backfill.Event{{Time: at, Request: encoded}}, Sent: data.Sequence, Timeline: steps,
	}
	return r
}

// run gives a request a job, and a slot of a source that has so many.
func (b builder) run(r *backfill.Request, slots int) {
	r.Phase, r.TriedAt = backfill.Running, r.Since
	*b.Table(backfill.KeyOf(r.Target)) = backfill.Table{
		Target: r.Target, Phase: backfill.Watching, Due: now, Job: &backfill.Job{
			Members: []string{r.Key()}, DecidedAt: r.Since,
		},
	}
	source := b.Source(backfill.SourceKey(r.Target.Stream.Source))
	source.Hold(r.Target, r.Since)
	source.Cap = slots
}

// wait puts a request's table into its source's slot queue.
func (b builder) wait(r *backfill.Request) {
	*b.Table(backfill.KeyOf(r.Target)) = backfill.Table{Target: r.Target, Phase: backfill.Waiting, WaitingSince: r.Since}
	b.Source(backfill.SourceKey(r.Target.Stream.Source)).Remember(r.Target.Stream.Source)
}

// secret stands for a value in a filter.
const secret = "pat@example.com"

// busyStore returns the morning after an outage.
func busyStore(t testing.TB) *memstore.Store {
	s := memstore.New()
	fillBusy(t, s)
	auditOf(t, s, 42, auditedTables())
	return s
}

func fillBusy(t testing.TB, s store.Store) {
	const outage, nightly = "outage-0303", "nightly-0303"
	repair := func(table string, state events.State, done int) events.Request {
		return events.Request{
			ID: outage + "/" + table, State: state, Batch: outage, Progress: events.Progress{Done: done, Total: 12},
			RequestedBy: "on-call", Note: "Replication slot lost at 02:10",
		}
	}
	build(t, s, func(b builder) {
		b.Heartbeat().At = now.Add(-21 * time.Second)
		b.Pauses().All = []backfill.Pause{{
			ID: "billing-failover", Scope: backfill.Scope{Stream: "billing"}, Since: now.Add(-26 * time.Minute), Drained: true,
			Asker: backfill.Asker{RequestedBy: "on-call", Note: "Database failover until 10:00"},
		}}
		*b.Batch(backfill.BatchKey(outage)) = backfill.Batch{Name: outage, Round: backfill.Round{Size: 40}}

		running := b.request(target("shop", "public.orders"), 252*time.Second, repair("public.orders", events.StateActive, 9))
		running.Work.Todo, running.Work.Preview = []string{"email = '" + secret + "'"}, "email = '"+secret+"'"
		b.run(running, 2)
		b.run(b.request(target("shop", "public.payments"), 98*time.Second, repair("public.payments", events.StateActive, 4)),
			2)
		b.run(b.request(target("stock", "dbo.levels"), 34*time.Second, events.Request{
			ID: "ticket-4821", State: events.StateActive, Priority: events.PriorityHigh, RequestedBy: "support",
			Note: "Wrong stock on the site",
		}), 4)
		b.wait(b.request(target("shop", "public.refunds"), 12*time.Minute, repair("public.refunds", events.StateQueued, 0)))
		b.wait(b.request(target("billing", "public.invoices"), 19*time.Minute, events.Request{
			ID: nightly + "/invoices", State: events.StateQueued, Batch: nightly, RequestedBy: "nightly-validation",
		}))
		b.Source(backfill.SourceKey(target("billing", "").Stream.Source)).Cap = 2
		b.request(target("shop", "public.tags"), 70*time.Minute, events.Request{
			ID: outage + "/public.tags", State: events.StateRejected, Reason: events.ReasonColumnNotFound, Batch: outage,
			RequestedBy: "on-call",
		})
		failed := b.request(target("stock", "dbo.movements"), 6*time.Hour+9*time.Minute, events.Request{
			ID: nightly + "/movements", State: events.StateFailed, Reason: events.ReasonJobFailed, Batch: nightly,
			Message:  "The job failed on its last attempt. Fix what the errors name, then retry the request.",
			Progress: events.Progress{Done: 56, Total: 80}, RequestedBy: "nightly-validation", Note: "Row counts differ",
			Labels: map[string]string{"team": "data", "check": "row-count"},
			Errors: []events.Error{{Reason: "BACKFILL_FAILED", Message: "disk full while reading email = '[value]'"}},
		})
		failed.Work.Preview = running.Work.Preview

		names := []string{"customers", "order_items", "products", "shipments", "coupons"}
		for i := range 36 {
			table := fmt.Sprint("public.archive_", i)
			if i < len(names) {
				table = "public." + names[i]
			}
			data := repair(table, events.StateCompleted, 12)
			data.Verification = &events.Verification{
				Result: events.VerificationConfirmed, Rows: 1204, Refreshed: 1204, BytesBilled: 20 << 20,
			}
			if v := data.Verification; table == "public.products" {
				v.Result, v.Refreshed, v.Message = events.VerificationPartial, 1187,
					"Some rows are older than the job, or named keys are missing."
			}
			b.request(target("shop", table), time.Duration(3+2*i)*time.Minute, data)
		}
		for hour, n := range []int{0, 4, 7, 5, 9, 14, 27, 34, 19, 6, 3, 2, 4, 6, 5, 9, 12, 10, 13, 8, 11, 14, 9, 7} {
			for i := range n {
				data := events.Request{
					ID: fmt.Sprintf("check-%02d-%02d", hour, i), State: events.StateCompleted, RequestedBy: "hourly-validation",
				}
				if hour >= 6 && hour <= 8 {
					data.Batch, data.RequestedBy = nightly, "nightly-validation"
				}
				if hour%7 == 5 && i < 2 {
					data.State = events.StateCancelled
				} else if hour == 7 && i == 0 {
					data.State = events.StateExpired
				}
				b.request(target("shop", "public."+names[i%len(names)]), time.Duration(hour)*time.Hour+time.Duration(i)*time.Minute,
					data)
			}
		}
	})
}

// message stores a message that has ended, with a table in each of these states.
func (b builder) message(id string, states ...events.State) {
	data := events.Request{ID: id, Tables: []string{"public.*"}, State: events.StateCompleted}
	data.Progress.Total = len(states)
	for i, state := range states {
		table := fmt.Sprint("public.t", i)
		b.request(target("shop", table), time.Hour-time.Duration(i)*time.Second, events.Request{
			ID: id + "/" + table, Batch: id, State: state,
		})
		if state != events.StateCompleted {
			data.State, data.Reason = events.StateFailed, events.ReasonTablesIncomplete
			data.Message = "Those that were not rejected can be retried."
		}
	}
	r := b.request(target("shop", ""), 0, data)
	r.Token = id
	r.Fanout = &backfill.Fanout{
		Tables: data.Tables, Made: len(states), Progress: backfill.Progress(data.Progress),
	}
	*b.Batch(backfill.BatchKey(id)) = backfill.Batch{
		Name: id, Round: backfill.Round{Size: len(states), Parent: id, Finished: true},
	}
}
