package firestore_test

import (
	"net"
	"testing"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

// stoppedClock is an empty database whose clock is not this machine's.
type stoppedClock struct {
	pb.UnimplementedFirestoreServer
	at time.Time
}

func (s stoppedClock) BatchGetDocuments(
	request *pb.BatchGetDocumentsRequest, stream pb.Firestore_BatchGetDocumentsServer,
) error {
	missing := &pb.BatchGetDocumentsResponse_Missing{Missing: request.GetDocuments()[0]}
	return stream.Send(&pb.BatchGetDocumentsResponse{Result: missing, ReadTime: timestamppb.New(s.at)})
}

func TestGetReportsTheTimeOfTheDatabaseAndNotOfTheProcess(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, at := grpc.NewServer(), time.Unix(1e9, 123_000)
	pb.RegisterFirestoreServer(server, stoppedClock{at: at})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	got, err := open(t, listener.Addr().String()).Get(t.Context(), someKey)
	if err != nil || !got[0].ReadAt.Equal(at) {
		t.Errorf("got %v, %v; want a read at %v", got, err, at)
	}
}

func TestPresentAndAbsentRecordsHaveAReadTime(t *testing.T) {
	db := open(t, testenv.Firestore(t))
	before := time.Now().Add(-time.Second) // The emulator has this machine's clock, but may round it.
	if _, err := db.Commit(t.Context(), store.Write{Record: store.Record{Key: someKey, Data: []byte("{}")}}); err != nil {
		t.Fatal(err)
	}
	for _, key := range []store.Key{someKey, {Kind: store.Tables, ID: "absent"}} {
		got, err := db.Get(t.Context(), key)
		if err != nil || got[0].ReadAt.Before(before) || got[0].ReadAt.After(time.Now().Add(time.Second)) {
			t.Errorf("got %v, %v; want a read after %v", got, err, before)
		}
	}
}
