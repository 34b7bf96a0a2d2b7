package gcp_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/engine"
	"github.com/backfiller/backfiller/internal/gcp"
)

var (
	_ engine.Datastream = (*gcp.Datastream)(nil)
	_ engine.Publisher  = (*gcp.Publisher)(nil)
)

var epoch = time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC)

// fixture is the adapter and an emulator with one stream, "shop", whose jobs are held.
type fixture struct {
	*emulator.Emulator
	t       *testing.T
	adapter *gcp.Datastream
	elapsed atomic.Int64
}

func setUp(t *testing.T, s emulator.Stream, unknowns emulator.Unknowns) *fixture {
	t.Helper()
	f := &fixture{t: t}
	now := func() time.Time { return epoch.Add(time.Duration(f.elapsed.Load())) }
	s.ID = "shop"
	var err error
	f.Emulator, err = emulator.Start(emulator.Config{
		Now: now, Hold: true, Streams: []emulator.Stream{s}, Unknowns: unknowns,
	})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	f.adapter, err = gcp.NewDatastream(t.Context(), now, gcp.ClientOptions(f.Addr())...)
	must(t, err)
	t.Cleanup(func() { must(t, f.adapter.Close()) })
	return f
}

func withOrders(t *testing.T) (*fixture, *emulator.Object) {
	t.Helper()
	f := setUp(t, emulator.Stream{Tables: emulator.Tables("public.orders")}, emulator.Unknowns{})
	return f, f.Object("shop", "public.orders")
}

func (f *fixture) resolve(ref datastream.Ref) (datastream.Target, error) {
	stream, err := f.adapter.Stream(f.t.Context(), f.StreamName("shop"))
	if err != nil {
		return datastream.Target{}, err
	}
	return f.adapter.Table(f.t.Context(), stream, ref, nil)
}

func (f *fixture) table(name string) datastream.Target {
	f.t.Helper()
	target, err := f.resolve(datastream.Ref{Table: name})
	must(f.t, err)
	return target
}

func wantCallError(t *testing.T, err error, kind datastream.ErrorKind) *datastream.CallError {
	t.Helper()
	fault, ok := errors.AsType[*datastream.CallError](err)
	if !ok || fault.Kind != kind {
		t.Fatalf("got %#v, want a fault of kind %s", err, kind)
	}
	return fault
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
