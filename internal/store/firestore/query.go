package firestore

import (
	"math"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/backfiller/backfiller/internal/store"
)

const countAlias = "count"

func (s *Store) listRequest(q store.Query) *pb.RunQueryRequest {
	start := q.Start()
	query := rangeQuery(store.Range{Scan: q.Scan, From: start.Value, To: q.To})
	query.Limit = wrapperspb.Int32(int32(min(q.Limit, math.MaxInt32)))
	name := &pb.Value_ReferenceValue{ReferenceValue: s.name(store.Key{Kind: q.Kind, ID: start.ID})}
	position := []*pb.Value{text(start.Value), {ValueType: name}}
	if q.Field == store.ID { // Only the order by name is left, which needs no index.
		query.Where, query.OrderBy, position = nil, query.OrderBy[1:], position[1:]
	}
	if start.Value != "" && start.ID != "" {
		query.StartAt = &pb.Cursor{Values: position}
	}
	return &pb.RunQueryRequest{Parent: s.root(), QueryType: &pb.RunQueryRequest_StructuredQuery{StructuredQuery: query}}
}

func (s *Store) countRequest(r store.Range) *pb.RunAggregationQueryRequest {
	query := &pb.StructuredAggregationQuery{
		QueryType: &pb.StructuredAggregationQuery_StructuredQuery{StructuredQuery: rangeQuery(r)},
		Aggregations: []*pb.StructuredAggregationQuery_Aggregation{{
			Alias: countAlias,
			Operator: &pb.StructuredAggregationQuery_Aggregation_Count_{
				Count: &pb.StructuredAggregationQuery_Aggregation_Count{},
			},
		}},
	}
	return &pb.RunAggregationQueryRequest{
		Parent:    s.root(),
		QueryType: &pb.RunAggregationQueryRequest_StructuredAggregationQuery{StructuredAggregationQuery: query},
	}
}

// rangeQuery reads one field's ascending index, which is all that the deployed database keeps.
func rangeQuery(r store.Range) *pb.StructuredQuery {
	field := &pb.StructuredQuery_FieldReference{FieldPath: string(r.Field)}
	from := compare(field, pb.StructuredQuery_FieldFilter_GREATER_THAN_OR_EQUAL, r.From)
	if r.From == "" { // A document edited by hand may hold an empty value, which is in no range.
		from = compare(field, pb.StructuredQuery_FieldFilter_GREATER_THAN, "")
	}
	bounds := &pb.StructuredQuery_CompositeFilter{
		Op:      pb.StructuredQuery_CompositeFilter_AND,
		Filters: []*pb.StructuredQuery_Filter{from, compare(field, pb.StructuredQuery_FieldFilter_LESS_THAN, r.To)},
	}
	return &pb.StructuredQuery{
		From:  []*pb.StructuredQuery_CollectionSelector{{CollectionId: string(r.Kind)}},
		Where: &pb.StructuredQuery_Filter{FilterType: &pb.StructuredQuery_Filter_CompositeFilter{CompositeFilter: bounds}},
		OrderBy: []*pb.StructuredQuery_Order{
			{Field: field, Direction: pb.StructuredQuery_ASCENDING},
			{Field: &pb.StructuredQuery_FieldReference{FieldPath: "__name__"}, Direction: pb.StructuredQuery_ASCENDING},
		},
	}
}

func compare(
	field *pb.StructuredQuery_FieldReference, op pb.StructuredQuery_FieldFilter_Operator, value string,
) *pb.StructuredQuery_Filter {
	filter := &pb.StructuredQuery_FieldFilter{Field: field, Op: op, Value: text(value)}
	return &pb.StructuredQuery_Filter{FilterType: &pb.StructuredQuery_Filter_FieldFilter{FieldFilter: filter}}
}
