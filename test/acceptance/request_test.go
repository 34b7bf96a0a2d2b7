package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
)

func TestARequestStartsOneJobAndReportsEachState(t *testing.T) {
	for name, open := range map[string]func(*testing.T) store.Store{"memory": func(*testing.T) store.Store { return nil },
		"sqlite": onDisk} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{store: open(t)})
			m := ask("a")
			m.Batch, m.Labels = "nightly", map[string]string{"team": "data"}
			w.send(m)
			w.wantStory("a", "queued pending") // Before the delivery is answered.
			w.after(pendingFor)
			w.after(activeFor)

			w.wantStory("a", "queued pending active completed")
			w.wantJobs(1)
			job, last := w.jobs()[0], w.latest("a")
			equal(w, "the rows", fmt.Sprint(rowsOf(job)), "[a]")
			equal(w, "the job's times", last.Job, events.Job{StartedAt: job.AcceptedAt, EndedAt: job.EndedAt})
			equal(w, "the progress", last.Progress, events.Progress{Done: 1, Total: 1})
			for _, e := range w.topic.history("a") {
				r := e.Request
				equal(w, "what an event is about", fmt.Sprintln(r.Stream, r.Table, r.Object, r.Batch, r.Labels, r.Digest),
					fmt.Sprintln(shop, orders, w.table(orders).Name(), m.Batch, m.Labels, last.Digest))
			}
		})
	}
}

func TestAStateThatWasNotSeenIsNotInvented(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("a"))
	w.settle()
	w.wantStory("a", "queued pending completed")
}

func TestEverySourceTypeIsServed(t *testing.T) {
	for name, source := range map[string]struct {
		database emulator.Database
		table    string
		filtered string
	}{
		"PostgreSQL":             {emulator.PostgreSQL, "public.orders", "completed"},
		"MySQL":                  {emulator.MySQL, "shop.orders", "completed"},
		"Oracle":                 {emulator.Oracle, "SHOP.ORDERS", "completed"},
		"SQL Server":             {emulator.SQLServer, "dbo.Orders", "completed"},
		"Spanner":                {emulator.Spanner, "sales.Orders", "completed"},
		"Spanner without schema": {emulator.Spanner, "Orders", "completed"},
		"Salesforce":             {emulator.Salesforce, "Order", "rejected(SOURCE_NOT_SQL)"},
		"MongoDB":                {emulator.MongoDB, "shop.orders", "rejected(SOURCE_NOT_SQL)"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{env: "ALLOW_FULL=true", streams: []emulator.Stream{
				{ID: "shop", Database: source.database, Tables: emulator.Tables(source.table)},
			}})
			w.send(askAt("some", "shop", source.table), events.Message{ID: "all", Stream: shop, Table: source.table, Full: true})
			w.settle()
			w.wantLatest(source.filtered, "some")
			w.wantLatest("completed", "all")
			w.wantJobs(1 + w.reads()["some"])
			w.fullAskedFor = true
		})
	}
}

func TestEveryWayToNameATableReachesTheSameQueue(t *testing.T) {
	for name, names := range map[string]emulator.Names{"as asked": emulator.NamesAsAsked, "by ID": emulator.NamesByID,
		"by number": emulator.NamesByNumber} {
		t.Run(name, func(t *testing.T) {
			w := start(t, setup{unknowns: emulator.Unknowns{Names: names}})
			object := w.table(orders)
			ways := map[string]events.Message{
				"full name":        {Stream: shop, Table: orders},
				"project number":   {Stream: shopByNumber, Table: orders},
				"stream ID":        {Stream: "shop", Location: "us-central1", Table: orders},
				"other case":       {Stream: shop, Table: "PUBLIC.Orders"},
				"object ID":        {Stream: shop, Object: object.ID()},
				"object name":      {Object: object.Name()},
				"object by number": {Object: shopByNumber + "/objects/" + object.ID()},
			}
			var messages []events.Message
			for id, m := range ways {
				m.ID, m.Where = id, ask(id).Where
				messages = append(messages, m)
			}
			w.queue(messages...)
			w.settle()
			w.wantOutcomes(map[string]int{"completed": len(ways)})
			w.wantJobs(1)
			equal(w, "the table", w.latest("other case").Table, orders)
		})
	}
}

func TestAnotherLetterCaseMustMatchOneTable(t *testing.T) {
	for _, ignoresCase := range []bool{false, true} {
		t.Run(fmt.Sprint("look-up ignores case: ", ignoresCase), func(t *testing.T) {
			w := start(t, setup{
				streams:  []emulator.Stream{{ID: "shop", Tables: emulator.Tables("public.orders", "public.Orders")}},
				unknowns: emulator.Unknowns{LookupIgnoresCase: ignoresCase},
			})
			w.send(askAt("exact", "shop", "public.Orders"), askAt("vague", "shop", "public.ORDERS"))
			w.settle()
			w.wantStory("vague", "rejected(TABLE_NOT_FOUND)")
			w.wantJobs(1)
			equal(w, "the table", w.jobs()[0].Table, "public.Orders")
		})
	}
}

