package gcp

import (
	"context"
	"fmt"
	"strings"
	"time"

	api "cloud.google.com/go/datastream/apiv1"
	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/api/option"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"

	"github.com/backfiller/backfiller/internal/datastream"
)

const readTimeout = 5 * time.Second

// Datastream is the engine's view of Datastream. Every error is a *datastream.CallError.
type Datastream struct {
	client *api.Client
	lists  *cache[[]*pb.StreamObject]
}

// NewDatastream makes a client. The context must outlive it; now is the clock of its cache.
func NewDatastream(ctx context.Context, now func() time.Time, opts ...option.ClientOption) (*Datastream, error) {
	opts = append(reconnecting(opts), option.WithGRPCDialOption(grpc.WithDisableRetry()))
	client, err := api.NewClient(ctx, opts...)
	if err != nil {
		return nil, fmt.Errorf("making the Datastream client: %w", err)
	}
	// The defaults retry every method on UNAVAILABLE: a start that had landed would run twice,
	// and reads would spend quota that nobody counts.
	client.CallOptions = &api.CallOptions{}
	return &Datastream{client: client, lists: newCache[[]*pb.StreamObject](now, listLifetime)}, nil
}

// Close closes the connection.
func (d *Datastream) Close() error { return d.client.Close() }

// Stream returns the part of a stream's description that the worker stores.
func (d *Datastream) Stream(ctx context.Context, name string) (datastream.Stream, error) {
	description, err := d.Describe(ctx, name)
	return description.Stream, err
}

// Describe describes a stream, with one call.
func (d *Datastream) Describe(ctx context.Context, name string) (datastream.Description, error) {
	s, err := d.getStream(ctx, name)
	if err != nil {
		return datastream.Description{}, err
	}
	description := datastream.Description{
		Stream:    describeStream(name, s),
		State:     streamStates[s.GetState()],
		HasErrors: len(s.GetErrors()) > 0,
		Slot:      s.GetSourceConfig().GetPostgresqlSourceConfig().GetReplicationSlot(),
	}
	if s.GetLastRecoveryTime() != nil {
		description.RecoveredAt = s.GetLastRecoveryTime().AsTime()
	}
	description.Included, description.Excluded = columnLists(s.GetSourceConfig())
	return description, nil
}

// StreamState reads a stream's state.
func (d *Datastream) StreamState(ctx context.Context, stream string) (datastream.StreamState, error) {
	s, err := d.getStream(ctx, stream)
	return streamStates[s.GetState()], err
}

// Profile reads a source's connection profile, given its full name.
func (d *Datastream) Profile(ctx context.Context, name string) (datastream.Profile, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	profile, err := d.client.GetConnectionProfile(ctx, &pb.GetConnectionProfileRequest{Name: name})
	return describeProfile(profile), asCallError(err)
}

// CheckSource reads a connection profile, to see that it exists.
func (d *Datastream) CheckSource(ctx context.Context, name string) error {
	_, err := d.Profile(ctx, name)
	return err
}

// Job reads a table's latest job.
func (d *Datastream) Job(ctx context.Context, object string) (datastream.JobSnapshot, error) {
	o, err := d.getObject(ctx, object)
	return jobSnapshot(o), err
}

// Start starts a job, with at most one call.
func (d *Datastream) Start(
	ctx context.Context, call datastream.StartCall, timeout time.Duration,
) (datastream.JobSnapshot, error) {
	req := &pb.StartBackfillJobRequest{Object: call.Object}
	// The last guard against a full reload, which is what Datastream makes of an empty filter.
	switch {
	case call.Full && call.Filter != "":
		return datastream.JobSnapshot{},
			newCallError(datastream.Invalid, code.Code_INVALID_ARGUMENT, "not started: a full reload cannot have a filter")
	case !call.Full && strings.TrimSpace(call.Filter) == "":
		return datastream.JobSnapshot{}, newCallError(datastream.Invalid, code.Code_INVALID_ARGUMENT,
			"not started: a blank filter would reload the whole table")
	case !call.Full:
		req.EventFilter = &pb.EventFilter{Filter: &pb.EventFilter_SqlWhereClause{SqlWhereClause: call.Filter}}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := d.client.StartBackfillJob(ctx, req)
	return jobSnapshot(answer.GetObject()), asCallError(err)
}

// Stop stops whichever job runs on the table, with at most one call.
func (d *Datastream) Stop(ctx context.Context, object string, timeout time.Duration) (datastream.JobSnapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := d.client.StopBackfillJob(ctx, &pb.StopBackfillJobRequest{Object: object})
	return jobSnapshot(answer.GetObject()), asCallError(err)
}

func (d *Datastream) getStream(ctx context.Context, name string) (*pb.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	s, err := d.client.GetStream(ctx, &pb.GetStreamRequest{Name: name})
	return s, asCallError(err)
}

func (d *Datastream) getObject(ctx context.Context, name string) (*pb.StreamObject, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	o, err := d.client.GetStreamObject(ctx, &pb.GetStreamObjectRequest{Name: name})
	return o, asCallError(err)
}
