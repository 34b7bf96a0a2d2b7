package bqreader_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

const orders = `CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT);
	INSERT INTO orders VALUES (1, 'paid'), (2, ''), (3, NULL), (4, 'new'), (5, 'paid')`

var orderRows = []string{"1|paid", "2|", "3|NULL", "4|new", "5|paid"}

func TestOpenDescribesTheTable(t *testing.T) {
	script := "CREATE TABLE orders (id INTEGER PRIMARY KEY, at TIMESTAMPTZ, wall DATETIME); " +
		"INSERT INTO orders (id) VALUES (1), (2)"
	stream, err := emulator.Stream{ID: "shop", MaxStaleness: 15 * time.Minute}.WithData(t.TempDir(), script, script)
	must(t, err)
	r := open(t, backfilled(t, stream).client, options())
	want := compare.Table{
		Schema: "acme.shop", Name: "public_orders", Dialect: schema.BigQuery, Stamped: true, Key: []string{"id"}, Rows: 2,
		Staleness: 15 * time.Minute,
		Columns: []compare.Column{
			{Name: "id", Type: schema.BigQuery.TypeOf("INT64")},
			{Name: "at", Type: schema.BigQuery.TypeOf("TIMESTAMP")},
			{Name: "wall", Type: schema.BigQuery.TypeOf("DATETIME")},
		},
	}
	if d := cmp.Diff(want, r.Table()); d != "" || r.ID() != ordersID {
		t.Error(d, r.ID())
	}
}

func TestOpenSaysWhatToDo(t *testing.T) {
	s := copyOf(t, orders+"; CREATE TABLE items (id INTEGER PRIMARY KEY)")
	named := func(table string) destination.TableID {
		return destination.TableID{Project: "acme", Dataset: "shop", Table: table}
	}
	for _, c := range []struct {
		behaviour  bigquery.Behaviour
		candidates []destination.TableID
		noTable    bool
		want       []string
	}{
		{noTable: true, want: []string{"cannot be derived"}},
		{candidates: []destination.TableID{named("gone")}, noTable: true, want: []string{"acme.shop.gone"}},
		{candidates: []destination.TableID{ordersID, named("public_items")}, want: []string{"public_orders", "public_items"}},
		{bigquery.Behaviour{Denied: true}, []destination.TableID{ordersID}, false, []string{
			"roles/bigquery.dataViewer", "roles/bigquery.jobUser",
		}},
		{bigquery.Behaviour{Refuse: "backendError"}, []destination.TableID{ordersID}, false, []string{
			"network", "credentials",
		}},
	} {
		s.Set(c.behaviour)
		_, err := bqreader.Open(t.Context(), s.client, c.candidates, options())
		wantError(t, err, c.want...)
		if errors.Is(err, compare.ErrNoTable) != c.noTable {
			t.Errorf("%q: want ErrNoTable to be %t", err, c.noTable)
		}
	}
	_, err := bqreader.Open(t.Context(), s.client, []destination.TableID{ordersID}, bqreader.Options{})
	wantError(t, err, "more than 0")
}

func TestEachReadIsOneQueryHoweverManyPagesItHas(t *testing.T) {
	s := copyOf(t, orders)
	s.Set(bigquery.Behaviour{PageRows: 2, EmptyPages: 2, TableBytes: 20 << 20})
	r := open(t, s.client, options())
	q := everything(r)
	if bytes, err := r.Estimate(t.Context(), q); bytes != 20<<20 || err != nil {
		t.Errorf("the estimate is %d, %v", bytes, err)
	}
	wantRows(t, r, q, orderRows...)
	q.Keys = keysOf(events.Int(2), events.Int(5), events.Int(9), events.Number("1.5"))
	wantRows(t, r, q, "2|", "5|paid")
	q.Keys = keysOf()
	wantRows(t, r, q)
	if r.Queries() != 3 || s.Queries() != 3 || r.BytesBilled() != 60<<20 {
		t.Errorf("counted %d of %d queries, and %d bytes", r.Queries(), s.Queries(), r.BytesBilled())
	}
}

func TestAConditionIsTranslatedOrRefused(t *testing.T) {
	r := open(t, copyOf(t, orders).client, options())
	where := func(text string) compare.Query {
		q := everything(r)
		q.Source.Columns = []compare.Column{
			{Name: "id", Type: schema.PostgreSQL.TypeOf("bigint")}, {Name: "status", Type: schema.PostgreSQL.TypeOf("text")}, {
				Name: "note", Type: schema.PostgreSQL.TypeOf("text"),
			},
		}
		rows, err := filter.Resolve(filter.Spec{Where: text, Table: q.Source.ForFilter()}, 10)
		must(t, err)
		q.Where = rows.Condition
		return q
	}
	wantRows(t, r, where("id > 1 AND (status = 'paid' OR status IS NULL)"), "3|NULL", "5|paid")
	_, err := read(t.Context(), r, where("status > 'm'"))
	wantError(t, err, `"status"`, "an order of its own")
	_, err = r.Estimate(t.Context(), where("note = 'x'"))
	wantError(t, err, `no column "note"`)
	if r.Queries() != 1 {
		t.Errorf("%d queries were run", r.Queries())
	}
}

