package gcp_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestTableIsLookedUpOnEveryKindOfSource(t *testing.T) {
	for _, c := range []struct {
		kind  emulator.Database
		want  schema.Dialect
		table string
	}{
		{emulator.PostgreSQL, schema.PostgreSQL, "public.orders"},
		{emulator.MySQL, schema.MySQL, "shop.orders"},
		{emulator.Oracle, schema.Oracle, "SHOP.ORDERS"},
		{emulator.SQLServer, schema.SQLServer, "dbo.Orders"},
		{emulator.Spanner, schema.Spanner, "sales.Orders"},
		{emulator.Spanner, schema.Spanner, "Orders"},
		{emulator.Salesforce, schema.Salesforce, "Account"},
		{emulator.MongoDB, schema.MongoDB, "shop.orders"},
	} {
		f := setUp(t, emulator.Stream{Database: c.kind, Tables: emulator.Tables(c.table)}, emulator.Unknowns{})
		stream := datastream.Stream{Name: f.StreamName("shop"), Source: f.ProfileName("shop-source"), Database: c.want}
		stream.Destination = destination.Config{Kind: destination.KindBigQuery, Project: "acme", Dataset: "shop"}
		want := datastream.Target{Stream: stream, Object: f.Object("shop", c.table).Name(), Table: c.table}
		if table := emulator.Tables(c.table)[0]; c.want.TakesFilters() {
			want.Schema, want.Name = table.Schema, table.Name
		}
		equal(t, "target", f.table(c.table), want)
		equal(t, "lists for "+c.table, f.Count(emulator.ListStreamObjects), 0)
	}
}

func TestAppendOnlyIsRecognised(t *testing.T) {
	for destination, want := range map[emulator.Destination]bool{emulator.Merge: false, emulator.AppendOnly: true,
		emulator.CloudStorage: true} {
		f := setUp(t, emulator.Stream{Destination: destination, Tables: emulator.Tables("a.b")}, emulator.Unknowns{})
		equal(t, "append-only", f.table("a.b").Stream.AppendOnly, want)
	}
}

func TestTargetIsTheSameHoweverItIsNamed(t *testing.T) {
	for _, names := range []emulator.Names{emulator.NamesAsAsked, emulator.NamesByID, emulator.NamesByNumber} {
		for byNumber, project := range map[bool]string{false: emulator.DefaultProject, true: emulator.DefaultProjectNumber} {
			f := setUp(t, emulator.Stream{ProfileByNumber: byNumber, Tables: emulator.Tables("a.b")},
				emulator.Unknowns{Names: names})
			want := f.table("a.b")
			equal(t, "object", want.Object, strings.Replace(f.Object("shop", "a.b").Name(), emulator.DefaultProject, project, 1))
			stream, err := f.adapter.Stream(t.Context(), "projects/"+emulator.DefaultProjectNumber+
				"/locations/us-central1/streams/shop")
			must(t, err)
			got, err := f.adapter.Table(t.Context(), stream, datastream.Ref{Object: f.Object("shop", "a.b").ID()}, nil)
			must(t, err)
			equal(t, "target", got, want)
		}
	}
}

func TestExactNameWinsAndSeveralMatchesAreAmbiguous(t *testing.T) {
	tables := append(emulator.Tables("a.Twin", "a.TWIN", "a.orders", "a.with.dot", "x.y.z"),
		emulator.Table{Schema: "b.c", Name: "d"}, emulator.Table{Schema: "x.y", Name: "z"})
	for _, ignoresCase := range []bool{false, true} {
		f := setUp(t, emulator.Stream{Tables: tables}, emulator.Unknowns{LookupIgnoresCase: ignoresCase})
		for asked, want := range map[string]string{"a.TWIN": "a.TWIN", "A.Orders": "a.orders",
			"a.with.dot": "a.with.dot", "b.c.D": "b.c.d"} {
			equal(t, asked, f.table(asked).Object, f.Object("shop", want).Name())
		}
		for asked, kind := range map[string]datastream.ErrorKind{
			"a.twin": datastream.Ambiguous, "x.y.z": datastream.Ambiguous, "orders": datastream.NotFound,
			"a.none": datastream.NotFound,
		} {
			_, err := f.resolve(datastream.Ref{Table: asked})
			_ = wantCallError(t, err, kind)
		}
	}
}

func TestSearchReadsAThousandTablesAPage(t *testing.T) {
	f, _ := withOrders(t)
	for i := range 2100 {
		f.AddTable("shop", emulator.Table{Schema: "a", Name: fmt.Sprint("t", i)})
	}
	equal(t, "table", f.table("A.T2099").Table, "a.t2099")
	equal(t, "pages", f.Count(emulator.ListStreamObjects), 3)
}

func TestEachPageOfASearchIsPaidFor(t *testing.T) {
	f, _ := withOrders(t)
	for i := range 2100 {
		f.AddTable("shop", emulator.Table{Schema: "a", Name: fmt.Sprint("t", i)})
	}
	stream, paid := f.table("public.orders").Stream, 0
	_, err := f.adapter.Table(t.Context(), stream, datastream.Ref{Table: "A.T2099"}, func(context.Context) error {
		paid++
		if paid > 2 {
			return &datastream.CallError{Kind: datastream.Throttled}
		}
		return nil
	})
	_ = wantCallError(t, err, datastream.Throttled)
	equal(t, "pages", f.Count(emulator.ListStreamObjects), 2)
}

func TestABurstOfSearchesListsTheStreamOnce(t *testing.T) {
	f, _ := withOrders(t)
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			_, err := f.resolve(datastream.Ref{Table: "PUBLIC.orders"})
			equal(t, "error", err, nil)
		})
	}
	callers.Wait()
	equal(t, "lists", f.Count(emulator.ListStreamObjects), 1)
	f.elapsed.Add(int64(3 * time.Second))
	f.table("PUBLIC.orders")
	equal(t, "lists after three seconds", f.Count(emulator.ListStreamObjects), 2)
}

func TestFailuresAreNotCached(t *testing.T) {
	f, _ := withOrders(t)
	f.Inject(emulator.Fault{Times: 1, Code: codes.PermissionDenied})
	for _, kind := range []datastream.ErrorKind{datastream.Denied, datastream.NotFound} {
		_, err := f.resolve(datastream.Ref{Table: "public.new"})
		_ = wantCallError(t, err, kind)
	}
	added := f.AddTable("shop", emulator.Table{Schema: "public", Name: "new"})
	equal(t, "object", f.table("public.new").Object, added.Name())
}
