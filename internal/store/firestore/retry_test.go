package firestore_test

import (
	"net"
	"sync/atomic"
	"testing"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/backfiller/backfiller/internal/store"
)

// breaking is a Firestore that holds one document. It ends its first reads with an error, after it has sent their
// answer.
type breaking struct {
	pb.UnimplementedFirestoreServer
	code   codes.Code
	breaks int32
	calls  atomic.Int32
}

var theDocument = &pb.Document{
	Name: "documents/" + string(someKey.Kind) + "/" + someKey.ID, UpdateTime: &timestamppb.Timestamp{Seconds: 1},
}

func (b *breaking) end(sendErr error) error {
	if b.calls.Add(1) <= b.breaks {
		return status.Error(b.code, "broken")
	}
	return sendErr
}

func (b *breaking) BatchGetDocuments(
	_ *pb.BatchGetDocumentsRequest, stream pb.Firestore_BatchGetDocumentsServer,
) error {
	return b.end(stream.Send(&pb.BatchGetDocumentsResponse{
		Result: &pb.BatchGetDocumentsResponse_Found{Found: theDocument},
	}))
}

func (b *breaking) RunQuery(_ *pb.RunQueryRequest, stream pb.Firestore_RunQueryServer) error {
	return b.end(stream.Send(&pb.RunQueryResponse{Document: theDocument}))
}

func (b *breaking) RunAggregationQuery(
	_ *pb.RunAggregationQueryRequest, stream pb.Firestore_RunAggregationQueryServer,
) error {
	one := map[string]*pb.Value{"count": {ValueType: &pb.Value_IntegerValue{IntegerValue: 1}}}
	return b.end(stream.Send(&pb.RunAggregationQueryResponse{Result: &pb.AggregationResult{AggregateFields: one}}))
}

func (b *breaking) open(t *testing.T) database {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	pb.RegisterFirestoreServer(server, b)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return open(t, listener.Addr().String())
}

func TestABrokenReadIsRetriedOnce(t *testing.T) {
	all := store.Range{Scan: store.Scans()[0], To: "z"}
	for name, read := range map[string]func(database) (found int, err error){
		"Get": func(db database) (int, error) {
			records, err := db.Get(t.Context(), someKey)
			return len(records), err
		},
		"List": func(db database) (int, error) {
			records, err := db.List(t.Context(), store.Query{Range: all, Limit: 10})
			return len(records), err
		},
		"Count": func(db database) (int, error) { return db.Count(t.Context(), all) },
	} {
		for _, c := range []struct {
			code          codes.Code
			breaks, calls int32
			want          codes.Code
			found         int
		}{
			{code: codes.Unavailable, breaks: 1, calls: 2, found: 1},
			{code: codes.Internal, breaks: 1, calls: 2, found: 1},
			{code: codes.Unavailable, breaks: 2, calls: 2, want: codes.Unavailable},
			{code: codes.PermissionDenied, breaks: 1, calls: 1, want: codes.PermissionDenied},
			{code: codes.ResourceExhausted, breaks: 1, calls: 1, want: codes.ResourceExhausted},
		} {
			server := &breaking{code: c.code, breaks: c.breaks}
			found, err := read(server.open(t))
			if found != c.found || status.Code(err) != c.want || server.calls.Load() != c.calls {
				t.Errorf("%s, %+v: found %d after %d calls, with the error %v", name, c, found, server.calls.Load(), err)
			}
		}
	}
}