func TestAKeyIsFoundByWhatItIsComparedAs(t *testing.T) {
	for _, c := range []struct {
		typ, rows string
		as        schema.Kind
		key       events.Value
		want      []string
	}{
		{"TEXT", "('a'), ('A'), ('a ')", schema.Text, events.Text("a"), []string{"a"}},
		{"TEXT", "('a  '), ('b')", schema.Padded, events.Text("a"), []string{"a  "}},
		{"TEXT", "('0A-B'), ('0a-c')", schema.UUID, events.Text("0a-b"), []string{"0A-B"}},
		{"TEXT", "('7.0'), ('8')", schema.Integer, events.Int(7), []string{"7.0"}},
		{"TEXT", "('00FF'), ('00')", schema.Binary, events.Text("0x00ff"), []string{"00FF"}},
		{"BLOB", "(x'00ff'), (x'00')", schema.Binary, events.Text(`\x00ff`), []string{"00ff"}},
		{"BIGINT", "(0), (1)", schema.Bool, events.Bool(true), []string{"1"}},
		{"DECIMAL(50, 20)", "(1.5), (2)", schema.Integer, events.Number("1.5"), []string{"1.5"}},
		{"DATETIME", "('2026-01-01 10:00:00.5'), ('2026-01-01')", schema.Timestamp,
			events.Text("2026-01-01 10:00:00.5+00:00"), []string{"2026-01-01T10:00:00.500000"}},
		// BigQuery cannot be asked for these, so every row is read.
		{"TEXT", "('2026-01-01T00:00:00'), ('x')", schema.Timestamp, events.Text("2026-01-01 00:00:00"), []string{
			"2026-01-01T00:00:00", "x",
		}},
		{"TIME", "('10:00:00'), ('11:00:00')", schema.Time, events.Text("10:00:00"), []string{"10:00:00", "11:00:00"}},
		{"DOUBLE", "(0.1), (0.2)", schema.Float64, events.Number("0.1"), []string{"0.1", "0.2"}},
	} {
		r := open(t, copyOf(t, "CREATE TABLE orders (id "+c.typ+" PRIMARY KEY); INSERT INTO orders VALUES "+c.rows).client,
			options())
		q := everything(r)
		q.Fields[0].As, q.Keys = c.as, keysOf(c.key)
		wantRows(t, r, q, c.want...)
	}
}

func TestAQueryOverTheCapIsNotRun(t *testing.T) {
	s := copyOf(t, orders)
	s.Set(bigquery.Behaviour{TableBytes: 3 << 30})
	r := open(t, s.client, options())
	bytes, estimated := r.Estimate(t.Context(), everything(r))
	rows, refused := read(t.Context(), r, everything(r))
	for _, err := range []error{estimated, refused} {
		wantError(t, err, "3.0 GiB", "1.0 GiB")
		if !errors.Is(err, bqreader.ErrOverMaxBytes) {
			t.Errorf("%q is not ErrOverMaxBytes", err)
		}
	}
	if bytes != 3<<30 || len(rows) > 0 || r.BytesBilled() != 0 {
		t.Errorf("estimated %d bytes, read %q and billed %d", bytes, rows, r.BytesBilled())
	}

	// An empty table bills the minimum, and the estimate must not promise less.
	s.Set(bigquery.Behaviour{})
	o := options()
	o.MaxBytes = 10<<20 - 1
	_, err := open(t, s.client, o).Estimate(t.Context(), everything(r))
	wantError(t, err, "10,485,760 bytes", "10,485,759")
}

func TestAFailedJobIsExplained(t *testing.T) {
	s := copyOf(t, orders)
	o := options()
	o.BillingProject = "payer"
	r := open(t, s.client, o)
	for reason, want := range map[string]string{
		"accessDenied": "roles/bigquery.jobUser on payer", "responseTooLarge": "in parts",
		"backendError": "Compare again", "invalidQuery": "job payer:us-central1.backfiller_diff_",
	} {
		s.Set(bigquery.Behaviour{FailJobs: reason})
		_, err := read(t.Context(), r, everything(r))
		wantError(t, err, want, "told to fail")
	}
	if s.Queries() != 3+4 { // Only the backend's error is worth further tries.
		t.Errorf("4 reads ran %d queries", s.Queries())
	}
}

func TestAStartWhoseAnswerIsLostRunsOneQuery(t *testing.T) {
	s := copyOf(t, orders)
	o := options()
	o.Sleep = func(context.Context, time.Duration) error {
		s.Set(bigquery.Behaviour{})
		return nil
	}
	r := open(t, s.client, o)
	s.Set(bigquery.Behaviour{LoseAnswers: true})
	wantRows(t, r, everything(r), orderRows...)
	if s.Queries() != 1 || r.Queries() != 1 {
		t.Errorf("counted %d of %d queries", r.Queries(), s.Queries())
	}
}

func TestCancellingAReadCancelsItsJob(t *testing.T) {
	s := copyOf(t, orders)
	s.Set(bigquery.Behaviour{QueryTime: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := options()
	o.Sleep = func(context.Context, time.Duration) error {
		if s.Running() != 1 {
			t.Error("no job is running")
		}
		cancel()
		return ctx.Err()
	}
	r := open(t, s.client, o)
	if _, err := read(ctx, r, everything(r)); !errors.Is(err, context.Canceled) || s.Running() != 0 {
		t.Errorf("got %v, and %d jobs are running", err, s.Running())
	}
}
