package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func askTables(id string, tables ...string) events.Message {
	m := ask(id)
	m.Table, m.Tables = "", tables
	return m
}

// tablesOfJobs returns the tables on which jobs were started, sorted.
func (w *world) tablesOfJobs() string {
	var tables []string
	for _, job := range w.jobs() {
		tables = append(tables, job.Table)
	}
	slices.Sort(tables)
	return strings.Join(tables, " ")
}

func TestAMessageWithTablesBecomesABatchWithARequestForEach(t *testing.T) {
	w := start(t, setup{streams: []emulator.Stream{{
		ID: "shop", Tables: described(orders, customers, "audit.orders", "audit.Logins"),
	}}})
	m := withPriority(events.PriorityHigh, askTables("all", "public.*", "AUDIT.logins", orders))
	m.Labels, m.RequestedBy = map[string]string{"incident": "7"}, "on-call"
	w.send(m)
	w.wantBatch("all", "3 3 map[pending:3] false")
	w.settle()
	w.send(m)
	w.during(2 * time.Minute)

	equal(w, "the tables", w.tablesOfJobs(), "audit.Logins public.customers public.orders")
	w.wantStory("all", "queued active completed")
	equal(w, "its progress", w.latest("all").Progress, events.Progress{Done: 3, Total: 3})
	w.wantFinished("all", "3 map[completed:3]")
	r := w.latest("all/audit.Logins")
	equal(w, "a table's request", fmt.Sprintln(word(r), r.Batch, r.Labels, r.Priority, r.RequestedBy),
		"completed all map[incident:7] high on-call\n")

	m.Tables = []string{"audit.*"}
	w.send(m)
	equal(w, "conflicts", len(w.topic.conflicts), 1)
}

func TestEachTableUsesTheFirstRangeColumnThatItHasAndOneWithNoneIsReported(t *testing.T) {
	with := func(name string, columns ...string) emulator.Table {
		table := described(name)[0]
		for _, column := range columns {
			table.Catalog = append(table.Catalog, emulator.Column{Name: column, Type: "TIMESTAMP"})
		}
		return table
	}
	w := start(t, setup{streams: []emulator.Stream{{ID: "shop", Tables: []emulator.Table{
		with("public.a", "modified_at", "updated_at"), with("public.b", "Modified_At"), with("public.c"),
	}}}})
	lift := w.datastream.Inject(emulator.Fault{Method: emulator.ListStreamObjects, Code: codes.Unavailable})
	w.send(events.Message{
		ID: "outage", Stream: shop, Tables: []string{"*", "public.misspelt"},
		RangeColumns: []string{"updated_at", "modified_at"}, Range: &events.Range{Last: "3h"},
	})
	w.during(time.Hour) // The window is that of the publish time all the same.
	lift()
	w.settle()

	columns := map[string]string{}
	for _, job := range w.jobs() {
		columns[job.Table], _, _ = strings.Cut(job.Filter, " ")
		w.check(strings.Contains(job.Filter, epoch.Add(-3*time.Hour).Format("15:04")), "the window in %s", job.Filter)
	}
	equal(w, "the columns", fmt.Sprint(columns), `map[public.a:updated_at public.b:"Modified_At"]`)
	w.wantLatest("rejected(COLUMN_NOT_FOUND)", "outage/public.c")
	w.wantLatest("rejected(TABLE_NOT_FOUND)", "outage/public.misspelt")
	w.wantLatest("failed(TABLES_INCOMPLETE)", "outage")
	w.wantFinished("outage", "4 map[completed:2 rejected:2]")
}

func TestTheMessagesIDCarriesItsRejection(t *testing.T) {
	w := start(t, setup{})
	w.send(askTables("typo", "public.*", "pubic.*"))
	w.wantStory("typo", "rejected(TABLE_NOT_FOUND)")
	w.wantBatch("typo", "1 0 map[rejected:1] true")
	w.wantJobs(0)
	w.send(askTables("typo", "public.*"))
	w.settle()
	w.wantLatest("completed", "typo")
}

func TestATableWhoseIDIsTakenCountsAsRejected(t *testing.T) {
	w := start(t, setup{})
	w.send(ask("all/public.orders"), askTables("all", "public.*"))
	w.settle()
	w.wantFinished("all", "2 map[completed:1 rejected:1]")
	w.wantBatch("all", "2 2 map[completed:1 rejected:1] true")
	w.check(strings.Contains(w.latest("all").Message, orders), "the message does not name the table: %s",
		w.latest("all").Message)
	w.check(len(w.topic.conflicts) == 1 && w.topic.conflicts[0].Request.Table == orders,
		"the conflicts: %v", w.topic.conflicts)
}

