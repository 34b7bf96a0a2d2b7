package emulator

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
)

// service is the API, for both gRPC and REST. A call that has arrived runs to its end, whatever
// becomes of its caller, so the contexts are not used.
type service struct {
	pb.UnimplementedDatastreamServer
	e *Emulator
}

func (s *service) GetStream(_ context.Context, req *pb.GetStreamRequest) (*pb.Stream, error) {
	return call(s.e, GetStream, req.GetName(), func(v view) (*pb.Stream, error) {
		found, err := s.e.findStream(req.GetName())
		if err != nil {
			return nil, err
		}
		return v.stream(found), nil
	})
}

func (s *service) ListStreams(_ context.Context, req *pb.ListStreamsRequest) (*pb.ListStreamsResponse, error) {
	return call(s.e, ListStreams, req.GetParent(), func(v view) (*pb.ListStreamsResponse, error) {
		ids, err := s.e.parse(req.GetParent())
		if err != nil {
			return nil, err
		}
		if req.GetFilter() != "" || req.GetOrderBy() != "" {
			return nil, status.Error(codes.Unimplemented, "the emulator neither filters nor sorts streams")
		}
		if ids[0] != s.e.config.Location && ids[0] != "-" {
			return &pb.ListStreamsResponse{}, nil
		}
		streams, next, err := page(s.e.streams, req, v.stream)
		return &pb.ListStreamsResponse{Streams: streams, NextPageToken: next}, err
	})
}

func (s *service) GetConnectionProfile(
	_ context.Context, req *pb.GetConnectionProfileRequest,
) (*pb.ConnectionProfile, error) {
	return call(s.e, GetConnectionProfile, req.GetName(), func(v view) (*pb.ConnectionProfile, error) {
		ids, err := s.e.parse(req.GetName(), "connectionProfiles")
		if err != nil {
			return nil, err
		}
		for _, user := range s.e.streams {
			if ids[0] == s.e.config.Location && (ids[1] == user.Profile || ids[1] == user.destinationProfile()) {
				return v.profile(user, ids[1]), nil
			}
		}
		return nil, notFound(req.GetName())
	})
}

func (s *service) GetStreamObject(_ context.Context, req *pb.GetStreamObjectRequest) (*pb.StreamObject, error) {
	return call(s.e, GetStreamObject, req.GetName(), func(v view) (*pb.StreamObject, error) {
		o, err := s.e.findObject(req.GetName())
		if err != nil {
			return nil, err
		}
		return v.read(o), nil
	})
}

func (s *service) LookupStreamObject(_ context.Context, req *pb.LookupStreamObjectRequest) (*pb.StreamObject, error) {
	return call(s.e, LookupStreamObject, req.GetParent(), func(v view) (*pb.StreamObject, error) {
		parent, err := s.e.findStream(req.GetParent())
		if err != nil {
			return nil, err
		}
		want := tableOf(req.GetSourceObjectIdentifier())
		if want.Name == "" || !proto.Equal(req.GetSourceObjectIdentifier(), identifier(parent.Database, want)) {
			return nil,
				status.Error(codes.InvalidArgument, "the identifier does not name a table of the stream's kind of source")
		}
		same := func(a, b string) bool {
			return a == b || s.e.config.Unknowns.LookupIgnoresCase && strings.EqualFold(a, b)
		}
		for _, o := range parent.objects {
			if same(o.table.Schema, want.Schema) && same(o.table.Name, want.Name) {
				return v.read(o), nil
			}
		}
		return nil, notFound(want.displayName())
	})
}

func (s *service) ListStreamObjects(
	_ context.Context, req *pb.ListStreamObjectsRequest,
) (*pb.ListStreamObjectsResponse, error) {
	return call(s.e, ListStreamObjects, req.GetParent(), func(v view) (*pb.ListStreamObjectsResponse, error) {
		parent, err := s.e.findStream(req.GetParent())
		if err != nil {
			return nil, err
		}
		objects, next, err := page(parent.objects, req, v.read)
		return &pb.ListStreamObjectsResponse{StreamObjects: objects, NextPageToken: next}, err
	})
}

func (s *service) StartBackfillJob(
	_ context.Context, req *pb.StartBackfillJobRequest,
) (*pb.StartBackfillJobResponse, error) {
	return call(s.e, StartBackfillJob, req.GetObject(), func(v view) (*pb.StartBackfillJobResponse, error) {
		o, err := s.e.findObject(req.GetObject())
		if err != nil {
			return nil, err
		}
		if err := o.start(req.GetEventFilter().GetSqlWhereClause(), ByAPI); err != nil {
			return nil, err
		}
		return &pb.StartBackfillJobResponse{Object: v.object(o, o.job)}, nil
	})
}

func (s *service) StopBackfillJob(
	_ context.Context, req *pb.StopBackfillJobRequest,
) (*pb.StopBackfillJobResponse, error) {
	return call(s.e, StopBackfillJob, req.GetObject(), func(v view) (*pb.StopBackfillJobResponse, error) {
		o, err := s.e.findObject(req.GetObject())
		if err != nil {
			return nil, err
		}
		if err := o.stop(ByAPI); err != nil {
			return nil, err
		}
		return &pb.StopBackfillJobResponse{Object: v.object(o, o.job)}, nil
	})
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// page shows one page of a list. A token is the offset of its page.
func page[T, Shown any](all []T, req pageRequest, show func(T) Shown) (items []Shown, next string, err error) {
	from, err := strconv.Atoi(cmp.Or(req.GetPageToken(), "0"))
	if err != nil || from < 0 || req.GetPageSize() < 0 {
		return nil, "", status.Error(codes.InvalidArgument, "the page size or token is not valid")
	}
	from = min(from, len(all))
	to := min(from+min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize), len(all))
	for _, item := range all[from:to] {
		items = append(items, show(item))
	}
	if to < len(all) {
		next = strconv.Itoa(to)
	}
	return items, next, nil
}
