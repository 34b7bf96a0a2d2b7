package firestore_test

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/firestore"
	"github.com/backfiller/backfiller/internal/store/storetest"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// database is a new, named database, with a way round the driver.
type database struct {
	*firestore.Store
	raw  pb.FirestoreClient
	name string
}

func open(t *testing.T, address string) database {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	project := "p" + strings.ToLower(rand.Text())
	s, err := firestore.Open(t.Context(), project, "named", option.WithGRPCConn(conn), option.WithoutAuthentication())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return database{s, pb.NewFirestoreClient(conn), "projects/" + project + "/databases/named"}
}

func TestConformance(t *testing.T) {
	address := testenv.Firestore(t)
	const emulatorLimit = 4 << 20 // Firestore itself takes 10 MiB.
	storetest.Run(t, emulatorLimit, func(t *testing.T) store.Store { return open(t, address) })
}

func TestDocumentsHoldOnlyTheFieldsInUse(t *testing.T) {
	db := open(t, testenv.Firestore(t))
	for want, record := range map[string]store.Record{
		"data format": {},
		"batch data due expires format queue tally": {
			Index: store.Index{Due: "d", Queue: "q", Batch: "b", Tally: "t"}, Expires: time.Unix(4e9, 0),
		},
	} {
		record.Key, record.Data = store.Key{Kind: store.Requests, ID: rand.Text()}, []byte("{}")
		if _, err := db.Commit(t.Context(), store.Write{Record: record}); err != nil {
			t.Fatal(err)
		}
		doc, err := db.raw.GetDocument(t.Context(),
			&pb.GetDocumentRequest{Name: db.name + "/documents/backfiller_requests/" + record.Key.ID})
		got := strings.Join(slices.Sorted(maps.Keys(doc.GetFields())), " ")
		if err != nil || got != want || doc.GetFields()["data"].GetStringValue() != "{}" {
			t.Errorf("got %v, %v; want the fields %s", doc, err, want)
		}
	}
}

func TestMalformedDocumentsKeepTheirPlace(t *testing.T) {
	db := open(t, testenv.Firestore(t))
	for id, fields := range map[string]string{
		"a_stray": `"due": {"stringValue": "1"}`,
		"b":       `"due": {"stringValue": "1"}, "format": {"integerValue": 1}, "data": {"booleanValue": true}`,
		"c":       `"due": {"stringValue": "2"}, "format": {"stringValue": "1"}, "data": {"stringValue": "{}"}`,
		"good":    `"due": {"stringValue": "3"}, "format": {"integerValue": 1}, "data": {"stringValue": "{}"}`,
		"empty":   `"due": {"stringValue": ""}`,
		"number":  `"due": {"integerValue": 1}`,
	} {
		doc := &pb.Document{}
		if err := protojson.Unmarshal([]byte(`{"fields": {`+fields+`}}`), doc); err != nil {
			t.Fatal(err)
		}
		request := &pb.CreateDocumentRequest{
			Parent: db.name + "/documents", CollectionId: string(store.Chores), DocumentId: id, Document: doc,
		}
		if _, err := db.raw.CreateDocument(t.Context(), request); err != nil {
			t.Fatal(err)
		}
	}
	q := store.Query{Range: store.Range{Scan: store.Scan{Kind: store.Chores, Field: store.Due}, To: "9"}, Limit: 1}
	formats := map[string]int{}
	for range 4 {
		page, err := db.List(t.Context(), q)
		if err != nil || len(page) != 1 || page[0].Version == 0 {
			t.Fatalf("after %v: got %v, %v", q.After, page, err)
		}
		formats[page[0].Key.ID] = page[0].Format
		q.After = store.Cursor{Value: page[0].Index.Due, ID: page[0].Key.ID}
	}
	if diff := cmp.Diff(map[string]int{"a_stray": 0, "b": 0, "c": 0, "good": 1}, formats); diff != "" {
		t.Error(diff)
	}
}