func TestAnIDThatIsTooLongIsCutAndStaysDistinct(t *testing.T) {
	w := start(t, setup{})
	id := strings.Repeat("é", events.MaxIDBytes/2)
	w.send(askTables(id, "public.*"))
	w.settle()
	w.wantOutcomes(map[string]int{"completed": 3})
	for id := range w.topic.requests {
		w.check(len(id) <= events.MaxIDBytes, "an ID has %d bytes", len(id))
	}
}

func TestACancelOfTheMessageEndsEachTableAndTheyCanBeRetried(t *testing.T) {
	for name, c := range map[string]events.Message{"by ID": cancel("all"),
		"by batch": {Action: events.ActionCancel, Batch: "all"}} {
		t.Run(name, func(t *testing.T) {
			s, _ := wide("shop", "prod", 80) // Not all have their requests when the cancel comes.
			w := start(t, setup{env: "MAX_RUNNING=1", streams: []emulator.Stream{s}})
			w.send(askTables("all", "public.*"))
			c.RequestedBy, c.Note = "on-call", "wrong window"
			w.send(c)
			w.settle()
			w.wantOutcomes(map[string]int{"cancelled": 81})
			w.wantFinished("all", "80 map[cancelled:80]")
			r := w.latest("all/public.t9")
			equal(w, "who cancelled, and why", r.CancelledBy+": "+r.CancelNote, "on-call: wrong window")

			w.send(retry("again", "all/public.t9"))
			w.settle()
			w.wantLatest("completed", "again")
			equal(w, "reads", w.reads()["all"], 1)
		})
	}
}

func TestALargeFilterReachesEachTable(t *testing.T) {
	w := start(t, setup{})
	row := strings.Repeat("x", 10_000)
	m := askTables("all", "public.*")
	m.Where = askFor("", row).Where
	w.send(m)
	w.settle()
	equal(w, "reads", w.reads()[row], 2)
}

func TestFullReloadsOnlyTheTablesThatAreNamed(t *testing.T) {
	w := start(t, setup{env: "ALLOW_FULL=true"})
	w.fullAskedFor = true
	w.send(events.Message{ID: "pattern", Stream: shop, Tables: []string{"public.*"}, Full: true})
	w.send(events.Message{ID: "named", Stream: shop, Tables: []string{orders}, Full: true})
	w.settle()
	w.wantLatest("rejected(INVALID_REQUEST)", "pattern")
	equal(w, "the tables", w.tablesOfJobs(), orders)
}

func TestAMessageWithTablesSurvivesAStoreThatBreaksAtAnyCall(t *testing.T) {
	for n := 3; n < 60; n += 4 {
		t.Run(fmt.Sprint("from call ", n), func(t *testing.T) {
			w := start(t, setup{})
			d := w.publish("/", encode(askTables("all", "public.*")))
			w.store.breaking(n, n%8 == 3, func() { w.deliver(d) })
			w.ack(d)
			w.during(5 * time.Minute)
			w.wantOutcomes(map[string]int{"completed": 3})
			w.wantFinished("all", "2 map[completed:2]")
			w.wantJobs(2)
		})
	}
}

func TestTheRequestsOfAMessageWithTheLargestLabelsAreMadeInCommitsThatFit(t *testing.T) {
	atScale(t)
	s, _ := wide("shop", "prod", 120)
	w := start(t, setup{streams: []emulator.Stream{s}})
	m := askTables("all", "public.*")
	m.Labels = map[string]string{}
	for i := range 10 {
		m.Labels[fmt.Sprint(i)] = strings.Repeat("<", events.MaxLabelValueBytes)
	}
	w.pause(events.Message{})
	for i := range 40 {
		w.send(on(i, fmt.Sprint("all/public.t", i)), cancel(fmt.Sprint("all/public.t", i)))
	}
	w.send(m, cancel("all"))
	w.settle()
	w.wantFinished("all", "120 map[cancelled:80 rejected:40]")
	equal(w, "errors", len(w.logged("error")), 0)
}

func TestAChoiceOfColumnsWaitsThroughAnOutageOfDiscovery(t *testing.T) {
	w := start(t, setup{streams: describedShop()})
	lift := w.datastream.Inject(emulator.Fault{Method: discovery, Code: codes.Unavailable})
	m := askInParts("a", 1)
	m.Range.Column, m.RangeColumns = "", []string{"absent", "id"}
	w.send(m)
	w.during(20 * time.Minute)
	lift()
	w.settle()
	w.wantStory("a", "queued(RETRYING) pending completed")
}

func TestAListOfTablesThatIsTooLargeIsRejectedAndNotStored(t *testing.T) {
	w := start(t, setup{})
	w.send(askTables("a", slices.Repeat([]string{strings.Repeat(`"`, events.MaxTableBytes)}, events.MaxTableNames)...))
	w.wantStory("a", "rejected(LIMIT_EXCEEDED)")
}
