package emulator

import (
	"context"
	"slices"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (s *service) DiscoverConnectionProfile(
	_ context.Context, req *pb.DiscoverConnectionProfileRequest,
) (*pb.DiscoverConnectionProfileResponse, error) {
	profile := req.GetConnectionProfileName()
	return call(s.e, DiscoverConnectionProfile, profile, func(view) (*pb.DiscoverConnectionProfileResponse, error) {
		streams, err := s.e.findReaders(req.GetParent(), profile)
		if err != nil {
			return nil, err
		}
		database, asked := askedTables(req)
		if len(asked) != 1 || !req.GetFullHierarchy() {
			return nil,
				status.Error(codes.Unimplemented, "the emulator discovers one named table of a SQL source, with its full hierarchy")
		}
		streams = slices.DeleteFunc(streams, func(s *stream) bool { return s.Database != database })
		if len(streams) == 0 {
			return nil, status.Error(codes.InvalidArgument, "the data object is not of the connection profile's kind of source")
		}
		columns, err := discover(streams, asked[0])
		if err != nil {
			return nil, err
		}
		if len(columns) == 0 {
			return &pb.DiscoverConnectionProfileResponse{}, nil
		}
		return discovered(database, asked[0], columns), nil
	})
}

// findReaders returns the streams whose source is this connection profile.
func (e *Emulator) findReaders(parent, profile string) ([]*stream, error) {
	location, err := e.parse(parent)
	if err != nil {
		return nil, err
	}
	ids, err := e.parse(profile, "connectionProfiles")
	if err != nil {
		return nil, err
	}
	if ids[0] != location[0] {
		return nil, status.Errorf(codes.InvalidArgument, "%q is not in %q", profile, parent)
	}
	readers := slices.DeleteFunc(slices.Clone(e.streams), func(s *stream) bool { return s.Profile != ids[1] })
	if len(readers) == 0 || ids[0] != e.config.Location {
		return nil, notFound(profile)
	}
	return readers, nil
}

// discover returns a table's columns from the first stream that knows them, or none if there is no
// such table.
func discover(streams []*stream, t Table) ([]Column, error) {
	var unknowable error
	for _, s := range streams {
		o := s.byID[objectID(s.ID+s.IDSeed, t)]
		if o != nil && len(o.table.Catalog) > 0 {
			return o.table.Catalog, nil
		}
		columns, err := s.source.columns(t)
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		if s.SourceFile != "" {
			for i, c := range columns {
				columns[i] = describeSQLiteColumn(c)
			}
		}
		if len(columns) > 0 {
			return columns, nil
		}
		if o != nil && s.SourceURL == "" {
			unknowable = status.Errorf(codes.Unimplemented,
				"the emulator has neither data nor a catalogue for %s", t.displayName())
		}
	}
	return nil, unknowable
}
