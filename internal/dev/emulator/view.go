package emulator

import (
	"fmt"
	"strings"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/backfiller/backfiller/internal/times"
)

// view turns the emulator's state into the messages that one call sees.
type view struct {
	e       *Emulator
	project string
	stale   bool
}

func (v view) stream(s *stream) *pb.Stream {
	stored := v.e.config.Project
	if s.ProfileByNumber {
		stored = v.e.config.ProjectNumber
	}
	source, destination := sourceConfig(s.Stream), destinationConfig(v.e.config.Project, s.Stream)
	source.SourceConnectionProfile = v.e.name(stored, "connectionProfiles", s.Profile)
	destination.DestinationConnectionProfile = v.e.name(stored, "connectionProfiles", s.destinationProfile())
	var recovered *timestamppb.Timestamp
	if !s.recoveredAt.IsZero() {
		recovered = timestamppb.New(s.recoveredAt)
	}
	return &pb.Stream{
		LastRecoveryTime:  recovered,
		Name:              v.e.name(v.project, "streams", s.ID),
		DisplayName:       s.ID,
		State:             s.State,
		SourceConfig:      source,
		DestinationConfig: destination,
	}
}

// profile shows one of a stream's two connection profiles.
func (v view) profile(s *stream, id string) *pb.ConnectionProfile {
	shown := &pb.ConnectionProfile{}
	if id == s.Profile {
		shown = sourceProfile(s.Database, s.databaseName)
	}
	shown.Name = v.e.name(v.project, "connectionProfiles", id)
	shown.DisplayName = id
	return shown
}

// read shows an object to a read, which may be stale.
func (v view) read(o *Object) *pb.StreamObject {
	stale := v.stale || o.staleReads > 0
	o.staleReads = max(o.staleReads-1, 0)
	if stale {
		return v.object(o, o.previous)
	}
	return v.object(o, o.job)
}

func (v view) object(o *Object, j *job) *pb.StreamObject {
	shown := &pb.StreamObject{
		Name:         v.e.name(v.project, "streams", o.stream.ID, "objects", o.id),
		DisplayName:  o.table.displayName(),
		SourceObject: identifier(o.stream.Database, o.table),
	}
	if j != nil {
		shown.BackfillJob = v.job(o, j)
	}
	return shown
}

func (v view) job(o *Object, j *job) *pb.BackfillJob {
	start, end := j.shownTimes(v.e.config.Unknowns.StartTime)
	shown := &pb.BackfillJob{
		State:         j.State,
		Trigger:       pb.BackfillJob_MANUAL,
		LastStartTime: timestamp(start),
		LastEndTime:   timestamp(end),
	}
	if j.By == ByStream {
		shown.Trigger = pb.BackfillJob_AUTOMATIC
	}
	if j.Filter != "" {
		shown.EventFilter = &pb.EventFilter{Filter: &pb.EventFilter_SqlWhereClause{SqlWhereClause: o.echo(j.Filter)}}
	}
	for i, message := range j.Errors {
		shown.Errors = append(shown.Errors, &pb.Error{
			Reason:    "BACKFILL_FAILED",
			Message:   strings.ToValidUTF8(message, "?"),
			ErrorUuid: fmt.Sprintf("%.8s-%x-%d", o.id, j.AcceptedAt.UnixMicro(), i),
			ErrorTime: timestamp(j.EndedAt),
		})
	}
	return shown
}

// shownTimes returns the job's lastStartTime and lastEndTime.
func (j *job) shownTimes(rule StartTime) (start, end time.Time) {
	switch {
	case rule == StartTimeAtPending:
		return j.AcceptedAt, j.EndedAt
	case rule == StartTimeAtActiveLeftOver && j.ActiveAt.IsZero():
		return j.OldStart, times.Later(j.OldEnd, j.EndedAt)
	default:
		return j.ActiveAt, j.EndedAt
	}
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
