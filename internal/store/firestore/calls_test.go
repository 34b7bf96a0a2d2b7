package firestore_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/storetest"
)

// firestoreLimit is the size of the largest request that Firestore takes.
const firestoreLimit = 10 << 20

// refusing starts a server that answers every call with one code, and reports each call's context.
func refusing(t *testing.T, code codes.Code) (database, chan context.Context) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	calls := make(chan context.Context, 100)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(firestoreLimit),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			if err := stream.RecvMsg(&emptypb.Empty{}); err != nil {
				return err
			}
			calls <- stream.Context()
			return status.Error(code, "refused")
		}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return open(t, listener.Addr().String()), calls
}

var someKey = store.Key{Kind: store.Tables, ID: "a"}

func TestCommitsAreSentOnceAndOnlySureRefusalsConflict(t *testing.T) {
	for _, c := range []struct {
		code     codes.Code
		version  store.Version
		conflict bool
	}{
		{codes.Aborted, 1, true},
		{codes.AlreadyExists, 0, true},
		{codes.FailedPrecondition, 1, true},
		{codes.NotFound, 1, true},
		{codes.NotFound, 0, false},
		{codes.Unavailable, 1, false},
		{codes.ResourceExhausted, 1, false},
		{codes.DeadlineExceeded, 1, false},
		{codes.Internal, 1, false},
	} {
		db, calls := refusing(t, c.code)
		_, err := db.Commit(t.Context(), store.Write{Record: store.Record{Key: someKey, Version: c.version}})
		if status.Code(err) != c.code || errors.Is(err, store.ErrConflict) != c.conflict || len(calls) != 1 {
			t.Errorf("%+v: got %v after %d calls", c, err, len(calls))
		}
	}
}

func TestEveryCallIsRoutedAndBounded(t *testing.T) {
	db, calls := refusing(t, codes.PermissionDenied)
	r := store.Range{Scan: store.Scans()[0], To: "z"}
	_, get := db.Get(t.Context(), someKey)
	_, list := db.List(t.Context(), store.Query{Range: r, Limit: 1})
	_, count := db.Count(t.Context(), r)
	_, commit := db.Commit(t.Context(), store.Write{Record: store.Record{Key: someKey}})
	for _, err := range []error{get, list, count, commit} {
		if status.Code(err) != codes.PermissionDenied {
			t.Fatalf("got %v, want the server's refusal", err)
		}
		call := <-calls
		headers, _ := metadata.FromIncomingContext(call)
		routed := slices.ContainsFunc(headers["x-goog-request-params"], func(v string) bool {
			return strings.Contains(v, "database_id=named")
		})
		if !routed || !slices.Equal(headers["google-cloud-resource-prefix"], []string{db.name}) {
			t.Errorf("the headers do not name the database: %v", headers)
		}
		if deadline, ok := call.Deadline(); !ok || time.Until(deadline) > 11*time.Second {
			t.Errorf("the deadline is %v", deadline)
		}
	}
}

func TestTheLargestCommitFitsOneRequest(t *testing.T) {
	db, calls := refusing(t, codes.PermissionDenied)
	if _, err := db.Commit(t.Context(), storetest.Largest()...); status.Code(err) != codes.PermissionDenied ||
		len(calls) != 1 {
		t.Errorf("got %v, and %d requests arrived whole", err, len(calls))
	}
}
