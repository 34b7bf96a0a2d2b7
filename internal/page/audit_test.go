package page_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/memstore"
)

const day = 24 * time.Hour

// audited is a table with its last nights, in the letters of a strip. Before those it matched.
type audited struct {
	stream, table string
	kind          ledger.CoverageKind
	nights        string
}

func auditedTables() []audited {
	all := []audited{
		{"shop", "public.orders", ledger.Compared, "rmmmmmmmmmrmmmdd"},
		{"shop", "public.payments", ledger.Compared, "rmmrmrrr"},
		{"billing", "public.invoices", ledger.Compared, "u"},
		{"stock", "public.levels", ledger.Compared, "....."},
		{"shop", "public.sessions", ledger.Uncovered, ""},
		{"shop", "public.tmp_import", ledger.Skipped, ""},
	}
	for i := range 54 {
		all = append(all, audited{
			"shop", fmt.Sprintf("public.archive_%02d", i), ledger.Compared,
			strings.Repeat("r", i%7/6) + strings.Repeat("m", i%40),
		})
	}
	return all
}

func resultOf(n ledger.Name, letter byte, at time.Time) events.Comparison {
	c := events.Comparison{
		ID: fmt.Sprintf("%s-%x", at.Format("20060102"), n.Table), Stream: n.Stream, Table: n.Table,
		Result:  events.VerdictMatch,
		Trigger: events.TriggerSchedule, StartedAt: at.Add(-7 * time.Minute), FinishedAt: at, Version: "v3.0.0",
		Source: "postgres://audit@10.0.0.5/shop", Destination: "acme-data.shop." + strings.ReplaceAll(n.Table, ".", "_"),
		Key: []string{"id"}, Compared: []string{"status", "cents", "updated_at"}, BytesBilled: 3 << 30,
		RowCounts: events.RowCounts{Rows: 48_210_334},
	}
	switch letter {
	case 'r':
		c.Repaired, c.RepairedColumns, c.Requests, c.Evidence = 17, []string{"status"},
			[]string{"ticket-4821"}, events.EvidenceSlot
	case 'd':
		c.Result, c.Changed, c.Extra, c.Evidence, c.Trigger = events.VerdictDiffer, 2, 12,
			events.EvidenceSlot, events.TriggerRecovery
		c.Columns = []events.ColumnCount{{Column: "cents", Rows: 2}}
		c.NotRepaired = []events.Cause{{
			Reason: events.ComparisonUnhealed, Message: "an earlier repair did not heal these rows",
		}}
	case 'u':
		c.Result, c.Reason, c.Message = events.VerdictUnknown, events.ComparisonCopyBehind, "the copy is 7h behind its source"
	}
	return c
}

// auditOf stores what an audit would have after so many nights.
func auditOf(t testing.TB, s store.Store, nights int, tables []audited) {
	shards := map[int][]audited{}
	nameOf := func(a audited) ledger.Name {
		return ledger.Name{Stream: target(a.stream, "").Stream.Name, Table: a.table}
	}
	for _, a := range tables {
		shards[nameOf(a).Shard()] = append(shards[nameOf(a).Shard()], a)
	}
	for shard, tables := range shards {
		must(t, (&ledger.Ledger{Store: s}).Change(t.Context(), shard, func(tx *ledger.Tx) (err error) {
			tx.LastRun = now.Add(-4 * time.Hour)
			for _, a := range tables {
				table := tx.Add(nameOf(a))
				why := map[ledger.CoverageKind]string{ledger.Uncovered: "No rule matches it.", ledger.Skipped: "Scratch tables"}
				table.Cover(ledger.Coverage{Since: now.Add(-500 * day), Kind: a.kind, Every: day, Why: why[a.kind]})
				table.DueAt = now.Add(19 * time.Hour)
				letters := strings.Repeat("m", nights) + a.nights
				for ago := nights - 1; ago >= 0 && a.kind == ledger.Compared; ago-- {
					if letter := letters[len(letters)-1-ago]; letter != '.' {
						at := now.Add(-5*time.Hour - time.Duration(ago)*day)
						err = cmp.Or(err, tx.Finish(table, resultOf(table.Name, letter, at), 400*day))
					}
				}
			}
			return err
		}))
	}
}

func TestTheOverviewOpensWithHowTheTablesStand(t *testing.T) {
	wantText(t, statusOf(busyStore(t)), "/", http.StatusOK,
		"Is the copy right? The audit last ran 4h 00m ago All 60 tables 55 Match 1 Differ 1 Overdue 1 Not covered 1 No "+
			"verdict 1 Skipped",
		"differ public.orders in shop Wrong rows: 14.",
		"unknown public.invoices in billing It is overdue. COPY_BEHIND: the copy is 7h behind",
		"overdue public.levels in stock 5d 5h ago Jobs running")
}

func TestATableHasItsHistoryWhatIsWrongAndTheNextStep(t *testing.T) {
	h := statusOf(busyStore(t))
	wantText(t, h, "/?view=table&stream=shop&table=ORDERS+", http.StatusOK,
		"backfiller diff --comparison 20260303-7075626c69632e6f7264657273 --source URL --show-values",
		"What is wrong 5h 00m ago Rows 14 wrong of 48,210,334 rows Changed 2", "Wrong in cents", "REPAIR_DID_NOT_HEAL",
		"17 repaired of 48,210,334 rows by ticket-4821", "The stream was recovered", "Older comparisons")
	wantText(t, h, "/?view=table&table=payments", http.StatusOK, "match recurring",
		"It needs repair again and again, in status.")
	wantText(t, h, "/?view=table&table=sessions", http.StatusOK, "not covered", "Give it a rule",
		"No comparison of it is stored.")
	wantText(t, h, "/?view=table&table=nothing", http.StatusNotFound, "No one audited table has this name")
	wantText(t, h, "/?view=table&table=orders&pageToken=x", http.StatusBadRequest, "page token")
	wantText(t, h, "/?view=comparison&id=../x", http.StatusNotFound, "No comparison has this ID")
	wantText(t, h, "/?view=tables&standing=fine", http.StatusBadRequest, "is not one of", "Search")
}

func TestAnAuditThatHasStoppedOrNeverRanIsNoAllClear(t *testing.T) {
	s := memstore.New()
	wantText(t, statusOf(s), "/?view=tables", http.StatusOK, "No audit has run here.")
	auditOf(t, s, 3, auditedTables())
	must(t, (&ledger.Ledger{Store: s}).Change(t.Context(), ledger.NoShard, func(tx *ledger.Tx) error {
		tx.LastRun = now.Add(-2 * day)
		tx.Streams = map[string]*ledger.Stream{"streams/shop": {Problem: "Datastream denied access"}}
		return nil
	}))
	for _, view := range []string{"/", "/?view=tables"} {
		wantText(t, statusOf(s), view, http.StatusOK, "The audit has stopped It last ran 2d 0h ago",
			"trouble with shop Datastream denied")
	}
}
