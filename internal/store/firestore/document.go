package firestore

import (
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/backfiller/backfiller/internal/store"
)

// A document has these fields, and one for each member of store.Index that is not empty.
const (
	formatField  = "format"
	dataField    = "data"    // A string and not bytes, so that the console shows it.
	expiresField = "expires" // The TTL policy reads it. Absent means never.
)

func (s *Store) root() string { return s.database + "/documents" }

func (s *Store) name(key store.Key) string { return s.root() + "/" + string(key.Kind) + "/" + key.ID }

func (s *Store) distinctNames(keys []store.Key) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = s.name(key)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// keyOf ignores the start of the name, which may write the project differently than we do.
func keyOf(doc *pb.Document) store.Key {
	collection, id := path.Split(doc.GetName())
	return store.Key{Kind: store.Kind(path.Base(collection)), ID: id}
}

// A version is the document's update time.
func versionAt(t *timestamppb.Timestamp) store.Version { return store.Version(t.AsTime().UnixNano()) }

func precondition(v store.Version) *pb.Precondition {
	if v == 0 {
		return &pb.Precondition{ConditionType: &pb.Precondition_Exists{Exists: false}}
	}
	return &pb.Precondition{
		ConditionType: &pb.Precondition_UpdateTime{UpdateTime: timestamppb.New(time.Unix(0, int64(v)))},
	}
}

func (s *Store) commitRequest(writes []store.Write) *pb.CommitRequest {
	request := &pb.CommitRequest{Database: s.database}
	for _, w := range writes {
		write := &pb.Write{CurrentDocument: precondition(w.Version)}
		if w.Delete {
			write.Operation = &pb.Write_Delete{Delete: s.name(w.Key)}
		} else {
			write.Operation = &pb.Write_Update{Update: &pb.Document{Name: s.name(w.Key), Fields: encode(w.Record)}}
		}
		request.Writes = append(request.Writes, write)
	}
	return request
}

func encode(r store.Record) map[string]*pb.Value {
	fields := map[string]*pb.Value{
		formatField: {ValueType: &pb.Value_IntegerValue{IntegerValue: int64(r.Format)}},
		dataField:   text(string(r.Data)),
	}
	for _, field := range store.Fields() {
		if value := r.Index.Value(field); value != "" {
			fields[string(field)] = text(value)
		}
	}
	if !r.Expires.IsZero() {
		expires := timestamppb.New(r.Expires.Truncate(time.Microsecond))
		fields[expiresField] = &pb.Value{ValueType: &pb.Value_TimestampValue{TimestampValue: expires}}
	}
	return fields
}

// decode never fails: a malformed document must not hide the others on its page.
func decode(key store.Key, doc *pb.Document) store.Record {
	if doc == nil {
		return store.Record{Key: key}
	}
	fields := doc.GetFields()
	r := store.Record{Key: key, Version: versionAt(doc.GetUpdateTime())}
	for _, field := range store.Fields() {
		*r.Index.Member(field) = fields[string(field)].GetStringValue()
	}
	if data, ok := fields[dataField].GetValueType().(*pb.Value_StringValue); ok {
		r.Format, r.Data = int(fields[formatField].GetIntegerValue()), []byte(data.StringValue)
	}
	if expires := fields[expiresField].GetTimestampValue(); expires != nil {
		r.Expires = expires.AsTime()
	}
	return r
}

func text(s string) *pb.Value { return &pb.Value{ValueType: &pb.Value_StringValue{StringValue: s}} }