func TestOnlyAllowedStreamsMayBeNamed(t *testing.T) {
	for _, pattern := range []string{"shop", "other,sh*", shop, shopByNumber, "projects/*/locations/*/streams/shop"} {
		t.Run(pattern, func(t *testing.T) {
			w := start(t, setup{env: "STREAMS=" + pattern, streams: []emulator.Stream{
				{ID: "shop", Tables: emulator.Tables(orders)}, {ID: "payroll", Tables: emulator.Tables(orders)},
			}})
			byNumber := ask("by number")
			byNumber.Stream = shopByNumber
			byObject := events.Message{ID: "by object", Object: w.datastream.Object("payroll", orders).Name(), Where: "id = 1"}
			w.send(ask("by ID"), byNumber, askAt("by name", "payroll", orders), byObject)
			w.settle()
			w.wantLatest("completed", "by ID", "by number")
			w.wantLatest("rejected(NOT_ALLOWED)", "by name", "by object")
			equal(w, "jobs on payroll", w.datastream.Peak("payroll-source"), 0)
		})
	}
}

func TestEveryFormOfAMessageIsTheSameRequest(t *testing.T) {
	w := start(t, setup{})
	data := fmt.Sprintf(`{"stream": %q, "table": %q, "where": "t.key1 = 'value1'"}`, shop, orders)
	withID := `{"id": "a", ` + data[1:]
	forms := []string{
		withID,
		"\ufeff" + strings.ReplaceAll(withID, ", ", ",\r\n\t") + "\r\n",
		strings.Replace(withID, `"where"`, `"batch": null, "sql_where_clause"`, 1),
		`{"specversion": "1.0", "id": "a", "source": "detector", "type": "repair", "data": ` + data + `}`,
	}
	for _, form := range forms {
		w.ack(w.publish("/", []byte(form)))
	}
	equal(w, "answers", w.topic.copies[w.latestEvent("a").ID], len(forms))
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 1})
	w.wantJobs(1)
}

func TestBadInputIsAcknowledgedAndRejected(t *testing.T) {
	w := start(t, setup{streams: []emulator.Stream{{
		ID: "shop", Database: emulator.MySQL, Tables: emulator.Tables(orders),
	}}})
	for id, bad := range map[string]struct{ stream, table, rest, reason, names string }{
		"typo":      {shop, orders, `"were": "id = 1"`, "INVALID_REQUEST", "where"},
		"no stream": {shop + "s", orders, `"where": "id = 1"`, "STREAM_NOT_FOUND", "stream"},
		"no table":  {shop, "public.order", `"where": "id = 1"`, "TABLE_NOT_FOUND", "table"},
		"like":      {shop, orders, `"where": "ref LIKE '` + secret + `%'"`, "INVALID_FILTER", "LIKE"},
		"backslash": {shop, orders, `"keys": {"columns": ["ref"], "values": ["` + secret + `\\"]}`,
			"INVALID_FILTER", "backslash"},
		"parts": {shop, orders, `"range": {"column": "id", "from": 0, "to": 10001, "step": 1}`, "LIMIT_EXCEEDED", "range"},
		"huge": {shop, orders, `"where": "` + strings.Repeat(" ", events.MaxDataBytes) + `id = 1"`,
			"LIMIT_EXCEEDED", "data"},
	} {
		w.ack(w.publish("/",
			fmt.Appendf(nil, `{"id": %q, "stream": %q, "table": %q, %s}`, id, bad.stream, bad.table, bad.rest)))
		w.wantStory(id, "rejected("+bad.reason+")")
		w.check(strings.Contains(w.latest(id).Message, bad.names), "%s: %q does not name %q", id,
			w.latest(id).Message, bad.names)
	}
	w.ack(w.publish("/", []byte("no JSON")))
	w.wantStory(fmt.Sprint("message-", w.messages.Load()), "rejected(INVALID_REQUEST)")
	equal(w, "the answer to what is no delivery", w.deliver(delivery{"/", "{}"}), http.StatusBadRequest)
	w.during(5 * time.Minute)
	w.wantCalls(emulator.StartBackfillJob, 0)
}

func TestANewTableIsNotRememberedAsMissing(t *testing.T) {
	w := start(t, setup{})
	m := askAt("a", "shop", "public.refunds")
	w.send(m, m)
	w.datastream.AddTable("shop", emulator.Tables(m.Table)[0])
	w.send(m)
	w.settle()
	w.wantLatest("completed", "a")
}

func TestADestinationThatGetsCopiesIsWarnedOf(t *testing.T) {
	tables := described(orders)
	w := start(t, setup{streams: []emulator.Stream{
		{ID: "merge", Tables: tables},
		{ID: "append", Tables: tables, Destination: emulator.AppendOnly},
		{ID: "files", Tables: tables, Destination: emulator.CloudStorage},
	}})
	for stream, want := range map[string]string{"merge": "[]", "append": "[APPEND_ONLY]", "files": "[APPEND_ONLY]"} {
		w.send(askAt(stream, stream, orders))
		w.settle()
		w.wantLatest("completed", stream)
		for _, e := range w.topic.history(stream) {
			equal(w, "the warnings on "+stream, fmt.Sprint(e.Request.Warnings), want)
		}
	}
}
