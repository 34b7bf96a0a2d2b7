package deploy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/firestore"
)

// layout is indexes.json: for each collection, the fields that it has and how each is treated.
type layout map[store.Kind]map[store.Field]treatment

// treatment is what Terraform does with a field. firestore.tf explains each.
type treatment string

const (
	automatic treatment = "automatic"
	exempt    treatment = "exempt"
	indexed   treatment = "indexed"
	ttl       treatment = "ttl"
)

func readLayout(t *testing.T) layout {
	t.Helper()
	var l layout
	check(t, json.Unmarshal([]byte(read(t, "indexes.json")), &l))
	return l
}

// recorder is a Firestore that keeps what it is sent. Google's emulator never misses an index.
type recorder struct {
	pb.UnimplementedFirestoreServer
	queries chan *pb.StructuredQuery
	writes  chan *pb.Write
}

func (r *recorder) RunQuery(request *pb.RunQueryRequest, _ pb.Firestore_RunQueryServer) error {
	r.queries <- request.GetStructuredQuery()
	return nil
}

func (r *recorder) RunAggregationQuery(
	request *pb.RunAggregationQueryRequest, stream pb.Firestore_RunAggregationQueryServer,
) error {
	query := request.GetStructuredAggregationQuery()
	r.queries <- query.GetStructuredQuery()
	zero := map[string]*pb.Value{query.GetAggregations()[0].GetAlias(): {}}
	return stream.Send(&pb.RunAggregationQueryResponse{Result: &pb.AggregationResult{AggregateFields: zero}})
}

func (r *recorder) Commit(_ context.Context, request *pb.CommitRequest) (*pb.CommitResponse, error) {
	r.writes <- request.GetWrites()[0]
	return &pb.CommitResponse{WriteResults: []*pb.WriteResult{{}}}, nil
}

func record(t *testing.T) (store.Store, *recorder) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server, r := grpc.NewServer(), &recorder{queries: make(chan *pb.StructuredQuery, 1), writes: make(chan *pb.Write, 1)}
	pb.RegisterFirestoreServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	s, err := firestore.Open(t.Context(), "acme", "", option.WithGRPCConn(conn), option.WithoutAuthentication())
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s, r
}

func TestEveryQueryReadsOneDeployedIndex(t *testing.T) {
	s, sent := record(t)
	deployed := readLayout(t)
	for _, scan := range store.Scans() {
		for _, r := range []store.Range{{Scan: scan, To: "z"}, {Scan: scan, From: "a", To: "z"}} {
			_, err := s.Count(t.Context(), r)
			check(t, err)
			deployed.wantServed(t, <-sent.queries)
			for _, after := range []store.Cursor{{}, {Value: "b", ID: "id"}} {
				_, err := s.List(t.Context(), store.Query{Range: r, After: after, Limit: 1})
				check(t, err)
				deployed.wantServed(t, <-sent.queries)
			}
		}
	}
}

func (l layout) wantServed(t *testing.T, query *pb.StructuredQuery) {
	t.Helper()
	fields, ascending := filtered(query.GetWhere()), true
	for _, order := range query.GetOrderBy() {
		ascending = ascending && order.GetDirection() == pb.StructuredQuery_ASCENDING
		if field := order.GetField().GetFieldPath(); field != "__name__" { // Every index ends with the name.
			fields = append(fields, store.Field(field))
		}
	}
	fields = slices.Compact(fields)
	from := query.GetFrom()[0]
	if len(fields) != 1 || !ascending || from.GetAllDescendants() ||
		l[store.Kind(from.GetCollectionId())][fields[0]] != indexed {
		t.Errorf("no deployed index serves %v", query)
	}
}

func filtered(filter *pb.StructuredQuery_Filter) []store.Field {
	if filter.GetCompositeFilter() == nil {
		return []store.Field{store.Field(filter.GetFieldFilter().GetField().GetFieldPath())}
	}
	var fields []store.Field
	for _, part := range filter.GetCompositeFilter().GetFilters() {
		fields = append(fields, filtered(part)...)
	}
	return fields
}

// The fields come from the document that the driver writes for each kind, so that none can be overlooked.
func TestTheLayoutHasExactlyTheFieldsOfEachKind(t *testing.T) {
	s, sent := record(t)
	want := layout{}
	for _, kind := range store.Kinds() {
		r := store.Record{Key: store.Key{Kind: kind, ID: "a"}}
		if slices.Contains(store.Expiring(), kind) {
			r.Expires = time.Unix(1, 0)
		}
		_, err := s.Commit(t.Context(), store.Write{Record: r})
		check(t, err)
		want[kind] = map[store.Field]treatment{}
		for field, value := range (<-sent.writes).GetUpdate().GetFields() {
			want[kind][store.Field(field)] = treatmentOf(value)
		}
	}
	for _, scan := range store.Scans() {
		want[scan.Kind][scan.Field] = indexed
	}
	if diff := cmp.Diff(want, readLayout(t)); diff != "" {
		t.Errorf("(-code +indexes.json):\n%s", diff)
	}
}

// treatmentOf decides for a field that no query reads.
func treatmentOf(value *pb.Value) treatment {
	switch value.GetValueType().(type) {
	case *pb.Value_TimestampValue:
		return ttl
	case *pb.Value_IntegerValue:
		return automatic
	default:
		return exempt
	}
}

func TestTheManualCountsTheOverridesAndNamesEveryCollection(t *testing.T) {
	manual, count := read(t, filepath.Join(root, "docs/deployment.md")), map[treatment]int{}
	_, deletion, _ := strings.Cut(manual, "gcloud firestore bulk-delete")
	deletion, _, _ = strings.Cut(deletion, "```")
	for kind, fields := range readLayout(t) {
		if !strings.Contains(deletion, string(kind)) {
			t.Errorf("the command that deletes the records leaves out %s", kind)
		}
		for _, treatment := range fields {
			count[treatment]++
		}
	}
	want := fmt.Sprintf("%d field overrides, %d of them with a TTL policy",
		count[exempt]+count[indexed]+count[ttl], count[ttl])
	if !strings.Contains(manual, want) {
		t.Errorf("docs/deployment.md must say %q", want)
	}
}
