package gcp_test

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestColumnsOfEverySQLSource(t *testing.T) {
	catalog := []emulator.Column{
		{Name: "Code", Type: "VARCHAR", Length: 20, Key: true}, {Name: "total", Type: "NUMERIC", Precision: 6, Scale: 2},
	}
	sized := []schema.Column{
		{Name: "Code", Type: "VARCHAR", Length: 20, Key: true}, {Name: "total", Type: "NUMERIC", Precision: 6, Scale: 2},
	}
	unsized := []schema.Column{{Name: "Code", Type: "VARCHAR", Key: true}, {Name: "total", Type: "NUMERIC"}}
	for _, c := range []struct {
		database emulator.Database
		dialect  schema.Dialect
		schema   string
		want     []schema.Column
	}{
		{emulator.PostgreSQL, schema.PostgreSQL, "public", sized},
		{emulator.MySQL, schema.MySQL, "shop", sized},
		{emulator.Oracle, schema.Oracle, "SHOP", sized},
		{emulator.SQLServer, schema.SQLServer, "dbo", sized},
		{emulator.Spanner, schema.Spanner, "sales", unsized},
		{emulator.Spanner, schema.Spanner, "", unsized},
	} {
		f := setUp(t, emulator.Stream{Database: c.database,
			Tables: []emulator.Table{{Schema: c.schema, Name: "orders.v2", Catalog: catalog}}}, emulator.Unknowns{})
		for name, want := range map[string][]schema.Column{"orders.v2": c.want, "absent": nil} {
			got, err := f.adapter.Columns(t.Context(), f.ProfileName("shop-source"), schema.Table{
				Dialect: c.dialect, Schema: c.schema, Name: name,
			})
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s %s.%s: got %v, %v; want %v", c.dialect, c.schema, name, got, err, want)
			}
		}
		equal(t, "calls", f.Count(emulator.AnyMethod), 2)
	}
}

var ordersTable = schema.Table{Dialect: schema.PostgreSQL, Schema: "public", Name: "orders"}

func TestAFailedDiscoveryIsClassifiedAndNotRetried(t *testing.T) {
	for code, kind := range map[codes.Code]datastream.ErrorKind{
		codes.Unavailable: datastream.Unavailable, codes.ResourceExhausted: datastream.Throttled,
		codes.PermissionDenied: datastream.Denied, codes.NotFound: datastream.NotFound,
		codes.Unimplemented: datastream.Refused,
	} {
		f, _ := withOrders(t)
		f.Inject(emulator.Fault{Code: code, Times: 1})
		_, err := f.adapter.Columns(t.Context(), f.ProfileName("shop-source"), ordersTable)
		_ = wantCallError(t, err, kind)
		equal(t, "calls", f.Count(emulator.DiscoverConnectionProfile), 1)
	}
}

func TestAHangingDiscoveryEndsWithItsContext(t *testing.T) {
	f, _ := withOrders(t)
	f.Inject(emulator.Fault{Hang: true})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_ = f.Wait(ctx, func() bool { return f.Count(emulator.DiscoverConnectionProfile) > 0 })
	}()
	_, err := f.adapter.Columns(ctx, f.ProfileName("shop-source"), ordersTable)
	equal(t, "code", wantCallError(t, err, datastream.Unavailable).Code, "CANCELLED")
}

func TestAWholeDatabaseIsNeverDiscovered(t *testing.T) {
	f, _ := withOrders(t)
	for _, table := range []schema.Table{{Schema: "public", Name: "orders"},
		{Dialect: schema.PostgreSQL, Schema: "public"}} {
		_, err := f.adapter.Columns(t.Context(), f.ProfileName("shop-source"), table)
		_ = wantCallError(t, err, datastream.Invalid)
	}
	equal(t, "calls", f.Count(emulator.AnyMethod), 0)
}
