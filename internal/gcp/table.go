package gcp

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/api/iterator"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/proto"

	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	pageSize = 1000
	// maxPages is enough for the largest stream, even if its pages are far shorter than was asked for.
	maxPages = 400
	// searchTimeout bounds all the calls that list one stream.
	searchTimeout = 20 * time.Second
)

// Table finds a table of a stream. That takes one call if the name is exact. Otherwise it lists the
// stream, and calls pay before each page, unless that is nil.
func (d *Datastream) Table(
	ctx context.Context, stream datastream.Stream, ref datastream.Ref, pay func(context.Context) error,
) (datastream.Target, error) {
	var o *pb.StreamObject
	var err error
	if ref.Object != "" {
		o, err = d.getObject(ctx, stream.Name+"/objects/"+ref.Object)
	} else {
		o, err = d.lookUp(ctx, stream, ref.Table)
		if o == nil && err == nil {
			o, err = d.search(ctx, stream.Name, ref.Table, pay)
		}
	}
	if err != nil {
		return datastream.Target{}, err
	}
	return target(stream, o), nil
}

func target(stream datastream.Stream, o *pb.StreamObject) datastream.Target {
	// The returned name may write the project either way.
	t := datastream.Target{
		Stream: stream, Object: stream.Name + "/objects/" + path.Base(o.GetName()), Table: o.GetDisplayName(),
	}
	t.Schema, t.Name = sourceName(o.GetSourceObject())
	return t
}

// lookUp finds a table by its exact name in one call. It returns nil, nil if only a search can tell.
func (d *Datastream) lookUp(ctx context.Context, stream datastream.Stream, table string) (*pb.StreamObject, error) {
	id := identifier(stream.Database, table)
	if id == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	o, err := d.client.LookupStreamObject(ctx, &pb.LookupStreamObjectRequest{
		Parent: stream.Name, SourceObjectIdentifier: id,
	})
	if err != nil {
		if f := classify(err); f.Kind != datastream.NotFound && f.Kind != datastream.Invalid {
			return nil, f
		}
	}
	// If look-up ignores case, it may have picked one table of several.
	if o.GetDisplayName() != table && !proto.Equal(o.GetSourceObject(), id) {
		return nil, nil
	}
	return o, nil
}

// search matches display names: exactly if it can, and otherwise in any letter case.
func (d *Datastream) search(
	ctx context.Context, stream, table string, pay func(context.Context) error,
) (*pb.StreamObject, error) {
	var exact, similar []*pb.StreamObject
	objects, err := d.lists.get(ctx, stream, func(ctx context.Context) ([]*pb.StreamObject, error) {
		return d.list(ctx, stream, pay)
	})
	for _, o := range objects {
		if o.GetDisplayName() == table {
			exact = append(exact, o)
		} else if strings.EqualFold(o.GetDisplayName(), table) {
			similar = append(similar, o)
		}
	}
	matches := exact
	if len(matches) == 0 {
		matches = similar
	}
	switch {
	case err != nil:
		return nil, err
	case len(matches) == 0:
		return nil, newCallError(datastream.NotFound, code.Code_NOT_FOUND, "the stream has no table %q", table)
	case len(matches) > 1:
		return nil,
			newCallError(datastream.Ambiguous, code.Code_INVALID_ARGUMENT, "%q matches %d tables, among them %q and %q",
				table, len(matches), matches[0].GetDisplayName(), matches[1].GetDisplayName())
	}
	return matches[0], nil
}

// list returns the names of a stream's objects.
func (d *Datastream) list(
	ctx context.Context, stream string, pay func(context.Context) error,
) (objects []*pb.StreamObject, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	token := ""
	for range maxPages {
		if pay != nil {
			if err := pay(ctx); err != nil {
				return nil, err
			}
		}
		page, next, err := d.page(ctx, stream, token)
		if err != nil {
			return nil, classify(err)
		}
		for _, o := range page {
			objects = append(objects, &pb.StreamObject{
				Name: o.GetName(), DisplayName: o.GetDisplayName(), SourceObject: o.GetSourceObject(),
			})
		}
		token = next
		if token == "" {
			break
		}
	}
	return objects, nil
}

// page makes one call, unless Datastream answers it with an empty page that is not the last.
func (d *Datastream) page(ctx context.Context, stream, token string) (page []*pb.StreamObject, next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	objects := d.client.ListStreamObjects(ctx, &pb.ListStreamObjectsRequest{
		Parent: stream, PageSize: pageSize, PageToken: token,
	})
	if _, err := objects.Next(); err != nil && !errors.Is(err, iterator.Done) {
		return nil, "", err
	}
	answer, _ := objects.Response.(*pb.ListStreamObjectsResponse)
	return answer.GetStreamObjects(), answer.GetNextPageToken(), nil
}
